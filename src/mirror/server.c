#include "mirror/server.h"

#define PUBLICATION_OPTIONS "publish = 'insert, update, delete, truncate', publish_via_partition_root = false%s"
#define SLOT_WAIT_MS 10000

/* The mirror's own, and one for the snapshot of a copy. */
#define SLOTS_NEEDED 2

parka_status server_connect(mirror *m, const char **out_source, const char **out_database, parka_error *err) {
    PGresult *result;
    TRY(pg_connect(&m->server, PG_FOR_QUERIES, &m->control, err));
    TRY(pg_run(&m->control, &result, err,
               "SELECT system_identifier, oid, datname FROM pg_control_system(), pg_database"
               " WHERE datname = current_database()"));
    *out_source = arena_printf(&m->state.a, "postgres:%s/%s", pg_text(result, 0, 0), pg_text(result, 0, 1));
    *out_database = arena_strdup(&m->state.a, pg_text(result, 0, 2));
    pg_result_free(result);
    return *out_source && *out_database ? PARKA_OK : err_memory(err);
}

static void require_room(buf *faults, const char *setting, int64_t limit, int64_t used) {
    if (used + SLOTS_NEEDED <= limit) return;
    buf_printf(faults,
               "a mirror needs %d of %s, which is %" PRId64 " with %" PRId64
               " in use; run: ALTER SYSTEM SET %s = %" PRId64 ", and restart the server\n",
               SLOTS_NEEDED, setting, limit, used, setting, MAX(used + SLOTS_NEEDED, 10));
}

parka_status server_list_faults(mirror *m, buf *faults, parka_error *err) {
    enum { WAL_LEVEL, IS_STANDBY, USER, DATABASE, REPLICATES, CREATES, MOST_SLOTS, SLOTS, MOST_SENDERS, SENDERS, SYNC };
    PGresult *r;
    /* Amazon's RDS gives the right to replicate by a role. */
    TRY(pg_run(&m->control, &r, err,
               "SELECT current_setting('wal_level'), pg_is_in_recovery(), quote_ident(current_user),"
               " quote_ident(current_database()), rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles"
               "  WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),"
               " has_database_privilege(current_database(), 'CREATE'),"
               " current_setting('max_replication_slots'), (SELECT count(*) FROM pg_replication_slots"
               "  WHERE slot_name <> '%s' AND NOT temporary),"
               " current_setting('max_wal_senders'), (SELECT count(*) FROM pg_stat_replication),"
               " current_setting('synchronous_standby_names')"
               " FROM pg_roles WHERE rolname = current_user",
               m->state.slot));

    const char *user = pg_text(r, 0, USER), *level = pg_text(r, 0, WAL_LEVEL);
    if (pg_flag(r, 0, IS_STANDBY)) buf_put_text(faults, "the server is a standby; connect to the primary\n");
    if (strcmp(level, "logical") != 0)
        buf_printf(faults, "wal_level is %s; run: ALTER SYSTEM SET wal_level = logical, and restart the server\n",
                   level);
    if (!pg_flag(r, 0, REPLICATES))
        buf_printf(faults, "the role cannot replicate; run: ALTER ROLE %s REPLICATION\n", user);
    if (!pg_flag(r, 0, CREATES))
        buf_printf(faults, "the role cannot make a publication; run: GRANT CREATE ON DATABASE %s TO %s\n",
                   pg_text(r, 0, DATABASE), user);
    if (strchr(pg_text(r, 0, SYNC), '*'))
        buf_put_text(faults, "synchronous_standby_names has '*', so the application's commits could wait for the "
                             "mirror's rounds; name the standbys there\n");
    require_room(faults, "max_replication_slots", pg_integer(r, 0, MOST_SLOTS), pg_integer(r, 0, SLOTS));
    require_room(faults, "max_wal_senders", pg_integer(r, 0, MOST_SENDERS), pg_integer(r, 0, SENDERS));
    pg_result_free(r);
    return buf_status(faults, err);
}

parka_status server_examine_slot(mirror *m, slot_facts *out, parka_error *err) {
    PGresult *r;
    TRY(pg_run(&m->control, &r, err,
               "SELECT now.lsn, slot_name IS NOT NULL, wal_status = 'lost' OR restart_lsn IS NULL,"
               " wal_status = 'unreserved' OR safe_wal_size < (now.lsn - restart_lsn) / 4, confirmed_flush_lsn,"
               " now.lsn - restart_lsn FROM pg_current_wal_flush_lsn() AS now (lsn)"
               " LEFT JOIN pg_replication_slots ON slot_name = '%s'",
               m->state.slot));
    *out = (slot_facts){.end_of_wal = pg_lsn_parse(pg_text(r, 0, 0)),
                        .exists = pg_flag(r, 0, 1),
                        .is_lost = pg_flag(r, 0, 2),
                        .is_at_risk = pg_flag(r, 0, 3),
                        .confirmed = pg_lsn_parse(pg_text(r, 0, 4)),
                        .retained_bytes = pg_integer(r, 0, 5)};
    pg_result_free(r);
    return PARKA_OK;
}

parka_status server_refuse_stream(const mirror *m, const char *cause, parka_error *err) {
    return err_set(err, PARKA_HISTORY_CLEANED, "%s; to copy every table again, run `%s --resync '*'`", cause,
                   m->command);
}

parka_status server_check_slot(const mirror *m, const char *source, const slot_facts *slot, parka_error *err) {
    const mirror_state *state = &m->state;
    pg_lsn furthest = state->position;
    for (size_t i = 0; i < state->tables.count; i++) {
        if (state->tables.at[i]->phase == TABLE_MIRRORED) furthest = MAX(furthest, state->tables.at[i]->copy.position);
    }

    char cause[256];
    bool is_same_source = text_equal(source, state->source);
    if (is_same_source && !state->position) return PARKA_OK;
    if (!is_same_source) {
        (void)snprintf(cause, sizeof cause, "the lake mirrors the database %s, and this is another database or cluster",
                       state->database);
    } else if (!slot->exists) {
        (void)snprintf(cause, sizeof cause, "the replication slot %s is gone, and with it the changes since %s",
                       state->slot, pg_lsn_format(state->position).text);
    } else if (slot->is_lost) {
        (void)snprintf(cause, sizeof cause,
                       "the replication slot %s is lost: the server has removed WAL that it needs, as "
                       "max_slot_wal_keep_size allows",
                       state->slot);
    } else if (slot->confirmed > state->position) {
        (void)snprintf(cause, sizeof cause,
                       "the replication slot %s is at %s, and the lake only at %s: the lake was restored, or another "
                       "reader took changes from the slot",
                       state->slot, pg_lsn_format(slot->confirmed).text, pg_lsn_format(state->position).text);
    } else if (slot->end_of_wal < furthest) {
        (void)snprintf(cause, sizeof cause,
                       "the server's WAL ends at %s, and the lake is at %s: the server was restored",
                       pg_lsn_format(slot->end_of_wal).text, pg_lsn_format(furthest).text);
    } else {
        return PARKA_OK;
    }
    return server_refuse_stream(m, cause, err);
}

parka_status server_drop_slot(mirror *m, parka_error *err) {
    const char *name = m->state.slot;
    for (int64_t began_ms = clock_steady_ms();;) {
        parka_status rc = pg_run(&m->control, NULL, err,
                                 "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                                 " WHERE slot_name = '%s'",
                                 name);
        if (!rc || pg_failed_with(&m->control, PG_UNDEFINED_OBJECT)) break;

        /* The process that served a mirror which has just ended keeps the slot until it notices. */
        if (!pg_failed_with(&m->control, PG_OBJECT_IN_USE) || clock_steady_ms() - began_ms > SLOT_WAIT_MS) return rc;
        TRY(mirror_nap(m, err));
    }
    return pg_run(&m->control, NULL, err, "DROP PUBLICATION IF EXISTS %s", name);
}

/* Without this, release 18 would refuse the application's updates of a table with generated columns under REPLICA
 * IDENTITY FULL. */
static const char *generated_option(const mirror *m) {
    return m->control.version >= 180000 ? ", publish_generated_columns = stored" : "";
}

/* The stream looks the publication up as of each change, so that must be older than the slot. */
parka_status server_make_slot(mirror *m, pg_lsn *out_position, parka_error *err) {
    const char *name = m->state.slot;
    TRY(server_drop_slot(m, err));
    TRY(pg_run(&m->control, NULL, err, "CREATE PUBLICATION %s WITH (" PUBLICATION_OPTIONS ")", name,
               generated_option(m)));

    pg_connection c;
    PGresult *result = NULL;
    parka_status rc = pg_connect(&m->server, PG_FOR_REPLICATION, &c, err);
    if (!rc) rc = pg_run(&c, &result, err, "CREATE_REPLICATION_SLOT %s LOGICAL pgoutput NOEXPORT_SNAPSHOT", name);
    if (!rc) *out_position = pg_lsn_parse(pg_text(result, 0, 1));
    pg_result_free(result);
    pg_close(&c);
    return rc;
}

parka_status server_check_publication(mirror *m, bool *out_altered, parka_error *err) {
    if (!m->catalog.publication_version) {
        char cause[96];
        (void)snprintf(cause, sizeof cause, "the publication %s was dropped, so changes have gone untold",
                       m->state.slot);
        return server_refuse_stream(m, cause, err);
    }

    *out_altered = !m->catalog.publishes_everything;
    if (!*out_altered) return PARKA_OK;
    return pg_run(&m->control, NULL, err, "ALTER PUBLICATION %s SET (" PUBLICATION_OPTIONS ")", m->state.slot,
                  generated_option(m));
}

/* The stream reads only WAL that has been flushed. If some has not, a transaction with an id brings that about. */
parka_status server_end_of_wal(mirror *m, pg_lsn *out, parka_error *err) {
    PGresult *result;
    TRY(pg_run(&m->control, &result, err,
               "SELECT lsn, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN pg_current_xact_id() END"
               " FROM pg_current_wal_insert_lsn() AS lsn"));
    *out = pg_lsn_parse(pg_text(result, 0, 0));
    pg_result_free(result);
    return PARKA_OK;
}

static int64_t presence_key(const mirror *m) { return (int64_t)(m->state.id >> 1); }

parka_status server_show_presence(mirror *m, parka_error *err) {
    return pg_run(&m->control, NULL, err, "SELECT pg_try_advisory_lock_shared(%" PRId64 ")", presence_key(m));
}

parka_status server_hide_presence(mirror *m, parka_error *err) {
    return pg_run(&m->control, NULL, err, "SELECT pg_advisory_unlock_all()");
}

parka_status server_sees_mirror(mirror *m, bool *out, parka_error *err) {
    PGresult *result;
    TRY(pg_run(&m->control, &result, err,
               "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1"
               " AND classid::int8 << 32 | objid::int8 = %" PRId64,
               presence_key(m)));
    *out = pg_count_rows(result) > 0;
    pg_result_free(result);
    return PARKA_OK;
}
