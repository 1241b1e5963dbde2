/* Assembles the shown rows of a merge in which one row may draw on several, as under partial updates.
 *
 * All the rows that are drawn on are first read into one batch, the sources. Then, for each column, the partial
 * merges are replayed to find which source gives each shown row its value.
 *
 * A place is a reference renumbered for this: first the rows of the sources, and then the partial merges. */
#include "read/slice/merge.h"

#include <assert.h>

typedef struct {
    const slice_merge *merge;
    size_t num_refs, num_partial_merges, num_shown;
    uint32_t *refs;                /* For each source, its reference. They rise. */
    partial_merge *partial_merges; /* The merge's, with places for references. */
    uint32_t *shown;               /* Likewise. */
    col_array sources;
} gathering;

static int order_refs(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static size_t count_refs_below(const gathering *g, size_t ref) { return rows_below(g->refs, g->num_refs, ref); }

/* Turns the references in `named` into places, and lists in `refs` the rows among them. */
static void number_places(gathering *g, uint32_t *named, size_t count) {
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
        col_init_sparse(col_mem(&g->sources), g->sources.field, col_count_marked(keep, range->count), &batch, err);
    if (!rc && batch.length) rc = data_file_read(rows, range, columns, keep, &batch, err);
    if (!rc && batch.length) rc = col_append_sparse(&g->sources, &batch, err);
    col_clear(&batch);
    return rc;
}

/* Reads the next sources, for as long as they lie in the range. For a block, the range starts at the reference of
 * its first row. */
static parka_status take_range(gathering *g, const data_file *rows, const row_range *range, const col_set *columns,
                               parka_error *err) {
    const slice_merge *m = g->merge;
    uint8_t *keep;
    TRY(MEM_NEW(col_mem(&g->sources), keep, range->count + 1, err));
    for (size_t i = g->sources.length; i < g->num_refs && (rows->parquet || g->refs[i] < m->num_log_rows); i++) {
        size_t row = rows->parquet ? m->hits.rows.at[g->refs[i] - m->num_log_rows] : g->refs[i];
        if (row >= range->row_group_start + range->count) break;
        keep[row - range->row_group_start] = 1;
    }
    parka_status rc = append_rows(g, rows, range, keep, columns, err);
    mem_free(keep);
    return rc;
}

/* Reads the sources. Delete blocks are passed over, since no shown row draws on a delete. */
static parka_status read_sources(gathering *g, const col_set *columns, parka_error *err) {
    const slice_merge *m = g->merge;
    col_array *sources = &g->sources;
    for (size_t i = 0; i < columns->count; i++) {
        TRY(col_init(col_mem(sources), &sources->field->children[columns->at[i]], &sources->children[columns->at[i]],
                     err));
    }

    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        row_range all = {.row_group_start = block->first, .count = block->count};
        if (block->rows.block) TRY(take_range(g, &block->rows, &all, columns, err));
    }

    for (row_range range = {0}; sources->length < g->num_refs;
         range.row_group++, range.row_group_start += range.count) {
        range.count = pq_row_group_rows(m->base.parquet, range.row_group);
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

/* Marks the sources that give a value for the column. */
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

/* `combined` has the source of each partial merge that has been replayed. */
static uint32_t source_of(uint32_t place, size_t num_sources, const uint32_t *combined) {
    return place < num_sources ? place : combined[place - num_sources];
}

static parka_status gather_column(const gathering *g, size_t column, col_array *out, parka_error *err) {
    const col_array *values = &g->sources.children[column];
    TRY(col_init(col_mem(values), values->field, out, err));
    uint32_t *combined =
        mem_alloc(col_mem(values), (g->num_partial_merges + g->num_shown) * sizeof *combined + values->length);
    if (!combined) return err_memory(err);
    uint32_t *taken = combined + g->num_partial_merges;
    uint8_t *given = (uint8_t *)(taken + g->num_shown);

    mark_given(g, column, values, given);
    for (size_t i = 0; i < g->num_partial_merges; i++) {
        assert(MAX(g->partial_merges[i].winner, g->partial_merges[i].loser) < values->length + i);
        uint32_t winner = source_of(g->partial_merges[i].winner, values->length, combined);
        combined[i] = given[winner] ? winner : source_of(g->partial_merges[i].loser, values->length, combined);
    }

    for (size_t i = 0; i < g->num_shown; i++) taken[i] = source_of(g->shown[i], values->length, combined);
    parka_status rc = col_append_taken(out, values, taken, g->num_shown, err);
    mem_free(combined);
    return rc;
}

parka_status merge_gather(const slice_merge *merge, const col_set *columns, col_array *sparse, parka_error *err) {
    gathering g = {merge, .num_partial_merges = merge->partial_merges.count, .num_shown = merge->shown.count};
    size_t count = 2 * g.num_partial_merges + g.num_shown;
    uint32_t *named;
    parka_status rc;

    /* One allocation has the partial merges, the shown rows, and room for as many sources. */
    TRY(MEM_NEW(col_mem(sparse), named, 2 * count + 1, err));
    g.partial_merges = (partial_merge *)named;
    g.shown = named + 2 * g.num_partial_merges;
    g.refs = g.shown + g.num_shown;
    for (size_t i = 0; i < g.num_partial_merges; i++) g.partial_merges[i] = merge->partial_merges.at[i];
    for (size_t i = 0; i < g.num_shown; i++) g.shown[i] = merge->shown.at[i];
    number_places(&g, named, count);

    TRY_DONE(col_init_sparse(col_mem(sparse), sparse->field, 0, &g.sources, err));
    TRY_DONE(read_sources(&g, columns, err));
    for (size_t i = 0; i < columns->count; i++)
        TRY_DONE(gather_column(&g, columns->at[i], &sparse->children[columns->at[i]], err));
    sparse->length = g.num_shown;

done:
    col_clear(&g.sources);
    mem_free(named);
    return rc;
}
