#include "service/retain/clean_plan.h"

#include <xxhash.h>

#include "index/key_cache.h"
#include "publish/publish.h"
#include "service/retain/history_bound.h"
#include "service/retain/retention.h"
#include "service/retain/retire.h"
#include "table/timeline/archive/log_files.h"

/* Under a policy of hours, an automatic clean runs at most this many times in the period that is retained. */
#define RETENTION_PARTS 100

typedef struct {
    service_run *run;
    const tbl_state *state;
    arena *a;
    tbl_retention retention;
    int64_t now_ms;
    clean_mark stored; /* As it was loaded. */
    clean_mark *mark;  /* As it will be. */

    tl_time horizon; /* The policy's. */
    tl_time latest;  /* The furthest that the bound in bytes may go. */
    bool may_pass_bound;
    clean_backlog backlog;
    partition_names partitions;
    bool lists_all;
} clean_planner;

/* ---- Whether to look ---- */

static bool is_recent(const clean_planner *self, int64_t time_ms) {
    return llabs(self->now_ms - time_ms) < (int64_t)self->retention.amount * 3600000 / RETENTION_PARTS;
}

static bool goes_by_pauses(const clean_planner *self) {
    return self->run->after_write && self->retention.policy == KEEP_HOURS;
}

/* After a write, a policy of hours is due only once the table is older than the period that it retains, and no clean
 * has run or looked recently. */
static parka_status policy_may_be_due(const clean_planner *self, bool *out, parka_error *err) {
    const tbl_state *state = self->state;
    store_listing archived;
    *out = *self->horizon.text;
    if (!*out || !goes_by_pauses(self)) return PARKA_OK;

    *out = !is_recent(self, self->run->table->looked_to_clean_ms);
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        int64_t time_ms;
        if (instant->action == ACTION_CLEAN && tl_time_to_epoch(instant->requested, state->config.zone, &time_ms))
            *out &= time_ms < self->now_ms && !is_recent(self, time_ms);
    }
    if (!*out) return PARKA_OK;

    TRY(state->env->store->ops->list(state->env->store, state->config.history_folder, false, self->a, &archived, err));
    const char *oldest = archived.count ? archived.at[0].name : text_or(state->timeline.first_active, "9");
    tl_time oldest_in_logs = tl_log_files_oldest(&archived);
    if (archived.count && !tbl_has_lsm_archive(&state->config)) oldest = oldest_in_logs.text;
    *out = strcmp(oldest, self->horizon.text) < 0;
    return PARKA_OK;
}

/* The last commit whose retired files may go, or NULL. */
static const tl_instant *find_last_ripe(const clean_planner *self) {
    const tl_timeline *timeline = &self->state->timeline;
    for (size_t i = timeline->count; i > 0; i--) {
        if (retire_is_ripe(self->state, &self->run->settings, &timeline->at[i - 1])) return &timeline->at[i - 1];
    }
    return NULL;
}

static parka_status is_due(clean_planner *self, bool *out, parka_error *err) {
    uint64_t most_bytes = self->retention.most_history_bytes;
    const tl_instant *ripe = find_last_ripe(self);
    TRY(policy_may_be_due(self, out, err));
    if (!*out && !ripe && !most_bytes) return PARKA_OK;

    TRY(clean_mark_load(self->state->env, &self->stored, err));
    *self->mark = self->stored;
    if (*out && goes_by_pauses(self) && is_recent(self, self->stored.looked_ms)) {
        self->run->table->looked_to_clean_ms = self->stored.looked_ms;
        *out = false;
    }

    self->may_pass_bound = most_bytes;
    if (most_bytes && self->run->only_due)
        TRY(bound_may_be_passed(self->state, most_bytes, self->mark, self->a, &self->may_pass_bound, err));
    *out |= self->may_pass_bound || (ripe && strcmp(ripe->requested, self->stored.swept.text) != 0);
    return PARKA_OK;
}

/* ---- Where to look ---- */

static uint64_t digest_savepoints(const tl_timeline *timeline) {
    uint64_t digest = 0;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->action == ACTION_SAVEPOINT) digest = XXH64(instant->requested, strlen(instant->requested), digest);
    }
    return digest;
}

static void add_ripe_partitions(clean_planner *self) {
    const tl_timeline *timeline = &self->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!retire_is_ripe(self->state, &self->run->settings, instant)) continue;
        *stpncpy(self->mark->swept.text, instant->requested, sizeof self->mark->swept.text - 1) = 0;
        if (strcmp(instant->requested, self->stored.swept.text) <= 0) continue;
        for (size_t i = 0; i < instant->commit->retired.count; i++)
            VEC_PUSH(&self->partitions, instant->commit->retired.at[i].partition);
    }
}

static parka_status choose_partitions(clean_planner *self, parka_error *err) {
    clean_mark *mark = self->mark;
    partition_names *partitions = &self->partitions;
    const char *reach = self->may_pass_bound ? self->latest.text : self->horizon.text;
    mark->savepoints = digest_savepoints(&self->state->timeline);
    mark->versions = self->retention.policy == KEEP_VERSIONS ? self->retention.amount : 0;
    /* What a savepoint or another policy kept may date from any commit. */
    if (mark->savepoints != self->stored.savepoints || mark->versions != self->stored.versions)
        mark->done = (tl_time){""};

    TRY(clean_backlog_load(self->state, mark, reach, self->a, &self->backlog, err));
    clean_backlog_partitions(&self->backlog, reach, partitions);

    /* Only the whole table shows its history's size. */
    bool needs_size = self->may_pass_bound && (partitions->count || !*mark->counted.text);
    self->lists_all = !self->run->only_due || !self->backlog.is_complete || needs_size;
    add_ripe_partitions(self);

    size_t count = 0;
    sort_items(partitions->at, partitions->count, sizeof *partitions->at, text_order);
    for (size_t i = 0; i < partitions->count; i++) {
        if (count && !strcmp(partitions->at[count - 1], partitions->at[i])) continue;
        /* The chosen files borrow the name, and outlive the backlog. */
        if (!(partitions->at[count++] = arena_strdup(self->a, partitions->at[i]))) return err_memory(err);
    }
    partitions->count = count;
    return VEC_STATUS(partitions, err);
}

/* ---- What to remove ---- */

static parka_status find_horizons(clean_planner *self, parka_error *err) {
    self->latest = retention_latest_horizon(self->state);
    TRY(retention_heed_holds(self->state, self->a, &self->latest, err));
    if (strcmp(self->latest.text, self->horizon.text) < 0) self->horizon = self->latest;
    self->run->cleaned_before = self->horizon;

    TRY(publish_lower_horizon(self->state, self->a, &self->latest, err));
    if (strcmp(self->latest.text, self->horizon.text) < 0) self->horizon = self->latest;
    return PARKA_OK;
}

static parka_status heed_bound(clean_planner *self, const tbl_view *view, clean_choice *choice, parka_error *err) {
    tl_time cut;
    TRY(bound_cut_history(view, self->retention.most_history_bytes, self->latest.text, self->a, &choice->files, &cut,
                          err));
    if (!*cut.text) return PARKA_OK;

    choice->horizon = self->run->cleaned_before = cut;
    if (choice->policy == KEEP_VERSIONS) choice->policy = KEEP_HOURS;
    return PARKA_OK;
}

static parka_status choose_files(clean_planner *self, clean_choice *out, parka_error *err) {
    clean_progress *progress = self->run->cleaning;
    text_list partitions = {self->partitions.count, self->partitions.at};
    bool is_bounded = self->retention.most_history_bytes && self->lists_all;
    tbl_view view;

    TRY(view_load_listed(self->state, self->lists_all ? NULL : &partitions, self->a, &view, err));
    if (!self->run->options.dry_run) key_cache_remove_stale(self->state);
    TRY(retention_unneeded(&view, &self->retention, out->horizon.text, self->a, &out->files, err));
    if (is_bounded) TRY(heed_bound(self, &view, out, err));
    TRY(retire_add_ripe_files(&view, &self->run->settings, self->a, &out->files, err));
    if (is_bounded) bound_count(&view, &out->files, self->mark);
    return retire_list_partitions(&view, out->horizon.text, &progress->a, &progress->partitions_to_retire, err);
}

static parka_status plan(clean_planner *self, clean_choice *out, parka_error *err) {
    clean_progress *progress = self->run->cleaning;
    bool due;
    TRY(retention_horizon(self->state, &self->retention, &self->horizon, err));
    TRY(is_due(self, &due, err));
    progress->has_new_mark =
        *self->mark->counted.text && !text_equal(self->mark->counted.text, self->stored.counted.text);
    if (!due) return PARKA_OK;

    TRY(find_horizons(self, err));
    TRY(choose_partitions(self, err));
    bool lists = self->lists_all || self->partitions.count;
    *out = (clean_choice){.policy = self->retention.policy, .horizon = self->horizon};
    if (lists) TRY(choose_files(self, out, err));

    /* If the bound has overruled a policy of versions, that policy's own files may be left. */
    if (out->policy == self->retention.policy)
        clean_mark_advance(self->mark, &self->backlog,
                           lists || !self->may_pass_bound ? out->horizon.text : self->latest.text);
    self->mark->looked_ms = self->now_ms;
    if (!out->files.count) self->run->table->looked_to_clean_ms = self->now_ms;

    /* Commits that are still active cost nothing to go through again. */
    const char *first_active = text_or(self->state->timeline.first_active, "");
    bool spares_archive =
        strcmp(self->stored.done.text, first_active) < 0 && strcmp(self->stored.done.text, self->mark->done.text) != 0;
    progress->has_new_mark |= lists || spares_archive;
    return PARKA_OK;
}

parka_status clean_choose_files(service_run *run, const tbl_state *state, arena *a, clean_choice *out,
                                parka_error *err) {
    clean_progress *progress = run->cleaning;
    clean_planner self = {.run = run,
                          .state = state,
                          .a = a,
                          .retention =
                              options_retention(&run->table->options, &state->config), /* It may have changed. */
                          .now_ms = run->env->clock->now_ms(run->env->clock),
                          .mark = &progress->mark,
                          .partitions.mem = a->mem};
    *out = (clean_choice){0};
    *progress = (clean_progress){.a = progress->a};
    if (tl_has_pending(&state->timeline, ACTION_CLEAN) || (run->only_due && !self.retention.automatic)) return PARKA_OK;

    if (run->options.retain_commits) {
        self.retention.policy = KEEP_COMMITS;
        self.retention.amount = run->options.retain_commits;
    }
    parka_status rc = plan(&self, out, err);
    tl_clear(&self.backlog.commits);
    VEC_CLEAR(&self.partitions);
    return rc;
}
