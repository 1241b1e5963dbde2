#include "service/retain/retire.h"

#include "service/retain/clean.h"
#include "service/retain/empty_clustering.h"
#include "service/retain/retention.h"
#include "table/files/closed.h"

/* A commit is ripe after this time, or as soon as it would hold up archival. */
#define RIPE_MS INT64_C(3600000)

bool retire_is_ripe(const tbl_state *state, const tbl_settings *settings, const tl_instant *instant) {
    const tl_instant *end = state->timeline.at + state->timeline.count;
    util_clock *clock = state->env->clock;
    uint64_t later = 0;
    if (!instant->commit || !instant->commit->retired.count || !instant->file_name) return false;

    for (const tl_instant *other = instant + 1; other < end; other++) later += other->commit != NULL;
    tl_time ripe = tl_time_of_epoch(clock->now_ms(clock) - RIPE_MS, state->config.zone);
    return later >= settings->keep_max_commits || strcmp(instant->completed, ripe.text) < 0;
}

/* A write cleans before it archives, so with automatic cleaning a ripe commit has served its purpose. */
parka_status retire_needs_commit(const tbl_state *state, const tbl_settings *settings, const tl_instant *instant,
                                 arena *a, bool *out, parka_error *err) {
    *out = !retire_is_ripe(state, settings, instant) || tl_has_pending(&state->timeline, ACTION_CLEAN);
    if (*out || settings->retention.automatic) return PARKA_OK;
    return retention_any_remains(state, &instant->commit->retired, a, out, err);
}

const tl_instant *retire_find_commit(const tl_timeline *timeline, const view_file_group *file_group) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->commit || !instant->file_name) continue;
        if (tl_file_groups_have(&instant->commit->retired, file_group->partition, file_group->file_id)) return instant;
    }
    return NULL;
}

static bool has_only_closing_file(const view_file_group *file_group) {
    const view_file *closing = view_closing_file(file_group);
    if (!view_is_closed(file_group) || closing->missing) return false;
    for (const view_file *file = file_group->bases; file < file_group->changes + file_group->num_changes; file++) {
        if (file != closing && !file->missing) return false;
    }
    return true;
}

/* A savepoint of Spark's lists the closing files, and a restore to it would miss them. */
static bool has_savepoint(const tl_timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        if (timeline->at[i].action == ACTION_SAVEPOINT) return true;
    }
    return false;
}

parka_status retire_list_partitions(const tbl_view *view, const char *horizon, arena *a, text_list *out,
                                    parka_error *err) {
    const tl_timeline *timeline = &view->state->timeline;
    *out = (text_list){0};
    if (has_savepoint(timeline)) return PARKA_OK;

    TRY(ARENA_NEW(a, out->at, view->count + 1, err));
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (out->count && !strcmp(out->at[out->count - 1], file_group->partition)) continue;
        if (!view_is_closed(file_group) || retire_find_commit(timeline, file_group)) continue;
        if (strcmp(file_group->replaced_by->completed, horizon) >= 0 && !has_only_closing_file(file_group)) continue;
        if (!(out->at[out->count++] = arena_strdup(a, file_group->partition))) return err_memory(err);
    }
    return PARKA_OK;
}

parka_status retire_add_ripe_files(const tbl_view *view, const tbl_settings *settings, arena *a, file_listing *files,
                                   parka_error *err) {
    listed_files all = {.mem = a->mem};
    VEC_APPEND(&all, files->at, files->count);
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        const tl_instant *retirement =
            has_only_closing_file(file_group) ? retire_find_commit(&view->state->timeline, file_group) : NULL;
        if (!retirement || !retire_is_ripe(view->state, settings, retirement)) continue;
        const view_file *file = view_closing_file(file_group);
        VEC_PUSH(&all, (listed_file){file->partition, file->name, file->size, file_name_parse(file->name)});
    }

    sort_items(all.at, all.count, sizeof *all.at, text_order); /* A listing goes folder by folder. */
    return tbl_adopt_files(a, &all, PARKA_OK, files, err);
}

/* ---- The commit ---- */

static parka_status choose_file_groups(const tbl_state *state, const text_list *partitions, arena *a,
                                       empty_clustering *out, parka_error *err) {
    tbl_view view;
    if (!partitions->count || has_savepoint(&state->timeline)) return PARKA_OK;
    TRY(view_load_listed(state, partitions, a, &view, err));
    TRY(empty_clustering_init(&view, a, out, err));

    for (const view_file_group *file_group = view.at; file_group < view.at + view.count; file_group++) {
        if (has_only_closing_file(file_group) && !retire_find_commit(&state->timeline, file_group))
            empty_clustering_add(out, file_group);
    }
    return PARKA_OK;
}

parka_status retire_file_groups(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                                parka_error *err) {
    text_list *partitions = &run->cleaning->partitions_to_retire;
    arena a = {.mem = run->env->mem};
    empty_clustering self = {0};

    parka_status rc = choose_file_groups(state, partitions, &a, &self, err);
    *out_has_work = !rc && self.slices.count;
    if (*out_has_work && locked) rc = empty_clustering_run(run, state, locked, EMPTY_CLUSTERING_RETIRES, &self, err);
    if (!rc && (locked || !*out_has_work)) partitions->count = 0;
    arena_clear(&a);
    return rc;
}
