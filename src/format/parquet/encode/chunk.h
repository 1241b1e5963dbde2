/* A chunk is one top-level column of one row group, encoded and in memory. Parquet stores each *leaf* of a nested
 * column, that is each field under it that is not nested, in pages of its own. So a chunk has, for each leaf, the
 * finished pages and what the footer and the page index will say of them. */
#pragma once

#include "format/parquet/encode/layout.h"
#include "format/parquet/writer.h"
#include "util/vec.h"

/* What the footer and the page index will say of one data page. */
typedef struct {
    pq_page_type type;
    pq_encoding encoding;
    uint32_t stored_bytes, uncompressed_bytes; /* Both with the header. */
    uint32_t rows, num_values, null_count;
    bool has_nan;
    bool copied; /* From another file, byte for byte. */
    /* The bounds lie one after the other in the leaf's `bounds`, unless there is a NaN or nothing but nulls. */
    size_t bounds_at, min_bytes, max_bytes;
} pq_page_info;

typedef VEC(pq_page_info) pq_page_infos;

/* The pages of one leaf, as they will be stored. */
typedef struct {
    pq_codec codec;
    buf dictionary; /* Its page, or empty. */
    uint32_t dictionary_uncompressed_bytes;
    pq_encoding dictionary_encoding;
    buf pages;            /* The data pages, one after the other. */
    pq_page_infos infos;  /* Of each data page, in order. */
    buf bounds;           /* The bytes that `infos` point into. */
    int64_t string_bytes; /* Of all values once decoded. */
} pq_leaf_pages;

struct pq_chunk {
    arena arena;
    pq_layout layout; /* Borrows the field, which need not outlive the call that makes the chunk. */
    uint64_t rows;
    pq_leaf_pages *leaves;
};

/* A chunk of `rows` rows that has no pages yet. Free it even after a failure. */
parka_status pq_chunk_new(mem_pool *mem, const pq_write_options *options, const col_field *field, uint64_t rows,
                          pq_chunk **out, parka_error *err);
/* Gives `chunk` to the caller, or frees it if `rc`, which is returned, is a failure. */
parka_status pq_chunk_hand_over(parka_status rc, pq_chunk *chunk, pq_chunk **out);

/* The ColumnMetaData, ColumnIndex and OffsetIndex of pages that begin at `offset` in the file. */
void pq_put_column_metadata(buf *out, const pq_leaf *leaf, const pq_leaf_pages *pages, uint64_t offset);
void pq_put_column_index(buf *out, const pq_leaf *leaf, const pq_leaf_pages *pages); /* Nothing if there is a NaN. */
void pq_put_offset_index(buf *out, const pq_leaf_pages *pages, uint64_t offset);
uint64_t pq_pages_uncompressed_bytes(const pq_leaf_pages *pages);
