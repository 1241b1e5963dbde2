#include "table/config/config.h"

#include "table/config/index_definitions.h"

#include <libdeflate.h>
#include <strings.h>

#include "table/config/features.h"

uint32_t config_checksum(const properties *props) {
    const char *parts[] = {text_or(props_get(props, PROP_DATABASE), ""), ".", text_or(props_get(props, PROP_NAME), "")};
    uint32_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) sum = libdeflate_crc32(sum, parts[i], strlen(parts[i]));
    return sum;
}

static const char *get_either(const properties *props, const char *key, const char *older_key) {
    return text_or(props_get(props, key), props_get(props, older_key));
}

static bool equals_ignoring_case(const char *text, const char *word) { return text && !strcasecmp(text, word); }

/* The name of one of Hudi's own classes without its package, which was Uber's before 0.5; or the whole name of anyone
 * else's. */
static const char *short_class(const char *name) {
    bool is_hudis = name && (text_starts(name, "org.apache.hudi.") || text_starts(name, "com.uber.hoodie."));
    return is_hudis ? strrchr(name, '.') + 1 : name;
}

parka_status config_refuse_version(const char *version, parka_error *err) {
    return err_set(
        err, PARKA_UNSUPPORTED,
        "table version %.20s is not supported; parka reads 0 to 9. To keep a table at 9, give Hudi's writers "
        "hoodie.write.table.version=9 and hoodie.write.auto.upgrade=false. To take one back, run CALL "
        "downgrade_table(table => 'NAME', to_version => 'NINE') in the release that upgraded it",
        version);
}

parka_status config_place_timeline(tbl_config *config, const char *old_archive, arena *a, parka_error *err) {
    const properties *props = &config->props;
    if (tbl_has_timeline_folder(config)) {
        const char *history = text_or(props_get(props, "hoodie.timeline.history.path"), "history");
        config->timeline_folder = store_join(a, ".hoodie", text_or(props_get(props, PROP_TIMELINE_PATH), "timeline"));
        config->history_folder = store_join(a, config->timeline_folder, history);
    } else {
        config->timeline_folder = ".hoodie";
        config->history_folder = store_join(a, ".hoodie", old_archive);
    }

    if (!config->history_folder) return err_memory(err);
    if (store_key_is_safe(config->history_folder)) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "the path '%s' leaves the table", config->history_folder);
}

static parka_status interpret_layout(tbl_config *config, parka_error *err) {
    const properties *props = &config->props;
    config->name = text_or(props_get(props, PROP_NAME), "table");
    const char *version = text_or(props_get(props, PROP_VERSION), "0"); /* Hudi records it since 0.6. */
    config->version = (int)MIN(strtol(version, NULL, 10), CONFIG_NEWEST_VERSION + 1);
    if (!text_digits(version) || config->version > CONFIG_NEWEST_VERSION) return config_refuse_version(version, err);

    const char *type = text_or(props_get(props, PROP_TYPE), "COPY_ON_WRITE");
    config->mor = equals_ignoring_case(type, "MERGE_ON_READ");
    if (!config->mor && !equals_ignoring_case(type, "COPY_ON_WRITE"))
        return err_set(err, PARKA_CORRUPT, "unknown table type %s", type);

    const char *format = text_or(props_get(props, "hoodie.table.base.file.format"), "PARQUET");
    if (!equals_ignoring_case(format, "PARQUET")) {
        const char *name = equals_ignoring_case(format, "LANCE") ? "Lance" : format;
        return err_set(err, PARKA_UNSUPPORTED, "%s base files are not supported (the table's format is %s)", name,
                       format);
    }

    format = text_or(props_get(props, "hoodie.table.format"), "native");
    if (!equals_ignoring_case(format, "native"))
        return err_set(err, PARKA_UNSUPPORTED, "the table format %s is not supported", format);
    if (props_get(props, "hoodie.bootstrap.base.path"))
        return err_set(err, PARKA_UNSUPPORTED, "bootstrap tables are not supported");

    const char *layout = props_get(props, PROP_LAYOUT);
    bool is_layout_2 = layout ? text_equal(layout, "2") : config->version >= 8;
    config->timeline_layout = is_layout_2 ? 2 : 1;
    config->no_empty_commits = props_get(props, PROP_CREATOR);
    config->utc = equals_ignoring_case(props_get(props, PROP_TIMEZONE), "UTC");
    config->zone.local = !config->utc;
    return config_place_timeline(config, text_or(props_get(props, PROP_ARCHIVE_FOLDER), "archived"), props->a, err);
}

static void interpret_keygen(tbl_config *config) {
    static const struct {
        const char *type, *class_name;
        keygen_kind kind;
    } known[] = {
        {"SIMPLE", "Simple", KEYGEN_SIMPLE},
        {"COMPLEX", "Complex", KEYGEN_COMPLEX},
        {"NON_PARTITION", "Nonpartitioned", KEYGEN_SIMPLE},
        {"TIMESTAMP", "TimestampBased", KEYGEN_SIMPLE},
        {"CUSTOM", "Custom", KEYGEN_SIMPLE},
    };
    const char *type = props_get(&config->props, PROP_KEYGEN);
    const char *class_name = short_class(props_get(&config->props, PROP_KEYGEN_CLASS));
    config->keygen_name = text_or(class_name, type);
    config->keygen = KEYGEN_FOREIGN;
    for (size_t i = 0; config->keygen_name && i < COUNT_OF(known); i++) {
        if (!text_starts(config->keygen_name, class_name ? known[i].class_name : known[i].type)) continue;
        config->keygen = known[i].kind;
        config->keygen_type = known[i].type;
    }

    if (!config->keygen_name && tbl_records_key_fields(config)) { /* Spark infers it from the fields, and so do we. */
        config->keygen = config->partition_fields.count > 1 ? KEYGEN_COMPLEX : KEYGEN_SIMPLE;
    }
    config->keygen_name = text_or(config->keygen_name, "(not recorded)");
}

/* Settings that we cannot follow stop only writes, so the reason is kept for then. */
static parka_status load_time_path(tbl_config *config, parka_error *err) {
    parka_error why;
    parka_status rc = time_path_load(&config->props, &config->time_path, &why);
    if (rc == PARKA_UNSUPPORTED && (config->why_unformattable = arena_strdup(config->props.a, why.message)))
        return PARKA_OK;
    return rc ? err_memory(err) : PARKA_OK;
}

static parka_status interpret_paths(tbl_config *config, parka_error *err) {
    bool all_timed = !strncasecmp(config->keygen_name, "timestamp", strlen("timestamp"));
    bool custom = !strncasecmp(config->keygen_name, "custom", strlen("custom"));
    for (size_t i = 0; i < config->partition_fields.count; i++) { /* The custom generator's are `name:TYPE`. */
        const char *field = config->partition_fields.at[i], *colon = strchr(field, ':');
        if ((all_timed || (colon && !equals_ignoring_case(colon + 1, "SIMPLE"))) && i < 64)
            config->timed_fields |= UINT64_C(1) << i;
        if (custom && !colon)
            config->why_unformattable =
                "the table does not record the types of its custom key generator's fields; give them as Spark was "
                "given them, such as hoodie.datasource.write.partitionpath.field=city:SIMPLE,day:TIMESTAMP";
        if (colon && !(config->partition_fields.at[i] = arena_strndup(config->props.a, field, (size_t)(colon - field))))
            return err_memory(err);
    }

    config->slashes_in_dates = props_flag(&config->props, PROP_SLASHED_DATES, false);
    config->plain_partitions = config->keygen != KEYGEN_FOREIGN && !config->timed_fields && !config->slashes_in_dates &&
                               !config->why_unformattable;
    config->slashes_in_dates &= custom || config->partition_fields.count == 1;
    return config->timed_fields ? load_time_path(config, err) : PARKA_OK;
}

static parka_status interpret_keys(tbl_config *config, parka_error *err) {
    const properties *props = &config->props;
    TRY(text_split(props->a, props_get(props, PROP_KEY_FIELDS), &config->key_fields, err));
    TRY(text_split(props->a, props_get(props, PROP_PARTITION_FIELDS), &config->partition_fields, err));
    interpret_keygen(config);
    TRY(interpret_paths(config, err));
    config->hive_style = props_flag(props, PROP_HIVE_STYLE, false);
    config->url_encode = props_flag(props, PROP_URL_ENCODE, false);
    config->drops_partition_columns = props_flag(props, "hoodie.datasource.write.drop.partition.columns", false);
    config->has_meta_columns = props_flag(props, "hoodie.populate.meta.fields", true);
    return PARKA_OK;
}

/* Before version 9, a Java class stood for these settings. */
static parka_status interpret_payload(tbl_config *config, const char *name, const char **ordering, parka_error *err) {
    static const struct {
        const char *name;
        bool event_time;
        partial_mode partial;
        const char *ordering, *delete_field, *delete_marker;
    } known[] = {
        {.name = "DefaultHoodieRecordPayload", .event_time = true},
        {.name = "EventTimeAvroPayload", .event_time = true},
        {.name = "OverwriteWithLatestAvroPayload"},
        {.name = "PartialUpdateAvroPayload", .event_time = true, .partial = PARTIAL_IGNORE_DEFAULTS},
        {.name = "OverwriteNonDefaultsWithLatestAvroPayload", .partial = PARTIAL_IGNORE_DEFAULTS},
        {.name = "AWSDmsAvroPayload", .delete_field = "Op", .delete_marker = "D"},
        {"MySqlDebeziumAvroPayload", true, PARTIAL_NONE, "_event_bin_file,_event_pos", "_change_operation_type", "d"},
        {"PostgresDebeziumAvroPayload", true, PARTIAL_FILL_UNAVAILABLE, "_event_lsn", "_change_operation_type", "d"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!text_equal(short_class(name), known[i].name)) continue;
        config->event_time = known[i].event_time;
        config->partial = known[i].partial;
        config->unavailable_value = "__debezium_unavailable_value";
        config->delete_field = known[i].delete_field;
        config->delete_marker = known[i].delete_marker;
        *ordering = text_or(known[i].ordering, *ordering);
        return PARKA_OK;
    }
    return err_set(err, PARKA_UNSUPPORTED, "the custom Java payload class %s is not supported",
                   text_or(name, "(unnamed)"));
}

static parka_status interpret_mode(tbl_config *config, const char **ordering, parka_error *err) {
    const properties *props = &config->props;
    const char *mode = props_get(props, PROP_MERGE_MODE);
    const char *payload = get_either(props, PROP_PAYLOAD, PROP_LEGACY_PAYLOAD);
    const char *strategy = get_either(props, PROP_STRATEGY, PROP_OLD_STRATEGY);

    if (mode && !equals_ignoring_case(mode, "CUSTOM")) {
        config->event_time = equals_ignoring_case(mode, "EVENT_TIME_ORDERING");
        if (config->event_time || equals_ignoring_case(mode, "COMMIT_TIME_ORDERING")) return PARKA_OK;
        return err_set(err, PARKA_UNSUPPORTED, "the merge mode %s is not supported", mode);
    }

    bool by_commit = text_equal(strategy, STRATEGY_COMMIT_TIME);
    bool built_in = !strategy || by_commit || text_equal(strategy, STRATEGY_EVENT_TIME);
    if (!built_in && !text_equal(strategy, STRATEGY_PAYLOAD)) {
        return err_set(err, PARKA_UNSUPPORTED, "the custom Java merger %s is not supported", strategy);
    }

    if (payload) return interpret_payload(config, payload, ordering, err);
    if (mode) return err_set(err, PARKA_UNSUPPORTED, "the merge mode CUSTOM, a custom Java merger, is not supported");
    config->event_time = !by_commit;
    return PARKA_OK;
}

static parka_status interpret_merging(tbl_config *config, parka_error *err) {
    const properties *props = &config->props;
    const char *ordering = get_either(props, PROP_ORDERING_FIELDS, PROP_PRECOMBINE_FIELD);
    TRY(interpret_mode(config, &ordering, err));
    TRY(text_split(props->a, ordering, &config->ordering_fields, err));
    config->event_time &= config->ordering_fields.count > 0;

    const char *partial = props_get(props, PROP_PARTIAL_MODE);
    if (equals_ignoring_case(partial, "IGNORE_DEFAULTS")) config->partial = PARTIAL_IGNORE_DEFAULTS;
    else if (equals_ignoring_case(partial, "FILL_UNAVAILABLE")) config->partial = PARTIAL_FILL_UNAVAILABLE;
    else if (partial && !equals_ignoring_case(partial, "NONE") && !equals_ignoring_case(partial, "KEEP_VALUES"))
        return err_set(err, PARKA_UNSUPPORTED, "the partial update mode %s is not supported", partial);
    config->unavailable_value = text_or(props_get(props, PROP_UNAVAILABLE_VALUE), config->unavailable_value);
    config->delete_field = text_or(props_get(props, PROP_DELETE_FIELD), config->delete_field);
    config->delete_marker = text_or(props_get(props, PROP_DELETE_MARKER), config->delete_marker);
    config->upgraded_after = props_get(props, PROP_UPGRADED_AFTER);
    if (!config->delete_marker) config->delete_field = NULL;
    return PARKA_OK;
}

parka_status config_interpret(tbl_config *config, parka_error *err) {
    TRY(interpret_layout(config, err));
    TRY(interpret_keys(config, err));
    TRY(interpret_merging(config, err));
    const char *mode = props_get(&config->props, PROP_CDC_MODE);
    config->is_published = *text_or(props_get(&config->props, PROP_PUBLISH), "");
    config->cdc = props_flag(&config->props, PROP_CDC, false);
    if (equals_ignoring_case(mode, "DATA_BEFORE")) config->cdc_mode = CDC_BEFORE;
    if (equals_ignoring_case(mode, "OP_KEY_ONLY")) config->cdc_mode = CDC_KEY_ONLY;
    return PARKA_OK;
}

static parka_status load_file(const tbl_env *env, const char *key, properties *props, parka_error *err) {
    buf text = {.mem = env->mem};
    *props = (properties){.a = props->a};
    parka_status rc = store_read(env->store, key, &text, err);
    if (!rc && props_fail_check(buf_span(&text))) {
        rc = err_set(err, PARKA_CORRUPT,
                     "%s/%s does not match its checksum; if it was edited on purpose, delete its first line",
                     env->store->uri, key);
    }

    if (!rc) rc = props_parse(props, buf_span(&text), err);
    buf_clear(&text);
    if (rc) return rc;
    const char *sum = props_get(props, "hoodie.table.checksum");

    if (props_get(props, PROP_NAME) && (!sum || strtoull(sum, NULL, 10) == config_checksum(props))) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "%s/%s is damaged: %s", env->store->uri, key,
                   sum ? "its checksum is wrong" : "it has no table name");
}

static bool has_own_settings(const properties *props) {
    for (size_t i = 0; i < props->count; i++) {
        if (text_starts(props->at[i].key, "parka.")) return true;
    }
    return false;
}

static bool began_before_version_9(const properties *props) {
    return strtol(text_or(get_either(props, PROP_INITIAL_VERSION, PROP_VERSION), "0"), NULL, 10) < 9;
}

static bool may_have_been_dropped(const char *key) {
    static const char *const starts[] = {
        "parka.",           "hoodie.clean",         "hoodie.write.",   "hoodie.index.", "hoodie.bucket.",
        "hoodie.metadata.", "hoodie.record.index.", "hoodie.parquet.", PROP_TIMEZONE,   PROP_PAYLOAD};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts(key, starts[i])) return true;
    }
    return false;
}

/* Restores the settings that Spark's CREATE TABLE dropped (see CONFIG_COPY). That statement always stores a schema,
 * so a table without one is spared the read. */
static parka_status complete_from_copy(const tbl_env *env, tbl_config *config, parka_error *err) {
    properties *props = &config->props, copy = {.a = props->a};
    if (has_own_settings(props) || !began_before_version_9(props) || !props_get(props, PROP_CREATE_SCHEMA))
        return PARKA_OK;
    parka_status rc = load_file(env, CONFIG_COPY, &copy, err);
    if (rc) return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;

    for (const parka_option *kept = copy.at; kept < copy.at + copy.count; kept++) {
        if (may_have_been_dropped(kept->key) && !props_get(props, kept->key)) props_set(props, kept->key, kept->value);
    }
    config->was_completed_from_copy = true;
    return props_status(props, err);
}

parka_status config_load(const tbl_env *env, arena *a, tbl_config *out, parka_error *err) {
    *out = (tbl_config){.props.a = a};
    parka_status rc = load_file(env, CONFIG_FILE, &out->props, err);
    if (rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT) { /* Hudi keeps a backup while it replaces the file. */
        rc = load_file(env, CONFIG_FILE ".backup", &out->props, NULL);
        if (rc) rc = load_file(env, CONFIG_FILE, &out->props, err);
    }
    if (rc == PARKA_NOT_FOUND) return err_set(err, rc, "no Hudi table at %s: it has no " CONFIG_FILE, env->store->uri);
    if (rc) return rc;
    if (props_get(&out->props, PROP_ENDING))
        return err_set(err, PARKA_CONFLICT, "%s is being dropped or replaced", env->store->uri);
    TRY(complete_from_copy(env, out, err));
    TRY(index_definitions_complete(env, &out->props, err));
    rc = config_interpret(out, err);
    return rc == PARKA_CORRUPT ? err_wrap(err, rc, "%s/" CONFIG_FILE, env->store->uri) : rc;
}

static parka_status replace_file(const tbl_env *env, const char *key, const properties *props, parka_error *err) {
    buf text = {.mem = env->mem};
    TRY(props_status(props, err));
    props_print(props, &text);
    parka_status rc = buf_status(&text, err);
    if (!rc) rc = env->store->ops->replace(env->store, key, buf_span(&text), err);
    buf_clear(&text);
    return rc;
}

parka_status config_keep_copy(const tbl_env *env, const properties *props, parka_error *err) {
    return has_own_settings(props) && began_before_version_9(props) ? replace_file(env, CONFIG_COPY, props, err)
                                                                    : PARKA_OK;
}

/* The copy comes first: after a failure in between, the next write finds the change still to be made. */
parka_status config_replace(const tbl_env *env, const properties *props, parka_error *err) {
    TRY(config_keep_copy(env, props, err));
    return replace_file(env, CONFIG_FILE, props, err);
}

parka_status config_check_writable(const tbl_config *config, parka_error *err) {
    if (config->version < 6 || config->version == 7) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "table version %d is read-only: parka writes versions 6, 8 and 9, and never upgrades an older "
                       "table; a write from Spark with Hudi 0.14 or later does",
                       config->version);
    }

    if (config->keygen == KEYGEN_FOREIGN) {
        return err_set(err, PARKA_UNSUPPORTED, "writing with the key generator %s is not supported",
                       config->keygen_name);
    }

    if (config->why_unformattable) return err_set(err, PARKA_UNSUPPORTED, "%s", config->why_unformattable);
    const char *feature = NULL;
    if (config->cdc && !config->has_meta_columns) feature = "change data capture and no meta columns";
    if (config->cdc && config->drops_partition_columns) feature = "change data capture and dropped partition columns";
    if (!config->plain_partitions && config->drops_partition_columns)
        feature = "time-based paths and dropped partition columns";
    return feature ? err_set(err, PARKA_UNSUPPORTED, "writing to a table with %s is not supported", feature) : PARKA_OK;
}
