#include "commit/metadata/column_stats.h"

#include "metadata/records/stats_values.h"
#include "read/slice/log_blocks.h"

typedef struct {
    const read_context *context;
    const mdt_columns *columns;
    const mdt_files *files;
    mdt_edits *edits;
    partition_summary **summary_of; /* For each file. */
    pthread_mutex_t lock;           /* Of the summaries and their arena. */
    arena *a;
} stats_job;

typedef struct {
    const stats_job *job;
    arena a;
    mdt_stats *stats;        /* For each column. */
    bool *needs_rows;        /* For each column: the footer had no statistics for the row group in hand. */
    col_set columns_to_read; /* The top-level columns that hold those. */
    bool is_partial;         /* It is a log with a partial block. */
} file_stats;

static parka_status add_values(file_stats *gathered, size_t column, const col_array *values, parka_error *err) {
    mdt_stats found = mdt_stats_of_values(values, gathered->job->columns->typed);
    return mdt_stats_widen(&gathered->stats[column], &found, &gathered->a, err);
}

static parka_status add_footer(file_stats *gathered, const data_file *base, const row_range *range, size_t column,
                               parka_error *err) {
    const mdt_column *indexed = &gathered->job->columns->at[column];
    mdt_stats found = mdt_stats_empty(indexed->field, gathered->job->columns->typed);
    pq_zones zones = {0};
    bool is_member = col_is_nested(&gathered->job->context->schema->full.children[indexed->top]);
    parka_status rc = is_member ? PARKA_OK : data_file_zones(base, range->row_group, indexed->top, false, &zones, err);
    if (!rc && zones.count) {
        bool bounded = !col_is_null(&zones.min, 0) && !col_is_null(&zones.max, 0);
        found.num_values = (int64_t)range->count;
        found.num_nulls = zones.null_counts.at[0];
        if (bounded) mdt_stats_set_bounds(&found, &zones.min, 0, &zones.max, 0);
        gathered->needs_rows[column] = found.num_nulls < 0 || (!bounded && found.num_nulls < found.num_values);
        if (!gathered->needs_rows[column]) rc = mdt_stats_widen(&gathered->stats[column], &found, &gathered->a, err);
    }
    pq_zones_clear(&zones);
    return rc;
}

/* Adds the cursor's next rows of `row_group` to the statistics of the columns that need rows. If the rows are too
 * large, it shrinks the cursor instead. */
static parka_status add_batch(file_stats *gathered, const data_file *rows, const row_range *row_group,
                              batch_cursor *cursor, parka_error *err) {
    const read_context *context = gathered->job->context;
    const mdt_columns *columns = gathered->job->columns;
    row_range range = {row_group->row_group, row_group->row_group_start, cursor->rows_done,
                       batch_cursor_count(cursor, row_group->count)};
    if (rows->parquet)
        range.count = MIN(range.count, data_file_batch_rows(rows, range.row_group, &gathered->columns_to_read));

    data_file_budget budget = data_file_budget_new(context);
    col_array batch;
    parka_status rc = col_init_sparse(gathered->a.mem, &context->schema->full, range.count, &batch, err);
    if (!rc) rc = data_file_read_within(rows, &range, &gathered->columns_to_read, NULL, &budget, &batch, err);
    for (size_t i = 0; !rc && !budget.exceeded && i < columns->count; i++) {
        if (gathered->needs_rows[i]) rc = add_values(gathered, i, col_at_path(&batch, columns->at[i].path), err);
    }

    if (budget.exceeded) batch_cursor_shrink(cursor, range.count);
    else
        batch_cursor_advance(cursor, range.count, row_group->count, col_size_bytes(&batch),
                             read_batch_bytes(context->env));
    col_clear(&batch);
    return rc;
}

static parka_status add_rows(file_stats *gathered, const data_file *rows, const row_range *range, parka_error *err) {
    const mdt_columns *columns = gathered->job->columns;
    gathered->columns_to_read.count = 0;
    for (size_t i = 0; i < columns->count; i++) {
        gathered->needs_rows[i] = true;
        if (!rows->block) TRY(add_footer(gathered, rows, range, i, err));
        if (gathered->needs_rows[i]) col_set_add(&gathered->columns_to_read, columns->at[i].top);
    }
    for (batch_cursor cursor = {0}; gathered->columns_to_read.count && !cursor.part;)
        TRY(add_batch(gathered, rows, range, &cursor, err));
    return PARKA_OK;
}

static parka_status add_base(file_stats *gathered, const view_file *file, parka_error *err) {
    data_file base;
    parka_status rc = data_file_open_base(gathered->job->context, file, &base, err);
    for (row_range range = {0}; !rc && range.row_group < pq_file_groups(base.parquet); range.row_group++) {
        range.count = pq_row_group_rows(base.parquet, range.row_group);
        if (range.count) rc = add_rows(gathered, &base, &range, err);
        range.row_group_start += range.count;
    }
    data_file_close(&base);
    return rc;
}

static parka_status add_log(file_stats *gathered, const view_file *file, parka_error *err) {
    view_file alone = *file;
    const view_file *logs[] = {&alone};
    slice_blocks blocks;
    alone.is_compacted_log = true; /* Blocks that stand for others are to be read as they are. */
    parka_status rc = log_blocks_load(
        gathered->job->context, &(view_slice){.num_logs = 1, .logs = logs, .pending = gathered->job->files->pending},
        LOGS_FOR_ALL_ROWS, &blocks, err);
    for (size_t i = 0; !rc && i < blocks.count; i++) {
        const data_file *rows = &blocks.at[i].rows;
        gathered->is_partial |= blocks.at[i].partial;
        if (rows->block) rc = add_rows(gathered, rows, &(row_range){.count = log_data_rows(rows->block)}, err);
    }
    log_blocks_clear(&blocks);
    return rc;
}

/* `stats` is NULL to delete the rows, and `file` for those of the partition. */
static parka_status add_edits(const mdt_columns *columns, const char *partition, const char *file,
                              const mdt_stats *stats, mem_pool *mem, mdt_edits *edits, parka_error *err) {
    buf key = {.mem = mem}, value = key;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < columns->count; i++) {
        key.size = value.size = 0;
        mdt_stats_key(columns->at[i].path, partition, file, &key);
        if (stats) {
            mdt_stats named = stats[i];
            named.tight |= columns->replaces;
            named.file = span_of_text(text_or(file, partition));
            named.column = span_of_text(columns->at[i].path);
            mdt_stats_write(file ? MDT_COLUMN_STATS : MDT_PARTITION_STATS, &named, &value);
        }
        rc = mdt_edits_add(edits, &key, stats ? &value : NULL, err);
    }
    buf_clear(&key);
    buf_clear(&value);
    return rc;
}

static parka_status new_stats(const mdt_columns *columns, arena *a, mdt_stats **out, parka_error *err) {
    TRY(ARENA_NEW(a, *out, columns->count + 1, err));
    for (size_t i = 0; i < columns->count; i++) (*out)[i] = mdt_stats_empty(columns->at[i].field, columns->typed);
    return PARKA_OK;
}

static parka_status gather_file(void *self, size_t index, parka_error *err) {
    stats_job *job = self;
    const view_file *file = &job->files->at[index];
    file_stats gathered = {job, .a.mem = job->a->mem};
    parka_status rc;
    if (file->kind == FILE_CHANGES) return PARKA_OK;

    TRY_DONE(new_stats(job->columns, &gathered.a, &gathered.stats, err));
    TRY_DONE(ARENA_NEW(&gathered.a, gathered.needs_rows, job->columns->count + 1, err));
    TRY_DONE(col_set_init(&gathered.a, job->columns->count + 1, &gathered.columns_to_read, err));
    TRY_DONE(file->kind == FILE_BASE ? add_base(&gathered, file, err) : add_log(&gathered, file, err));

    /* Spark tests a whole filter against each file, and a partial log's rows have values from other files. */
    if (job->edits && !gathered.is_partial)
        TRY_DONE(add_edits(job->columns, file->partition, file->name, gathered.stats, gathered.a.mem, job->edits, err));
    pthread_mutex_lock(&job->lock);
    for (size_t i = 0; !rc && i < job->columns->count; i++)
        rc = mdt_stats_widen(&job->summary_of[index]->columns[i], &gathered.stats[i], job->a, err);
    pthread_mutex_unlock(&job->lock);
done:
    arena_clear(&gathered.a);
    return rc == PARKA_HISTORY_CLEANED && !job->files->pending ? PARKA_OK : rc;
}

parka_status column_stats_gather(const read_context *context, const mdt_columns *columns, const mdt_files *files,
                                 mdt_edits *edits, arena *a, partition_summaries *out, parka_error *err) {
    stats_job job = {.context = context, .columns = columns, .files = files, .edits = edits, .a = a};
    *out = (partition_summaries){0};
    TRY(ARENA_NEW(a, out->at, files->count + 1, err));
    TRY(ARENA_NEW(a, job.summary_of, files->count + 1, err));
    for (size_t i = 0; i < files->count;) {
        partition_summary *summary = &out->at[out->count++];
        summary->partition = files->at[i].partition;
        TRY(new_stats(columns, a, &summary->columns, err));
        for (size_t end = mdt_files_partition_end(files, i); i < end; i++) job.summary_of[i] = summary;
    }

    pthread_mutex_init(&job.lock, NULL);
    parka_status rc = pool_for(context->env->pool, files->count, gather_file, &job, err);
    pthread_mutex_destroy(&job.lock);
    return rc;
}

parka_status column_stats_add_summaries(const mdt_columns *columns, const partition_summaries *summaries, mem_pool *mem,
                                        mdt_edits *edits, parka_error *err) {
    for (const partition_summary *summary = summaries->at; summary < summaries->at + summaries->count; summary++)
        TRY(add_edits(columns, summary->partition, NULL, summary->columns, mem, edits, err));
    return PARKA_OK;
}

parka_status column_stats_delete(const mdt_columns *columns, const mdt_files *files, mem_pool *mem, mdt_edits *edits,
                                 parka_error *err) {
    for (const view_file *file = files->at; file < files->at + files->count; file++) {
        if (file->kind != FILE_CHANGES) TRY(add_edits(columns, file->partition, file->name, NULL, mem, edits, err));
    }
    return PARKA_OK;
}
