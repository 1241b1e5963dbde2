/* How an imported Arrow type lays out its values. Private to the Arrow import. */
#pragma once

#include "column/arrow/arrow.h"

typedef enum {
    ARROW_NULL,
    ARROW_BITS,
    ARROW_SAME,     /* Fixed-width values that we hold as they are. */
    ARROW_SIGNED,   /* Integers that are widened, and scaled by `multiplier` or `divisor`. */
    ARROW_UNSIGNED, /* Likewise. */
    ARROW_HALF,
    ARROW_INTERVAL, /* Months, days and nanoseconds. */
    ARROW_DECIMAL,
    ARROW_BYTES,
    ARROW_BYTE_VIEW,
    ARROW_LIST,
    ARROW_LIST_VIEW,
    ARROW_FIXED_LIST,
    ARROW_STRUCT,
    ARROW_DICTIONARY, /* One child, the values. */
    ARROW_RUNS,       /* One child, the values. */
} arrow_shape;

typedef struct arrow_layout {
    arrow_shape shape;
    const char *path;
    size_t width;        /* Bytes in a value, offset, index or run end; for a fixed list, its elements. */
    bool unsigned_index; /* A dictionary's indices, or the values of a 128-bit integer, are unsigned. */
    int64_t multiplier, divisor;
    const col_field *field;
    struct arrow_layout *children;
} arrow_layout;

/* `field` must not move while `layout` is in use. */
parka_status arrow_layout_parse(arena *a, const struct ArrowSchema *schema, col_field *field, arrow_layout *layout,
                                parka_error *err);

/* Checks what can be checked without reading values: the numbers of buffers and children, and their lengths. */
parka_status arrow_check(const arrow_layout *layout, const struct ArrowArray *array, parka_error *err);

/* About the bytes that these rows of a checked array take once imported. Counting may stop past `limit`. */
uint64_t arrow_measure(const arrow_layout *layout, const struct ArrowArray *array, size_t first, size_t count,
                       uint64_t limit);

parka_status arrow_append(const arrow_layout *layout, const struct ArrowArray *array, size_t first, size_t count,
                          col_array *out, parka_error *err);

/* Arrow does not promise alignment, so numbers are read by copying. */
static inline int64_t arrow_integer(const void *buffer, size_t width, bool is_unsigned, size_t index) {
    const uint8_t *at = (const uint8_t *)buffer + index * width;
    int64_t wide;
    int32_t word;
    int16_t half;
    switch (width) {
    case 1: return is_unsigned ? (int64_t)*at : (int64_t)(int8_t)*at;
    case 2: memcpy(&half, at, 2); return is_unsigned ? (int64_t)(uint16_t)half : half;
    case 4: memcpy(&word, at, 4); return is_unsigned ? (int64_t)(uint32_t)word : word;
    default: memcpy(&wide, at, 8); return wide;
    }
}

/* The offset or dictionary index that `array` holds for `row`. */
static inline int64_t arrow_entry(const arrow_layout *layout, const struct ArrowArray *array, size_t row) {
    return arrow_integer(array->buffers[1], layout->width, layout->unsigned_index, (size_t)array->offset + row);
}

typedef struct {
    size_t first, count;
} arrow_range;

/* The elements of a list in any layout; false if they are not within the child. */
bool arrow_list_range(const arrow_layout *layout, const struct ArrowArray *array, size_t row, arrow_range *out);

/* The run that holds `row`, and how many rows of it are left from there; false if there is none. */
bool arrow_run_at(const arrow_layout *layout, const struct ArrowArray *array, size_t row, arrow_range *out);
