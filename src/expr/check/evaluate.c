/* Evaluates a condition a block of rows at a time. A node leaves its result in the vector that it is given, and uses
 * those after it as scratch. */
#include "column/decimal.h"
#include "expr/check/text.h"

typedef struct {
    const col_array *batch;
    size_t first, count;
    arena texts; /* Those that the block's operations have made. */
    parka_error *err;
} block;

static parka_status evaluate(const check_node *node, block *rows, check_vector *v);

/* ---- Leaves ---- */

const col_array *check_column_values(const check_column *column, const col_array *batch) {
    for (size_t i = 0; i < column->depth; i++) batch = &batch->children[column->path[i]];
    return batch;
}

static int64_t nanos_per_tick(const col_field *field) {
    if (field->kind == COL_DATE) return NANOS_PER_DAY;
    bool has_unit = field->kind == COL_TIME || field->kind == COL_TIMESTAMP || field->duration;
    return has_unit ? NANOS_PER_SECOND / unit_per_second(field->unit) : 1;
}

static void load_values(const col_array *array, size_t first, size_t count, check_value *x) {
    col_decimal tick = nanos_per_tick(array->field);
    switch (array->field->kind) {
    case COL_NULL:
    case COL_STRUCT: break;
    case COL_BOOL:
        for (size_t i = 0; i < count; i++) x[i].exact = array->values.data[first + i];
        break;
    case COL_FLOAT:
        for (size_t i = 0; i < count; i++) x[i].real = COL_VALUES(array, float)[first + i];
        break;
    case COL_DOUBLE:
        for (size_t i = 0; i < count; i++) x[i].real = COL_VALUES(array, double)[first + i];
        break;
    case COL_DECIMAL:
        for (size_t i = 0; i < count; i++) x[i].exact = COL_VALUES(array, col_decimal)[first + i];
        break;
    case COL_FIXED:
        for (size_t i = 0; i < count; i++) x[i].bytes = col_value_at(array, first + i);
        break;
    case COL_STRING:
    case COL_BINARY:
        for (size_t i = 0; i < count; i++) x[i].bytes = col_bytes_at(array, first + i);
        break;
    case COL_LIST:
    case COL_MAP:
        for (size_t i = 0; i < count; i++)
            x[i].exact = col_offsets(array)[first + i + 1] - col_offsets(array)[first + i];
        break;
    default:
        for (size_t i = 0; i < count; i++) x[i].exact = col_integer_at(array, first + i) * tick;
    }
}

static void load(const check_node *node, const block *rows, check_vector *v) {
    memset(v->states, node->type ? STATE_VALUE : STATE_NULL, rows->count);
    if (!node->type) return;
    if (node->op == OP_CONSTANT) {
        for (size_t i = 0; i < rows->count; i++) v->values[i] = node->value;
        return;
    }

    const col_array *array = check_column_values(&node->column, rows->batch);
    load_values(array, rows->first, rows->count, v->values);
    for (size_t i = 0; array->null_count && i < rows->count; i++)
        v->states[i] = array->valid.data[rows->first + i] ? STATE_VALUE : STATE_NULL;
}

/* ---- Operations that look at nulls ---- */

static void copy_row(check_vector *to, const check_vector *from, size_t row) {
    to->values[row] = from->values[row];
    to->states[row] = from->states[row];
}

/* One false operand decides an AND, and one true operand an OR, whatever the others are. */
static void join(check_vector *v, const check_vector *more, size_t count, bool decisive) {
    for (size_t i = 0; i < count; i++) {
        if (v->states[i] == STATE_VALUE && v->values[i].exact == decisive) continue;
        bool decides = more->states[i] == STATE_VALUE && more->values[i].exact == decisive;
        if (decides || more->states[i] > v->states[i]) copy_row(v, more, i);
    }
}

/* Nulls are passed over, as in Spark. */
static void keep_extreme(const check_node *node, check_vector *v, const check_vector *more, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (v->states[i] == STATE_OVERFLOW || more->states[i] == STATE_NULL) continue;
        bool are_values = v->states[i] == STATE_VALUE && more->states[i] == STATE_VALUE;
        if (!are_values || node->accepted & expr_outcome(check_order(node->type, &more->values[i], &v->values[i])))
            copy_row(v, more, i);
    }
}

static parka_status fold(const check_node *node, block *rows, check_vector *v) {
    TRY(evaluate(node->operands[0], rows, v));
    for (size_t next = 1; next < node->num_operands; next++) {
        TRY(evaluate(node->operands[next], rows, v + 1));
        if (node->op == OP_AND || node->op == OP_OR) join(v, v + 1, rows->count, node->op == OP_OR);
        if (node->op == OP_EXTREME) keep_extreme(node, v, v + 1, rows->count);
        for (size_t i = 0; node->op == OP_COALESCE && i < rows->count; i++) {
            if (v->states[i] == STATE_NULL) copy_row(v, v + 1, i);
        }
    }
    return PARKA_OK;
}

static parka_status choose_case(const check_node *node, block *rows, check_vector *v) {
    check_vector *condition = v + 1, *value = v + 2;
    memset(v->states, STATE_UNDECIDED, rows->count);
    for (size_t next = 0; next < node->num_operands; next += 2) {
        bool is_else = next + 1 == node->num_operands;
        if (!is_else) TRY(evaluate(node->operands[next], rows, condition));
        TRY(evaluate(node->operands[next + !is_else], rows, value));

        for (size_t i = 0; i < rows->count; i++) {
            if (v->states[i] != STATE_UNDECIDED) continue;
            if (is_else || (condition->states[i] == STATE_VALUE && condition->values[i].exact)) copy_row(v, value, i);
            else if (condition->states[i] == STATE_OVERFLOW) v->states[i] = STATE_OVERFLOW;
        }
    }
    return PARKA_OK;
}

static parka_status test_nulls(const check_node *node, block *rows, check_vector *v) {
    TRY(evaluate(node->operands[0], rows, v));
    for (size_t i = 0; i < rows->count; i++) {
        v->values[i].exact = v->states[i] == STATE_NULL;
        if (v->states[i] == STATE_NULL) v->states[i] = STATE_VALUE;
    }
    return PARKA_OK;
}

/* ---- Operations on values ---- */

/* Every exact value has at most 38 digits, so none is the least of its type, which cannot be negated. */
static uint8_t state_of(bool wrapped, col_decimal value) {
    static const col_decimal limit = (col_decimal)UINT64_C(10000000000000000000) * UINT64_C(10000000000000000000);
    return wrapped || !decimal_fits(value, limit) ? STATE_OVERFLOW : STATE_VALUE;
}

bool check_convert(const check_node *node, check_value *value) {
    int32_t scale = node->operands[0]->scale;
    col_decimal exact = value->exact;
    if (type_is_real(node->type)) {
        double real = scale && !node->keeps_units ? decimal_to_double(exact, scale) : (double)exact;
        value->real = node->type == TYPE_FLOAT ? (float)real : real;
        return true;
    }

    bool wrapped = __builtin_mul_overflow(exact, decimal_power(node->scale - scale), &value->exact);
    if (state_of(wrapped, value->exact) == STATE_VALUE) return true;
    value->exact = decimal_power(DECIMAL_MAX_DIGITS) * (exact < 0 ? -1 : 1);
    return node->saturates;
}

static bool is_in_set(const check_node *node, const check_value *value) {
    for (size_t low = 0, high = node->set_size; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = check_order(node->operands[0]->type, &node->set[middle], value);
        if (!order) return true;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return false;
}

static col_decimal divide_down(col_decimal number, col_decimal divisor) {
    return number / divisor - (number % divisor < 0);
}

/* Halves go away from zero. */
static col_decimal divide_to_nearest(col_decimal number, col_decimal divisor) {
    col_decimal size = number < 0 ? -number : number, rest = size % divisor;
    return (size / divisor + (rest >= divisor - rest)) * (number < 0 ? -1 : 1);
}

static uint8_t compute_exact(check_op op, col_decimal *x, col_decimal y) {
    bool wrapped = false;
    switch (op) {
    case OP_ADD: wrapped = __builtin_add_overflow(*x, y, x); break;
    case OP_SUBTRACT: wrapped = __builtin_sub_overflow(*x, y, x); break;
    case OP_MULTIPLY: wrapped = __builtin_mul_overflow(*x, y, x); break;
    case OP_REMAINDER:
        if (!y) return STATE_NULL;
        *x %= y;
        break;
    case OP_ABS: *x = *x < 0 ? -*x : *x; break;
    case OP_ROUND: *x = divide_to_nearest(*x, y); break;
    case OP_FLOOR: *x = divide_down(*x, y); break;
    default: *x = -divide_down(-*x, y); break;
    }
    return state_of(wrapped, *x);
}

/* A division by zero is null, as in Spark. */
static uint8_t compute_real(check_op op, double *x, double y) {
    switch (op) {
    case OP_ADD: *x += y; break;
    case OP_SUBTRACT: *x -= y; break;
    case OP_MULTIPLY: *x *= y; break;
    case OP_DIVIDE:
    case OP_REMAINDER:
        if (y == 0) return STATE_NULL;
        *x = op == OP_DIVIDE ? *x / y : fmod(*x, y);
        break;
    case OP_ABS: *x = fabs(*x); break;
    case OP_ROUND: *x = isfinite(*x * y) ? round(*x * y) / y : *x; break;
    case OP_FLOOR: *x = floor(*x); break;
    default: *x = ceil(*x); break;
    }
    return STATE_VALUE;
}

/* An operation with one operand gets, as its second, the power of ten that it rounds by. */
static void compute(const check_node *node, check_vector *v, size_t count) {
    check_value *x = v[0].values, *y = v[1].values, power;
    if (type_is_real(node->type)) power.real = (double)decimal_power(node->scale);
    else power.exact = decimal_power(node->operands[0]->scale - node->scale);
    for (size_t i = 0; node->num_operands == 1 && i < count; i++) y[i] = power;

    if (!type_is_real(node->type)) {
        FOR_EACH_VALUE(i, v, count) v->states[i] = compute_exact(node->op, &x[i].exact, y[i].exact);
        return;
    }
    FOR_EACH_VALUE(i, v, count) {
        v->states[i] = compute_real(node->op, &x[i].real, y[i].real);
        if (node->type == TYPE_FLOAT) x[i].real = (float)x[i].real;
    }
}

static uint8_t take_date_part(check_op op, col_decimal *value) {
    *value = divide_down(*value, NANOS_PER_DAY);
    if (op == OP_DAYS) return STATE_VALUE;
    if (*value != (int32_t)*value) return STATE_OVERFLOW;

    civil_date date = civil_from_days((int64_t)*value);
    if (op == OP_YEAR) *value = date.year;
    else *value = op == OP_MONTH ? date.month : date.day;
    return STATE_VALUE;
}

static void apply(const check_node *node, check_vector *v, size_t count) {
    check_value *x = v[0].values;
    const check_value *y = v[1].values;
    check_type given = node->operands[0]->type;

    switch (node->op) {
    case OP_CONVERT:
        FOR_EACH_VALUE(i, v, count) v->states[i] = check_convert(node, &x[i]) ? STATE_VALUE : STATE_OVERFLOW;
        break;
    case OP_NOT: FOR_EACH_VALUE(i, v, count) x[i].exact = !x[i].exact; break;
    case OP_COMPARE:
        FOR_EACH_VALUE(i, v, count) x[i].exact = (node->accepted & expr_outcome(check_order(given, &x[i], &y[i]))) != 0;
        break;
    case OP_IN: FOR_EACH_VALUE(i, v, count) x[i].exact = is_in_set(node, &x[i]); break;
    case OP_IS_NAN: FOR_EACH_VALUE(i, v, count) x[i].exact = type_is_real(given) && isnan(x[i].real); break;
    case OP_SIZE: break;
    case OP_DAYS:
    case OP_YEAR:
    case OP_MONTH:
    case OP_DAY: FOR_EACH_VALUE(i, v, count) v->states[i] = take_date_part(node->op, &x[i].exact); break;
    default: compute(node, v, count);
    }
}

static parka_status evaluate(const check_node *node, block *rows, check_vector *v) {
    if (node->op <= OP_COLUMN) {
        load(node, rows, v);
        return PARKA_OK;
    }
    if (node->op == OP_IS_NULL) return test_nulls(node, rows, v);
    if (node->op == OP_CASE) return choose_case(node, rows, v);
    if (node->op < OP_CONVERT) return fold(node, rows, v);

    for (size_t next = 0; next < node->num_operands; next++) {
        TRY(evaluate(node->operands[next], rows, v + next));
        for (size_t i = 0; next && i < rows->count; i++) v->states[i] = MAX(v->states[i], v[next].states[i]);
    }
    if (node->op >= OP_LIKE) return check_apply_to_text(node, v, rows->count, &rows->texts, rows->err);
    apply(node, v, rows->count);
    return PARKA_OK;
}

static uint8_t outcome_at(const check_vector *v, size_t row) {
    if (v->states[row] == STATE_VALUE) return v->values[row].exact ? CHECK_TRUE : CHECK_FALSE;
    return v->states[row] == STATE_NULL ? CHECK_UNKNOWN : CHECK_OVERFLOW;
}

parka_status check_evaluate(const check_condition *condition, mem_pool *mem, const col_array *batch, uint8_t *outcomes,
                            parka_error *err) {
    check_vector *v;
    TRY(MEM_NEW(mem, v, condition->root->vectors, err));
    block rows = {.batch = batch, .texts.mem = mem, .err = err};
    parka_status rc = PARKA_OK;

    for (; !rc && rows.first < batch->length; rows.first += BLOCK_ROWS) {
        rows.count = MIN(batch->length - rows.first, (size_t)BLOCK_ROWS);
        rc = evaluate(condition->root, &rows, v);
        for (size_t i = 0; !rc && i < rows.count; i++) outcomes[rows.first + i] = outcome_at(v, i);
        arena_clear(&rows.texts);
    }
    mem_free(v);
    return rc;
}
