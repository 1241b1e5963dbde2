/* Compares what the metadata table says of each live file with the file. Bounds and filters may let too much through,
 * and a file may have none, since it is then read. They must not rule out a value that it has. */
#include <stdio.h>

#include "commit/metadata/column_stats.h"
#include "commit/metadata/file_indexes.h"
#include "health/verify_metadata.h"
#include "index/bloom_read.h"
#include "metadata/records/stats_values.h"
#include "metadata/slice/search.h"
#include "table/config/features.h"
#include "util/encoding/base64.h"

#define SLICES_AT_ONCE 64 /* Each search opens the index anew. */

/* Statistics that a record has to cover. */
typedef struct {
    const view_file *file;
    const col_field
        *field; /* Of a column, whose bounds Spark may have got wrong in known ways. NULL for an expression. */
    mdt_stats actual;
} wanted_bounds;

/* Some files, which are checked against one index after another. */
typedef struct {
    verify_job *job;
    const mdt_snapshot *snapshot;
    const mdt_columns *columns;
    const mdt_file_groups *groups; /* The index in hand. */
    mdt_files files;
    arena a;

    col_array keys;            /* To be looked up. */
    VEC(wanted_bounds) wanted; /* For each key of statistics. */
    bool *is_wrong;            /* For each file. */
} file_check;

static parka_status end_key(file_check *c, parka_error *err) {
    buf_put_le32(&c->keys.offsets, (uint32_t)c->keys.values.size);
    return col_commit_rows(&c->keys, 1, NULL, err);
}

/* ---- Statistics ---- */

/* The key has just been appended. */
static parka_status want_bounds(file_check *c, wanted_bounds wanted, parka_error *err) {
    VEC_PUSH(&c->wanted, wanted);
    TRY(VEC_STATUS(&c->wanted, err));
    return end_key(c, err);
}

static parka_status compare_bounds(void *self, size_t row, mdt_values values, parka_error *err) {
    const file_check *c = self;
    const wanted_bounds *wanted = &c->wanted.at[row];
    mdt_stats stored;
    parka_status rc = mdt_stats_fold(values, &stored, err);
    if (rc) return rc == PARKA_UNSUPPORTED ? PARKA_OK : rc; /* They mix types, so no query goes by them. */

    if (!wanted->field || mdt_stats_can_be_checked(&stored, wanted->field))
        c->is_wrong[wanted->file - c->files.at] |= mdt_stats_fall_short(&stored, &wanted->actual);
    return PARKA_OK;
}

static parka_status want_columns(file_check *c, view_file *file, parka_error *err) {
    bool of_partition = c->groups->index->kind == MDT_PARTITION_STATS;
    partition_summaries actual;
    TRY(column_stats_gather(&c->job->context, c->columns, &(mdt_files){1, file, NULL}, NULL, &c->a, &actual, err));
    for (size_t i = 0; i < c->columns->count; i++) {
        const mdt_column *column = &c->columns->at[i];
        bool is_merged_away = of_partition && (column->field->kind == COL_STRING || column->field->kind == COL_FLOAT ||
                                               column->field->kind == COL_DOUBLE);
        if (!column->defined || is_merged_away) continue; /* A partition's bounds no longer show who made them. */

        mdt_stats_key(column->path, file->partition, of_partition ? NULL : file->name, &c->keys.values);
        TRY(want_bounds(c, (wanted_bounds){file, column->field, actual.at->columns[i]}, err));
    }
    return PARKA_OK;
}

static parka_status want_expression(file_check *c, const view_file *file, parka_error *err) {
    const mdt_definition *index = c->groups->index;
    wanted_bounds wanted = {.file = file};
    bool is_exact;
    TRY(expression_stats_of_file(&c->job->context, index, file, NULL, &c->a, &wanted.actual, &is_exact, err));
    if (!is_exact) return PARKA_OK;

    mdt_stats_key(index->column, file->partition, file->name, &c->keys.values);
    TRY(want_bounds(c, wanted, err));
    mdt_expression_partition_key(index->column, file->partition, &c->keys.values);
    return want_bounds(c, wanted, err);
}

static parka_status check_bounds(file_check *c, parka_error *err) {
    VEC_RESET(&c->wanted);
    for (view_file *file = c->files.at; file < c->files.at + c->files.count; file++)
        TRY(c->groups->index->kind == MDT_EXPRESSION ? want_expression(c, file, err) : want_columns(c, file, err));
    return mdt_find_in(c->snapshot, c->groups, &c->keys, NULL, compare_bounds, c, err);
}

/* ---- Bloom filters ---- */

typedef struct {
    span type;
    buf bytes;
    bool holds_all;
} filter_check;

static parka_status ask_filter(void *self, const col_array *values, parka_error *err) {
    filter_check *filter = self;
    col_array texts = {0};
    parka_status rc = expression_bloom_texts(values, &texts, err);
    for (size_t row = 0; !rc && filter->holds_all && row < texts.length; row++)
        filter->holds_all = bloom_decoded_may_hold(filter->type, buf_span(&filter->bytes), col_bytes_at(&texts, row));
    col_clear(&texts);
    return rc;
}

static parka_status check_expression_filter(const file_check *c, const view_file *file, const mdt_bloom *stored,
                                            bool *out_is_right, parka_error *err) {
    filter_check filter = {stored->type, .bytes.mem = c->a.mem};
    bool is_exact;
    filter.holds_all = base64_decode(&filter.bytes, stored->text);
    parka_status rc = buf_status(&filter.bytes, err);
    if (!rc && expression_has_bloom_texts(c->job->context.schema, c->groups->index))
        rc = expression_values_visit(&c->job->context, c->groups->index, file, NULL, ask_filter, &filter, &is_exact,
                                     err);
    *out_is_right = filter.holds_all;
    buf_clear(&filter.bytes);
    return rc;
}

static parka_status check_key_filter(const file_check *c, const view_file *file, span stored, bool *out_is_right,
                                     parka_error *err) {
    buf type = {.mem = c->a.mem}, text = type;
    parka_status rc = file_indexes_read_bloom(&c->job->context, file, &type, &text, err);
    *out_is_right = span_equal(stored, buf_span(&text));
    buf_clear(&type);
    buf_clear(&text);
    return rc;
}

static parka_status compare_filter(void *self, size_t row, mdt_values values, parka_error *err) {
    const file_check *c = self;
    const view_file *file = &c->files.at[row];
    mdt_bloom stored;
    bool is_right;
    TRY(mdt_bloom_read(&values.at[values.count - 1], &stored, err));
    if (stored.deleted || file->kind != FILE_BASE) return PARKA_OK;

    TRY(c->groups->index->has_blooms ? check_expression_filter(c, file, &stored, &is_right, err)
                                     : check_key_filter(c, file, stored.text, &is_right, err));
    c->is_wrong[row] = !is_right;
    return PARKA_OK;
}

/* Spark's upsert fails on a file whose filter `bloom_filters` lacks, so there a file is wrong until it is found. */
static parka_status check_filters(file_check *c, parka_error *err) {
    for (size_t i = 0; i < c->files.count; i++) {
        const view_file *file = &c->files.at[i];
        bool has_none = true;
        mdt_bloom_key(file->partition, file->name, &c->keys.values);
        TRY(end_key(c, err));
        if (file->kind == FILE_BASE && !c->groups->index->has_blooms)
            TRY(check_key_filter(c, file, (span){0}, &has_none, err));
        c->is_wrong[i] = !has_none;
    }
    return mdt_find_in(c->snapshot, c->groups, &c->keys, NULL, compare_filter, c, err);
}

/* ---- The files ---- */

/* Statistics go by a column's name, which under schema-on-read may have been another's. Two of Spark's commits that
 * overtake each other may leave a partition's bounds too narrow, which queries allow for. */
static bool is_checked(const file_check *c) {
    switch (c->groups->index->kind) {
    case MDT_PARTITION_STATS:
        return !c->job->context.schema->history && mdt_partition_stats_are_in_order(c->job->state);
    case MDT_COLUMN_STATS: return !c->job->context.schema->history;
    case MDT_BLOOM_FILTERS:
    case MDT_EXPRESSION: return true;
    default: return false;
    }
}

static parka_status check_index(file_check *c, parka_error *err) {
    const mdt_definition *index = c->groups->index;
    char problem[sizeof err->message];
    col_reset(&c->keys);
    memset(c->is_wrong, 0, c->files.count * sizeof *c->is_wrong);
    TRY(index->kind == MDT_BLOOM_FILTERS || index->has_blooms ? check_filters(c, err) : check_bounds(c, err));

    (void)snprintf(problem, sizeof problem, "the index %s leaves out some of its values", index->name);
    for (size_t i = 0; i < c->files.count; i++) {
        const view_file *file = &c->files.at[i];
        if (c->is_wrong[i])
            TRY(verify_add_finding(c->job, METADATA_DIFFERS, file->partition, file->name, problem, err));
    }
    return PARKA_OK;
}

static parka_status list_files(file_check *c, size_t first, parka_error *err) {
    const view_slice *slices = c->job->live + first,
                     *end = c->job->live + MIN(first + SLICES_AT_ONCE, c->job->view.count);
    size_t count = 1;
    for (const view_slice *slice = slices; slice < end; slice++) count += 1 + slice->num_logs;
    TRY(ARENA_NEW(&c->a, c->files.at, count, err));
    TRY(ARENA_NEW(&c->a, c->is_wrong, count, err));

    /* Before version 8 a log grows, and holds blocks that were rolled back. */
    for (const view_slice *slice = slices; slice < end; slice++) {
        if (slice->base) c->files.at[c->files.count++] = *slice->base;
        for (size_t i = 0; !tbl_logs_name_slices(&c->job->state->config) && i < slice->num_logs; i++)
            c->files.at[c->files.count++] = *slice->logs[i];
    }
    return PARKA_OK;
}

static parka_status check_slices(void *self, size_t round, parka_error *err) {
    file_check c = *(const file_check *)self;
    parka_status rc;
    TRY_DONE(progress_poll(&c.job->progress, err));
    TRY_DONE(list_files(&c, round * SLICES_AT_ONCE, err));
    TRY_DONE(col_init(c.a.mem, &keymap_strings, &c.keys, err));
    for (c.groups = c.snapshot->groups; c.groups < c.snapshot->groups + c.snapshot->num_indexes; c.groups++) {
        if (c.groups->count && is_checked(&c)) TRY_DONE(check_index(&c, err));
    }

done:
    col_clear(&c.keys);
    VEC_CLEAR(&c.wanted);
    arena_clear(&c.a);
    return rc;
}

parka_status verify_file_indexes(verify_job *job, const mdt_snapshot *snapshot, parka_error *err) {
    mem_pool *mem = job->a.mem;
    mdt_columns columns = {0};
    if (snapshot->groups[MDT_COLUMN_STATS].count)
        TRY(mdt_columns_load(job->state, job->context.schema, &job->a, &columns, err));

    file_check blank = {job, snapshot, &columns, .a.mem = mem, .wanted.mem = mem};
    return pool_for(job->state->env->pool, (job->view.count + SLICES_AT_ONCE - 1) / SLICES_AT_ONCE, check_slices,
                    &blank, err);
}
