#include "datafile/patch_from_logs.h"

#include "read/slice/merge.h"

#define DECODED_BYTES_PER_BYTE 8 /* Gathering holds the rows twice. */

typedef struct {
    base_file *file;
    slice_merge merge;
    col_array winners;
    uint32_t *rows, *sources; /* For each base row that lost. */
    size_t count;
    pq_edits *edits;
} log_patcher;

/* The merge shows the rows that replace base rows first, and in their order. Gives how many those are. */
static size_t list_edits(log_patcher *patcher) {
    const slice_merge *m = &patcher->merge;
    const uint32_t *hits = m->hits.rows.at, *lost = m->base_rows.at;
    uint32_t replaced = 0;
    for (size_t hit = 0; patcher->count < m->base_rows.count; hit++) {
        if (hits[hit] != lost[patcher->count]) continue;
        patcher->rows[patcher->count] = hits[hit];
        patcher->sources[patcher->count++] = merge_hit_entry(m, hit)->deleted ? PQ_EDIT_DELETE : replaced++;
    }
    return replaced;
}

static parka_status gather_winners(log_patcher *patcher, parka_error *err) {
    const tbl_schema *schema = &patcher->file->target->schema;
    col_set columns;
    TRY(col_set_init(&patcher->file->a, schema->stored.num_children, &columns, err));
    for (size_t i = 0; i < schema->stored.num_children; i++) {
        if (i < META_RECORD_KEY || i >= META_COUNT) columns.at[columns.count++] = i;
    }
    TRY(col_init_sparse(patcher->file->a.mem, &schema->full, 0, &patcher->winners, err));
    return merge_gather(&patcher->merge, &columns, &patcher->winners, err);
}

/* Splits the edits by row group, in which their rows then count. */
static parka_status divide_edits(log_patcher *patcher, parka_error *err) {
    const pq_file *old = patcher->file->old.parquet;
    TRY(ARENA_NEW(&patcher->file->a, patcher->edits, pq_file_groups(old) + 1, err));
    for (size_t row_group = 0, start = 0, next = 0; row_group < pq_file_groups(old);
         start += pq_row_group_rows(old, row_group++)) {
        patcher->edits[row_group] =
            (pq_edits){.rows = patcher->rows + next, .sources = patcher->sources + next, .values = &patcher->winners};
        for (; next < patcher->count && patcher->rows[next] < start + pq_row_group_rows(old, row_group);
             next++, patcher->edits[row_group].count++)
            patcher->rows[next] -= (uint32_t)start;
    }
    return PARKA_OK;
}

static parka_status patch_row_group(void *self, size_t index, encoded_row_group *out, parka_error *err) {
    const log_patcher *patcher = self;
    return row_group_merged(patcher->file, index, &patcher->edits[index], out, err);
}

/* Compressed bytes say little of long values that repeat. Any row group may get all of the logs' rows. */
static bool logged_rows_fit(const log_patcher *patcher) {
    const slice_blocks *blocks = &patcher->merge.blocks;
    uint64_t bytes = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        if (blocks->at[i].rows.block) bytes += log_data_decoded_bytes(blocks->at[i].rows.block);
    }
    for (size_t row_group = 0; row_group < pq_file_groups(patcher->file->old.parquet); row_group++) {
        if (!base_file_can_patch(patcher->file, row_group, bytes)) return false;
    }
    return true;
}

static parka_status patch_slice(log_patcher *patcher, const view_slice *slice, bool *out_patched, parka_error *err) {
    const read_context *context = &patcher->file->target->reader;
    slice_merge *m = &patcher->merge;
    if ((view_slice_bytes(slice) - slice->base->size) * DECODED_BYTES_PER_BYTE > read_room_bytes(context->env))
        return PARKA_OK;
    TRY(merge_begin(context, slice, NULL, m, err));
    if (m->num_shards > 1 || !logged_rows_fit(patcher)) return PARKA_OK;

    TRY(merge_decide(m, 0, err));
    size_t lost = m->base_rows.count;
    TRY(MEM_NEW(context->env->mem, patcher->rows, 2 * lost + 1, err));
    patcher->sources = patcher->rows + lost;
    if (list_edits(patcher) < m->shown.count) return PARKA_OK;
    TRY(gather_winners(patcher, err));
    merge_forget(m);
    *out_patched = true;
    TRY(divide_edits(patcher, err));
    return base_file_add_made(patcher->file, pq_file_groups(patcher->file->old.parquet), patch_row_group, patcher, err);
}

parka_status patch_from_logs(base_file *file, const view_slice *slice, bool *out_patched, parka_error *err) {
    log_patcher patcher = {.file = file};
    *out_patched = false;
    parka_status rc = patch_slice(&patcher, slice, out_patched, err);
    merge_close(&patcher.merge);
    col_clear(&patcher.winners);
    mem_free(patcher.rows);
    return rc;
}
