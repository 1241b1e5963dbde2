/* The operations of a condition on text. */
#pragma once

#include "expr/check/vector.h"

/* Maps each character by Unicode's simple rules. The result lives in `a`. */
parka_status check_change_case(arena *a, bool to_upper, span *text, parka_error *err);

/* Applies an operation from OP_LIKE on. Its operands are in `v` and the vectors after it, and the result takes the
 * place of the first. New text lives in `a`. */
parka_status check_apply_to_text(const check_node *node, check_vector *v, size_t count, arena *a, parka_error *err);
