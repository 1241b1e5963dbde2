#include "table/inherit.h"

#include "column/batch.h"
#include "table/config/options.h"
#include "table/config/shared_settings.h"
#include "table/constraints.h"

/* An empty value counts, since that is how a clone is told to have no key or no partitions. */
static bool is_given(const properties *options, const char *key) {
    for (size_t i = 0; i < options->count; i++) {
        if (text_equal(options->at[i].key, key)) return true;
    }
    return false;
}

/* A stored value that parka cannot create a table with is left to its default. */
static parka_status take(properties *options, const char *key, const char *value, parka_error *err) {
    if (!value || is_given(options, key)) return PARKA_OK;
    return options_add(options, key, value, NULL) == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
}

static parka_status take_property(const tbl_config *old, properties *options, const char *key, parka_error *err) {
    return take(options, key, props_get(&old->props, key), err);
}

static parka_status take_fields(properties *options, const char *key, text_list fields, parka_error *err) {
    buf text = {.mem = options->a->mem};
    for (size_t i = 0; i < fields.count; i++) buf_printf(&text, "%s%s", i ? "," : "", fields.at[i]);
    parka_status rc = fields.count ? take(options, key, buf_text(&text), err) : PARKA_OK;
    if (!rc) rc = buf_status(&text, err);
    buf_clear(&text);
    return rc;
}

static bool chooses_index(const char *key) {
    return text_equal(key, OPTION_INDEX_TYPE) || text_starts(key, "hoodie.bucket.") ||
           strstr(key, "record.level.index") || text_equal(key, OPTION_CONCURRENCY);
}

static bool is_of_cleaning(const char *key) {
    return text_starts(key, "hoodie.clean.") && !text_ends(key, "automatic");
}

static bool gives_any(const properties *options, bool (*is_of_kind)(const char *key)) {
    for (size_t i = 0; i < options->count; i++) {
        if (is_of_kind(options->at[i].key)) return true;
    }
    return false;
}

/* The options of an index, like those of a cleaning policy, make sense only together. */
static parka_status take_stored_options(const tbl_config *old, bool of_index, properties *options, parka_error *err) {
    bool has_policy = gives_any(options, is_of_cleaning);
    for (size_t i = 0; i < old->props.count; i++) {
        if (!text_starts(old->props.at[i].key, OPTIONS_STORED_PREFIX)) continue;
        const char *key = old->props.at[i].key + strlen(OPTIONS_STORED_PREFIX);
        if (chooses_index(key) != of_index || (has_policy && is_of_cleaning(key))) continue;
        TRY(take(options, key, options_setting(&(properties){0}, old, key), err));
    }
    return PARKA_OK;
}

parka_status inherit_index(const tbl_config *old, properties *options, parka_error *err) {
    if (gives_any(options, chooses_index)) return PARKA_OK;
    TRY(take_stored_options(old, true, options, err));

    /* Spark's default lets two partitions have one key, and parka's does not. */
    if (is_given(options, OPTION_BUCKETS) || !index_key_spans_partitions(old->key_fields, old->partition_fields))
        return PARKA_OK;
    return take(options, OPTION_INDEX_TYPE, text_or(options_setting(options, old, OPTION_INDEX_TYPE), "SIMPLE"), err);
}

parka_status inherit_layout(const tbl_config *old, properties *options, parka_error *err) {
    bool keeps_key = !is_given(options, PROP_KEY_FIELDS), keeps_partitions = !is_given(options, PROP_PARTITION_FIELDS);
    bool is_keyed = keeps_key ? old->key_fields.count : props_get(options, PROP_KEY_FIELDS) != NULL;
    if (keeps_partitions && old->timed_fields)
        return err_set(err, PARKA_UNSUPPORTED,
                       "making a table with the timestamp key generator is not supported; give another partitioning");

    if (is_keyed && !is_given(options, PROP_ORDERING_FIELDS)) {
        TRY(take_fields(options, PROP_ORDERING_FIELDS, old->ordering_fields, err));
        TRY(take(options, PROP_MERGE_MODE, old->event_time ? NULL : "COMMIT_TIME_ORDERING", err));
    }
    TRY(take_fields(options, PROP_KEY_FIELDS, old->key_fields, err));
    TRY(take_fields(options, PROP_PARTITION_FIELDS, old->partition_fields, err));
    TRY(take(options, PROP_TYPE, old->mor ? "MERGE_ON_READ" : "COPY_ON_WRITE", err));
    if (is_keyed && old->partial == PARTIAL_IGNORE_DEFAULTS)
        TRY(take(options, PROP_PARTIAL_MODE, "IGNORE_DEFAULTS", err));
    if (old->cdc) TRY(take_property(old, options, PROP_CDC, err));
    if (old->cdc) TRY(take_property(old, options, PROP_CDC_MODE, err));

    if (keeps_partitions && old->slashes_in_dates) TRY(take_property(old, options, PROP_SLASHED_DATES, err));
    return keeps_key && keeps_partitions ? inherit_index(old, options, err) : PARKA_OK;
}

parka_status inherit_settings(const tbl_config *old, properties *options, parka_error *err) {
    /* Only version 9 has these, so they outrank an older one. */
    bool needs_newest =
        props_get(options, PROP_PARTIAL_MODE) || strchr(text_or(props_get(options, PROP_ORDERING_FIELDS), ""), ',');
    if (!needs_newest) TRY(take_property(old, options, PROP_VERSION, err));
    TRY(take_property(old, options, PROP_HIVE_STYLE, err));
    return take_stored_options(old, false, options, err);
}

static parka_status has_same_fields(const properties *options, const char *key, text_list old_paths,
                                    const col_field *old_columns, const col_field *new_columns, bool *same,
                                    parka_error *err) {
    text_list paths;
    TRY(text_split(options->a, props_get(options, key), &paths, err));
    *same &= paths.count == old_paths.count;
    for (size_t i = 0; *same && i < paths.count; i++) {
        const col_field *old = col_field_at_path(old_columns, old_paths.at[i], NULL);
        const col_field *now = col_field_at_path(new_columns, paths.at[i], NULL);
        *same = old && now && now == col_field_at_path(new_columns, old_paths.at[i], NULL) &&
                text_equal(old->name, now->name) &&
                (now->untyped || (col_same_type(old, now) && old->uuid == now->uuid));
    }
    return PARKA_OK;
}

parka_status inherit_is_same_layout(const tbl_config *old, const properties *options, const col_field *old_columns,
                                    const col_field *new_columns, bool *out, parka_error *err) {
    bool goes_by_event_time = props_get(options, PROP_ORDERING_FIELDS) &&
                              !text_equal(props_get(options, PROP_MERGE_MODE), "COMMIT_TIME_ORDERING");
    *out = old->mor == text_equal(props_get(options, PROP_TYPE), "MERGE_ON_READ") &&
           old->cdc == props_flag(options, PROP_CDC, false) && old->event_time == goes_by_event_time &&
           !old->partial == !props_get(options, PROP_PARTIAL_MODE) && !old->delete_field && !old->timed_fields;
    TRY(has_same_fields(options, PROP_KEY_FIELDS, old->key_fields, old_columns, new_columns, out, err));
    TRY(has_same_fields(options, PROP_PARTITION_FIELDS, old->partition_fields, old_columns, new_columns, out, err));
    TRY(has_same_fields(options, PROP_ORDERING_FIELDS, old->ordering_fields, old_columns, new_columns, out, err));

    /* Whatever else is fixed at creation, such as the version or the buckets, counts only if it is given. */
    properties rest = {.a = options->a};
    for (size_t i = 0; i < options->count; i++) {
        const char *key = options->at[i].key;
        if (!constraint_is_property(key) && !text_ends(key, ".fields")) props_set(&rest, key, options->at[i].value);
    }
    TRY(props_status(&rest, err));

    tbl_index stored, wanted;
    parka_status rc = options_check(&rest, old, false, NULL);
    if (!rc) rc = index_choice_settle(NULL, old, &stored, NULL);
    if (!rc) rc = index_choice_settle(&rest, old, &wanted, NULL);
    *out = *out && !rc && stored.buckets == wanted.buckets;
    return rc == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
}
