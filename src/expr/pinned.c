/* Finds the values of a column that can pass a filter, where they are a short list. */
#include "expr/node.h"

static bool pins(const expr_node *node, const col_field *field) {
    if (node->kind > EXPR_OR) {
        bool equals =
            node->kind == EXPR_COMPARE ? node->accepted == EXPR_EQUAL : node->kind == EXPR_IN && !node->negated;
        return equals && node->column.field == field;
    }
    bool any = node->kind == EXPR_AND;
    for (const expr_node *child = node->first; child; child = child->next) {
        if (pins(child, field) == any) return any;
    }
    return !any;
}

/* Turns a key back into its number. Zero stands for both of its signs. */
static parka_status append_real(int64_t key, col_array *out, parka_error *err) {
    int64_t magnitude = key < 0 ? -key : key;
    double value;
    memcpy(&value, &magnitude, sizeof value);
    for (int sign = key <= 0 ? -1 : 1; sign <= (key >= 0 ? 1 : -1); sign += 2) {
        double whole = copysign(value, sign);
        float single = (float)whole;
        const void *bytes = out->field->kind == COL_FLOAT ? (const void *)&single : &whole;
        TRY(col_append_value(out, (span){bytes, col_value_width(out->field)}, err));
    }
    return PARKA_OK;
}

static parka_status append_values(const expr_node *node, const col_field *field, col_array *out, parka_error *err) {
    for (const expr_node *child = node->first; node->kind <= EXPR_OR && child; child = child->next) {
        if (!pins(child, field)) continue;
        TRY(append_values(child, field, out, err));
        if (node->kind == EXPR_AND) break;
    }
    for (size_t i = 0; node->kind > EXPR_OR && i < node->num_values; i++) {
        const expr_value *value = &node->values[i];
        if (col_is_bytes(field)) TRY(col_append_value(out, value->bytes, err));
        else if (expr_is_real(field)) TRY(append_real((int64_t)value->key, out, err));
        else TRY(col_append_integer(out, (int64_t)value->key, err));
    }
    return PARKA_OK;
}

parka_status expr_pinned_values(const expr *filter, const col_field *field, col_array *out, bool *pinned,
                                parka_error *err) {
    *pinned = (col_is_bytes(field) || col_is_integer(field) || expr_is_real(field)) && pins(filter->root, field);
    return *pinned ? append_values(filter->root, field, out, err) : PARKA_OK;
}
