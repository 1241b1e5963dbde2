#include "service/repair/repair.h"

#include "commit/metadata/build.h"

static text_list sort_distinct(const char **texts, size_t count) {
    text_list distinct = {0, texts};
    sort_items(texts, count, sizeof *texts, text_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(distinct.at[distinct.count - 1], distinct.at[i]) != 0)
            distinct.at[distinct.count++] = distinct.at[i];
    }
    return distinct;
}

static parka_status gather_slices(const repair_scope *scope, text_list partitions, arena *a, slice_list *out,
                                  parka_error *err) {
    const tbl_view *view = scope->view;
    const view_slice *stand_ins = scope->stand_ins.at;
    size_t num_stand_ins = scope->stand_ins.count, passed = 0;
    *out = (slice_list){0};

    TRY(ARENA_NEW(a, out->at, view->count + 1, err));
    for (size_t i = 0; i < num_stand_ins; i++) {
        if (view_slice_exists(&stand_ins[i])) out->at[out->count++] = stand_ins[i];
    }

    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (passed < num_stand_ins && stand_ins[passed].group == file_group) {
            passed++;
            continue;
        }
        if (!bsearch(&file_group->partition, partitions.at, partitions.count, sizeof *partitions.at, text_order))
            continue;

        view_slice *live = &out->at[out->count];
        TRY(view_slice_at(view, file_group, TL_NOW, a, live, err));
        TRY(view_check_slice(view, live, err));
        out->count += view_slice_exists(live);
    }
    return PARKA_OK;
}

parka_status repair_reload(service_run *run, tbl_state *state, repair_scope_fn *choose, arena *a, parka_commit *out,
                           parka_error *err) {
    tbl_view view;
    repair_scope scope = {&view, run->settings.index.global, {.mem = a->mem}, {.mem = a->mem}};
    slice_list slices;
    parka_status rc;
    *out = (parka_commit){0};

    TRY_DONE(view_load_listed(state, NULL, a, &view, err));
    TRY_DONE(choose(&scope, a, err));
    TRY_DONE(VEC_STATUS(&scope.partitions, err));
    TRY_DONE(VEC_STATUS(&scope.stand_ins, err));
    if (!scope.partitions.count) goto done;

    text_list partitions = sort_distinct(scope.partitions.at, scope.partitions.count);
    TRY_DONE(gather_slices(&scope, partitions, a, &slices, err));
    reload_plan plan = {partitions, slices.count, slices.at, run->settings.passes_over_future};
    if (!run->options.dry_run) TRY_DONE(reload_partitions(run->table, state, &run->options, &plan, out, err));

    service_step step = service_step_of("reload", NULL, slices);
    step.instant = run->options.dry_run ? NULL : out->requested_time;
    rc = service_report(run, &step, err);

done:
    VEC_CLEAR(&scope.partitions);
    VEC_CLEAR(&scope.stand_ins);
    return rc;
}

parka_status repair_drop_indexes(locked_table *locked, arena *a, mdt_indexes *out_dropped, parka_error *err) {
    const tbl_config *config = &locked->state->config;
    mdt_indexes listed = mdt_listed(config);
    text_list names;
    if (!listed) return PARKA_OK;

    const tl_instant *running = mdt_build_obstacle(locked->state);
    if (running) {
        return err_set(err, PARKA_CONFLICT,
                       "the %s %s is under way, and has to finish before a repair; `parka doctor` says how to undo it "
                       "if its writer has died",
                       tl_instant_action_name(running), running->requested);
    }

    TRY(text_split(a, props_get(&config->props, MDT_LISTED), &names, err));
    TRY(mdt_build_drop(locked->state, names, err));
    *out_dropped |= listed;
    return locked_table_refresh(locked, false, err);
}

parka_status repair_build_indexes(locked_table *locked, mdt_indexes dropped, parka_error *err) {
    if (!dropped) return PARKA_OK;

    const tl_instant *running = mdt_build_obstacle(locked->state);
    parka_status rc = running ? err_set(err, PARKA_CONFLICT, "the %s %s is under way", tl_instant_action_name(running),
                                        running->requested)
                              : mdt_build_indexes(locked, dropped, NULL, err);
    return rc ? err_wrap(err, rc, "the rows are repaired, but `parka index build` has to make the metadata table again")
              : PARKA_OK;
}
