/* Assembles the shown rows of a merge in which one row may draw on several: partial updates. Each column of the rows
 * that they draw on goes into a pool, and the partial merges are replayed for that column to find where each value
 * comes from.
 */
#include "read/slice/merge.h"

typedef struct {
    const slice_merge *merge;
    size_t num_refs, num_partial_merges, num_shown;
    uint32_t *refs; /* Rising: the reference of each row of the pool. */
    /* These count the pool's rows, and then the partial merges. */
    partial_merge *partial_merges;
    uint32_t *shown;
    col_array pool;
} gathering;

static int order_refs(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static size_t count_refs_below(const gathering *g, size_t ref) { return rows_below(g->refs, g->num_refs, ref); }

/* `named` is the partial merges and then the shown rows, as references; they become places. */
static void number_rows(gathering *g, uint32_t *named, size_t count) {
    size_t num_rows = g->merge->num_log_rows + g->merge->hits.count;
    memcpy(g->refs, named, count * sizeof *named);
    sort_items(g->refs, count, sizeof *g->refs, order_refs);
    for (size_t i = 0; i < count && g->refs[i] < num_rows; i++) {
        if (!g->num_refs || g->refs[g->num_refs - 1] != g->refs[i]) g->refs[g->num_refs++] = g->refs[i];
    }
    for (size_t i = 0; i < count; i++) {
        named[i] =
            (uint32_t)(named[i] < num_rows ? count_refs_below(g, named[i]) : g->num_refs + (KEY_ABSENT - 1 - named[i]));
    }
}

static parka_status append_rows(gathering *g, const data_file *rows, const row_range *range, const uint8_t *keep,
                                const col_set *columns, parka_error *err) {
    col_array batch;
    parka_status rc =
        col_init_sparse(col_mem(&g->pool), g->pool.field, col_count_marked(keep, range->count), &batch, err);
    if (!rc && batch.length) rc = data_file_read(rows, range, columns, keep, &batch, err);
    if (!rc && batch.length) rc = col_append_sparse(&g->pool, &batch, err);
    col_clear(&batch);
    return rc;
}

/* Takes the next of `refs`, for as long as they lie in the range. Those of a block count from `range->group_start`. */
static parka_status take_range(gathering *g, const data_file *rows, const row_range *range, const col_set *columns,
                               parka_error *err) {
    const slice_merge *m = g->merge;
    uint8_t *keep;
    TRY(MEM_NEW(col_mem(&g->pool), keep, range->count + 1, err));
    for (size_t i = g->pool.length; i < g->num_refs && (rows->parquet || g->refs[i] < m->num_log_rows); i++) {
        size_t row = rows->parquet ? BUF_ITEMS(&m->hits.rows, uint32_t)[g->refs[i] - m->num_log_rows] : g->refs[i];
        if (row >= range->group_start + range->count) break;
        keep[row - range->group_start] = 1;
    }
    parka_status rc = append_rows(g, rows, range, keep, columns, err);
    mem_free(keep);
    return rc;
}

/* No shown row draws on a delete, so a block of those has none of the references. */
static parka_status fill_pool(gathering *g, const col_set *columns, parka_error *err) {
    const slice_merge *m = g->merge;
    col_array *pool = &g->pool;
    for (size_t i = 0; i < columns->count; i++) {
        TRY(col_init(col_mem(pool), &pool->field->children[columns->at[i]], &pool->children[columns->at[i]], err));
    }
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        row_range all = {.group_start = block->first, .count = block->count};
        if (block->rows.block) TRY(take_range(g, &block->rows, &all, columns, err));
    }
    for (row_range range = {0}; pool->length < g->num_refs; range.group++, range.group_start += range.count) {
        range.count = pq_group_rows(m->base.parquet, range.group);
        TRY(take_range(g, &m->base, &range, columns, err));
    }
    return PARKA_OK;
}

void merge_unmark_withheld(const tbl_config *config, const col_array *values, uint8_t *given) {
    const char *fallback = values->field->avro_default;
    if (config->partial == PARTIAL_FILL_UNAVAILABLE && config->unavailable_value)
        data_file_unmark_equal(values, config->unavailable_value, given);
    if (config->partial != PARTIAL_IGNORE_DEFAULTS || (fallback && strcmp(fallback, "null") != 0)) return;
    for (size_t row = 0; row < values->length; row++) given[row] &= !col_is_null(values, row);
}

/* Marks the rows of the pool that have something to say in the column. */
static void mark_given(const gathering *g, size_t column, const col_array *values, uint8_t *given) {
    const slice_merge *m = g->merge;
    memset(given, 1, values->length);
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        if (!block->partial || !block->rows.block || data_file_column(&block->rows, column) != COL_ABSENT) continue;
        size_t first = count_refs_below(g, block->first);
        memset(given + first, 0, count_refs_below(g, block->first + block->count) - first);
    }
    if (column >= META_COUNT) merge_unmark_withheld(&m->context->state->config, values, given);
}

static uint32_t source_of(uint32_t place, size_t pool_rows, const uint32_t *combined) {
    return place < pool_rows ? place : combined[place - pool_rows];
}

static parka_status gather_column(const gathering *g, size_t column, col_array *out, parka_error *err) {
    const col_array *values = &g->pool.children[column];
    TRY(col_init(col_mem(values), values->field, out, err));
    uint32_t *combined =
        mem_alloc(col_mem(values), (g->num_partial_merges + g->num_shown) * sizeof *combined + values->length);
    if (!combined) return err_memory(err);
    uint32_t *taken = combined + g->num_partial_merges;
    uint8_t *given = (uint8_t *)(taken + g->num_shown);
    mark_given(g, column, values, given);
    for (size_t i = 0; i < g->num_partial_merges; i++) {
        uint32_t winner = source_of(g->partial_merges[i].winner, values->length, combined);
        combined[i] = given[winner] ? winner : source_of(g->partial_merges[i].loser, values->length, combined);
    }
    for (size_t i = 0; i < g->num_shown; i++) taken[i] = source_of(g->shown[i], values->length, combined);
    parka_status rc = col_append_taken(out, values, taken, g->num_shown, err);
    mem_free(combined);
    return rc;
}

parka_status merge_gather(const slice_merge *merge, const col_set *columns, col_array *sparse, parka_error *err) {
    gathering g = {merge, .num_partial_merges = BUF_COUNT(&merge->partial_merges, partial_merge),
                   .num_shown = BUF_COUNT(&merge->shown, uint32_t)};
    size_t count = 2 * g.num_partial_merges + g.num_shown;
    buf named = {.mem = col_mem(sparse)};
    parka_status rc;
    buf_put_span(&named, buf_span(&merge->partial_merges));
    buf_put_span(&named, buf_span(&merge->shown));
    buf_extend(&named, count * sizeof *g.refs);
    TRY_DONE(buf_status(&named, err));
    g.partial_merges = BUF_ITEMS(&named, partial_merge);
    g.shown = BUF_ITEMS(&named, uint32_t) + 2 * g.num_partial_merges;
    g.refs = g.shown + g.num_shown;
    number_rows(&g, BUF_ITEMS(&named, uint32_t), count);
    TRY_DONE(col_init_sparse(named.mem, sparse->field, 0, &g.pool, err));
    TRY_DONE(fill_pool(&g, columns, err));
    for (size_t i = 0; i < columns->count; i++)
        TRY_DONE(gather_column(&g, columns->at[i], &sparse->children[columns->at[i]], err));
    sparse->length = g.num_shown;
done:
    col_clear(&g.pool);
    buf_clear(&named);
    return rc;
}
