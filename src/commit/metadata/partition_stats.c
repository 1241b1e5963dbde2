#include "commit/metadata/partition_stats.h"

#include "metadata/records/stats_values.h"
#include "metadata/slice/search.h"

/* What the index has for a column of a partition: nothing, bounds of the column's type, or bounds of an older type. */
typedef enum { STORED_NONE, STORED_ALIKE, STORED_OTHER } stored_kind;

typedef struct {
    const mdt_columns *columns;
    const partition_summaries *written;
    uint8_t *stored; /* A stored_kind for each partition and column. */
} comparison;

static parka_status compare_stored(void *self, size_t row, mdt_values values, parka_error *err) {
    const comparison *compared = self;
    const mdt_stats *ours =
        &compared->written->at[row / compared->columns->count].columns[row % compared->columns->count];
    mdt_stats stored;
    parka_status rc = mdt_stats_fold(values, &stored, err);
    if (rc == PARKA_UNSUPPORTED || !stored.deleted)
        compared->stored[row] = !rc && mdt_stats_alike(&stored, ours) ? STORED_ALIKE : STORED_OTHER;
    return rc == PARKA_UNSUPPORTED ? PARKA_OK : rc;
}

static parka_status look_up(const mdt_snapshot *snapshot, comparison *compared, parka_error *err) {
    col_array keys;
    TRY(col_init(snapshot->a.mem, &keymap_strings, &keys, err));
    for (size_t i = 0; i < compared->written->count; i++) {
        for (size_t column = 0; column < compared->columns->count; column++) {
            mdt_stats_key(compared->columns->at[column].path, compared->written->at[i].partition, NULL, &keys.values);
            buf_put_le32(&keys.offsets, (uint32_t)keys.values.size);
        }
    }

    parka_status rc = col_commit_rows(&keys, compared->written->count * compared->columns->count, NULL, err);
    if (!rc) rc = mdt_find(snapshot, MDT_PARTITION_STATS, &keys, NULL, compare_stored, compared, err);
    col_clear(&keys);
    return rc;
}

static parka_status add_older_files(const read_context *context, const comparison *compared, size_t partition, arena *a,
                                    parka_error *err) {
    const partition_summary *summary = &compared->written->at[partition];
    const uint8_t *stored = compared->stored + partition * compared->columns->count;
    const char *path = summary->partition;
    tbl_view view;
    mdt_files files;
    partition_summaries older;
    TRY(view_load_listed(context->state, &(text_list){1, &path}, a, &view, err));
    TRY(mdt_files_of_view(&view, a, &files, err));
    TRY(column_stats_gather(context, compared->columns, &files, NULL, a, &older, err));

    for (size_t i = 0; i < compared->columns->count; i++) {
        if (stored[i] == STORED_ALIKE) continue;
        summary->columns[i].tight = stored[i] == STORED_OTHER;
        if (older.count) TRY(mdt_stats_widen(&summary->columns[i], &older.at->columns[i], NULL, err));
    }
    return PARKA_OK;
}

parka_status partition_stats_add_edits(const read_context *basis, const mdt_snapshot *snapshot,
                                       const mdt_columns *columns, const partition_summaries *written, arena *a,
                                       mdt_edits *edits, parka_error *err) {
    comparison compared = {columns, written, NULL};
    read_context now = *basis;
    now.state = snapshot->data;
    TRY(ARENA_NEW(a, compared.stored, written->count * columns->count + 1, err));
    TRY(look_up(snapshot, &compared, err));
    for (size_t i = 0; i < written->count; i++) {
        const uint8_t *stored = compared.stored + i * columns->count;
        if (memchr(stored, STORED_NONE, columns->count) || memchr(stored, STORED_OTHER, columns->count))
            TRY(add_older_files(&now, &compared, i, a, err));
    }
    return column_stats_add_summaries(columns, written, a->mem, edits, err);
}

bool partition_stats_are_overtaken(const tbl_state *state, const char *instant) {
    const tl_timeline *timeline = &state->timeline;
    for (size_t i = timeline->count; i && strcmp(timeline->at[i - 1].requested, instant) > 0; i--) {
        const tl_commit *later = timeline->at[i - 1].commit;
        if (later && !later->by_parka) return true;
    }
    return false;
}
