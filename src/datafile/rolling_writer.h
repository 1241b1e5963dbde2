/* Writes a partition's new rows to base files, and starts another whenever one reaches its size. The size goes by the
 * bytes that are written, never by an earlier commit's. */
#pragma once

#include "datafile/base_writer.h"

parka_status insert_stream_new(write_job *job, const char *partition, insert_stream **out, parka_error *err);
void insert_stream_free(insert_stream *s); /* Accepts NULL. */
write_job *insert_stream_job(const insert_stream *s);

/* Takes over a file that is being rewritten, to fill it first. */
void insert_stream_adopt(insert_stream *s, base_file *file);
/* Writes the rows from `first` on. They are staged, or of the stored schema, and then keep their meta columns. */
parka_status insert_stream_put(insert_stream *s, const col_array *rows, size_t first, parka_error *err);
parka_status insert_stream_finish(insert_stream *s, parka_error *err);

/* What a staged row can be expected to take in a file, at most. */
double insert_row_bytes(const col_array *rows);
