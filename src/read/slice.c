#include "read/slice.h"

typedef struct {
    const slice_reader *reader;
    const stored_rows *rows; /* NULL once everything is in the batch. */
    row_range range;
    uint8_t *keep; /* A byte for each row of the range. */
    col_array *batch;
    uint8_t *marks; /* A byte for each row of the batch. */
} part_read;

parka_status slice_open(const read_context *context, const view_slice *slice, const read_selection *selection,
                        const keymap *only, slice_reader *out, parka_error *err) {
    const slice_merge *m = &out->merge;
    *out = (slice_reader){.selection = selection, .ranges.mem = context->env->mem};
    TRY(merge_open(context, slice, only, &out->merge, err));
    if (slice->base && (!only || m->base_rows.size)) TRY(selection_plan_base(selection, &m->base, &out->ranges, err));
    out->num_parts = BUF_COUNT(&out->ranges, row_range);
    if (!m->shown.size) return PARKA_OK;
    out->num_parts += m->gathers ? 1 : m->blocks.count;
    if (m->gathers) return PARKA_OK;
    TRY(MEM_NEW(context->env->mem, out->shown_log_rows, m->num_log_rows, err));
    for (size_t i = 0; i < BUF_COUNT(&m->shown, uint32_t); i++)
        out->shown_log_rows[BUF_ITEMS(&m->shown, uint32_t)[i]] = 1;
    return PARKA_OK;
}

void slice_close(slice_reader *reader) {
    merge_close(&reader->merge);
    buf_clear(&reader->ranges);
    mem_free(reader->shown_log_rows);
    reader->shown_log_rows = NULL;
}

static void mark_base_rows(const slice_merge *m, const row_range *range, uint8_t *keep) {
    const uint32_t *rows = BUF_ITEMS(&m->base_rows, uint32_t);
    uint64_t start = range->group_start + range->first;
    size_t count = BUF_COUNT(&m->base_rows, uint32_t), low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (rows[middle] < start) low = middle + 1;
        else high = middle;
    }
    memset(keep, !m->only, range->count);
    for (; low < count && rows[low] < start + range->count; low++) keep[rows[low] - start] = m->only != NULL;
}

static parka_status load(const part_read *p, const col_set *columns, parka_error *err) {
    if (!p->rows || !p->batch->length) return PARKA_OK;
    return stored_read(p->rows, &p->range, columns, p->batch->length == p->range.count ? NULL : p->keep, p->batch, err);
}

/* Drops the rows that `marks` leaves out, and the columns that were read only to decide that. */
static parka_status narrow(const part_read *p, parka_error *err) {
    const read_selection *selection = p->reader->selection;
    for (size_t i = 0; i < p->batch->num_children; i++) {
        col_array *column = &p->batch->children[i];
        if (column->field && !col_set_has(&selection->columns, i) && !col_set_has(&selection->filter_columns, i))
            col_clear(column);
    }
    if (p->rows) col_narrow_marks(p->keep, p->range.count, p->marks);
    return col_retain_sparse(p->batch, p->marks, err);
}

static parka_status drop_retracted(const part_read *p, parka_error *err) {
    const tbl_schema *schema = p->reader->merge.context->schema;
    size_t column = schema_operation_column(schema);
    if (!p->rows || !p->rows->parquet || stored_column(p->rows, column) == COL_ABSENT) return PARKA_OK;
    TRY(load(p, &(col_set){1, &column}, err));
    memset(p->marks, 1, p->batch->length);
    stored_unmark_retracted(schema, p->batch, p->marks);
    return narrow(p, err);
}

static parka_status keep_commits(const part_read *p, const keymap *commits, parka_error *err) {
    size_t column = META_COMMIT_TIME;
    TRY(load(p, &(col_set){1, &column}, err));
    const col_array *times = &p->batch->children[column];
    for (size_t row = 0; row < p->batch->length; row++) {
        bool as_before = row && span_equal(col_bytes_at(times, row), col_bytes_at(times, row - 1));
        p->marks[row] = as_before ? p->marks[row - 1] : keymap_find_one(commits, times, row) != KEY_ABSENT;
    }
    return narrow(p, err);
}

static parka_status select_rows(const part_read *p, parka_error *err) {
    const read_selection *selection = p->reader->selection;
    TRY(drop_retracted(p, err));
    if (selection->commits && p->batch->length) TRY(keep_commits(p, selection->commits, err));
    if (selection->filter && p->batch->length) {
        TRY(load(p, &selection->filter_columns, err));
        TRY(selection_mark(selection->filter, p->batch, p->marks, err));
        TRY(narrow(p, err));
    }
    return load(p, &selection->columns, err);
}

static parka_status gather(const slice_reader *reader, col_array *out, parka_error *err) {
    arena a = {.mem = col_mem(out)};
    col_set columns;
    parka_status rc = col_set_init(&a, out->num_children, &columns, err);
    if (!rc) {
        col_set_add_all(&columns, &reader->selection->columns);
        col_set_add_all(&columns, &reader->selection->filter_columns);
        if (reader->selection->commits) col_set_add(&columns, META_COMMIT_TIME);
        rc = merge_gather(&reader->merge, &columns, out, err);
    }
    arena_clear(&a);
    return rc;
}

static bool block_is_selected(const read_selection *selection, const slice_block *block) {
    const keymap *commits = selection->commits; /* A block holds no row that is newer than itself. */
    return block->rows.block &&
           (!commits || (keymap_count(commits) &&
                         span_compare(span_of_text(block->instant.text), col_bytes_at(&commits->keys, 0)) >= 0));
}

parka_status slice_read_part(const slice_reader *reader, size_t part, col_array *out, parka_error *err) {
    const slice_merge *m = &reader->merge;
    size_t num_ranges = BUF_COUNT(&reader->ranges, row_range);
    const slice_block *block = part < num_ranges || m->gathers ? NULL : &m->blocks.at[part - num_ranges];
    part_read p = {.reader = reader, .batch = out};
    TRY(col_init_sparse(m->context->env->mem, &m->context->schema->full, 0, out, err));
    if (part < num_ranges) {
        p.rows = &m->base;
        p.range = BUF_ITEMS(&reader->ranges, row_range)[part];
    } else if (block) {
        if (!block_is_selected(reader->selection, block)) return PARKA_OK;
        p.rows = &block->rows;
        p.range.count = block->count;
    } else {
        TRY(gather(reader, out, err));
        p.range.count = out->length;
    }
    if (!(p.keep = mem_alloc(col_mem(out), 2 * p.range.count))) return err_memory(err);
    p.marks = p.keep + p.range.count;
    if (block) memcpy(p.keep, reader->shown_log_rows + block->first, block->count);
    else if (p.rows) mark_base_rows(m, &p.range, p.keep);
    if (p.rows) out->length = col_count_marked(p.keep, p.range.count);
    READ_COUNT(m->context, rows_decoded, out->length);
    parka_status rc = select_rows(&p, err);
    mem_free(p.keep);
    return rc;
}

typedef struct {
    slice_reader reader;
    col_array *parts;
} whole_read;

static parka_status read_one_part(void *self, size_t part, parka_error *err) {
    const whole_read *w = self;
    return slice_read_part(&w->reader, part, &w->parts[part], err);
}

parka_status slice_read_whole(const read_context *context, const view_slice *slice, const col_set *columns,
                              const keymap *only, col_array *out, parka_error *err) {
    const tbl_env *env = context->env;
    const col_field *full = &context->schema->full;
    read_selection selection = {.columns = *columns};
    whole_read w = {0};
    parka_status rc;
    TRY(col_init_sparse(env->mem, full, 0, out, err));
    for (size_t i = 0; i < columns->count; i++)
        TRY(col_init(env->mem, &full->children[columns->at[i]], &out->children[columns->at[i]], err));
    TRY_DONE(slice_open(context, slice, &selection, only, &w.reader, err));
    TRY_DONE(MEM_NEW(env->mem, w.parts, w.reader.num_parts + 1, err));
    rc = pool_for(env->pool, w.reader.num_parts, read_one_part, &w, err);
    for (size_t i = 0; i < w.reader.num_parts; i++) {
        if (!rc && w.parts[i].length) rc = col_append_sparse(out, &w.parts[i], err);
        col_clear(&w.parts[i]);
    }
done:
    mem_free(w.parts);
    slice_close(&w.reader);
    return rc;
}
