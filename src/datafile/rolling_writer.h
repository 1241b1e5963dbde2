/* Writes a partition's new rows to base files, and starts another file whenever one reaches the target size. It
 * measures the bytes that it writes, where Hudi estimates a row's size from an earlier commit. */
#pragma once

#include "datafile/base_writer.h"

typedef struct rolling_writer rolling_writer;

parka_status rolling_writer_new(write_target *target, const char *partition, rolling_writer **out, parka_error *err);
void rolling_writer_free(rolling_writer *writer); /* Accepts NULL. */

/* Takes over a file that is being rewritten, to fill it first. */
void rolling_writer_adopt(rolling_writer *writer, base_file *file);
/* Writes the rows from `first` on. They are staged, or of the stored schema, and then keep their meta columns. */
parka_status rolling_writer_put(rolling_writer *writer, const col_array *rows, size_t first, parka_error *err);
parka_status rolling_writer_finish(rolling_writer *writer, parka_error *err);

/* What a staged row can be expected to take in a file, at most. */
double insert_row_bytes(const col_array *rows);
