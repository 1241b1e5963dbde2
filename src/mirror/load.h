/* Copies tables whole. Each copy is one commit, so readers see the old rows until the new ones are all there, and a
 * kill costs only the table that was being copied. */
#pragma once

#include "mirror/mirror.h"
#include "postgres/copy.h"

/* Whether some table waits to be copied, and can be now. */
bool load_is_due(const mirror *m);
/* Copies those tables under one snapshot, which becomes their position. One that is locked or altered meanwhile stays
 * as TABLE_COPYING. No change may be pending. */
parka_status load_tables(mirror *m, parka_error *err);

/* The rows of a table in the source. It must not move while it is open. */
typedef struct {
    mirror *m;
    const mirror_table *table;
    pg_copy_request request;
    pg_copy_failure failure;
    bool was_altered; /* Since it was defined. The rows are then worthless, since a rewrite ignores snapshots. */
    col_source *rows;
} source_rows;

pg_readers load_readers(mirror *m, const pg_snapshot *snapshot);
/* The caller closes `out` even after a failure, with the status of its reading. Closing gives that status back, or
 * PARKA_OK with `was_altered` if an ALTER TABLE explains the failure. */
parka_status source_rows_open(mirror *m, const mirror_table *table, pg_readers *readers, source_rows *out,
                              parka_error *err);
parka_status source_rows_close(source_rows *source, parka_status rc, parka_error *err);

/* Takes a snapshot, and tells the user if that has to wait. */
parka_status load_take_snapshot(mirror *m, pg_snapshot *out, parka_error *err);
