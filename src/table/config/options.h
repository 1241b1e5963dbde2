/* The options that users may give, under Hudi's names: how they are checked, stored with a new table, and turned
 * into settings. Some are fixed, which means that they define the table. The others are each writer's own choice. */
#pragma once

#include "format/parquet/writer.h"
#include "table/config/config.h"
#include "table/config/index_choice.h"
#include "table/lock.h"

#define OPTIONS_STORED_PREFIX "parka.option."
#define PROP_ADOPTED "parka.adopted" /* The table has a cleaning policy of parka's, but another engine made it. */

typedef enum { KEEP_COMMITS, KEEP_VERSIONS, KEEP_HOURS } clean_policy;

typedef struct {
    clean_policy policy;
    uint64_t amount; /* Of commits, versions or hours, as the policy says. */
    bool automatic;
    uint64_t most_history_bytes; /* Cleaning goes further than the policy to keep within it. 0 for no bound. */
} tbl_retention;

/* A trigger that is 0 is off. With all off, compaction goes by the size of the logs. */
typedef struct {
    uint64_t commits, seconds, records;
    bool needs_all; /* All the triggers that are on must be reached, rather than any. */
} tbl_compaction_trigger;

/* In the order of the option's values. */
typedef enum { PARTIAL_LOGS_AUTO, PARTIAL_LOGS_ALWAYS, PARTIAL_LOGS_NEVER } partial_logs_choice;

/* What a write or a service goes by: the handle's options, else those stored with the table, else the defaults. */
typedef struct {
    pq_write_options parquet;
    uint64_t max_file_bytes, small_file_bytes;
    bool avro_logs;
    partial_logs_choice partial_logs;
    bool non_blocking; /* The table's writers use Hudi's non-blocking concurrency. */
    bool null_for_missing_columns;
    wait_policy lock;
    bool passes_over_future; /* A new instant need not be later than those from the future, since it will undo them. */
    bool lock_wait_is_given; /* The user set `lock`, so it also limits the wait for another engine's write. */
    bool never_waits_for_others; /* Do not wait for other engines' writes. Set for the services after a write. */
    uint64_t conflict_retries;
    const char *spill_folder; /* NULL for TMPDIR. */
    tbl_index index;

    bool compacts_inline, compacts_logs_inline, clusters_inline, archives_inline;
    tbl_compaction_trigger trigger;
    tbl_retention retention;
    uint64_t keep_min_commits, keep_max_commits;

    mdt_indexes metadata_partitions; /* A write builds those that the table lacks. */
    uint64_t metadata_commits;       /* Commits between the metadata table's compactions; 0 to go by their cost. */
    uint64_t record_index_groups;    /* The fewest file groups that a new record index gets. */
} tbl_settings;

#define OPTION_METADATA "hoodie.metadata.enable"
#define OPTION_DATA_SKIPPING "hoodie.enable.data.skipping"
#define OPTION_KEY_CACHE "parka.key.cache"
#define OPTION_SMALL_FILE_LIMIT "hoodie.parquet.small.file.limit"
#define OPTION_SCHEMA_ON_READ "hoodie.schema.on.read.enable"
#define OPTION_LOCK_WAIT "hoodie.write.lock.wait_time_ms"
#define OPTION_CLEAN_AUTOMATIC "hoodie.clean.automatic"
#define OPTION_CLEAN_POLICY "hoodie.clean.policy"
#define OPTION_OLD_CLEAN_POLICY "hoodie.cleaner.policy"
#define OPTION_COLUMN_STATS "hoodie.metadata.index.column.stats.enable"
#define OPTION_RECORD_INDEX "hoodie.metadata.global.record.level.index.enable"
#define OPTION_OLD_RECORD_INDEX "hoodie.metadata.record.index.enable"
#define OPTION_ICEBERG_SNAPSHOTS "parka.iceberg.snapshots.retained"
#define SPILL_FOLDER "hoodie.memory.spillable.map.path"

const char *options_policy_name(clean_policy policy);
const char *options_amount_name(clean_policy policy); /* The option that says how much the policy keeps. */
/* The policy that the options name, or else the one whose amount they give, or NULL. */
const char *options_chosen_policy(const properties *options);

/* PARKA_BAD_INPUT, with the nearest name, if there is no such option. The next two take a main name. */
parka_status options_main_name(const char *key, const char **out, parka_error *err);
const char *options_older_name(const char *key); /* NULL if it has only one. */
bool options_is_fixed(const char *key);

/* Checks the name and the value, and stores the option under its main name. */
parka_status options_add(properties *options, const char *key, const char *value, parka_error *err);

/* Adds the options, and the cleaning policy, to a new table's properties. A writer's option gets a prefix there, since
 * Spark refuses to write with a value that differs from a stored one. table/config/shared_settings.h picks those that
 * Spark has to follow. */
void options_store(const properties *options, properties *table);

/* A writer's option: the handle's, else the one stored with the table, else NULL. */
const char *options_setting(const properties *options, const tbl_config *config, const char *key);

/* The cleaning policy of a table that parka made, with the name of its amount from Hudi 1.0 on, and before. */
typedef struct {
    const char *policy, *amount_key, *old_amount_key, *amount;
} options_cleaning;

options_cleaning options_stored_cleaning(const properties *table);
/* The table's own retention, whatever a handle was given. */
tbl_retention options_stored_retention(const tbl_config *config);

/* Turns off, in a table's properties, the stored options that would have the next write build these again. */
void options_stop_wanting(properties *table, mdt_indexes indexes);

/* Whether the table has a cleaning policy of parka's, as every table that parka made has. */
bool options_have_policy(const tbl_config *config);
/* Whether parka made the table. */
bool options_were_stored(const tbl_config *config);

/* Spark's tables do not always record how their partition paths are made. Takes what is missing from the options. */
parka_status options_complete(const properties *options, tbl_config *config, parka_error *err);
/* For a handle that has made its table: it now follows the definition that is stored, which may be replaced. */
void options_forget_fixed(properties *options);

/* PARKA_BAD_INPUT if a fixed option differs from the table's. With `form_may_change` it passes over the type, the
 * version and change data capture, as for a handle that has been checked once and then follows the table. */
parka_status options_check(const properties *options, const tbl_config *config, bool form_may_change, parka_error *err);
tbl_retention options_retention(const properties *options, const tbl_config *config);
/* Works out the settings, from the handle's `options` and those that are stored. */
parka_status options_settle(const properties *options, const tbl_config *config, tbl_settings *out, parka_error *err);
