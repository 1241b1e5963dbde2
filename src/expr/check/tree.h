/* The tree of a condition. Every node has a type, and the builder puts a conversion wherever two types meet, so that
 * the operands of an operation have one representation. */
#pragma once

#include "column/text/parse.h"
#include "expr/check/check.h"
#include "expr/literal.h"

#define CHECK_MOST_LEVELS 100
#define CHECK_MOST_STEPS 100000
#define NANOS_PER_DAY (SECONDS_PER_DAY * NANOS_PER_SECOND)

/* Numbers, and dates and timestamps, are each in the order in which they widen. */
typedef enum {
    TYPE_NULL,
    TYPE_BOOL,
    TYPE_EXACT, /* An integer or a decimal, in units of its scale. */
    TYPE_FLOAT, /* Held as a double that is rounded after each step. */
    TYPE_DOUBLE,
    TYPE_DATE, /* This and the next three are nanoseconds. */
    TYPE_TIMESTAMP,
    TYPE_TIME,
    TYPE_DURATION,
    TYPE_TEXT,
    TYPE_BYTES,
    TYPE_NESTED, /* Held as the number of its items. */
} check_type;

static inline bool type_is_real(check_type type) { return type == TYPE_FLOAT || type == TYPE_DOUBLE; }
static inline bool type_is_number(check_type type) { return type == TYPE_EXACT || type_is_real(type); }
static inline bool type_is_moment(check_type type) { return type == TYPE_DATE || type == TYPE_TIMESTAMP; }
static inline bool type_is_bytes(check_type type) { return type == TYPE_TEXT || type == TYPE_BYTES; }

typedef union {
    col_decimal exact; /* For every type that is neither real nor bytes. */
    double real;
    span bytes;
} check_value;

typedef enum {
    OP_CONSTANT, /* Of TYPE_NULL if it is null. */
    OP_COLUMN,

    /* These look at nulls themselves. */
    OP_AND,
    OP_OR,
    OP_IS_NULL,
    OP_CASE, /* Conditions and values in turn, and last the value of ELSE. */
    OP_COALESCE,
    OP_EXTREME, /* The greatest or the least, as `accepted` says. */

    /* These are null if any operand is. */
    OP_CONVERT,
    OP_NOT,
    OP_COMPARE,
    OP_IN, /* The operand is among `set`. */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_ABS,
    OP_ROUND,
    OP_FLOOR,
    OP_CEIL,
    OP_IS_NAN,
    OP_SIZE,
    OP_DAYS, /* Since 1970. */
    OP_YEAR,
    OP_MONTH,
    OP_DAY,

    /* So are these, whose first operand is text or bytes. */
    OP_LIKE,
    OP_LENGTH,
    OP_OCTET_LENGTH,
    OP_LOWER,
    OP_UPPER,
    OP_TRIM,
    OP_LTRIM,
    OP_RTRIM,
    OP_SUBSTRING,
    OP_CONCAT,
    OP_STARTS_WITH,
    OP_ENDS_WITH,
    OP_CONTAINS,
} check_op;

/* A node may be an operand of several others, as the subject of BETWEEN is. */
typedef struct check_node {
    check_op op;
    check_type type;
    int32_t scale; /* Of TYPE_EXACT. For OP_ROUND, also the digits that a real keeps. */
    const struct check_node **operands;
    size_t num_operands;
    size_t levels, steps, vectors; /* Its depth, its work for each row, and the scratch that it needs. */

    check_value value;   /* OP_CONSTANT */
    check_column column; /* OP_COLUMN */
    unsigned accepted;   /* OP_COMPARE and OP_EXTREME: a set of EXPR_LESS, EXPR_EQUAL and EXPR_GREATER. */
    bool saturates;      /* OP_CONVERT: the result is only compared, so one that is too large need not be exact. */
    bool keeps_units;    /* OP_CONVERT to a real: the scale is ignored. */
    check_value *set;    /* OP_IN, sorted. */
    size_t set_size;
    expr_pattern pattern; /* OP_LIKE */
} check_node;

struct check_condition {
    const check_node *root;
    check_column *columns;
    size_t num_columns;
};

/* NaN equals itself and is greater than every number, as in Spark. */
static inline int check_order(check_type type, const check_value *a, const check_value *b) {
    if (type_is_bytes(type)) return span_compare(a->bytes, b->bytes);
    return type_is_real(type) ? ORDER(expr_real_key(a->real), expr_real_key(b->real)) : ORDER(a->exact, b->exact);
}

/* Gives `value`, which has the type of the operand of the OP_CONVERT `node`, the node's type. False if it overflows. */
bool check_convert(const check_node *node, check_value *value);
