/* A snapshot of the database that has exactly the transactions whose commits start before an LSN. Only the making of a
 * replication slot gives both, so this makes a temporary slot, which goes with its connection. Other connections can
 * read under the snapshot for as long as it is open. */
#pragma once

#include "postgres/connection.h"

typedef struct {
    pg_connection holder;
    char name[64];
    pg_lsn lsn;
} pg_snapshot;

/* Waits for the transactions that are writing to end. The caller closes `out` even after a failure. */
parka_status pg_snapshot_take(const pg_server *server, uint64_t unique, pg_snapshot *out, parka_error *err);
/* Opens the snapshot that another process holds under `name`, after which that process may close its own. */
parka_status pg_snapshot_share(const pg_server *server, const char *name, pg_lsn lsn, pg_snapshot *out,
                               parka_error *err);
void pg_snapshot_close(pg_snapshot *snapshot); /* Accepts a zeroed one. */

/* Begins a read-only transaction under the snapshot of that name. */
parka_status pg_snapshot_enter(pg_connection *c, const char *name, parka_error *err);
