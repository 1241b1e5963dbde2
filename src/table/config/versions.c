#include "table/config/versions.h"

#include <strings.h>

#include "table/config/features.h"
#include "table/config/shared_settings.h"
#include "table/timeline/layout.h"

#define MODELS "org.apache.hudi.common.model."
#define LATEST_WINS MODELS "OverwriteWithLatestAvroPayload"
#define GREATEST_WINS MODELS "DefaultHoodieRecordPayload"
#define KEYGENS "org.apache.hudi.keygen."
#define WRITE_VERSION "hoodie.write.table.version"

/* A NULL value removes the property. */
static void put(properties *props, const char *key, const char *value) {
    if (value) props_set(props, key, value);
    else props_remove(props, key);
}

static void put_list(properties *props, const char *key, text_list list) {
    buf text = {.mem = props->a->mem};
    for (size_t i = 0; i < list.count; i++) buf_printf(&text, "%s%s", i ? "," : "", list.at[i]);
    if (list.count) props_set(props, key, arena_adopt(props->a, &text));
}

static void put_number(properties *props, const char *key, long number) {
    props_set(props, key, arena_printf(props->a, "%ld", number));
}

/* ---- Merging ---- */

/* Whether a merge mode alone says all that the class does. */
static bool is_plain(const char *payload) {
    return !strcmp(payload, LATEST_WINS) || !strcmp(payload, GREATEST_WINS) ||
           !strcmp(payload, MODELS "EventTimeAvroPayload");
}

static bool goes_by_event_time(const tbl_config *now) {
    return now->event_time || !strcasecmp(text_or(props_get(&now->props, PROP_MERGE_MODE), ""), "EVENT_TIME_ORDERING");
}

/* The class that stands for the table's way of merging. */
static const char *choose_payload(const tbl_config *now) {
    const char *stored = text_or(props_get(&now->props, PROP_PAYLOAD), props_get(&now->props, PROP_LEGACY_PAYLOAD));
    bool by_event = goes_by_event_time(now);
    if (stored && !is_plain(stored)) return stored;
    if (now->partial == PARTIAL_IGNORE_DEFAULTS)
        return by_event ? MODELS "PartialUpdateAvroPayload" : MODELS "OverwriteNonDefaultsWithLatestAvroPayload";
    if (stored && text_equal(stored, LATEST_WINS) != by_event) return stored;
    return by_event ? GREATEST_WINS : LATEST_WINS;
}

static void remove_merging(properties *props) {
    static const char *const keys[] = {PROP_PAYLOAD,         PROP_LEGACY_PAYLOAD,   PROP_MERGE_MODE,
                                       PROP_STRATEGY,        PROP_OLD_STRATEGY,     PROP_PARTIAL_MODE,
                                       PROP_ORDERING_FIELDS, PROP_PRECOMBINE_FIELD, PROP_DELETE_FIELD,
                                       PROP_DELETE_MARKER,   PROP_UNAVAILABLE_VALUE};
    for (size_t i = 0; i < COUNT_OF(keys); i++) props_remove(props, keys[i]);
}

static void put_mode(const tbl_config *now, bool with_strategy, properties *props) {
    bool by_event = goes_by_event_time(now);
    props_set(props, PROP_MERGE_MODE, by_event ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING");
    if (with_strategy) props_set(props, PROP_STRATEGY, by_event ? STRATEGY_EVENT_TIME : STRATEGY_COMMIT_TIME);
}

static void put_merging_of_9(const tbl_config *now, const char *payload, properties *props) {
    put_mode(now, !is_plain(payload), props);
    props_set(props, PROP_LEGACY_PAYLOAD, payload);
    put_list(props, PROP_ORDERING_FIELDS, now->ordering_fields);

    bool fills = now->partial == PARTIAL_FILL_UNAVAILABLE;
    if (now->partial) props_set(props, PROP_PARTIAL_MODE, fills ? "FILL_UNAVAILABLE" : "IGNORE_DEFAULTS");
    put(props, PROP_UNAVAILABLE_VALUE, fills ? now->unavailable_value : NULL);
    put(props, PROP_DELETE_FIELD, now->delete_field);
    put(props, PROP_DELETE_MARKER, now->delete_field ? now->delete_marker : NULL);
}

static parka_status put_older_merging(const tbl_config *now, int version, const char *payload, properties *props,
                                      parka_error *err) {
    bool is_mysql = text_ends(payload, ".MySqlDebeziumAvroPayload");
    if (now->ordering_fields.count > 1 && !is_mysql)
        return err_set(err, PARKA_UNSUPPORTED, "the table has several ordering fields, which need table version 9");

    props_set(props, PROP_PAYLOAD, payload);
    if (is_mysql) props_set(props, PROP_PRECOMBINE_FIELD, "_event_seq");
    else put_list(props, PROP_PRECOMBINE_FIELD, now->ordering_fields);

    if (version == 8 && is_plain(payload)) put_mode(now, true, props);
    if (version == 8 && !is_plain(payload)) {
        props_set(props, PROP_MERGE_MODE, "CUSTOM");
        props_set(props, PROP_STRATEGY, STRATEGY_PAYLOAD);
    }
    return PARKA_OK;
}

static bool same_lists(text_list a, text_list b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++) {
        if (strcmp(a.at[i], b.at[i]) != 0) return false;
    }
    return a.count == b.count;
}

parka_status version_check_meaning(const tbl_config *now, const tbl_config *next, parka_error *err) {
    bool same_ordering = now->event_time == next->event_time && same_lists(now->ordering_fields, next->ordering_fields);
    bool same_partial = now->partial == next->partial && (now->partial != PARTIAL_FILL_UNAVAILABLE ||
                                                          text_equal(now->unavailable_value, next->unavailable_value));
    bool same_marker =
        (!now->delete_field && !next->delete_field) ||
        (text_equal(now->delete_field, next->delete_field) && text_equal(now->delete_marker, next->delete_marker));
    if (same_ordering && same_partial && same_marker) return PARKA_OK;

    const char *lost = !same_ordering ? "ordering of rows" : !same_partial ? "partial update mode" : "delete marker";
    return err_set(err, PARKA_UNSUPPORTED, "table version %d has no way to state this table's %s", next->version, lost);
}

/* ---- Keys ---- */

/* Version 6 names a class, and later versions a type. An upgrade keeps the class too. */
static void put_key_generator(const tbl_config *now, int version, properties *props) {
    static const parka_option classes[] = {
        {"SIMPLE", KEYGENS "SimpleKeyGenerator"},
        {"SIMPLE_AVRO", KEYGENS "SimpleAvroKeyGenerator"},
        {"COMPLEX", KEYGENS "ComplexKeyGenerator"},
        {"COMPLEX_AVRO", KEYGENS "ComplexAvroKeyGenerator"},
        {"TIMESTAMP", KEYGENS "TimestampBasedKeyGenerator"},
        {"TIMESTAMP_AVRO", KEYGENS "TimestampBasedAvroKeyGenerator"},
        {"CUSTOM", KEYGENS "CustomKeyGenerator"},
        {"CUSTOM_AVRO", KEYGENS "CustomAvroKeyGenerator"},
        {"NON_PARTITION", KEYGENS "NonpartitionedKeyGenerator"},
        {"NON_PARTITION_AVRO", KEYGENS "NonpartitionedAvroKeyGenerator"},
    };
    for (const parka_option *known = classes; known < classes + COUNT_OF(classes); known++) {
        if (!text_equal(now->keygen_name, known->key) && !text_equal(now->keygen_name, known->value + strlen(KEYGENS)))
            continue;
        if (version == 6) props_set(props, PROP_KEYGEN_CLASS, known->value);
        put(props, PROP_KEYGEN, version == 6 ? NULL : known->key);
    }

    /* From version 8 on, the custom generator's fields have their types, which before only a writer's options had. */
    if (!text_equal(now->keygen_type, "CUSTOM")) return;
    if (version == 6) put_list(props, PROP_PARTITION_FIELDS, now->partition_fields);
    else put(props, PROP_PARTITION_FIELDS, props_get(&now->props, PROP_PARTITION_FIELDS));
}

/* ---- The whole ---- */

static void put_layout(const tbl_config *now, int version, properties *props) {
    int layout = version == 6 ? 1 : 2;
    put_number(props, PROP_LAYOUT, layout);
    if (layout == now->timeline_layout) return;

    put_number(props, PROP_LAYOUT_MOVES,
               strtol(text_or(props_get(props, PROP_LAYOUT_MOVES), "0"), NULL, 10) % INT32_MAX + 1);
    if (layout == 1) props_set(props, PROP_ARCHIVE_FOLDER, tl_layout_old_archive_name(props));
    if (layout == 2 && !props_get(props, PROP_TIMELINE_PATH)) props_set(props, PROP_TIMELINE_PATH, "timeline");
}

parka_status version_reformat(const tbl_config *now, int version, properties *props, parka_error *err) {
    const char *initial = props_get(props, PROP_INITIAL_VERSION), *payload = choose_payload(now);
    long oldest = MIN(initial ? strtol(initial, NULL, 10) : now->version, version);
    put_number(props, PROP_VERSION, version);
    if (props_get(props, WRITE_VERSION)) put_number(props, WRITE_VERSION, version);
    if (version == 6) props_remove(props, PROP_INITIAL_VERSION);
    else put_number(props, PROP_INITIAL_VERSION, oldest);
    if (version < 9) props_remove(props, "hoodie.table.format");

    remove_merging(props);
    if (version == 9) put_merging_of_9(now, payload, props);
    else TRY(put_older_merging(now, version, payload, props, err));

    put_key_generator(now, version, props);
    put_layout(now, version, props);
    shared_settings_follow_version(props);
    return props_status(props, err);
}
