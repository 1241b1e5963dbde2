#include "expr/build.h"

#include <stdlib.h>

#include "column/text/numeral.h"

static parka_status new_node(arena *a, expr_node node, expr_node **out, parka_error *err) {
    TRY(ARENA_NEW(a, *out, 1, err));
    **out = node;
    return PARKA_OK;
}

parka_status expr_build_constant(arena *a, bool truth, expr_node **out, parka_error *err) {
    return new_node(a, (expr_node){.kind = truth ? EXPR_AND : EXPR_OR}, out, err);
}

parka_status expr_build_join(arena *a, expr_kind kind, expr_node **node, expr_node *added, parka_error *err) {
    expr_node *before = *node;
    if (!before) {
        *node = added;
        return PARKA_OK;
    }
    if (before->kind != kind || !before->first)
        TRY(new_node(a, (expr_node){.kind = kind, .first = before, .last = before}, node, err));
    (*node)->last = (*node)->last->next = added;
    return PARKA_OK;
}

static bool is_null(const expr_operand *operand) {
    return operand->column.field ? operand->column.field->kind == COL_NULL : operand->literal.kind == LITERAL_NULL;
}

parka_status expr_build_null_test(arena *a, const expr_operand *subject, bool negated, expr_node **out,
                                  parka_error *err) {
    if (!subject->column.field || is_null(subject))
        return expr_build_constant(a, is_null(subject) != negated, out, err);
    return new_node(a, (expr_node){.kind = EXPR_NULL, .negated = negated, .column = subject->column}, out, err);
}

static bool is_plain_number(const col_field *field) { return field->kind >= COL_INT32 && field->kind <= COL_DOUBLE; }

static parka_status compare_columns(arena *a, expr_column left, unsigned accepted, expr_column right, expr_node **out,
                                    parka_error *err) {
    const col_field *x = left.field, *y = right.field;
    bool same = col_same_type(x, y) || (x->kind == COL_DECIMAL && y->kind == COL_DECIMAL && x->scale == y->scale);
    bool same_meaning = x->duration == y->duration && x->uuid == y->uuid;
    if (col_is_nested(x) || !same_meaning || !(same || (is_plain_number(x) && is_plain_number(y)))) {
        char x_type[COL_TYPE_TEXT_SIZE], y_type[COL_TYPE_TEXT_SIZE];
        return err_set(err, PARKA_BAD_INPUT, "column '%s', of type %s, cannot be compared with column '%s', of type %s",
                       x->name, col_type_text(x, x_type), y->name, col_type_text(y, y_type));
    }
    return new_node(a, (expr_node){.kind = EXPR_COLUMNS, .accepted = accepted, .column = left, .other = right}, out,
                    err);
}

/* For the likes of "1 = 1". */
static parka_status compare_literals(arena *a, const expr_literal *left, unsigned accepted, const expr_literal *right,
                                     expr_node **out, parka_error *err) {
    static const col_field types[] = {
        [LITERAL_BOOL] = {.name = "", .kind = COL_BOOL},
        [LITERAL_NUMBER] = {.name = "", .kind = COL_DECIMAL, .precision = DECIMAL_MAX_DIGITS, .scale = 18},
        [LITERAL_STRING] = {.name = "", .kind = COL_STRING}};
    expr_value x, y;
    bool x_exact = false, y_exact = false;
    if (left->kind != right->kind || left->kind >= COUNT_OF(types) ||
        expr_literal_bind(a, left, &types[left->kind], &x, &x_exact, err) ||
        expr_literal_bind(a, right, &types[left->kind], &y, &y_exact, err) || !x_exact || !y_exact)
        return err_set(err, PARKA_BAD_INPUT, "a comparison needs a column on one side");
    return expr_build_constant(a, accepted & expr_outcome(expr_compare(left->kind == LITERAL_STRING, &x, &y)), out,
                               err);
}

parka_status expr_build_comparison(arena *a, const expr_operand *left, unsigned accepted, const expr_operand *right,
                                   bool negated, expr_node **out, parka_error *err) {
    if (negated) accepted ^= EXPR_ANY;
    if (is_null(left) || is_null(right)) return expr_build_constant(a, false, out, err);
    if (left->column.field && right->column.field)
        return compare_columns(a, left->column, accepted, right->column, out, err);
    if (right->column.field) {
        unsigned mirrored = (accepted & EXPR_EQUAL) | (accepted & EXPR_LESS) << 2 | (accepted & EXPR_GREATER) >> 2;
        return expr_build_comparison(a, right, mirrored, left, false, out, err);
    }
    if (!left->column.field) return compare_literals(a, &left->literal, accepted, &right->literal, out, err);
    expr_node node = {.kind = EXPR_COMPARE, .accepted = accepted, .column = left->column, .num_values = 1};
    bool exact;
    TRY(ARENA_NEW(a, node.values, 1, err));
    TRY(expr_literal_bind(a, &right->literal, left->column.field, node.values, &exact, err));
    /* A row equal to the value below the literal is less than the literal. */
    if (!exact) node.accepted = (accepted & ~(unsigned)EXPR_EQUAL) | (accepted & EXPR_LESS ? EXPR_EQUAL : 0);
    return new_node(a, node, out, err);
}

static int order_keys(const void *a, const void *b) { return expr_compare(false, a, b); }
static int order_bytes(const void *a, const void *b) { return expr_compare(true, a, b); }

/* With 64 bits or more for each value, a row that is not in the list seldom needs a search. */
static parka_status add_prefilter(arena *a, expr_node *set, parka_error *err) {
    unsigned bits = 12;
    while (bits < 28 && (size_t)1 << (bits - 6) < set->num_values) bits++;
    set->prefilter_shift = 64 - bits;
    TRY(ARENA_NEW(a, set->prefilter, (size_t)1 << (bits - 3), err));
    for (size_t i = 0; i < set->num_values; i++) {
        size_t bit = expr_prefilter_bit(set, expr_is_bytes(set->column.field), &set->values[i]);
        set->prefilter[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    return PARKA_OK;
}

/* Plain literals go into a sorted set. Any other item is compared on its own. */
parka_status expr_build_in(arena *a, const expr_operand *subject, const expr_operand *items, size_t count, bool negated,
                           expr_node **out, parka_error *err) {
    const col_field *field = is_null(subject) ? NULL : subject->column.field;
    expr_kind join = negated ? EXPR_AND : EXPR_OR;
    expr_node set = {.kind = EXPR_IN, .negated = negated, .column = subject->column}, *added;
    *out = NULL;
    TRY(ARENA_NEW(a, set.values, count, err));
    for (const expr_operand *item = items; item < items + count; item++) {
        bool exact = false;
        if (field && count > 1 && !item->column.field && !is_null(item))
            TRY(expr_literal_bind(a, &item->literal, field, &set.values[set.num_values], &exact, err));
        set.num_values += exact;
        if (exact) continue;
        TRY(expr_build_comparison(a, subject, EXPR_EQUAL, item, negated, &added, err));
        TRY(expr_build_join(a, join, out, added, err));
    }
    if (!set.num_values) return PARKA_OK;
    qsort(set.values, set.num_values, sizeof *set.values, expr_is_bytes(field) ? order_bytes : order_keys);
    if (set.num_values > EXPR_FEW_VALUES) TRY(add_prefilter(a, &set, err));
    TRY(new_node(a, set, &added, err));
    return expr_build_join(a, join, out, added, err);
}

parka_status expr_build_like(arena *a, const expr_operand *subject, span pattern, span escape, bool negated,
                             expr_node **out, parka_error *err) {
    const col_field *field = subject->column.field;
    char type[COL_TYPE_TEXT_SIZE];
    if (is_null(subject)) return expr_build_constant(a, false, out, err);
    if (!field) return err_set(err, PARKA_BAD_INPUT, "LIKE needs a column on its left");
    if (field->kind != COL_STRING) {
        return err_set(err, PARKA_BAD_INPUT, "LIKE needs a string, but column '%s' is of type %s", field->name,
                       col_type_text(field, type));
    }
    TRY(new_node(a, (expr_node){.kind = EXPR_LIKE, .negated = negated, .column = subject->column}, out, err));
    return expr_pattern_compile(a, pattern, escape, &(*out)->pattern, err);
}
