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
static size_t list_edits(log_patcher *b) {
    const slice_merge *m = &b->merge;
    const uint32_t *hits = m->hits.rows.at, *lost = m->base_rows.at;
    uint32_t replaced = 0;
    for (size_t hit = 0; b->count < m->base_rows.count; hit++) {
        if (hits[hit] != lost[b->count]) continue;
        b->rows[b->count] = hits[hit];
        b->sources[b->count++] = merge_hit_entry(m, hit)->deleted ? PQ_EDIT_DELETE : replaced++;
    }
    return replaced;
}

static parka_status gather_winners(log_patcher *b, parka_error *err) {
    const tbl_schema *schema = &b->file->target->schema;
    col_set columns;
    TRY(col_set_init(&b->file->a, schema->stored.num_children, &columns, err));
    for (size_t i = 0; i < schema->stored.num_children; i++) {
        if (i < META_RECORD_KEY || i >= META_COUNT) columns.at[columns.count++] = i;
    }
    TRY(col_init_sparse(b->file->a.mem, &schema->full, 0, &b->winners, err));
    return merge_gather(&b->merge, &columns, &b->winners, err);
}

/* Splits the edits by row group, in which their rows then count. */
static parka_status divide_edits(log_patcher *b, parka_error *err) {
    const pq_file *old = b->file->old.parquet;
    TRY(ARENA_NEW(&b->file->a, b->edits, pq_file_groups(old) + 1, err));
    for (size_t group = 0, start = 0, next = 0; group < pq_file_groups(old); start += pq_group_rows(old, group++)) {
        b->edits[group] = (pq_edits){.rows = b->rows + next, .sources = b->sources + next, .values = &b->winners};
        for (; next < b->count && b->rows[next] < start + pq_group_rows(old, group); next++, b->edits[group].count++)
            b->rows[next] -= (uint32_t)start;
    }
    return PARKA_OK;
}

static parka_status patch_group(void *self, size_t index, row_group *out, parka_error *err) {
    const log_patcher *b = self;
    return row_group_merged(b->file, index, &b->edits[index], out, err);
}

/* Compressed bytes say little of long values that repeat. Any row group may get all of the logs' rows. */
static bool logged_rows_fit(const log_patcher *b) {
    const slice_blocks *blocks = &b->merge.blocks;
    uint64_t bytes = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        if (blocks->at[i].rows.block) bytes += log_data_decoded_bytes(blocks->at[i].rows.block);
    }
    for (size_t group = 0; group < pq_file_groups(b->file->old.parquet); group++) {
        if (!base_file_can_patch(b->file, group, bytes)) return false;
    }
    return true;
}

static parka_status patch_slice(log_patcher *b, const view_slice *slice, bool *out_patched, parka_error *err) {
    const read_context *context = &b->file->target->reader;
    slice_merge *m = &b->merge;
    if ((view_slice_bytes(slice) - slice->base->size) * DECODED_BYTES_PER_BYTE > read_room_bytes(context->env))
        return PARKA_OK;
    TRY(merge_begin(context, slice, NULL, m, err));
    if (m->num_shards > 1 || !logged_rows_fit(b)) return PARKA_OK;
    TRY(merge_decide(m, 0, err));
    size_t lost = m->base_rows.count;
    TRY(MEM_NEW(context->env->mem, b->rows, 2 * lost + 1, err));
    b->sources = b->rows + lost;
    if (list_edits(b) < m->shown.count) return PARKA_OK;
    TRY(gather_winners(b, err));
    merge_forget(m);
    *out_patched = true;
    TRY(divide_edits(b, err));
    return base_file_add_made(b->file, pq_file_groups(b->file->old.parquet), patch_group, b, err);
}

parka_status patch_from_logs(base_file *file, const view_slice *slice, bool *out_patched, parka_error *err) {
    log_patcher b = {.file = file};
    *out_patched = false;
    parka_status rc = patch_slice(&b, slice, out_patched, err);
    merge_close(&b.merge);
    col_clear(&b.winners);
    mem_free(b.rows);
    return rc;
}
