#include "table/config/index_definitions.h"

#include "table/config/options.h"
#include "table/timeline/avro_models.h"
#include "table/timeline/commit.h"

const char *index_definitions_path(const properties *table) {
    const char *path = props_get(table, MDT_DEFINITIONS_PATH);
    return path && store_key_is_safe(path) && text_starts(path, ".hoodie/") ? path : MDT_DEFINITIONS_FILE;
}

parka_status index_definitions_read(const tbl_env *env, const properties *table, json_t **out, parka_error *err) {
    const char *path = index_definitions_path(table);
    buf text = {.mem = env->mem};
    parka_status rc = store_read(env->store, path, &text, err);
    if (rc == PARKA_NOT_FOUND) rc = PARKA_OK;
    if (!rc && (rc = tl_body_parse(text.mem, buf_span(&text), out, err))) err_prefix(err, rc, "%s", path);
    buf_clear(&text);
    return rc;
}

bool index_definitions_decide_form(const properties *table) {
    return props_get(table, MDT_DEFINITIONS_PATH) && !props_flag(table, OPTION_RECORD_INDEX, false) &&
           !props_flag(table, OPTION_OLD_RECORD_INDEX, false) &&
           index_fields_have(text_or(props_get(table, MDT_LISTED), ""), span_of_text("record_index"));
}

parka_status index_definitions_complete(const tbl_env *env, properties *table, parka_error *err) {
    json_t *file;
    if (!index_definitions_decide_form(table)) return PARKA_OK;
    parka_status rc = index_definitions_read(env, table, &file, err);
    if (rc) return rc == PARKA_CORRUPT ? PARKA_OK : rc;

    const json_t *definition = json_object_get(json_object_get(file, "indexDefinitions"), "record_index");
    if (text_equal(json_text_at(json_object_get(definition, "indexOptions"), "isPartitioned"), "true"))
        props_set(table, OPTION_PARTITIONED_RECORD_INDEX, "true");
    else if (definition) props_remove(table, OPTION_PARTITIONED_RECORD_INDEX);
    json_decref(file);
    return props_status(table, err);
}
