#include "read/split_reader.h"

#include "read/slice/shards.h"

#define CHANGES_PER_PART ((size_t)64 << 10)

static size_t count_changes(const change_set *set) { return set->changes.count; }

static parka_status fill_repeated(col_array *batch, size_t column, span value, parka_error *err) {
    TRY(col_init(col_mem(batch), &batch->field->children[column], &batch->children[column], err));
    return col_append_repeated(&batch->children[column], value, batch->length, err);
}

static parka_status fill_nulls(col_array *batch, size_t column, parka_error *err) {
    TRY(col_init(col_mem(batch), &batch->field->children[column], &batch->children[column], err));
    return col_append_nulls(&batch->children[column], batch->length, err);
}

/* Makes a wide batch of a query other than CDC. The row of a `removed` key has nulls outside the key and partition
 * columns. */
static parka_status make_rows(const read_plan *plan, col_array *sparse, bool removed, col_array *wide,
                              parka_error *err) {
    const col_set *columns = &plan->selection.columns;
    for (size_t i = 0; removed && i < columns->count; i++) {
        if (col_set_has(&plan->shape.removed, columns->at[i])) continue;
        col_clear(&sparse->children[columns->at[i]]);
        TRY(fill_nulls(sparse, columns->at[i], err));
    }
    TRY(col_project(sparse, columns, &plan->shape.wide, wide, err));
    uint8_t flag = removed;
    return plan->query.deletes ? fill_repeated(wide, columns->count, (span){&flag, 1}, err) : PARKA_OK;
}

static parka_status start_changes(const split_reader *reader, size_t count, col_array *wide, parka_error *err) {
    TRY(col_init_sparse(reader->plan->a.mem, &reader->plan->shape.wide, count, wide, err));
    return fill_repeated(wide, CDC_TIME, span_of_text(reader->split->instant), err);
}

/* Every row of `sparse` is an insert, or every row a delete. */
static parka_status make_one_sided(const split_reader *reader, col_array *sparse, col_array *wide, parka_error *err) {
    bool inserted = reader->split->kind == SPLIT_INSERTED;
    size_t side = inserted ? CDC_AFTER_IMAGE : CDC_BEFORE_IMAGE;
    TRY(start_changes(reader, sparse->length, wide, err));
    TRY(fill_repeated(wide, CDC_OP, span_of_text(inserted ? "i" : "d"), err));
    TRY(fill_nulls(wide, inserted ? CDC_BEFORE_IMAGE : CDC_AFTER_IMAGE, err));
    return col_project(sparse, &reader->plan->selection.columns, &wide->field->children[side], &wide->children[side],
                       err);
}

static parka_status make_changes(const split_reader *reader, const change_set *set, size_t first, size_t most,
                                 col_array *wide, parka_error *err) {
    size_t count = MIN(most, count_changes(set) - first);
    TRY(start_changes(reader, count, wide, err));
    TRY(col_init(col_mem(wide), &wide->field->children[CDC_OP], &wide->children[CDC_OP], err));
    TRY(changes_ops(set, first, count, &wide->children[CDC_OP], err));
    for (size_t side = CDC_BEFORE_IMAGE; side < CDC_COLUMNS; side++) {
        TRY(changes_image(set, first, count, side == CDC_AFTER_IMAGE, &reader->plan->selection.columns,
                          &wide->field->children[side], &wide->children[side], err));
    }
    return PARKA_OK;
}

static parka_status make_logged_changes(const split_reader *reader, batch_cursor *cursor, col_array *wide,
                                        parka_error *err) {
    change_set set;
    parka_status rc = cdc_files_read(&reader->logged, cursor, &reader->plan->selection.columns, &set, err);
    if (!rc && count_changes(&set)) rc = make_changes(reader, &set, 0, SIZE_MAX, wide, err);
    change_set_clear(&set);
    return rc;
}

static parka_status make_wide(split_reader *reader, batch_cursor *cursor, col_array *wide, parka_error *err) {
    if (reader->logged.num_files) return make_logged_changes(reader, cursor, wide, err);
    if (reader->split->kind == SPLIT_CHANGED)
        return make_changes(reader, &reader->changes, cursor->part++ * CHANGES_PER_PART, CHANGES_PER_PART, wide, err);
    if (reader->rows.length) {
        cursor->part++;
        return make_rows(reader->plan, &reader->rows, reader->split->kind == SPLIT_REMOVED, wide, err);
    }

    col_array sparse;
    parka_status rc = slice_read_batch(&reader->slice, cursor, &sparse, err);
    if (!rc && sparse.length)
        rc = reader->split->kind == SPLIT_ROWS ? make_rows(reader->plan, &sparse, false, wide, err)
                                               : make_one_sided(reader, &sparse, wide, err);
    col_clear(&sparse);
    return rc;
}

static parka_status filter_wide(const read_shape *shape, col_array *wide, parka_error *err) {
    if (!shape->wide_filter && !shape->image_filter) return PARKA_OK;
    uint8_t *keep;
    TRY(MEM_NEW(col_mem(wide), keep, 2 * wide->length, err));
    uint8_t *marks = keep + wide->length;
    parka_status rc = shape->wide_filter ? selection_mark(shape->wide_filter, wide, keep, err) : PARKA_OK;
    for (size_t side = CDC_BEFORE_IMAGE; !rc && shape->image_filter && side < CDC_COLUMNS; side++) {
        rc = selection_mark(shape->image_filter, &wide->children[side], marks, err);
        for (size_t row = 0; row < wide->length; row++)
            keep[row] |= marks[row] && !col_is_null(&wide->children[side], row);
    }
    if (!rc) rc = col_retain_sparse(wide, keep, err);
    mem_free(keep);
    return rc;
}

static parka_status keep_given_changes(split_changes gives, col_array *wide, parka_error *err) {
    uint8_t *keep;
    TRY(MEM_NEW(col_mem(wide), keep, wide->length, err));
    for (size_t row = 0; row < wide->length; row++)
        keep[row] = col_is_null(&wide->children[CDC_AFTER_IMAGE], row) == (gives == GIVES_DELETES);
    parka_status rc = col_retain_sparse(wide, keep, err);
    mem_free(keep);
    return rc;
}

/* Drops the members of the images that only the filter needed. They come last. */
static void trim_images(const read_shape *shape, col_array *wide) {
    for (size_t side = CDC_BEFORE_IMAGE; side < CDC_COLUMNS; side++) {
        col_array *image = &wide->children[side];
        while (image->num_children > shape->image_picked.count) col_clear(&image->children[--image->num_children]);
    }
}

static parka_status read_batch(split_reader *reader, batch_cursor *cursor, col_array *out, parka_error *err) {
    const read_shape *shape = &reader->plan->shape;
    col_array wide = {0};
    parka_status rc = make_wide(reader, cursor, &wide, err);
    if (!rc && wide.length && reader->split->gives != GIVES_ALL)
        rc = keep_given_changes(reader->split->gives, &wide, err);
    if (!rc && wide.length) rc = filter_wide(shape, &wide, err);
    if (!rc && wide.length) {
        if (reader->plan->query.kind == PARKA_CDC) trim_images(shape, &wide);
        rc = col_project(&wide, &shape->picked, &shape->schema, out, err);
    }
    col_clear(&wide);
    return rc;
}

static parka_status compare_slices(split_reader *reader, const read_context *context, parka_error *err) {
    const read_plan *plan = reader->plan;
    const scan_split *split = reader->split;
    const col_set *columns = &plan->selection.columns;

    switch (split->kind) {
    case SPLIT_REMOVED:
        return changes_removed(context, &split->before, split->afters, split->num_afters, &plan->shape.removed,
                               &reader->rows, err);
    case SPLIT_REPLACED:
        return changes_replaced(context, &split->before, &split->after, split->afters, split->num_afters, columns,
                                &reader->rows, err);
    case SPLIT_UNSTAMPED:
        return changes_unstamped(context, &split->before, &split->after, &plan->commits, columns, &reader->rows, err);
    default:
        return changes_between(context, &split->before, &split->after, split->instant, NULL, columns, &reader->changes,
                               err);
    }
}

static parka_status spill_parts(split_reader *reader, const tbl_env *env, parka_error *err) {
    if (!reader->spill.mem) spill_init(&reader->spill, env->mem, env->spill_folder, read_batch_bytes(env));
    reader->spilled.area = &reader->spill;
    reader->spilled.schema = &reader->plan->shape.schema;
    for (batch_cursor cursor = {0}; cursor.part < reader->num_parts;) {
        col_clear(&reader->spilled.tail);
        TRY(read_batch(reader, &cursor, &reader->spilled.tail, err));
        TRY(spool_spill(&reader->spilled, err));
    }
    return PARKA_OK;
}

/* If the whole comparison fits, its result stays in memory. A shard's is spilled, to make room for the next shard. */
static parka_status compare_shard(void *self, const read_context *context, parka_error *err) {
    split_reader *reader = self;
    parka_status rc = compare_slices(reader, context, err);
    reader->num_parts =
        (count_changes(&reader->changes) + CHANGES_PER_PART - 1) / CHANGES_PER_PART + (reader->rows.length > 0);
    if (!rc && shard_is_whole(context)) return PARKA_OK;
    if (!rc) rc = spill_parts(reader, context->env, err);
    change_set_clear(&reader->changes);
    col_clear(&reader->rows);
    reader->num_parts = spool_count_runs(&reader->spilled);
    return rc;
}

parka_status split_reader_open(const read_plan *plan, const read_context *context, const scan_split *split,
                               split_reader *out, parka_error *err) {
    *out = (split_reader){.plan = plan, .split = split};
    if (split->kind == SPLIT_CHANGED && split->logged) {
        TRY(cdc_files_open(context, split->logged, &split->before, &split->after, &out->logged, err));
        out->num_parts = cdc_files_parts(&out->logged);
    } else if (split->kind == SPLIT_ROWS || split->kind == SPLIT_INSERTED || split->kind == SPLIT_DELETED) {
        TRY(slice_open(context, split->kind == SPLIT_DELETED ? &split->before : &split->after, &plan->selection,
                       split->only ? split->only : plan->selection.keys, &out->slice, err));
        out->num_parts = out->slice.num_parts;
    } else {
        TRY(shards_run(context, compare_shard, out, err));
    }
    return PARKA_OK;
}

void split_reader_close(split_reader *reader) {
    slice_close(&reader->slice);
    cdc_files_close(&reader->logged);
    change_set_clear(&reader->changes);
    col_clear(&reader->rows);
    spool_clear(&reader->spilled);
    spill_clear(&reader->spill);
    reader->spill.mem = NULL;
}

parka_status split_reader_read(split_reader *reader, batch_cursor *cursor, col_array *out, parka_error *err) {
    if (!reader->spill.mem) return read_batch(reader, cursor, out, err);
    TRY(col_init(reader->spill.mem, reader->spilled.schema, out, err));
    return spool_append_run(&reader->spilled, cursor->part++, out, err);
}
