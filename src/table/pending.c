#include "table/pending.h"

static void add_groups(arena *a, const json_t *slices, buf *groups) {
    for (size_t i = 0; i < json_array_size(slices); i++) {
        const json_t *slice = json_array_get(slices, i);
        tl_group_id id = {arena_strdup(a, text_or(json_string_value(json_object_get(slice, "partitionPath")), "")),
                          arena_strdup(a, text_or(json_string_value(json_object_get(slice, "fileId")), ""))};
        if (id.partition && id.file_id) BUF_PUSH(groups, id);
        else groups->failed = true;
    }
}

static parka_status read_plans(const tbl_state *state, arena *a, buf *compacting, buf *clustering, parka_error *err) {
    for (size_t i = 0; i < state->timeline.count; i++) {
        const tl_instant *instant = &state->timeline.at[i];
        if (instant->completed || !(tl_is(instant, "compaction") || tl_is(instant, "clustering"))) continue;
        json_t *plan;
        parka_status rc = tl_read_body(state->env, &state->config, instant, ".requested", &plan, err);
        if (rc == PARKA_NOT_FOUND) continue; /* It was called off just now. */
        if (rc) return rc;
        add_groups(a, json_object_get(plan, "operations"), compacting);
        const json_t *inputs = json_object_get(json_object_get(plan, "clusteringPlan"), "inputGroups");
        for (size_t j = 0; j < json_array_size(inputs); j++)
            add_groups(a, json_object_get(json_array_get(inputs, j), "slices"), clustering);
        json_decref(plan);
    }
    return PARKA_OK;
}

static bool adopt(arena *a, buf *groups, tl_group_ids *out) {
    size_t count = BUF_COUNT(groups, tl_group_id);
    if (!(out->at = arena_adopt(a, groups))) return false;
    out->count = count;
    sort_items(out->at, count, sizeof *out->at, tl_group_order);
    return true;
}

parka_status pending_load(const tbl_state *state, arena *a, tbl_pending *out, parka_error *err) {
    buf compacting = {.mem = a->mem}, clustering = compacting;
    *out = (tbl_pending){0};
    parka_status rc = read_plans(state, a, &compacting, &clustering, err);
    if (!adopt(a, &compacting, &out->compacting) && !rc) rc = err_memory(err);
    if (!adopt(a, &clustering, &out->clustering) && !rc) rc = err_memory(err);
    return rc;
}
