/* What differs between the table versions. Ask for the difference that matters, so that a reader sees why the version
 * does, and a new version has one place to change.
 *
 * Version 6 is that of Hudi 0.14 and 0.15, version 8 that of 1.0, and version 9 that of 1.1 and later. Most of what
 * version 8 changed follows the timeline's layout, which a table states apart from its version. */
#pragma once

#include "table/config/config.h"

/* ---- Since version 8 ---- */

/* Whether a completed instant's file name has the time of its completion. If not, requested times order commits. */
static inline bool tbl_has_completion_times(const tbl_config *config) { return config->timeline_layout >= 2; }

/* Whether a log is named for its slice's instant, rather than for the commit that wrote it. Several commits may then
 * append to one log, each block says whose it is, and a crash leaves a torn block. */
static inline bool tbl_logs_name_slices(const tbl_config *config) { return config->timeline_layout < 2; }

/* Whether archived instants are in the Parquet files of an LSM tree, rather than in logs. */
static inline bool tbl_has_lsm_archive(const tbl_config *config) { return config->timeline_layout >= 2; }

/* Whether the active timeline has a folder of its own inside .hoodie. */
static inline bool tbl_has_timeline_folder(const tbl_config *config) { return config->timeline_layout >= 2; }

/* Whether a commit's file is Avro rather than JSON. */
static inline bool tbl_has_avro_commits(const tbl_config *config) { return config->timeline_layout >= 2; }

/* Whether a pending clustering has an action of its own. If not, it is a replacecommit. */
static inline bool tbl_has_clustering_action(const tbl_config *config) { return config->timeline_layout >= 2; }

/* Whether every rollback and restore has a plan. Old releases wrote none. */
static inline bool tbl_always_plans_undo(const tbl_config *config) { return config->timeline_layout >= 2; }

/* Whether Hudi 0.x may read the table. It merges logs by rules of its own, and parka gives it Avro blocks. */
static inline bool tbl_has_hudi_0_readers(const tbl_config *config) { return config->version < 8; }

/* Whether the marker of a log must be of the kind APPEND. Spark's rollback throws on any other. It takes the version
 * alone, which is all that a transaction keeps. */
static inline bool tbl_version_marks_logs_as_appends(int version) { return version < 8; }

/* Whether the metadata table's indexes are described in a file of definitions. */
static inline bool tbl_has_index_definitions(const tbl_config *config) { return config->version >= 8; }

/* Whether a log block may hold only some of the columns. */
static inline bool tbl_has_partial_blocks(const tbl_config *config) { return config->mor && config->version >= 8; }

/* ---- Since version 9 ---- */

/* Whether a delete in a log can have an ordering value of several fields. */
static inline bool tbl_deletes_order_by_many_fields(const tbl_config *config) { return config->version >= 9; }

/* Whether a log may hold a row that the delete field marks, which a reader must take as a delete. */
static inline bool tbl_logs_keep_marked_deletes(const tbl_config *config) { return config->version < 9; }
/* The same for the log block of `instant`, which may date from before an upgrade. */
static inline bool tbl_block_keeps_marked_deletes(const tbl_config *config, const char *instant) {
    return tbl_logs_keep_marked_deletes(config) || strcmp(instant, text_or(config->upgraded_after, "")) <= 0;
}

/* Whether Hudi 1.0 or older may read the table. Those releases merge some deletes in logs with later rows wrongly. */
static inline bool tbl_readers_may_misorder_deletes(const tbl_config *config) { return config->version < 9; }

/* Whether column statistics that are built now say which type their values have. */
static inline bool tbl_has_typed_stats(const tbl_config *config) { return config->version >= 9; }

/* Whether the value alone picks the file group of a secondary index that is built now. */
static inline bool tbl_has_v2_indexes(const tbl_config *config) { return config->version >= 9; }

/* Whether every release that can open the table knows a record index with a part for each partition. */
static inline bool tbl_has_partitioned_record_indexes(const tbl_config *config) { return config->version >= 9; }

/* ---- Before version 6, which parka only reads ---- */

/* Whether the key fields in the properties are those that the writer used. */
static inline bool tbl_records_key_fields(const tbl_config *config) { return config->version >= 6; }

/* Whether the partition of a null value may be called "default". */
static inline bool tbl_has_old_default_partition(const tbl_config *config) { return config->version < 5; }
