#include "read/slice/cached_logs.h"

#include "column/keys/packed.h"
#include "read/slice/cached_files.h"

/* A block reserves this for each row, and what all its columns take. The true size counts once the keys are read. */
#define BYTES_PER_ROW 32

/* Looking a wanted key up in a block costs as much as passing this many rows. */
#define ROWS_PER_LOOKUP 8

typedef struct {
    slice_log *log;
    slice_block *blocks; /* All of the log's. */
    uint64_t reserved_bytes;
} new_log;

typedef struct {
    const read_context *context;
    uint64_t signature;
    VEC(new_log) logs;
} log_adder;

cached_log *cached_log_find(const read_context *context, const view_file *file, uint64_t signature) {
    return (cached_log *)file_cache_find(context->env->files, (cached_name){file, CACHED_LOG_KEYS, signature});
}

static void free_log(cached_item *self) {
    cached_log *log = (cached_log *)self;
    for (size_t i = 0; i < log->count; i++) {
        log_keys_clear(&log->blocks[i].keys);
        mem_free(log->blocks[i].hashes);
        chains_clear(&log->blocks[i].chains);
    }
    arena_clear(&log->headers);
    mem_free(log->blocks);
    mem_free(log);
}

static parka_status copy_frame(const slice_log *log, const log_block *block, arena *a, log_block *out,
                               parka_error *err) {
    *out = (log_block){.type = block->type,
                       .content.size = block->content.size,
                       .offset_bytes = block->offset_bytes,
                       .content_offset =
                           block->file ? block->content_offset : (uint64_t)(block->content.at - log->bytes.data)};
    for (size_t key = 0; key < LOG_KEY_COUNT; key++) {
        span text = block->header[key];
        if (!text.size) continue;
        out->header[key] = (span){(const uint8_t *)arena_strndup(a, text.at, text.size), text.size};
        if (!out->header[key].at) return err_memory(err);
    }
    return PARKA_OK;
}

static parka_status index_keys(mem_pool *mem, cached_block *block, parka_error *err) {
    const col_array *keys = &block->keys.keys;
    size_t size = keys->length * sizeof *block->hashes;
    uint32_t *copy = (block->hashes = mem_alloc(mem, size)) ? mem_alloc(mem, size) : NULL;
    if (!copy) return err_memory(err);
    packed_hash_keys(keys, block->hashes);
    return chains_make(mem, memcpy(copy, block->hashes, size), keys->length, &block->chains, err);
}

static uint64_t size_of(const cached_block *block) {
    const log_block_keys *keys = &block->keys;
    uint64_t bytes = sizeof *block + col_capacity_bytes(&keys->keys) + col_capacity_bytes(&keys->orders) +
                     keys->live.capacity + keys->unordered.capacity + mem_usable(block->hashes) +
                     chains_size_bytes(&block->chains);
    for (size_t key = 0; key < LOG_KEY_COUNT; key++) bytes += 2 * block->block.header[key].size; /* An arena's slack. */
    return bytes;
}

static parka_status add_log(void *self, size_t index, parka_error *err) {
    const log_adder *adder = self;
    const read_context *context = adder->context;
    new_log *added = &adder->logs.at[index];
    mem_pool *mem = context->env->mem;
    uint64_t bytes = 0;
    cached_log *log;

    TRY(MEM_NEW(mem, log, 1, err));
    *log = (cached_log){.item = {1, free_log}, .headers.mem = mem};
    added->log->cached = log; /* Which is released with the slice's blocks, come what may. */
    TRY(MEM_NEW(mem, log->blocks, added->log->num_blocks, err));
    log->count = added->log->num_blocks;

    for (size_t i = 0; i < log->count; i++) {
        cached_block *block = &log->blocks[i];
        TRY(copy_frame(added->log, &added->blocks[i].block, &log->headers, &block->block, err));
        TRY(log_keys_read(context, &added->blocks[i], &block->keys, err));
        TRY(index_keys(mem, block, err));
        added->blocks[i].cached = block;
        bytes += size_of(block);
    }

    file_cache_unreserve(context->env->files, added->reserved_bytes);
    added->reserved_bytes = 0;
    file_cache_add(context->env->files, (cached_name){added->blocks->file, CACHED_LOG_KEYS, adder->signature},
                   &log->item, bytes);
    return PARKA_OK;
}

static void plan_log(log_adder *adder, slice_block *blocks, size_t count) {
    uint64_t rows = 0, bytes = 0;
    for (const slice_block *block = blocks; block < blocks + count; block++) {
        rows += slice_block_estimate_rows(block);
        bytes += block->rows.block ? log_data_decoded_bytes(block->rows.block) : block->block.content.size;
    }

    /* The keys of a block that does not count were not checked, and may not be readable. */
    new_log added = {blocks->log, blocks, rows * BYTES_PER_ROW + bytes};
    if (added.log->cached || count != added.log->num_blocks || rows > CHAINS_MOST_ROWS) return;
    if (VEC_RESERVE(&adder->logs, 1) && file_cache_reserve(adder->context->env->files, added.reserved_bytes))
        VEC_PUSH(&adder->logs, added);
}

parka_status cached_logs_add(const read_context *context, slice_blocks *blocks, parka_error *err) {
    log_adder adder = {context, blocks->signature, {.mem = context->env->mem}};
    for (size_t first = 0, end = 0; first < blocks->count; first = end) {
        while (end < blocks->count && blocks->at[end].log == blocks->at[first].log) end++;
        plan_log(&adder, &blocks->at[first], end - first);
    }

    parka_status rc = VEC_STATUS(&adder.logs, err);
    if (!rc && adder.logs.count) rc = pool_for(context->env->pool, adder.logs.count, add_log, &adder, err);
    for (size_t i = 0; i < adder.logs.count; i++)
        file_cache_unreserve(context->env->files, adder.logs.at[i].reserved_bytes);
    VEC_CLEAR(&adder.logs);
    return rc;
}

static int order_rows(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

parka_status cached_block_find(const cached_block *block, wanted_keys *wanted, uint32_t *rows, size_t *out_count,
                               parka_error *err) {
    const col_array *keys = &block->keys.keys;
    size_t num_wanted = keymap_count(wanted->keys), count = 0;
    if (num_wanted * ROWS_PER_LOOKUP > keys->length && num_wanted > 1)
        return wanted_keys_select(wanted, keys, block->hashes, rows, out_count, err);

    key_candidates candidates = {.mem = wanted->keys->mem};
    TRY(wanted_keys_hash(wanted, err));
    parka_status rc = chains_find(&block->chains, wanted->hashes, num_wanted, &candidates, err);
    for (size_t i = 0; !rc && i < candidates.count; i++) {
        key_candidate candidate = candidates.at[i];
        if (keymap_find_one(wanted->keys, keys, candidate.row) == candidate.number) rows[count++] = candidate.row;
    }
    VEC_CLEAR(&candidates);

    sort_items(rows, count, sizeof *rows, order_rows);
    *out_count = count;
    return rc;
}
