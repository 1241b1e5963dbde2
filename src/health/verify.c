#include "health/verify.h"

#include "table/files/totals.h"
#include "table/timeline/pending_undo.h"

parka_status verify_add_finding(verify_job *job, const char *kind, const char *partition, const char *name,
                                const char *problem, parka_error *err) {
    arena *a = job->found->a;
    pthread_mutex_lock(&job->lock);
    const char *path = store_join(a, partition, name);
    finding f = {.kind = kind, .message = path ? arena_printf(a, "%s: %s", path, problem) : NULL};
    parka_status rc = finding_note(a, &f, path, 0, err);
    if (!rc) rc = findings_add(job->found, &f, err);
    pthread_mutex_unlock(&job->lock);
    return rc;
}

/* Loads the view. It runs under tbl_with_state, so that a file that was cleaned a moment ago does not pass for a
 * lost one. */
static parka_status look(void *context, tbl_state *state, parka_error *err) {
    verify_job *job = context;
    tbl_state_release(job->state);
    job->state = tbl_state_retain(state);
    TRY(state->timeline.has_archive ? view_load_listed(state, NULL, &job->a, &job->view, err)
                                    : view_load_undated(state, &job->a, &job->view, err));
    return tl_check_undisturbed(state->env, &state->config, &state->timeline, true, err);
}

/* A damaged archive leaves the rest of the table to be checked. */
static parka_status load(verify_job *job, parka_table *table, parka_error *err) {
    parka_error problem;
    parka_status rc = tbl_with_state(table, true, look, job, &problem);
    if (rc != PARKA_CORRUPT) return rc ? err_set(err, rc, "%s", problem.message) : rc;
    TRY(tbl_with_state(table, false, look, job, err));
    return verify_add_finding(job, "unreadable", "", job->state->config.history_folder, problem.message, err);
}

static int order_findings(const void *a, const void *b) {
    return strcmp(((const finding *)a)->message, ((const finding *)b)->message);
}

parka_status verify_table(parka_table *table, const parka_verify_options *options, findings *out, verify_totals *totals,
                          parka_error *err) {
    verify_job job = {.a.mem = table->env.mem, .found = out};
    tbl_schema schema;
    tbl_keys keys;
    parka_status rc;
    pthread_mutex_init(&job.lock, NULL);

    TRY_DONE(load(&job, table, err));
    const tbl_state *state = job.state;
    TRY_DONE(schema_load(state, TL_NOW, &job.a, &schema, err));
    TRY_DONE(keys_bind(&state->config, &schema, &job.a, &keys, err));
    job.context = (read_context){state->env, state, &schema, &keys, .counts = NULL};
    TRY_DONE(view_live_slices(&job.view, &job.a, &job.live, err));
    TRY_DONE(ARENA_NEW(&job.a, job.damaged, job.view.count + 1, err));

    job.progress = progress_start(options->progress, options->progress_data, "files", "the verification was cancelled");
    job.progress.steps = MAX(2 * job.view.count, 1); /* Each file group counts once in each of the two phases. */
    TRY_DONE(progress_poll(&job.progress, err));
    TRY_DONE(pool_for(table->env.pool, job.view.count, verify_files, &job, err));
    job.progress.phase = "rows";
    TRY_DONE(verify_rows(&job, err));
    TRY_DONE(verify_constraints(&job, err));
    TRY_DONE(verify_metadata(&job, err));
    TRY_DONE(verify_tombstones(&job, table, err));

    sort_items(out->found.at, findings_count(out), sizeof(finding), order_findings);
    *totals = (verify_totals){job.files, job.bytes, job.progress.rows};

done:
    pthread_mutex_destroy(&job.lock);
    arena_clear(&job.a);
    tbl_state_release(job.state);
    return rc;
}
