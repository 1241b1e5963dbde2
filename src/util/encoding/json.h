/* JSON is built and printed by jansson. A NULL value stands for one that could not be allocated: json_pack and the
 * functions here then fail in turn and free the rest, so that one check at the end is enough. */
#pragma once

#include <jansson.h>

#include "util/text.h"

/* Appends compact text. */
parka_status json_print(const json_t *json, buf *out, parka_error *err);
/* The same, and takes over `json`. */
parka_status json_print_new(json_t *json, buf *out, parka_error *err);

/* A string for a report, or null for NULL. A file's name, or a message that was cut short, may not be UTF-8, and JSON
 * must be, so each stray byte becomes "?". That loses bytes, so it is not for JSON that is stored. */
json_t *json_of_text(const char *text);
json_t *json_of_texts(text_list texts);
/* A negative count is unknown, and gives null. */
json_t *json_of_count(int64_t count);

/* These take over all of their JSON arguments, and give the first one back with more in it. */
json_t *json_with_item(json_t *array, json_t *item);
json_t *json_with_member(json_t *object, const char *name, json_t *value); /* Repairs `name` as json_of_text does. */
