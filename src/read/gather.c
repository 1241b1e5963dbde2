/* Assembles the shown rows of a merge in which one row may draw on several: partial updates. Each column of every log
 * row and hit goes into a pool, and the blends are replayed for that column to find where each value comes from. */
#include "read/merge.h"

static parka_status append_rows(const stored_rows *rows, const row_range *range, const uint8_t *keep, size_t count,
                                const col_set *columns, col_array *pool, parka_error *err) {
    col_array batch;
    parka_status rc = col_init_sparse(col_mem(pool), pool->field, count, &batch, err);
    if (!rc) rc = stored_read(rows, range, columns, keep, &batch, err);
    if (!rc) rc = col_append_sparse(pool, &batch, err);
    col_clear(&batch);
    return rc;
}

static parka_status append_hits(const slice_merge *m, const col_set *columns, col_array *pool, parka_error *err) {
    const uint32_t *rows = BUF_ITEMS(&m->hits.rows, uint32_t);
    row_range range = {0};
    for (size_t hit = 0; hit < m->hits.count; range.group++, range.group_start += range.count) {
        uint8_t *keep;
        size_t first = hit;
        range.count = pq_group_rows(m->base.parquet, range.group);
        TRY(MEM_NEW(col_mem(pool), keep, range.count + 1, err));
        for (; hit < m->hits.count && rows[hit] < range.group_start + range.count; hit++)
            keep[rows[hit] - range.group_start] = 1;
        parka_status rc = hit > first ? append_rows(&m->base, &range, keep, hit - first, columns, pool, err) : PARKA_OK;
        mem_free(keep);
        if (rc) return rc;
    }
    return PARKA_OK;
}

static parka_status fill_pool(const slice_merge *m, const col_set *columns, col_array *pool, parka_error *err) {
    for (size_t i = 0; i < columns->count; i++) {
        TRY(col_init(col_mem(pool), &pool->field->children[columns->at[i]], &pool->children[columns->at[i]], err));
    }
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        row_range all = {.count = block->count};
        if (block->rows.block) TRY(append_rows(&block->rows, &all, NULL, all.count, columns, pool, err));
        for (size_t i = 0; !block->rows.block && i < columns->count; i++)
            TRY(col_append_nulls(&pool->children[columns->at[i]], all.count, err));
    }
    return append_hits(m, columns, pool, err);
}

/* Marks the rows of the pool that have something to say in the column. */
static void mark_given(const slice_merge *m, size_t column, const col_array *values, uint8_t *given) {
    const tbl_config *config = &m->context->state->config;
    const char *fallback = values->field->avro_default;
    memset(given, 1, values->length);
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        if (block->partial && block->rows.block && stored_column(&block->rows, column) == COL_ABSENT)
            memset(given + block->first, 0, block->count);
    }
    if (column < META_COUNT) return;
    if (config->partial == PARTIAL_FILL_UNAVAILABLE && config->unavailable_value)
        stored_unmark_equal(values, config->unavailable_value, given);
    if (config->partial != PARTIAL_IGNORE_DEFAULTS || (fallback && strcmp(fallback, "null") != 0)) return;
    for (size_t row = 0; row < values->length; row++) given[row] &= !col_is_null(values, row);
}

static uint32_t source_of(uint32_t ref, size_t pool_rows, const uint32_t *blended) {
    return ref < pool_rows ? ref : blended[KEY_ABSENT - 1 - ref];
}

static parka_status gather_column(const slice_merge *m, size_t column, const col_array *values, col_array *out,
                                  parka_error *err) {
    const merge_blend *blends = BUF_ITEMS(&m->blends, merge_blend);
    size_t num_blends = BUF_COUNT(&m->blends, merge_blend), num_shown = BUF_COUNT(&m->shown, uint32_t);
    TRY(col_init(col_mem(values), values->field, out, err));
    uint32_t *blended = mem_alloc(col_mem(values), (num_blends + num_shown) * sizeof *blended + values->length);
    if (!blended) return err_memory(err);
    uint32_t *taken = blended + num_blends;
    uint8_t *given = (uint8_t *)(taken + num_shown);
    mark_given(m, column, values, given);
    for (size_t i = 0; i < num_blends; i++) {
        uint32_t winner = source_of(blends[i].winner, values->length, blended);
        blended[i] = given[winner] ? winner : source_of(blends[i].loser, values->length, blended);
    }
    for (size_t i = 0; i < num_shown; i++)
        taken[i] = source_of(BUF_ITEMS(&m->shown, uint32_t)[i], values->length, blended);
    parka_status rc = col_append_taken(out, values, taken, num_shown, err);
    mem_free(blended);
    return rc;
}

parka_status merge_gather(const slice_merge *merge, const col_set *columns, col_array *sparse, parka_error *err) {
    col_array pool;
    parka_status rc = col_init_sparse(col_mem(sparse), sparse->field, 0, &pool, err);
    if (!rc) rc = fill_pool(merge, columns, &pool, err);
    for (size_t i = 0; !rc && i < columns->count; i++) {
        size_t column = columns->at[i];
        rc = gather_column(merge, column, &pool.children[column], &sparse->children[column], err);
    }
    sparse->length = BUF_COUNT(&merge->shown, uint32_t);
    col_clear(&pool);
    return rc;
}
