#include "postgres/snapshot.h"

parka_status pg_snapshot_take(const pg_server *server, uint64_t unique, pg_snapshot *out, parka_error *err) {
    PGresult *result;
    *out = (pg_snapshot){0};
    TRY(pg_connect(server, PG_FOR_REPLICATION, &out->holder, err));

    /* Any further command on this connection would end the snapshot. */
    TRY(pg_run(&out->holder, &result, err,
               "CREATE_REPLICATION_SLOT parka_snapshot_%016" PRIx64 " TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
               unique));
    out->lsn = pg_lsn_parse(pg_text(result, 0, 1));
    (void)snprintf(out->name, sizeof out->name, "%s", pg_text(result, 0, 2));
    pg_result_free(result);
    return PARKA_OK;
}

parka_status pg_snapshot_share(const pg_server *server, const char *name, pg_lsn lsn, pg_snapshot *out,
                               parka_error *err) {
    PGresult *result;
    *out = (pg_snapshot){.lsn = lsn};
    TRY(pg_connect(server, PG_FOR_QUERIES, &out->holder, err));
    TRY(pg_snapshot_enter(&out->holder, name, err));
    TRY(pg_run(&out->holder, &result, err, "SELECT pg_export_snapshot()"));
    (void)snprintf(out->name, sizeof out->name, "%s", pg_text(result, 0, 0));
    pg_result_free(result);
    return PARKA_OK;
}

void pg_snapshot_close(pg_snapshot *snapshot) { pg_close(&snapshot->holder); }

parka_status pg_snapshot_enter(pg_connection *c, const char *name, parka_error *err) {
    if (name[strspn(name, "0123456789ABCDEF-")]) return err_set(err, PARKA_CORRUPT, "'%s' names no snapshot", name);

    /* The snapshot is gone if its holder has lost its connection. */
    parka_status rc =
        pg_run(c, NULL, err, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '%s'", name);
    if (rc != PARKA_BAD_INPUT) return rc;
    if (err) err->code = PARKA_IO;
    err_mark_temporary(err);
    return PARKA_IO;
}
