/* Writes the JSON of the reports. Commas come by themselves; the caller closes its brackets. */
#pragma once

#include "util/text.h"

void put_key(buf *out, const char *key);
void put_text(buf *out, const char *text); /* NULL is null. */
/* `key` is NULL inside a list. */
void open_nested(buf *out, const char *key, char bracket);

void put_text_at(buf *out, const char *key, const char *text);
void put_count_at(buf *out, const char *key, int64_t count); /* A negative one is unknown, so null. */
void put_flag_at(buf *out, const char *key, bool flag);
void put_list_at(buf *out, const char *key, text_list list);
