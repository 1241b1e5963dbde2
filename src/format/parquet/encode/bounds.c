#include "format/parquet/encode/bounds.h"

#include <assert.h>

#include "column/decimal.h"
#include "format/parquet/encode/kernels.h"
#include "util/encoding/utf8.h"

static int64_t load_integer(const uint8_t *at, size_t width) {
    int32_t narrow;
    int64_t wide;
    if (width == 4) memcpy(&narrow, at, 4);
    else memcpy(&wide, at, 8);
    return width == 4 ? narrow : wide;
}

/* Turns the bits of a real number, sign-extended, into an integer that sorts as it does, and back. */
static inline int64_t sortable(int64_t bits, int64_t magnitude) { return bits ^ ((bits >> 63) & magnitude); }
static int64_t magnitude_mask(size_t width) { return width == 4 ? INT32_MAX : INT64_MAX; }

static inline pq_range real_range(const pq_dense *values, size_t width) {
    pq_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < values->count; i++) {
        int64_t value = sortable(load_integer(values->data + i * width, width), magnitude_mask(width));
        range = (pq_range){MIN(range.min, value), MAX(range.max, value)};
    }
    return range;
}

static bool put_real_bounds(buf *out, const pq_dense *values) {
    size_t width = values->width;
    pq_range range = width == 4 ? real_range(values, 4) : real_range(values, 8);
    int64_t infinity = width == 4 ? 0x7F800000 : 0x7FF0000000000000;
    bool has_nan = range.max > infinity || range.min < ~infinity;
    if (has_nan) return false;

    /* A zero is written as -0.0 below and +0.0 above, which sort as -1 and 0. */
    int64_t min = sortable(range.min == 0 ? -1 : range.min, magnitude_mask(width));
    int64_t max = sortable(range.max == -1 ? 0 : range.max, magnitude_mask(width));
    buf_put(out, &min, width);
    buf_put(out, &max, width);
    return true;
}

static void put_integer_bounds(buf *out, const pq_dense *values) {
    const pq_encode_kernels *kernels = pq_encode_kernels_pick();
    const void *data = values->data;
    pq_range range = values->width == 4 ? kernels->range32(data, values->count) : kernels->range64(data, values->count);
    buf_put(out, &range.min, values->width);
    buf_put(out, &range.max, values->width);
}

static void put_decimal_bounds(buf *out, const pq_dense *values, size_t width) {
    const col_decimal *numbers = (const void *)values->data;
    col_decimal min = numbers[0];
    col_decimal max = numbers[0];
    for (size_t i = 0; i < values->count; i++) {
        min = MIN(min, numbers[i]);
        max = MAX(max, numbers[i]);
    }
    decimal_put_bytes(out, min, width);
    decimal_put_bytes(out, max, width);
}

/* The first eight bytes, padded with zeros, as a number. Where two differ, they order their values. */
static inline uint64_t head_of(const uint8_t *at, size_t size) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return __builtin_bswap64(word) & ~(size < 8 ? UINT64_MAX >> (8 * size) : 0);
}

/* A least or greatest string so far, with its front as numbers, which settle nearly every comparison. */
typedef struct {
    span value;
    uint64_t head, next; /* Of bytes 0 to 7, and 8 to 15. */
} extreme;

static inline extreme extreme_of(span value) {
    return (extreme){value, head_of(value.at, value.size), head_of(value.at + 8, MAX(value.size, 8) - 8)};
}

static inline bool is_below(const extreme *a, const extreme *b) {
    if (a->head != b->head) return a->head < b->head;
    if (a->next != b->next) return a->next < b->next;
    return MIN(a->value.size, b->value.size) <= 16 ? a->value.size < b->value.size
                                                   : span_compare(a->value, b->value) < 0;
}

static void find_extremes(pq_dense values, span *out_min, span *out_max) {
    extreme min = extreme_of(pq_dense_at(&values, 0));
    extreme max = extreme_of(pq_dense_at(&values, values.count - 1)); /* Sorted values then never replace it. */
    for (size_t i = 0; i < values.count; i++) {
        span value = pq_dense_at(&values, i);
        uint64_t head = head_of(value.at, value.size);
        if (head > min.head && head < max.head) continue;
        extreme candidate = extreme_of(value);
        if (is_below(&candidate, &min)) min = candidate;
        if (is_below(&max, &candidate)) max = candidate;
    }
    *out_min = min.value;
    *out_max = max.value;
}

/* Puts the front of a long value, up to the end of a character. An upper bound then has its last byte raised by one, so
 * it goes on until that leaves a byte of the same kind: not 0xFF, nor the last of ASCII or of UTF-8's continuations. */
static void put_truncated(buf *out, span value, bool text, bool upper) {
    size_t size = PQ_BOUND_BYTES;
    for (; size < value.size; size++) {
        uint8_t last = value.at[size - 1];
        if (text && utf8_is_continuation(value.at[size])) continue;
        if (!upper || !(last == 0xFF || (text && (last == 0x7F || last == 0xBF)))) break;
    }
    buf_put(out, value.at, MIN(size, value.size));
    if (upper && size < value.size && !out->failed) out->data[out->size - 1]++;
}

bool pq_put_bounds(buf *out, const pq_leaf *leaf, const pq_dense *values, size_t *min_bytes) {
    assert(values->count);
    *min_bytes = leaf->type == PQ_BOOLEAN ? 1 : leaf->width;
    if (leaf->type == PQ_FLOAT || leaf->type == PQ_DOUBLE) return put_real_bounds(out, values);
    span min;
    span max;
    if (col_is_integer(leaf->field)) {
        put_integer_bounds(out, values);
    } else if (leaf->field->kind == COL_DECIMAL) {
        put_decimal_bounds(out, values, leaf->width);
    } else if (leaf->type == PQ_BOOLEAN) {
        buf_put_byte(out, !memchr(values->data, 0, values->count));
        buf_put_byte(out, !!memchr(values->data, 1, values->count));
    } else if (leaf->type == PQ_FIXED_LEN_BYTE_ARRAY) {
        find_extremes(*values, &min, &max);
        buf_put_span(out, min);
        buf_put_span(out, max);
    } else {
        size_t start = out->size;
        find_extremes(*values, &min, &max);
        put_truncated(out, min, leaf->field->kind == COL_STRING, false);
        *min_bytes = out->size - start;
        put_truncated(out, max, leaf->field->kind == COL_STRING, true);
    }
    return true;
}

int pq_bounds_compare(const pq_leaf *leaf, span a, span b) {
    bool real = leaf->type == PQ_FLOAT || leaf->type == PQ_DOUBLE;
    if (real || col_is_integer(leaf->field)) {
        int64_t flipped = real ? magnitude_mask(leaf->width) : 0;
        int64_t x = sortable(load_integer(a.at, leaf->width), flipped);
        int64_t y = sortable(load_integer(b.at, leaf->width), flipped);
        return ORDER(x, y);
    }
    if (leaf->field->kind == COL_DECIMAL && a.at[0] != b.at[0]) return ORDER((int8_t)a.at[0], (int8_t)b.at[0]);
    return span_compare(a, b);
}

bool pq_bound_rests_on(const pq_leaf *leaf, span bound, span value) {
    /* A bound that was cut is the front of its value, but for a last byte that may have been raised. */
    if (!pq_bound_is_exact(leaf, bound)) return value.size >= bound.size && !memcmp(bound.at, value.at, bound.size - 1);
    if (leaf->type != PQ_FLOAT && leaf->type != PQ_DOUBLE) return span_equal(bound, value);
    /* A zero stands for both signs. */
    return !((load_integer(bound.at, leaf->width) ^ load_integer(value.at, leaf->width)) & magnitude_mask(leaf->width));
}
