#include "expr/check/build.h"

#include <stdio.h>

#include "column/text/numeral.h"
#include "util/text.h"

static const char *const type_names[] = {"null",       "a boolean", "a number",    "a number",
                                         "a number",   "a date",    "a timestamp", "a time",
                                         "a duration", "text",      "bytes",       "a nested value"};

parka_status build_node(const check_builder *b, check_node node, check_nodes operands, const check_node **out) {
    check_node *made;
    TRY(ARENA_NEW(b->a, made, 1, b->err));
    TRY(ARENA_NEW(b->a, node.operands, operands.count + 1, b->err));
    node.num_operands = operands.count;
    node.levels = node.steps = node.vectors = 1;

    for (size_t i = 0; i < operands.count; i++) {
        const check_node *operand = node.operands[i] = operands.at[i];
        node.levels = MAX(node.levels, operand->levels + 1);
        node.steps += operand->steps;
        node.vectors = MAX(node.vectors, operand->vectors + 2); /* At most two others wait while it is evaluated. */
    }
    if (node.levels > CHECK_MOST_LEVELS) return limit_refuse(b->err, "its nesting", CHECK_MOST_LEVELS, "levels");
    if (node.steps > CHECK_MOST_STEPS) return limit_refuse(b->err, "its size", CHECK_MOST_STEPS, "operations");

    *made = node;
    *out = made;
    return PARKA_OK;
}

/* ---- Leaves ---- */

parka_status build_exact(const check_builder *b, check_type type, col_decimal value, const check_node **out) {
    return build_node(b, (check_node){.op = OP_CONSTANT, .type = type, .value.exact = value}, (check_nodes){0}, out);
}

/* As in SQL, a number with an exponent is a double, and any other is exact. */
static parka_status read_number(span text, check_node *out, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    numeral number;
    out->type = TYPE_DOUBLE;
    if (!numeral_scan(text, &number)) {
        if (parse_non_finite(text, &out->value.real)) return PARKA_OK;
        return err_set(err, PARKA_BAD_INPUT, "%s is not a number", parse_show(text, shown));
    }
    if (number.has_exponent) {
        out->value.real = numeral_to_double(&number);
        return PARKA_OK;
    }

    out->type = TYPE_EXACT;
    out->scale = (int32_t)MIN(number.fraction.size, DECIMAL_MAX_DIGITS);
    if (numeral_floor(&number, out->scale, &out->value.exact) == NUMERAL_EXACT) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "%s has more than %d digits", parse_show(text, shown), DECIMAL_MAX_DIGITS);
}

/* Reads text as a value of a type that is no number. `like` is a column of that type, or NULL. */
static parka_status read_as(const check_builder *b, expr_literal literal, check_type type, const col_field *like,
                            check_node *out) {
    static const col_field fields[] = {
        [TYPE_BOOL] = {.name = "", .kind = COL_BOOL},
        [TYPE_TIMESTAMP] = {.name = "", .kind = COL_TIMESTAMP, .unit = COL_NANOS, .utc = true},
        [TYPE_TIME] = {.name = "", .kind = COL_TIME, .unit = COL_NANOS},
        [TYPE_DURATION] = {.name = "", .kind = COL_INT64, .unit = COL_NANOS, .duration = true},
        [TYPE_TEXT] = {.name = "", .kind = COL_STRING},
        [TYPE_BYTES] = {.name = "", .kind = COL_BINARY}};
    if (type == TYPE_DATE) type = TYPE_TIMESTAMP;
    const col_field *field = like && type_is_bytes(type) ? like : &fields[type];
    char shown[PARSE_SHOWN_SIZE];
    expr_value value;
    bool is_exact;

    parka_status rc = expr_literal_bind(b->a, &literal, field, &value, &is_exact, b->err);
    if (rc == PARKA_BAD_INPUT && field != like)
        err_describe(b->err, rc, "%s is not %s", parse_show(literal.text, shown), type_names[type]);
    if (rc) return rc;

    out->type = type;
    if (type_is_bytes(type)) out->value.bytes = value.bytes;
    else out->value.exact = value.key;
    return PARKA_OK;
}

static check_type type_of_temporal(span text) {
    parse_moment moment;
    if (parse_iso_moment(text, &moment)) return moment.has_time ? TYPE_TIMESTAMP : TYPE_DATE;
    return memchr(text.at, '-', text.size) ? TYPE_TIMESTAMP : TYPE_TIME;
}

parka_status build_literal(const check_builder *b, expr_literal literal, const check_node **out) {
    static const check_type types[] = {[LITERAL_BOOL] = TYPE_BOOL,
                                       [LITERAL_STRING] = TYPE_TEXT,
                                       [LITERAL_HEX] = TYPE_BYTES,
                                       [LITERAL_UUID] = TYPE_TEXT,
                                       [LITERAL_DURATION] = TYPE_DURATION};
    check_node node = {.op = OP_CONSTANT};
    check_type type = literal.kind == LITERAL_TEMPORAL ? type_of_temporal(literal.text) : types[literal.kind];
    if (literal.kind == LITERAL_NUMBER) TRY(read_number(literal.text, &node, b->err));
    if (type) TRY(read_as(b, literal, type, NULL, &node));
    if (type == TYPE_DATE) node.type = TYPE_DATE;
    return build_node(b, node, (check_nodes){0}, out);
}

parka_status build_column(const check_builder *b, check_column column, const check_node **out) {
    static const check_type types[] = {
        [COL_NULL] = TYPE_NULL,     [COL_BOOL] = TYPE_BOOL,           [COL_INT32] = TYPE_EXACT,
        [COL_INT64] = TYPE_EXACT,   [COL_FLOAT] = TYPE_FLOAT,         [COL_DOUBLE] = TYPE_DOUBLE,
        [COL_DECIMAL] = TYPE_EXACT, [COL_DATE] = TYPE_DATE,           [COL_TIME] = TYPE_TIME,
        [COL_FIXED] = TYPE_BYTES,   [COL_TIMESTAMP] = TYPE_TIMESTAMP, [COL_STRING] = TYPE_TEXT,
        [COL_BINARY] = TYPE_BYTES,  [COL_LIST] = TYPE_NESTED,         [COL_MAP] = TYPE_NESTED,
        [COL_STRUCT] = TYPE_NESTED};
    const col_field *field = column.field;
    check_node node = {.op = OP_COLUMN, .type = types[field->kind], .column = column};
    if (field->kind == COL_DECIMAL) node.scale = field->scale;
    if (field->duration) node.type = TYPE_DURATION;
    if (field->untyped) node.type = TYPE_NULL; /* Its type is only a stand-in, and its first values will choose one. */
    return build_node(b, node, (check_nodes){0}, out);
}

/* ---- Types ---- */

/* As in "column 'fare' (double)". Returns `text`. */
static const char *describe(const check_node *node, char *text, size_t size) {
    char type[COL_TYPE_TEXT_SIZE];
    if (node->op != OP_COLUMN) return type_names[node->type];
    (void)snprintf(text, size, "column '%.100s' (%s)", node->column.field->name,
                   col_type_text(node->column.field, type));
    return text;
}

parka_status build_refuse_type(const check_builder *b, const char *what, const check_node *operand) {
    char text[2 * COL_TYPE_TEXT_SIZE];
    return err_set(b->err, PARKA_BAD_INPUT, "%s cannot take %s", what, describe(operand, text, sizeof text));
}

static parka_status refuse_pair(const check_builder *b, const char *what, const check_node *left,
                                const check_node *right) {
    char one[2 * COL_TYPE_TEXT_SIZE], other[2 * COL_TYPE_TEXT_SIZE];
    return err_set(b->err, PARKA_BAD_INPUT, "%s cannot take %s with %s", what, describe(left, one, sizeof one),
                   describe(right, other, sizeof other));
}

static bool is_quoted(const check_node *node) { return node->op == OP_CONSTANT && node->type == TYPE_TEXT; }

/* Text in quotes takes the type of what it meets, as in a filter. */
static parka_status read_quoted(const check_builder *b, const check_node *like, const check_node **operand) {
    check_node node = {.op = OP_CONSTANT};
    expr_literal literal = {LITERAL_STRING, (*operand)->value.bytes};
    TRY(type_is_number(like->type) ? read_number(literal.text, &node, b->err)
                                   : read_as(b, literal, like->type, like->column.field, &node));
    return build_node(b, node, (check_nodes){0}, operand);
}

static parka_status convert(const check_builder *b, const check_node *to, const check_node **operand) {
    const check_node *from = *operand;
    bool changes = from->type == TYPE_EXACT && (to->type != TYPE_EXACT || to->scale != from->scale);
    if (!changes) return PARKA_OK;

    check_node node = {.op = OP_CONVERT, .type = to->type, .scale = to->scale, .saturates = to->saturates};
    TRY(build_node(b, node, NODES(from), operand));
    check_value value = from->value;
    if (from->op != OP_CONSTANT || !check_convert(*operand, &value)) return PARKA_OK;
    node.op = OP_CONSTANT;
    node.value = value;
    return build_node(b, node, (check_nodes){0}, operand);
}

parka_status build_unify(const check_builder *b, const char *what, check_nodes operands, check_node *out) {
    const check_node *leader = NULL;
    for (size_t i = 0; i < operands.count; i++) {
        const check_node *operand = operands.at[i];
        if (operand->type == TYPE_NESTED) return build_refuse_type(b, what, operand);
        if (operand->type && (!leader || is_quoted(leader))) leader = operand;
    }

    for (size_t i = 0; leader && i < operands.count; i++) {
        if (is_quoted(operands.at[i])) TRY(read_quoted(b, leader, &operands.at[i]));
        check_type type = operands.at[i]->type;
        bool widens = (type_is_number(type) && type_is_number(leader->type)) ||
                      (type_is_moment(type) && type_is_moment(leader->type));
        if (type && type != leader->type && !widens) return refuse_pair(b, what, leader, operands.at[i]);
        out->type = MAX(out->type, type);
        if (type == TYPE_EXACT) out->scale = MAX(out->scale, operands.at[i]->scale);
    }

    for (size_t i = 0; i < operands.count; i++) TRY(convert(b, out, &operands.at[i]));
    return PARKA_OK;
}

/* ---- Conditions ---- */

parka_status build_logic(const check_builder *b, check_op op, check_nodes operands, const check_node **out) {
    static const char *const names[] = {[OP_AND] = "AND", [OP_OR] = "OR", [OP_NOT] = "NOT"};
    for (size_t i = 0; i < operands.count; i++) {
        if (operands.at[i]->type > TYPE_BOOL) return build_refuse_type(b, names[op], operands.at[i]);
    }
    return build_node(b, (check_node){.op = op, .type = TYPE_BOOL}, operands, out);
}

parka_status build_is_null(const check_builder *b, const check_node *operand, const check_node **out) {
    return build_node(b, (check_node){.op = OP_IS_NULL, .type = TYPE_BOOL}, NODES(operand), out);
}

parka_status build_comparison(const check_builder *b, const check_node *left, unsigned accepted,
                              const check_node *right, const check_node **out) {
    check_nodes operands = NODES(left, right);
    TRY(build_unify(b, "a comparison", operands, &(check_node){.saturates = true}));
    return build_node(b, (check_node){.op = OP_COMPARE, .type = TYPE_BOOL, .accepted = accepted}, operands, out);
}

parka_status build_same(const check_builder *b, const check_node *left, const check_node *right,
                        const check_node **out) {
    const check_node *equal, *left_is_null, *right_is_null, *both_are_null;
    TRY(build_comparison(b, left, EXPR_EQUAL, right, &equal));
    TRY(build_is_null(b, left, &left_is_null));
    TRY(build_is_null(b, right, &right_is_null));
    TRY(build_logic(b, OP_AND, NODES(left_is_null, right_is_null), &both_are_null));
    return build_node(b, (check_node){.op = OP_COALESCE, .type = TYPE_BOOL}, NODES(equal, both_are_null), out);
}

static int order_exact(const void *a, const void *b) { return check_order(TYPE_EXACT, a, b); }
static int order_real(const void *a, const void *b) { return check_order(TYPE_DOUBLE, a, b); }
static int order_bytes(const void *a, const void *b) { return check_order(TYPE_BYTES, a, b); }

/* Constants go into a sorted set. Any other item is compared on its own. */
parka_status build_in(const check_builder *b, check_nodes operands, const check_node **out) {
    check_node common = {.saturates = true}, search = {.op = OP_IN, .type = TYPE_BOOL};
    check_nodes tests = {0};
    TRY(build_unify(b, "IN", operands, &common));
    TRY(ARENA_NEW(b->a, search.set, operands.count, b->err));
    TRY(ARENA_NEW(b->a, tests.at, operands.count, b->err));

    for (size_t i = 1; i < operands.count; i++) {
        const check_node *item = operands.at[i];
        if (item->op == OP_CONSTANT && item->type) search.set[search.set_size++] = item->value;
        else TRY(build_comparison(b, operands.at[0], EXPR_EQUAL, item, &tests.at[tests.count++]));
    }

    int (*order)(const void *, const void *) = type_is_real(common.type) ? order_real : order_exact;
    sort_items(search.set, search.set_size, sizeof *search.set, type_is_bytes(common.type) ? order_bytes : order);
    TRY(build_node(b, search, NODES(operands.at[0]), &tests.at[tests.count++]));
    return build_logic(b, OP_OR, tests, out);
}

parka_status build_case(const check_builder *b, check_nodes operands, const check_node **out) {
    check_node node = {.op = OP_CASE};
    check_nodes values = {.count = operands.count / 2 + 1};
    TRY(ARENA_NEW(b->a, values.at, values.count, b->err));
    for (size_t i = 0; i + 1 < operands.count; i += 2) {
        if (operands.at[i]->type > TYPE_BOOL) return build_refuse_type(b, "WHEN", operands.at[i]);
    }

    for (size_t i = 0; i < values.count; i++) values.at[i] = operands.at[MIN(2 * i + 1, operands.count - 1)];
    TRY(build_unify(b, "CASE", values, &node));
    for (size_t i = 0; i < values.count; i++) operands.at[MIN(2 * i + 1, operands.count - 1)] = values.at[i];
    return build_node(b, node, operands, out);
}

/* ---- Arithmetic ---- */

static const char *const signs[] = {
    [OP_ADD] = "+", [OP_SUBTRACT] = "-", [OP_MULTIPLY] = "*", [OP_DIVIDE] = "/", [OP_REMAINDER] = "%"};

/* Dates, timestamps and durations are all nanoseconds, so only the result's type takes thought. */
static parka_status build_shift(const check_builder *b, check_op op, const check_node *left, const check_node *right,
                                const check_node **out) {
    bool is_commuted = op == OP_ADD && type_is_moment(right->type);
    const check_node *start = is_commuted ? right : left, *step = is_commuted ? left : right, *day;
    check_type type = TYPE_NULL;

    if (start->type == TYPE_DATE && step->type == TYPE_DATE && op == OP_SUBTRACT)
        return err_set(b->err, PARKA_UNSUPPORTED, "subtracting dates is not supported; use datediff(end, start)");
    if (start->type == TYPE_DATE && step->type == TYPE_EXACT && !step->scale) {
        TRY(build_exact(b, TYPE_DURATION, NANOS_PER_DAY, &day));
        TRY(build_node(b, (check_node){.op = OP_MULTIPLY, .type = TYPE_DURATION}, NODES(step, day), &step));
        type = TYPE_DATE;
    } else if (step->type == TYPE_DURATION && type_is_moment(start->type)) {
        type = TYPE_TIMESTAMP;
    } else if ((step->type == TYPE_DURATION && start->type == TYPE_DURATION) ||
               (op == OP_SUBTRACT && type_is_moment(start->type) && type_is_moment(step->type))) {
        type = TYPE_DURATION;
    }

    if (!type || op > OP_SUBTRACT) return refuse_pair(b, signs[op], left, right);
    return build_node(b, (check_node){.op = op, .type = type}, NODES(start, step), out);
}

parka_status build_arithmetic(const check_builder *b, check_op op, const check_node *left, const check_node *right,
                              const check_node **out) {
    check_nodes operands = NODES(left, right);
    check_node node = {.op = op, .type = op == OP_DIVIDE ? TYPE_DOUBLE : TYPE_NULL};
    if (!left->type || !right->type) return build_exact(b, TYPE_NULL, 0, out);
    if (!type_is_number(left->type) || !type_is_number(right->type)) return build_shift(b, op, left, right, out);

    if (op == OP_MULTIPLY && left->type == TYPE_EXACT && right->type == TYPE_EXACT) {
        node.type = TYPE_EXACT;
        node.scale = left->scale + right->scale;
        if (node.scale > DECIMAL_MAX_DIGITS)
            return limit_refuse(b->err, "a product's scale", DECIMAL_MAX_DIGITS, "digits");
    } else if (op == OP_DIVIDE && left->type == TYPE_EXACT && right->type == TYPE_EXACT) {
        /* A quotient of whole numbers is rounded only once, so 0.3 / 0.1 is 3. */
        check_node units = {.op = OP_CONVERT, .type = TYPE_DOUBLE, .keeps_units = true};
        TRY(build_unify(b, signs[op], operands, &(check_node){0}));
        for (size_t i = 0; i < operands.count; i++) TRY(build_node(b, units, NODES(operands.at[i]), &operands.at[i]));
    } else {
        TRY(build_unify(b, signs[op], operands, &node));
    }
    return build_node(b, node, operands, out);
}
