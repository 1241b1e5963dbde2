#include "table/timeline/pending_services.h"
#include "util/vec.h"

typedef VEC(tl_file_group_id) file_group_list;

static void add_file_groups(arena *a, const json_t *slices, file_group_list *file_groups) {
    for (size_t i = 0; i < json_array_size(slices); i++) {
        const json_t *slice = json_array_get(slices, i);
        tl_file_group_id id = {arena_strdup(a, text_or(json_string_value(json_object_get(slice, "partitionPath")), "")),
                               arena_strdup(a, text_or(json_string_value(json_object_get(slice, "fileId")), ""))};
        if (id.partition && id.file_id) VEC_PUSH(file_groups, id);
        else file_groups->failed = true;
    }
}

static parka_status read_plan(const tbl_state *state, const tl_instant *instant, arena *a, file_group_list *file_groups,
                              parka_error *err) {
    json_t *plan;
    parka_status rc = tl_read_body(state->env, &state->config, instant, ".requested", &plan, err);
    if (rc) return rc == PARKA_NOT_FOUND ? PARKA_OK : rc; /* It may have been called off just now. */
    add_file_groups(a, json_object_get(plan, "operations"), file_groups);
    const json_t *inputs = json_object_get(json_object_get(plan, "clusteringPlan"), "inputGroups");
    for (size_t i = 0; i < json_array_size(inputs); i++)
        add_file_groups(a, json_object_get(json_array_get(inputs, i), "slices"), file_groups);
    json_decref(plan);
    return PARKA_OK;
}

parka_status pending_groups(const tbl_state *state, tl_action action, const char *requested, arena *a,
                            tl_file_group_ids *out, parka_error *err) {
    file_group_list file_groups = {.mem = a->mem};
    parka_status rc = PARKA_OK;
    for (const tl_instant *instant = state->timeline.at; !rc && instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (instant->completed || instant->action != action ||
            (requested && strcmp(requested, instant->requested) != 0))
            continue;
        rc = read_plan(state, instant, a, &file_groups, err);
    }

    parka_status adopted = VEC_ADOPT(&file_groups, a, &out->at, &out->count, rc ? NULL : err);
    sort_items(out->at, out->count, sizeof *out->at, tl_file_group_order);
    return rc ? rc : adopted;
}

static bool is_pending_compaction(const tl_instant *instant) {
    return !instant->completed && instant->action == ACTION_COMPACTION;
}

static parka_status load_compactions(const tbl_state *state, arena *a, tbl_pending *out, parka_error *err) {
    const tl_instant *begin = state->timeline.at, *end = begin + state->timeline.count;
    size_t num_plans = 0, num_file_groups = 0;
    for (const tl_instant *instant = begin; instant < end; instant++) num_plans += is_pending_compaction(instant);

    TRY(ARENA_NEW(a, out->compactions, num_plans + 1, err));
    for (const tl_instant *instant = begin; instant < end; instant++) {
        if (!is_pending_compaction(instant)) continue;
        pending_plan *plan = &out->compactions[out->num_compactions++];
        plan->requested = instant->requested;
        TRY(pending_groups(state, instant->action, instant->requested, a, &plan->file_groups, err));
        num_file_groups += plan->file_groups.count;
    }

    tl_file_group_ids *all = &out->compacting;
    TRY(ARENA_NEW(a, all->at, num_file_groups + 1, err));
    for (const pending_plan *plan = out->compactions; plan < out->compactions + num_plans; plan++) {
        for (size_t i = 0; i < plan->file_groups.count; i++) all->at[all->count++] = plan->file_groups.at[i];
    }
    sort_items(all->at, all->count, sizeof *all->at, tl_file_group_order);
    return PARKA_OK;
}

parka_status pending_load(const tbl_state *state, arena *a, tbl_pending *out, parka_error *err) {
    *out = (tbl_pending){0};
    TRY(load_compactions(state, a, out, err));
    TRY(pending_groups(state, ACTION_LOG_COMPACTION, NULL, a, &out->compacting_logs, err));
    return pending_groups(state, ACTION_CLUSTERING, NULL, a, &out->clustering, err);
}

bool pending_has(const tbl_pending *pending, const char *partition, const char *file_id) {
    return tl_file_groups_have(&pending->compacting, partition, file_id) ||
           tl_file_groups_have(&pending->compacting_logs, partition, file_id) ||
           tl_file_groups_have(&pending->clustering, partition, file_id);
}
