#include "format/text/json/scan.h"

#include "column/text/numeral.h"
#include "format/text/types/local.h"
#include "util/encoding/utf8.h"

void json_describe_expected(json_cursor *c, const char *what) {
    char shown[PARSE_SHOWN_SIZE];
    span rest = {c->at, 0};
    size_t most = MIN((size_t)(c->end - c->at), sizeof shown);
    while (rest.size < most && c->at[rest.size] != '\n' && c->at[rest.size] != '\r') rest.size++;
    if (!rest.size) err_describe(c->err, PARKA_BAD_INPUT, "the JSON is cut off: expected %s", what);
    else err_describe(c->err, PARKA_BAD_INPUT, "bad JSON: expected %s at %s", what, parse_show(rest, shown));
}

static bool take_code_unit(span *text, uint32_t *out) {
    span digits;
    if (!local_take(text, "\\u") || !cur_take(text, 4, &digits)) return false;
    *out = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (parse_hex_digit(digits.at[i]) < 0) return false;
        *out = *out << 4 | (uint32_t)parse_hex_digit(digits.at[i]);
    }
    return true;
}

static parka_status take_escape(json_cursor *c) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    span rest = {c->at, (size_t)(c->end - c->at)};
    const char *letter = rest.size > 1 ? memchr(letters, c->at[1], sizeof letters - 1) : NULL;
    uint32_t character, low;
    if (letter) {
        buf_put_byte(c->scratch, (uint8_t)meanings[letter - letters]);
        c->at += 2;
        return PARKA_OK;
    }
    if (!take_code_unit(&rest, &character)) return json_expected(c, "an escape such as \\\\, \\n or \\u00e9");
    if (character >> 11 == 0xD800 >> 11) {
        if (character >= 0xDC00 || !take_code_unit(&rest, &low) || low >> 10 != 0xDC00 >> 10)
            return json_expected(c, "both halves of a surrogate pair");
        character = 0x10000 + ((character & 0x3FF) << 10 | (low & 0x3FF));
    }
    utf8_put(c->scratch, character);
    c->at = rest.at;
    return PARKA_OK;
}

/* Kept out of line, so that the usual string does not pay for its registers. */
__attribute__((noinline)) static parka_status take_escaped(json_cursor *c, const uint8_t *start, span *out) {
    for (c->scratch->size = 0;; start = c->at, c->at = plain_skip_text(start, c->end)) {
        buf_put(c->scratch, start, (size_t)(c->at - start));
        if (c->at == c->end || *c->at == '\n' || *c->at == '\r') return json_expected(c, "a closing quote");
        if (*c->at == '"') break;
        if (*c->at == '\\') TRY(take_escape(c));
        else buf_put_byte(c->scratch, *c->at++);
    }
    c->at++;
    *out = buf_span(c->scratch);
    return buf_status(c->scratch, c->err);
}

parka_status json_take_string(json_cursor *c, span *out) {
    const uint8_t *start = c->at + 1;
    c->at = plain_skip_text(start, c->end);
    if (c->at == c->end || *c->at != '"') return take_escaped(c, start, out);
    *out = (span){start, (size_t)(c->at++ - start)};
    return PARKA_OK;
}

parka_status json_take_word(json_cursor *c, span *out) {
    const uint8_t *at = c->at;
    while (at < c->end && ((uint8_t)(*at - '-') <= '9' - '-' || (uint8_t)((*at | 0x20) - 'a') < 26 || *at == '+')) at++;
    *out = (span){c->at, (size_t)(at - c->at)};
    c->at = at;
    return out->size ? PARKA_OK : json_expected(c, "a value");
}

parka_status json_check_word(json_cursor *c, span word) {
    numeral number;
    double unused;
    if (numeral_scan(word, &number) || span_is(word, "null") || span_is(word, "true") || span_is(word, "false") ||
        parse_non_finite(word, &unused))
        return PARKA_OK;
    if (json_peek(c) != JSON_END) c->at = word.at;
    return json_expected(c, "a value");
}

/* Gives whether the cursor is still before the object's first member. */
static bool skip_plain_members(json_cursor *c, bool first) {
    const uint8_t *at = c->at, *end = c->end;
    for (const uint8_t *next; (next = plain_skip_member(at, end, first)); first = false) at = next;
    c->at = at;
    return first;
}

parka_status json_skip_value(json_cursor *c, unsigned depth) {
    int first = json_peek(c);
    span text;
    if (first == '"') return json_take_string(c, &text);
    if (first != '{' && first != '[') {
        TRY(json_take_word(c, &text));
        return json_check_word(c, text);
    }
    if (depth >= LIMIT_JSON_NESTING)
        return err_set(c->err, PARKA_BAD_INPUT, "values nest more than %d deep, which is the limit",
                       LIMIT_JSON_NESTING);
    for (bool start = true, more;; start = false) {
        if (first == '{') start = skip_plain_members(c, start);
        TRY(json_next_item(c, start, first == '{' ? '}' : ']', &more));
        if (!more) return PARKA_OK;
        if (first == '{') TRY(json_take_key(c, &text));
        TRY(json_skip_value(c, depth + 1));
    }
}
