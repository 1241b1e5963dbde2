#include "service/service.h"

#include "commit/recover.h"
#include "commit/retry.h"
#include "commit/spark_wait.h"
#include "service/after_commit.h"
#include "service/after_retyping.h"
#include "service/metadata.h"
#include "service/repair/repair.h"
#include "service/restore.h"
#include "service/retain/archive.h"
#include "service/retain/clean.h"
#include "service/retain/expire.h"
#include "service/retain/retire.h"
#include "service/rewrite/cluster.h"
#include "service/rewrite/compact.h"

#define MOST_CONFLICTS 9
#define MOST_RESUMED 100

/* An automatic service that loses a conflict gives up until it is next due. One that the user asked for tries again. */
static parka_status run_service(service_run *run, service_fn *service, parka_error *err) {
    retry_policy policy = {.max_conflicts = MOST_CONFLICTS, .pauses = 1}; /* Writers, which pause less, go first. */
    for (;;) {
        size_t reported = run->report.size;
        parka_status rc = service_do(run, service, err);
        if (rc != PARKA_CONFLICT) return rc;
        run->report.size = reported;
        if (run->only_due) return PARKA_OK;
        if (!retry_allowed(&policy, ATTEMPT_LOST_RACE, NULL)) return rc;

        bool has_waited; /* For another engine's write, for as long as it may. */
        if (spark_wait_blocks_all(run->table, &has_waited, NULL) || has_waited) return rc;
        retry_back_off(&policy, run->env);
    }
}

static parka_status resume_all(service_run *run, service_fn *resume, parka_error *err) {
    for (int round = 0; round < MOST_RESUMED; round++) {
        size_t reported = run->report.size;
        TRY(run_service(run, resume, err));
        if (run->report.size == reported || run->options.dry_run) break;
    }
    return PARKA_OK;
}

static parka_status under_lock(service_run *run, locked_fn *first, locked_fn *then, parka_error *err) {
    arena a = {.mem = run->env->mem};
    locked_table locked;
    bool restores = run->options.service == PARKA_RESTORE && !run->options.dry_run;
    parka_status rc = restores ? spark_wait_enter_to_restore(run->table, &run->settings, &locked, err)
                               : locked_table_enter(run->table, &run->settings, NULL, &locked, err);
    if (!rc) rc = first(run, &locked, &a, err);
    if (!rc && then) rc = then(run, &locked, &a, err);
    locked_table_leave(&locked);
    arena_clear(&a);
    return rc;
}

static parka_status clean(service_run *run, parka_error *err) {
    clean_progress progress = {.a.mem = run->env->mem};
    run->cleaning = &progress;
    parka_status rc = run_service(run, clean_files, err);
    bool goes_on = !rc && progress.is_cleaned && !run->options.dry_run;
    if (goes_on && progress.partitions_to_retire.count) rc = run_service(run, retire_file_groups, err);
    if (goes_on && !rc) rc = clean_store_progress(run, err);
    run->cleaning = NULL;
    arena_clear(&progress.a);
    return rc ? rc : run_service(run, expire_tombstones, err);
}

/* Clustering runs only where cleaning does, since its copies would otherwise pile up for ever. */
static parka_status run_what_is_due(service_run *run, bool mor, parka_error *err) {
    const tbl_settings *settings = &run->settings;
    bool asked = !run->after_write;
    run->only_due = true;
    TRY(run_service(run, retyping_rewrite_rest, err));
    TRY(run_service(run, retyping_close_again, err));

    if (mor && (asked || settings->compacts_inline)) {
        TRY(resume_all(run, compact_resume, err));
        TRY(run_service(run, compact_base_files, err));
    }

    if (mor && (asked || settings->compacts_logs_inline)) TRY(run_service(run, compact_logs, err));
    if (settings->clusters_inline || (asked && settings->retention.automatic))
        TRY(run_service(run, cluster_groups, err));
    TRY(resume_all(run, clean_resume, err));
    if (settings->retention.automatic) TRY(clean(run, err));
    TRY(run_service(run, metadata_compact, err));
    if (asked || settings->archives_inline) TRY(run_service(run, archive_instants, err));
    return run_service(run, archive_refresh_cache, err);
}

static parka_status restore(service_run *run, locked_table *locked, arena *a, parka_error *err) {
    TRY(service_restore(run, locked, a, err));
    return repair_forget_future(run, locked, a, err);
}

static parka_status dispatch(service_run *run, bool mor, parka_error *err) {
    parka_service service = run->options.service;
    bool needs_whole_files =
        service == PARKA_SAVEPOINT || service == PARKA_RESTORE || (service == PARKA_ROLLBACK && run->options.timestamp);

    run->settings.passes_over_future = service == PARKA_RESTORE || service == PARKA_ROLLBACK ||
                                       service == PARKA_ROLLBACK_PENDING || service == PARKA_REPAIR_FUTURE;
    if (service == PARKA_CLEAN || needs_whole_files) TRY(resume_all(run, clean_resume, err));
    switch (service) {
    case PARKA_MAINTAIN: TRY(under_lock(run, rewind_dead, NULL, err)); return run_what_is_due(run, mor, err);
    case PARKA_COMPACT:
        if (!run->options.schedule_only) TRY(resume_all(run, compact_resume, err));
        return run_service(run, compact_base_files, err);
    case PARKA_COMPACT_LOGS: return run_service(run, compact_logs, err);
    case PARKA_CLUSTER: return run_service(run, cluster_groups, err);
    case PARKA_CLEAN: return clean(run, err);
    case PARKA_ARCHIVE: TRY(run_service(run, metadata_compact, err)); return run_service(run, archive_instants, err);
    case PARKA_SAVEPOINT: return under_lock(run, rewind_dead, service_savepoint, err);
    case PARKA_DROP_SAVEPOINT: return under_lock(run, service_drop_savepoint, NULL, err);
    case PARKA_RESTORE: return under_lock(run, rewind_dead, restore, err);
    case PARKA_ROLLBACK: return under_lock(run, service_rollback, repair_forget_future, err);
    case PARKA_ROLLBACK_PENDING: return under_lock(run, service_rollback_pending, repair_forget_future, err);
    case PARKA_REPAIR_LOCK: return repair_lock(run, err);
    case PARKA_REPAIR_FUTURE: return repair_future(run, err);
    case PARKA_REPAIR_MISSING: return repair_missing(run, err);
    case PARKA_BUILD_INDEX: return under_lock(run, metadata_build, NULL, err);
    case PARKA_CREATE_INDEX: return under_lock(run, metadata_create, NULL, err);
    case PARKA_DROP_INDEX: return metadata_drop(run, err);
    }
    return err_set(err, PARKA_BAD_INPUT, "unknown service %d", (int)service);
}

parka_status service_open_run(parka_table *table, service_run *run, tbl_state **state, parka_error *err) {
    run->table = table;
    run->env = &table->env;
    run->report.mem = table->env.mem;
    TRY(tbl_state_load(table, false, state, err));
    TRY(run->options.service == PARKA_DROP_INDEX ? config_check_writable(&(*state)->config, err)
                                                 : locked_table_check_writable(*state, err));
    TRY(options_settle(&table->options, &(*state)->config, &run->settings, err));
    run->settings.lock.progress = run->options.progress;
    run->settings.lock.progress_data = run->options.progress_data;
    return PARKA_OK;
}

parka_status service_run_now(service_run *run, parka_service service, parka_error *err) {
    run->options.service = service;
    run->only_due = false;
    return dispatch(run, true, err);
}

parka_status service_end_run(const service_run *run, parka_error *err) {
    const parka_service_options *options = &run->options;
    table_change change = {.steps = run->steps,
                           .executor = options->executor,
                           .progress = options->progress,
                           .progress_data = options->progress_data,
                           .horizon = run->cleaned_before,
                           .is_erasure = run->is_erasure,
                           .is_repair = options->service == PARKA_REPAIR_MISSING,
                           .on_notice = options->on_notice,
                           .notice_data = options->notice_data};
    return options->dry_run ? PARKA_OK : after_commit(run->table, &change, err);
}

parka_status service_finish_pending(service_run *run, tl_action action, parka_error *err) {
    tbl_state *state;
    bool recovered;
    TRY(tbl_state_load(run->table, false, &state, err));
    parka_status rc = recover_if_needed(run->table, &run->settings, state, NULL, &recovered, err);
    tbl_state_release(state);

    run->only_due = true;
    if (!rc && action == ACTION_CLEAN) rc = resume_all(run, clean_resume, err);
    return rc || action != ACTION_COMPACTION ? rc : resume_all(run, compact_resume, err);
}

parka_status service_call(parka_table *table, const service_steps *steps, const parka_service_options *options,
                          buf *report, parka_error *err) {
    service_run run = {.options = *options, .steps = steps};
    tbl_state *state = NULL;
    bool recovered;
    parka_status rc = service_open_run(table, &run, &state, err);

    /* Dead instants would hide work from the first look, so they are rolled back first. The other services do that
     * themselves, and report it. */
    bool quietly = !options->dry_run && options->service >= PARKA_COMPACT && options->service <= PARKA_ARCHIVE;
    if (!rc && quietly) rc = recover_if_needed(table, &run.settings, state, NULL, &recovered, err);
    if (!rc) rc = dispatch(&run, state->config.mor, err);
    if (!rc) rc = service_end_run(&run, err);
    else if (run.report.size) (void)service_end_run(&run, NULL); /* Its earlier steps stand. */
    buf_printf(report, "[%s]", buf_text(&run.report));
    buf_clear(&run.report);
    tbl_state_release(state);
    return rc;
}

parka_status service_after_write(parka_table *table, const service_steps *steps, const char *instant,
                                 const parka_service_options *options, tl_time *out_horizon, parka_error *err) {
    text_list partitions = {0};
    service_run run = {.options = *options, .steps = steps, .after_write = true, .partitions = &partitions};
    tbl_state *state = NULL;
    parka_status rc;

    TRY_DONE(service_open_run(table, &run, &state, err));
    const tl_instant *own = tl_find_write(&state->timeline, instant);
    size_t count = own && own->commit ? own->commit->num_stats : 0;
    TRY_DONE(MEM_NEW(table->env.mem, partitions.at, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        const char *path = own->commit->stats[i].partition;
        if (!i || strcmp(path, partitions.at[partitions.count - 1]) != 0) partitions.at[partitions.count++] = path;
    }

    run.first_look = state;
    run.settings.never_waits_for_others = true;
    rc = run_what_is_due(&run, state->config.mor, err);
    *out_horizon = run.cleaned_before;

done:
    mem_free(partitions.at);
    tbl_state_release(state);
    return rc;
}
