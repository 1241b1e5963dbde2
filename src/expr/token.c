#include "expr/token.h"

#include "column/text/parse.h"
#include "util/encoding/utf8.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_word_byte(char c) {
    return is_digit(c) || c == '_' || (uint8_t)c >= 0x80 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* A quote inside is written twice. */
static parka_status take_quoted(arena *a, const char **rest, token *out, parka_error *err) {
    const char *start = *rest, *end = start + 1;
    for (; *end != *start || end[1] == *start; end += *end == *start ? 2 : 1)
        if (!*end) return err_set(err, PARKA_BAD_INPUT, "a quote (%c) is never closed", *start);
    uint8_t *text;
    size_t size = 0;
    TRY(ARENA_NEW(a, text, (size_t)(end - start), err));
    for (const char *at = start + 1; at < end; at += *at == *start ? 2 : 1) text[size++] = (uint8_t)*at;
    *out = (token){*start == '\'' ? TOKEN_STRING : TOKEN_NAME, {text, size}, start};
    *rest = end + 1;
    return PARKA_OK;
}

/* Letters that follow are taken too, so that "5x" is refused as a whole. */
static size_t number_length(const char *start) {
    const char *at = start + (*start == '-' || *start == '+');
    if (!is_digit(at[*at == '.'])) return 0;
    while (is_word_byte(*at) || *at == '.' || ((*at == '-' || *at == '+') && (at[-1] | 0x20) == 'e')) at++;
    return (size_t)(at - start);
}

static size_t symbol_length(const char *at) {
    static const char *const pairs[] = {"<=", ">=", "<>", "!=", "=="};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (!strncmp(at, pairs[i], 2)) return 2;
    return *at ? 1 : 0;
}

parka_status expr_token_take(arena *a, const char **rest, token *out, parka_error *err) {
    const char *start = *rest += strspn(*rest, " \t\r\n"), *text = start;
    if (*start == '\'' || *start == '"' || *start == '`') return take_quoted(a, rest, out, err);
    token_kind kind = TOKEN_NUMBER;
    size_t size = number_length(start);
    if (!size && is_word_byte(*start)) {
        kind = TOKEN_WORD;
        while (is_word_byte(start[size])) size++;
        text = arena_strndup(a, start, size);
        if (!text) return err_memory(err);
    } else if (!size) {
        size = symbol_length(start);
        kind = size ? TOKEN_SYMBOL : TOKEN_END;
    }
    *out = (token){kind, {(const uint8_t *)text, size}, start};
    *rest += size;
    return PARKA_OK;
}

bool token_is(const token *t, const char *word) {
    return (t->kind == TOKEN_WORD || t->kind == TOKEN_SYMBOL) && parse_is_word(t->text, word);
}

bool token_is_escape(const token *t) {
    span rest = t->text;
    uint32_t character;
    utf8_take(&rest, &character);
    return t->kind == TOKEN_STRING && !rest.size;
}
