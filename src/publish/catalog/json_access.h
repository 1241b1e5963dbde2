/* Reads of a catalog's JSON, which may lack any member or have it in another type. */
#pragma once

#include "util/encoding/json.h"

/* NULL unless the member is a string. `object` may be anything. */
static inline const char *member_text(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

/* 0 unless the member is an integer. */
static inline json_int_t member_integer(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

/* NULL unless the bytes are JSON. */
static inline json_t *json_of_bytes(span bytes) {
    return bytes.size ? json_loadb((const char *)bytes.at, bytes.size, 0, NULL) : NULL;
}
