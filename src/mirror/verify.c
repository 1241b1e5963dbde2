#include "mirror/verify.h"

#include "mirror/compare.h"
#include "mirror/requests.h"
#include "mirror/review.h"
#include "mirror/run.h"
#include "mirror/selection.h"
#include "mirror/server.h"
#include "table/timeline/avro_models.h"
#include "util/encoding/json.h"

/* A table that is altered while it is compared needs a later snapshot. */
#define MOST_SNAPSHOTS 5

typedef struct {
    mirror *m;
    pg_snapshot snapshot;
    json_t *meeting; /* As mirror_meet_snapshot gives it. */
    json_t *reports; /* For each table's folder. */
    json_t *settled; /* The folders whose reports are final, as keys. */
    bool is_unsettled;
    VEC(table_definition *) definitions; /* For the state's first tables. Each may be NULL. */
} verification;

static void forget_definitions(verification *v) {
    for (size_t i = 0; i < v->definitions.count; i++) definition_free(v->definitions.at[i]);
    VEC_CLEAR(&v->definitions);
}

/* The running mirror's session is another process's, so this one only reads. */
static parka_status read_state_and_catalog(mirror *m, parka_error *err) {
    const char *source, *database;
    slot_facts slot;
    bool changed;
    mirror_end_session(m);
    TRY(mirror_state_load(&m->home->env, &m->state, err));
    TRY(server_connect(m, &source, &database, err));
    TRY(server_examine_slot(m, &slot, err));
    if (!text_equal(source, m->state.source)) return server_check_slot(m, source, &slot, err);
    return pg_catalog_refresh(&m->control, m->state.slot, &m->catalog, &changed, err);
}

/* As for a copy, this comes before the snapshot is taken. */
static parka_status define_tables(verification *v, parka_error *err) {
    forget_definitions(v);
    for (size_t i = 0; i < v->m->state.tables.count; i++) {
        table_definition **definition = VEC_EXTEND(&v->definitions, 1);
        if (!definition) return err_memory(err);
        TRY(review_define(v->m, v->m->state.tables.at[i], definition, err));
    }
    return PARKA_OK;
}

static parka_status meet_alone(verification *v, parka_error *err) {
    mirror *m = v->m;
    mirror_end_session(m);
    parka_status rc = mirror_run(m, NULL, err);
    if (!rc) rc = define_tables(v, err);
    if (!rc) rc = mirror_meet_snapshot(m, &v->snapshot, &v->meeting, err);
    if (!rc) rc = server_hide_presence(m, err);
    mirror_unlock(m);
    return rc;
}

static parka_status meet(verification *v, parka_error *err) {
    mirror *m = v->m;
    buf answer = {.mem = mirror_mem(m)};
    request asked = {0};
    parka_status rc;
    TRY(read_state_and_catalog(m, err));
    TRY(define_tables(v, err));
    TRY_DONE(request_make(m, REQUEST_VERIFY, "", &asked, &answer, err));
    if (m->lock) {
        rc = meet_alone(v, err);
        goto done;
    }

    v->meeting = json_loads(buf_text(&answer), 0, NULL);
    const char *name = json_text_at(v->meeting, "snapshot");
    if (!name) TRY_DONE(err_set(err, PARKA_CONFLICT, "the running mirror gave no snapshot; try again"));
    rc = pg_snapshot_share(&m->server, name, pg_lsn_parse(json_text_at(v->meeting, "lsn")), &v->snapshot, err);
done:
    (void)request_remove(m, &asked, NULL);
    buf_clear(&answer);
    return rc;
}

static json_t *new_report(const mirror_table *table) {
    return json_pack("{ss ss sn sn s[] sb sn}", "table", table->label, "state", table_phase_names[table->phase],
                     "source_rows", "copy_rows", "differences", "more_differences", false, "problem");
}

static parka_status verify_table(verification *v, mirror_table *table, pg_readers *readers, parka_error *err) {
    mirror *m = v->m;
    const char *folder = table->copy.folder, *commit = json_text_at(json_object_get(v->meeting, "commits"), folder);
    bool is_left_out = !commit && (table->phase == TABLE_SKIPPED || table->phase >= TABLE_DROPPED);
    if (table_is_forgotten(table) || json_object_get(v->settled, folder)) return PARKA_OK;

    json_t *report = new_report(table);
    if (!json_put(v->reports, folder, report)) return err_memory(err);
    if (is_left_out) return PARKA_OK;

    /* A table that has stopped is compared as it stands, which shows what is wrong with it. */
    compare_outcome outcome = COMPARE_AGAIN;
    if (table_has_failed(table) && !commit) {
        outcome = COMPARED;
        if (table->definition && table_has_copy(table))
            TRY(compare_table(m, table, readers, NULL, report, &outcome, err));
        const char *failure = json_text_at(report, "problem");
        parka_error problem;
        err_describe(&problem, PARKA_OK, "%s%s%s", text_or(failure, ""), failure ? "; " : "",
                     text_or(table->reason, "it has stopped"));
        if (!json_put(report, "problem", json_of_text(problem.message))) return err_memory(err);
    } else if (commit && table->definition) {
        TRY(compare_table(m, table, readers, commit, report, &outcome, err));
    }

    if (outcome == COMPARED) return json_put(v->settled, folder, json_true()) ? PARKA_OK : err_memory(err);
    v->is_unsettled = true;
    if (json_text_at(report, "problem")) return PARKA_OK;
    return json_put(report, "problem", json_string("it was altered or locked each time that it was to be compared"))
               ? PARKA_OK
               : err_memory(err);
}

/* The mirror may have found further tables, or trouble with these, on its way to the snapshot. */
static parka_status catch_up_with_state(verification *v, parka_error *err) {
    mirror *m = v->m;
    mirror_state now;
    parka_status rc = mirror_state_load(&m->home->env, &now, err);
    for (size_t i = 0; !rc && i < now.tables.count; i++) {
        mirror_table *fresh = now.tables.at[i], *known = mirror_state_find(&m->state, fresh->schema, fresh->name);
        v->is_unsettled |= !known;
        if (!known) continue;

        char *reason = known->reason;
        known->phase = fresh->phase;
        known->reason = fresh->reason;
        fresh->reason = reason;
    }
    mirror_state_clear(&now);
    return rc;
}

static parka_status verify_at_a_snapshot(verification *v, parka_error *err) {
    mirror *m = v->m;
    pg_readers readers = load_readers(m, &v->snapshot);
    parka_status rc;
    v->is_unsettled = false;
    json_decref(v->meeting);
    v->meeting = NULL;
    TRY_DONE(meet(v, err));
    TRY_DONE(catch_up_with_state(v, err));
    for (size_t i = 0; i < m->state.tables.count; i++) {
        mirror_table *table = m->state.tables.at[i];
        definition_free(table->definition);
        table->definition = i < v->definitions.count ? v->definitions.at[i] : NULL;
        if (table->definition) v->definitions.at[i] = NULL;
        TRY_DONE(verify_table(v, table, &readers, err));
    }
done:
    pg_readers_close(&readers);
    pg_snapshot_close(&v->snapshot);
    return rc;
}

static json_t *summarize(const verification *v) {
    json_t *tables = json_array(), *report;
    const char *folder;
    bool are_equal = true;
    json_object_foreach(v->reports, folder, report) {
        are_equal &= !json_text_at(report, "problem") && !json_array_size(json_object_get(report, "differences"));
        tables = json_with_item(tables, json_incref(report));
    }
    return json_pack("{sb ss? so}", "equal", are_equal, "lsn", json_text_at(v->meeting, "lsn"), "tables", tables);
}

parka_status mirror_verify(mirror *m, json_t **out, parka_error *err) {
    verification v = {m, .reports = json_object(), .settled = json_object(), .is_unsettled = true,
                      .definitions.mem = mirror_mem(m)};
    parka_status rc = v.reports && v.settled ? PARKA_OK : err_memory(err);
    for (int i = 0; !rc && v.is_unsettled && i < MOST_SNAPSHOTS; i++) rc = verify_at_a_snapshot(&v, err);
    if (!rc && !(*out = summarize(&v))) rc = err_memory(err);
    forget_definitions(&v);
    json_decref(v.meeting);
    json_decref(v.reports);
    json_decref(v.settled);
    return rc;
}
