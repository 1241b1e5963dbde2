#include "metadata/slice/fold.h"

#include "metadata/file_bounds.h"
#include "metadata/records/stats_values.h"
#include "metadata/slice/search.h"
#include "metadata/slice/sorted_keys.h"

typedef struct {
    const mdt_definition *index;
    hfile_writer *writer;
    mdt_entries entries;
    buf value;                   /* Of the row being written. */
    mdt_file_bounds file_bounds; /* For partition statistics. */
    int64_t rows;
} slice_fold;

static parka_status fold_stats(slice_fold *fold, span key, mdt_values values, parka_error *err) {
    mdt_index kind = fold->index->kind;
    mdt_stats stats;
    TRY(mdt_stats_fold(values, &stats, err));
    if (stats.deleted) return PARKA_OK;

    if (kind == MDT_PARTITION_STATS) TRY(mdt_file_bounds_narrow(&fold->file_bounds, key, &stats, err));
    if (kind == MDT_EXPRESSION) kind = mdt_expression_key_is_of_partition(key) ? MDT_PARTITION_STATS : MDT_COLUMN_STATS;
    mdt_stats_write(kind, &stats, &fold->value);
    return PARKA_OK;
}

/* Leaves the value empty if nothing remains of the key. */
static parka_status fold_values(slice_fold *fold, span key, mdt_values values, parka_error *err) {
    const mdt_value *newest = &values.at[values.count - 1];
    mdt_index kind = fold->index->kind;
    mdt_location location;
    mdt_bloom bloom;
    bool is_live;

    if (kind == MDT_FILES) {
        TRY(mdt_entries_read(values, &fold->entries, err));
        mdt_entries_write(span_is(key, MDT_PARTITIONS_KEY), fold->entries.at, fold->entries.count, &fold->value);
    } else if (kind == MDT_SECONDARY) {
        TRY(mdt_secondary_read(newest, &is_live, err));
        if (is_live) mdt_secondary_write(&fold->value);
    } else if (kind == MDT_BLOOM_FILTERS || fold->index->has_blooms) {
        TRY(mdt_bloom_read(newest, &bloom, err));
        if (!bloom.deleted) mdt_bloom_write(&bloom, &fold->value);
    } else if (kind != MDT_RECORD_INDEX) {
        TRY(fold_stats(fold, key, values, err));
    } else if (newest->as_ours) {
        buf_put_span(&fold->value, newest->bytes);
    } else {
        TRY(mdt_location_read(newest, &location, err));
        mdt_location_write(location.partition, location.file_id, location.instant_ms, &fold->value);
    }
    return buf_status(&fold->value, err);
}

static parka_status write_row(void *self, span key, mdt_values values, parka_error *err) {
    slice_fold *fold = self;
    fold->value.size = 0;
    TRY(fold_values(fold, key, values, err));
    fold->rows += fold->value.size > 0;
    return fold->value.size ? hfile_write_row(fold->writer, key, buf_span(&fold->value), err) : PARKA_OK;
}

parka_status mdt_fold_file_group(const mdt_snapshot *snapshot, const mdt_file_group *file_group, io_output *to,
                                 tl_write_stat *stat, parka_error *err) {
    const tbl_env *env = snapshot->data->env;
    slice_fold fold = {.index = file_group->index, .entries.mem = env->mem, .value.mem = env->mem};
    parka_status rc = mdt_hfile_start(env, to, true, &fold.writer, err);
    if (!rc && fold.index->kind == MDT_PARTITION_STATS) rc = mdt_file_bounds_load(snapshot, &fold.file_bounds, err);
    if (!rc) rc = mdt_scan(snapshot, file_group, write_row, &fold, err);
    if (!rc) rc = hfile_writer_finish(fold.writer, &stat->size, err);
    stat->num_writes = fold.rows;
    hfile_writer_free(fold.writer);
    mdt_file_bounds_clear(&fold.file_bounds);
    VEC_CLEAR(&fold.entries);
    buf_clear(&fold.value);
    return rc;
}
