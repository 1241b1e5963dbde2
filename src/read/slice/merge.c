/* merge.h has the states of a merge, and its invariants. */
#include "read/slice/merge.h"

#include "column/shard.h"
#include "format/log/targets.h"
#include "read/slice/cached_files.h"
#include "read/slice/cached_logs.h"

#include <assert.h>

#define BYTES_PER_LOG_ROW 96 /* Of the hash table and the lists of a merge, with room to grow. */
#define BYTES_PER_TEXT_KEY 80
#define DECODED_BYTES_PER_BYTE 4
#define MOST_SHARDS 64 /* Each reads the keys again, so a limit that is far too small is exceeded instead. */
#define MOST_LOG_ROWS (INT32_MAX / 2) /* Leaves room for the references of hits and of partial merges. */

/* Records a partial merge, and returns its reference. */
static uint32_t combine_partial(slice_merge *m, uint32_t winner, uint32_t loser) {
    partial_merge made = {winner, loser};
    VEC_PUSH(&m->partial_merges, made);
    return KEY_ABSENT - (uint32_t)m->partial_merges.count;
}

/* Folds a later log row into its key's entry. */
static void fold_row(slice_merge *m, merge_entry *entry, merge_entry later, bool from_delete_block) {
    /* A delete without an ordering value beats any older row. A later delete that has one must not weaken it. */
    bool deleted_unconditionally = entry->deleted && entry->order == KEY_ABSENT;
    if (from_delete_block && deleted_unconditionally) return;

    bool wins = version_wins(merge_entry_version(m, &later), merge_entry_version(m, entry));
    if (m->gathers && !later.deleted && !entry->deleted) {
        entry->ref = later.ref =
            wins ? combine_partial(m, later.ref, entry->ref) : combine_partial(m, entry->ref, later.ref);
        if (later.order == KEY_ABSENT) later.order = entry->order;
    }
    if (wins) *entry = later;
}

/* Lists the rows of `keys` that the merge is about: those in `only`, or else those of the shard. */
static size_t select_rows(const slice_merge *m, const col_array *keys, uint32_t *rows, uint32_t *scratch) {
    size_t count = 0;
    if (m->only) return keybits_find(&m->only_bits, m->only, keys, rows, scratch);

    key_shard shard = {{.rule = SPLIT_BY_HIGH_BITS, .num_ranges = m->num_shards}, .first = m->shard, .size = 1};
    for (size_t row = 0; row < keys->length; row++) {
        rows[count] = (uint32_t)row;
        count += key_shard_has(shard, keys, row);
    }
    return count;
}

/* Adds the keys of the selected `rows` to `log_keys`, and gives each one's number there. */
static parka_status number_keys(slice_merge *m, const col_array *keys, const uint32_t *rows, size_t count,
                                uint32_t *numbers, parka_error *err) {
    if (count == keys->length) return keymap_add(&m->log_keys, keys, numbers, err);
    col_array wanted;
    TRY(col_init(col_mem(keys), keys->field, &wanted, err));
    parka_status rc = col_append_taken(&wanted, keys, rows, count, err);
    if (!rc) rc = keymap_add(&m->log_keys, &wanted, numbers, err);
    col_clear(&wanted);
    return rc;
}

/* Adds the base rows that the block says it replaces to `targets`. Clears `targeted` if the block does not say, or
 * speaks of another base file. */
static parka_status note_targets(slice_merge *m, const slice_block *block, const uint32_t *rows,
                                 const uint32_t *numbers, size_t count, parka_error *err) {
    mem_pool *mem = m->targets.mem;
    buf note = {.mem = mem};
    uint32_t *positions = NULL;
    parka_status rc = PARKA_OK;

    m->targeted = false;
    if (block->rows.block) TRY_DONE(log_data_note(block->rows.block, LOG_TARGETS_KEY, &note, &m->targeted, err));
    if (!m->targeted) goto done;

    TRY_DONE(MEM_NEW(mem, positions, block->count + 1, err));
    TRY_DONE(log_targets_parse(mem, buf_span(&note), m->base.name, pq_file_rows(m->base.parquet), positions,
                               block->count, &m->targeted, err));
    for (size_t i = 0; m->targeted && i < count; i++) {
        probe_target target = {positions[rows[i]], numbers[i]};
        VEC_PUSH(&m->targets, target);
    }
    rc = VEC_STATUS(&m->targets, err);

done:
    mem_free(positions);
    buf_clear(&note);
    return data_file_add_context(m->context, block->file->partition, block->file->name, rc, err);
}

static parka_status fold_block(slice_merge *m, const slice_block *block, const log_block_keys *block_keys,
                               deleted_rows *deletes, parka_error *err) {
    uint32_t *rows = mem_alloc(m->entries.mem, 2 * block->count * sizeof *rows);
    if (!rows) return err_memory(err);
    uint32_t *numbers = rows + block->count, first_order = (uint32_t)m->orders.length;

    size_t count = 0;
    parka_status rc = PARKA_OK;
    if (block->cached) rc = cached_block_find(block->cached, &m->wanted, rows, &count, err);
    else count = select_rows(m, &block_keys->keys, rows, numbers);
    if (m->only && !count) goto done;

    if (!rc) rc = number_keys(m, &block_keys->keys, rows, count, numbers, err);
    if (!rc && m->targeted) {
        rc = m->finds_deletes && block->block.type == LOG_DELETE
                 ? deleted_rows_add(deletes, &m->base, block, numbers, &m->targets, err)
                 : note_targets(m, block, rows, numbers, count, err);
    }
    if (!rc && m->orders.field) rc = col_append_taken(&m->orders, &block_keys->orders, rows, count, err);
    if (!rc && !VEC_RESERVE(&m->entries, count)) rc = err_memory(err);

    for (uint32_t i = 0; !rc && i < count; i++) {
        merge_entry later = {.ref = (uint32_t)block->first + rows[i],
                             .order = block_keys->unordered.data[rows[i]] ? KEY_ABSENT : first_order + i,
                             .deleted = !block_keys->live.data[rows[i]]};
        assert(numbers[i] <= m->entries.count); /* Keys are numbered in the order of their first rows. */
        if (numbers[i] == m->entries.count) VEC_PUSH(&m->entries, later);
        else fold_row(m, m->entries.at + numbers[i], later, block->block.type == LOG_DELETE);
    }

done:
    mem_free(rows);
    return rc;
}

static parka_status number_rows(slice_merge *m, slice_block *block, const log_block_keys *block_keys,
                                parka_error *err) {
    block->first = m->num_log_rows;
    block->count = block_keys->keys.length;
    m->num_log_rows += block->count;
    return m->num_log_rows > MOST_LOG_ROWS
               ? err_set(err, PARKA_UNSUPPORTED, "the logs of one file group hold more than 2^30 rows")
               : PARKA_OK;
}

/* Of those that are looked up in `only`. */
static uint64_t estimate_log_rows(const slice_merge *m) {
    uint64_t rows = 0;
    for (size_t i = 0; i < m->blocks.count; i++) {
        if (!m->blocks.at[i].cached) rows += slice_block_estimate_rows(&m->blocks.at[i]);
    }
    return rows;
}

static uint64_t column_bytes(const slice_block *block, const col_set *columns) {
    uint64_t bytes = 0;
    for (size_t i = 0; block->rows.block && i < columns->count; i++) {
        size_t own = data_file_column(&block->rows, columns->at[i]);
        if (own != COL_ABSENT) bytes += log_data_column_bytes(block->rows.block, own);
    }
    return bytes;
}

/* What the block adds to the state of a merge. Keys and ordering values count by their own size where they are long. */
static uint64_t estimate_bytes(const slice_merge *m, const slice_block *block) {
    const tbl_keys *keys = m->context->keys;
    uint64_t rows = slice_block_estimate_rows(block);
    uint64_t usual = rows * (BYTES_PER_LOG_ROW + (keys->type == &keymap_strings ? BYTES_PER_TEXT_KEY : 0));
    return MAX(usual,
               2 * column_bytes(block, &keys->stored_columns) + 4 * column_bytes(block, &keys->ordering_columns));
}

/* Blocks whose keys are read side by side. */
typedef struct {
    const read_context *context;
    slice_block *blocks;
    log_block_keys *block_keys;
} block_round;

static parka_status read_log_keys(void *self, size_t index, parka_error *err) {
    const block_round *round = self;
    const slice_block *block = &round->blocks[index];
    return block->cached ? PARKA_OK : log_keys_read(round->context, block, &round->block_keys[index], err);
}

/* Reads the keys of as many blocks at once as fit in memory, and folds them in order. */
static parka_status fold_logs(slice_merge *m, parka_error *err) {
    const tbl_env *env = m->context->env;
    const slice_block *end = m->blocks.at + m->blocks.count;
    uint64_t most_bytes = read_room_bytes(env) / 2;
    bool numbered = m->num_log_rows; /* By an earlier shard. */
    block_round round = {m->context, m->blocks.at, NULL};
    deleted_rows deletes = {0};
    parka_status rc = MEM_NEW(env->mem, round.block_keys, m->blocks.count, err);
    for (size_t count; !rc && round.blocks < end; round.blocks += count) {
        uint64_t rows = 0, bytes = 0;
        bool reads = false;
        for (count = 0; round.blocks + count < end && bytes <= most_bytes; count++) {
            rows += slice_block_estimate_rows(&round.blocks[count]);
            bytes += estimate_bytes(m, &round.blocks[count]);
            reads |= !round.blocks[count].cached;
        }
        if (reads) rc = pool_for(env->pool, count, read_log_keys, &round, err);

        if (!rc && !m->only) rc = keymap_reserve(&m->log_keys, keymap_count(&m->log_keys) + rows / m->num_shards, err);
        for (size_t i = 0; i < count; i++) {
            slice_block *block = &round.blocks[i];
            const log_block_keys *block_keys = block->cached ? &block->cached->keys : &round.block_keys[i];
            if (!rc && !numbered) rc = number_rows(m, block, block_keys, err);
            if (!rc) rc = fold_block(m, block, block_keys, &deletes, err);
            if (!block->cached) log_keys_clear(&round.block_keys[i]);
        }
    }

    if (!rc && m->targeted) rc = deleted_rows_find(&deletes, &m->base, &m->log_keys, &m->targets, &m->targeted, err);
    deleted_rows_clear(&deletes);
    mem_free(round.block_keys);
    return rc;
}

/* Decides between a base row and its key's entry. Returns true if the base row stands as it is. Otherwise the row
 * that takes its place, unless that is a delete, is added to `shown`. */
static bool merge_with_base_row(slice_merge *m, size_t hit, merge_entry *entry, bool partial_merges, bool *repeats) {
    uint32_t base_ref = (uint32_t)(m->num_log_rows + hit);
    bool wins = version_wins(merge_entry_version(m, entry), merge_hit_version(m, hit));
    *repeats |= entry->in_base; /* Spark can insert a key into a file twice, and then updates both rows. */
    entry->in_base = true;

    /* Under a partial update mode, even a losing log row can fill in columns of the base row. */
    if (entry->deleted) return !wins;
    if (!wins && m->context->state->config.partial == PARTIAL_NONE) return true;
    uint32_t ref = entry->ref;
    if (partial_merges) ref = wins ? combine_partial(m, ref, base_ref) : combine_partial(m, base_ref, ref);
    VEC_PUSH(&m->shown, ref);
    return false;
}

/* Lists the rows that are shown, once the logs are folded and the base file is probed. */
static void list_shown_rows(slice_merge *m) {
    merge_entry *entries = m->entries.at;
    size_t num_entries = m->entries.count;
    const uint32_t *rows = m->hits.rows.at, *numbers = m->hits.numbers.at;
    bool repeats = false;
    for (size_t hit = 0; hit < m->hits.count; hit++) {
        uint32_t entry = m->only ? keymap_find_one(&m->log_keys, &m->only->keys, numbers[hit]) : numbers[hit];
        VEC_PUSH(&m->hit_entries, entry);
        bool is_in_logs = entry < num_entries;
        assert(is_in_logs || entry == KEY_ABSENT);
        bool stays = !is_in_logs || merge_with_base_row(m, hit, &entries[entry], m->gathers, &repeats);
        assert(!hit || rows[hit - 1] < rows[hit]);
        if (stays == (m->only != NULL)) VEC_PUSH(&m->base_rows, rows[hit]);
    }

    /* Keys that only the logs have are inserts. */
    for (size_t i = 0; i < num_entries; i++) {
        if (!entries[i].in_base && !entries[i].deleted) VEC_PUSH(&m->shown, entries[i].ref);
    }
    m->gathers |= repeats;
}

static bool may_merge_partially(const slice_merge *m) {
    bool partial_merges = m->blocks.count && m->context->state->config.partial != PARTIAL_NONE;
    for (size_t i = 0; i < m->blocks.count; i++) partial_merges |= m->blocks.at[i].partial;
    return partial_merges;
}

/* Partially merged rows are assembled in memory, so there the rows count as well as their keys. */
static size_t count_shards(const slice_merge *m) {
    uint64_t bytes = 0;
    bool partial_merges = may_merge_partially(m);
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        bytes += estimate_bytes(m, block);
        if (!partial_merges) continue;
        uint64_t stated = block->rows.block ? log_data_decoded_bytes(block->rows.block) : 0;
        bytes += 2 * MAX(stated, block->block.content.size * DECODED_BYTES_PER_BYTE);
    }
    uint64_t shards = bytes / read_room_bytes(m->context->env) + 1;

    /* A few small log rows can draw on all of the base file's long values, and a column cannot pass 2 GB. */
    uint64_t base_bytes = 0;
    for (size_t row_group = 0; partial_merges && m->base.parquet && row_group < pq_file_groups(m->base.parquet);
         row_group++)
        base_bytes += pq_row_group_decoded_bytes(m->base.parquet, row_group);
    return (size_t)MIN(MAX(shards, base_bytes / LIMIT_MB(1024) + 1), MOST_SHARDS);
}

typedef struct {
    slice_merge *merge;
    const view_slice *slice;
} slice_opener;

static parka_status open_base_or_logs(void *self, size_t index, parka_error *err) {
    const slice_opener *opener = self;
    slice_merge *m = opener->merge;
    if (index) {
        log_use use = m->is_cached ? LOGS_FROM_CACHE : m->only ? LOGS_FOR_FEW_ROWS : LOGS_FOR_ALL_ROWS;
        return log_blocks_load(m->context, opener->slice, use, &m->blocks, err);
    }
    if (!m->base_file) return PARKA_OK;
    return (m->is_cached ? cached_open_base : data_file_open_base)(m->context, m->base_file, &m->base, err);
}

parka_status merge_begin(const read_context *context, const view_slice *slice, const keymap *only, slice_merge *out,
                         parka_error *err) {
    *out = (slice_merge){.context = context,
                         .only = only,
                         .is_cached = only && keymap_count(only) && !slice->pending && cached_files_are_used(context),
                         .base_file = slice->base,
                         .num_shards = 1,
                         .wanted.keys = only};
    TRY(store_for(context->env->store, slice->num_logs ? 2 : 1, open_base_or_logs, &(slice_opener){out, slice}, err));
    if (!only) out->num_shards = count_shards(out);
    out->finds_deletes = out->num_shards == 1 && !slice->pending && cached_files_are_used(context);
    bool keeps_logs = out->is_cached && slice->num_logs && cached_slice_will_be_searched_again(context, slice);
    return keeps_logs ? cached_logs_add(context, &out->blocks, err) : PARKA_OK;
}

void merge_forget(slice_merge *m) {
    keymap_clear(&m->log_keys);
    keybits_clear(&m->only_bits);
    wanted_keys_clear(&m->wanted);
    probe_hits_clear(&m->hits);
    col_clear(&m->orders);
    VEC_CLEAR(&m->targets);
    VEC_CLEAR(&m->entries);
    VEC_CLEAR(&m->hit_entries);
    VEC_CLEAR(&m->base_rows);
    VEC_CLEAR(&m->shown);
    VEC_CLEAR(&m->partial_merges);
}

/* The invariants of merge.h that can be checked without a pass over the rows. */
static inline bool is_consistent(const slice_merge *m) {
    bool lists_match = m->entries.count == keymap_count(&m->log_keys) && m->hit_entries.count == m->hits.count;
    bool mask_suffices = !m->partial_merges.count && m->shown.count <= m->entries.count;
    return lists_match && m->base_rows.count <= m->hits.count && (m->gathers || mask_suffices);
}

parka_status merge_decide(slice_merge *m, size_t shard, parka_error *err) {
    const read_context *context = m->context;
    mem_pool *mem = context->env->mem;
    assert(shard < m->num_shards);
    assert(!m->only || m->num_shards == 1);

    merge_forget(m);
    m->log_keys.mem = m->targets.mem = m->entries.mem = m->hit_entries.mem = mem;
    m->base_rows.mem = m->shown.mem = m->partial_merges.mem = mem;
    m->shard = shard;
    m->gathers = may_merge_partially(m);
    m->targeted = m->base.parquet && !m->only && !m->gathers;
    if (context->keys->order_type) TRY(col_init(mem, context->keys->order_type, &m->orders, err));

    /* Fold the logs. */
    if (m->only) TRY(keybits_make(m->only, estimate_log_rows(m), &m->only_bits, err));
    if (m->blocks.count) TRY(fold_logs(m, err));

    /* Find the base rows that they may replace. */
    m->first_hit_order = m->orders.length;
    if (m->targeted) TRY(probe_targets(&m->base, m->targets.at, m->targets.count, &m->hits, &m->orders, err));
    else if (m->base.parquet && m->is_cached)
        TRY(cached_probe(&m->base, m->base_file, &m->wanted, &m->only_bits, &m->hits, &m->orders, err));
    else if (m->base.parquet)
        TRY(probe_base(&m->base, m->only ? m->only : &m->log_keys, &m->only_bits, !m->only, &m->hits, &m->orders, err));
    VEC_CLEAR(&m->targets);

    list_shown_rows(m);
    bool failed = m->hit_entries.failed || m->base_rows.failed || m->shown.failed || m->partial_merges.failed;
    if (failed) return err_memory(err);
    assert(is_consistent(m));
    return PARKA_OK;
}

parka_status merge_open(const read_context *context, const view_slice *slice, const keymap *only, slice_merge *out,
                        parka_error *err) {
    TRY(merge_begin(context, slice, only, out, err));
    out->num_shards = 1;
    return merge_decide(out, 0, err);
}

static void mark_block_of(const slice_merge *m, uint32_t ref, uint8_t *marks) {
    if (ref >= m->num_log_rows) return;
    size_t low = 0;
    for (size_t high = m->blocks.count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (m->blocks.at[middle].first <= ref) low = middle;
        else high = middle;
    }
    marks[low] = 1;
}

parka_status merge_open_rows(slice_merge *m, parka_error *err) {
    uint8_t *is_needed;
    if (!m->is_cached || !m->blocks.count) return PARKA_OK;
    TRY(MEM_NEW(m->context->env->mem, is_needed, m->blocks.count, err));
    for (size_t i = 0; i < m->shown.count; i++) mark_block_of(m, m->shown.at[i], is_needed);
    for (size_t i = 0; i < m->partial_merges.count; i++) {
        mark_block_of(m, m->partial_merges.at[i].winner, is_needed);
        mark_block_of(m, m->partial_merges.at[i].loser, is_needed);
    }

    parka_status rc = log_blocks_open(m->context, &m->blocks, is_needed, err);
    mem_free(is_needed);
    return rc;
}

slice_merge merge_borrow(const slice_merge *m) {
    assert(!m->only);
    return (slice_merge){.context = m->context,
                         .base = m->base,
                         .blocks = m->blocks,
                         .num_log_rows = m->num_log_rows,
                         .num_shards = m->num_shards};
}

parka_status merge_count_rows(const read_context *context, const view_slice *slice, uint64_t *out, parka_error *err) {
    slice_merge m;
    parka_status rc = merge_begin(context, slice, NULL, &m, err);
    *out = m.base.parquet ? pq_file_rows(m.base.parquet) : 0;
    for (size_t shard = 0; !rc && shard < m.num_shards; shard++) {
        rc = merge_decide(&m, shard, err);
        *out = *out + m.shown.count - m.base_rows.count;
    }
    merge_close(&m);
    return rc;
}

void merge_close(slice_merge *m) {
    merge_forget(m);
    data_file_close(&m->base);
    log_blocks_clear(&m->blocks);
}
