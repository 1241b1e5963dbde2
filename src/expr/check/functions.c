/* The functions that a condition may call, under Spark's names. None depends on anything but its arguments. */
#include <stdint.h>

#include "column/decimal.h"
#include "expr/check/build.h"

#define ANY_NUMBER SIZE_MAX

typedef struct function {
    const char *name;
    size_t least, most; /* Of arguments. */
    /* A letter for the type of each argument, of which the last repeats: any, a condition, a number, an integer, text,
     * text or bytes, a date or timestamp, and a list or map. */
    const char *takes;
    check_op op;
    check_type gives;
    /* NULL if the call is one node. */
    parka_status (*build)(const check_builder *b, const struct function *self, check_nodes arguments,
                          const check_node **out);
} function;

static bool suits(char letter, const check_node *node) {
    switch (node->type ? letter : '*') {
    case 'c': return node->type == TYPE_BOOL;
    case 'n': return type_is_number(node->type);
    case 'i': return node->type == TYPE_EXACT && !node->scale;
    case 't': return node->type == TYPE_TEXT;
    case 'b': return type_is_bytes(node->type);
    case 'd': return type_is_moment(node->type);
    case 'l': return node->op == OP_COLUMN && col_is_repeated(node->column.field);
    default: return true;
    }
}

static parka_status build_choice(const check_builder *b, const function *self, check_nodes arguments,
                                 const check_node **out) {
    check_node node = {.op = self->op, .accepted = *self->name == 'g' ? EXPR_GREATER : EXPR_LESS};
    TRY(build_unify(b, self->name, arguments, &node));
    return build_node(b, node, arguments, out);
}

static parka_status build_if(const check_builder *b, const function *self, check_nodes arguments,
                             const check_node **out) {
    (void)self;
    return build_case(b, arguments, out);
}

static parka_status build_nullif(const check_builder *b, const function *self, check_nodes arguments,
                                 const check_node **out) {
    const check_node *equal, *null;
    (void)self;
    TRY(build_comparison(b, arguments.at[0], EXPR_EQUAL, arguments.at[1], &equal));
    TRY(build_exact(b, TYPE_NULL, 0, &null));
    return build_case(b, NODES(equal, null, arguments.at[0]), out);
}

static parka_status build_remainder(const check_builder *b, const function *self, check_nodes arguments,
                                    const check_node **out) {
    return build_arithmetic(b, self->op, arguments.at[0], arguments.at[1], out);
}

/* The result has the type of the number. */
static parka_status build_numeric(const check_builder *b, const function *self, check_nodes arguments,
                                  const check_node **out) {
    const check_node *number = arguments.at[0], *digits = arguments.count > 1 ? arguments.at[1] : NULL;
    check_node node = {.op = self->op, .type = number->type, .scale = self->op == OP_ABS ? number->scale : 0};
    if (digits) {
        col_decimal count = digits->value.exact;
        if (digits->op != OP_CONSTANT || !digits->type || count < 0 || count > DECIMAL_MAX_DIGITS)
            return err_set(b->err, PARKA_BAD_INPUT, "round takes a constant from 0 to 38 as its digits");
        node.scale = number->type == TYPE_EXACT ? MIN((int32_t)count, number->scale) : (int32_t)count;
    }
    return build_node(b, node, NODES(number), out);
}

static parka_status build_datediff(const check_builder *b, const function *self, check_nodes arguments,
                                   const check_node **out) {
    const check_node *days[2];
    for (size_t i = 0; i < COUNT_OF(days); i++)
        TRY(build_node(b, (check_node){.op = OP_DAYS, .type = TYPE_EXACT}, NODES(arguments.at[i]), &days[i]));
    return build_arithmetic(b, self->op, days[0], days[1], out);
}

static parka_status build_concat(const check_builder *b, const function *self, check_nodes arguments,
                                 const check_node **out) {
    *out = arguments.at[0];
    for (size_t i = 1; i < arguments.count; i++)
        TRY(build_node(b, (check_node){.op = self->op, .type = self->gives}, NODES(*out, arguments.at[i]), out));
    return PARKA_OK;
}

static const function functions[] = {
    {"coalesce", 1, ANY_NUMBER, "*", OP_COALESCE, .build = build_choice},
    {"ifnull", 2, 2, "*", OP_COALESCE, .build = build_choice},
    {"nvl", 2, 2, "*", OP_COALESCE, .build = build_choice},
    {"greatest", 2, ANY_NUMBER, "*", OP_EXTREME, .build = build_choice},
    {"least", 2, ANY_NUMBER, "*", OP_EXTREME, .build = build_choice},
    {"if", 3, 3, "c*", .build = build_if},
    {"nullif", 2, 2, "*", .build = build_nullif},
    {"abs", 1, 1, "n", OP_ABS, .build = build_numeric},
    {"round", 1, 2, "ni", OP_ROUND, .build = build_numeric},
    {"floor", 1, 1, "n", OP_FLOOR, .build = build_numeric},
    {"ceil", 1, 1, "n", OP_CEIL, .build = build_numeric},
    {"ceiling", 1, 1, "n", OP_CEIL, .build = build_numeric},
    {"mod", 2, 2, "n", OP_REMAINDER, .build = build_remainder},
    {"isnan", 1, 1, "n", OP_IS_NAN, TYPE_BOOL, NULL},
    {"length", 1, 1, "b", OP_LENGTH, TYPE_EXACT, NULL},
    {"char_length", 1, 1, "b", OP_LENGTH, TYPE_EXACT, NULL},
    {"character_length", 1, 1, "b", OP_LENGTH, TYPE_EXACT, NULL},
    {"octet_length", 1, 1, "b", OP_OCTET_LENGTH, TYPE_EXACT, NULL},
    {"lower", 1, 1, "t", OP_LOWER, TYPE_TEXT, NULL},
    {"upper", 1, 1, "t", OP_UPPER, TYPE_TEXT, NULL},
    {"trim", 1, 1, "t", OP_TRIM, TYPE_TEXT, NULL},
    {"ltrim", 1, 1, "t", OP_LTRIM, TYPE_TEXT, NULL},
    {"rtrim", 1, 1, "t", OP_RTRIM, TYPE_TEXT, NULL},
    {"substr", 2, 3, "ti", OP_SUBSTRING, TYPE_TEXT, NULL},
    {"substring", 2, 3, "ti", OP_SUBSTRING, TYPE_TEXT, NULL},
    {"concat", 1, ANY_NUMBER, "t", OP_CONCAT, TYPE_TEXT, build_concat},
    {"startswith", 2, 2, "t", OP_STARTS_WITH, TYPE_BOOL, NULL},
    {"endswith", 2, 2, "t", OP_ENDS_WITH, TYPE_BOOL, NULL},
    {"contains", 2, 2, "t", OP_CONTAINS, TYPE_BOOL, NULL},
    {"year", 1, 1, "d", OP_YEAR, TYPE_EXACT, NULL},
    {"month", 1, 1, "d", OP_MONTH, TYPE_EXACT, NULL},
    {"day", 1, 1, "d", OP_DAY, TYPE_EXACT, NULL},
    {"datediff", 2, 2, "d", OP_SUBTRACT, .build = build_datediff},
    {"size", 1, 1, "l", OP_SIZE, TYPE_EXACT, NULL},
    {"array_size", 1, 1, "l", OP_SIZE, TYPE_EXACT, NULL},
    {"cardinality", 1, 1, "l", OP_SIZE, TYPE_EXACT, NULL},
};

parka_status build_find_function(const check_builder *b, const char *name, size_t *out_index) {
    for (*out_index = 0; *out_index < COUNT_OF(functions); ++*out_index) {
        if (parse_is_word(span_of_text(name), functions[*out_index].name)) return PARKA_OK;
    }
    return err_set(b->err, PARKA_UNSUPPORTED, "the function %.100s() is not supported", name);
}

parka_status build_call(const check_builder *b, size_t index, check_nodes arguments, const check_node **out) {
    const function *self = &functions[index];
    if (arguments.count < self->least || arguments.count > self->most) {
        return err_set(b->err, PARKA_BAD_INPUT, "%s cannot take %zu argument%s", self->name, arguments.count,
                       arguments.count == 1 ? "" : "s");
    }

    for (size_t i = 0; i < arguments.count; i++) {
        if (!suits(self->takes[MIN(i, strlen(self->takes) - 1)], arguments.at[i]))
            return build_refuse_type(b, self->name, arguments.at[i]);
    }
    if (self->build) return self->build(b, self, arguments, out);
    return build_node(b, (check_node){.op = self->op, .type = self->gives}, arguments, out);
}
