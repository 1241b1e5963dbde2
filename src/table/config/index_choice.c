#include "table/config/index_choice.h"

#include "table/config/options.h"
#include "table/config/shared_settings.h"

#define DEFAULT_INDEX "GLOBAL_SIMPLE"
#define DEFAULT_BUCKETS 256
#define MOST_BUCKETS 100000

static bool take_field(const char **fields, span *name) {
    *fields += strspn(*fields, ", ");
    *name = (span){(const uint8_t *)*fields, strcspn(*fields, ", ")};
    *fields += name->size;
    return name->size;
}

bool index_fields_have(const char *fields, span name) {
    for (span field; take_field(&fields, &field);) {
        if (span_equal(field, name)) return true;
    }
    return false;
}

static bool fields_within(const char *some, const char *all) {
    for (span field; take_field(&some, &field);) {
        if (!index_fields_have(all, field)) return false;
    }
    return true;
}

static parka_status check_buckets(const tbl_index *index, const char *key_fields, parka_error *err) {
    if (!index->buckets || index->buckets > MOST_BUCKETS)
        return err_set(err, PARKA_UNSUPPORTED, OPTION_BUCKETS " has to be from 1 to %d", MOST_BUCKETS);
    if (fields_within(index->hash_fields, key_fields)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, OPTION_HASH_FIELDS " is '%s', which is not part of the record key '%s'",
                   index->hash_fields, key_fields);
}

static parka_status interpret(const properties *options, const tbl_config *config, tbl_index *out, parka_error *err) {
    const char *key_fields = props_get(&config->props, PROP_KEY_FIELDS);
    const char *count = options_setting(options, config, OPTION_BUCKETS);
    const char *type = text_or(options_setting(options, config, OPTION_INDEX_TYPE), count ? "BUCKET" : NULL);
    bool asks_for_buckets = props_get(options, OPTION_BUCKETS) && !props_get(options, OPTION_INDEX_TYPE);

    if (asks_for_buckets && text_equal(type, DEFAULT_INDEX)) type = "BUCKET";
    *out = (tbl_index){.type = type};

    if (!type) return PARKA_OK;
    if (index_type_is_global_record(type)) out->kind = INDEX_RECORD;
    if (text_equal(type, "BUCKET")) out->kind = INDEX_BUCKET;
    out->global = out->kind == INDEX_RECORD || text_starts(type, "GLOBAL");
    if (!key_fields && (out->global || out->kind == INDEX_BUCKET || text_equal(type, PARTITIONED_RECORD_INDEX)))
        return err_set(err, PARKA_BAD_INPUT, "the index %s needs a record key, and the table has none", type);

    if (out->kind != INDEX_BUCKET) return PARKA_OK;
    out->buckets = count ? (uint32_t)MIN(strtoull(count, NULL, 10), UINT32_MAX) : DEFAULT_BUCKETS;
    out->buckets_given = count;
    out->hash_fields = text_or(options_setting(options, config, OPTION_HASH_FIELDS), key_fields);
    return check_buckets(out, key_fields, err);
}

parka_status index_choice_settle(const properties *options, const tbl_config *config, tbl_index *out,
                                 parka_error *err) {
    static const properties none;
    tbl_index stored;
    TRY(interpret(&none, config, &stored, err));
    TRY(interpret(options ? options : &none, config, out, err));
    out->is_new = out->type && !text_equal(out->type, stored.type);

    bool has_same_buckets = stored.kind == INDEX_BUCKET && out->buckets == stored.buckets &&
                            fields_within(out->hash_fields, stored.hash_fields) &&
                            fields_within(stored.hash_fields, out->hash_fields);
    if (stored.kind != INDEX_BUCKET || has_same_buckets) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the table has a bucket index of %u buckets on '%s', and that cannot change",
                   stored.buckets, stored.hash_fields);
}

bool index_key_spans_partitions(text_list key_fields, text_list partition_fields) {
    for (size_t i = 0; key_fields.count && i < partition_fields.count; i++) {
        if (!text_list_has(key_fields, partition_fields.at[i])) return true;
    }
    return false;
}

parka_status index_choice_set_default(properties *props, parka_error *err) {
    bool is_chosen = props_get(props, OPTIONS_STORED_PREFIX OPTION_INDEX_TYPE) ||
                     props_get(props, OPTIONS_STORED_PREFIX OPTION_BUCKETS);
    if (is_chosen) return PARKA_OK;

    text_list key_fields, partition_fields;
    TRY(text_split(props->a, props_get(props, PROP_KEY_FIELDS), &key_fields, err));
    TRY(text_split(props->a, props_get(props, PROP_PARTITION_FIELDS), &partition_fields, err));
    if (index_key_spans_partitions(key_fields, partition_fields))
        props_set(props, OPTIONS_STORED_PREFIX OPTION_INDEX_TYPE, DEFAULT_INDEX);
    return props_status(props, err);
}

parka_status index_choice_remember(const tbl_env *env, const tbl_index *index, parka_error *err) {
    arena a = {.mem = env->mem};
    tbl_config config;
    properties *props = &config.props;
    parka_status rc;

    TRY_DONE(config_load(env, &a, &config, err));
    props_set(props, OPTIONS_STORED_PREFIX OPTION_INDEX_TYPE, index->type);
    if (index->kind == INDEX_BUCKET) {
        props_set(props, OPTIONS_STORED_PREFIX OPTION_BUCKETS, arena_printf(&a, "%u", index->buckets));
        props_set(props, OPTIONS_STORED_PREFIX OPTION_HASH_FIELDS, index->hash_fields);
    }

    shared_settings_add(props, env->store);
    rc = config_replace(env, props, err);

done:
    arena_clear(&a);
    return rc;
}
