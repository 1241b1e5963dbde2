/* A connection to PostgreSQL. Every session gets the same settings, so a value has one text whatever the server, the
 * role or the environment would choose.
 *
 * A failure that may pass, such as a lost connection or a lock that was not free, is PARKA_IO and marked as temporary.
 * Any other refusal by the server is PARKA_BAD_INPUT. No message quotes the connection string. One thread at a time may
 * use a connection. */
#pragma once

#include "postgres/libpq.h"
#include "postgres/lsn.h"
#include "util/arena.h"
#include "util/buf.h"

/* The SQLSTATEs that callers act on. */
#define PG_UNDEFINED_OBJECT "42704"
#define PG_OBJECT_IN_USE "55006"
#define PG_LOCK_NOT_AVAILABLE "55P03"
#define PG_DEADLOCK "40P01"

/* How long a wait lasts before it asks again whether to proceed. */
enum { PG_NAP_MS = 100 };

typedef struct {
    const char *source; /* A URI, or libpq's keywords and values. */
    mem_pool *mem;
    bool (*proceed)(void *user_data); /* False ends a wait with PARKA_CANCELLED. It may be NULL. */
    void *user_data;
} pg_server;

typedef enum { PG_FOR_QUERIES, PG_FOR_REPLICATION } pg_purpose;

typedef struct {
    pg_server server;
    PGconn *conn;     /* NULL while closed. */
    int version;      /* Such as 150004. */
    bool text_is_raw; /* The database's encoding is SQL_ASCII, so the server does not know what its text is. */
    bool is_at_work;  /* The server has yet to answer a command. */
    char sqlstate[6]; /* Of the latest failure, or empty. */
} pg_connection;

/* Loads libpq, and checks that `source` is a connection string. */
parka_status pg_check_source(const char *source, bool *out_has_password, parka_error *err);

/* The caller closes `out` even after a failure. */
parka_status pg_connect(const pg_server *server, pg_purpose purpose, pg_connection *out, parka_error *err);
void pg_close(pg_connection *c); /* Cancels a command that is running. Accepts a zeroed one. */

/* Runs one or more statements. Unless `out` is NULL it gets the last one's result, for pg_result_free. A statement that
 * starts a COPY returns once the data begins. */
parka_status pg_run(pg_connection *c, PGresult **out, parka_error *err, const char *format, ...) PRINTF_LIKE(4);

/* Gives the next message of a COPY, for libpq.freemem. If none comes within `wait_ms`, `out->at` is NULL. At the end of
 * the COPY it is NULL too, and `is_at_work` is false. */
parka_status pg_copy_next(pg_connection *c, int wait_ms, span *out, parka_error *err);
parka_status pg_copy_send(pg_connection *c, span message, parka_error *err);

/* PARKA_CANCELLED if the user has asked to stop. */
parka_status pg_check_proceeds(const pg_server *server, parka_error *err);

static inline bool pg_failed_with(const pg_connection *c, const char *sqlstate) {
    return !strcmp(c->sqlstate, sqlstate);
}

/* ---- Results. A null reads as "", false or 0. ---- */

static inline size_t pg_count_rows(const PGresult *result) { return (size_t)libpq.ntuples(result); }

static inline const char *pg_text(const PGresult *result, size_t row, int column) {
    const char *text = libpq.getvalue(result, (int)row, column);
    return text ? text : "";
}

static inline bool pg_flag(const PGresult *result, size_t row, int column) {
    return *pg_text(result, row, column) == 't';
}

static inline int64_t pg_integer(const PGresult *result, size_t row, int column) {
    return strtoll(pg_text(result, row, column), NULL, 10);
}

static inline void pg_result_free(PGresult *result) {
    if (result) libpq.clear(result);
}

/* Appends a name in double quotes. */
void pg_put_name(buf *out, const char *name);
