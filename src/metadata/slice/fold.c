#include "metadata/slice/fold.h"

#include "metadata/file_bounds.h"
#include "metadata/records/stats_values.h"
#include "metadata/slice/search.h"
#include "metadata/slice/sorted_keys.h"

typedef struct {
    mdt_index index;
    hfile_writer *writer;
    buf entries, value;
    mdt_file_bounds file_bounds; /* For partition statistics. */
    int64_t rows;
} folder;

/* Leaves the value empty if nothing remains of the key. */
static parka_status fold_values(folder *f, span key, mdt_values values, parka_error *err) {
    const mdt_value *newest = &values.at[values.count - 1];
    mdt_location location;
    mdt_stats stats;
    if (f->index == MDT_FILES) {
        TRY(mdt_entries_read(values, &f->entries, err));
        mdt_entries_write(span_is(key, MDT_PARTITIONS_KEY), BUF_ITEMS(&f->entries, mdt_entry),
                          BUF_COUNT(&f->entries, mdt_entry), &f->value);
    } else if (f->index != MDT_RECORD_INDEX) {
        TRY(mdt_stats_fold(values, &stats, err));
        if (!stats.deleted && f->index == MDT_PARTITION_STATS)
            TRY(mdt_file_bounds_narrow(&f->file_bounds, key, &stats, err));
        if (!stats.deleted) mdt_stats_write(f->index, &stats, &f->value);
    } else if (newest->as_ours) {
        buf_put_span(&f->value, newest->bytes);
    } else {
        TRY(mdt_location_read(newest, &location, err));
        mdt_location_write(location.partition, location.file_id, location.instant_ms, &f->value);
    }
    return buf_status(&f->value, err);
}

static parka_status write_row(void *self, span key, mdt_values values, parka_error *err) {
    folder *f = self;
    f->value.size = 0;
    TRY(fold_values(f, key, values, err));
    f->rows += f->value.size > 0;
    return f->value.size ? hfile_write_row(f->writer, key, buf_span(&f->value), err) : PARKA_OK;
}

parka_status mdt_fold_group(const mdt_snapshot *snapshot, const mdt_group *group, io_output *to, tl_write_stat *stat,
                            parka_error *err) {
    const tbl_env *env = snapshot->data->env;
    folder f = {.index = group->index, .entries.mem = env->mem, .value.mem = env->mem};
    parka_status rc = mdt_hfile_start(env, to, true, &f.writer, err);
    if (!rc && f.index == MDT_PARTITION_STATS) rc = mdt_file_bounds_load(snapshot, &f.file_bounds, err);
    if (!rc) rc = mdt_scan(snapshot, group, write_row, &f, err);
    if (!rc) rc = hfile_writer_finish(f.writer, &stat->size, err);
    stat->num_writes = f.rows;
    hfile_writer_free(f.writer);
    mdt_file_bounds_clear(&f.file_bounds);
    buf_clear(&f.entries);
    buf_clear(&f.value);
    return rc;
}
