#include "read/slice/reader.h"

#include "table/keygen/aliases.h"

#define FEW_ROWS 1024 /* So few wanted rows make a batch, whatever their width. */

typedef struct {
    const slice_reader *reader;
    const data_file *rows; /* NULL once everything is in the batch. */
    row_range range;
    uint8_t *keep; /* A byte for each row of the range. */
    col_array *batch;
    uint8_t *marks;           /* A byte for each row of the batch. */
    data_file_budget *budget; /* May be NULL. */
} part_read;

static parka_status note_shown(slice_reader *reader, parka_error *err) {
    const slice_merge *m = &reader->merge;
    if (!m->shown.size) return PARKA_OK;
    if (m->gathers) {
        buf_put_le32(&reader->gathered_shards, (uint32_t)m->shard);
        return buf_status(&reader->gathered_shards, err);
    }
    if (!reader->shown_log_rows) TRY(MEM_NEW(m->context->env->mem, reader->shown_log_rows, m->num_log_rows, err));
    for (size_t i = 0; i < BUF_COUNT(&m->shown, uint32_t); i++)
        reader->shown_log_rows[BUF_ITEMS(&m->shown, uint32_t)[i]] = 1;
    return PARKA_OK;
}

static parka_status decide_whole(slice_reader *reader, parka_error *err) {
    slice_merge *m = &reader->merge;
    TRY(merge_decide(m, 0, err));
    TRY(note_shown(reader, err));
    reader->base_rows = m->base_rows;
    m->base_rows = (buf){0};
    if (!m->gathers) merge_forget(m);
    return PARKA_OK;
}

static parka_status decide_in_shards(slice_reader *reader, parka_error *err) {
    slice_merge *m = &reader->merge;
    size_t count = m->base.parquet ? (size_t)pq_file_rows(m->base.parquet) : 0;
    uint8_t *hidden;
    parka_status rc;
    TRY(MEM_NEW(m->context->env->mem, hidden, count + 1, err));
    for (size_t shard = 0; shard < m->num_shards; shard++) {
        TRY_DONE(merge_decide(m, shard, err));
        TRY_DONE(note_shown(reader, err));
        for (size_t i = 0; i < BUF_COUNT(&m->base_rows, uint32_t); i++)
            hidden[BUF_ITEMS(&m->base_rows, uint32_t)[i]] = 1;
    }
    merge_forget(m);
    uint32_t *rows = buf_extend(&reader->base_rows, col_count_marked(hidden, count) * sizeof *rows);
    if (rows) col_marked_rows(hidden, count, rows);
    rc = buf_status(&reader->base_rows, err);
done:
    mem_free(hidden);
    return rc;
}

static size_t count_masked_blocks(const slice_reader *reader) {
    return reader->shown_log_rows ? reader->merge.blocks.count : 0;
}

/* In each row group, from the first of the wanted rows to the last. */
static parka_status plan_found_rows(slice_reader *reader, parka_error *err) {
    const slice_merge *m = &reader->merge;
    const uint32_t *rows = BUF_ITEMS(&reader->base_rows, uint32_t);
    size_t count = BUF_COUNT(&reader->base_rows, uint32_t), next = 0;
    for (uint64_t group = 0, start = 0, end; group < pq_file_groups(m->base.parquet); group++, start = end) {
        size_t first = next;
        end = start + pq_group_rows(m->base.parquet, group);
        while (next < count && rows[next] < end) next++;
        if (next > first)
            ranges_add(&reader->ranges, group, start, rows[first] - start, rows[next - 1] + 1 - start, SIZE_MAX);
        READ_COUNT(m->context, groups_read, next > first);
        READ_COUNT(m->context, groups_skipped, next == first);
    }
    return buf_status(&reader->ranges, err);
}

parka_status slice_open(const read_context *context, const view_slice *slice, const read_selection *selection,
                        const keymap *only, slice_reader *out, parka_error *err) {
    buf empty = {.mem = context->env->mem};
    *out = (slice_reader){.selection = selection, .ranges = empty, .base_rows = empty, .gathered_shards = empty};
    TRY(merge_begin(context, slice, only, &out->merge, err));
    TRY((out->merge.num_shards == 1 ? decide_whole : decide_in_shards)(out, err));
    bool few = only && BUF_COUNT(&out->base_rows, uint32_t) <= FEW_ROWS;
    if (slice->base)
        TRY(few ? plan_found_rows(out, err) : selection_plan_base(selection, &out->merge.base, &out->ranges, err));
    out->num_parts =
        BUF_COUNT(&out->ranges, row_range) + count_masked_blocks(out) + BUF_COUNT(&out->gathered_shards, uint32_t);
    return PARKA_OK;
}

void slice_close(slice_reader *reader) {
    merge_close(&reader->merge);
    buf_clear(&reader->ranges);
    buf_clear(&reader->base_rows);
    buf_clear(&reader->gathered_shards);
    mem_free(reader->shown_log_rows);
    reader->shown_log_rows = NULL;
}

static void mark_base_rows(const slice_reader *reader, const row_range *range, uint8_t *keep) {
    const slice_merge *m = &reader->merge;
    const uint32_t *rows = BUF_ITEMS(&reader->base_rows, uint32_t);
    uint64_t start = range->group_start + range->first;
    size_t count = BUF_COUNT(&reader->base_rows, uint32_t), low = rows_below(rows, count, start);
    memset(keep, !m->only, range->count);
    for (; low < count && rows[low] < start + range->count; low++) keep[rows[low] - start] = m->only != NULL;
}

static parka_status load(const part_read *p, const col_set *columns, parka_error *err) {
    if (!p->rows || !p->batch->length) return PARKA_OK;
    const uint8_t *keep = p->batch->length == p->range.count ? NULL : p->keep;
    TRY(data_file_read_within(p->rows, &p->range, columns, keep, p->budget, p->batch, err));
    return p->budget && p->budget->exceeded ? err_memory(err) : PARKA_OK;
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
    if (!p->rows || !p->rows->parquet || data_file_column(p->rows, column) == COL_ABSENT) return PARKA_OK;
    TRY(load(p, &(col_set){1, &column}, err));
    memset(p->marks, 1, p->batch->length);
    data_file_unmark_retracted(schema, p->batch, p->marks);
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

static parka_status keep_formatted_keys(const part_read *p, parka_error *err) {
    const read_selection *selection = p->reader->selection;
    col_array keys = {0};
    TRY(load(p, &selection->filter_columns, err));
    parka_status rc = keys_format(p->reader->merge.context->keys, p->batch, &keys, err);
    if (!rc) rc = keymap_mark(selection->formatted_keys, &keys, p->marks, err);
    col_clear(&keys);
    return rc ? rc : narrow(p, err);
}

static parka_status keep_exact_keys(const part_read *p, parka_error *err) {
    const read_selection *selection = p->reader->selection;
    col_array fingerprints = {0};
    TRY(load(p, &selection->filter_columns, err));
    parka_status rc = alias_key_fingerprints(p->reader->merge.context->keys->config, p->batch, &fingerprints, err);
    if (!rc) rc = keymap_mark(selection->exact_keys, &fingerprints, p->marks, err);
    col_clear(&fingerprints);
    return rc ? rc : narrow(p, err);
}

static parka_status select_rows(const part_read *p, parka_error *err) {
    const read_selection *selection = p->reader->selection;
    TRY(drop_retracted(p, err));
    if (selection->commits && p->batch->length) TRY(keep_commits(p, selection->commits, err));
    if (selection->formatted_keys && p->batch->length) TRY(keep_formatted_keys(p, err));
    if (selection->exact_keys && p->batch->length) TRY(keep_exact_keys(p, err));
    if (selection->filter && p->batch->length) {
        TRY(load(p, &selection->filter_columns, err));
        TRY(selection_mark(selection->filter, p->batch, p->marks, err));
        TRY(narrow(p, err));
    }
    return load(p, &selection->columns, err);
}

static parka_status gather_shard(const slice_merge *m, size_t shard, const col_set *columns, col_array *out,
                                 parka_error *err) {
    if (m->num_shards == 1) return merge_gather(m, columns, out, err);
    slice_merge own = merge_borrow(m);
    parka_status rc = merge_decide(&own, shard, err);
    if (!rc) rc = merge_gather(&own, columns, out, err);
    merge_forget(&own);
    return rc;
}

static parka_status gather(const slice_reader *reader, size_t shard, col_array *out, parka_error *err) {
    arena a = {.mem = col_mem(out)};
    col_set columns;
    parka_status rc = col_set_init(&a, out->num_children, &columns, err);
    if (!rc) {
        col_set_add_all(&columns, &reader->selection->columns);
        col_set_add_all(&columns, &reader->selection->filter_columns);
        if (reader->selection->commits) col_set_add(&columns, META_COMMIT_TIME);
        rc = gather_shard(&reader->merge, shard, &columns, out, err);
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

/* Reads a range of the base file, or of `block` unless that is NULL; or selects among gathered rows. */
static parka_status read_rows(part_read p, const slice_block *block, parka_error *err) {
    if (!(p.keep = mem_alloc(col_mem(p.batch), 2 * p.range.count))) return err_memory(err);
    p.marks = p.keep + p.range.count;
    if (block) memcpy(p.keep, p.reader->shown_log_rows + block->first, block->count);
    else if (p.rows) mark_base_rows(p.reader, &p.range, p.keep);
    if (p.rows) p.batch->length = col_count_marked(p.keep, p.range.count);

    size_t examined = p.batch->length;
    parka_status rc = select_rows(&p, err);
    if (!rc) READ_COUNT(p.reader->merge.context, rows_decoded, examined);
    mem_free(p.keep);
    return rc;
}

parka_status slice_read_part(const slice_reader *reader, size_t part, col_array *out, parka_error *err) {
    const slice_merge *m = &reader->merge;
    size_t num_ranges = BUF_COUNT(&reader->ranges, row_range), num_masked = num_ranges + count_masked_blocks(reader);
    const slice_block *block = part < num_ranges || part >= num_masked ? NULL : &m->blocks.at[part - num_ranges];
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
        TRY(gather(reader, BUF_ITEMS(&reader->gathered_shards, uint32_t)[part - num_masked], out, err));
        p.range.count = out->length;
    }
    return read_rows(p, block, err);
}

parka_status slice_read_batch(const slice_reader *reader, batch_cursor *cursor, col_array *out, parka_error *err) {
    const read_context *context = reader->merge.context;
    /* Log blocks were cut by their bytes when they were written. */
    if (cursor->part >= BUF_COUNT(&reader->ranges, row_range)) return slice_read_part(reader, cursor->part++, out, err);

    const row_range *whole = BUF_ITEMS(&reader->ranges, row_range) + cursor->part;
    for (;;) {
        data_file_budget budget = data_file_budget_new(context);
        part_read p = {.reader = reader, .rows = &reader->merge.base, .range = *whole, .batch = out, .budget = &budget};
        p.range.first += cursor->rows_done;
        p.range.count = batch_cursor_count(cursor, whole->count);
        TRY(col_init_sparse(context->env->mem, &context->schema->full, 0, out, err));
        parka_status rc = read_rows(p, NULL, err);
        if (!budget.exceeded) {
            batch_cursor_advance(cursor, p.range.count, whole->count, col_size_bytes(out),
                                 read_batch_bytes(context->env));
            return rc;
        }

        col_clear(out);
        batch_cursor_shrink(cursor, p.range.count);
    }
}
