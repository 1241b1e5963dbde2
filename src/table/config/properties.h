/* Keys and values, and their text as a Java properties file. Start a set as {.a = arena}. */
#pragma once

#include "util/text.h"

typedef struct {
    arena *a;
    size_t count, capacity;
    parka_option *at;
    const char *comments; /* Whole lines, printed first; or NULL. Those that Java writes show its time zone. */
    bool failed;          /* An allocation failed; props_status reports it. */
} properties;

const char *props_get(const properties *props, const char *key); /* NULL if absent or empty. */
bool props_flag(const properties *props, const char *key, bool fallback);
void props_set(properties *props, const char *key, const char *value); /* Copies both. A NULL is a failed allocation. */

void props_remove(properties *props, const char *key);

static inline parka_status props_status(const properties *props, parka_error *err) {
    return props->failed ? err_memory(err) : PARKA_OK;
}

parka_status props_parse(properties *props, span text, parka_error *err);
/* The first line is a checksum. As a comment, it is gone once Hudi has rewritten the file, and so is never stale. */
void props_print(const properties *props, buf *out);
/* Whether the text starts with our checksum, and does not match it. */
bool props_fail_check(span text);
