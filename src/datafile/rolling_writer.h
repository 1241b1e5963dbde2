/* Writes a partition's new rows to base files, and starts another whenever one reaches its size. The size goes by the
 * bytes that are written, never by an earlier commit's. */
#pragma once

#include "datafile/base_writer.h"

typedef struct rolling_writer rolling_writer;

parka_status rolling_writer_new(write_target *target, const char *partition, rolling_writer **out, parka_error *err);
void rolling_writer_free(rolling_writer *s); /* Accepts NULL. */

/* Takes over a file that is being rewritten, to fill it first. */
void rolling_writer_adopt(rolling_writer *s, base_file *file);
/* Writes the rows from `first` on. They are staged, or of the stored schema, and then keep their meta columns. */
parka_status rolling_writer_put(rolling_writer *s, const col_array *rows, size_t first, parka_error *err);
parka_status rolling_writer_finish(rolling_writer *s, parka_error *err);

/* What a staged row can be expected to take in a file, at most. */
double insert_row_bytes(const col_array *rows);
