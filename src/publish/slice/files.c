#include "publish/slice/files.h"

#include <xxhash.h>

#include "publish/formats.h"
#include "publish/slice/add.h"
#include "publish/slice/describe.h"
#include "publish/slice/update.h"

static uint64_t hash_name(const view_file *file, uint64_t seed) {
    return XXH3_64bits_withSeed(file->name, strlen(file->name), seed);
}

uint64_t slice_files_hash(const view_slice *slice, size_t num_logs) {
    uint64_t hash = slice->base ? hash_name(slice->base, 0) : 0;
    for (size_t i = 0; i < num_logs; i++) hash = hash_name(slice->originals[i], hash);
    return hash;
}

static parka_status fill_from_base(void *base, side_writer *side, parka_error *err) {
    return side_copy_file(base, NULL, 0, side, err);
}

/* The last version's file for the same base file, or NULL. */
static const pub_file *find_published_base(const slice_files *job) {
    const pub_file *first = job->before && job->before->num_files ? job->before->files : NULL;
    return first && !job->describes_anew && text_equal(first->base_name, job->slice.base->name) ? first : NULL;
}

static parka_status add_base(const slice_files_context *context, slice_files *job, slice_reader *reader,
                             parka_error *err) {
    data_file *base = &reader->merge.base;
    const row_numbers *dead = &reader->base_rows;
    if (!base->parquet || !pq_file_rows(base->parquet)) return PARKA_OK;
    bool is_dead = dead->count == pq_file_rows(base->parquet);
    if (is_dead && !job->keeps_dead_base) return PARKA_OK;
    const pub_file *published = find_published_base(job);
    if (published) return slice_files_add(job, published, true, dead->at, dead->count, err);

    if (context->formats && data_file_column(base, schema_operation_column(base->context->schema)) != COL_ABSENT) {
        return err_set(err, PARKA_UNSUPPORTED, "%s has Flink's column _hoodie_operation, which a view cannot follow",
                       base->name);
    }
    pub_file file = {.key = store_join(&job->a, base->partition, base->name), .kind = PUB_BASE_FILE};
    if (!file.key) return err_memory(err);
    if (!context->formats || pub_file_fits(base, context->schema, context->formats)) {
        TRY(pub_file_describe(base, context->schema, &job->a, &file, &job->inexact_columns, err));
    } else {
        if (is_dead) return PARKA_OK;
        TRY(slice_files_write(context, job, fill_from_base, base, &file, err));
        file.kind = PUB_BASE_COPY;
    }
    file.base_name = base->name;
    return slice_files_add(job, &file, false, dead->at, dead->count, err);
}

static parka_status merge_whole_slice(const slice_files_context *context, slice_files *job, parka_error *err) {
    read_selection selection = {.columns = context->layout->columns};
    view_slice slice = job->slice;
    slice_reader reader;
    pub_file log_rows;
    parka_status rc;
    if (!context->formats) slice.num_logs = 0; /* A catalog alone needs only the partition values. */
    TRY(view_check_slice(context->view, &slice, err));
    TRY(slice_files_reserve(job, 2, err));

    TRY_DONE(slice_open(context->layout->context, &slice, &selection, NULL, &reader, err));
    TRY_DONE(add_base(context, job, &reader, err));
    if (reader.num_parts == reader.ranges.count) goto done;
    TRY_DONE(slice_files_write(context, job, side_fill_from_merge, &reader, &log_rows, err));
    rc = slice_files_add(job, &log_rows, false, NULL, 0, err);
done:
    slice_close(&reader);
    return rc;
}

static bool has_only_gained_logs(const slice_files *job) {
    const pub_file_group *before = job->before;
    return before && !job->describes_anew && !job->logs_may_have_changed &&
           before->num_logs < job->slice.num_originals &&
           before->slice_hash == slice_files_hash(&job->slice, before->num_logs);
}

/* A store without links leaves a format no other name for a file than its own. */
static bool is_base_exposed(const slice_files_context *context, const slice_files *job) {
    const pub_file *first = job->before && job->before->num_files ? job->before->files : NULL;
    bool has_links = context->layout->context->env->store->ops->link;
    PUB_FOR_EACH(id, context->formats) {
        const pub_format *format = pub_format_of(id);
        if (format->exposes && (!has_links || (first && format->exposes(first)))) return true;
    }
    return false;
}

parka_status slice_files_make(const slice_files_context *context, slice_files *job, parka_error *err) {
    bool is_done = false;
    job->keeps_dead_base = is_base_exposed(context, job);
    if (context->formats && has_only_gained_logs(job)) TRY(slice_files_update(context, job, &is_done, err));
    return is_done ? PARKA_OK : merge_whole_slice(context, job, err);
}
