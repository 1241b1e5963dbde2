/* Keeps passwords, tokens and keys out of what is printed. */
#pragma once

#include "util/buf.h"

#define SECRET_MASK "***"

/* Whether an option or property of this name holds a secret. */
bool secret_is_named(span name);

/* Masks, in place, the password and the secret parameters of each URL in `text`. The text never grows. */
void secret_mask_urls(char *text);
/* Masks, in place, each word of `secret` that `text` quotes. */
void secret_mask_quoted(char *text, const char *secret);

/* Appends the value of a property as it may be shown. */
void secret_put_shown(buf *out, const char *name, const char *value);
