/* What a catalog does to follow a published table.
 *
 * The core calls it outside the table's lock, whenever the catalog is behind the latest version, and then stores how
 * far it got. A failure is a warning, and the next write tries again. Two writers may call it at once, so a catalog
 * keeps `number` with each entry, changes an entry atomically, and leaves alone one that has a greater number. */
#pragma once

#include "publish/version.h"

typedef struct {
    const char *path;        /* Its folder, from the table's root. */
    const pub_value *values; /* One for each of the schema's partition columns; NULL if it has no rows. */
} pub_partition;

typedef struct {
    parka_table *table; /* For its store, clock and storage options. */
    const tbl_state *state;
    arena *a;
    const char *uri, *name; /* Of the catalog, and "database.table", as the user gave them. */
    pub_formats formats;    /* It may be none, if only the Hudi table is registered. */
    const pub_schema *schema;
    const char *requested, *completed; /* Of the last commit; "" if the table has none. */

    uint64_t number;         /* Of the version. It starts again at 1 only with a new `lineage`. */
    const char *lineage;     /* A UUID, drawn when publishing began. */
    const char *iceberg_uri; /* Of the current metadata file; NULL without Iceberg. */
    span iceberg_metadata;   /* That file's text. */

    /* Since the last call that succeeded. All are true at the first, and when the user asks to publish. */
    bool schema_has_changed, formats_have_changed, partitions_have_changed;
    size_t num_partitions; /* All the partitions that have a file group, by path, if `partitions_have_changed`. */
    const pub_partition *partitions;

    const char *warning; /* The catalog may set it: for example, another engine had moved the Iceberg pointer. */
} pub_catalog_update;

/* PARKA_BAD_INPUT for a URI or a name that no catalog could take with these formats. It uses no network. */
parka_status catalog_check(const char *uri, const char *name, pub_formats formats, parka_error *err);
/* Creates or updates the entries, and removes those of formats that are no longer published. */
parka_status catalog_sync(pub_catalog_update *update, parka_error *err);
/* Removes parka's entries, and no data. Only `table`, `state`, `a`, `uri`, `name` and `formats` are set. */
parka_status catalog_drop(const pub_catalog_update *update, parka_error *err);
