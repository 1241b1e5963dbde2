#include "service/retain/archive.h"

#include "commit/metadata/compact.h"
#include "commit/rollback.h"
#include "service/retain/retention.h"
#include "service/retain/retire.h"
#include "table/config/shared_settings.h"
#include "table/files/cache.h"
#include "table/timeline/archive/read.h"
#include "table/timeline/archive/write.h"
#include "table/timeline/instant_files.h"

/* A trigger by commits or records counts on the active timeline, so what it counts has to stay there. */
static uint64_t commits_to_keep(const tbl_state *state, const tbl_settings *settings) {
    uint64_t since_a_log = 0;
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (!instant->commit) continue;
        if (instant->action == ACTION_COMMIT) since_a_log = 0;
        bool has_log = false;
        for (size_t i = 0; i < instant->commit->num_stats; i++)
            has_log |= text_starts(text_or(instant->commit->stats[i].name, ""), ".");
        since_a_log += since_a_log || has_log;
    }
    uint64_t counted = settings->trigger.records ? since_a_log : MIN(settings->trigger.commits, UINT32_MAX);
    return MAX(settings->keep_min_commits,
               state->config.mor && (since_a_log || !settings->trigger.records) ? counted : 0);
}

/* A savepoint of an archived commit holds back nothing but its files. */
static parka_status blocks(const tbl_state *state, const tbl_settings *settings, const tl_instant *instant,
                           const tl_instant *first, arena *a, bool *out, parka_error *err) {
    *out = instant->action == ACTION_SAVEPOINT ? first != NULL : !instant->completed;
    if (!instant->commit) return PARKA_OK;
    return instant->commit->retired.count ? retire_needs_commit(state, settings, instant, a, out, err)
                                          : retention_needs_commit(state, instant, a, out, err);
}

parka_status archive_plan(const tbl_state *state, const tbl_settings *settings, bool only_due, bool heeds_metadata,
                          arena *a, archival *out, parka_error *err) {
    const tl_instant *begin = state->timeline.at, *end = begin + state->timeline.count, *first = NULL;
    uint64_t left = 0, keep = commits_to_keep(state, settings);
    *out = (archival){0};
    for (const tl_instant *instant = begin; instant < end; instant++) left += instant->commit && instant->file_name;
    if (left <= keep || (only_due && left <= keep + settings->keep_max_commits - settings->keep_min_commits))
        return PARKA_OK;
    tl_time unfolded = {"9"};
    if (heeds_metadata) TRY(mdt_compact_unfolded_from(state, &unfolded, err));
    /* A slow commit may be old and yet the last to complete. New times are drawn after it, so it stays. */
    const tl_instant *latest = tl_latest_write(&state->timeline, TL_NOW);
    /* So does the last write, whose schema is the table's: a service that completed later may have an older one. */
    const tl_instant *last_write = schema_source(&state->timeline, TL_NOW);
    /* The last commit before a blocker stays too, since only what is older than the first active commit counts as
     * archived. */
    for (const tl_instant *instant = begin; instant < end && !out->blocker; instant++) {
        bool blocked;
        if (!instant->file_name) continue;
        if (instant->commit) {
            out->oldest_kept = instant;
            if (!first) first = instant;
            bool is_last = instant == latest || instant == last_write;
            if (left-- == keep || is_last || strcmp(instant->completed, unfolded.text) >= 0) break;
        }
        /* Hudi 0.x ignores the metadata table's log of a clean or rollback that has left the active timeline. */
        if (tbl_has_hudi_0_readers(&state->config) && strcmp(instant->requested, unfolded.text) >= 0) break;
        TRY(blocks(state, settings, instant, first, a, &blocked, err));
        if (blocked) out->blocker = instant;
    }

    TRY(ARENA_NEW(a, out->instants, state->timeline.count, err));
    for (const tl_instant *instant = begin; out->oldest_kept != first && instant < out->oldest_kept; instant++) {
        if (instant->file_name && tl_archive_takes(&state->config, instant->action))
            out->instants[out->count++] = instant;
    }
    return PARKA_OK;
}

/* The latest completion among all that will have been archived. */
static parka_status find_archived_until(const tbl_state *state, const archival *plan, arena *a, const char **out,
                                        parka_error *err) {
    view_cache cache;
    tl_timeline older = {0};
    TRY(view_cache_load(state, &(text_list){0}, a, &cache, err));
    if (!cache.archived_until) TRY(tl_archive_load(state->env, &state->config, false, NULL, a, &older, err));
    *out = text_or(cache.archived_until, "0");
    for (size_t i = 0; i < older.count + plan->count; i++) {
        const char *completed = i < older.count ? older.at[i].completed : plan->instants[i - older.count]->completed;
        if (strcmp(completed, *out) > 0) *out = completed;
    }
    return PARKA_OK;
}

/* Before version 8 the cache takes only logs that a commit is known to name, so the first one needs the archive. */
static parka_status retain_state_for_cache(service_run *run, tbl_state *state, arena *a, tbl_state **out,
                                           parka_error *err) {
    view_cache cache = {.archived_until = ""};
    if (tbl_logs_name_slices(&state->config)) TRY(view_cache_load(state, NULL, a, &cache, err));
    if (!cache.archived_until) return tbl_state_load(run->table, true, out, err);
    *out = tbl_state_retain(state);
    return PARKA_OK;
}

/* Goes by the table's own policy, which is the one that Spark follows. */
static parka_status protect_archived_history(const tbl_state *state, const archival *plan, parka_error *err) {
    tbl_retention retention = options_stored_retention(&state->config);
    bool has_history = false;
    if (retention.policy == KEEP_HOURS) {
        tl_time horizon;
        TRY(retention_horizon(state, &retention, &horizon, err));
        for (size_t i = 0; i < plan->count; i++) has_history |= strcmp(plan->instants[i]->completed, horizon.text) >= 0;
    }
    return shared_settings_follow_archive(state, has_history, err);
}

/* The completed files go oldest first, and each for good before the next, or a gap would hide the files in it. */
static parka_status execute(const tbl_state *state, const tbl_state *for_cache, const archival *plan, arena *a,
                            parka_error *err) {
    store *s = state->env->store;
    store_listing names;
    tbl_view view;
    const char *until;
    TRY(s->ops->list(s, state->config.timeline_folder, false, a, &names, err));
    TRY(rollback_remove_stragglers(state, plan->oldest_kept->requested, a, err));
    TRY(view_load(for_cache, NULL, a, &view, err));
    TRY(find_archived_until(state, plan, a, &until, err));
    TRY(protect_archived_history(state, plan, err));
    TRY(tl_archive_add(state, plan->instants, plan->count, &names, err));
    for (size_t i = 0; i < plan->count; i++) TRY(instant_remove(state, &names, plan->instants[i], err));
    return view_cache_store(&view, plan->oldest_kept, until, true, err);
}

static parka_status store_cache(const tbl_state *state, arena *a, parka_error *err) {
    const tl_instant *oldest = state->timeline.at;
    tbl_view view;
    const char *until;
    while (!oldest->commit) oldest++;
    TRY(view_load(state, NULL, a, &view, err));
    TRY(find_archived_until(state, &(archival){0}, a, &until, err));
    return view_cache_store(&view, oldest, until, false, err);
}

parka_status archive_refresh_cache(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                                   parka_error *err) {
    TRY(view_cache_is_behind(state, out_has_work, err));
    if (!*out_has_work || !locked) return PARKA_OK;

    arena a = {.mem = run->env->mem};
    parka_status rc = store_cache(state, &a, err);
    arena_clear(&a);
    return rc;
}

parka_status archive_instants(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                              parka_error *err) {
    arena a = {.mem = run->env->mem};
    service_step step = {.service = "archive"};
    archival plan;
    tbl_state *for_cache = NULL;
    parka_status rc;

    TRY_DONE(archive_plan(state, &run->settings, run->only_due, !run->options.dry_run, &a, &plan, err));
    *out_has_work = plan.count;
    if (!plan.count || (!locked && !run->options.dry_run)) goto done;
    TRY_DONE(ARENA_NEW(&a, step.instants.at, plan.count, err));
    for (; step.instants.count < plan.count; step.instants.count++)
        step.instants.at[step.instants.count] = plan.instants[step.instants.count]->requested;
    TRY_DONE(service_report(run, &step, err));
    if (!locked) goto done;
    TRY_DONE(retain_state_for_cache(run, state, &a, &for_cache, err));
    rc = execute(state, for_cache, &plan, &a, err);

done:
    tbl_state_release(for_cache);
    arena_clear(&a);
    return rc;
}
