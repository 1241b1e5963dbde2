/* A block of CSV is taken a strip of records at a time. A strip's cells fit the first caches, and each of its columns
 * is then surveyed or converted in a loop of its own. */
#pragma once

#include "format/text/csv/csv.h"

typedef struct {
    const text_file *file;
    text_block *block;
    csv_cursor cursor;
    csv_cell *cells; /* Record after record. */
    size_t rows, most_rows;
} csv_strip;

parka_status csv_strip_start(const text_file *file, text_block *block, csv_strip *out, parka_error *err);
/* Passes over records without a value, and repeats of the header. Only the end has no rows. */
parka_status csv_strip_next(csv_strip *strip, parka_error *err);

text_work_fn csv_survey, csv_fill;
parka_status csv_merge(text_file *file, text_block *block, parka_error *err);
