/* The Avro schemas of what we put on the timeline. Hudi resolves them by field name against its own, so they hold only
 * the fields that we fill. */
#pragma once

#include <jansson.h>

#include "util/buf.h"
#include "util/encoding/json.h"

typedef enum {
    MODEL_COMMIT,
    MODEL_REPLACE_COMMIT,
    MODEL_REPLACE_REQUEST,
    MODEL_COMPACTION_PLAN,
    MODEL_CLEAN_PLAN,
    MODEL_CLEAN,
    MODEL_ROLLBACK_PLAN,
    MODEL_ROLLBACK,
    MODEL_RESTORE_PLAN,
    MODEL_RESTORE,
    MODEL_SAVEPOINT,
    MODEL_ARCHIVED_ENTRY, /* Of version 6. */
} tl_model;

const char *tl_model_schema(tl_model model);

/* A NULL record is one that could not be allocated. */
parka_status tl_model_print(tl_model model, const json_t *record, buf *out, parka_error *err);
/* The same for a record that Hudi may have made. It loses the fields that our schema lacks. */
parka_status tl_model_print_conformed(tl_model model, json_t *record, buf *out, parka_error *err);

static inline const char *json_text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* These take over `value`, and give false if anything could not be allocated. */
static inline bool json_put(json_t *object, const char *key, json_t *value) {
    return !json_object_set_new(object, key, value);
}
bool json_add_to_list(json_t *lists, const char *key, json_t *value);

/* As json_print, for a file whose first member is then its checksum. tl_body_parse checks that, and leaves it out. */
#define JSON_CHECKSUM_KEY "parka.crc32"
#define JSON_CHECKSUM_LABEL "{\"" JSON_CHECKSUM_KEY "\":\""
parka_status json_print_checked(const json_t *object, buf *out, parka_error *err);

/* Gives the record, or frees it and gives NULL unless it is `whole`. */
static inline json_t *json_if_whole(json_t *record, bool whole) {
    if (!whole) json_decref(record);
    return whole ? record : NULL;
}
