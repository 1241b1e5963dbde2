#include "table/config/shared_settings.h"

#include <strings.h>

#include "table/checkpoint/holds.h"
#include "table/config/index_definitions.h"
#include "table/config/options.h"
#include "table/timeline/time/writer_zone.h"

#define OPTIMISTIC "OPTIMISTIC_CONCURRENCY_CONTROL"
#define SINGLE_WRITER "SINGLE_WRITER"
#define LOCK_PROVIDER "hoodie.write.lock.provider"
#define LOCK_PATH "hoodie.write.lock.filesystem.path"
#define LOCK_PACKAGE "org.apache.hudi.client.transaction.lock."
#define FILE_LOCK LOCK_PACKAGE "FileSystemBasedLockProvider"
#define STORAGE_LOCK LOCK_PACKAGE "StorageBasedLockProvider"
#define FAILED_WRITES "hoodie.clean.failed.writes.policy"
#define OLD_FAILED_WRITES "hoodie.cleaner.policy.failed.writes"

#define CLEANER_PAUSED "parka.holds.pause.cleaner"   /* Says that parka, not the user, turned Spark's cleaner off. */
#define HISTORY_ARCHIVED "parka.archive.has.history" /* The clean policy keeps commits that are archived. */
#define RECORD_INDEX_MOVES_ROWS "hoodie.record.index.update.partition.path"
#define FIXED_DECIMALS "hoodie.parquet.writelegacyformat.enabled"
#define SHORT_DECIMAL_DIGITS 18
#define BLOOM_FILTERS "hoodie.metadata.index.bloom.filter.enable"

/* An edit of a table's properties. With `looks_only` it changes nothing, and just finds out whether it would. */
typedef struct {
    properties *table;
    const store *store;
    bool looks_only, changed;
} settings_edit;

static bool equals_ignoring_case(const char *text, const char *word) { return text && !strcasecmp(text, word); }

static const char *get(const settings_edit *edit, const char *key) { return props_get(edit->table, key); }

/* A NULL value removes the setting. */
static void put(settings_edit *edit, const char *key, const char *value) {
    if (value ? text_equal(get(edit, key), value) : !get(edit, key)) return;
    edit->changed = true;
    if (edit->looks_only) return;
    if (value) props_set(edit->table, key, value);
    else props_remove(edit->table, key);
}

static bool is_for_hudi_0(const settings_edit *edit) { return text_equal(get(edit, PROP_VERSION), "6"); }

/* Sets a value unless there is one under either name. `old_key` is its name in Hudi 0.x, or NULL if that is the
 * same. */
static void put_if_absent(settings_edit *edit, const char *key, const char *old_key, const char *value) {
    old_key = text_or(old_key, key);
    if (!get(edit, key) && !get(edit, old_key)) put(edit, is_for_hudi_0(edit) ? old_key : key, value);
}

static bool parka_made(const properties *table) { return options_were_stored(&(tbl_config){.props = *table}); }

/* ---- Concurrency ---- */

static const char *own_provider(const store *s) { return store_is_remote(s) ? STORAGE_LOCK : FILE_LOCK; }

/* Hudi has one lock for file systems and one for object stores, and refuses each on the other kind. A table that
 * names the wrong one was moved. */
static bool has_lock_of_other_storage(const properties *table, const store *s) {
    bool by_parka = parka_made(table) || props_get(table, OPTIONS_STORED_PREFIX OPTION_CONCURRENCY);
    return by_parka && text_equal(props_get(table, LOCK_PROVIDER), store_is_remote(s) ? FILE_LOCK : STORAGE_LOCK);
}

static bool has_own_lock(const properties *table, const store *s) {
    if (!text_equal(props_get(table, LOCK_PROVIDER), own_provider(s))) return false;
    const char *folder = props_get(table, LOCK_PATH);
    if (!folder || store_is_remote(s)) return true;

    folder += text_starts(folder, "file://") ? strlen("file://") : text_starts(folder, "file:") ? strlen("file:") : 0;
    const char *rest = text_starts(folder, s->uri) ? folder + strlen(s->uri) : "";
    return text_equal(rest, "/.hoodie") || text_equal(rest, "/.hoodie/");
}

bool shared_settings_are_non_blocking(const properties *table) {
    return equals_ignoring_case(props_get(table, OPTION_CONCURRENCY), CONCURRENCY_NON_BLOCKING);
}

bool shared_settings_fit_non_blocking(const properties *table) {
    return text_equal(props_get(table, PROP_TYPE), "MERGE_ON_READ") &&
           strtol(text_or(props_get(table, PROP_VERSION), "0"), NULL, 10) >= 8;
}

bool shared_settings_have_lock(const tbl_state *state) {
    const properties *table = &state->config.props;
    return has_own_lock(table, state->env->store) &&
           (equals_ignoring_case(props_get(table, OPTION_CONCURRENCY), OPTIMISTIC) ||
            shared_settings_are_non_blocking(table));
}

static bool has_foreign_lock(const properties *table, const store *s) {
    return props_get(table, LOCK_PROVIDER) && !has_own_lock(table, s) && !has_lock_of_other_storage(table, s);
}

/* Whether the table's concurrency is one that no handle's option may turn off. */
static bool has_fixed_concurrency(const properties *table, const store *s) {
    return has_foreign_lock(table, s) || shared_settings_are_non_blocking(table);
}

parka_status shared_settings_check(const tbl_state *state, parka_error *err) {
    static const char way_out[] =
        "if no other engine writes meanwhile, give the option " OPTION_CONCURRENCY "=" SINGLE_WRITER;
    const properties *table = &state->config.props;

    if (state->takes_turns || state->is_task_state) return PARKA_OK;

    if (shared_settings_are_non_blocking(table) && !shared_settings_fit_non_blocking(table)) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "the table stores non-blocking concurrency, which needs a merge-on-read table of version 8 or "
                       "later; %s",
                       way_out);
    }
    if (!has_foreign_lock(table, state->env->store)) return PARKA_OK;

    const char *folder = props_get(table, LOCK_PATH);
    return err_set(err, PARKA_UNSUPPORTED,
                   "the table's writers use the lock provider %s%s%s, which is not supported, so they and parka could "
                   "commit at once; %s",
                   props_get(table, LOCK_PROVIDER), folder ? " with " LOCK_PATH "=" : "", text_or(folder, ""), way_out);
}

/* Makes Spark take our lock. By default that is done only for a local table that parka made: the lock for S3 needs
 * Hudi's AWS bundle, and another engine's table may have jobs with a lock of their own. */
static void add_lock(settings_edit *edit) {
    const char *chosen = get(edit, OPTIONS_STORED_PREFIX OPTION_CONCURRENCY);
    if (equals_ignoring_case(chosen, CONCURRENCY_NON_BLOCKING) && !has_foreign_lock(edit->table, edit->store)) {
        put(edit, OPTION_CONCURRENCY, CONCURRENCY_NON_BLOCKING);
        put(edit, LOCK_PROVIDER, own_provider(edit->store));
        return;
    }

    bool wanted =
        chosen ? equals_ignoring_case(chosen, OPTIMISTIC) : parka_made(edit->table) && !store_is_remote(edit->store);
    bool withdrawn = equals_ignoring_case(chosen, SINGLE_WRITER) && has_own_lock(edit->table, edit->store);

    if (withdrawn || has_lock_of_other_storage(edit->table, edit->store)) {
        put(edit, OPTION_CONCURRENCY, NULL);
        put(edit, LOCK_PROVIDER, NULL);
    }

    const char *mode = get(edit, OPTION_CONCURRENCY);
    bool edited_off = mode && !equals_ignoring_case(mode, OPTIMISTIC) && !chosen;
    if (!wanted || edited_off || has_fixed_concurrency(edit->table, edit->store)) return;
    if (!equals_ignoring_case(mode, OPTIMISTIC)) put(edit, OPTION_CONCURRENCY, OPTIMISTIC);
    put(edit, LOCK_PROVIDER, own_provider(edit->store));
}

/* By default Spark lists the pending writes as it starts, and some time later rolls them back, even one that has
 * completed in between. No check of ours could see that coming, so every table that parka writes gets this setting. It
 * also gives Spark's writes a heartbeat. */
static void add_lazy_rollback(settings_edit *edit) {
    if (!equals_ignoring_case(get(edit, OPTIONS_STORED_PREFIX OPTION_CONCURRENCY), SINGLE_WRITER)) {
        put_if_absent(edit, FAILED_WRITES, OLD_FAILED_WRITES, "LAZY");
    } else if (!has_fixed_concurrency(edit->table, edit->store)) {
        put(edit, FAILED_WRITES, NULL);
        put(edit, OLD_FAILED_WRITES, NULL);
    }
}

/* ---- Cleaning ---- */

static bool has_policy(const properties *table) { return options_have_policy(&(tbl_config){.props = *table}); }

static void add_clean_policy(settings_edit *edit) {
    if (has_policy(edit->table)) {
        options_cleaning cleaning = options_stored_cleaning(edit->table);
        put_if_absent(edit, OPTION_CLEAN_POLICY, OPTION_OLD_CLEAN_POLICY, cleaning.policy);
        put_if_absent(edit, cleaning.amount_key, cleaning.old_amount_key, cleaning.amount);
    }
    if (equals_ignoring_case(get(edit, OPTIONS_STORED_PREFIX OPTION_CLEAN_AUTOMATIC), "false"))
        put_if_absent(edit, OPTION_CLEAN_AUTOMATIC, NULL, "false");
}

static parka_status pause_cleaner(settings_edit *edit, const tbl_env *env, parka_error *err) {
    properties holds;
    if (!has_policy(edit->table) && !get(edit, CLEANER_PAUSED)) return PARKA_OK;
    TRY(holds_load(env, edit->table->a, &holds, err));

    bool would_lose_history = holds.count || get(edit, HISTORY_ARCHIVED);
    bool was_set_on = text_equal(get(edit, OPTION_CLEAN_AUTOMATIC), "true") &&
                      text_equal(get(edit, OPTIONS_STORED_PREFIX OPTION_CLEAN_AUTOMATIC), "true");
    bool pauses = (would_lose_history && !get(edit, OPTION_CLEAN_AUTOMATIC)) || (holds.count && was_set_on),
         resumes = !would_lose_history && get(edit, CLEANER_PAUSED);
    if (!pauses && !resumes) return PARKA_OK;
    put(edit, OPTION_CLEAN_AUTOMATIC, pauses ? "false" : NULL);
    put(edit, CLEANER_PAUSED, pauses ? "true" : NULL);
    return PARKA_OK;
}

/* ---- Indexes ---- */

static bool lists_index(const settings_edit *edit, const char *index) {
    return index_fields_have(text_or(get(edit, MDT_LISTED), ""), span_of_text(index));
}

static bool is_global(const char *type) { return text_starts(type, "GLOBAL") || index_type_is_global_record(type); }

/* Whether Spark gives keys the same meaning under a type that someone else stored as under ours. */
static bool serves_as(const char *stored, const char *ours) {
    if (text_equal(ours, "SIMPLE")) return text_equal(stored, "BLOOM") || text_equal(stored, PARTITIONED_RECORD_INDEX);
    if (index_type_is_global_record(ours) && index_type_is_global_record(stored)) return true;
    return is_global(ours) && text_equal(stored, "GLOBAL_BLOOM");
}

static bool wants(const settings_edit *edit, const char *index, const char *stored_option) {
    return lists_index(edit, index) || equals_ignoring_case(get(edit, stored_option), "true");
}

/* Spark deletes any index that its options do not ask for, so we store those options. From Hudi 1.0 on it asks for
 * statistics by default.
 *
 * Spark adds an index under the instant zero. The metadata table's timeline then seems to start there, so the files
 * of its archived instants no longer count, and a record index loses keys. A table with a record index therefore
 * forbids Spark to add statistics. So does one with partial logs, whose values Spark would leave out of them. */
static void add_metadata_indexes(settings_edit *edit, bool has_record_index, bool is_partitioned) {
    if (lists_index(edit, "bloom_filters")) put_if_absent(edit, BLOOM_FILTERS, NULL, "true");
    if (has_record_index && !get(edit, OPTION_RECORD_INDEX)) put_if_absent(edit, OPTION_OLD_RECORD_INDEX, NULL, "true");

    bool has_partial_logs = get(edit, PROP_HAS_PARTIAL_LOGS);
    bool has_statistics = has_partial_logs ? lists_index(edit, "column_stats")
                                           : wants(edit, "column_stats", OPTIONS_STORED_PREFIX OPTION_COLUMN_STATS);
    if (has_statistics && (is_for_hudi_0(edit) || get(edit, OPTION_COLUMN_STATS)))
        put(edit, OPTION_COLUMN_STATS, "true");
    if ((has_record_index || is_partitioned || has_partial_logs) && !has_statistics)
        put_if_absent(edit, OPTION_COLUMN_STATS, NULL, "false");
}

static void add_index(settings_edit *edit) {
    const char *buckets = get(edit, OPTIONS_STORED_PREFIX OPTION_BUCKETS);
    const char *type = text_or(get(edit, OPTIONS_STORED_PREFIX OPTION_INDEX_TYPE), buckets ? "BUCKET" : NULL);
    bool is_partitioned = index_definitions_are_partitioned(edit->table) || text_equal(type, PARTITIONED_RECORD_INDEX);
    bool has_record_index =
        !is_partitioned &&
        (wants(edit, "record_index", OPTIONS_STORED_PREFIX OPTION_RECORD_INDEX) || index_type_is_global_record(type));
    if (is_partitioned) put(edit, OPTION_PARTITIONED_RECORD_INDEX, "true");
    add_metadata_indexes(edit, has_record_index, is_partitioned);

    if (text_equal(type, "BUCKET")) {
        const char *fields = get(edit, OPTIONS_STORED_PREFIX OPTION_HASH_FIELDS);
        if (buckets) put(edit, OPTION_BUCKETS, buckets);
        if (fields) put(edit, OPTION_HASH_FIELDS, fields);
    } else if (has_record_index && (type || parka_made(edit->table))) {
        bool named_already =
            index_type_is_global_record(type) ? !is_for_hudi_0(edit) : text_equal(type, "GLOBAL_BLOOM");
        if (!named_already) type = "RECORD_INDEX";
        put_if_absent(edit, RECORD_INDEX_MOVES_ROWS, NULL, "true"); /* The other global indexes do so by default. */
    }

    if (!type) return;
    if (!serves_as(get(edit, OPTION_INDEX_TYPE), type)) put(edit, OPTION_INDEX_TYPE, type);

    /* Under a global index, Hudi 1.2.0's MERGE INTO decodes a matched row with the source's schema if the row goes into
     * a small file that is being filled, and stores the garbage. */
    if (is_global(type)) put_if_absent(edit, OPTION_SMALL_FILE_LIMIT, NULL, "0");
}

void shared_settings_drop_indexes(properties *table, mdt_indexes indexes) {
    if (indexes & MDT_BIT(MDT_COLUMN_STATS)) props_remove(table, OPTION_COLUMN_STATS);
    if (indexes & MDT_BIT(MDT_BLOOM_FILTERS)) props_remove(table, BLOOM_FILTERS);
    if (!(indexes & MDT_BIT(MDT_RECORD_INDEX))) return;
    props_remove(table, OPTION_PARTITIONED_RECORD_INDEX);
    if (text_equal(props_get(table, OPTION_INDEX_TYPE), PARTITIONED_RECORD_INDEX))
        props_set(table, OPTION_INDEX_TYPE, "SIMPLE");
    if (equals_ignoring_case(props_get(table, OPTION_COLUMN_STATS), "false")) props_remove(table, OPTION_COLUMN_STATS);
    props_remove(table, OPTION_RECORD_INDEX);
    props_remove(table, OPTION_OLD_RECORD_INDEX);
    props_remove(table, RECORD_INDEX_MOVES_ROWS);
    if (!index_type_is_global_record(props_get(table, OPTION_INDEX_TYPE))) return;
    if (parka_made(table)) props_remove(table, OPTION_INDEX_TYPE);
    else props_set(table, OPTION_INDEX_TYPE, "GLOBAL_SIMPLE");
}

/* ---- Storing ---- */

static void add_all(settings_edit *edit) {
    add_lock(edit);
    add_lazy_rollback(edit);
    add_clean_policy(edit);
    add_index(edit);
}

void shared_settings_add(properties *table, const store *s) { add_all(&(settings_edit){.table = table, .store = s}); }

/* Adds the handle's concurrency mode and time zone. If the table has a lock that we do not take, or is non-blocking,
 * another mode speaks only for this handle and is not stored. */
static void add_given(settings_edit *edit, const properties *options, const writer_zone *zone) {
    const char *mode = props_get(options, OPTION_CONCURRENCY);
    bool (*is_barred)(const properties *, const store *) =
        text_equal(mode, CONCURRENCY_NON_BLOCKING) ? has_foreign_lock : has_fixed_concurrency;
    if (mode && !is_barred(edit->table, edit->store)) put(edit, OPTIONS_STORED_PREFIX OPTION_CONCURRENCY, mode);
    if (writer_zone_is_stored(edit->table, zone)) return;
    edit->changed = true;
    if (!edit->looks_only) writer_zone_store(edit->table, zone);
}

static parka_status update(const tbl_state *state, const properties *options, arena *a, parka_error *err) {
    const tbl_env *env = state->env;
    properties seen = state->config.props;
    settings_edit look = {.table = &seen, .store = env->store, .looks_only = true};
    writer_zone zone;

    TRY(writer_zone_establish(state, a, &zone, err));
    add_given(&look, options, &zone);
    add_all(&look);
    if (!look.changed && !state->config.was_completed_from_copy) return PARKA_OK;

    /* The state's properties may have been completed from the handle's options, which are not to be stored. */
    tbl_config config;
    TRY(config_load(env, a, &config, err));
    settings_edit edit = {.table = &config.props, .store = env->store, .changed = config.was_completed_from_copy};
    add_given(&edit, options, &zone);
    add_all(&edit);
    TRY(pause_cleaner(&edit, env, err));
    return edit.changed ? config_replace(env, &config.props, err) : PARKA_OK;
}

parka_status shared_settings_update(const tbl_state *state, const properties *options, parka_error *err) {
    arena a = {.mem = state->env->mem};
    parka_status rc = update(state, options, &a, err);
    arena_clear(&a);
    return rc;
}

static bool has_short_decimal(const col_field *field) {
    for (size_t i = 0; i < field->num_children; i++) {
        if (has_short_decimal(&field->children[i])) return true;
    }
    return field->kind == COL_DECIMAL && field->precision <= SHORT_DECIMAL_DIGITS;
}

parka_status shared_settings_follow_schema(const tbl_state *state, const col_field *schema, parka_error *err) {
    const properties *seen = &state->config.props;
    bool is_wanted = text_equal(props_get(seen, PROP_VERSION), "6") && has_short_decimal(schema);
    if (!is_wanted || props_get(seen, FIXED_DECIMALS)) return PARKA_OK;

    arena a = {.mem = state->env->mem};
    tbl_config config;
    parka_status rc = config_load(state->env, &a, &config, err);
    if (!rc) props_set(&config.props, FIXED_DECIMALS, "true");
    if (!rc) rc = config_replace(state->env, &config.props, err);
    arena_clear(&a);
    return rc;
}

parka_status shared_settings_follow_holds(const tbl_env *env, parka_error *err) {
    arena a = {.mem = env->mem};
    tbl_config config;
    settings_edit edit = {.table = &config.props, .store = env->store};
    parka_status rc = config_load(env, &a, &config, err);
    if (!rc) rc = pause_cleaner(&edit, env, err);
    if (!rc && edit.changed) rc = config_replace(env, &config.props, err);
    arena_clear(&a);
    return rc;
}

parka_status shared_settings_follow_archive(const tbl_state *state, bool has_history, parka_error *err) {
    const properties *seen = &state->config.props;
    if (!has_policy(seen) || has_history == (props_get(seen, HISTORY_ARCHIVED) != NULL)) return PARKA_OK;

    arena a = {.mem = state->env->mem};
    tbl_config config;
    settings_edit edit = {.table = &config.props, .store = state->env->store};
    parka_status rc;
    TRY_DONE(config_load(state->env, &a, &config, err));
    put(&edit, HISTORY_ARCHIVED, has_history ? "true" : NULL);
    TRY_DONE(pause_cleaner(&edit, state->env, err));
    if (edit.changed) rc = config_replace(state->env, &config.props, err);

done:
    arena_clear(&a);
    return rc;
}

/* ---- After a change of the stored settings ---- */

void shared_settings_choose_cleaner(properties *table, const char *automatic) {
    put(&(settings_edit){.table = table}, OPTION_CLEAN_AUTOMATIC, automatic);
    props_remove(table, CLEANER_PAUSED);
}

void shared_settings_note_archive(properties *table, bool has_history) {
    put(&(settings_edit){.table = table}, HISTORY_ARCHIVED, has_history ? "true" : NULL);
}

static void rename_for_version(settings_edit *edit, const char *key, const char *old_key) {
    const char *value = text_or(get(edit, key), get(edit, old_key));
    put(edit, key, is_for_hudi_0(edit) ? NULL : value);
    put(edit, old_key, is_for_hudi_0(edit) ? value : NULL);
}

void shared_settings_follow_version(properties *table) {
    settings_edit edit = {.table = table};
    rename_for_version(&edit, FAILED_WRITES, OLD_FAILED_WRITES);
    rename_for_version(&edit, OPTION_CLEAN_POLICY, OPTION_OLD_CLEAN_POLICY);
    for (clean_policy policy = KEEP_COMMITS; policy <= KEEP_HOURS; policy++)
        rename_for_version(&edit, options_amount_name(policy), options_older_name(options_amount_name(policy)));

    /* Every release knows the record index by its older names. */
    if (get(&edit, OPTION_RECORD_INDEX)) put(&edit, OPTION_OLD_RECORD_INDEX, get(&edit, OPTION_RECORD_INDEX));
    put(&edit, OPTION_RECORD_INDEX, NULL);
    if (index_type_is_global_record(get(&edit, OPTION_INDEX_TYPE))) put(&edit, OPTION_INDEX_TYPE, "RECORD_INDEX");
}

parka_status shared_settings_renew(properties *table, const tbl_env *env, parka_error *err) {
    settings_edit edit = {.table = table, .store = env->store};
    add_all(&edit);
    TRY(pause_cleaner(&edit, env, err));
    return props_status(table, err);
}
