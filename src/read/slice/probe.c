#include "read/slice/probe.h"

#include "column/keys/keybits.h"
#include "column/keys/sortable.h"
#include "index/bloom_read.h"

#define FEW_KEYS 2048 /* Up to here, comparing each key with a page's bounds is cheaper than reading the page. */

/* Asking the footer's filter for a key costs about as much as reading this many. */
#define ROWS_PER_FILTERED_KEY 8

/* Sorting a target by comparisons costs about as much as a bitmap of this many rows. */
#define ROWS_PER_SORTED_TARGET 1024

typedef struct {
    probe_hits hits;
    col_array orders;
} range_result;

typedef struct {
    const data_file *base;
    const keymap *wanted;
    const probe_hits *known; /* If set, the rows are known and `wanted` is NULL. */
    keybits bits;
    size_t least, greatest; /* The numbers of the least and the greatest wanted key. */
    row_ranges ranges;      /* Where the keys may be. Each range is searched by one thread. */
    range_result *results;  /* One for each range. */
} prober;

void ranges_add(row_ranges *ranges, size_t row_group, uint64_t row_group_start, uint64_t first, uint64_t end,
                size_t most_rows) {
    while (first < end) {
        row_range *last = ranges->count ? ranges->at + ranges->count - 1 : NULL;
        bool joins =
            last && last->row_group == row_group && last->first + last->count == first && last->count < most_rows;
        size_t count = (size_t)MIN(end - first, most_rows - (joins ? last->count : 0));
        row_range range = {row_group, row_group_start, first, count};
        if (joins) last->count += count;
        else VEC_PUSH(ranges, range);
        first += count;
    }
}

static int compare_with_bound(const col_array *keys, size_t number, const col_array *bounds, size_t zone) {
    if (keys->offsets.size) return span_compare(col_bytes_at(keys, number), col_bytes_at(bounds, zone));
    int64_t key = COL_VALUES(keys, int64_t)[number], bound = col_integer_at(bounds, zone);
    return (key > bound) - (key < bound);
}

static bool has_bounds(const pq_zones *zones, size_t zone) {
    return !col_is_null(&zones->min, zone) && !col_is_null(&zones->max, zone);
}

bool probe_zone_overlaps(const pq_zones *zones, size_t zone, const col_array *keys, size_t least, size_t greatest) {
    return !has_bounds(zones, zone) || (compare_with_bound(keys, greatest, &zones->min, zone) >= 0 &&
                                        compare_with_bound(keys, least, &zones->max, zone) <= 0);
}

static bool may_hold(const prober *p, const pq_zones *zones, size_t zone) {
    const col_array *keys = &p->wanted->keys;
    if (!has_bounds(zones, zone)) return true;
    if (!probe_zone_overlaps(zones, zone, keys, p->least, p->greatest)) return false;
    if (keys->length > FEW_KEYS) return true;
    for (size_t i = 0; i < keys->length; i++) {
        if (compare_with_bound(keys, i, &zones->min, zone) >= 0 && compare_with_bound(keys, i, &zones->max, zone) <= 0)
            return true;
    }
    return false;
}

/* Adds the pages of a row group that may hold a wanted key. Their statistics are read only if the row group's allow
 * one. */
static parka_status plan_row_group(prober *p, size_t row_group, uint64_t start, parka_error *err) {
    size_t column = p->base->context->keys->sorted_column;
    pq_zones zones = {0};
    if (column != COL_ABSENT) TRY(data_file_zones(p->base, row_group, column, false, &zones, err));
    bool possible = !zones.count || may_hold(p, &zones, 0);
    pq_zones_clear(&zones);
    if (!possible) return PARKA_OK;

    if (column != COL_ABSENT) TRY(data_file_zones(p->base, row_group, column, true, &zones, err));
    if (!zones.count)
        ranges_add(&p->ranges, row_group, start, 0, pq_row_group_rows(p->base->parquet, row_group), PROBE_RANGE_ROWS);
    const uint64_t *edges = zones.first_rows.at;
    for (size_t zone = 0; zone < zones.count; zone++) {
        if (may_hold(p, &zones, zone))
            ranges_add(&p->ranges, row_group, start, edges[zone], edges[zone + 1], PROBE_RANGE_ROWS);
    }
    pq_zones_clear(&zones);
    return VEC_STATUS(&p->ranges, err);
}

/* Gives rows that count from the start of the range. */
static parka_status append_hits(probe_hits *hits, const uint32_t *rows, const uint32_t *numbers, size_t count,
                                parka_error *err) {
    if (!count) return PARKA_OK;
    uint32_t *new_rows = VEC_EXTEND(&hits->rows, count), *new_numbers = VEC_EXTEND(&hits->numbers, count);
    if (!new_rows || !new_numbers) return err_memory(err);

    memcpy(new_rows, rows, count * sizeof *rows);
    memcpy(new_numbers, numbers, count * sizeof *numbers);
    hits->count += count;
    return PARKA_OK;
}

parka_status probe_read_keys(const data_file *base, const row_range *range, col_array *out, parka_error *err) {
    const read_context *context = base->context;
    col_array batch;
    TRY(col_init_sparse(context->env->mem, &context->schema->full, range->count, &batch, err));
    parka_status rc = data_file_read(base, range, &context->keys->stored_columns, NULL, &batch, err);
    if (!rc)
        rc = data_file_add_context(context, base->partition, base->name, keys_take(context->keys, &batch, out, err),
                                   err);
    col_clear(&batch);
    return rc;
}

static parka_status find_in_range(const prober *p, const row_range *range, probe_hits *hits, parka_error *err) {
    const read_context *context = p->base->context;
    col_array keys = {0};
    uint32_t *rows = NULL;
    parka_status rc;
    TRY_DONE(probe_read_keys(p->base, range, &keys, err));

    /* Few rows may match, so the room for all of them is not kept. */
    if (!(rows = mem_alloc(context->env->mem, 2 * range->count * sizeof *rows))) TRY_DONE(err_memory(err));
    uint32_t *numbers = rows + range->count;
    size_t count = keybits_find(&p->bits, p->wanted, &keys, rows, numbers);
    rc = append_hits(hits, rows, numbers, count, err);

done:
    mem_free(rows);
    col_clear(&keys);
    return rc;
}

static size_t count_below(const probe_hits *hits, uint64_t row) { return rows_below(hits->rows.at, hits->count, row); }

static parka_status take_known(const probe_hits *known, const row_range *range, probe_hits *hits, parka_error *err) {
    uint64_t start = range->row_group_start + range->first;
    size_t first = count_below(known, start);
    size_t count = count_below(known, start + range->count) - first;
    TRY(append_hits(hits, known->rows.at + first, known->numbers.at + first, count, err));
    for (size_t i = 0; i < count; i++) hits->rows.at[i] -= (uint32_t)start;
    return PARKA_OK;
}

static parka_status read_orders(const prober *p, const row_range *range, range_result *result, parka_error *err) {
    const read_context *context = p->base->context;
    mem_pool *mem = context->env->mem;
    col_array batch = {0};
    uint8_t *keep;
    parka_status rc;

    TRY(MEM_NEW(mem, keep, range->count, err));
    for (size_t i = 0; i < result->hits.count; i++) keep[result->hits.rows.at[i]] = 1;
    TRY_DONE(col_init_sparse(mem, &context->schema->full, result->hits.count, &batch, err));
    TRY_DONE(data_file_read(p->base, range, &context->keys->ordering_columns, keep, &batch, err));
    TRY_DONE(col_init(mem, context->keys->order_type, &result->orders, err));
    rc = keys_append_order(context->keys, &batch, &result->orders, err);

done:
    col_clear(&batch);
    mem_free(keep);
    return rc;
}

static parka_status probe_range(void *self, size_t index, parka_error *err) {
    const prober *p = self;
    const row_range *range = p->ranges.at + index;
    range_result *result = &p->results[index];
    result->hits.rows.mem = result->hits.numbers.mem = p->ranges.mem;
    TRY(p->known ? take_known(p->known, range, &result->hits, err) : find_in_range(p, range, &result->hits, err));
    if (result->hits.count && p->base->context->keys->order_type) TRY(read_orders(p, range, result, err));
    uint32_t *rows = result->hits.rows.at;
    for (size_t i = 0; i < result->hits.count; i++) rows[i] += (uint32_t)(range->row_group_start + range->first);
    return PARKA_OK;
}

static parka_status plan_ranges(prober *p, parka_error *err) {
    const col_array *keys = &p->wanted->keys;
    for (size_t i = 1; i < keys->length; i++) {
        if (col_sortable_less(keys, i, keys, p->least)) p->least = i;
        if (col_sortable_less(keys, p->greatest, keys, i)) p->greatest = i;
    }
    uint64_t start = 0;
    for (size_t row_group = 0; row_group < pq_file_groups(p->base->parquet); row_group++) {
        TRY(plan_row_group(p, row_group, start, err));
        start += pq_row_group_rows(p->base->parquet, row_group);
    }
    return PARKA_OK;
}

uint64_t ranges_rows(const row_ranges *ranges) {
    uint64_t rows = 0;
    for (size_t i = 0; i < ranges->count; i++) rows += ranges->at[i].count;
    return rows;
}

/* Drops all the ranges if the footer's bloom filter has none of the keys. */
static parka_status ask_bloom_filter(prober *p, parka_error *err) {
    bool possible = true;
    if (keymap_count(p->wanted) * ROWS_PER_FILTERED_KEY <= ranges_rows(&p->ranges)) {
        const data_file *base = p->base;
        parka_status rc = bloom_may_hold(base->context, base->parquet, base->input, &p->wanted->keys, &possible, err);
        TRY(data_file_add_context(base->context, base->partition, base->name, rc, err));
    }
    if (!possible) VEC_RESET(&p->ranges);
    return PARKA_OK;
}

static parka_status search_ranges(prober *p, probe_hits *out, col_array *orders, parka_error *err) {
    const tbl_env *env = p->base->context->env;
    size_t count = p->ranges.count;
    if (!p->known) TRY(keybits_make(p->wanted, ranges_rows(&p->ranges), &p->bits, err));
    parka_status rc = MEM_NEW(env->mem, p->results, count + 1, err);
    if (!rc) rc = pool_for(env->pool, count, probe_range, p, err);
    for (range_result *result = p->results; result && result < p->results + count; result++) {
        if (!rc) rc = append_hits(out, result->hits.rows.at, result->hits.numbers.at, result->hits.count, err);
        if (!rc && result->orders.field) rc = col_append_range(orders, &result->orders, 0, result->orders.length, err);
        probe_hits_clear(&result->hits);
        col_clear(&result->orders);
    }
    mem_free(p->results);
    return rc;
}

parka_status probe_plan(const data_file *base, const keymap *wanted, bool expected, row_ranges *out, parka_error *err) {
    prober p = {.base = base, .wanted = wanted, .ranges = *out};
    parka_status rc = keymap_count(wanted) ? plan_ranges(&p, err) : PARKA_OK;
    if (!rc && !expected) rc = ask_bloom_filter(&p, err);
    *out = p.ranges;
    return rc;
}

parka_status probe_ranges(const data_file *base, const keymap *wanted, keybits *made, const row_ranges *ranges,
                          bool expected, probe_hits *out, col_array *orders, parka_error *err) {
    mem_pool *mem = base->context->env->mem;
    prober p = {.base = base, .wanted = wanted, .ranges = *ranges};
    if (made) {
        p.bits = *made;
        *made = (keybits){0};
    }
    if (!expected) {
        READ_COUNT(base->context, files_ruled_out, !ranges->count);
        READ_COUNT(base->context, keys_compared, ranges_rows(ranges));
    }

    *out = (probe_hits){.rows.mem = mem, .numbers.mem = mem};
    parka_status rc = search_ranges(&p, out, orders, err);
    keybits_clear(&p.bits);
    return rc;
}

parka_status probe_base(const data_file *base, const keymap *wanted, keybits *made, bool expected, probe_hits *out,
                        col_array *orders, parka_error *err) {
    row_ranges ranges = {.mem = base->context->env->mem};
    *out = (probe_hits){0};
    parka_status rc = probe_plan(base, wanted, expected, &ranges, err);
    if (!rc) rc = probe_ranges(base, wanted, made, &ranges, expected, out, orders, err);
    VEC_CLEAR(&ranges);
    return rc;
}

static int order_targets(const void *a, const void *b) {
    uint32_t x = ((const probe_target *)a)->row, y = ((const probe_target *)b)->row;
    return (x > y) - (x < y);
}

static parka_status sort_few_targets(const probe_target *targets, size_t count, probe_hits *out, parka_error *err) {
    probe_target *sorted = mem_alloc(out->rows.mem, count * sizeof *sorted);
    if (!sorted) return err_memory(err);
    sort_items(memcpy(sorted, targets, count * sizeof *sorted), count, sizeof *sorted, order_targets);

    for (size_t i = 0; i < count; i++) {
        if (i && sorted[i].row == sorted[i - 1].row) continue;
        VEC_PUSH(&out->rows, sorted[i].row);
        VEC_PUSH(&out->numbers, sorted[i].number);
    }
    mem_free(sorted);
    if (out->rows.failed || out->numbers.failed) return err_memory(err);
    out->count = out->rows.count;
    return PARKA_OK;
}

/* Many targets are sorted in linear time: in a bitmap of the rows, a row's place is the number of bits before its own.
 */
parka_status probe_sort_targets(const probe_target *targets, size_t count, uint64_t base_rows, probe_hits *out,
                                parka_error *err) {
    struct {
        uint32_t bits, before;
    } *words;
    if (count < base_rows / ROWS_PER_SORTED_TARGET) return sort_few_targets(targets, count, out, err);

    size_t num_words = (size_t)base_rows / 32 + 1;
    TRY(MEM_NEW(out->rows.mem, words, num_words, err));
    for (size_t i = 0; i < count; i++) words[targets[i].row / 32].bits |= UINT32_C(1) << targets[i].row % 32;
    for (size_t i = 0; i < num_words; i++) {
        words[i].before = (uint32_t)out->count;
        if (words[i].bits) out->count += (size_t)__builtin_popcount(words[i].bits);
    }

    bool room = VEC_EXTEND(&out->rows, out->count) && VEC_EXTEND(&out->numbers, out->count);
    for (size_t i = 0; room && i < count; i++) {
        uint32_t row = targets[i].row, lower = words[row / 32].bits & ((UINT32_C(1) << row % 32) - 1);
        size_t place = words[row / 32].before + (size_t)__builtin_popcount(lower);
        out->rows.at[place] = row;
        out->numbers.at[place] = targets[i].number;
    }
    mem_free(words);
    return room ? PARKA_OK : err_memory(err);
}

/* Plans, in each row group, the rows from the first known one to the last. */
static parka_status plan_known(prober *p, parka_error *err) {
    const uint32_t *rows = p->known->rows.at;
    uint64_t start = 0;
    for (size_t row_group = 0; row_group < pq_file_groups(p->base->parquet); row_group++) {
        uint64_t end = start + pq_row_group_rows(p->base->parquet, row_group);
        size_t first = count_below(p->known, start), past = count_below(p->known, end);
        if (first < past)
            ranges_add(&p->ranges, row_group, start, rows[first] - start, rows[past - 1] + 1 - start, PROBE_RANGE_ROWS);
        start = end;
    }
    return VEC_STATUS(&p->ranges, err);
}

parka_status probe_targets(const data_file *base, const probe_target *targets, size_t count, probe_hits *out,
                           col_array *orders, parka_error *err) {
    mem_pool *mem = base->context->env->mem;
    probe_hits known = {.rows.mem = mem, .numbers.mem = mem};
    prober p = {.base = base, .known = &known, .ranges.mem = mem};
    *out = known;
    if (!count) return PARKA_OK;
    parka_status rc = probe_sort_targets(targets, count, pq_file_rows(base->parquet), &known, err);
    if (!rc) rc = plan_known(&p, err);
    if (!rc) rc = search_ranges(&p, out, orders, err);
    VEC_CLEAR(&p.ranges);
    probe_hits_clear(&known);
    return rc;
}

void probe_hits_clear(probe_hits *hits) {
    VEC_CLEAR(&hits->rows);
    VEC_CLEAR(&hits->numbers);
    hits->count = 0;
}
