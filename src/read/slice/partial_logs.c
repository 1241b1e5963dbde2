#include "read/slice/partial_logs.h"

#include "read/slice/log_blocks.h"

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
