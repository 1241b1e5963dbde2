/* Builds the nodes of a condition for the parser, and checks their types. */
#pragma once

#include "expr/check/tree.h"

typedef struct {
    arena *a;
    parka_error *err;
} check_builder;

/* The operands of an operation. A builder may replace them by their conversions. */
typedef struct {
    size_t count;
    const check_node **at;
} check_nodes;

#define NODES(...)                                                                                                     \
    ((check_nodes){sizeof((const check_node *[]){__VA_ARGS__}) / sizeof(check_node *),                                 \
                   (const check_node *[]){__VA_ARGS__}})

/* Copies `node` and its operands, and checks the limits. */
parka_status build_node(const check_builder *b, check_node node, check_nodes operands, const check_node **out);
parka_status build_literal(const check_builder *b, expr_literal literal, const check_node **out);
parka_status build_exact(const check_builder *b, check_type type, col_decimal value, const check_node **out);
parka_status build_column(const check_builder *b, check_column column, const check_node **out);

/* PARKA_BAD_INPUT, saying that `what` cannot take the operand's type. */
parka_status build_refuse_type(const check_builder *b, const char *what, const check_node *operand);
/* Converts the operands to the type that they have in common, and gives `out` that type. */
parka_status build_unify(const check_builder *b, const char *what, check_nodes operands, check_node *out);

/* OP_AND, OP_OR or OP_NOT. */
parka_status build_logic(const check_builder *b, check_op op, check_nodes operands, const check_node **out);
parka_status build_is_null(const check_builder *b, const check_node *operand, const check_node **out);
parka_status build_comparison(const check_builder *b, const check_node *left, unsigned accepted,
                              const check_node *right, const check_node **out);
/* IS NOT DISTINCT FROM, which is never null. */
parka_status build_same(const check_builder *b, const check_node *left, const check_node *right,
                        const check_node **out);
/* The subject, and then the items. */
parka_status build_in(const check_builder *b, check_nodes operands, const check_node **out);
parka_status build_case(const check_builder *b, check_nodes operands, const check_node **out);
/* From OP_ADD to OP_REMAINDER. */
parka_status build_arithmetic(const check_builder *b, check_op op, const check_node *left, const check_node *right,
                              const check_node **out);

/* functions.c. PARKA_UNSUPPORTED, with its name, if there is no such function. */
parka_status build_find_function(const check_builder *b, const char *name, size_t *out_index);
parka_status build_call(const check_builder *b, size_t index, check_nodes arguments, const check_node **out);
