#include "read/slice/reader.h"

#include "table/keygen/aliases.h"

#include <assert.h>

#define FEW_ROWS 1024 /* So few wanted rows make a batch, whatever their width. */

/* The reading of one batch. Columns are loaded as they are needed, so a row that one test drops is never decoded for
 * the next. */
typedef struct {
    const slice_reader *reader;
    const data_file *rows; /* NULL for gathered rows, which are all in the batch already. */
    row_range range;
    uint8_t *keep; /* For each row of the range, whether it is still in the batch. */
    col_array *batch;
    uint8_t *marks;           /* For each row of the batch, whether it passed the latest test. */
    data_file_budget *budget; /* May be NULL. */
} part_read;

/* Notes which log rows the merge shows, before its next shard overwrites them. */
static parka_status note_shown(slice_reader *reader, parka_error *err) {
    const slice_merge *m = &reader->merge;
    if (!m->shown.count) return PARKA_OK;
    if (m->gathers) {
        VEC_PUSH(&reader->gathered_shards, (uint32_t)m->shard);
        return VEC_STATUS(&reader->gathered_shards, err);
    }
    if (!reader->shown_log_rows) TRY(MEM_NEW(m->context->env->mem, reader->shown_log_rows, m->num_log_rows, err));
    for (size_t i = 0; i < m->shown.count; i++) reader->shown_log_rows[m->shown.at[i]] = 1;
    return PARKA_OK;
}

static parka_status decide_whole(slice_reader *reader, parka_error *err) {
    slice_merge *m = &reader->merge;
    TRY(merge_decide(m, 0, err));
    TRY(merge_open_rows(m, err));
    TRY(note_shown(reader, err));
    reader->base_rows = m->base_rows;
    m->base_rows = (row_numbers){0};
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
        for (size_t i = 0; i < m->base_rows.count; i++) hidden[m->base_rows.at[i]] = 1;
    }

    merge_forget(m);

    size_t num_hidden = col_count_marked(hidden, count);
    uint32_t *rows = VEC_EXTEND(&reader->base_rows, num_hidden);
    if (rows) col_marked_rows(hidden, count, rows);
    rc = VEC_STATUS(&reader->base_rows, err);

done:
    mem_free(hidden);
    return rc;
}

static size_t count_masked_blocks(const slice_reader *reader) {
    return reader->shown_log_rows ? reader->merge.blocks.count : 0;
}

/* Plans, in each row group, the rows from the first wanted one to the last. */
static parka_status plan_found_rows(slice_reader *reader, parka_error *err) {
    const slice_merge *m = &reader->merge;
    const uint32_t *rows = reader->base_rows.at;
    size_t count = reader->base_rows.count, next = 0;
    for (uint64_t row_group = 0, start = 0, end; row_group < pq_file_groups(m->base.parquet);
         row_group++, start = end) {
        size_t first = next;
        end = start + pq_row_group_rows(m->base.parquet, row_group);
        while (next < count && rows[next] < end) next++;
        if (next > first)
            ranges_add(&reader->ranges, row_group, start, rows[first] - start, rows[next - 1] + 1 - start, SIZE_MAX);
        READ_COUNT(m->context, groups_read, next > first);
        READ_COUNT(m->context, groups_skipped, next == first);
    }
    return VEC_STATUS(&reader->ranges, err);
}

parka_status slice_open(const read_context *context, const view_slice *slice, const read_selection *selection,
                        const keymap *only, slice_reader *out, parka_error *err) {
    mem_pool *mem = context->env->mem;
    *out = (slice_reader){.selection = selection, .ranges.mem = mem, .base_rows.mem = mem, .gathered_shards.mem = mem};
    TRY(merge_begin(context, slice, only, &out->merge, err));
    TRY((out->merge.num_shards == 1 ? decide_whole : decide_in_shards)(out, err));

    bool few = only && out->base_rows.count <= FEW_ROWS;
    if (slice->base)
        TRY(few ? plan_found_rows(out, err) : selection_plan_base(selection, &out->merge.base, &out->ranges, err));
    out->num_parts = out->ranges.count + count_masked_blocks(out) + out->gathered_shards.count;
    return PARKA_OK;
}

void slice_close(slice_reader *reader) {
    merge_close(&reader->merge);
    VEC_CLEAR(&reader->ranges);
    VEC_CLEAR(&reader->base_rows);
    VEC_CLEAR(&reader->gathered_shards);
    mem_free(reader->shown_log_rows);
    reader->shown_log_rows = NULL;
}

static void mark_base_rows(const slice_reader *reader, const row_range *range, uint8_t *keep) {
    const slice_merge *m = &reader->merge;
    const uint32_t *rows = reader->base_rows.at;
    uint64_t start = range->row_group_start + range->first;
    size_t count = reader->base_rows.count, low = rows_below(rows, count, start);
    memset(keep, !m->only, range->count);
    for (; low < count && rows[low] < start + range->count; low++) keep[rows[low] - start] = m->only != NULL;
}

/* Adds columns to the batch. An exceeded budget fails like a lack of memory, and slice_read_batch tells the two
 * apart. */
static parka_status load_columns(const part_read *read, const col_set *columns, parka_error *err) {
    if (!read->rows || !read->batch->length) return PARKA_OK;
    const uint8_t *keep = read->batch->length == read->range.count ? NULL : read->keep;
    TRY(data_file_read_within(read->rows, &read->range, columns, keep, read->budget, read->batch, err));
    return read->budget && read->budget->exceeded ? err_memory(err) : PARKA_OK;
}

/* Drops the rows that `marks` leaves out, and the columns that were read only to decide that. */
static parka_status drop_unmarked(const part_read *read, parka_error *err) {
    const read_selection *selection = read->reader->selection;
    for (size_t i = 0; i < read->batch->num_children; i++) {
        col_array *column = &read->batch->children[i];
        if (column->field && !col_set_has(&selection->columns, i) && !col_set_has(&selection->filter_columns, i))
            col_clear(column);
    }
    if (read->rows) col_narrow_marks(read->keep, read->range.count, read->marks);
    return col_retain_sparse(read->batch, read->marks, err);
}

/* Drops the base rows that Flink's _hoodie_operation retracts. In logs, the merge has treated them as deletes. */
static parka_status drop_retracted(const part_read *read, parka_error *err) {
    const tbl_schema *schema = read->reader->merge.context->schema;
    size_t column = schema_operation_column(schema);
    if (!read->rows || !read->rows->parquet || data_file_column(read->rows, column) == COL_ABSENT) return PARKA_OK;
    TRY(load_columns(read, &(col_set){1, &column}, err));
    memset(read->marks, 1, read->batch->length);
    data_file_unmark_retracted(schema, read->batch, read->marks);
    return drop_unmarked(read, err);
}

static parka_status keep_commits(const part_read *read, const keymap *commits, parka_error *err) {
    size_t column = META_COMMIT_TIME;
    TRY(load_columns(read, &(col_set){1, &column}, err));
    const col_array *times = &read->batch->children[column];
    for (size_t row = 0; row < read->batch->length; row++) {
        bool as_before = row && span_equal(col_bytes_at(times, row), col_bytes_at(times, row - 1));
        read->marks[row] = as_before ? read->marks[row - 1] : keymap_find_one(commits, times, row) != KEY_ABSENT;
    }
    return drop_unmarked(read, err);
}

static parka_status keep_formatted_keys(const part_read *read, parka_error *err) {
    const read_selection *selection = read->reader->selection;
    col_array keys = {0};
    TRY(load_columns(read, &selection->filter_columns, err));
    parka_status rc = keys_format(read->reader->merge.context->keys, read->batch, &keys, err);
    if (!rc) rc = keymap_mark(selection->formatted_keys, &keys, read->marks, err);
    col_clear(&keys);
    return rc ? rc : drop_unmarked(read, err);
}

static parka_status keep_exact_keys(const part_read *read, parka_error *err) {
    const read_selection *selection = read->reader->selection;
    col_array fingerprints = {0};
    TRY(load_columns(read, &selection->filter_columns, err));
    parka_status rc =
        alias_key_fingerprints(read->reader->merge.context->keys->config, read->batch, &fingerprints, err);
    if (!rc) rc = keymap_mark(selection->exact_keys, &fingerprints, read->marks, err);
    col_clear(&fingerprints);
    return rc ? rc : drop_unmarked(read, err);
}

static parka_status select_rows(const part_read *read, parka_error *err) {
    const read_selection *selection = read->reader->selection;
    TRY(drop_retracted(read, err));
    if (selection->commits && read->batch->length) TRY(keep_commits(read, selection->commits, err));
    if (selection->formatted_keys && read->batch->length) TRY(keep_formatted_keys(read, err));
    if (selection->exact_keys && read->batch->length) TRY(keep_exact_keys(read, err));
    if (selection->filter && read->batch->length) {
        TRY(load_columns(read, &selection->filter_columns, err));
        TRY(selection_mark(selection->filter, read->batch, read->marks, err));
        TRY(drop_unmarked(read, err));
    }
    return load_columns(read, &selection->columns, err);
}

/* Gathers the cursor's next rows, or with a NULL cursor all. A merge of every key has been sharded to fit already,
 * unless the base rows are much longer than the logs'. */
static parka_status gather_batch(const slice_merge *m, const col_set *columns, batch_cursor *cursor, col_array *out,
                                 parka_error *err) {
    if (!cursor) return merge_gather(m, columns, out, err);
    const tbl_env *env = m->context->env;
    merge_batch batch = {cursor->rows_done,
                         .most_bytes = MAX(read_room_bytes(env) / (m->only ? 4 : 1), read_batch_bytes(env))};
    do {
        batch.count = batch_cursor_count(cursor, m->shown.count);
        TRY(merge_gather_batch(m, columns, &batch, out, err));
        if (batch.exceeded) batch_cursor_shrink(cursor, batch.count);
    } while (batch.exceeded);

    batch_cursor_advance(cursor, batch.count, m->shown.count, 2 * col_size_bytes(out), batch.most_bytes);
    return PARKA_OK;
}

/* Only a merge of one shard is still decided. Any other shard is decided again, in a copy. */
static parka_status gather_shard(const slice_merge *m, size_t shard, const col_set *columns, batch_cursor *cursor,
                                 col_array *out, parka_error *err) {
    if (m->num_shards == 1) return gather_batch(m, columns, cursor, out, err);
    slice_merge own = merge_borrow(m);
    parka_status rc = merge_decide(&own, shard, err);
    if (!rc) rc = gather_batch(&own, columns, cursor, out, err);
    merge_forget(&own);
    return rc;
}

static parka_status gather(const slice_reader *reader, size_t shard, batch_cursor *cursor, col_array *out,
                           parka_error *err) {
    arena a = {.mem = col_mem(out)};
    col_set columns;
    parka_status rc = col_set_init(&a, out->num_children, &columns, err);
    if (!rc) {
        col_set_add_all(&columns, &reader->selection->columns);
        col_set_add_all(&columns, &reader->selection->filter_columns);
        if (reader->selection->commits) col_set_add(&columns, META_COMMIT_TIME);
        rc = gather_shard(&reader->merge, shard, &columns, cursor, out, err);
    }
    arena_clear(&a);
    return rc;
}

static bool block_is_selected(const read_selection *selection, const slice_block *block) {
    const keymap *commits = selection->commits; /* A block has no row that is newer than the block itself. */
    return block->rows.block &&
           (!commits || (keymap_count(commits) &&
                         span_compare(span_of_text(block->instant.text), col_bytes_at(&commits->keys, 0)) >= 0));
}

/* Reads a range of `block`, or of the base file if `block` is NULL. Gathered rows are only filtered. */
static parka_status read_rows(part_read read, const slice_block *block, parka_error *err) {
    if (!(read.keep = mem_alloc(col_mem(read.batch), 2 * read.range.count))) return err_memory(err);
    read.marks = read.keep + read.range.count;
    if (block) memcpy(read.keep, read.reader->shown_log_rows + block->first, block->count);
    else if (read.rows) mark_base_rows(read.reader, &read.range, read.keep);
    if (read.rows) read.batch->length = col_count_marked(read.keep, read.range.count);

    size_t examined = read.batch->length;
    parka_status rc = select_rows(&read, err);
    if (!rc) READ_COUNT(read.reader->merge.context, rows_decoded, examined);
    mem_free(read.keep);
    return rc;
}

/* With a `cursor`, a part of gathered rows gives only its next batch. */
static parka_status read_part(const slice_reader *reader, size_t part, batch_cursor *cursor, col_array *out,
                              parka_error *err) {
    const slice_merge *m = &reader->merge;
    size_t num_ranges = reader->ranges.count, num_masked = num_ranges + count_masked_blocks(reader);
    const slice_block *block = part < num_ranges || part >= num_masked ? NULL : &m->blocks.at[part - num_ranges];
    part_read read = {.reader = reader, .batch = out};
    assert(part < reader->num_parts);

    TRY(col_init_sparse(m->context->env->mem, &m->context->schema->full, 0, out, err));
    if (part < num_ranges) {
        read.rows = &m->base;
        read.range = reader->ranges.at[part];
    } else if (block) {
        if (!block_is_selected(reader->selection, block)) return PARKA_OK;
        read.rows = &block->rows;
        read.range.count = block->count;
    } else {
        TRY(gather(reader, reader->gathered_shards.at[part - num_masked], cursor, out, err));
        read.range.count = out->length;
    }
    return read_rows(read, block, err);
}

parka_status slice_read_part(const slice_reader *reader, size_t part, col_array *out, parka_error *err) {
    return read_part(reader, part, NULL, out, err);
}

parka_status slice_read_batch(const slice_reader *reader, batch_cursor *cursor, col_array *out, parka_error *err) {
    const read_context *context = reader->merge.context;
    if (cursor->part >= reader->ranges.count + count_masked_blocks(reader))
        return read_part(reader, cursor->part, cursor, out, err);
    /* Log blocks were cut by their bytes when they were written. */
    if (cursor->part >= reader->ranges.count) return slice_read_part(reader, cursor->part++, out, err);

    const row_range *whole = reader->ranges.at + cursor->part;
    for (;;) {
        data_file_budget budget = data_file_budget_new(context);
        part_read read = {
            .reader = reader, .rows = &reader->merge.base, .range = *whole, .batch = out, .budget = &budget};
        read.range.first += cursor->rows_done;
        read.range.count = batch_cursor_count(cursor, whole->count);
        TRY(col_init_sparse(context->env->mem, &context->schema->full, 0, out, err));
        parka_status rc = read_rows(read, NULL, err);
        if (!budget.exceeded) {
            batch_cursor_advance(cursor, read.range.count, whole->count, col_size_bytes(out),
                                 read_batch_bytes(context->env));
            return rc;
        }

        col_clear(out);
        batch_cursor_shrink(cursor, read.range.count);
    }
}
