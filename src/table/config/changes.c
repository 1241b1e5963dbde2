#include "table/config/changes.h"

#include <strings.h>

#include "table/config/features.h"
#include "table/config/index_definitions.h"
#include "table/config/options.h"
#include "table/config/shared_settings.h"
#include "table/config/versions.h"
#include "table/constraints.h"
#include "table/timeline/time/writer_zone.h"

/* ---- Which options may change ---- */

/* How to change a writer's option that is not simply stored, or NULL if it is. */
static const char *other_way_to_change(const char *key) {
    static const char by_write[] = "give it as an option of a write, which checks it and stores it";
    static const char by_index[] = "`parka index` builds and drops indexes";
    static const parka_option ways[] = {
        {PROP_PUBLISH, "`parka publish` chooses the views"},
        {OPTION_INDEX_TYPE, by_write},
        {OPTION_BUCKETS, by_write},
        {OPTION_HASH_FIELDS, by_write},
        {OPTION_CONCURRENCY, by_write},
        {OPTION_ZONE, by_write},
        {OPTION_METADATA, by_index},
        {OPTION_COLUMN_STATS, by_index},
        {OPTION_RECORD_INDEX, by_index},
        {OPTION_PARTITIONED_RECORD_INDEX, by_index},
        {OPTION_DATA_SKIPPING, "it is an option of a query"},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        if (!strcmp(ways[i].key, key)) return ways[i].value;
    }
    return NULL;
}

static const char *full_type_name(const char *value) {
    if (!strcasecmp(value, "cow")) return "COPY_ON_WRITE";
    return strcasecmp(value, "mor") ? value : "MERGE_ON_READ";
}

parka_status config_changes_add(config_changes *changes, const char *key, const char *value, parka_error *err) {
    if (!key) return err_set(err, PARKA_BAD_INPUT, "a property has no name");
    if (constraint_is_property(key))
        return err_set(err, PARKA_BAD_INPUT, "%s is a constraint; add or drop it as one, which checks the rows", key);
    if (text_starts(key, OPTIONS_STORED_PREFIX)) key += strlen(OPTIONS_STORED_PREFIX); /* As the table lists it. */
    TRY(options_main_name(strcasecmp(key, "type") ? key : PROP_TYPE, &key, err));

    const char *way = other_way_to_change(key);
    if (way) return err_set(err, PARKA_BAD_INPUT, "%s cannot be set or unset as a property; %s", key, way);
    if (props_get(&changes->set, key) || props_get(&changes->unset, key))
        return err_set(err, PARKA_BAD_INPUT, "%s is given twice", key);
    if (value && !*value)
        return err_set(err, PARKA_BAD_INPUT, "%s is given no value; unset it to get the default", key);

    if (value && !strcmp(key, PROP_VERSION) && strtol(value, NULL, 10) > CONFIG_NEWEST_VERSION)
        return config_refuse_version(value, err);
    if (value) return options_add(&changes->set, key, strcmp(key, PROP_TYPE) ? value : full_type_name(value), err);

    if (options_is_fixed(key) && !text_starts(key, "hoodie.table.cdc."))
        return err_set(err, PARKA_BAD_INPUT, "%s is part of the table's definition, so it cannot be unset", key);
    props_set(&changes->unset, key, "true");
    return props_status(&changes->unset, err);
}

void config_changes_follow(properties *options) {
    for (size_t i = options->count; i-- > 0;) {
        const char *key = options->at[i].key;
        if (!options_is_fixed(key) && !other_way_to_change(key)) props_remove(options, key);
    }
}

/* ---- Writers' options ---- */

static const char *stored_name(const properties *table, const char *key) {
    return arena_printf(table->a, OPTIONS_STORED_PREFIX "%s", key);
}

static void unstore(properties *table, const char *key) {
    const char *name = stored_name(table, key);
    if (name) props_remove(table, name);
    else table->failed = true;
}

static void remove_shared(properties *table, const char *key) {
    props_remove(table, key);
    if (options_older_name(key)) props_remove(table, options_older_name(key));
}

static void change_options(const config_changes *changes, properties *table) {
    for (const parka_option *option = changes->set.at; option < changes->set.at + changes->set.count; option++) {
        if (options_is_fixed(option->key)) continue;
        props_set(table, stored_name(table, option->key), option->value);

        /* Spark goes by a value under Hudi's own name. Its limit for small files guards against a fault, and stays. */
        if (props_get(table, option->key) && strcmp(option->key, OPTION_SMALL_FILE_LIMIT) != 0)
            props_set(table, option->key, option->value);
    }

    for (const parka_option *option = changes->unset.at; option < changes->unset.at + changes->unset.count; option++) {
        if (options_is_fixed(option->key)) continue;
        unstore(table, option->key);
        remove_shared(table, option->key);
    }
}

/* ---- The cleaning policy ---- */

#define POLICY_KEYS (KEEP_HOURS + 2)

static const char *policy_key(size_t index) {
    return index ? options_amount_name((clean_policy)(index - 1)) : OPTION_CLEAN_POLICY;
}

static bool names_policy(const properties *options) {
    for (size_t i = 0; i < POLICY_KEYS; i++) {
        if (props_get(options, policy_key(i))) return true;
    }
    return false;
}

/* The values under Hudi's names outrank ours, since somebody may have edited them. So they become ours, and are shared
 * again from there. */
static parka_status take_back_shared_policy(properties *table, parka_error *err) {
    properties valid = {.a = table->a};
    for (size_t i = 0; i < POLICY_KEYS; i++) {
        const char *key = policy_key(i);
        const char *value = text_or(props_get(table, key), props_get(table, options_older_name(key)));
        if (value && options_add(&valid, key, value, NULL) == PARKA_NO_MEMORY) return err_memory(err);
        if (props_get(&valid, key)) props_set(table, stored_name(table, key), props_get(&valid, key));
        remove_shared(table, key);
    }
    return props_status(table, err);
}

/* To unset the amount of the policy in force ends that policy too. Its default amount could be far less history than
 * the default policy keeps. */
static void choose_policy(const config_changes *changes, bool is_own_table, properties *table) {
    const char *chosen = options_chosen_policy(&changes->set);
    bool has_ended = props_get(&changes->unset, OPTION_CLEAN_POLICY) ||
                     props_get(&changes->unset, options_stored_cleaning(table).amount_key);
    if (!chosen && !has_ended) return;

    if (chosen || is_own_table) {
        props_set(table, OPTIONS_STORED_PREFIX OPTION_CLEAN_POLICY, text_or(chosen, options_policy_name(KEEP_HOURS)));
        if (!is_own_table) props_set(table, PROP_ADOPTED, "true");
    } else {
        props_remove(table, OPTIONS_STORED_PREFIX OPTION_CLEAN_POLICY);
        props_remove(table, PROP_ADOPTED);
    }
}

/* A new policy of hours may keep anything that is archived, until the next archival works out whether it does. */
static parka_status reconsider_archive(const tbl_env *env, tbl_config *config, parka_error *err) {
    store_listing archived = {0};
    TRY(props_status(&config->props, err));
    if (options_have_policy(config) && options_stored_retention(config).policy == KEEP_HOURS)
        TRY(env->store->ops->list(env->store, config->history_folder, false, config->props.a, &archived, err));
    shared_settings_note_archive(&config->props, archived.count);
    return props_status(&config->props, err);
}

static parka_status change_writers_options(const config_changes *changes, const tbl_env *env, tbl_config *config,
                                           parka_error *err) {
    properties *table = &config->props;
    bool changes_policy = names_policy(&changes->set) || (names_policy(&changes->unset) && options_have_policy(config));
    bool is_own_table = options_were_stored(config);
    if (changes_policy) {
        TRY(take_back_shared_policy(table, err));
        choose_policy(changes, is_own_table, table);
    }

    const char *policy = props_get(table, OPTIONS_STORED_PREFIX OPTION_CLEAN_POLICY);
    change_options(changes, table);
    if (changes_policy && policy) props_set(table, OPTIONS_STORED_PREFIX OPTION_CLEAN_POLICY, policy);

    if (props_get(&changes->set, OPTION_CLEAN_AUTOMATIC) || props_get(&changes->unset, OPTION_CLEAN_AUTOMATIC))
        shared_settings_choose_cleaner(table, props_get(&changes->set, OPTION_CLEAN_AUTOMATIC));
    return changes_policy ? reconsider_archive(env, config, err) : props_status(table, err);
}

/* ---- The table's form ---- */

static void change_type_and_cdc(const config_changes *changes, properties *table) {
    static const char *const keys[] = {PROP_TYPE, PROP_CDC, PROP_CDC_MODE};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = props_get(&changes->set, keys[i]), *as_option = options_older_name(keys[i]);
        if (value) props_set(table, keys[i], value);
        if (value && as_option && props_get(table, as_option)) props_set(table, as_option, value);
    }

    if (props_get(&changes->unset, PROP_CDC)) props_set(table, PROP_CDC, "false");
    if (props_get(&changes->unset, PROP_CDC_MODE)) props_remove(table, PROP_CDC_MODE);
    if (props_flag(table, PROP_CDC, false) && !props_get(table, PROP_CDC_MODE))
        props_set(table, PROP_CDC_MODE, "DATA_BEFORE_AFTER");
}

static parka_status check_concurrency(const tbl_config *now, const tbl_config *next, parka_error *err) {
    if (!shared_settings_are_non_blocking(&next->props) || config_same_form(now, next)) return PARKA_OK;
    if (shared_settings_fit_non_blocking(&next->props) && (now->cdc || !next->cdc)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "the table has non-blocking concurrency, which needs merge-on-read, version 8 or later, and no "
                   "change data capture");
}

/* As the handle would see the table. That leaves `config` as it is to be stored. */
static parka_status check_usable(const properties *options, const tbl_config *config, parka_error *err) {
    tbl_config seen = {.props.a = config->props.a};
    for (size_t i = 0; i < config->props.count; i++)
        props_set(&seen.props, config->props.at[i].key, config->props.at[i].value);
    TRY(props_status(&seen.props, err));

    TRY(config_interpret(&seen, err));
    TRY(options_complete(options, &seen, err));
    TRY(config_check_writable(&seen, err));
    return options_settle(&(properties){0}, &seen, &(tbl_settings){0}, err);
}

parka_status config_changes_apply(const config_changes *changes, const tbl_env *env, const properties *options,
                                  const tbl_config *now, arena *a, tbl_config *out, parka_error *err) {
    tbl_config stored;
    TRY(options_check(&changes->set, now, true, err));
    TRY(config_load(env, a, &stored, err));
    TRY(change_writers_options(changes, env, &stored, err));
    change_type_and_cdc(changes, &stored.props);

    const char *asked = props_get(&changes->set, PROP_VERSION);
    int version = asked ? (int)strtol(asked, NULL, 10) : now->version;
    if (version != now->version) TRY(version_reformat(now, version, &stored.props, err));
    TRY(shared_settings_renew(&stored.props, env, err));

    *out = (tbl_config){.props = stored.props};
    TRY(config_interpret(out, err));
    if (version != now->version) TRY(version_check_meaning(now, out, err));
    TRY(check_concurrency(now, out, err));
    return check_usable(options, out, err);
}
