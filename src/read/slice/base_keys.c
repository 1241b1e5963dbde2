#include "read/slice/base_keys.h"

#include "column/keys/packed.h"

#define RUN_ROWS ((size_t)32 << 10) /* So that a run's keys are still in the processor's cache as they are packed. */
#define REMOTE_RUN_ROWS ((size_t)256 << 10)
#define PREFETCH_AHEAD 8

typedef struct {
    packed_run keys, orders;
} key_run;

struct base_keys {
    cached_item item;
    mem_pool *mem;
    size_t rows, num_runs;
    bool has_orders;
    key_run *runs;
    uint32_t *firsts; /* The first row of each run. */
    key_chains chains;
};

typedef struct {
    const data_file *base;
    row_ranges ranges;
    uint32_t *hashes;
    base_keys *kept; /* Or NULL. */
} key_reader;

static void free_base_keys(cached_item *self) {
    base_keys *keys = (base_keys *)self;
    for (size_t i = 0; i < keys->num_runs; i++) {
        packed_clear(&keys->runs[i].keys);
        packed_clear(&keys->runs[i].orders);
    }
    chains_clear(&keys->chains);
    mem_free(keys->runs);
    mem_free(keys->firsts);
    mem_free(keys);
}

/* ---- Reading ---- */

static uint64_t estimate_columns(const data_file *base, const col_set *columns, const col_field *type) {
    uint64_t rows = pq_file_rows(base->parquet), bytes = rows * sizeof(int64_t);
    for (size_t i = 0; type == &keymap_strings && i < columns->count; i++) {
        size_t own = data_file_column(base, columns->at[i]);
        for (size_t row_group = 0; own != COL_ABSENT && row_group < pq_file_groups(base->parquet); row_group++)
            bytes += pq_column_decoded_bytes(base->parquet, row_group, own);
    }
    return type ? bytes : 0;
}

uint64_t base_keys_estimate_bytes(const data_file *base) {
    const tbl_keys *keys = base->context->keys;
    return pq_file_rows(base->parquet) * CHAINS_BYTES_PER_ROW +
           estimate_columns(base, &keys->stored_columns, keys->type) +
           estimate_columns(base, &keys->ordering_columns, keys->order_type);
}

static parka_status pack_orders(const data_file *base, const row_range *range, packed_run *out, parka_error *err) {
    const read_context *context = base->context;
    col_array batch, orders = {0};
    parka_status rc;

    TRY(col_init_sparse(context->env->mem, &context->schema->full, range->count, &batch, err));
    TRY_DONE(data_file_read(base, range, &context->keys->ordering_columns, NULL, &batch, err));
    TRY_DONE(col_init(context->env->mem, context->keys->order_type, &orders, err));
    TRY_DONE(keys_append_order(context->keys, &batch, &orders, err));
    rc = packed_make(&orders, out, NULL, err);

done:
    col_clear(&orders);
    col_clear(&batch);
    return rc;
}

static parka_status read_run(void *self, size_t index, parka_error *err) {
    const key_reader *reader = self;
    const row_range *range = &reader->ranges.at[index];
    uint32_t *hashes = reader->hashes + range->row_group_start + range->first;
    key_run *run = reader->kept ? &reader->kept->runs[index] : NULL;
    col_array keys = {0};

    parka_status rc = probe_read_keys(reader->base, range, &keys, err);
    if (!rc && run) rc = packed_make(&keys, &run->keys, hashes, err);
    else if (!rc) packed_hash_keys(&keys, hashes);
    col_clear(&keys);
    return !rc && run && reader->kept->has_orders ? pack_orders(reader->base, range, &run->orders, err) : rc;
}

static parka_status new_base_keys(const data_file *base, const row_ranges *ranges, base_keys **out, parka_error *err) {
    mem_pool *mem = ranges->mem;
    TRY(MEM_NEW(mem, *out, 1, err));
    base_keys *keys = *out;
    *keys = (base_keys){.item = {1, free_base_keys},
                        .mem = mem,
                        .rows = (size_t)pq_file_rows(base->parquet),
                        .has_orders = base->context->keys->order_type};
    TRY(MEM_NEW(mem, keys->runs, ranges->count + 1, err));
    TRY(MEM_NEW(mem, keys->firsts, ranges->count + 1, err));
    for (; keys->num_runs < ranges->count; keys->num_runs++) {
        const row_range *range = &ranges->at[keys->num_runs];
        keys->firsts[keys->num_runs] = (uint32_t)(range->row_group_start + range->first);
    }
    return PARKA_OK;
}

parka_status base_keys_read(const data_file *base, uint32_t **out_hashes, base_keys **out, parka_error *err) {
    const tbl_env *env = base->context->env;
    key_reader reader = {.base = base, .ranges.mem = env->mem};
    size_t run_rows = store_is_remote(env->store) ? REMOTE_RUN_ROWS : RUN_ROWS;
    parka_status rc;

    uint64_t start = 0;
    for (size_t row_group = 0; row_group < pq_file_groups(base->parquet); row_group++) {
        ranges_add(&reader.ranges, row_group, start, 0, pq_row_group_rows(base->parquet, row_group), run_rows);
        start += pq_row_group_rows(base->parquet, row_group);
    }
    *out_hashes = reader.hashes = mem_alloc(env->mem, (size_t)start * sizeof *reader.hashes);
    TRY_DONE(reader.hashes ? VEC_STATUS(&reader.ranges, err) : err_memory(err));

    if (out) TRY_DONE(new_base_keys(base, &reader.ranges, &reader.kept, err));
    rc = pool_for(env->pool, reader.ranges.count, read_run, &reader, err);

done:
    VEC_CLEAR(&reader.ranges);
    if (rc) cached_item_release(base_keys_item(reader.kept));
    if (out) *out = rc ? NULL : reader.kept;
    return rc;
}

parka_status base_keys_index(base_keys *keys, uint32_t *hashes, parka_error *err) {
    return chains_make(keys->mem, hashes, keys->rows, &keys->chains, err);
}

uint64_t base_keys_size_bytes(const base_keys *keys) {
    uint64_t bytes = chains_size_bytes(&keys->chains) + mem_usable(keys->runs) + mem_usable(keys->firsts);
    for (size_t i = 0; i < keys->num_runs; i++)
        bytes += packed_size_bytes(&keys->runs[i].keys) + packed_size_bytes(&keys->runs[i].orders);
    return bytes;
}

/* ---- Searching ---- */

/* Gives the run that has the row, and turns `*row` into its place there. Rows come in no order, so the search is made
 * without branches. */
static inline const key_run *run_of(const base_keys *keys, uint32_t *row) {
    const uint32_t *first = keys->firsts;
    for (size_t left = keys->num_runs; left > 1; left -= left / 2) first += first[left / 2] <= *row ? left / 2 : 0;
    *row -= *first;
    return &keys->runs[first - keys->firsts];
}

static void drop_other_keys(const base_keys *keys, const keymap *wanted, key_candidates *candidates) {
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        uint32_t later = candidates->at[MIN(i + PREFETCH_AHEAD, candidates->count - 1)].row;
        const key_run *later_run = run_of(keys, &later);
        packed_prefetch(&later_run->keys, later);
        packed_prefetch(&later_run->orders, later);

        key_candidate candidate = candidates->at[i];
        uint32_t row = candidate.row;
        const key_run *run = run_of(keys, &row);
        if (packed_equals(&run->keys, row, &wanted->keys, candidate.number)) candidates->at[kept++] = candidate;
    }
    candidates->count = kept;
}

parka_status base_keys_find(const base_keys *keys, const keymap *wanted, const uint32_t *hashes, probe_hits *out,
                            col_array *orders, parka_error *err) {
    key_candidates found = {.mem = keys->mem};
    *out = (probe_hits){.rows.mem = keys->mem, .numbers.mem = keys->mem};
    parka_status rc = chains_find(&keys->chains, hashes, keymap_count(wanted), &found, err);
    if (!rc) drop_other_keys(keys, wanted, &found);
    if (!rc && found.count) rc = probe_sort_targets(found.at, found.count, keys->rows, out, err);
    VEC_CLEAR(&found);

    for (size_t i = 0; !rc && keys->has_orders && i < out->count; i++) {
        uint32_t row = out->rows.at[i];
        const key_run *run = run_of(keys, &row);
        rc = packed_append(&run->orders, row, orders, err);
    }
    return rc;
}
