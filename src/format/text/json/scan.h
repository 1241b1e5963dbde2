/* The JSON tokenizer, which the survey and the filling of columns share. Beyond the standard it takes NaN and Infinity
 * as numbers, as Python writes them. */
#pragma once

#include "format/text/json/json.h"
#include "format/text/json/plain.h"

enum { JSON_END = -1 };

typedef struct {
    const uint8_t *at, *end; /* MEM_SLACK follows the end. */
    bool multiline;          /* Otherwise the end of a line is the end. */
    buf *scratch;            /* Holds the latest string that had escapes. */
    parka_error *err;
} json_cursor;

/* The next byte after any white space. */
static inline int json_peek(json_cursor *c) {
    for (; c->at < c->end; c->at++) {
        uint8_t byte = *c->at;
        if (byte > ' ') return byte;
        if (byte == '\n' || byte == '\r' ? !c->multiline : byte != ' ' && byte != '\t')
            return byte == '\n' || byte == '\r' ? JSON_END : byte;
    }
    return JSON_END;
}

void json_describe_expected(json_cursor *c, const char *what);

static inline parka_status json_expected(json_cursor *c, const char *what) {
    json_describe_expected(c, what);
    return PARKA_BAD_INPUT;
}

/* The cursor is at the quote. */
parka_status json_take_string(json_cursor *c, span *out);
/* Takes the letters, digits and signs of a number, true, false or null. json_check_word says whether they are one. */
parka_status json_take_word(json_cursor *c, span *out);
parka_status json_check_word(json_cursor *c, span word);
parka_status json_skip_value(json_cursor *c, unsigned depth);

/* Steps to the next item of an array or object, or past its end. For the `first`, the cursor is at the bracket. */
static inline parka_status json_next_item(json_cursor *c, bool first, uint8_t closer, bool *more) {
    c->at += first;
    int next = json_peek(c);
    *more = next != closer;
    if (*more && !first && next != ',') return json_expected(c, closer == '}' ? "',' or '}'" : "',' or ']'");
    c->at += !*more || !first;
    return PARKA_OK;
}

/* Takes a member's name and the colon after it. */
static inline parka_status json_take_key(json_cursor *c, span *out) {
    if (json_peek(c) != '"') return json_expected(c, "a name in double quotes");
    TRY(json_take_string(c, out));
    if (json_peek(c) != ':') return json_expected(c, "':'");
    c->at++;
    return PARKA_OK;
}

/* Takes a key and looks it up. `*key` comes in as a guess, which is tried on the bytes before they are scanned. */
static inline parka_status json_find_key(json_cursor *c, const text_shape *shape, span *name, size_t *key) {
    if (json_peek(c) == '"' && *key < shape->num_keys) {
        const text_key *guess = &shape->keys[*key];
        if (guess->lead.size && guess->lead.size <= (size_t)(c->end - c->at) && plain_has_lead(c->at, guess)) {
            *name = guess->as_written;
            c->at += guess->lead.size;
            return PARKA_OK;
        }
    }
    TRY(json_take_key(c, name));
    *key = shape_find_key(shape, *name, *key);
    return PARKA_OK;
}

/* Calls `take` at the opening brace of each record of the block. */
typedef parka_status json_record_fn(json_cursor *c, const text_file *file, text_block *block);
parka_status json_each_record(const text_file *file, text_block *block, json_record_fn *take, parka_error *err);

text_work_fn json_survey, json_fill;
parka_status json_merge(text_file *file, text_block *block, parka_error *err);
