#include "service/settings/settings.h"

#include "commit/heartbeat.h"
#include "commit/metadata/build.h"
#include "commit/recover.h"
#include "commit/spark_wait.h"
#include "service/after_commit.h"
#include "service/service.h"
#include "service/settings/checks.h"
#include "service/settings/metadata_table.h"
#include "service/settings/ready.h"
#include "service/settings/timeline_files.h"
#include "table/config/changes.h"
#include "table/config/shared_settings.h"
#include "table/files/cache.h"
#include "table/timeline/layout.h"

typedef struct {
    service_run run;
    config_changes changes;
    readying readying;
    bool changes_type;
    bool has_checked_keys;
    bool has_taken_effect;
} settings_job;

static parka_status work_out(const settings_job *job, const tbl_state *state, arena *a, tbl_config *out,
                             parka_error *err) {
    return config_changes_apply(&job->changes, state->env, &job->run.table->options, &state->config, a, out, err);
}

/* The step that counts. */
static parka_status take_effect(settings_job *job, const locked_table *locked, tbl_config *next, parka_error *err) {
    const tbl_state *state = locked->state;
    const tl_timeline *timeline = &state->timeline;
    if (state->config.version < 9 && next->version == 9 && next->delete_field && timeline->count)
        props_set(&next->props, PROP_UPGRADED_AFTER, timeline->at[timeline->count - 1].requested);

    if (!config_same_form(&state->config, next)) TRY(spark_wait_confirm(locked, err));
    TRY(locked->lock->renew(locked->lock, err));
    parka_status rc = config_replace(state->env, &next->props, err);
    job->has_taken_effect = !rc;
    return rc == PARKA_IO ? err_wrap(err, rc, "the change may have taken effect, and is safe to make again") : rc;
}

/* ---- Another version ---- */

static parka_status start_heartbeat(const locked_table *locked, arena *a, heartbeat **out, parka_error *err) {
    const tbl_env *env = locked->state->env;
    tl_time now = tl_time_of_epoch(env->clock->now_ms(env->clock), TL_UTC);
    const char *name = arena_printf(a, "%s%0*u", now.text, LAYOUT_HEARTBEAT_DIGITS - (int)strlen(now.text),
                                    (unsigned)(env->clock->random(env->clock) % 10000));
    return name ? heartbeat_start(env, name, out, err) : err_memory(err);
}

/* After a failure the heartbeat stays as a dead one. Recovery then tidies by the properties that it finds. */
static parka_status move_timeline(settings_job *job, const locked_table *locked, tbl_config *next, arena *a,
                                  parka_error *err) {
    const tbl_state *state = locked->state;
    heartbeat *beat = NULL;
    parka_status rc;

    TRY_DONE(start_heartbeat(locked, a, &beat, err));
    TRY_DONE(tl_layout_tidy(state->env, &state->config, err));
    TRY_DONE(tl_layout_mark(state->env, &state->config, err));
    TRY_DONE(timeline_files_copy(state, next, err));
    TRY_DONE(view_cache_remove(state->env, err));

    TRY_DONE(take_effect(job, locked, next, err));
    rc = tl_layout_tidy(state->env, next, err);
done:
    heartbeat_stop(beat, rc != PARKA_OK);
    return rc;
}

static parka_status share_what_schema_needs(const tbl_state *state, arena *a, parka_error *err) {
    tbl_schema schema;
    if (!tbl_has_hudi_0_readers(&state->config)) return PARKA_OK;
    TRY(schema_load(state, TL_NOW, a, &schema, err));
    return shared_settings_follow_schema(state, &schema.user, err);
}

static parka_status change_version(settings_job *job, locked_table *locked, tbl_config *next, arena *a,
                                   parka_error *err) {
    dropped_metadata dropped;
    TRY(metadata_table_drop(locked, next, a, &dropped, err));
    TRY(work_out(job, locked->state, a, next, err));

    bool moves = next->timeline_layout != locked->state->config.timeline_layout;
    TRY(moves ? move_timeline(job, locked, next, a, err) : take_effect(job, locked, next, err));

    TRY(locked_table_refresh(locked, false, err));
    TRY(share_what_schema_needs(locked->state, a, err));
    return metadata_table_bring_back(locked, &dropped, err);
}

/* ---- Any change ---- */

static parka_status carry_out(settings_job *job, locked_table *locked, tbl_config *next, arena *a, parka_error *err) {
    const tbl_config *now = &locked->state->config;
    bool changes_version = next->version != now->version;
    job->changes_type = next->mor != now->mor;
    if (job->changes_type && !next->mor) {
        TRY(timeline_files_rename_delta_commits(locked->state, err));
        TRY(locked_table_refresh(locked, false, err));
    }
    if (changes_version) return change_version(job, locked, next, a, err);

    TRY(take_effect(job, locked, next, err));
    if (!props_get(&job->changes.set, PROP_VERSION)) return PARKA_OK;

    /* An earlier call may have changed the version, and died before the metadata table was back. */
    TRY(locked_table_refresh(locked, false, err));
    return metadata_table_bring_back(locked, &(dropped_metadata){0}, err);
}

/* Makes the change if the table is ready, and otherwise gives the chore that comes first. */
static parka_status try_under_lock(settings_job *job, chore *out, parka_error *err) {
    arena a = {.mem = job->run.env->mem};
    locked_table locked;
    tbl_config next;
    parka_status rc;
    *out = CHORE_NONE;

    TRY_DONE(locked_table_enter(job->run.table, &job->run.settings, NULL, &locked, err));
    TRY_DONE(recover_dead(&locked, false, NULL, err));
    TRY_DONE(work_out(job, locked.state, &a, &next, err));
    if (!config_same_form(&locked.state->config, &next)) {
        TRY_DONE(settings_check_table(locked.state, &job->run.table->options, &next, &a, err));
        TRY_DONE(ready_find_chore(&job->readying, locked.state, &next, &a, out, err));
    }

    /* Another version needs its record index built anew. That is tried before any chore, and again at the last. */
    if (next.version != locked.state->config.version && (!job->has_checked_keys || *out == CHORE_NONE)) {
        job->has_checked_keys = true;
        TRY_DONE(mdt_build_check_keys(&locked, err));
    }
    if (*out == CHORE_NONE) rc = carry_out(job, &locked, &next, &a, err);

done:
    locked_table_leave(&locked);
    arena_clear(&a);
    return rc;
}

static parka_status change_when_ready(settings_job *job, parka_error *err) {
    for (;;) {
        chore first;
        TRY(try_under_lock(job, &first, err));
        if (first == CHORE_NONE) return PARKA_OK;
        TRY(ready_do_chore(&job->readying, first, err));
    }
}

/* A catalog has other entries for a table of another type. */
static parka_status update_views(const settings_job *job, parka_error *err) {
    const parka_service_options *options = &job->run.options;
    table_change change = {.progress = options->progress,
                           .progress_data = options->progress_data,
                           .is_repair = job->changes_type,
                           .on_notice = options->on_notice,
                           .notice_data = options->notice_data};
    return after_commit(job->run.table, &change, err);
}

parka_status settings_change(parka_table *table, const parka_option *given, size_t count,
                             const parka_property_options *options, parka_error *err) {
    arena a = {.mem = table->env.mem};
    settings_job job = {.run = {.options = {.progress = options->progress,
                                            .progress_data = options->progress_data,
                                            .on_notice = options->on_notice,
                                            .notice_data = options->notice_data},
                                .steps = &service_local_steps},
                        .changes = {{.a = &a}, {.a = &a}},
                        .readying.run = &job.run};
    tbl_state *state = NULL;
    parka_status rc;

    for (size_t i = 0; i < count; i++) TRY_DONE(config_changes_add(&job.changes, given[i].key, given[i].value, err));
    TRY_DONE(service_open_run(table, &job.run, &state, err));

    rc = change_when_ready(&job, err);
    ready_end(&job.readying);
    if (!rc) rc = update_views(&job, err);
    else if (job.readying.compactions) (void)update_views(&job, NULL); /* Those stand. */
    if (rc && job.has_taken_effect)
        err_prefix(err, rc, "the change has taken effect, and the next write will finish it");

done:
    tbl_state_release(state);
    buf_clear(&job.run.report);
    arena_clear(&a);
    return rc;
}
