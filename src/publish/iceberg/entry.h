/* What the Iceberg view remembers of a data file, and the file of its position deletes.
 *
 * Some Iceberg engines delete the data files of a table that they purge, or of snapshots that they expire, whatever its
 * properties say. So the view names a hard link of its own to each data file, where the store can make one. */
#pragma once

#include "publish/version.h"

#define ICEBERG_FOLDER ".hoodie/.aux/iceberg"
#define ICEBERG_METADATA_FOLDER ICEBERG_FOLDER "/metadata"
#define ICEBERG_LINK_FOLDER ICEBERG_FOLDER "/links"

enum { ICEBERG_DELETE_PATH_ID = 2147483546, ICEBERG_DELETE_POSITION_ID = 2147483545 };

/* The snapshot that added a file. */
typedef struct {
    int64_t snapshot_id, sequence;
} iceberg_origin;

typedef struct {
    iceberg_origin data, deletes;
    uint64_t deletes_bytes;
    const char *deletes_key; /* NULL if no row is dead. */
    const char *data_key;    /* The name by which the view knows the file: its link's, or else its own. */
} iceberg_entry;

iceberg_entry iceberg_entry_of(const pub_file *file);
bool iceberg_lacks_link(const pub_file *file);

/* Gives each changed file its entry and its link, and writes its position deletes. Each data file has a file of its own
 * with all of them, since Polars refuses one that names several. With `adds_all`, no file keeps its earlier origin or
 * link. */
parka_status iceberg_make_entries(const pub_version *version, const char *table_uri, iceberg_origin origin,
                                  bool adds_all, parka_error *err);
