/* Evaluates a filter a block of rows at a time, so that its masks stay in the first cache and a decided block skips the
 * rest of an AND or OR. The loops have no branches, and the compiler turns them into vector code. */
#include "expr/node.h"

enum { BLOCK_ROWS = 1024 };

typedef struct {
    const col_array *const *columns;
    size_t first, count;
} block;

static const col_array *array_of(const block *rows, const expr_column *column) {
    const col_array *array = rows->columns[column->path[0]];
    for (size_t i = 1; i < column->depth; i++) array = &array->children[column->path[i]];
    return array;
}

static void drop_nulls(const col_array *array, const block *rows, uint8_t *restrict out) {
    if (!array->null_count) return;
    const uint8_t *valid = array->valid.data + rows->first;
    for (size_t i = 0, count = rows->count; i < count; i++) out[i] &= valid[i];
}

static void invert(uint8_t *out, size_t count) {
    for (size_t i = 0; i < count; i++) out[i] ^= 1;
}

/* Each of the six comparisons is one of three, or its inverse. A NaN in `values` counts as greater. */
#define DEFINE_COMPARE(name, type)                                                                                     \
    static void name(const col_array *array, const block *rows, unsigned accepted, type bound,                         \
                     uint8_t *restrict out) {                                                                          \
        const type *values = COL_VALUES(array, type) + rows->first;                                                    \
        size_t count = rows->count;                                                                                    \
        if (accepted == EXPR_LESS)                                                                                     \
            for (size_t i = 0; i < count; i++) out[i] = values[i] < bound;                                             \
        else if (accepted == EXPR_EQUAL)                                                                               \
            for (size_t i = 0; i < count; i++) out[i] = values[i] == bound;                                            \
        else                                                                                                           \
            for (size_t i = 0; i < count; i++) out[i] = values[i] <= bound;                                            \
    }

DEFINE_COMPARE(compare_bools, uint8_t)
DEFINE_COMPARE(compare_int32s, int32_t)
DEFINE_COMPARE(compare_int64s, int64_t)
DEFINE_COMPARE(compare_floats, float)
DEFINE_COMPARE(compare_doubles, double)
DEFINE_COMPARE(compare_decimals, col_decimal)

static void compare_each(const col_array *array, const block *rows, unsigned accepted, const expr_value *bound,
                         uint8_t *restrict out) {
    bool bytes = expr_is_bytes(array->field);
    for (size_t i = 0; i < rows->count; i++) {
        expr_value value = expr_value_at(array, rows->first + i);
        out[i] = (accepted & expr_outcome(expr_compare(bytes, &value, bound))) != 0;
    }
}

/* Length and the first eight bytes settle most rows without a call. The array's slack makes the load safe. */
static void match_strings(const col_array *array, const block *rows, span wanted, uint8_t *restrict out) {
    const int32_t *offsets = col_offsets(array) + rows->first;
    const uint8_t *data = array->values.data;
    uint64_t head = 0, mask = 0;
    size_t head_size = MIN(wanted.size, sizeof head), count = rows->count;
    memcpy(&head, wanted.at, head_size);
    memset(&mask, 0xFF, head_size);
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, data + offsets[i], sizeof word);
        out[i] = ((size_t)(offsets[i + 1] - offsets[i]) == wanted.size) & ((word & mask) == head);
    }
    for (size_t i = 0; wanted.size > head_size && i < count; i++)
        if (out[i]) out[i] = !memcmp(data + offsets[i], wanted.at, wanted.size);
}

static double real_of_key(col_decimal key) {
    uint64_t bits = key < 0 ? (uint64_t)-key | UINT64_C(1) << 63 : (uint64_t)key;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Compares with a vector kernel. `accepted` lacks EXPR_GREATER. False if there is no kernel for the type, or if the
 * bound is no value of the type. */
static bool compare_quickly(const col_array *array, const block *rows, unsigned accepted, const expr_value *bound,
                            uint8_t *out) {
    const col_field *field = array->field;
    if (expr_is_bytes(field)) {
        if (accepted != EXPR_EQUAL || !col_is_bytes(field)) return false;
        match_strings(array, rows, bound->bytes, out);
        return true;
    }
    col_decimal key = bound->key;
    double real = real_of_key(key);
    size_t width = col_is_integer(field) ? col_value_width(field) : 0;
    if (field->kind == COL_BOOL) compare_bools(array, rows, accepted, (uint8_t)key, out);
    else if (field->kind == COL_DECIMAL) compare_decimals(array, rows, accepted, key, out);
    else if (width == 4 && key == (int32_t)key) compare_int32s(array, rows, accepted, (int32_t)key, out);
    else if (width == 8 && key == (int64_t)key) compare_int64s(array, rows, accepted, (int64_t)key, out);
    else if (field->kind == COL_DOUBLE && !isnan(real)) compare_doubles(array, rows, accepted, real, out);
    else if (field->kind == COL_FLOAT && real == (float)real) compare_floats(array, rows, accepted, (float)real, out);
    else return false;
    return true;
}

static void select_compare(const expr_node *node, const col_array *array, const block *rows, uint8_t *out) {
    bool inverse = node->accepted & EXPR_GREATER;
    unsigned accepted = inverse ? node->accepted ^ EXPR_ANY : node->accepted;
    if (!accepted) memset(out, 0, rows->count);
    else if (!compare_quickly(array, rows, accepted, node->values, out))
        compare_each(array, rows, accepted, node->values, out);
    if (inverse) invert(out, rows->count);
}

static inline uint8_t in_prefilter(const expr_node *node, bool bytes, expr_value value) {
    size_t bit = expr_prefilter_bit(node, bytes, &value);
    return node->prefilter[bit / 8] >> bit % 8 & 1;
}

/* Without branches, which the rows that pass the prefilter would mispredict at every step. */
static inline bool has_key(const expr_node *node, col_decimal key) {
    const expr_value *at = node->values;
    for (size_t left = node->num_values; left > 1; left -= left / 2) at += (at[left / 2].key <= key) * (left / 2);
    return at->key == key;
}

static void select_prefiltered(const expr_node *node, const col_array *array, const block *rows,
                               uint8_t *restrict out) {
    bool bytes = expr_is_bytes(array->field);
    size_t first = rows->first, count = rows->count,
           width = col_is_integer(array->field) ? col_value_width(array->field) : 0;
    if (width == 8)
        for (size_t i = 0; i < count; i++)
            out[i] = in_prefilter(node, false, (expr_value){.key = COL_VALUES(array, int64_t)[first + i]});
    else if (width == 4)
        for (size_t i = 0; i < count; i++)
            out[i] = in_prefilter(node, false, (expr_value){.key = COL_VALUES(array, int32_t)[first + i]});
    else
        for (size_t i = 0; i < count; i++) out[i] = in_prefilter(node, bytes, expr_value_at(array, first + i));
    for (uint8_t *hit = out; (hit = memchr(hit, 1, (size_t)(out + count - hit))); hit++) {
        expr_value value = expr_value_at(array, first + (size_t)(hit - out));
        *hit = bytes ? expr_has_value(node, true, &value) : has_key(node, value.key);
    }
}

static void select_in(const expr_node *node, const col_array *array, const block *rows, uint8_t *restrict out) {
    uint8_t equal[BLOCK_ROWS];
    size_t done = 0, count = rows->count;
    memset(out, 0, count);
    while (done < node->num_values && compare_quickly(array, rows, EXPR_EQUAL, &node->values[done], equal)) {
        for (size_t i = 0; i < count; i++) out[i] |= equal[i];
        done++;
    }
    bool bytes = expr_is_bytes(array->field);
    for (size_t i = 0; done < node->num_values && i < count; i++) {
        expr_value value = expr_value_at(array, rows->first + i);
        out[i] = expr_has_value(node, bytes, &value);
    }
}

/* A long double holds every int64 and every double exactly. */
static long double number_at(const col_array *array, size_t row) {
    if (array->field->kind == COL_FLOAT) return COL_VALUES(array, float)[row];
    if (array->field->kind == COL_DOUBLE) return COL_VALUES(array, double)[row];
    return (long double)col_integer_at(array, row);
}

static int order_of_row(const col_array *left, const col_array *right, size_t row) {
    if (expr_is_real(left->field) != expr_is_real(right->field)) {
        long double x = number_at(left, row), y = number_at(right, row);
        return isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : ORDER(x, y);
    }
    expr_value x = expr_value_at(left, row), y = expr_value_at(right, row);
    return expr_compare(expr_is_bytes(left->field), &x, &y);
}

static void select_leaf(const expr_node *node, const block *rows, uint8_t *out) {
    const col_array *array = array_of(rows, &node->column);
    if (node->kind == EXPR_COMPARE) {
        select_compare(node, array, rows, out);
    } else if (node->kind == EXPR_IN) {
        (node->prefilter ? select_prefiltered : select_in)(node, array, rows, out);
    } else if (node->kind == EXPR_LIKE) {
        for (size_t i = 0; i < rows->count; i++)
            out[i] = expr_pattern_matches(&node->pattern, col_bytes_at(array, rows->first + i));
    } else if (node->kind == EXPR_COLUMNS) {
        const col_array *other = array_of(rows, &node->other);
        for (size_t i = 0; i < rows->count; i++)
            out[i] = (node->accepted & expr_outcome(order_of_row(array, other, rows->first + i))) != 0;
        drop_nulls(other, rows, out);
    } else {
        memset(out, 1, rows->count);
        drop_nulls(array, rows, out);
        if (!node->negated) invert(out, rows->count);
        return;
    }
    if (node->negated) invert(out, rows->count);
    drop_nulls(array, rows, out);
}

static void select_node(const expr_node *node, const block *rows, uint8_t *restrict out) {
    if (node->kind > EXPR_OR) {
        select_leaf(node, rows, out);
        return;
    }
    uint8_t part[BLOCK_ROWS], undecided = node->kind == EXPR_AND;
    size_t count = rows->count;
    memset(out, undecided, count);
    for (const expr_node *child = node->first; child && memchr(out, undecided, count); child = child->next) {
        select_node(child, rows, part);
        if (undecided)
            for (size_t i = 0; i < count; i++) out[i] &= part[i];
        else
            for (size_t i = 0; i < count; i++) out[i] |= part[i];
    }
}

void expr_select(const expr *filter, const col_array *const *columns, size_t rows, uint8_t *keep) {
    for (size_t first = 0; first < rows; first += BLOCK_ROWS)
        select_node(filter->root, &(block){columns, first, MIN(rows - first, (size_t)BLOCK_ROWS)}, keep + first);
}
