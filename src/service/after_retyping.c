#include "service/after_retyping.h"

#include "service/retain/empty_clustering.h"
#include "service/retain/retire.h"
#include "service/rewrite/cluster.h"
#include "table/files/closed.h"
#include "table/schema/parsed.h"
#include "table/schema/retyped.h"

/* A write also answers for the few before it, whose writers may have died between their commit and its services. */
#define WRITES_LOOKED_AT 3

static bool states_schema(const tl_instant *instant) {
    const tl_commit *commit = instant->commit;
    return commit && !commit->moves_rows_only && commit->schema && strstr(commit->schema, "\"fields\"");
}

static parka_status is_retyping(const tbl_state *state, const tl_commit *earlier, const tl_commit *later, arena *a,
                                bool *out, parka_error *err) {
    col_field before, after;
    *out = false;
    if (!later->by_parka || !strcmp(earlier->schema, later->schema)) return PARKA_OK;

    TRY(schema_parse_columns(state->env, a, earlier->schema, &before, err));
    TRY(schema_parse_columns(state->env, a, later->schema, &after, err));
    *out = schema_old_files_mislead_spark(&state->config, &before, &after);
    return PARKA_OK;
}

/* The last write that made such a change, or NULL. */
static parka_status find_retyping(const service_run *run, const tbl_state *state, arena *a, const tl_instant **out,
                                  parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    const tl_instant *later = NULL;
    size_t left = run->after_write ? WRITES_LOOKED_AT + 1 : SIZE_MAX;
    bool is_found = false;
    for (size_t i = timeline->count; i > 0 && left && !is_found; i--) {
        const tl_instant *instant = &timeline->at[i - 1];
        if (!states_schema(instant)) continue;
        if (later) TRY(is_retyping(state, instant->commit, later->commit, a, &is_found, err));
        if (!is_found) later = instant;
        left--;
    }
    *out = is_found ? later : NULL;
    return PARKA_OK;
}

parka_status retyping_rewrite_rest(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                                   parka_error *err) {
    arena a = {.mem = run->env->mem};
    const tl_instant *retyping = NULL;
    parka_status rc = find_retyping(run, state, &a, &retyping, err);
    arena_clear(&a);
    *out_has_work = false;
    if (!retyping || retyping->commit->operation != OPERATION_INSERT_OVERWRITE) return rc;
    return cluster_older_than(run, state, locked, retyping->requested, out_has_work, err);
}

static bool is_outdated(const tl_timeline *timeline, const view_file_group *file_group, const tl_instant *retyping) {
    const view_file *closing = file_group->replaced_by ? view_closing_file(file_group) : NULL;
    if (!closing || closing->missing || retire_find_commit(timeline, file_group)) return false;
    return closing->writer != retyping && strcmp(closing->instant, retyping->completed) < 0;
}

static parka_status choose_file_groups(const service_run *run, const tbl_state *state, arena *a, empty_clustering *out,
                                       parka_error *err) {
    const tl_instant *retyping;
    tbl_view view;
    TRY(find_retyping(run, state, a, &retyping, err));
    /* A pending clean may be removing the closing files. */
    if (!retyping || tl_has_pending(&state->timeline, ACTION_CLEAN)) return PARKA_OK;

    TRY(view_load_listed(state, NULL, a, &view, err));
    TRY(empty_clustering_init(&view, a, out, err));
    for (const view_file_group *file_group = view.at; file_group < view.at + view.count; file_group++) {
        if (is_outdated(&state->timeline, file_group, retyping)) empty_clustering_add(out, file_group);
    }
    return PARKA_OK;
}

parka_status retyping_close_again(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                                  parka_error *err) {
    arena a = {.mem = run->env->mem};
    empty_clustering chosen = {0};
    parka_status rc = choose_file_groups(run, state, &a, &chosen, err);
    *out_has_work = !rc && chosen.slices.count;

    if (*out_has_work) {
        rc = locked ? empty_clustering_run(run, state, locked, EMPTY_CLUSTERING_CLOSES_AGAIN, &chosen, err)
                    : service_report_plan(run, "cluster", chosen.slices, err);
    }
    arena_clear(&a);
    return rc;
}
