/* Splits the text of a filter into tokens. */
#pragma once

#include "util/arena.h"
#include "util/cursor.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NAME, /* In backticks or double quotes. */
    TOKEN_STRING,
    TOKEN_NUMBER, /* With its sign. */
    TOKEN_SYMBOL,
} token_kind;

typedef struct {
    token_kind kind;
    span text;         /* Without quotes. A NUL follows that of a word or name. */
    const char *start; /* In the filter. */
} token;

/* Takes the next token from the front of `*rest`. */
parka_status expr_token_take(arena *a, const char **rest, token *out, parka_error *err);

/* `word` is a keyword in lower case, or a symbol. */
bool token_is(const token *t, const char *word);
/* Whether it may follow ESCAPE: a string of at most one character. */
bool token_is_escape(const token *t);
