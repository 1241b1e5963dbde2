/* Asks of each leaf whether any value between a column's bounds could make it true. */
#include "expr/node.h"

typedef struct {
    bool bytes, real;
    bool has_min, has_max;
    expr_value min, max;
} value_range;

static bool read_bound(const col_array *array, size_t row, expr_value *out) {
    if (!array || col_is_null(array, row)) return false;
    *out = expr_value_at(array, row);
    return !expr_is_real(array->field) || out->key != EXPR_NAN_KEY;
}

static bool is_one_value(const value_range *r) {
    return r->has_min && r->has_max && !r->real && !expr_compare(r->bytes, &r->min, &r->max);
}

static unsigned possible_outcomes(const value_range *r, const expr_value *value) {
    int low = r->has_min ? expr_compare(r->bytes, &r->min, value) : -1;
    int high = r->has_max ? expr_compare(r->bytes, &r->max, value) : 1;
    unsigned outcomes = (low < 0 ? EXPR_LESS : 0) | (low <= 0 && high >= 0 ? EXPR_EQUAL : 0);
    if (high > 0) outcomes |= EXPR_GREATER;
    if (r->real) outcomes |= value->key == EXPR_NAN_KEY ? EXPR_EQUAL : EXPR_GREATER;
    return outcomes;
}

static bool may_be_in(const expr_node *node, const value_range *r) {
    if (node->negated) return !is_one_value(r) || !expr_has_value(node, r->bytes, &r->min);
    if (r->real && node->values[node->num_values - 1].key == EXPR_NAN_KEY) return true;
    size_t first = r->has_min ? expr_lower_bound(node, r->bytes, &r->min) : 0;
    return first < node->num_values && (!r->has_max || expr_compare(r->bytes, &node->values[first], &r->max) <= 0);
}

static int compare_start(span text, span prefix) {
    return span_compare((span){text.at, MIN(text.size, prefix.size)}, prefix);
}

static bool may_be_like(const expr_node *node, const value_range *r) {
    const expr_pattern *pattern = &node->pattern;
    if (is_one_value(r)) return expr_pattern_matches(pattern, r->min.bytes) != node->negated;
    span prefix = {pattern->literal.at, pattern->prefix};
    int low = r->has_min ? compare_start(r->min.bytes, prefix) : -1;
    int high = r->has_max ? compare_start(r->max.bytes, prefix) : 1;
    if (!node->negated) return low <= 0 && high >= 0;
    bool only_prefix = pattern->open_end && pattern->prefix + 1 == pattern->num_steps;
    return !only_prefix || low || high;
}

static bool leaf_may_match(const expr_node *node, const expr_bounds *bounds) {
    const expr_bounds *known = &bounds[node->column.path[0]];
    bool member = node->column.depth > 1;
    if (node->kind == EXPR_NULL && !node->negated) return member || !known->no_nulls;
    if (known->all_null) return false;
    if (node->kind == EXPR_COLUMNS) return !bounds[node->other.path[0]].all_null;
    if (member || node->kind == EXPR_NULL) return true;
    value_range range = {.bytes = expr_is_bytes(node->column.field), .real = expr_is_real(node->column.field)};
    range.has_min = read_bound(known->min, known->row, &range.min);
    range.has_max = read_bound(known->max, known->row, &range.max);
    if (node->kind == EXPR_COMPARE) return node->accepted & possible_outcomes(&range, node->values);
    return node->kind == EXPR_IN ? may_be_in(node, &range) : may_be_like(node, &range);
}

static bool may_match(const expr_node *node, const expr_bounds *bounds) {
    if (node->kind > EXPR_OR) return leaf_may_match(node, bounds);
    bool all = node->kind == EXPR_AND;
    for (const expr_node *child = node->first; child; child = child->next)
        if (may_match(child, bounds) != all) return !all;
    return all;
}

bool expr_may_match(const expr *filter, const expr_bounds *bounds) { return may_match(filter->root, bounds); }
