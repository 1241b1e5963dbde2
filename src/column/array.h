/* A column of values in memory, which is also its own builder. A batch of rows is a column of the kind struct.
 *
 * The layout is Arrow's, except that validity and booleans take a byte (0 or 1) per row, so that kernels treat every
 * fixed width alike. Export packs them into bits. An array owns its buffers, and each buffer has MEM_SLACK after it.
 *
 * Under a null, a fixed-width value is zero, a string or list is empty, and a struct's children are null. */
#pragma once

#include "column/field.h"

typedef __int128 col_decimal;

typedef struct col_array {
    const col_field *field; /* Borrowed. */
    size_t length, null_count;
    buf valid;   /* A byte per row while null_count > 0; else empty. */
    buf values;  /* Fixed-width values, or the bytes of strings. */
    buf offsets; /* length + 1 int32s, from 0, for strings, binaries, lists and maps. */
    struct col_array *children;
    size_t num_children;
} col_array;

/* Makes an empty array. On failure it is left zeroed. */
parka_status col_init(mem_pool *mem, const col_field *field, col_array *out, parka_error *err);
void col_clear(col_array *array); /* Frees and zeroes; accepts a zeroed array. */
void col_reset(col_array *array); /* Empties, and keeps the memory. */
size_t col_size_bytes(const col_array *array);
size_t col_capacity_bytes(const col_array *array);

static inline col_array col_move(col_array *from) {
    col_array moved = *from;
    *from = (col_array){0};
    return moved;
}

static inline mem_pool *col_mem(const col_array *a) { return a->values.mem; }
static inline bool col_is_null(const col_array *a, size_t row) { return a->null_count && !a->valid.data[row]; }
static inline int32_t *col_offsets(const col_array *a) { return (int32_t *)(void *)a->offsets.data; }
/* The values, as an array of the C type that the column's kind is stored in. */
#define COL_VALUES(a, type) ((type *)(void *)(a)->values.data)

/* Of a string or binary. */
static inline span col_bytes_at(const col_array *a, size_t row) {
    const int32_t *offsets = col_offsets(a);
    return (span){a->values.data + offsets[row], (size_t)(offsets[row + 1] - offsets[row])};
}

/* Of any kind for which col_is_integer holds. */
static inline int64_t col_integer_at(const col_array *a, size_t row) {
    return a->values.size == a->length * 8 ? COL_VALUES(a, int64_t)[row] : COL_VALUES(a, int32_t)[row];
}

/* The bytes in memory of any value that is not nested. */
span col_value_at(const col_array *array, size_t row);

/* ---- Appending. After a failure an array may only be cleared or reset. ---- */

/* Finishes `count` more rows, whose values, offsets and children the caller has already added. `valid` has a byte for
 * each, or is NULL when none is null. Fails if a buffer ran out of memory, or with PARKA_BAD_INPUT past 2 GB of
 * strings. */
parka_status col_commit_rows(col_array *array, size_t count, const uint8_t *valid, parka_error *err);

/* Adds one row: `value` is as col_value_at gives it. */
parka_status col_append_value(col_array *array, span value, parka_error *err);
parka_status col_append_integer(col_array *array, int64_t value, parka_error *err);
/* Adds one list, map or struct, made of what was appended to the children since the last row. */
parka_status col_append_nested(col_array *array, parka_error *err);
parka_status col_append_nulls(col_array *array, size_t count, parka_error *err);
parka_status col_append_repeated(col_array *array, span value, size_t count, parka_error *err);

/* These copy rows from `from`, which has the same type as `array`. */
parka_status col_append_range(col_array *array, const col_array *from, size_t first, size_t count, parka_error *err);
parka_status col_append_taken(col_array *array, const col_array *from, const uint32_t *rows, size_t count,
                              parka_error *err);
/* `keep` has a byte (0 or 1) for each row of `from`. */
parka_status col_append_selected(col_array *array, const col_array *from, const uint8_t *keep, parka_error *err);
/* Drops, in place, the rows whose byte in `keep` is 0. */
parka_status col_retain(col_array *array, const uint8_t *keep, parka_error *err);

/* PARKA_BAD_INPUT if `items` bytes or elements are more than offsets can reach. */
parka_status col_check_size(const col_array *array, size_t items, parka_error *err);

/* ---- Masks: a byte, 0 or 1, for each row ---- */

size_t col_count_marked(const uint8_t *marks, size_t count);
/* Writes the numbers of the marked rows, and returns how many there are. `rows` needs room for one more. */
size_t col_marked_rows(const uint8_t *marks, size_t count, uint32_t *rows);

/* ---- Comparing ---- */

/* Bit for bit, at any depth; two nulls are equal. */
bool col_rows_equal(const col_array *a, size_t a_row, const col_array *b, size_t b_row);
/* Orders two values of one type that is not nested, neither null. NaN is greatest, and -0.0 equals 0.0. */
int col_rows_compare(const col_array *a, size_t a_row, const col_array *b, size_t b_row);
