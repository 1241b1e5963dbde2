/* Reads hoodie.properties, and interprets it into one struct that has the same form for table versions 0 to 9. */
#pragma once

#include "table/config/properties.h"
#include "table/env.h"
#include "table/keygen/time_path.h"
#include "table/timeline/time/instant_time.h"

#define CONFIG_FILE ".hoodie/hoodie.properties"
/* Before Hudi 1.1, Spark's CREATE TABLE on an existing table rewrites hoodie.properties. It drops every setting that
 * it does not know, and the time zone and payload class too. So a table of such a version keeps a copy, if it has
 * settings of parka's. */
#define CONFIG_COPY ".hoodie/parka.properties"
#define CONFIG_NEWEST_VERSION 9

#define PROP_NAME "hoodie.table.name"
#define PROP_DATABASE "hoodie.database.name"
#define PROP_VERSION "hoodie.table.version"
#define PROP_TYPE "hoodie.table.type"
#define PROP_KEY_FIELDS "hoodie.table.recordkey.fields"
#define PROP_PARTITION_FIELDS "hoodie.table.partition.fields"
#define PROP_ORDERING_FIELDS "hoodie.table.ordering.fields"
#define PROP_PRECOMBINE_FIELD "hoodie.table.precombine.field"
#define PROP_KEYGEN "hoodie.table.keygenerator.type"
#define PROP_KEYGEN_CLASS "hoodie.table.keygenerator.class"
#define PROP_PAYLOAD "hoodie.compaction.payload.class"
#define PROP_STRATEGY "hoodie.record.merge.strategy.id"
#define PROP_MERGE_MODE "hoodie.record.merge.mode"
#define PROP_CREATOR "parka.created.by"
#define PROP_ENDING "parka.ending" /* The file is only a notice; see table/ending.h. */
#define PROP_PUBLISH "parka.publish"
#define PROP_PUBLISH_CATALOG "parka.publish.catalog"
#define PROP_PUBLISH_NAME "parka.publish.name"
#define PROP_TIMEZONE "hoodie.table.timeline.timezone"
#define PROP_HIVE_STYLE "hoodie.datasource.write.hive_style_partitioning"
#define PROP_URL_ENCODE "hoodie.datasource.write.partitionpath.urlencode"
#define PROP_PARTIAL_MODE "hoodie.table.partial.update.mode"
#define PROP_SLASHED_DATES "hoodie.datasource.write.slash.separated.date.partitioning"
#define PROP_CDC "hoodie.table.cdc.enabled"
#define PROP_CDC_MODE "hoodie.table.cdc.supplemental.logging.mode"
#define PROP_CREATE_SCHEMA "hoodie.table.create.schema"
#define PROP_INITIAL_VERSION "hoodie.table.initial.version"
#define PROP_LAYOUT "hoodie.timeline.layout.version"
#define PROP_TIMELINE_PATH "hoodie.timeline.path"
#define PROP_ARCHIVE_FOLDER "hoodie.archivelog.folder"
#define PROP_LEGACY_PAYLOAD "hoodie.table.legacy.payload.class"
#define PROP_OLD_STRATEGY "hoodie.compaction.record.merger.strategy"
#define PROP_DELETE_FIELD "hoodie.record.merge.property.hoodie.payload.delete.field"
#define PROP_DELETE_MARKER "hoodie.record.merge.property.hoodie.payload.delete.marker"
#define PROP_UNAVAILABLE_VALUE "hoodie.record.merge.property.hoodie.write.partial.update.unavailable.value"
#define PROP_UPGRADED_AFTER "parka.upgraded.after"

#define STRATEGY_EVENT_TIME "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5"
#define STRATEGY_COMMIT_TIME "ce9acb64-bde0-424c-9b91-f6ebba25356d"
#define STRATEGY_PAYLOAD "00000000-0000-0000-0000-000000000000"

typedef enum {
    KEYGEN_SIMPLE,  /* One key field is its bare value. */
    KEYGEN_COMPLEX, /* Even one key field is `name:value`. */
    KEYGEN_FOREIGN, /* Java code, or not recorded: only the stored keys are known. */
} keygen_kind;

/* The kinds of a metadata table's indexes that parka knows, and sets of them. src/metadata has their formats. */
typedef enum {
    MDT_FILES,
    MDT_COLUMN_STATS,
    MDT_PARTITION_STATS,
    MDT_RECORD_INDEX,
    MDT_BLOOM_FILTERS,
    MDT_SECONDARY,
    MDT_EXPRESSION,
    MDT_INDEXES,
} mdt_index;
typedef unsigned mdt_indexes;
#define MDT_BIT(index) (1U << (index))
#define MDT_ALL (MDT_BIT(MDT_INDEXES) - 1)
#define MDT_PER_PARTITION MDT_BIT(MDT_INDEXES + 1) /* In a set: its record index has a part for each partition. */

/* Which values of a newer row count as not given, so that the older row's stay: none, nulls, or a placeholder. */
typedef enum { PARTIAL_NONE, PARTIAL_IGNORE_DEFAULTS, PARTIAL_FILL_UNAVAILABLE } partial_mode;
/* What a change file stores of each change, besides the operation. */
typedef enum { CDC_BEFORE_AFTER, CDC_BEFORE, CDC_KEY_ONLY } cdc_mode;

typedef struct {
    properties props;
    const char *name;
    int version;
    bool mor;            /* Merge-on-read, or else copy-on-write. */
    int timeline_layout; /* 2 from version 8 on, else 1. Ask features.h rather than this or `version`. */
    bool utc;            /* Instants are in UTC, or else in local time. */
    tl_zone zone;        /* The zone of its instants. */
    const char *timeline_folder, *history_folder;

    text_list key_fields, partition_fields, ordering_fields;
    keygen_kind keygen;
    const char *keygen_name;
    const char *keygen_type; /* As PROP_KEYGEN formats it, also where a class is stored; NULL if unknown. */
    bool plain_partitions;   /* A path is made of the partition values themselves, not of formatted times. */
    uint64_t timed_fields;   /* A bit for each partition field that goes through `time_path`. */
    time_path time_path;
    const char *why_unformattable; /* Why we cannot make its partition paths, or NULL if we can. */
    bool slashes_in_dates, hive_style, url_encode, drops_partition_columns, has_meta_columns;

    bool event_time; /* The ordering fields decide merges. */
    partial_mode partial;
    const char *unavailable_value;            /* The placeholder of PARTIAL_FILL_UNAVAILABLE. */
    const char *delete_field, *delete_marker; /* A row whose field has the marker is a delete. NULL if there is none. */
    const char *upgraded_after;               /* With a delete field: the last instant before version 9, or NULL. */

    bool cdc;
    cdc_mode cdc_mode;
    bool is_published;            /* The table has an Iceberg or Delta view. */
    bool was_completed_from_copy; /* hoodie.properties has lost settings that `props` has. */
    bool no_empty_commits;        /* parka made the table, so an empty commit file is damage. */
} tbl_config;

/* PARKA_NOT_FOUND if there is no table, and PARKA_UNSUPPORTED if parka could not read it rightly. */
parka_status config_load(const tbl_env *env, arena *a, tbl_config *out, parka_error *err);
/* Replaces hoodie.properties in one step. The caller holds the lock, and read `props` under it. */
parka_status config_replace(const tbl_env *env, const properties *props, parka_error *err);
/* Writes CONFIG_COPY, if the table needs one. config_replace does so too. */
parka_status config_keep_copy(const tbl_env *env, const properties *props, parka_error *err);
/* Fills in the rest from `config->props`. */
parka_status config_interpret(tbl_config *config, parka_error *err);
/* Fills in the folders for `config->timeline_layout`. `old_archive` names the archive's folder in layout 1. */
parka_status config_place_timeline(tbl_config *config, const char *old_archive, arena *a, parka_error *err);
/* PARKA_UNSUPPORTED for a version that parka does not know, with what to do about it. */
parka_status config_refuse_version(const char *version, parka_error *err);
/* PARKA_UNSUPPORTED, with the feature's name, if a write of ours could break the table. */
parka_status config_check_writable(const tbl_config *config, parka_error *err);
/* The value of hoodie.table.checksum: a CRC-32 of "<database>.<name>". */
uint32_t config_checksum(const properties *props);
