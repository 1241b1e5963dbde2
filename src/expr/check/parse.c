/* condition = all {OR all}
 * all       = negation {AND negation}
 * negation  = {NOT} sum [predicate]
 * predicate = comparison sum | IS [NOT] (NULL | UNKNOWN | TRUE | FALSE | DISTINCT FROM sum)
 *           | [NOT] (IN "(" list ")" | BETWEEN sum AND sum | (LIKE | ILIKE) string [ESCAPE string])
 * sum       = product {("+" | "-" | "||") product}
 * product   = factor {("*" | "/" | "%") factor}
 * factor    = {"+" | "-"} (literal | column | name "(" list ")" | CASE ... END | "(" condition ")") */
#include "column/names.h"
#include "expr/check/build.h"
#include "expr/check/text.h"
#include "expr/token.h"
#include "util/message/nearest.h"
#include "util/vec.h"

typedef VEC(const check_node *) node_list;

typedef struct {
    check_builder b;
    const col_field *schema;
    VEC(check_column) columns;
    const char *rest;
    token next;
    unsigned nesting;
    parka_status failure; /* Of the tokenizer. The parser sees the end from there on. */
    parka_error failure_error;
} parser;

/* ---- Tokens ---- */

static const char *skip_comments(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        const char *block_end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (block_end) at = block_end + 2;
        else if (at[0] == '-' && at[1] == '-') at += strcspn(at, "\n");
        else return at;
    }
}

/* A filter's tokenizer knows no arithmetic: it puts a sign into the number after it, and cuts these operators up. */
static size_t operator_length(const char *at) {
    if (!strncmp(at, "<=>", 3)) return 3;
    if (!strncmp(at, "||", 2) || !strncmp(at, "::", 2)) return 2;
    return *at == '+' || *at == '-';
}

static token advance(parser *p) {
    token taken = p->next;
    const char *start = p->rest = skip_comments(p->rest);
    size_t length = operator_length(start);
    p->rest += length;
    if (length) p->next = (token){TOKEN_SYMBOL, {(const uint8_t *)start, length}, start};
    else if (!p->failure) p->failure = expr_token_take(p->b.a, &p->rest, &p->next, &p->failure_error);
    if (p->failure) p->next = (token){.start = p->rest};
    return taken;
}

static bool take(parser *p, const char *word) {
    bool found = token_is(&p->next, word);
    if (found) advance(p);
    return found;
}

/* SQL that the language lacks is named, and not taken for a slip. */
static parka_status refuse_if_lacking(const parser *p, const token *t) {
    static const char *const lacking[] = {"select",
                                          "exists",
                                          "rlike",
                                          "regexp",
                                          "similar",
                                          "glob",
                                          "collate",
                                          "div",
                                          "over",
                                          "::",
                                          "[",
                                          "~",
                                          "&",
                                          "|",
                                          "^",
                                          "current_date",
                                          "current_time",
                                          "current_timestamp",
                                          "current_user"};
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        if (token_is(t, lacking[i]))
            return err_set(p->b.err, PARKA_UNSUPPORTED, "%.*s is not supported", (int)t->text.size, t->text.at);
    }
    return PARKA_OK;
}

static parka_status expected(const parser *p, const char *what) {
    char shown[PARSE_SHOWN_SIZE];
    TRY(refuse_if_lacking(p, &p->next));
    if (p->next.kind == TOKEN_END) return err_set(p->b.err, PARKA_BAD_INPUT, "expected %s at its end", what);
    return err_set(p->b.err, PARKA_BAD_INPUT, "expected %s at %s", what,
                   parse_show(span_of_text(p->next.start), shown));
}

static parka_status expect(parser *p, const char *word, const char *what) {
    return take(p, word) ? PARKA_OK : expected(p, what);
}

static check_nodes nodes_of(const node_list *list) { return (check_nodes){list->count, list->at}; }

static parka_status push(const parser *p, node_list *list, const check_node *node) {
    VEC_PUSH(list, node);
    return VEC_STATUS(list, p->b.err);
}

static parka_status parse_condition(parser *p, const check_node **out);

/* ---- Factors ---- */

static parka_status refuse_name(const parser *p, const col_field *parent, const token *name) {
    text_nearest nearest = {.typed = (const char *)name->text.at};
    TRY(refuse_if_lacking(p, name));
    for (size_t i = 0; i < parent->num_children; i++) text_nearest_offer(&nearest, parent->children[i].name);
    return err_set(p->b.err, PARKA_BAD_INPUT, "there is no %s '%.200s'%s; the nearest is '%s'",
                   parent == p->schema ? "column" : "member", name->text.at,
                   *name->start == '"' ? " (text goes in single quotes)" : "", nearest.name ? nearest.name : "");
}

static parka_status note_column(parser *p, const col_field *field, const size_t *path, size_t depth,
                                const check_node **out) {
    for (size_t i = 0; i < p->columns.count; i++) {
        if (p->columns.at[i].field == field) return build_column(&p->b, p->columns.at[i], out);
    }

    size_t *kept;
    TRY(ARENA_NEW(p->b.a, kept, depth, p->b.err));
    check_column column = {field, memcpy(kept, path, depth * sizeof *path), depth};
    VEC_PUSH(&p->columns, column);
    return build_column(&p->b, column, out);
}

static parka_status parse_column(parser *p, token name, const check_node **out) {
    size_t path[COL_MAX_DEPTH], depth = 0;
    for (const col_field *field = p->schema;; name = advance(p)) {
        size_t found = path[depth++] = col_field_named(field, (const char *)name.text.at);
        if (found == COL_ABSENT) return refuse_name(p, field, &name);
        field = &field->children[found];
        if (!take(p, ".")) return note_column(p, field, path, depth, out);

        if (field->kind != COL_STRUCT || depth == COL_MAX_DEPTH)
            return err_set(p->b.err, PARKA_BAD_INPUT, "column '%s' is not a struct, so it has no members", field->name);
        if (p->next.kind != TOKEN_WORD && p->next.kind != TOKEN_NAME) return expected(p, "a member's name");
    }
}

/* Reads up to and including the closing parenthesis. */
static parka_status parse_list(parser *p, node_list *list) {
    do {
        const check_node *item;
        TRY(parse_condition(p, &item));
        TRY(push(p, list, item));
    } while (take(p, ","));
    return expect(p, ")", "',' or ')'");
}

static parka_status parse_call(parser *p, const token *name, const check_node **out) {
    size_t function;
    TRY(refuse_if_lacking(p, name));
    TRY(build_find_function(&p->b, (const char *)name->text.at, &function));

    node_list arguments = {.mem = p->b.a->mem};
    parka_status rc = take(p, ")") ? PARKA_OK : parse_list(p, &arguments);
    if (!rc) rc = build_call(&p->b, function, nodes_of(&arguments), out);
    VEC_CLEAR(&arguments);
    return rc;
}

static parka_status parse_branches(parser *p, node_list *list) {
    const check_node *subject = NULL, *node;
    if (!token_is(&p->next, "when")) TRY(parse_condition(p, &subject));
    TRY(expect(p, "when", "WHEN"));
    do {
        TRY(parse_condition(p, &node));
        if (subject) TRY(build_comparison(&p->b, subject, EXPR_EQUAL, node, &node));
        TRY(push(p, list, node));
        TRY(expect(p, "then", "THEN"));
        TRY(parse_condition(p, &node));
        TRY(push(p, list, node));
    } while (take(p, "when"));

    TRY(take(p, "else") ? parse_condition(p, &node) : build_exact(&p->b, TYPE_NULL, 0, &node));
    TRY(push(p, list, node));
    return expect(p, "end", "WHEN, ELSE or END");
}

static parka_status parse_case(parser *p, const check_node **out) {
    node_list branches = {.mem = p->b.a->mem};
    parka_status rc = parse_branches(p, &branches);
    if (!rc) rc = build_case(&p->b, nodes_of(&branches), out);
    VEC_CLEAR(&branches);
    return rc;
}

/* The seconds in a unit, which may be in the plural; or 0. */
static int64_t seconds_of_unit(span word) {
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {
        {"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", SECONDS_PER_DAY}, {"week", 7 * SECONDS_PER_DAY}};
    if (word.size && (word.at[word.size - 1] | 0x20) == 's') word.size--;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (parse_is_word(word, units[i].name)) return units[i].seconds;
    }
    return 0;
}

/* INTERVAL 2 DAYS, INTERVAL '2' DAY, INTERVAL '2 days', or as in a filter INTERVAL 'P2D'. */
static parka_status parse_interval(parser *p, const check_node **out) {
    char shown[PARSE_SHOWN_SIZE];
    span amount = advance(p).text, unit;
    const uint8_t *space = memchr(amount.at, ' ', amount.size);
    if (memchr(amount.at, 'P', amount.size)) return build_literal(&p->b, (expr_literal){LITERAL_DURATION, amount}, out);

    if (space) {
        unit = (span){space + 1, amount.size - (size_t)(space + 1 - amount.at)};
        amount.size = (size_t)(space - amount.at);
    } else {
        if (p->next.kind != TOKEN_WORD) return expected(p, "the unit of an interval");
        unit = advance(p).text;
    }

    int64_t count, seconds = seconds_of_unit(unit);
    if (!seconds)
        return err_set(p->b.err, PARKA_UNSUPPORTED,
                       "an interval in %s is not supported; use seconds, minutes, hours, days or weeks",
                       parse_show(unit, shown));
    if (!parse_short_integer(amount, &count))
        return err_set(p->b.err, PARKA_BAD_INPUT, "%s is not a whole number", parse_show(amount, shown));
    return build_exact(&p->b, TYPE_DURATION, (col_decimal)count * seconds * NANOS_PER_SECOND, out);
}

/* What starts with a word or a quoted name. */
static parka_status parse_named(parser *p, const token *first, const check_node **out) {
    static const struct {
        const char *word;
        literal_kind kind;
    } prefixes[] = {{"date", LITERAL_TEMPORAL},          {"time", LITERAL_TEMPORAL}, {"timestamp", LITERAL_TEMPORAL},
                    {"timestamp_ntz", LITERAL_TEMPORAL}, {"x", LITERAL_HEX},         {"uuid", LITERAL_UUID}};
    bool has_text = p->next.kind == TOKEN_STRING;
    for (size_t i = 0; has_text && i < COUNT_OF(prefixes); i++) {
        if (token_is(first, prefixes[i].word))
            return build_literal(&p->b, (expr_literal){prefixes[i].kind, advance(p).text}, out);
    }

    if (token_is(first, "interval") && (has_text || p->next.kind == TOKEN_NUMBER)) return parse_interval(p, out);
    if (token_is(first, "true") || token_is(first, "false"))
        return build_literal(&p->b, (expr_literal){LITERAL_BOOL, first->text}, out);
    if (token_is(first, "null")) return build_exact(&p->b, TYPE_NULL, 0, out);
    if (token_is(first, "case")) return parse_case(p, out);
    return first->kind == TOKEN_WORD && take(p, "(") ? parse_call(p, first, out) : parse_column(p, *first, out);
}

static parka_status parse_unsigned(parser *p, const check_node **out) {
    if (take(p, "(")) {
        TRY(parse_condition(p, out));
        return expect(p, ")", "')'");
    }

    token_kind kind = p->next.kind;
    if (kind == TOKEN_END || kind == TOKEN_SYMBOL || token_is(&p->next, "and") || token_is(&p->next, "or"))
        return expected(p, "a column or a value");
    token first = advance(p);
    if (kind != TOKEN_STRING && kind != TOKEN_NUMBER) return parse_named(p, &first, out);
    return build_literal(&p->b, (expr_literal){kind == TOKEN_STRING ? LITERAL_STRING : LITERAL_NUMBER, first.text},
                         out);
}

static parka_status parse_factor(parser *p, const check_node **out) {
    bool is_negative = false;
    while (token_is(&p->next, "-") || token_is(&p->next, "+")) is_negative ^= *advance(p).start == '-';
    TRY(parse_unsigned(p, out));
    if (!is_negative) return PARKA_OK;

    /* A negative number stays a constant, so that IN can put it into its set. */
    check_node node = **out;
    if (node.op == OP_CONSTANT && node.type == TYPE_EXACT) {
        node.value.exact = -node.value.exact;
        return build_node(&p->b, node, (check_nodes){0}, out);
    }
    const check_node *zero;
    TRY(build_exact(&p->b, node.type == TYPE_DURATION ? TYPE_DURATION : TYPE_EXACT, 0, &zero));
    return build_arithmetic(&p->b, OP_SUBTRACT, zero, *out, out);
}

/* ---- Arithmetic ---- */

static parka_status parse_product(parser *p, const check_node **out) {
    TRY(parse_factor(p, out));
    for (;;) {
        const check_node *right = NULL;
        check_op op = OP_MULTIPLY;
        if (take(p, "/")) op = OP_DIVIDE;
        else if (take(p, "%")) op = OP_REMAINDER;
        else if (!take(p, "*")) return PARKA_OK;

        TRY(parse_factor(p, &right));
        TRY(build_arithmetic(&p->b, op, *out, right, out));
    }
}

static parka_status call(const parser *p, const char *name, check_nodes arguments, const check_node **out) {
    size_t function;
    TRY(build_find_function(&p->b, name, &function));
    return build_call(&p->b, function, arguments, out);
}

static parka_status parse_sum(parser *p, const check_node **out) {
    TRY(parse_product(p, out));
    for (;;) {
        const check_node *right;
        check_op op = OP_ADD;
        if (take(p, "-")) op = OP_SUBTRACT;
        else if (take(p, "||")) op = OP_CONCAT;
        else if (!take(p, "+")) return PARKA_OK;

        TRY(parse_product(p, &right));
        TRY(op == OP_CONCAT ? call(p, "concat", NODES(*out, right), out)
                            : build_arithmetic(&p->b, op, *out, right, out));
    }
}

/* ---- Predicates. Each takes its subject in `*node`, and leaves its result there. ---- */

static parka_status negate_if(const parser *p, bool negated, const check_node **node) {
    return negated ? build_logic(&p->b, OP_NOT, NODES(*node), node) : PARKA_OK;
}

static parka_status parse_is(parser *p, const check_node **node) {
    const check_node *other;
    bool negated = take(p, "not");
    if (take(p, "null") || take(p, "unknown")) {
        TRY(build_is_null(&p->b, *node, node));
        return negate_if(p, negated, node);
    }

    if (take(p, "distinct")) {
        negated = !negated;
        TRY(expect(p, "from", "FROM"));
        TRY(parse_sum(p, &other));
    } else if (token_is(&p->next, "true") || token_is(&p->next, "false")) {
        TRY(parse_unsigned(p, &other));
    } else {
        return expected(p, "NULL, TRUE, FALSE or DISTINCT FROM");
    }
    TRY(build_same(&p->b, *node, other, node));
    return negate_if(p, negated, node);
}

static parka_status parse_in(parser *p, const check_node **node) {
    node_list operands = {.mem = p->b.a->mem};
    parka_status rc = expect(p, "(", "'('");
    if (!rc) rc = push(p, &operands, *node);
    if (!rc) rc = parse_list(p, &operands);
    if (!rc) rc = build_in(&p->b, nodes_of(&operands), node);
    VEC_CLEAR(&operands);
    return rc;
}

static parka_status parse_between(parser *p, const check_node **node) {
    const check_node *low, *high;
    TRY(parse_sum(p, &low));
    TRY(expect(p, "and", "AND"));
    TRY(parse_sum(p, &high));
    TRY(build_comparison(&p->b, *node, EXPR_GREATER | EXPR_EQUAL, low, &low));
    TRY(build_comparison(&p->b, *node, EXPR_LESS | EXPR_EQUAL, high, &high));
    return build_logic(&p->b, OP_AND, NODES(low, high), node);
}

static parka_status parse_like(parser *p, bool ignores_case, const check_node **node) {
    if (p->next.kind != TOKEN_STRING) return expected(p, "a pattern in single quotes");
    span pattern = advance(p).text, escape = span_of_text("\\");
    if (take(p, "escape")) {
        if (!token_is_escape(&p->next)) return expected(p, "one character in single quotes");
        escape = advance(p).text;
    }

    if ((*node)->type && (*node)->type != TYPE_TEXT) return build_refuse_type(&p->b, "LIKE", *node);
    if (ignores_case) {
        TRY(call(p, "lower", NODES(*node), node));
        TRY(check_change_case(p->b.a, false, &pattern, p->b.err));
        TRY(check_change_case(p->b.a, false, &escape, p->b.err));
    }
    check_node like = {.op = OP_LIKE, .type = TYPE_BOOL};
    TRY(expr_pattern_compile(p->b.a, pattern, escape, &like.pattern, p->b.err));
    return build_node(&p->b, like, NODES(*node), node);
}

static unsigned take_comparison(parser *p) {
    static const struct {
        const char *sign;
        unsigned accepted;
    } signs[] = {{"<", EXPR_LESS},
                 {"<=", EXPR_LESS | EXPR_EQUAL},
                 {"=", EXPR_EQUAL},
                 {"==", EXPR_EQUAL},
                 {"<>", EXPR_LESS | EXPR_GREATER},
                 {"!=", EXPR_LESS | EXPR_GREATER},
                 {">=", EXPR_GREATER | EXPR_EQUAL},
                 {">", EXPR_GREATER}};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (take(p, signs[i].sign)) return signs[i].accepted;
    }
    return 0;
}

static parka_status parse_predicate(parser *p, const check_node **node) {
    const check_node *other;
    unsigned accepted = take_comparison(p);
    if (accepted || take(p, "<=>")) {
        TRY(parse_sum(p, &other));
        return accepted ? build_comparison(&p->b, *node, accepted, other, node) : build_same(&p->b, *node, other, node);
    }
    if (take(p, "is")) return parse_is(p, node);

    bool negated = take(p, "not");
    if (take(p, "in")) TRY(parse_in(p, node));
    else if (take(p, "between")) TRY(parse_between(p, node));
    else if (take(p, "like")) TRY(parse_like(p, false, node));
    else if (take(p, "ilike")) TRY(parse_like(p, true, node));
    else if (negated) return expected(p, "IN, BETWEEN or LIKE");
    return negate_if(p, negated, node);
}

/* ---- Conditions ---- */

static parka_status parse_negation(parser *p, const check_node **out) {
    size_t negations = 0;
    while (take(p, "not")) negations++;
    TRY(parse_sum(p, out));
    TRY(parse_predicate(p, out));
    for (; negations; negations--) TRY(negate_if(p, true, out));
    return PARKA_OK;
}

static parka_status parse_joined(parser *p, check_op op, const check_node **out) {
    node_list parts = {.mem = p->b.a->mem};
    parka_status rc;
    do {
        TRY_DONE(op == OP_OR ? parse_joined(p, OP_AND, out) : parse_negation(p, out));
        TRY_DONE(push(p, &parts, *out));
    } while (take(p, op == OP_OR ? "or" : "and"));
    if (parts.count > 1) rc = build_logic(&p->b, op, nodes_of(&parts), out);
done:
    VEC_CLEAR(&parts);
    return rc;
}

static parka_status parse_condition(parser *p, const check_node **out) {
    if (++p->nesting > CHECK_MOST_LEVELS) return limit_refuse(p->b.err, "its nesting", CHECK_MOST_LEVELS, "levels");
    TRY(parse_joined(p, OP_OR, out));
    p->nesting--;
    return PARKA_OK;
}

static parka_status parse_whole(parser *p, check_condition *out) {
    advance(p);
    parka_status rc = parse_condition(p, &out->root);
    if (p->failure) return err_set(p->b.err, p->failure, "%s", p->failure_error.message);
    if (rc) return rc;

    if (p->next.kind != TOKEN_END) return expected(p, "an operator");
    if (out->root->type > TYPE_BOOL) return build_refuse_type(&p->b, "CHECK needs a condition, and", out->root);
    return VEC_ADOPT(&p->columns, p->b.a, &out->columns, &out->num_columns, p->b.err);
}

parka_status check_parse(arena *a, const char *text, const col_field *schema, const check_condition **out,
                         parka_error *err) {
    check_condition *condition;
    TRY(ARENA_NEW(a, condition, 1, err));
    parser p = {.b = {a, err}, .schema = schema, .columns.mem = a->mem, .rest = text};
    parka_status rc = parse_whole(&p, condition);
    VEC_CLEAR(&p.columns);
    *out = rc ? NULL : condition;
    return rc;
}

const check_column *check_named_columns(const check_condition *condition, size_t *out_count) {
    *out_count = condition->num_columns;
    return condition->columns;
}
