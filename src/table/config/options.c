#include "table/config/options.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "column/batch.h"
#include "format/avro/schema.h"
#include "table/config/features.h"
#include "table/config/index_definitions.h"
#include "table/config/shared_settings.h"
#include "table/constraints.h"
#include "table/timeline/time/writer_zone.h"
#include "util/message/nearest.h"

#define MAX_FILE_SIZE "hoodie.parquet.max.file.size"
#define PAGE_SIZE_BYTES "hoodie.parquet.page.size"
#define CODEC "hoodie.parquet.compression.codec"
#define ENCODINGS "parka.parquet.encodings"
#define LOG_FORMAT "hoodie.logfile.data.block.format"
#define PARTIAL_LOGS "parka.partial.logs"
#define NULL_FOR_MISSING "hoodie.write.set.null.for.missing.columns"
#define RETRIES "hoodie.write.num.retries.on.conflict.failures"
#define COMPACT_INLINE "hoodie.compact.inline"
#define TRIGGER "hoodie.compact.inline.trigger.strategy"
#define TRIGGER_COMMITS "hoodie.compact.inline.max.delta.commits"
#define TRIGGER_SECONDS "hoodie.compact.inline.max.delta.seconds"
#define TRIGGER_RECORDS "hoodie.compact.inline.max.delta.records"
#define COMPACT_LOGS_INLINE "hoodie.log.compaction.inline"
#define CLUSTER_INLINE "hoodie.clustering.inline"
#define RETAINED_COMMITS "hoodie.clean.commits.retained"
#define RETAINED_VERSIONS "hoodie.clean.fileversions.retained"
#define RETAINED_HOURS "hoodie.clean.hours.retained"
#define RETAINED_BYTES "parka.clean.bytes.retained"
#define ARCHIVE_AUTOMATIC "hoodie.archive.automatic"
#define KEEP_MIN "hoodie.keep.min.commits"
#define KEEP_MAX "hoodie.keep.max.commits"

#define RECORD_INDEX_GROUPS "hoodie.metadata.global.record.level.index.min.filegroup.count"
#define METADATA_COMMITS "hoodie.metadata.compact.max.delta.commits"

typedef enum { TEXT, CHOICE, NUMBER, POSITIVE, SIZE, CODEC_NAME, ZONE_NAME } option_type;

typedef struct {
    const char *key, *alias;
    bool fixed; /* Part of the table's definition, not a writer's choice. */
    option_type type;
    const char *choices;  /* Each followed by a space. */
    const char *fallback; /* What a table without the property means. */
} option_spec;

#define FLAG CHOICE, "true false ", "false"
#define TIME_PATH(name) {TIME_PATH_PREFIX name, TIME_PATH_OLD_PREFIX name, true, TEXT, NULL, ""}

static const option_spec specs[] = {
    {PROP_NAME, "hoodie.datasource.write.table.name", true, TEXT, NULL, ""},
    {PROP_DATABASE, NULL, true, TEXT, NULL, ""},
    {PROP_VERSION, "hoodie.write.table.version", true, CHOICE, "6 8 9 ", ""},
    {PROP_TYPE, "hoodie.datasource.write.table.type", true, CHOICE, "COPY_ON_WRITE MERGE_ON_READ ", ""},
    {PROP_KEY_FIELDS, "hoodie.datasource.write.recordkey.field", true, TEXT, NULL, ""},
    {PROP_PARTITION_FIELDS, "hoodie.datasource.write.partitionpath.field", true, TEXT, NULL, ""},
    {PROP_ORDERING_FIELDS, "hoodie.datasource.write.precombine.field", true, TEXT, NULL, ""},
    {PROP_KEYGEN, "hoodie.datasource.write.keygenerator.type", true, CHOICE, "SIMPLE COMPLEX NON_PARTITION ", ""},
    {PROP_MERGE_MODE, "hoodie.write.record.merge.mode", true, CHOICE, "EVENT_TIME_ORDERING COMMIT_TIME_ORDERING ", ""},
    {PROP_TIMEZONE, NULL, true, CHOICE, "UTC LOCAL ", "LOCAL"},
    {PROP_HIVE_STYLE, NULL, true, FLAG},
    {PROP_URL_ENCODE, NULL, true, FLAG},
    {PROP_PARTIAL_MODE, NULL, true, CHOICE, "IGNORE_DEFAULTS ", ""},
    TIME_PATH("timestamp.type"),
    TIME_PATH("timestamp.scalar.time.unit"),
    TIME_PATH("input.dateformat"),
    TIME_PATH("output.dateformat"),
    TIME_PATH("timezone"),
    TIME_PATH("input.timezone"),
    TIME_PATH("output.timezone"),
    {PROP_SLASHED_DATES, NULL, true, FLAG},
    {PROP_CDC, NULL, true, FLAG},
    {PROP_CDC_MODE, NULL, true, CHOICE, "DATA_BEFORE_AFTER DATA_BEFORE OP_KEY_ONLY ", "DATA_BEFORE_AFTER"},
    {MAX_FILE_SIZE, NULL, false, SIZE, NULL, NULL},
    {OPTION_SMALL_FILE_LIMIT, NULL, false, SIZE, NULL, NULL},
    {PAGE_SIZE_BYTES, NULL, false, SIZE, NULL, NULL},
    {CODEC, NULL, false, CODEC_NAME, NULL, NULL},
    {ENCODINGS, NULL, false, CHOICE, "portable compact ", NULL},
    {PROP_PUBLISH, NULL, false, TEXT, NULL, NULL},
    {OPTION_ICEBERG_SNAPSHOTS, NULL, false, POSITIVE, NULL, NULL},
    {LOG_FORMAT, NULL, false, CHOICE, "parquet avro ", NULL},
    {PARTIAL_LOGS, NULL, false, CHOICE, "auto always never ", "auto"},
    {NULL_FOR_MISSING, NULL, false, FLAG},
    {OPTION_SCHEMA_ON_READ, NULL, false, FLAG},
    {OPTION_LOCK_WAIT, NULL, false, NUMBER, NULL, NULL},
    {OPTION_CONCURRENCY, NULL, false, CHOICE,
     "OPTIMISTIC_CONCURRENCY_CONTROL " CONCURRENCY_NON_BLOCKING " SINGLE_WRITER ", NULL},
    {OPTION_ZONE, NULL, false, ZONE_NAME, NULL, NULL},
    {RETRIES, NULL, false, NUMBER, NULL, NULL},
    {SPILL_FOLDER, NULL, false, TEXT, NULL, NULL},
    {COMPACT_INLINE, NULL, false, FLAG},
    {TRIGGER, NULL, false, CHOICE, "NUM_COMMITS TIME_ELAPSED NUM_OR_TIME NUM_AND_TIME ", NULL},
    {TRIGGER_COMMITS, NULL, false, POSITIVE, NULL, NULL},
    {TRIGGER_SECONDS, NULL, false, POSITIVE, NULL, NULL},
    {TRIGGER_RECORDS, NULL, false, POSITIVE, NULL, NULL},
    {COMPACT_LOGS_INLINE, NULL, false, FLAG},
    {CLUSTER_INLINE, NULL, false, FLAG},
    {OPTION_CLEAN_AUTOMATIC, NULL, false, FLAG},
    {OPTION_CLEAN_POLICY, OPTION_OLD_CLEAN_POLICY, false, CHOICE,
     "KEEP_LATEST_COMMITS KEEP_LATEST_FILE_VERSIONS KEEP_LATEST_BY_HOURS ", NULL},
    {RETAINED_COMMITS, "hoodie.cleaner.commits.retained", false, POSITIVE, NULL, NULL},
    {RETAINED_VERSIONS, "hoodie.cleaner.fileversions.retained", false, POSITIVE, NULL, NULL},
    {RETAINED_HOURS, "hoodie.cleaner.hours.retained", false, NUMBER, NULL, NULL},
    {RETAINED_BYTES, NULL, false, SIZE, NULL, NULL},
    {ARCHIVE_AUTOMATIC, NULL, false, FLAG},
    {KEEP_MIN, NULL, false, POSITIVE, NULL, NULL},
    {KEEP_MAX, NULL, false, POSITIVE, NULL, NULL},
    {OPTION_INDEX_TYPE, NULL, false, CHOICE,
     "SIMPLE BLOOM GLOBAL_SIMPLE GLOBAL_BLOOM RECORD_INDEX GLOBAL_RECORD_LEVEL_INDEX RECORD_LEVEL_INDEX BUCKET ", NULL},
    {OPTION_BUCKETS, NULL, false, POSITIVE, NULL, NULL},
    {OPTION_HASH_FIELDS, NULL, false, TEXT, NULL, NULL},
    /* What parka does anyway, so that options written for Spark can be passed on. */
    {"hoodie.index.bucket.engine", NULL, false, CHOICE, "SIMPLE ", NULL},
    {"hoodie.simple.index.update.partition.path", NULL, false, CHOICE, "true ", NULL},
    {"hoodie.bloom.index.update.partition.path", NULL, false, CHOICE, "true ", NULL},
    {"hoodie.record.index.update.partition.path", NULL, false, CHOICE, "true ", NULL},
    {OPTION_METADATA, NULL, false, FLAG},
    {OPTION_COLUMN_STATS, NULL, false, FLAG},
    {OPTION_RECORD_INDEX, OPTION_OLD_RECORD_INDEX, false, FLAG},
    {RECORD_INDEX_GROUPS, "hoodie.metadata.record.index.min.filegroup.count", false, POSITIVE, NULL, NULL},
    {METADATA_COMMITS, NULL, false, POSITIVE, NULL, NULL},
    {OPTION_DATA_SKIPPING, NULL, false, FLAG},
    {OPTION_KEY_CACHE, NULL, false, CHOICE, "auto always never ", "auto"},
    {"parka.pipeline.derived", NULL, false, FLAG}, /* Only hops read it. */
};

/* In the order of clean_policy. */
static const struct {
    const char *name, *key, *fallback;
} policies[] = {
    {"KEEP_LATEST_COMMITS", RETAINED_COMMITS, "10"},
    {"KEEP_LATEST_FILE_VERSIONS", RETAINED_VERSIONS, "3"},
    {"KEEP_LATEST_BY_HOURS", RETAINED_HOURS, "168"},
};

const char *options_policy_name(clean_policy policy) { return policies[policy].name; }

const char *options_amount_name(clean_policy policy) { return policies[policy].key; }

const char *options_chosen_policy(const properties *options) {
    const char *name = props_get(options, OPTION_CLEAN_POLICY);
    for (size_t i = 0; !name && i < COUNT_OF(policies); i++)
        name = props_get(options, policies[i].key) ? policies[i].name : NULL;
    return name;
}

static const option_spec *find_spec(const char *key) {
    static const option_spec constraint = {CONSTRAINT_PREFIX, NULL, true, TEXT, NULL, ""};
    if (constraint_is_property(key)) return &constraint;
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        if (text_equal(specs[i].key, key) || text_equal(specs[i].alias, key)) return &specs[i];
    }
    return NULL;
}

static const char *nearest_name(const char *key) {
    text_nearest nearest = {.typed = key};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        text_nearest_offer(&nearest, specs[i].key);
        text_nearest_offer(&nearest, specs[i].alias);
    }
    return nearest.name;
}

parka_status options_main_name(const char *key, const char **out, parka_error *err) {
    const option_spec *spec = find_spec(key);
    if (!spec) return err_set(err, PARKA_BAD_INPUT, "unknown option '%s'; the nearest is '%s'", key, nearest_name(key));
    *out = spec->key;
    return PARKA_OK;
}

const char *options_older_name(const char *key) { return find_spec(key)->alias; }
bool options_is_fixed(const char *key) { return find_spec(key)->fixed; }

static bool is_whole_number(const char *text, bool positive) {
    size_t size = strlen(text);
    return size && size < 13 && text_digits(text) == size && (!positive || strspn(text, "0") < size);
}

static parka_status check_zone(mem_pool *mem, const char *name, parka_error *err) {
    arena a = {.mem = mem};
    const time_zone *zone;
    parka_status rc = zone_load(&a, name, &zone, err);
    arena_clear(&a);
    return rc;
}

/* Puts the value in the one format that is stored. */
static parka_status normalize(arena *a, const option_spec *spec, const char **value, parka_error *err) {
    uint64_t number;
    pq_codec codec;
    size_t size = strlen(*value);

    switch (spec->type) {
    case TEXT: return PARKA_OK;
    case CODEC_NAME: return pq_codec_parse(*value, &codec, err);
    case ZONE_NAME: return check_zone(a->mem, *value, err);
    case NUMBER:
    case POSITIVE:
        if (is_whole_number(*value, spec->type == POSITIVE)) return PARKA_OK;
        return err_set(err, PARKA_BAD_INPUT, "'%s' is not a whole number%s", *value,
                       spec->type == POSITIVE ? " above 0" : "");
    case SIZE:
        TRY(parka_parse_size(*value, &number, err));
        if (!number && strcmp(spec->key, OPTION_SMALL_FILE_LIMIT) != 0)
            return err_set(err, PARKA_BAD_INPUT, "it cannot be 0");
        return (*value = arena_printf(a, "%llu", (unsigned long long)number)) ? PARKA_OK : err_memory(err);
    case CHOICE: break;
    }

    for (const char *choice = spec->choices; *choice; choice = strchr(choice, ' ') + 1) {
        if (strcspn(choice, " ") != size || strncasecmp(choice, *value, size) != 0) continue;
        return (*value = arena_strndup(a, choice, size)) ? PARKA_OK : err_memory(err);
    }
    return err_set(err, PARKA_BAD_INPUT, "'%s' is not among the supported values: %.*s", *value,
                   (int)strlen(spec->choices) - 1, spec->choices);
}

parka_status options_add(properties *options, const char *key, const char *value, parka_error *err) {
    if (!key || !value) return err_set(err, PARKA_BAD_INPUT, "an option has no name or no value");
    if (constraint_is_property(key)) return constraint_add_option(options, key, value, err);

    const char *name;
    TRY(options_main_name(key, &name, err));
    const option_spec *spec = find_spec(name);
    parka_status rc = normalize(options->a, spec, &value, err);
    if (rc) return err_wrap(err, rc, "option %s", key);
    const char *earlier = props_get(options, spec->key);
    if (spec->fixed && earlier && strcmp(earlier, value) != 0) {
        return err_set(err, PARKA_BAD_INPUT, "%s is given as both '%s' and '%s'", spec->key, earlier, value);
    }
    props_set(options, spec->key, value);
    return props_status(options, err);
}

void options_store(const properties *options, properties *table) {
    props_set(table, OPTIONS_STORED_PREFIX OPTION_CLEAN_POLICY,
              text_or(options_chosen_policy(options), policies[KEEP_HOURS].name));
    if (!options_chosen_policy(options)) props_set(table, OPTIONS_STORED_PREFIX RETAINED_HOURS, "168");
    for (size_t i = 0; i < options->count; i++) {
        const parka_option *option = &options->at[i];
        if (text_equal(option->key, OPTION_ZONE) && !text_equal(props_get(options, PROP_TIMEZONE), "LOCAL")) continue;
        bool is_property = text_equal(option->key, OPTION_ZONE) || text_equal(option->key, PROP_PUBLISH);
        const char *key = find_spec(option->key)->fixed || is_property
                              ? option->key
                              : arena_printf(table->a, OPTIONS_STORED_PREFIX "%s", option->key);
        props_set(table, key, option->value);
    }
}

bool options_have_policy(const tbl_config *config) {
    return props_get(&config->props, OPTIONS_STORED_PREFIX OPTION_CLEAN_POLICY);
}

bool options_were_stored(const tbl_config *config) {
    return options_have_policy(config) && !props_get(&config->props, PROP_ADOPTED);
}

/* Lists of fields may differ in case and spaces. */
static bool same_value(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, " ");
        b += strspn(b, " ");
        if (tolower((uint8_t)*a) != tolower((uint8_t)*b)) return false;
        if (!*a) return true;
    }
}

/* Whether `typed` is `fields` with a type after each name. */
static bool adds_types(const char *typed, const char *fields) {
    for (; *typed; typed++) {
        if (*typed == ':') typed += strcspn(typed, ",") - 1;
        else if (*typed != ' ' && *typed != *fields++) return false;
    }
    return !*fields;
}

/* Gives the value to add to the table's properties for this option, or NULL if they lack nothing. */
static const char *missing_value(const tbl_config *config, const parka_option *option) {
    const char *stored = props_get(&config->props, option->key);
    if (text_equal(option->key, PROP_SLASHED_DATES)) return text_equal(stored, "true") ? NULL : option->value;
    if (config->plain_partitions) return NULL;
    if (text_equal(option->key, PROP_PARTITION_FIELDS))
        return stored && adds_types(option->value, stored) ? option->value : NULL;
    if (stored || !text_starts(option->key, TIME_PATH_PREFIX)) return NULL;
    return text_or(props_get(&config->props, find_spec(option->key)->alias), option->value);
}

parka_status options_complete(const properties *options, tbl_config *config, parka_error *err) {
    properties props = config->props;
    bool changed = false;
    if (options_were_stored(config)) return PARKA_OK;
    for (const parka_option *option = options->at; option < options->at + options->count; option++) {
        const char *value = missing_value(config, option);
        if (value) props_set(&props, option->key, value);
        changed |= value != NULL;
    }
    if (!changed) return PARKA_OK;
    TRY(props_status(&props, err));
    *config = (tbl_config){.props = props};
    return config_interpret(config, err);
}

/* Older table versions say some things under other names, or by a Java class. */
static const char *fixed_value(const tbl_config *config, const char *key) {
    const char *stored = props_get(&config->props, key);
    if (stored) return stored;
    if (!strcmp(key, PROP_ORDERING_FIELDS)) return props_get(&config->props, PROP_PRECOMBINE_FIELD);
    if (!strcmp(key, PROP_MERGE_MODE)) return config->event_time ? "EVENT_TIME_ORDERING" : "COMMIT_TIME_ORDERING";
    if (!strcmp(key, PROP_PARTIAL_MODE) && config->partial == PARTIAL_IGNORE_DEFAULTS) return "IGNORE_DEFAULTS";
    return !strcmp(key, PROP_KEYGEN) ? config->keygen_type : NULL;
}

/* Whether two lists of fields name the same columns. The user may give a column's original name, which differs from
 * the stored one if Avro could not take it. */
static parka_status names_same_fields(mem_pool *mem, const tbl_config *config, const char *stored, const char *given,
                                      bool *out, parka_error *err) {
    const char *json = props_get(&config->props, PROP_CREATE_SCHEMA);
    if (!json) return PARKA_OK;
    arena a = {.mem = mem};
    const avro_schema *avro;
    col_field columns;
    text_list ours, theirs;
    parka_status rc;

    TRY_DONE(avro_schema_parse(&a, span_of_text(json), &avro, err));
    TRY_DONE(avro_schema_to_field(&a, avro, &columns, err));
    TRY_DONE(text_split(&a, stored, &ours, err));
    TRY_DONE(text_split(&a, given, &theirs, err));
    *out = ours.count == theirs.count && col_has_paths(&columns, ours);
    for (size_t i = 0; *out && i < ours.count; i++)
        *out = col_field_at_path(&columns, ours.at[i], NULL) == col_field_at_path(&columns, theirs.at[i], NULL);

done:
    arena_clear(&a);
    return rc;
}

static bool is_part_of_form(const char *key) {
    return !strcmp(key, PROP_TYPE) || !strcmp(key, PROP_VERSION) || !strcmp(key, PROP_CDC) ||
           !strcmp(key, PROP_CDC_MODE);
}

void options_forget_fixed(properties *options) {
    for (size_t i = options->count; i-- > 0;) {
        if (find_spec(options->at[i].key)->fixed) props_remove(options, options->at[i].key);
    }
}

parka_status options_check(const properties *options, const tbl_config *config, bool form_may_change,
                           parka_error *err) {
    for (size_t i = 0; i < options->count; i++) {
        const parka_option *option = &options->at[i];
        const option_spec *spec = find_spec(option->key);
        if (constraint_is_property(option->key)) TRY(constraint_check_option(option, &config->props, err));
        if (!spec->fixed || constraint_is_property(option->key) || (form_may_change && is_part_of_form(spec->key)))
            continue;
        const char *stored = fixed_value(config, spec->key);
        bool same = same_value(text_or(stored, spec->fallback), option->value);
        if (!same && stored && text_ends(spec->key, ".fields"))
            TRY(names_same_fields(options->a->mem, config, stored, option->value, &same, err));
        if (same) continue;
        return err_set(err, PARKA_BAD_INPUT, "the table has %s='%s', not '%s', and %s", spec->key,
                       text_or(stored, spec->fallback), option->value,
                       is_part_of_form(spec->key) ? "only `parka alter` or ALTER TABLE changes that"
                                                  : "that is fixed when a table is created");
    }
    return PARKA_OK;
}

static const char *stored_option(const properties *table, const char *key) {
    char stored[128];
    (void)snprintf(stored, sizeof stored, OPTIONS_STORED_PREFIX "%s", key);
    return props_get(table, stored);
}

/* Spark cleans by the policy that is stored under Hudi's own names. If someone edits that to a valid value, parka
 * follows. */
static const char *shared_cleaning(const tbl_config *config, const char *key) {
    if (!text_starts(key, "hoodie.clean.") || !options_have_policy(config)) return NULL;
    const option_spec *spec = find_spec(key);
    const char *value =
        spec->alias ? text_or(props_get(&config->props, key), props_get(&config->props, spec->alias)) : NULL;
    if (!value) return NULL;
    if (spec->type != CHOICE) return is_whole_number(value, spec->type == POSITIVE) ? value : NULL;

    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        if (text_equal(value, policies[i].name)) return value;
    }
    return NULL;
}

/* If another engine or the user has stored a global index type, keys are unique in the whole table for parka too. */
static const char *shared_global_index(const tbl_config *config, const char *key) {
    const char *type = text_equal(key, OPTION_INDEX_TYPE) ? props_get(&config->props, key) : NULL;
    bool is_global = text_equal(type, "GLOBAL_SIMPLE") || text_equal(type, "GLOBAL_BLOOM");
    return is_global && props_get(&config->props, PROP_KEY_FIELDS) ? type : NULL;
}

const char *options_setting(const properties *options, const tbl_config *config, const char *key) {
    const char *value = props_get(options, key);
    if (!value) value = shared_cleaning(config, key);
    if (!value) value = stored_option(&config->props, key);
    return value ? value : shared_global_index(config, key);
}

options_cleaning options_stored_cleaning(const properties *table) {
    const char *name = options_setting(&(properties){0}, &(tbl_config){.props = *table}, OPTION_CLEAN_POLICY);
    size_t policy = KEEP_HOURS;
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        if (text_equal(name, policies[i].name)) policy = i;
    }

    const char *key = policies[policy].key;
    return (options_cleaning){policies[policy].name, key, find_spec(key)->alias,
                              text_or(stored_option(table, key), policies[policy].fallback)};
}

static uint64_t number_or(const char *text, uint64_t fallback) { return text ? strtoull(text, NULL, 10) : fallback; }

static bool flag_or(const char *text, bool fallback) { return text ? !strcmp(text, "true") : fallback; }

/* A table without a policy, such as one that another engine made, is cleaned only when the user asks. */
tbl_retention options_retention(const properties *options, const tbl_config *config) {
    const char *name = text_or(options_chosen_policy(options), options_setting(options, config, OPTION_CLEAN_POLICY));
    const char *bytes = options_setting(options, config, RETAINED_BYTES);
    tbl_retention retention = {.policy = KEEP_HOURS,
                               .automatic =
                                   flag_or(options_setting(options, config, OPTION_CLEAN_AUTOMATIC), name || bytes),
                               .most_history_bytes = number_or(bytes, 0)};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        if (text_equal(name, policies[i].name)) retention.policy = (clean_policy)i;
    }
    const char *amount = options_setting(options, config, policies[retention.policy].key);
    retention.amount = strtoull(text_or(amount, policies[retention.policy].fallback), NULL, 10);
    return retention;
}

tbl_retention options_stored_retention(const tbl_config *config) { return options_retention(&(properties){0}, config); }

static tbl_compaction_trigger settle_trigger(const properties *options, const tbl_config *config) {
    const char *strategy = options_setting(options, config, TRIGGER);
    tbl_compaction_trigger trigger = {number_or(options_setting(options, config, TRIGGER_COMMITS), strategy ? 5 : 0),
                                      number_or(options_setting(options, config, TRIGGER_SECONDS), strategy ? 3600 : 0),
                                      number_or(options_setting(options, config, TRIGGER_RECORDS), 0),
                                      text_equal(strategy, "NUM_AND_TIME")};
    if (text_equal(strategy, "NUM_COMMITS")) trigger.seconds = 0;
    if (text_equal(strategy, "TIME_ELAPSED")) trigger.commits = 0;
    return trigger;
}

static parka_status settle_services(const properties *options, const tbl_config *config, tbl_settings *out,
                                    parka_error *err) {
    const char *least = options_setting(options, config, KEEP_MIN), *most = options_setting(options, config, KEEP_MAX);
    out->trigger = settle_trigger(options, config);
    out->retention = options_retention(options, config);
    out->compacts_inline = flag_or(options_setting(options, config, COMPACT_INLINE), true);
    out->compacts_logs_inline = flag_or(options_setting(options, config, COMPACT_LOGS_INLINE), out->compacts_inline);
    out->clusters_inline = flag_or(options_setting(options, config, CLUSTER_INLINE), out->retention.automatic);
    out->archives_inline = flag_or(options_setting(options, config, ARCHIVE_AUTOMATIC), true);
    out->keep_max_commits = number_or(most, MAX(30, number_or(least, 0) + 10));
    out->keep_min_commits = number_or(least, MAX(1, MIN(20, out->keep_max_commits * 2 / 3)));
    if (out->keep_min_commits <= out->keep_max_commits) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, KEEP_MIN " is greater than " KEEP_MAX);
}

/* Each of these options asks for some of the metadata table's indexes. */
static const struct {
    const char *key, *stored_key;
    mdt_indexes indexes;
} index_options[] = {
    {OPTION_METADATA, OPTIONS_STORED_PREFIX OPTION_METADATA, MDT_BIT(MDT_FILES)},
    {OPTION_COLUMN_STATS, OPTIONS_STORED_PREFIX OPTION_COLUMN_STATS,
     MDT_BIT(MDT_COLUMN_STATS) | MDT_BIT(MDT_PARTITION_STATS)},
    {OPTION_RECORD_INDEX, OPTIONS_STORED_PREFIX OPTION_RECORD_INDEX, MDT_BIT(MDT_RECORD_INDEX)},
};

void options_stop_wanting(properties *table, mdt_indexes indexes) {
    for (size_t i = 0; i < COUNT_OF(index_options); i++) {
        if (indexes & index_options[i].indexes && props_get(table, index_options[i].stored_key))
            props_set(table, index_options[i].stored_key, "false");
    }
    const char *type = props_get(table, OPTIONS_STORED_PREFIX OPTION_INDEX_TYPE);
    if (indexes & MDT_BIT(MDT_RECORD_INDEX) && type && strstr(type, "RECORD"))
        props_set(table, OPTIONS_STORED_PREFIX OPTION_INDEX_TYPE,
                  index_type_is_global_record(type) ? "GLOBAL_SIMPLE" : "SIMPLE");
    shared_settings_drop_indexes(table, indexes);
}

static void settle_metadata(const properties *options, const tbl_config *config, tbl_settings *out) {
    for (size_t i = 0; i < COUNT_OF(index_options); i++) {
        if (flag_or(options_setting(options, config, index_options[i].key), false))
            out->metadata_partitions |= index_options[i].indexes;
    }
    if (out->index.kind == INDEX_RECORD) out->metadata_partitions |= MDT_BIT(MDT_RECORD_INDEX);
    if (text_equal(out->index.type, PARTITIONED_RECORD_INDEX))
        out->metadata_partitions |= MDT_BIT(MDT_RECORD_INDEX) | MDT_PER_PARTITION;
    if (!props_flag(options, OPTION_METADATA, true)) out->metadata_partitions = 0;
    out->metadata_commits = number_or(options_setting(options, config, METADATA_COMMITS), 0);
    out->record_index_groups = number_or(options_setting(options, config, RECORD_INDEX_GROUPS), 10);
}

/* People choose version 6, or publish a table, so that older and other readers can open it. */
static bool wants_portable_encodings(const properties *options, const tbl_config *config) {
    const char *encodings = options_setting(options, config, ENCODINGS);
    return encodings ? text_equal(encodings, "portable") : tbl_has_hudi_0_readers(config) || config->is_published;
}

static partial_logs_choice settle_partial_logs(const properties *options, const tbl_config *config) {
    const char *choice = options_setting(options, config, PARTIAL_LOGS);
    if (text_equal(choice, "always")) return PARTIAL_LOGS_ALWAYS;
    return text_equal(choice, "never") ? PARTIAL_LOGS_NEVER : PARTIAL_LOGS_AUTO;
}

/* Once the table stores this mode, it binds a handle that asks for another. */
static parka_status settle_non_blocking(const properties *options, const tbl_config *config, tbl_settings *out,
                                        parka_error *err) {
    bool is_asked = text_equal(options_setting(options, config, OPTION_CONCURRENCY), CONCURRENCY_NON_BLOCKING);
    bool fits = shared_settings_fit_non_blocking(&config->props) && out->index.kind == INDEX_BUCKET;
    out->non_blocking = fits && (is_asked || shared_settings_are_non_blocking(&config->props));

    if (is_asked && !fits) {
        return err_set(err, PARKA_BAD_INPUT,
                       "non-blocking concurrency needs a merge-on-read table of version 8 or later, with a bucket "
                       "index (" OPTION_BUCKETS ")");
    }
    bool has_record_index = strstr(text_or(props_get(&config->props, MDT_LISTED), ""), "record_index");
    if (is_asked && (has_record_index || out->metadata_partitions & MDT_BIT(MDT_RECORD_INDEX)))
        return err_set(err, PARKA_BAD_INPUT, "non-blocking concurrency does not go with a record index");

    /* Spark's CDC query takes the state before a log from the logs that its writer saw. */
    if (is_asked && props_flag(&config->props, PROP_CDC, false)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "non-blocking concurrency does not go with " PROP_CDC "; parka's CDC query works without it");
    }
    return PARKA_OK;
}

parka_status options_settle(const properties *options, const tbl_config *config, tbl_settings *out, parka_error *err) {
    *out = (tbl_settings){
        .parquet = pq_write_defaults(),
        .max_file_bytes = MAX(1, number_or(options_setting(options, config, MAX_FILE_SIZE), 120 << 20)),
        .small_file_bytes = number_or(options_setting(options, config, OPTION_SMALL_FILE_LIMIT), 100 << 20),
        .avro_logs = text_equal(
            text_or(options_setting(options, config, LOG_FORMAT), tbl_has_hudi_0_readers(config) ? "avro" : NULL),
            "avro"),
        .partial_logs = settle_partial_logs(options, config),
        .null_for_missing_columns = text_equal(options_setting(options, config, NULL_FOR_MISSING), "true"),
        .lock.wait_ms = number_or(options_setting(options, config, OPTION_LOCK_WAIT), 60000),
        .lock_wait_is_given = options_setting(options, config, OPTION_LOCK_WAIT),
        .conflict_retries = number_or(options_setting(options, config, RETRIES), 100),
        .spill_folder = options_setting(options, config, SPILL_FOLDER),
    };
    uint64_t page_bytes = number_or(options_setting(options, config, PAGE_SIZE_BYTES), out->parquet.page_bytes);
    out->parquet.page_bytes = MIN(MAX(page_bytes, 64), 256 << 20);
    out->parquet.portable = wants_portable_encodings(options, config);
    TRY(settle_services(options, config, out, err));
    TRY(index_choice_settle(options, config, &out->index, err));
    settle_metadata(options, config, out);
    TRY(settle_non_blocking(options, config, out, err));
    const char *codec = options_setting(options, config, CODEC);
    /* Version 6 is for old engines, some of which read zstd only with Hadoop's native library. */
    out->parquet.codec_by_data = !codec && !tbl_has_hudi_0_readers(config);
    return codec ? pq_codec_parse(codec, &out->parquet.codec, err) : PARKA_OK;
}
