/* Writes Parquet. Each top-level column of a row group is encoded on its own, on any thread, into a chunk; the writer
 * then lays the chunks out. Decimals are always FIXED_LEN_BYTE_ARRAY and lists have three levels, as Hudi needs. */
#pragma once

#include "column/array.h"
#include "format/parquet/reader.h"
#include "format/parquet/spec.h"
#include "util/io.h"
#include "util/pool.h"

typedef struct {
    pq_codec codec;
    size_t page_bytes; /* Before compression. */
    size_t page_rows;
    bool portable;      /* Only version 1 pages of plain values or dictionary codes, which every reader knows. */
    bool codec_by_data; /* With snappy: a leaf takes zstd instead where Huffman coding alone makes it much smaller. */
} pq_write_options;

pq_write_options pq_write_defaults(void);
/* none (or uncompressed), snappy, gzip, zstd or lz4_raw, in any case. */
parka_status pq_codec_parse(const char *name, pq_codec *out, parka_error *err);

/* The encoded pages, statistics and page index of every leaf under one top-level column. */
typedef struct pq_chunk pq_chunk;

/* `field` decides names and nullability, and has the type of `values`. Encodings are chosen from the values. */
parka_status pq_chunk_encode(mem_pool *mem, const pq_write_options *options, const col_field *field,
                             const col_array *values, pq_chunk **out, parka_error *err);
/* `rows` copies of one string, at a cost that does not grow with each row. */
parka_status pq_chunk_constant(mem_pool *mem, const pq_write_options *options, const col_field *field, span value,
                               size_t rows, pq_chunk **out, parka_error *err);
void pq_chunk_free(pq_chunk *chunk);

typedef struct pq_writer pq_writer;

typedef struct {
    const char *key;
    span value;
} pq_key_value;

/* `schema` and `output` must outlive the writer. */
parka_status pq_writer_open(mem_pool *mem, const col_field *schema, io_output *output, pq_writer **out,
                            parka_error *err);
/* Takes a chunk for each column, all of one length, which stay the caller's. A row group of no rows is left out. */
parka_status pq_writer_add_row_group(pq_writer *writer, pq_chunk *const *chunks, parka_error *err);
/* Encodes the columns of `batch` on `pool`, and adds them as one row group. */
parka_status pq_writer_add_batch(pq_writer *writer, const pq_write_options *options, thread_pool *pool,
                                 const col_array *batch, parka_error *err);
/* Columns take over from their namesakes in `model` the annotations that their types do not tell, such as ENUM or
 * VARIANT. `model` must stay open until the file is finished. */
void pq_writer_keep_annotations(pq_writer *writer, const pq_file *model);
uint64_t pq_writer_bytes(const pq_writer *writer); /* Written so far. */
parka_status pq_writer_finish(pq_writer *writer, const pq_key_value *metadata, size_t count, parka_error *err);
void pq_writer_free(pq_writer *writer);
