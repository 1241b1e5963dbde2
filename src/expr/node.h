/* The tree of a parsed filter. NOT is pushed down to the leaves, which is sound in three-valued logic, so each node
 * only has to say where it is true. Every fixed-width value maps to an integer with the same order, called its key
 * here, and literals are stored as keys. */
#pragma once

#include <math.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "expr/expr.h"

typedef enum {
    EXPR_AND, /* Without children, true. */
    EXPR_OR,  /* Without children, false. */
    EXPR_NULL,
    EXPR_COMPARE,
    EXPR_COLUMNS, /* Compares two columns. */
    EXPR_IN,
    EXPR_LIKE,
} expr_kind;

/* A comparison is the set of outcomes that it accepts. */
enum { EXPR_LESS = 1, EXPR_EQUAL = 2, EXPR_GREATER = 4, EXPR_ANY = 7 };

typedef struct {
    const col_field *field;
    size_t *path; /* The top-level column, and then struct members. */
    size_t depth;
} expr_column;

/* `bytes` for strings, binaries and fixed; else `key`. */
typedef union {
    col_decimal key;
    span bytes;
} expr_value;

/* A pattern's steps are bytes, or these. */
enum { EXPR_ANY_CHARACTER = 256, EXPR_ANY_RUN };

typedef struct {
    uint16_t *steps;
    size_t num_steps;
    span literal;     /* All of the pattern's bytes. */
    size_t prefix;    /* How many of them come before the first wildcard. */
    bool plain_shape; /* Wildcards are only a % at the start, the end or both, as the next two say. */
    bool open_start, open_end;
} expr_pattern;

typedef struct expr_node {
    expr_kind kind;
    bool negated; /* Of NULL, IN and LIKE. */
    unsigned accepted;
    expr_column column, other;
    expr_value *values; /* Sorted. A comparison has one. */
    size_t num_values;
    uint8_t *prefilter; /* Of a long IN list, else NULL: a bit for each value, at expr_prefilter_bit. */
    unsigned prefilter_shift;
    expr_pattern pattern;
    struct expr_node *first, *last, *next; /* Children and siblings. */
} expr_node;

struct expr {
    arena memory;
    expr_node *root;
    bool *used;
    size_t num_columns;
};

#define EXPR_FEW_VALUES 8 /* Up to here, an IN list is compared value by value. */
#define EXPR_NAN_KEY INT64_MAX

static inline unsigned expr_outcome(int order) { return 1U << (1 + ORDER(order, 0)); }
static inline bool expr_is_bytes(const col_field *f) { return col_is_bytes(f) || f->kind == COL_FIXED; }
static inline bool expr_is_real(const col_field *f) { return f->kind == COL_FLOAT || f->kind == COL_DOUBLE; }

static inline int64_t expr_real_key(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (isnan(value)) return EXPR_NAN_KEY;
    return bits < 0 ? -(bits & INT64_MAX) : bits;
}

static inline expr_value expr_value_at(const col_array *array, size_t row) {
    switch (array->field->kind) {
    case COL_BOOL: return (expr_value){.key = array->values.data[row]};
    case COL_FLOAT: return (expr_value){.key = expr_real_key(COL_VALUES(array, float)[row])};
    case COL_DOUBLE: return (expr_value){.key = expr_real_key(COL_VALUES(array, double)[row])};
    case COL_DECIMAL: return (expr_value){.key = COL_VALUES(array, col_decimal)[row]};
    case COL_FIXED: return (expr_value){.bytes = col_value_at(array, row)};
    case COL_STRING:
    case COL_BINARY: return (expr_value){.bytes = col_bytes_at(array, row)};
    default: return (expr_value){.key = col_integer_at(array, row)};
    }
}

static inline int expr_compare(bool bytes, const expr_value *a, const expr_value *b) {
    return bytes ? span_compare(a->bytes, b->bytes) : ORDER(a->key, b->key);
}

/* The first of the node's values that is not below `value`, or their number. */
static inline size_t expr_lower_bound(const expr_node *node, bool bytes, const expr_value *value) {
    size_t low = 0;
    for (size_t high = node->num_values; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (expr_compare(bytes, &node->values[middle], value) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static inline size_t expr_prefilter_bit(const expr_node *node, bool bytes, const expr_value *value) {
    uint64_t word = bytes ? XXH3_64bits(value->bytes.at, value->bytes.size) : (uint64_t)value->key;
    return (size_t)((word ^ word >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> node->prefilter_shift);
}

static inline bool expr_has_value(const expr_node *node, bool bytes, const expr_value *value) {
    size_t at = expr_lower_bound(node, bytes, value);
    return at < node->num_values && !expr_compare(bytes, &node->values[at], value);
}

/* `escape` is a character, or empty for none. */
parka_status expr_pattern_compile(arena *a, span text, span escape, expr_pattern *out, parka_error *err);
bool expr_pattern_matches(const expr_pattern *pattern, span text);
