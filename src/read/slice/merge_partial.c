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
    merge_batch *batch;
    size_t num_refs, num_partial_merges, num_shown;
    uint32_t *refs;                /* For each source, its reference. They rise. */
    partial_merge *partial_merges; /* Those that the batch draws on, with places for references. */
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
    g->batch->exceeded = g->num_shown > 1 && col_size_bytes(&g->sources) > g->batch->most_bytes;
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
        if (block->rows.block && !g->batch->exceeded) TRY(take_range(g, &block->rows, &all, columns, err));
    }

    for (row_range range = {0}; sources->length < g->num_refs && !g->batch->exceeded;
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

static bool is_partial_merge(const slice_merge *m, uint32_t ref) { return ref >= m->num_log_rows + m->hits.count; }

/* `renamed` has for each of the merge's partial merges its reference in the batch. */
static uint32_t rename_ref(const slice_merge *m, const uint32_t *renamed, uint32_t ref) {
    return is_partial_merge(m, ref) ? renamed[KEY_ABSENT - 1 - ref] : ref;
}

static void mark_needed(const slice_merge *m, uint32_t *renamed, uint32_t ref) {
    if (is_partial_merge(m, ref)) renamed[KEY_ABSENT - 1 - ref] = 1;
}

/* Lists the batch's rows and the partial merges that they draw on. Gives in `out` the one allocation that has those,
 * and room for as many sources. */
static parka_status list_batch(gathering *g, mem_pool *mem, uint32_t **out, parka_error *err) {
    const slice_merge *m = g->merge;
    const partial_merge *all = m->partial_merges.at;
    uint32_t *renamed;
    TRY(MEM_NEW(mem, renamed, m->partial_merges.count + 1, err));
    for (size_t i = 0; i < g->num_shown; i++) mark_needed(m, renamed, m->shown.at[g->batch->first + i]);
    for (size_t i = m->partial_merges.count; i-- > 0;) {
        if (!renamed[i]) continue;
        mark_needed(m, renamed, all[i].winner);
        mark_needed(m, renamed, all[i].loser);
        g->num_partial_merges++;
    }

    size_t count = 2 * g->num_partial_merges + g->num_shown;
    parka_status rc = MEM_NEW(mem, *out, 2 * count + 1, err);
    if (rc) goto done;
    g->partial_merges = (partial_merge *)*out;
    g->shown = *out + 2 * g->num_partial_merges;
    g->refs = g->shown + g->num_shown;

    for (uint32_t i = 0, next = 0; i < m->partial_merges.count; i++) {
        if (!renamed[i]) continue;
        g->partial_merges[next] =
            (partial_merge){rename_ref(m, renamed, all[i].winner), rename_ref(m, renamed, all[i].loser)};
        renamed[i] = KEY_ABSENT - 1 - next++;
    }
    for (size_t i = 0; i < g->num_shown; i++) g->shown[i] = rename_ref(m, renamed, m->shown.at[g->batch->first + i]);
    number_places(g, *out, count);
done:
    mem_free(renamed);
    return rc;
}

parka_status merge_gather_batch(const slice_merge *merge, const col_set *columns, merge_batch *batch, col_array *sparse,
                                parka_error *err) {
    gathering g = {merge, batch, .num_shown = batch->count};
    uint32_t *named;
    parka_status rc;
    batch->exceeded = false;
    TRY(list_batch(&g, col_mem(sparse), &named, err));

    TRY_DONE(col_init_sparse(col_mem(sparse), sparse->field, 0, &g.sources, err));
    TRY_DONE(read_sources(&g, columns, err));
    if (batch->exceeded) goto done;
    for (size_t i = 0; i < columns->count; i++)
        TRY_DONE(gather_column(&g, columns->at[i], &sparse->children[columns->at[i]], err));
    sparse->length = g.num_shown;

done:
    col_clear(&g.sources);
    mem_free(named);
    return rc;
}

parka_status merge_gather(const slice_merge *merge, const col_set *columns, col_array *sparse, parka_error *err) {
    merge_batch all = {.count = merge->shown.count, .most_bytes = UINT64_MAX};
    return merge_gather_batch(merge, columns, &all, sparse, err);
}
