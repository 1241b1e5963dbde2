#include "column/text/parse.h"
#include "expr/node.h"
#include "util/encoding/utf8.h"

static bool take_prefix(span *text, span prefix) {
    span part;
    return prefix.size && text->size >= prefix.size && !memcmp(text->at, prefix.at, prefix.size) &&
           cur_take(text, prefix.size, &part);
}

static void describe_shape(expr_pattern *p) {
    while (p->prefix < p->num_steps && p->steps[p->prefix] < EXPR_ANY_CHARACTER) p->prefix++;
    p->open_end = p->num_steps && p->steps[p->num_steps - 1] == EXPR_ANY_RUN;
    p->open_start = p->num_steps > 1 && p->steps[0] == EXPR_ANY_RUN;
    p->plain_shape = p->literal.size + p->open_start + p->open_end == p->num_steps;
}

parka_status expr_pattern_compile(arena *a, span text, span escape, expr_pattern *out, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    uint8_t *literal;
    TRY(ARENA_NEW(a, literal, text.size + 1, err));
    *out = (expr_pattern){.literal = {literal, 0}};
    TRY(ARENA_NEW(a, out->steps, text.size + 1, err));
    for (span rest = text; rest.size;) {
        bool escaped = take_prefix(&rest, escape);
        span after = rest, taken = {rest.at, 1};
        if (escaped && take_prefix(&after, escape)) {
            taken = escape;
        } else if (escaped && !parse_take_byte(&after, '%') && !parse_take_byte(&after, '_')) {
            return err_set(err, PARKA_BAD_INPUT, "in the pattern %s, %.*s may come only before %%, _ or itself",
                           parse_show(text, shown), (int)escape.size, escape.at);
        }
        rest = (span){rest.at + taken.size, rest.size - taken.size};
        if (escaped || (*taken.at != '%' && *taken.at != '_')) {
            for (size_t i = 0; i < taken.size; i++)
                out->steps[out->num_steps++] = literal[out->literal.size++] = taken.at[i];
        } else if (*taken.at == '_') {
            out->steps[out->num_steps++] = EXPR_ANY_CHARACTER;
        } else if (!out->num_steps || out->steps[out->num_steps - 1] != EXPR_ANY_RUN) {
            out->steps[out->num_steps++] = EXPR_ANY_RUN;
        }
    }
    describe_shape(out);
    return PARKA_OK;
}

static size_t next_character(span text, size_t at) {
    for (at++; at < text.size && utf8_is_continuation(text.at[at]);) at++;
    return at;
}

/* Only the latest % ever needs to take more, so the cost is at most the product of the two lengths. */
static bool matches_steps(const expr_pattern *p, span text) {
    size_t step = 0, at = 0, retry_step = 0, retry_at = 0;
    while (at < text.size) {
        int wanted = step < p->num_steps ? p->steps[step++] : -1;
        if (wanted == EXPR_ANY_RUN) {
            retry_step = step;
            retry_at = at;
        } else if (wanted == EXPR_ANY_CHARACTER) {
            at = next_character(text, at);
        } else if (wanted == text.at[at]) {
            at++;
        } else if (retry_step) {
            step = retry_step;
            at = retry_at = next_character(text, retry_at);
        } else {
            return false;
        }
    }
    return step == p->num_steps || (step + 1 == p->num_steps && p->open_end);
}

bool expr_pattern_matches(const expr_pattern *pattern, span text) {
    span literal = pattern->literal;
    if (text.size < literal.size) return false;
    if (!pattern->plain_shape) return matches_steps(pattern, text);
    if (pattern->open_start && pattern->open_end) return memmem(text.at, text.size, literal.at, literal.size);
    if (pattern->open_start) text.at += text.size - literal.size;
    if (pattern->open_start || pattern->open_end) text.size = literal.size;
    return span_equal(text, literal);
}
