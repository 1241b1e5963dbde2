#include "read/slice/data_file.h"

#include <strings.h>

#include "column/cast/cast.h"
#include "column/cast/misfits.h"
#include "table/keygen/partition_path.h"

#define BATCH_ROWS ((size_t)192 << 10)

parka_status data_file_add_context(const read_context *context, const char *partition, const char *name,
                                   parka_status rc, parka_error *err) {
    if (!rc || rc == PARKA_NO_MEMORY || rc == PARKA_IO) return rc;
    if (rc == PARKA_BAD_INPUT || rc == PARKA_SCHEMA_MISMATCH) rc = PARKA_CORRUPT;
    return err_wrap(err, rc, "%s/%s%s%s", context->env->store->uri, partition, *partition ? "/" : "", name);
}

parka_status data_file_open_input(const read_context *context, const char *partition, const char *name, io_input **out,
                                  parka_error *err) {
    store *s = context->env->store;
    arena a = {.mem = context->env->mem};
    const char *key = store_join(&a, partition, name);
    parka_status rc = key ? s->ops->open(s, key, out, err) : err_memory(err);
    arena_clear(&a);
    return rc == PARKA_NOT_FOUND ? err_wrap(err, PARKA_HISTORY_CLEANED, "a file that the query needs was cleaned") : rc;
}

parka_status data_file_init(const read_context *context, const view_file *file, const char *instant, data_file *out,
                            parka_error *err) {
    *out =
        (data_file){.context = context, .a.mem = context->env->mem, .partition = file->partition, .name = file->name};
    return schema_as_written(context->schema, instant, &out->a, &out->written, err);
}

parka_status data_file_open_base(const read_context *context, const view_file *file, data_file *out, parka_error *err) {
    TRY(data_file_init(context, file, file->instant, out, err));
    TRY(data_file_open_input(context, file->partition, file->name, &out->input, err));
    parka_status rc = pq_file_open(context->env->mem, out->input, &out->parquet, err);
    if (!rc && pq_file_rows(out->parquet) > LIMIT_FILE_ROWS)
        rc = limit_refuse(err, "the base file", LIMIT_FILE_ROWS, "rows");
    if (!rc) out->own = pq_file_schema(out->parquet);
    READ_COUNT(context, base_files, 1);
    return data_file_add_context(context, out->partition, out->name, rc, err);
}

parka_status data_file_open_block(const read_context *context, const view_file *file, const log_block *block,
                                  const char *instant, data_file *out, parka_error *err) {
    TRY(data_file_init(context, file, instant, out, err));
    parka_status rc = log_data_open(context->env->mem, block, &out->block, err);
    if (!rc) out->own = log_data_schema(out->block);
    return data_file_add_context(context, out->partition, out->name, rc, err);
}

void data_file_close(data_file *rows) {
    pq_file_free(rows->parquet);
    log_data_free(rows->block);
    io_close(rows->input);
    arena_clear(&rows->a);
    *rows = (data_file){0};
}

/* Which partition field the column is, if the table leaves those out of its files; else COL_ABSENT. */
static size_t dropped_field(const data_file *rows, size_t column) {
    const tbl_config *config = &rows->context->state->config;
    for (size_t i = 0; config->drops_partition_columns && i < config->partition_fields.count; i++) {
        if (!strcasecmp(config->partition_fields.at[i], rows->context->schema->full.children[column].name)) return i;
    }
    return COL_ABSENT;
}

size_t data_file_column(const data_file *rows, size_t column) {
    /* Spark's upsert of a merge-on-read table stores dropped columns anyway, but with nulls in the rows that it
     * carries over. */
    if (dropped_field(rows, column) != COL_ABSENT) return COL_ABSENT;
    return col_matching_member(rows->written, column, rows->own);
}

static parka_status fill_from_path(const data_file *rows, size_t field, size_t count, col_array *out,
                                   parka_error *err) {
    bool known;
    TRY(partition_value(&rows->context->state->config, rows->partition, field, out, &known, err));
    if (!known)
        return err_set(err, PARKA_UNSUPPORTED,
                       "the partition column '%s' was dropped, and the path does not give its value", out->field->name);
    col_array one = col_move(out);
    parka_status rc = col_init(col_mem(&one), one.field, out, err);
    if (!rc)
        rc = one.null_count ? col_append_nulls(out, count, err)
                            : col_append_repeated(out, col_value_at(&one, 0), count, err);
    col_clear(&one);
    return rc;
}

static parka_status fill_absent(const data_file *rows, size_t column, size_t count, col_array *out, parka_error *err) {
    size_t field = dropped_field(rows, column);
    TRY(col_init(rows->a.mem, &rows->context->schema->full.children[column], out, err));
    return field == COL_ABSENT ? col_append_nulls(out, count, err) : fill_from_path(rows, field, count, out, err);
}

static bool may_be_retyped(const read_context *context) {
    const tl_timeline *timeline = &context->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && instant->commit->replaced.count && !instant->commit->moves_rows_only) return true;
    }
    return context->schema->history;
}

parka_status data_file_cast(const read_context *context, col_array *array, const col_field *to, parka_error *err) {
    if (context->nulls_misfits) TRY(col_null_misfits(array, to, err));
    parka_status rc = col_cast(array, to, COL_CAST_STORED, NULL, err);

    /* An erasure removes a file that it cannot search, as it does a damaged one. */
    bool is_misfit = rc == PARKA_BAD_INPUT || (rc == PARKA_SCHEMA_MISMATCH && !context->nulls_misfits);
    if (!is_misfit || !may_be_retyped(context)) return rc;
    return err_wrap(err, PARKA_UNSUPPORTED,
                    "a value from before a change of type can be read only by a query that ends before that change");
}

static parka_status cast_to_table_type(const data_file *rows, size_t column, col_array *array, parka_error *err) {
    TRY(data_file_cast(rows->context, array, &rows->written->children[column], err));
    col_relabel(array, &rows->context->schema->full.children[column]);
    return PARKA_OK;
}

static parka_status read_parquet(const data_file *rows, const row_range *range, size_t own, const uint8_t *keep,
                                 size_t num_kept, data_file_budget *budget, col_array *out, parka_error *err) {
    size_t batch_bytes = read_batch_bytes(rows->context->env);
    size_t allowance = budget ? pq_batch_allowance(rows->parquet, range->row_group, own, num_kept, batch_bytes) : 0;
    size_t most_bytes = budget && num_kept > 1 ? allowance + budget->spare_bytes : SIZE_MAX;
    pq_column *reader;
    bool fits = true;

    TRY(col_init(rows->a.mem, &rows->own->children[own], out, err));
    TRY(pq_column_open(rows->parquet, range->row_group, own, &reader, err));
    parka_status rc = range->first ? pq_column_skip(reader, range->first, err) : PARKA_OK;
    if (!rc) rc = pq_column_read_within(reader, range->count, keep, most_bytes, out, &fits, err);
    pq_column_free(reader);
    if (rc || !budget) return rc;

    size_t excess = MAX(col_size_bytes(out), allowance) - allowance;
    budget->spare_bytes -= MIN(excess, budget->spare_bytes);
    budget->exceeded = !fits;
    return PARKA_OK;
}

/* Announces the pages that read_base is about to read. */
static parka_status prefetch_pages(const data_file *rows, const row_range *range, const col_set *columns,
                                   const uint8_t *keep, const col_array *sparse, io_prefetched **out,
                                   parka_error *err) {
    size_t *own, count = 0;
    TRY(MEM_NEW(rows->a.mem, own, columns->count + 1, err));
    for (size_t i = 0; i < columns->count; i++) {
        own[count] = data_file_column(rows, columns->at[i]);
        count += own[count] != COL_ABSENT && !sparse->children[columns->at[i]].field;
    }
    parka_status rc =
        pq_file_prefetch(rows->parquet, range->row_group, own, count, range->first, range->count, keep, out, err);
    mem_free(own);
    return rc;
}

static parka_status read_base(const data_file *rows, const row_range *range, const col_set *columns,
                              const uint8_t *keep, data_file_budget *budget, col_array *sparse, parka_error *err) {
    io_prefetched *pages = NULL;
    parka_status rc =
        rows->input->prefetch ? prefetch_pages(rows, range, columns, keep, sparse, &pages, err) : PARKA_OK;
    for (size_t i = 0; !rc && i < columns->count; i++) {
        size_t column = columns->at[i], own = data_file_column(rows, column);
        if (sparse->children[column].field || own == COL_ABSENT) continue;
        rc = read_parquet(rows, range, own, keep, sparse->length, budget, &sparse->children[column], err);
        if (budget && budget->exceeded) break;
        if (!rc) rc = cast_to_table_type(rows, column, &sparse->children[column], err);
    }
    io_release(pages);
    return rc;
}

/* Avro is decoded row by row, so all columns are asked for at once. */
static parka_status read_block(const data_file *rows, const col_set *columns, const uint8_t *keep, col_array *sparse,
                               parka_error *err) {
    size_t *own = NULL, count = 0;
    col_array *arrays = NULL;
    parka_status rc;

    TRY_DONE(MEM_NEW(rows->a.mem, own, 2 * columns->count + 1, err));
    TRY_DONE(MEM_NEW(rows->a.mem, arrays, columns->count + 1, err));
    size_t *wanted = own + columns->count;
    for (size_t i = 0; i < columns->count; i++) {
        wanted[count] = columns->at[i];
        own[count] = data_file_column(rows, columns->at[i]);
        count += own[count] != COL_ABSENT && !sparse->children[columns->at[i]].field;
    }

    if (count) TRY_DONE(log_data_read(rows->block, own, count, keep, arrays, err));
    for (size_t i = 0; i < count; i++) {
        TRY_DONE(cast_to_table_type(rows, wanted[i], &arrays[i], err));
        sparse->children[wanted[i]] = col_move(&arrays[i]);
    }

done:
    for (size_t i = 0; i < count; i++) col_clear(&arrays[i]);
    mem_free(arrays);
    mem_free(own);
    return rc;
}

parka_status data_file_read_within(const data_file *rows, const row_range *range, const col_set *columns,
                                   const uint8_t *keep, data_file_budget *budget, col_array *sparse, parka_error *err) {
    parka_status rc = rows->block ? read_block(rows, columns, keep, sparse, err)
                                  : read_base(rows, range, columns, keep, budget, sparse, err);
    for (size_t i = 0; !rc && i < columns->count; i++) {
        col_array *array = &sparse->children[columns->at[i]];
        if (!array->field) rc = fill_absent(rows, columns->at[i], sparse->length, array, err);
    }
    return data_file_add_context(rows->context, rows->partition, rows->name, rc, err);
}

parka_status data_file_read(const data_file *rows, const row_range *range, const col_set *columns, const uint8_t *keep,
                            col_array *sparse, parka_error *err) {
    return data_file_read_within(rows, range, columns, keep, NULL, sparse, err);
}

size_t data_file_batch_rows(const data_file *base, size_t row_group, const col_set *columns) {
    uint64_t rows = MAX(pq_row_group_rows(base->parquet, row_group), 1);
    uint64_t bytes = 0;
    for (size_t i = 0; i < columns->count; i++) {
        size_t own = data_file_column(base, columns->at[i]);
        if (own != COL_ABSENT) bytes += pq_column_decoded_bytes(base->parquet, row_group, own);
    }
    uint64_t batches = MAX(bytes / read_batch_bytes(base->context->env), (rows - 1) / BATCH_ROWS) + 1;
    return (size_t)((rows + batches - 1) / batches);
}

parka_status data_file_zones(const data_file *rows, size_t row_group, size_t column, bool pages, pq_zones *out,
                             parka_error *err) {
    size_t own = data_file_column(rows, column);
    *out = (pq_zones){0};
    if (own == COL_ABSENT || !col_same_type(&rows->own->children[own], &rows->written->children[column]))
        return PARKA_OK;
    return data_file_add_context(rows->context, rows->partition, rows->name,
                                 pq_column_zones(rows->parquet, row_group, own, pages, out, err), err);
}

void data_file_unmark_equal(const col_array *column, const char *value, uint8_t *keep) {
    if (!column || !column->field || !col_is_bytes(column->field)) return;
    for (size_t row = 0; row < column->length; row++) keep[row] &= !span_is(col_bytes_at(column, row), value);
}

void data_file_unmark_retracted(const tbl_schema *schema, const col_array *sparse, uint8_t *keep) {
    const col_array *operation = &sparse->children[schema_operation_column(schema)];
    data_file_unmark_equal(operation, "D", keep);
    data_file_unmark_equal(operation, "-U", keep);
}
