/* Builds the nodes of a filter for the parser, and checks their types. `negated` asks for the node that is true where
 * the plain one is false. */
#pragma once

#include "expr/literal.h"

typedef struct {
    expr_column column; /* Its field is NULL for a literal. */
    expr_literal literal;
} expr_operand;

parka_status expr_build_constant(arena *a, bool truth, expr_node **out, parka_error *err);
/* Joins `added` to `*node`, which may be NULL, with AND or OR. */
parka_status expr_build_join(arena *a, expr_kind kind, expr_node **node, expr_node *added, parka_error *err);
parka_status expr_build_null_test(arena *a, const expr_operand *subject, bool negated, expr_node **out,
                                  parka_error *err);
parka_status expr_build_comparison(arena *a, const expr_operand *left, unsigned accepted, const expr_operand *right,
                                   bool negated, expr_node **out, parka_error *err);
parka_status expr_build_in(arena *a, const expr_operand *subject, const expr_operand *items, size_t count, bool negated,
                           expr_node **out, parka_error *err);
parka_status expr_build_like(arena *a, const expr_operand *subject, span pattern, span escape, bool negated,
                             expr_node **out, parka_error *err);
