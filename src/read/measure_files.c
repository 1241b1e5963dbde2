#include "read/measure_files.h"

#include "column/cast/measure.h"
#include "read/slice/log_blocks.h"

/* For integers, the least and greatest value tell all that the values would. Sets `*done` if the footer has them. */
static parka_status measure_bounds(const data_file *base, size_t row_group, size_t column, col_field *field, bool *done,
                                   parka_error *err) {
    pq_zones zones = {0};
    const col_field *stored = &base->context->schema->full.children[column];
    parka_status rc = col_is_integer(stored) ? data_file_zones(base, row_group, column, false, &zones, err) : PARKA_OK;
    *done = !rc && zones.count && !col_is_null(&zones.min, 0) && !col_is_null(&zones.max, 0);
    if (*done) {
        col_measure(field, &zones.min);
        col_measure(field, &zones.max);
    }
    pq_zones_clear(&zones);
    return rc;
}

static parka_status measure_column(const data_file *rows, const row_range *whole, size_t column, col_field *field,
                                   parka_error *err) {
    const read_context *context = rows->context;
    const col_set only = {1, &column};
    bool done = data_file_column(rows, column) == COL_ABSENT;
    if (!done && rows->parquet) TRY(measure_bounds(rows, whole->row_group, column, field, &done, err));

    parka_status rc = PARKA_OK;
    for (row_range range = *whole; !rc && !done && range.first < whole->count; range.first += range.count) {
        col_array batch;
        range.count = whole->count - range.first;
        if (rows->parquet) range.count = MIN(range.count, data_file_batch_rows(rows, range.row_group, &only));
        rc = col_init_sparse(context->env->mem, &context->schema->full, range.count, &batch, err);
        if (!rc) rc = data_file_read(rows, &range, &only, NULL, &batch, err);
        if (!rc) col_measure(field, &batch.children[column]);
        col_clear(&batch);
    }
    return rc;
}

static parka_status measure_rows(const data_file *rows, const row_range *range, col_field *columns, parka_error *err) {
    for (size_t i = 0; i < rows->context->schema->user.num_children; i++) {
        col_field *field = &columns->children[i];
        if (col_wants_measuring(field)) TRY(measure_column(rows, range, META_COUNT + i, field, err));
    }
    return PARKA_OK;
}

static parka_status measure_base(const read_context *context, const view_file *file, col_field *columns,
                                 parka_error *err) {
    data_file base;
    parka_status rc = data_file_open_base(context, file, &base, err);
    for (row_range range = {0}; !rc && range.row_group < pq_file_groups(base.parquet); range.row_group++) {
        range.count = pq_row_group_rows(base.parquet, range.row_group);
        rc = measure_rows(&base, &range, columns, err);
        range.row_group_start += range.count;
    }
    data_file_close(&base);
    return rc;
}

static parka_status measure_log(const read_context *context, const view_file *file, col_field *columns,
                                parka_error *err) {
    view_file alone = *file;
    alone.is_compacted_log = true; /* Its blocks are read as they are, whatever others they stand for. */
    const view_file *logs[] = {&alone};
    slice_blocks blocks;
    parka_status rc =
        log_blocks_load(context, &(view_slice){.num_logs = 1, .logs = logs}, LOGS_FOR_ALL_ROWS, &blocks, err);
    for (size_t i = 0; !rc && i < blocks.count; i++) {
        const data_file *rows = &blocks.at[i].rows;
        if (rows->block) rc = measure_rows(rows, &(row_range){.count = log_data_rows(rows->block)}, columns, err);
    }
    log_blocks_clear(&blocks);
    return rc;
}

parka_status measure_files(const read_context *context, const tbl_view *view, col_field *columns, parka_error *err) {
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        for (const view_file *file = file_group->bases; file < file_group->logs + file_group->num_logs; file++) {
            if (file->missing || !file->size) continue;
            parka_status rc = (file->kind == FILE_BASE ? measure_base : measure_log)(context, file, columns, err);

            /* Two failures do no harm. No query can read a file that was cleaned, and if the file was live, its
             * successor conflicts with this write. A replaced file group may date from before the schema was
             * replaced, and so have an unrelated column of the same name. */
            bool is_replaced = file_group->replaced_by && rc == PARKA_CORRUPT;
            if (rc != PARKA_HISTORY_CLEANED && !is_replaced) TRY(rc);
        }
    }
    col_end_measuring(columns);
    return PARKA_OK;
}
