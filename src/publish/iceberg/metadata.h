/* The Iceberg table's metadata: as the view's memo, and as the JSON file that readers open. */
#pragma once

#include "publish/iceberg/entry.h"

/* A schema or a partition spec. */
typedef struct {
    int64_t id;
    const char *fields_json;
} iceberg_definition;

typedef struct {
    size_t count;
    iceberg_definition *at; /* The current one is last. */
} iceberg_definitions;

typedef struct {
    int64_t id, timestamp_ms, schema_id, spec_id;
    uint64_t last_version; /* The last published version that showed it. */
    const char *completed; /* Of the last commit that it shows. */
    const char *json;
} iceberg_snapshot;

typedef struct {
    const char *uuid, *table_uri;
    int64_t file_number; /* The N of vN.metadata.json; 0 before the first. */
    int64_t sequence, updated_ms;
    const char *name_mapping;
    iceberg_definitions schemas, specs;
    size_t num_snapshots;
    iceberg_snapshot *snapshots; /* The current one is last. */
} iceberg_metadata;

/* An empty memo gives zeroes. Each list has room for one more. */
parka_status iceberg_metadata_recall(span memo, arena *a, iceberg_metadata *out, parka_error *err);
parka_status iceberg_metadata_remember(const iceberg_metadata *metadata, arena *a, span *out, parka_error *err);
parka_status iceberg_metadata_print(const iceberg_metadata *metadata, size_t num_partition_fields, arena *a, span *out,
                                    parka_error *err);
