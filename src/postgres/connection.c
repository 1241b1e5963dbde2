#include "postgres/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>

#include "util/text.h"

#define OLDEST_VERSION 130000

/* A setting that this release of the server lacks is passed over. Without wal_sender_timeout the server waits out a
 * long commit of ours, and TCP's keepalives end the session of a machine that has vanished. With row_security off, a
 * policy that would hide rows is an error. */
static const char session_settings[] =
    "SELECT pg_catalog.set_config(name, value, false) FROM (VALUES ('search_path', 'pg_catalog'),"
    " ('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'), ('extra_float_digits', '3'),"
    " ('bytea_output', 'hex'), ('quote_all_identifiers', 'off'), ('standard_conforming_strings', 'on'),"
    " ('row_security', 'off'), ('default_transaction_read_only', 'off'),"
    " ('default_transaction_isolation', 'read committed'), ('synchronous_commit', 'local'), ('jit', 'off'),"
    " ('max_parallel_workers_per_gather', '0'), ('synchronize_seqscans', 'off'), ('statement_timeout', '0'),"
    " ('transaction_timeout', '0'), ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),"
    " ('wal_sender_timeout', '0'), ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),"
    " ('tcp_keepalives_count', '3'), ('lock_timeout', '%s'), ('client_encoding', '%s')) AS wanted (name, value)"
    " WHERE pg_catalog.current_setting(name, true) IS NOT NULL";

/* libpq takes what follows a stray '@' or '/' in a password for the host or the database, and its messages name those.
 */
static bool login_is_ambiguous(const char *uri) {
    const char *rest = strstr(uri, "://") + 3;
    const char *after_login = rest + strcspn(rest, "@/");
    if (*after_login == '@') after_login++;
    return memchr(after_login, '@', strcspn(after_login, "?")) != NULL;
}

parka_status pg_check_source(const char *source, bool *out_has_password, parka_error *err) {
    TRY(libpq_load(err));
    bool is_uri = text_starts(source, "postgresql://") || text_starts(source, "postgres://");
    if (is_uri && login_is_ambiguous(source))
        return err_set(err, PARKA_BAD_INPUT,
                       "the database's URI has a stray '@' or '/'; in a password write them as %%40 and %%2F, or give "
                       "the password in PGPASSWORD or ~/.pgpass");

    /* libpq's own message would quote the text, which may hold a password. */
    PQconninfoOption *options = *source ? libpq.conninfoParse(source, NULL) : NULL;
    if (!options)
        return err_set(err, PARKA_BAD_INPUT,
                       "the database must be a URI such as postgresql://user@host/shop, or libpq's keywords such as "
                       "\"host=db dbname=shop\"; in a URI, write a '%%' as %%25");

    *out_has_password = false;
    for (const PQconninfoOption *option = options; option->keyword; option++)
        *out_has_password |= option->val && *option->dispchar == '*';
    libpq.conninfoFree(options);
    return PARKA_OK;
}

/* libpq's messages run over several indented lines. */
static parka_status describe(parka_error *err, bool is_temporary, const char *what, const char *message) {
    char line[sizeof err->message];
    size_t size = 0;
    for (const char *at = message; *at && size + 1 < sizeof line; at++) {
        bool is_space = *at == ' ' || *at == '\n' || *at == '\t';
        if (!is_space) line[size++] = *at;
        else if (size && line[size - 1] != ' ') line[size++] = ' ';
    }
    line[size && line[size - 1] == ' ' ? size - 1 : size] = 0;

    if (!is_temporary) return err_set(err, PARKA_BAD_INPUT, "%s: %s", what, line);
    err_describe(err, PARKA_IO, "%s: %s", what, line);
    err_mark_temporary(err);
    return PARKA_IO;
}

static parka_status report_lost(pg_connection *c, parka_error *err) {
    c->sqlstate[0] = 0;
    c->is_at_work = false;
    return describe(err, true, "lost the connection to PostgreSQL", libpq.errorMessage(c->conn));
}

/* The classes are those of the manual's appendix "PostgreSQL Error Codes": connections, rollbacks, lack of resources,
 * and an operator's intervention. */
static bool may_pass(const char *sqlstate) {
    static const char *const starts[] = {"08", "40", "53", "57", PG_OBJECT_IN_USE, PG_LOCK_NOT_AVAILABLE};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts(sqlstate, starts[i])) return true;
    }
    return false;
}

static parka_status report_refusal(pg_connection *c, const PGresult *result, parka_error *err) {
    const char *sqlstate = libpq.resultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate) return report_lost(c, err);

    char message[sizeof err->message];
    const char *detail = libpq.resultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    (void)snprintf(message, sizeof message, "%s%s%s",
                   text_or(libpq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), ""), detail ? ". " : "",
                   text_or(detail, ""));
    (void)snprintf(c->sqlstate, sizeof c->sqlstate, "%s", sqlstate);
    return describe(err, may_pass(sqlstate), "PostgreSQL says", message);
}

static void ignore_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

static bool is_crowded(const char *message) {
    return strstr(message, "too many") || strstr(message, "connection slots") || strstr(message, "max_wal_senders");
}

/* libpq gives no SQLSTATE for a failed login. A server that takes connections, and yet refuses ours twice, will go on
 * refusing it. */
static parka_status log_in(pg_connection *c, pg_purpose purpose, parka_error *err) {
    /* The connection string overrides what comes before it here, and not what comes after. */
    static const char *const keywords[] = {
        "fallback_application_name", "connect_timeout", "keepalives_idle", "keepalives_interval",
        "keepalives_count",          "dbname",          "replication",     NULL};
    const char *values[] = {"parka mirror",
                            getenv("PGCONNECT_TIMEOUT") ? NULL : "10",
                            "30",
                            "10",
                            "3",
                            c->server.source,
                            purpose == PG_FOR_REPLICATION ? "database" : "false",
                            NULL};

    for (bool was_up = false;; was_up = true) {
        c->conn = libpq.connectdbParams(keywords, values, 1);
        if (!c->conn) return err_memory(err);
        if (libpq.status(c->conn) == CONNECTION_OK) return PARKA_OK;

        PGPing ping = libpq.pingParams(keywords, values, 1);
        if (ping != PQPING_OK || was_up) {
            const char *message = libpq.errorMessage(c->conn);
            bool is_temporary = ping == PQPING_REJECT || ping == PQPING_NO_RESPONSE || is_crowded(message);
            return describe(err, is_temporary, "cannot connect to PostgreSQL", message);
        }
        libpq.finish(c->conn);
    }
}

parka_status pg_connect(const pg_server *server, pg_purpose purpose, pg_connection *out, parka_error *err) {
    *out = (pg_connection){.server = *server};
    TRY(log_in(out, purpose, err));
    libpq.setNoticeProcessor(out->conn, ignore_notice, NULL);

    out->version = libpq.serverVersion(out->conn);
    if (out->version < OLDEST_VERSION)
        return err_set(err, PARKA_UNSUPPORTED, "a mirror needs PostgreSQL 13 or later, and the server is %s",
                       text_or(libpq.parameterStatus(out->conn, "server_version"), "older"));

    /* Asked for UTF-8, such a database would end the stream of all tables at one table's stray byte. */
    out->text_is_raw = text_equal(libpq.parameterStatus(out->conn, "server_encoding"), "SQL_ASCII");

    /* Making a slot has to wait for open transactions. Any other wait for a lock gives up, since it may be queued
     * behind an ALTER TABLE that is waiting for another connection of ours. */
    return pg_run(out, NULL, err, session_settings, purpose == PG_FOR_REPLICATION ? "0" : "3s",
                  out->text_is_raw ? "SQL_ASCII" : "UTF8");
}

void pg_close(pg_connection *c) {
    if (!c->conn) return;

    /* A server that is waiting for a lock does not notice that its client has gone. */
    PGcancel *request = c->is_at_work ? libpq.getCancel(c->conn) : NULL;
    if (request) {
        char ignored[256];
        libpq.cancel(request, ignored, sizeof ignored);
        libpq.freeCancel(request);
    }
    libpq.finish(c->conn);
    *c = (pg_connection){0};
}

parka_status pg_check_proceeds(const pg_server *server, parka_error *err) {
    bool proceeds = !server->proceed || server->proceed(server->user_data);
    return proceeds ? PARKA_OK : err_set(err, PARKA_CANCELLED, "the mirror was asked to stop");
}

static parka_status read_more(pg_connection *c, int wait_ms, bool *out_came, parka_error *err) {
    struct pollfd socket = {.fd = libpq.socket(c->conn), .events = POLLIN};
    if (socket.fd < 0) return report_lost(c, err);
    int ready = poll(&socket, 1, wait_ms);
    if (ready < 0 && errno != EINTR) return err_system(err, "wait for", "PostgreSQL");

    *out_came = ready > 0;
    return !*out_came || libpq.consumeInput(c->conn) ? PARKA_OK : report_lost(c, err);
}

static parka_status await_result(pg_connection *c, parka_error *err) {
    while (libpq.isBusy(c->conn)) {
        bool came = false;
        TRY(read_more(c, PG_NAP_MS, &came, err));
        if (!came) TRY(pg_check_proceeds(&c->server, err));
    }
    return PARKA_OK;
}

/* Reads results until the command ends, or a COPY begins. The first failure counts. */
static parka_status read_results(pg_connection *c, PGresult **out, parka_error *err) {
    PGresult *last = NULL;
    parka_status rc = PARKA_OK;
    for (bool more = true; more;) {
        parka_status waited = await_result(c, rc ? NULL : err);
        if (waited) {
            if (!rc) rc = waited;
            break;
        }

        PGresult *result = libpq.getResult(c->conn);
        c->is_at_work = result != NULL;
        if (!result) break;

        ExecStatusType status = libpq.resultStatus(result);
        if (!rc && (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)) rc = report_refusal(c, result, err);
        more = status != PGRES_COPY_OUT && status != PGRES_COPY_BOTH && status != PGRES_COPY_IN;
        pg_result_free(last);
        last = result;
    }

    if (out) *out = rc ? NULL : last;
    if (rc || !out) pg_result_free(last);
    return rc;
}

parka_status pg_run(pg_connection *c, PGresult **out, parka_error *err, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *sql = mem_alloc(c->server.mem, size);
    if (sql) (void)vsnprintf(sql, size, format, again);
    va_end(again);
    va_end(arguments);
    if (out) *out = NULL;
    if (!sql) return err_memory(err);

    c->sqlstate[0] = 0;
    c->is_at_work = libpq.sendQuery(c->conn, sql);
    mem_free(sql);
    return c->is_at_work ? read_results(c, out, err) : report_lost(c, err);
}

parka_status pg_copy_next(pg_connection *c, int wait_ms, span *out, parka_error *err) {
    *out = (span){0};
    for (bool came = true; came;) {
        char *message;
        int size = libpq.getCopyData(c->conn, &message, 1);
        if (size > 0) {
            *out = (span){(const uint8_t *)message, (size_t)size};
            return PARKA_OK;
        }
        if (size == -1) {
            TRY(read_results(c, NULL, err));
            c->is_at_work = false;
            return PARKA_OK;
        }
        TRY(size ? report_lost(c, err) : read_more(c, wait_ms, &came, err));
    }
    return PARKA_OK;
}

parka_status pg_copy_send(pg_connection *c, span message, parka_error *err) {
    bool sent = libpq.putCopyData(c->conn, (const char *)message.at, (int)message.size) == 1 && !libpq.flush(c->conn);
    return sent ? PARKA_OK : report_lost(c, err);
}

void pg_put_name(buf *out, const char *name) {
    buf_put_byte(out, '"');
    for (; *name; name++) {
        if (*name == '"') buf_put_byte(out, '"');
        buf_put_byte(out, (uint8_t)*name);
    }
    buf_put_byte(out, '"');
}
