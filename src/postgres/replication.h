/* The stream of a logical replication slot. The server sends each transaction whole, after it has committed, and in the
 * order of the commits. It keeps the WAL from the last LSN that we confirmed. */
#pragma once

#include "postgres/connection.h"

/* Starts at the first commit at or after `start`. If more has been confirmed, the server starts there instead, and does
 * not say so. The names need no quotes. The caller passes `out` to pg_replication_close even after a failure. Read the
 * frames with pg_copy_next. */
parka_status pg_replication_open(const pg_server *server, const char *slot, const char *publication, pg_lsn start,
                                 pg_connection *out, parka_error *err);
/* Lets the server forget what lies before `lsn`, and asks how far it has come. */
parka_status pg_replication_confirm(pg_connection *c, pg_lsn lsn, parka_error *err);
/* Gives the server a moment to take the last confirmation and to release the slot. Accepts a zeroed one. */
void pg_replication_close(pg_connection *c);
