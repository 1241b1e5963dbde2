/* Reads and writes the rows of data blocks: log blocks of the types Avro, CDC, HFile and Parquet. */
#pragma once

#include "column/array.h"
#include "format/log/block.h"
#include "format/parquet/reader.h"
#include "format/parquet/writer.h"

typedef struct log_data log_data;

/* The block's bytes must outlive the result. */
parka_status log_data_open(mem_pool *mem, const log_block *block, log_data **out, parka_error *err);
/* The same for a Parquet block, given what log_data_parquet gave of it before. */
parka_status log_data_open_parsed(mem_pool *mem, const log_block *block, const pq_file *parsed, log_data **out,
                                  parka_error *err);
const pq_file *log_data_parquet(const log_data *data); /* NULL for any other kind of block. */
void log_data_free(log_data *data);

const col_field *log_data_schema(const log_data *data);
size_t log_data_rows(const log_data *data);
uint64_t log_data_decoded_bytes(const log_data *data); /* About what its rows take in memory. */
/* The same for one column of its schema. Only a Parquet block can tell, and others give 0. */
uint64_t log_data_column_bytes(const log_data *data, size_t column);

/* A value from a Parquet block's footer. Other blocks have none. */
parka_status log_data_note(const log_data *data, const char *key, buf *out, bool *found, parka_error *err);

/* Fills `out[i]` with the schema's column `columns[i]`, in its own type. The columns are distinct. `keep` has a byte
 * for each row, or is NULL for all. */
parka_status log_data_read(log_data *data, const size_t *columns, size_t count, const uint8_t *keep, col_array *out,
                           parka_error *err);

/* Appends a whole block of `type` (Avro, CDC or Parquet). `schema_json` describes the columns of `batch`. `note`, which
 * may be NULL, goes in a Parquet block's footer. */
parka_status log_data_write(log_block_type type, const char *instant, span schema_json, const col_array *batch,
                            const pq_key_value *note, const pq_write_options *options, thread_pool *pool, buf *out,
                            parka_error *err);
