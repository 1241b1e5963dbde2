#include "commit/metadata/record_index.h"

#include "commit/metadata/secondary_index.h"
#include "metadata/records/records.h"

typedef struct {
    const read_context *context;
    mdt_edits *locations; /* The record index's, or NULL. */
    size_t num_secondary;
    mdt_edits *secondary[MDT_MOST_NAMED];
    size_t columns[MDT_MOST_NAMED];
    row_change_sink sink;
} row_indexer;

static parka_status add_locations(const row_indexer *indexer, const keyed_rows *rows, const uint8_t *skipped,
                                  parka_error *err) {
    const view_slice *slice = rows->slice;
    buf value = {.mem = col_mem(&rows->keys)};
    int64_t instant_ms = 0;
    tl_time_to_epoch(text_or(slice->pending, view_slice_instant(slice)), indexer->context->state->config.zone,
                     &instant_ms);
    mdt_location_write(span_of_text(slice->group->partition), span_of_text(slice->group->file_id), instant_ms, &value);

    parka_status rc = mdt_edits_add_all(indexer->locations, slice->group->partition, &rows->keys, skipped, &value, err);
    buf_clear(&value);
    return rc;
}

/* Adds the keys that the file group gained, and deletes those that it lost. `marks` is zeroed. */
static parka_status locate(const row_indexer *indexer, const row_change *change, uint8_t *marks, parka_error *err) {
    const keyed_rows *before = change->before, *after = change->after;
    uint8_t *was_there = marks, *stays = marks + after->keys.length;
    for (size_t row = 0; before->keys.length && row < after->keys.length; row++) {
        if (change->old_row_of[row] != KEY_ABSENT) was_there[row] = stays[change->old_row_of[row]] = 1;
    }

    if (after->keys.length) TRY(add_locations(indexer, after, was_there, err));
    if (!before->keys.length) return PARKA_OK;
    return mdt_edits_add_all(indexer->locations, before->slice->group->partition, &before->keys, stays, NULL, err);
}

static parka_status take_change(void *self, const row_change *change, parka_error *err) {
    const row_indexer *indexer = self;
    uint8_t *marks;
    TRY(MEM_NEW(indexer->context->env->mem, marks, change->before->keys.length + change->after->keys.length + 1, err));
    parka_status rc = indexer->locations ? locate(indexer, change, marks, err) : PARKA_OK;
    mem_free(marks);

    for (size_t i = 0; !rc && i < indexer->num_secondary; i++)
        rc = secondary_index_add_change(indexer->context, change, indexer->secondary[i], err);
    return rc;
}

/* `out` must not move. */
static parka_status start(const read_context *context, const mdt_update_edits *edits, bool with_secondary,
                          row_indexer *out, parka_error *err) {
    *out = (row_indexer){context, edits->of[MDT_RECORD_INDEX],
                         .sink = {.columns.at = out->columns, .take = take_change, .self = out}};
    for (size_t i = MDT_FIRST_NAMED; with_secondary && i < MDT_MOST_INDEXES; i++) {
        if (!edits->of[i] || mdt_edits_index(edits->of[i])->kind != MDT_SECONDARY) continue;
        TRY(secondary_index_add_column(context->schema, mdt_edits_index(edits->of[i]), &out->sink.columns, err));
        out->secondary[out->num_secondary++] = edits->of[i];
    }
    out->sink.wants_updates = out->sink.columns.count;
    return PARKA_OK;
}

parka_status record_index_rows_of_commit(const read_context *basis, const char *instant, const tl_commit *commit,
                                         const mdt_update_edits *edits, parka_error *err) {
    row_indexer indexer;
    if (tl_operation_compacts(commit->operation)) return PARKA_OK;

    /* A secondary index does not say where a row is, so a clustering leaves it as it is. */
    TRY(start(basis, edits, commit->operation != OPERATION_CLUSTER, &indexer, err));
    if (!indexer.locations && !indexer.num_secondary) return PARKA_OK;
    return row_changes_of_commit(basis, instant, commit, &indexer.sink, err);
}

parka_status record_index_rows_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                         const mdt_update_edits *edits, parka_error *err) {
    row_indexer indexer;
    TRY(start(context, edits, true, &indexer, err));
    if (!indexer.locations && !indexer.num_secondary) return PARKA_OK;
    return row_changes_of_slices(context, slices, count, &indexer.sink, err);
}
