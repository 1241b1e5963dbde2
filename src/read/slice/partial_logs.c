#include "read/slice/partial_logs.h"

#include "read/slice/log_blocks.h"
#include "table/config/shared_settings.h"
#include "table/files/totals.h"

static parka_status has_partial_block(const read_context *context, const view_file *log, bool *out, parka_error *err) {
    const tl_commit *commit = log->writer ? log->writer->commit : NULL;
    if (commit && commit->by_parka && !commit->has_partial_logs) return PARKA_OK;

    arena a = {.mem = context->env->mem};
    buf bytes = {.mem = a.mem};
    log_block_list blocks = {.mem = a.mem};
    uint64_t size;
    parka_status rc = log_blocks_of_file(context, log->partition, log->name, false, &a, &bytes, &blocks, &size, err);
    for (size_t i = 0; !rc && i < blocks.count; i++) *out |= span_is(blocks.at[i].header[LOG_KEY_PARTIAL], "true");

    VEC_CLEAR(&blocks);
    buf_clear(&bytes);
    arena_clear(&a);
    return rc;
}

parka_status partial_logs_find(const read_context *context, const tbl_view *view, arena *a, tl_file_group_ids *out,
                               parka_error *err) {
    *out = (tl_file_group_ids){0};
    if (!tbl_has_partial_blocks(&view->state->config)) return PARKA_OK;

    TRY(ARENA_NEW(a, out->at, view->count + 1, err));
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        view_slice slice;
        bool is_partial = false;
        TRY(view_slice_at(view, file_group, TL_NOW, a, &slice, err));
        for (size_t i = 0; !is_partial && i < slice.num_logs; i++)
            TRY(has_partial_block(context, slice.logs[i], &is_partial, err));
        if (is_partial) out->at[out->count++] = (tl_file_group_id){file_group->partition, file_group->file_id};
    }
    return PARKA_OK;
}

static bool may_bar_statistics(const tbl_config *config) {
    return config->partition_fields.count && props_get(&config->props, PROP_HAS_PARTIAL_LOGS);
}

parka_status partial_logs_bar_statistics(const tbl_state *state, const view_slice *slices, size_t count, bool *out,
                                         parka_error *err) {
    read_context context = {.env = state->env, .state = state};
    *out = false;
    if (!may_bar_statistics(&state->config)) return PARKA_OK;

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; !*out && j < slices[i].num_logs; j++) {
            const view_file *log = slices[i].logs[j];
            bool is_foreign = log->writer && log->writer->commit && !log->writer->commit->by_parka;
            if (!is_foreign) TRY(has_partial_block(&context, log, out, err));
        }
    }
    return PARKA_OK;
}

parka_status partial_logs_bar_statistics_now(const tbl_state *state, bool *out, parka_error *err) {
    *out = false;
    if (!may_bar_statistics(&state->config)) return PARKA_OK;

    arena a = {.mem = state->env->mem};
    tbl_view view;
    view_slice *live;
    parka_status rc = view_load(state, NULL, &a, &view, err);
    if (!rc) rc = view_live_slices(&view, &a, &live, err);
    if (!rc) rc = partial_logs_bar_statistics(state, live, view.count, out, err);
    arena_clear(&a);
    return rc;
}
