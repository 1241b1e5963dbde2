#include "read/merge.h"

#include "format/log/delete.h"

/* The part of a block that the merge looks at. */
typedef struct {
    col_array keys, orders;
    buf live;      /* A byte for each row: 0 for a delete. */
    buf unordered; /* A byte for each row: it goes by commit order. */
} block_heads;

typedef struct {
    slice_merge *merge;
    block_heads *heads;
} merger;

static parka_status start_heads(const read_context *context, size_t rows, block_heads *heads, parka_error *err) {
    buf_fill(&heads->live, 1, rows);
    buf_fill(&heads->unordered, 1, rows);
    if (heads->live.failed || heads->unordered.failed) return err_memory(err);
    return context->keys->order_type ? col_init(context->env->mem, context->keys->order_type, &heads->orders, err)
                                     : PARKA_OK;
}

static parka_status read_delete_heads(const read_context *context, const slice_block *block, block_heads *heads,
                                      parka_error *err) {
    const tbl_keys *keys = context->keys;
    const col_array *members[KEYS_MAX_FIELDS];
    col_array text = {0}, ordering = {0};
    parka_status rc;
    TRY_DONE(col_init(context->env->mem, &keymap_strings, &text, err));
    if (keys->order_type) TRY_DONE(col_init(context->env->mem, &keys->ordering, &ordering, err));
    TRY_DONE(log_deletes_read(&block->block, &text, keys->order_type ? &ordering : NULL, err));
    TRY_DONE(keys_of_text(keys, &text, &heads->keys, err));
    TRY_DONE(start_heads(context, text.length, heads, err));
    for (size_t row = 0; row < text.length; row++) {
        heads->live.data[row] = 0;
        heads->unordered.data[row] = !keys->order_type || col_is_null(&ordering, row);
    }
    for (size_t i = 0; i < ordering.num_children; i++) members[i] = &ordering.children[i];
    if (keys->order_type) rc = col_append_sortable(&heads->orders, members, ordering.num_children, err);
done:
    col_clear(&text);
    col_clear(&ordering);
    return stored_blame(context, block->file->partition, block->file->name, rc, err);
}

static bool has_all(const stored_rows *rows, const col_set *columns) {
    for (size_t i = 0; i < columns->count; i++) {
        if (stored_column(rows, columns->at[i]) == COL_ABSENT) return false;
    }
    return true;
}

static parka_status head_columns(const read_context *context, const stored_rows *rows, arena *a, col_set *out,
                                 parka_error *err) {
    const tbl_config *config = &context->state->config;
    const col_field *full = &context->schema->full;
    /* From version 9 on the marker acts when writing, and a marked row that reached a log is a row. */
    size_t marks[] = {col_field_find(full, DELETED_FLAG), schema_operation_column(context->schema),
                      config->delete_field && config->version < 9 ? col_field_find(full, config->delete_field)
                                                                  : COL_ABSENT};
    TRY(col_set_init(a, full->num_children, out, err));
    if (has_all(rows, &context->keys->stored_columns)) col_set_add_all(out, &context->keys->stored_columns);
    else col_set_add(out, META_RECORD_KEY);
    col_set_add_all(out, &context->keys->ordering_columns);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (marks[i] != COL_ABSENT && stored_column(rows, marks[i]) != COL_ABSENT) col_set_add(out, marks[i]);
    }
    return PARKA_OK;
}

static void mark_deletes(const read_context *context, const col_array *batch, uint8_t *live) {
    const tbl_config *config = &context->state->config;
    const col_array *flag = col_at_path(batch, DELETED_FLAG);
    for (size_t row = 0; flag && flag->field->kind == COL_BOOL && row < batch->length; row++)
        live[row] &= !flag->values.data[row];
    stored_unmark_retracted(context->schema, batch, live);
    if (config->delete_field && config->version < 9)
        stored_unmark_equal(col_at_path(batch, config->delete_field), config->delete_marker, live);
}

static parka_status read_data_heads(const read_context *context, const slice_block *block, block_heads *heads,
                                    parka_error *err) {
    const tbl_keys *keys = context->keys;
    arena a = {.mem = context->env->mem};
    row_range all = {.count = log_data_rows(block->rows.block)};
    col_array batch = {0};
    col_set columns;
    parka_status rc;
    TRY_DONE(head_columns(context, &block->rows, &a, &columns, err));
    TRY_DONE(col_init_sparse(a.mem, &context->schema->full, all.count, &batch, err));
    TRY_DONE(stored_read(&block->rows, &all, &columns, NULL, &batch, err));
    TRY_DONE(stored_blame(context, block->file->partition, block->file->name,
                          keys_of_batch(keys, &batch, &heads->keys, err), err));
    TRY_DONE(start_heads(context, all.count, heads, err));
    if (!all.count) goto done;
    mark_deletes(context, &batch, heads->live.data);
    if (!keys->order_type) goto done;
    TRY_DONE(keys_append_order(keys, &batch, &heads->orders, err));
    if (block->partial && !has_all(&block->rows, &keys->ordering_columns)) goto done;
    keys_mark_null_order(keys, &batch, heads->unordered.data);
    for (size_t row = 0; row < all.count; row++) heads->unordered.data[row] &= !heads->live.data[row];
done:
    col_clear(&batch);
    arena_clear(&a);
    return rc;
}

static parka_status read_heads(void *self, size_t index, parka_error *err) {
    const merger *m = self;
    const slice_block *block = &m->merge->blocks.at[index];
    block_heads *heads = &m->heads[index];
    heads->live.mem = heads->unordered.mem = m->merge->context->env->mem;
    return (block->rows.block ? read_data_heads : read_delete_heads)(m->merge->context, block, heads, err);
}

static uint32_t blend(slice_merge *m, uint32_t winner, uint32_t loser) {
    merge_blend made = {winner, loser};
    BUF_PUSH(&m->blends, made);
    return KEY_ABSENT - (uint32_t)BUF_COUNT(&m->blends, merge_blend);
}

static void fold_row(slice_merge *m, merge_entry *entry, merge_entry later, bool from_delete_block) {
    bool gone_for_good = entry->deleted && entry->order == KEY_ABSENT;
    if (from_delete_block && gone_for_good) return;
    bool wins = version_wins(merge_entry_version(m, &later), merge_entry_version(m, entry));
    if (m->gathers && !later.deleted && !entry->deleted) {
        entry->ref = later.ref = wins ? blend(m, later.ref, entry->ref) : blend(m, entry->ref, later.ref);
        if (later.order == KEY_ABSENT) later.order = entry->order;
    }
    if (wins) *entry = later;
}

/* Gives the block's rows that the merge is about, and their keys' numbers. */
static parka_status number_keys(slice_merge *m, const col_array *keys, uint32_t *rows, uint32_t *numbers, size_t *count,
                                parka_error *err) {
    if (!m->only) {
        for (*count = 0; *count < keys->length; ++*count) rows[*count] = (uint32_t)*count;
        return keymap_add(&m->log_keys, keys, numbers, err);
    }
    col_array wanted;
    *count = keymap_find(m->only, keys, rows, numbers);
    TRY(col_init(col_mem(keys), keys->field, &wanted, err));
    parka_status rc = col_append_taken(&wanted, keys, rows, *count, err);
    if (!rc) rc = keymap_add(&m->log_keys, &wanted, numbers, err);
    col_clear(&wanted);
    return rc;
}

static parka_status fold_block(slice_merge *m, slice_block *block, const block_heads *heads, parka_error *err) {
    block->first = m->num_log_rows;
    block->count = heads->keys.length;
    m->num_log_rows += block->count;
    if (m->num_log_rows > INT32_MAX / 2)
        return err_set(err, PARKA_UNSUPPORTED, "the logs of one file group hold more than 2^30 rows");
    if (m->orders.field) TRY(col_append_range(&m->orders, &heads->orders, 0, block->count, err));
    uint32_t *rows = mem_alloc(m->entries.mem, 2 * block->count * sizeof *rows);
    if (!rows) return err_memory(err);
    uint32_t *numbers = rows + block->count;
    size_t count;
    parka_status rc = number_keys(m, &heads->keys, rows, numbers, &count, err);
    if (!rc && !buf_reserve(&m->entries, count * sizeof(merge_entry))) rc = err_memory(err);
    for (size_t i = 0; !rc && i < count; i++) {
        uint32_t ref = (uint32_t)block->first + rows[i];
        merge_entry later = {ref, heads->unordered.data[rows[i]] ? KEY_ABSENT : ref, !heads->live.data[rows[i]], false};
        if (numbers[i] == BUF_COUNT(&m->entries, merge_entry)) BUF_PUSH(&m->entries, later);
        else fold_row(m, BUF_ITEMS(&m->entries, merge_entry) + numbers[i], later, !block->rows.block);
    }
    mem_free(rows);
    return rc;
}

static parka_status fold_logs(slice_merge *m, parka_error *err) {
    const tbl_env *env = m->context->env;
    merger state = {.merge = m};
    TRY(MEM_NEW(env->mem, state.heads, m->blocks.count, err));
    parka_status rc = pool_for(env->pool, m->blocks.count, read_heads, &state, err);
    m->gathers = m->context->state->config.partial != PARTIAL_NONE;
    for (size_t i = 0; i < m->blocks.count; i++) m->gathers |= m->blocks.at[i].partial;
    for (size_t i = 0; i < m->blocks.count; i++) {
        block_heads *heads = &state.heads[i];
        if (!rc) rc = fold_block(m, &m->blocks.at[i], heads, err);
        col_clear(&heads->keys);
        col_clear(&heads->orders);
        buf_clear(&heads->live);
        buf_clear(&heads->unordered);
    }
    mem_free(state.heads);
    return rc;
}

/* Gives whether the base row is shown as it is. */
static bool meet_base(slice_merge *m, size_t hit, merge_entry *entry, bool blends, bool *repeats) {
    uint32_t base_ref = (uint32_t)(m->num_log_rows + hit);
    bool wins = version_wins(merge_entry_version(m, entry), merge_hit_version(m, hit));
    *repeats |= entry->in_base; /* Spark's inserts can put a key in a file twice, and then it updates both. */
    entry->in_base = true;
    if (entry->deleted) return !wins;
    if (!wins && m->context->state->config.partial == PARTIAL_NONE) return true;
    uint32_t ref = entry->ref;
    if (blends) ref = wins ? blend(m, ref, base_ref) : blend(m, base_ref, ref);
    BUF_PUSH(&m->shown, ref);
    return false;
}

static void decide(slice_merge *m) {
    merge_entry *entries = BUF_ITEMS(&m->entries, merge_entry);
    const uint32_t *rows = BUF_ITEMS(&m->hits.rows, uint32_t), *numbers = BUF_ITEMS(&m->hits.numbers, uint32_t);
    bool repeats = false;
    for (size_t hit = 0; hit < m->hits.count; hit++) {
        uint32_t entry = m->only ? keymap_find_one(&m->log_keys, &m->only->keys, numbers[hit]) : numbers[hit];
        BUF_PUSH(&m->hit_entries, entry);
        bool stays = entry == KEY_ABSENT || meet_base(m, hit, &entries[entry], m->gathers, &repeats);
        if (stays == (m->only != NULL)) BUF_PUSH(&m->base_rows, rows[hit]);
    }
    for (size_t i = 0; i < BUF_COUNT(&m->entries, merge_entry); i++) {
        if (!entries[i].in_base && !entries[i].deleted) BUF_PUSH(&m->shown, entries[i].ref);
    }
    m->gathers |= repeats;
}

parka_status merge_open(const read_context *context, const view_slice *slice, const keymap *only, slice_merge *out,
                        parka_error *err) {
    mem_pool *mem = context->env->mem;
    buf empty = {.mem = mem};
    *out = (slice_merge){.context = context,
                         .only = only,
                         .log_keys.mem = mem,
                         .entries = empty,
                         .hit_entries = empty,
                         .base_rows = empty,
                         .shown = empty,
                         .blends = empty};
    if (context->keys->order_type) TRY(col_init(mem, context->keys->order_type, &out->orders, err));
    if (slice->base) TRY(stored_open_base(context, slice->base, &out->base, err));
    TRY(blocks_load(context, slice, &out->blocks, err));
    if (out->blocks.count) TRY(fold_logs(out, err));
    if (slice->base) TRY(probe_base(&out->base, only ? only : &out->log_keys, &out->hits, &out->orders, err));
    decide(out);
    bool failed = out->hit_entries.failed || out->base_rows.failed || out->shown.failed || out->blends.failed;
    return failed ? err_memory(err) : PARKA_OK;
}

uint64_t merge_count_rows(const slice_merge *m) {
    uint64_t listed = BUF_COUNT(&m->base_rows, uint32_t);
    uint64_t in_base = m->only || !m->base.parquet ? listed : pq_file_rows(m->base.parquet) - listed;
    return in_base + BUF_COUNT(&m->shown, uint32_t);
}

void merge_close(slice_merge *m) {
    stored_close(&m->base);
    blocks_clear(&m->blocks);
    keymap_clear(&m->log_keys);
    probe_hits_clear(&m->hits);
    col_clear(&m->orders);
    buf *buffers[] = {&m->entries, &m->hit_entries, &m->base_rows, &m->shown, &m->blends};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
}
