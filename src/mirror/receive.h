/* Reads the replication stream, and adds each change to the pending changes of its table. */
#pragma once

#include "mirror/mirror.h"

/* What the stream has brought so far. */
typedef struct {
    pg_lsn position;     /* Every transaction before it is in the tables, or among their pending changes. */
    pg_transaction last; /* As in mirror_state. */
    bool is_in_transaction;
    bool wants_reply; /* The server is shutting down, and waits for us. */
} stream_progress;

/* Opens the stream unless it is open. It follows the tables that have a definition now. No change may be pending. */
parka_status receiver_open(mirror *m, parka_error *err);
void receiver_close(mirror *m); /* Accepts a closed one. */
const stream_progress *receiver_progress(const mirror *m);

/* Takes messages for about PG_NAP_MS, and if `stops_early` no further than the end of a transaction. It takes no
 * transaction at or after `goal`, unless that is 0. Once the position has reached a goal, the stream must be closed. */
parka_status receiver_read(mirror *m, pg_lsn goal, bool stops_early, parka_error *err);

/* A commit is in the stream a moment before other sessions can see it. This waits until the catalog shows the
 * transactions that were received and may have changed it. */
parka_status receiver_await_catalog(mirror *m, parka_error *err);
/* Drops the pending changes, and tells the server that the state's position is stored. */
parka_status receiver_confirm(mirror *m, parka_error *err);
