/* Iceberg's manifests and manifest lists, which are Avro files. Each segment has a manifest of its data files and one
 * of their deletes. Its memo holds their records for the manifest list, so an unchanged segment costs only a copy. */
#pragma once

#include "publish/iceberg/entry.h"

#define ICEBERG_MANIFEST_SUFFIX ".avro"

typedef struct {
    const pub_version *version;
    const char *table_uri;
    iceberg_origin origin; /* Of the new snapshot. */
    int64_t schema_id, spec_id;
    const char *fields_json, *partition_fields_json;
    bool lists_removed_files; /* They have the partition columns of today. */
} iceberg_snapshot_plan;

typedef struct {
    uint64_t data_files, delete_files, rows, dead_rows, bytes;
} iceberg_totals;

/* Writes the manifests of the changed segments, and then the list of all, under `list_key`. */
parka_status iceberg_write_manifests(const iceberg_snapshot_plan *plan, const char *list_key, iceberg_totals *out,
                                     parka_error *err);
