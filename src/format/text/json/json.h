/* Reads JSON records. A file has either one object on each line, or objects that span lines, one after another or in
 * one array. */
#pragma once

#include "format/text/blocks.h"

extern const text_syntax json_syntax;

/* Tells the layouts apart by `head` and `tail`, the first bytes from `file->start` and the last before `file->end`. */
parka_status json_open(text_file *file, span head, span tail, parka_error *err);

/* Adds to the block's survey the one record that is all of `line`, which has MEM_SLACK after it. */
parka_status json_survey_line(text_block *block, span line, parka_error *err);

/* Appends the one value that is all of `text`, which has MEM_SLACK after it. */
parka_status json_append(const text_shape *shape, col_array *array, span text, buf *scratch, parka_error *err);
