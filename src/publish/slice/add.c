#include "publish/slice/add.h"

#include "publish/formats.h"
#include "publish/slice/dead_rows.h"
#include "publish/slice/describe.h"

parka_status slice_files_reserve(slice_files *job, size_t count, parka_error *err) {
    job->after.num_files = 0;
    TRY(ARENA_NEW(&job->a, job->after.files, count, err));
    return ARENA_NEW(&job->a, job->changes, count, err);
}

void slice_files_keep(slice_files *job, const pub_file *file) { job->after.files[job->after.num_files++] = *file; }

parka_status slice_files_add(slice_files *job, const pub_file *file, bool is_published, const uint32_t *dead,
                             size_t num_dead, parka_error *err) {
    uint64_t hash = dead_rows_hash(dead, num_dead);
    bool must_stay = job->keeps_dead_base && file->kind == PUB_BASE_FILE && file->num_rows;
    if (num_dead == file->num_rows && !must_stay) return PARKA_OK;
    slice_files_keep(job, file);
    if (is_published && file->num_dead == num_dead && file->dead.hash == hash) return PARKA_OK;

    pub_file *changed = &job->after.files[job->after.num_files - 1];
    uint32_t *kept;
    TRY(ARENA_NEW(&job->a, kept, num_dead + 1, err));
    if (num_dead) memcpy(kept, dead, num_dead * sizeof *dead);
    changed->num_dead = num_dead;
    changed->dead = (pub_dead_rows){.hash = hash};
    memset(changed->memos, 0, sizeof changed->memos);
    job->changes[job->after.num_files - 1] = (pub_change){.after = changed, .dead = kept};
    return PARKA_OK;
}

static parka_status describe_side_file(const slice_files_context *context, slice_files *job, pub_file *out,
                                       parka_error *err) {
    data_file file;
    parka_status rc = side_file_open(context->layout, out->key, &file, err);
    if (!rc) rc = pub_file_describe(&file, context->schema, &job->a, out, &job->inexact_columns, err);
    data_file_close(&file);
    return rc;
}

parka_status slice_files_write(const slice_files_context *context, slice_files *job, side_fill_fn *fill, void *source,
                               pub_file *out, parka_error *err) {
    const tbl_env *env = context->layout->context->env;
    *out = (pub_file){.key = pub_new_key(env, &job->a, PUB_ROWS_FOLDER, PUB_ROWS_SUFFIX), .kind = PUB_LOG_ROWS};
    if (!out->key) return err_memory(err);

    side_writer side;
    parka_status rc = side_writer_open(context->layout, out->key, &side, err);
    if (!rc) rc = fill(source, &side, err);
    if (!rc) rc = side_writer_finish(&side, err);
    side_writer_close(&side);
    return rc ? rc : describe_side_file(context, job, out, err);
}

parka_status side_fill_from_merge(void *reader, side_writer *side, parka_error *err) {
    const slice_reader *merged = reader;
    parka_status rc = PARKA_OK;
    for (size_t part = merged->ranges.count; !rc && part < merged->num_parts; part++) {
        col_array batch = {0};
        rc = slice_read_part(merged, part, &batch, err);
        if (!rc) rc = side_writer_add(side, &batch, err);
        col_clear(&batch);
    }
    return rc;
}

parka_status side_copy_range(const data_file *file, const row_range *range, const uint8_t *keep, side_writer *side,
                             parka_error *err) {
    const read_context *context = side->layout->context;
    size_t count = keep ? col_count_marked(keep, range->count) : range->count;
    col_array batch;
    if (!count) return PARKA_OK;
    parka_status rc = col_init_sparse(context->env->mem, &context->schema->full, count, &batch, err);
    if (!rc) rc = data_file_read(file, range, &side->layout->columns, count < range->count ? keep : NULL, &batch, err);
    if (!rc) rc = side_writer_add(side, &batch, err);
    col_clear(&batch);
    return rc;
}

static parka_status copy_live_rows(const data_file *file, const row_range *range, const uint32_t *dead, size_t num_dead,
                                   side_writer *side, parka_error *err) {
    uint64_t first = range->row_group_start + range->first;
    uint8_t *keep = mem_alloc(file->a.mem, range->count);
    if (!keep) return err_memory(err);
    memset(keep, 1, range->count);
    for (size_t i = rows_below(dead, num_dead, first); i < num_dead && dead[i] < first + range->count; i++)
        keep[dead[i] - first] = 0;

    parka_status rc = side_copy_range(file, range, keep, side, err);
    mem_free(keep);
    return rc;
}

parka_status side_copy_file(const data_file *file, const uint32_t *dead, size_t num_dead, side_writer *side,
                            parka_error *err) {
    for (row_range range = {0}; range.row_group < pq_file_groups(file->parquet); range.row_group++) {
        uint64_t rows = pq_row_group_rows(file->parquet, range.row_group);
        size_t batch_rows = data_file_batch_rows(file, range.row_group, &side->layout->columns);
        for (range.first = 0; range.first < rows; range.first += range.count) {
            range.count = MIN(batch_rows, rows - range.first);
            TRY(copy_live_rows(file, &range, dead, num_dead, side, err));
        }
        range.row_group_start += rows;
    }
    return PARKA_OK;
}
