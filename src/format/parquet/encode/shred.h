/* Shredding turns rows of a column into what a page holds for one of its leaves. That is the values that are not null,
 * and two *levels* for each value or gap: the definition level says how far down the column's nesting it is not null,
 * and the repetition level says which list it continues. */
#pragma once

#include "format/parquet/decode/metadata.h"
#include "util/vec.h"

/* Borrowed values as a column holds them, none null, with MEM_SLACK after them. */
typedef struct {
    const uint8_t *data;
    const int32_t *offsets; /* Into `data`, for strings and binaries; else NULL. */
    size_t width, count;
} pq_dense;

static inline span pq_dense_at(const pq_dense *values, size_t i) {
    if (!values->offsets) return (span){values->data + i * values->width, values->width};
    return (span){values->data + values->offsets[i], (size_t)(values->offsets[i + 1] - values->offsets[i])};
}

static inline span pq_dense_bytes(const pq_dense *values) {
    if (!values->offsets) return (span){values->data, values->count * values->width};
    return (span){values->data + values->offsets[0], (size_t)(values->offsets[values->count] - values->offsets[0])};
}

/* Rows of an array that is not nested, with no regard to nulls. */
pq_dense pq_dense_view(const col_array *array, size_t first, size_t count);

typedef struct {
    size_t rows, count;       /* `count` is of pairs of levels. */
    const uint8_t *rep, *def; /* NULL where the leaf has none; `def` also where all are the greatest. */
    pq_dense values;
} pq_shreds;

typedef struct {
    buf rep, def, next_rep, next_def, values;
} pq_shredder;

pq_shredder pq_shredder_new(mem_pool *mem);
void pq_shredder_clear(pq_shredder *shredder);

/* The leaf's own array within `column`. Turns `*row` into the first of its rows that belongs to that row or later. */
const col_array *pq_leaf_array(const pq_leaf *leaf, const col_array *column, size_t *row);

/* `out` borrows from `column`, and from the shredder until its next call. A null where the leaf allows none is
 * PARKA_BAD_INPUT. */
parka_status pq_shred(pq_shredder *shredder, const pq_leaf *leaf, const col_array *column, size_t first, size_t rows,
                      pq_shreds *out, parka_error *err);
parka_status pq_refuse_null(const col_field *field, parka_error *err);
