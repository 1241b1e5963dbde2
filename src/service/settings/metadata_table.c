#include "service/settings/metadata_table.h"

#include "commit/metadata/build.h"
#include "metadata/definitions.h"
#include "table/timeline/avro_models.h"

static void ask_for(mdt_indexes indexes, properties *table, properties *before) {
    static const struct {
        mdt_index index;
        const char *key;
    } options[] = {
        {MDT_FILES, OPTIONS_STORED_PREFIX OPTION_METADATA},
        {MDT_COLUMN_STATS, OPTIONS_STORED_PREFIX OPTION_COLUMN_STATS},
        {MDT_RECORD_INDEX, OPTIONS_STORED_PREFIX OPTION_RECORD_INDEX},
    };
    if (indexes & MDT_PER_PARTITION) indexes &= ~MDT_BIT(MDT_RECORD_INDEX); /* The option asks for a global one. */
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *value = text_or(props_get(table, options[i].key), "");
        if (!(indexes & MDT_BIT(options[i].index)) || !strcmp(value, "true")) continue;
        props_set(before, options[i].key, value);
        props_set(table, options[i].key, "true");
    }
}

/* The first format of an index is valid in versions 8 and 9 alike, and Hudi's upgrade keeps it too. Version 6 has no
 * definitions. */
static parka_status reformat_definitions(const tbl_env *env, const char *key, const tbl_config *next,
                                         parka_error *err) {
    store *s = env->store;
    if (!tbl_has_index_definitions(next)) return s->ops->remove(s, key, true, err);

    buf text = {.mem = env->mem};
    json_t *file = NULL, *definition;
    const char *name;
    parka_status rc = store_read(s, key, &text, err);
    if (!rc) rc = tl_body_parse(env->mem, buf_span(&text), &file, err);
    json_object_foreach(json_object_get(file, "indexDefinitions"), name, definition) {
        if (!json_put(definition, "version", json_string("V1"))) rc = err_memory(err);
    }

    text.size = 0;
    if (!rc) rc = json_print(file, &text, err);
    if (!rc) rc = s->ops->replace(s, key, buf_span(&text), err);
    json_decref(file);
    buf_clear(&text);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status metadata_table_drop(locked_table *locked, const tbl_config *next, arena *a, dropped_metadata *out,
                                 parka_error *err) {
    const tbl_env *env = locked->state->env;
    tbl_config stored;
    *out = (dropped_metadata){mdt_listed(&locked->state->config), {.a = a}};
    TRY(config_load(env, a, &stored, err));

    properties *table = &stored.props;
    const char *path = props_get(table, MDT_DEFINITIONS_PATH);
    if (props_get(table, MDT_LISTED) || path) {
        ask_for(out->indexes, table, &out->options_before);
        props_remove(table, MDT_LISTED);
        if (!tbl_has_index_definitions(next)) props_remove(table, MDT_DEFINITIONS_PATH);
        TRY(props_status(&out->options_before, err));
        TRY(config_replace(env, table, err));
    }

    TRY(store_remove_tree(env->store, MDT_ROOT, env->mem, err));
    TRY(reformat_definitions(env, index_definitions_path(&locked->state->config.props), next, err));
    return locked_table_refresh(locked, false, err);
}

static parka_status stop_asking(const tbl_env *env, const properties *before, parka_error *err) {
    arena a = {.mem = env->mem};
    tbl_config stored;
    parka_status rc = config_load(env, &a, &stored, err);
    for (const parka_option *option = before->at; !rc && option < before->at + before->count; option++) {
        if (*option->value) props_set(&stored.props, option->key, option->value);
        else props_remove(&stored.props, option->key);
    }
    if (!rc) rc = config_replace(env, &stored.props, err);
    arena_clear(&a);
    return rc;
}

parka_status metadata_table_bring_back(locked_table *locked, const dropped_metadata *dropped, parka_error *err) {
    if (!dropped->indexes) return mdt_build_wanted(locked, err);

    /* Spark uses column statistics only together with partition statistics, which version 6 did not have. */
    mdt_indexes wanted = dropped->indexes;
    if (wanted & MDT_BIT(MDT_COLUMN_STATS)) wanted |= MDT_BIT(MDT_PARTITION_STATS);
    TRY(mdt_build_indexes(locked, wanted, NULL, err));
    return dropped->options_before.count ? stop_asking(locked->state->env, &dropped->options_before, err) : PARKA_OK;
}
