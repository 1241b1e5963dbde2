/* What the entries of a table say in a catalog with Hive's model. Those of the Hudi table follow Hudi's HiveSyncTool.
 * A function that returns JSON gives NULL when out of memory. */
#pragma once

#include "publish/catalog/hive_client.h"

/* The one partition key of a table whose folders cannot be named by the values of its partition fields. */
#define PATH_KEY "_hoodie_partition_path"
/* What parka last set `metadata_location` to, by which it knows a commit of another engine. */
#define OWN_POINTER_PARAMETER "parka.metadata_location"

typedef enum {
    ENTRY_HUDI,
    ENTRY_READ_OPTIMIZED,
    ENTRY_REAL_TIME,
    ENTRY_ICEBERG,
    ENTRY_DELTA,
    ENTRY_KINDS,
} entry_kind;

static inline bool entry_is_hudi(entry_kind kind) { return kind <= ENTRY_REAL_TIME; }

/* These give NULL when out of memory. */
const char *hive_entry_name(const catalog_update *update, entry_kind kind);
const char *hive_entry_location(const catalog_update *update, const hive_ops *ops, entry_kind kind);

/* The entry as it should be. It keeps what others have added to `existing`, such as comments, unless that is NULL. */
json_t *hive_entry_describe(const catalog_update *update, const hive_ops *ops, entry_kind kind, bool keyed_by_path,
                            json_t *existing);
