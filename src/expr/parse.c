/* filter    = all {OR all}
 * all       = term {AND term}
 * term      = {NOT} ("(" filter ")" | operand [predicate])
 * predicate = comparison operand | IS [NOT] (NULL | TRUE | FALSE)
 *           | [NOT] (IN "(" operands ")" | BETWEEN operand AND operand | LIKE string [ESCAPE string]) */
#include "column/text/parse.h"
#include "column/names.h"

#include "expr/build.h"
#include "expr/token.h"
#include "util/vec.h"

enum { MAX_NAMES_SHOWN = 400 };

typedef struct {
    expr *filter;
    arena *memory;
    const col_field *schema;
    const char *rest;
    token next;
    unsigned nesting;
    parka_status failure; /* Of the tokenizer. The parser sees the end from there on. */
    parka_error failure_error;
    parka_error *err;
} parser;

static token advance(parser *p) {
    token taken = p->next;
    if (!p->failure) p->failure = expr_token_take(p->memory, &p->rest, &p->next, &p->failure_error);
    if (p->failure) p->next = (token){.start = p->rest};
    return taken;
}

static bool take(parser *p, const char *word) {
    if (!token_is(&p->next, word)) return false;
    advance(p);
    return true;
}

static parka_status expected(parser *p, const char *what) {
    char shown[PARSE_SHOWN_SIZE];
    if (p->next.kind == TOKEN_END) return err_set(p->err, PARKA_BAD_INPUT, "expected %s at its end", what);
    return err_set(p->err, PARKA_BAD_INPUT, "expected %s at %s", what, parse_show(span_of_text(p->next.start), shown));
}

static parka_status refuse_name(parser *p, const col_field *parent, const token *name) {
    buf known = {.mem = p->memory->mem};
    for (size_t i = 0; i < parent->num_children && known.size < MAX_NAMES_SHOWN; i++) {
        const char *other = parent->children[i].name;
        /* The message lists the columns, and leaves out the meta columns, which would crowd out the user's own. */
        if (name->text.at[0] == '_' || strncmp(other, "_hoodie_", strlen("_hoodie_")) != 0)
            buf_printf(&known, "%s%s", known.size ? ", " : "", other);
    }
    if (known.size >= MAX_NAMES_SHOWN) buf_put_text(&known, ", ...");
    const char *hint = *name->start == '"' ? " (text goes in single quotes)" : "";
    err_describe(p->err, PARKA_BAD_INPUT, "there is no %s '%s'%s; there are %s",
                 parent == p->schema ? "column" : "member", name->text.at, hint, buf_text(&known));
    buf_clear(&known);
    return PARKA_BAD_INPUT;
}

static parka_status parse_column(parser *p, token name, expr_column *out) {
    size_t path[COL_MAX_DEPTH], depth = 0;
    const col_field *field = p->schema;
    for (;; name = advance(p)) {
        size_t found = col_field_named(field, (const char *)name.text.at);
        if (found == COL_ABSENT) return refuse_name(p, field, &name);
        path[depth++] = found;
        field = &field->children[found];
        if (!take(p, ".")) break;
        if (field->kind != COL_STRUCT || depth == COL_MAX_DEPTH)
            return err_set(p->err, PARKA_BAD_INPUT, "column '%s' is not a struct, so it has no members", field->name);
        if (p->next.kind != TOKEN_WORD && p->next.kind != TOKEN_NAME) return expected(p, "a member's name");
    }
    *out = (expr_column){.field = field, .depth = depth};
    TRY(ARENA_NEW(p->memory, out->path, depth, p->err));
    memcpy(out->path, path, depth * sizeof *path);
    p->filter->used[path[0]] = true;
    return PARKA_OK;
}

/* The kind of literal that a word such as DATE makes of the string after it, or LITERAL_NULL. */
static literal_kind kind_of_prefix(const token *word) {
    if (token_is(word, "date") || token_is(word, "time") || token_is(word, "timestamp")) return LITERAL_TEMPORAL;
    if (token_is(word, "x")) return LITERAL_HEX;
    if (token_is(word, "uuid")) return LITERAL_UUID;
    return token_is(word, "interval") ? LITERAL_DURATION : LITERAL_NULL;
}

static parka_status parse_operand(parser *p, expr_operand *out) {
    token_kind kind = p->next.kind;
    *out = (expr_operand){0};
    if (kind == TOKEN_END || kind == TOKEN_SYMBOL || token_is(&p->next, "and") || token_is(&p->next, "or"))
        return expected(p, "a column or a value");
    token first = advance(p);
    bool typed = p->next.kind == TOKEN_STRING;
    if (kind == TOKEN_STRING || kind == TOKEN_NUMBER) {
        out->literal = (expr_literal){kind == TOKEN_STRING ? LITERAL_STRING : LITERAL_NUMBER, first.text};
    } else if (token_is(&first, "true") || token_is(&first, "false")) {
        out->literal = (expr_literal){LITERAL_BOOL, first.text};
    } else if (typed && kind_of_prefix(&first)) {
        out->literal = (expr_literal){kind_of_prefix(&first), advance(p).text};
    } else if (kind == TOKEN_WORD && token_is(&p->next, "(")) {
        return err_set(p->err, PARKA_BAD_INPUT, "functions such as %s() are not supported", first.text.at);
    } else if (!token_is(&first, "null")) {
        return parse_column(p, first, &out->column);
    }
    return PARKA_OK;
}

static parka_status parse_in(parser *p, const expr_operand *subject, bool negated, expr_node **out) {
    VEC(expr_operand) items = {.mem = p->memory->mem};
    parka_status rc;
    if (!take(p, "(")) return expected(p, "'('");
    if (take(p, ")")) return expr_build_constant(p->memory, negated, out, p->err);
    do {
        expr_operand item;
        TRY_DONE(parse_operand(p, &item));
        VEC_PUSH(&items, item);
    } while (take(p, ","));
    TRY_DONE(take(p, ")") ? VEC_STATUS(&items, p->err) : expected(p, "',' or ')'"));
    rc = expr_build_in(p->memory, subject, items.at, items.count, negated, out, p->err);
done:
    VEC_CLEAR(&items);
    return rc;
}

static parka_status parse_between(parser *p, const expr_operand *subject, bool negated, expr_node **out) {
    expr_operand low, high;
    expr_node *upper;
    TRY(parse_operand(p, &low));
    if (!take(p, "and")) return expected(p, "AND");
    TRY(parse_operand(p, &high));
    TRY(expr_build_comparison(p->memory, subject, EXPR_GREATER | EXPR_EQUAL, &low, negated, out, p->err));
    TRY(expr_build_comparison(p->memory, subject, EXPR_LESS | EXPR_EQUAL, &high, negated, &upper, p->err));
    return expr_build_join(p->memory, negated ? EXPR_OR : EXPR_AND, out, upper, p->err);
}

static parka_status parse_like(parser *p, const expr_operand *subject, bool negated, expr_node **out) {
    if (p->next.kind != TOKEN_STRING) return expected(p, "a pattern in single quotes");
    span pattern = advance(p).text, escape = span_of_text("\\");
    if (take(p, "escape")) {
        if (!token_is_escape(&p->next)) return expected(p, "one character in single quotes");
        escape = advance(p).text;
    }
    return expr_build_like(p->memory, subject, pattern, escape, negated, out, p->err);
}

static parka_status compare_with_truth(parser *p, const expr_operand *subject, span word, bool negated,
                                       expr_node **out) {
    expr_operand truth = {.literal = {LITERAL_BOOL, word}};
    return expr_build_comparison(p->memory, subject, EXPR_EQUAL, &truth, negated, out, p->err);
}

static parka_status parse_is(parser *p, const expr_operand *subject, bool negated, expr_node **out) {
    expr_node *null_test;
    negated ^= take(p, "not");
    if (take(p, "null")) return expr_build_null_test(p->memory, subject, negated, out, p->err);
    if (!token_is(&p->next, "true") && !token_is(&p->next, "false")) return expected(p, "NULL, TRUE or FALSE");
    TRY(compare_with_truth(p, subject, advance(p).text, negated, out));
    if (!negated) return PARKA_OK;
    TRY(expr_build_null_test(p->memory, subject, false, &null_test, p->err));
    return expr_build_join(p->memory, EXPR_OR, out, null_test, p->err);
}

static unsigned take_comparison(parser *p) {
    static const char *const symbols[] = {[EXPR_LESS] = "<",
                                          [EXPR_EQUAL] = "=",
                                          [EXPR_LESS | EXPR_EQUAL] = "<=",
                                          [EXPR_GREATER] = ">",
                                          [EXPR_LESS | EXPR_GREATER] = "<>",
                                          [EXPR_GREATER | EXPR_EQUAL] = ">="};
    for (unsigned accepted = 1; accepted < COUNT_OF(symbols); accepted++)
        if (take(p, symbols[accepted])) return accepted;
    if (take(p, "==")) return EXPR_EQUAL;
    return take(p, "!=") ? EXPR_LESS | EXPR_GREATER : 0;
}

static bool is_boolean(const expr_operand *operand) {
    return operand->column.field ? operand->column.field->kind <= COL_BOOL : operand->literal.kind <= LITERAL_BOOL;
}

static parka_status parse_predicate(parser *p, bool negated, expr_node **out) {
    expr_operand subject, other;
    TRY(parse_operand(p, &subject));
    unsigned accepted = take_comparison(p);
    if (accepted) {
        TRY(parse_operand(p, &other));
        return expr_build_comparison(p->memory, &subject, accepted, &other, negated, out, p->err);
    }
    if (take(p, "is")) return parse_is(p, &subject, negated, out);
    bool inverted = take(p, "not");
    if (take(p, "in")) return parse_in(p, &subject, negated != inverted, out);
    if (take(p, "between")) return parse_between(p, &subject, negated != inverted, out);
    if (take(p, "like")) return parse_like(p, &subject, negated != inverted, out);
    if (inverted) return expected(p, "IN, BETWEEN or LIKE");
    if (!is_boolean(&subject)) return expected(p, "a comparison, IN, BETWEEN, LIKE or IS");
    return compare_with_truth(p, &subject, span_of_text("true"), negated, out);
}

static parka_status parse_joined(parser *p, expr_kind written, bool negated, expr_node **out);

static parka_status parse_term(parser *p, bool negated, expr_node **out) {
    while (take(p, "not")) negated = !negated;
    if (!take(p, "(")) return parse_predicate(p, negated, out);
    if (++p->nesting > LIMIT_FILTER_NESTING)
        return err_set(p->err, PARKA_BAD_INPUT, "parentheses nest more than %d deep, which is the limit",
                       LIMIT_FILTER_NESTING);
    TRY(parse_joined(p, EXPR_OR, negated, out));
    p->nesting--;
    return take(p, ")") ? PARKA_OK : expected(p, "AND, OR or ')'");
}

static parka_status parse_joined(parser *p, expr_kind written, bool negated, expr_node **out) {
    bool any = written == EXPR_OR;
    *out = NULL;
    do {
        expr_node *part;
        TRY(any ? parse_joined(p, EXPR_AND, negated, &part) : parse_term(p, negated, &part));
        TRY(expr_build_join(p->memory, any != negated ? EXPR_OR : EXPR_AND, out, part, p->err));
    } while (take(p, any ? "or" : "and"));
    return PARKA_OK;
}

static parka_status parse_filter(parser *p, const char *text) {
    p->rest = arena_strdup(p->memory, text); /* Numbers point into it. */
    if (!p->rest) return err_memory(p->err);
    TRY(ARENA_NEW(p->memory, p->filter->used, p->schema->num_children + 1, p->err));
    advance(p);
    parka_status rc = parse_joined(p, EXPR_OR, false, &p->filter->root);
    if (p->failure) return err_set(p->err, p->failure, "%s", p->failure_error.message);
    return rc || p->next.kind == TOKEN_END ? rc : expected(p, "AND or OR");
}

parka_status expr_parse(mem_pool *mem, const char *text, const col_field *schema, expr **out, parka_error *err) {
    expr *filter;
    *out = NULL;
    TRY(MEM_NEW(mem, filter, 1, err));
    *filter = (expr){.memory.mem = mem, .num_columns = schema->num_children};
    parka_status rc =
        parse_filter(&(parser){.filter = filter, .memory = &filter->memory, .schema = schema, .err = err}, text);
    if (rc) expr_free(filter);
    else *out = filter;
    return rc == PARKA_BAD_INPUT ? err_wrap(err, rc, "in the filter") : rc;
}

void expr_free(expr *filter) {
    if (filter) arena_clear(&filter->memory);
    mem_free(filter);
}

bool expr_uses(const expr *filter, size_t column) { return column < filter->num_columns && filter->used[column]; }
