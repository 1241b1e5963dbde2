/* What the Iceberg view remembers of a data file, and the file of its position deletes. */
#pragma once

#include "publish/version.h"

#define ICEBERG_FOLDER ".hoodie/.aux/iceberg"
#define ICEBERG_METADATA_FOLDER ICEBERG_FOLDER "/metadata"

enum { ICEBERG_DELETE_PATH_ID = 2147483546, ICEBERG_DELETE_POSITION_ID = 2147483545 };

/* The snapshot that added a file. */
typedef struct {
    int64_t snapshot_id, sequence;
} iceberg_origin;

typedef struct {
    iceberg_origin data, deletes;
    uint64_t deletes_bytes;
    const char *deletes_key; /* NULL if no row is dead. */
} iceberg_entry;

iceberg_entry iceberg_entry_of(const pub_file *file);

/* Gives each changed file its entry, and writes its position deletes. Each data file has a file of its own with all of
 * them, since Polars refuses one that names several. With `adds_all`, no file keeps its earlier origin. */
parka_status iceberg_make_entries(const pub_version *version, const char *table_uri, iceberg_origin origin,
                                  bool adds_all, parka_error *err);
