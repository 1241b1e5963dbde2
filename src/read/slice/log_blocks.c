#include "read/slice/log_blocks.h"
#include "read/slice/cached_files.h"
#include "read/slice/cached_logs.h"
#include "util/vec.h"

#include <inttypes.h>

#define SMALL_LOG_BYTES ((uint64_t)128 << 10) /* Reading it whole costs less than reading its keys in parts. */

#define SMALL_LOG_FOR_ROWS_BYTES ((uint64_t)512 << 10) /* The same for a page of each column. */
#define LEAST_BYTES_PER_DELETE 16

typedef struct {
    const read_context *context;
    const view_slice *slice;
    VEC(slice_block) blocks; /* The candidates. keep_valid_blocks drops the torn and the log-compacted ones. */
    uint64_t loaded_bytes, largest_loaded_bytes;
    slice_log *logs;
} block_loader;

static tl_time time_of(span text) {
    tl_time time = {0};
    if (text.size && text.size < sizeof time.text) memcpy(time.text, text.at, text.size);
    return time;
}

/* Applies a rollback block: drops the earlier blocks of the instant that it names. */
static void cancel_blocks(block_loader *loader, tl_time target) {
    slice_block *blocks = loader->blocks.at;
    size_t kept = 0;
    for (size_t i = 0; i < loader->blocks.count; i++) {
        if (strcmp(blocks[i].instant.text, target.text) != 0) blocks[kept++] = blocks[i];
    }
    loader->blocks.count = kept;
}

static parka_status refuse_torn(const log_block *block, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the committed log block at byte %" PRIu64 " is damaged", block->offset_bytes);
}

/* Whether a commit that the slice sees says it wrote the byte of the file at `offset`. */
static bool is_committed_byte(const block_loader *loader, const view_file *file, uint64_t offset) {
    const tl_timeline *timeline = &loader->context->state->timeline;
    /* A log of ours is all one commit's, and the cache has it only if that commit is archived. */
    if (offset < file->cached_size && *file_name_writer(file->name).text) return true;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        for (size_t i = 0; instant->commit && tl_sees(loader->slice->as_of, instant) && i < instant->commit->num_stats;
             i++) {
            const tl_write_stat *stat = &instant->commit->stats[i];
            if (text_equal(stat->name, file->name) && !strcmp(stat->partition, file->partition) &&
                stat->offset <= offset && offset - stat->offset < stat->size)
                return true;
        }
    }
    return false;
}

/* Adds a block to the candidates if the slice sees its instant. `end` is where the next block starts. */
static parka_status take_block(block_loader *loader, size_t log, const log_block *block, const cached_block *cached,
                               uint64_t end, parka_error *err) {
    const tbl_state *state = loader->context->state;
    const view_file *file = loader->slice->logs[log];
    slice_block taken = {.file = file,
                         .log = &loader->logs[log],
                         .cached = cached,
                         .block = *block,
                         .instant = time_of(block->header[LOG_KEY_INSTANT]),
                         .partial = span_is(block->header[LOG_KEY_PARTIAL], "true")};

    if (block->type == LOG_COMMAND) cancel_blocks(loader, time_of(block->header[LOG_KEY_TARGET_INSTANT]));
    if (block->type == LOG_COMMAND || block->type == LOG_CDC) return PARKA_OK;

    /* From version 8 on, a log file belongs to one commit, so any damage is to committed data. Before that, writers
     * append to logs, and a crash usually leaves a torn block that no commit claims. */
    if (block->type == LOG_CORRUPT &&
        (!tbl_logs_name_slices(&state->config) || is_committed_byte(loader, file, block->offset_bytes) ||
         is_committed_byte(loader, file, end - 1)))
        return refuse_torn(block, err);
    if (block->type != LOG_CORRUPT && !*taken.instant.text)
        return err_set(err, PARKA_CORRUPT, "a log block names no instant");

    if (*taken.instant.text && (text_equal(loader->slice->pending, taken.instant.text) ||
                                tl_sees_time(&state->timeline, loader->slice->as_of, taken.instant.text)))
        VEC_PUSH(&loader->blocks, taken);
    return VEC_STATUS(&loader->blocks, err);
}

static bool has_whole_block(const slice_block *blocks, size_t count, span instant) {
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].block.type != LOG_CORRUPT && span_is(instant, blocks[i].instant.text)) return true;
    }
    return false;
}

/* Whether the instant's log is missing from the slice on purpose: a compacted log stands for it, or the reader asked
 * only for later logs. */
static bool is_left_out(const view_slice *slice, span instant) {
    if (slice->compacted_log && span_compare(instant, span_of_text(slice->compacted_log->instant)) <= 0) return true;
    for (size_t i = 0; i < slice->num_originals; i++) {
        const char *written = slice->originals[i]->instant;
        if (span_is(instant, written)) return strcmp(written, slice->logs[0]->instant) < 0;
    }
    return false;
}

/* Whether the instant's log was merged into the base file. A log compaction that was planned before a base file was
 * written, but ran after it, joins that file's slice although its inputs are gone. Spark passes over it too. */
static bool is_in_base_file(const view_slice *slice, span instant) {
    return slice->base && span_compare(instant, span_of_text(slice->base->instant)) < 0;
}

/* Spark's log compaction gives rows new commit times, but leaves the blocks that it read in place, so we read those
 * instead. This checks that the blocks of each `listed` instant are there. */
static parka_status check_originals(const view_slice *slice, const slice_block *blocks, size_t count, span listed,
                                    parka_error *err) {
    while (listed.size) {
        const uint8_t *comma = memchr(listed.at, ',', listed.size);
        span instant = {0}, separator;
        cur_take(&listed, comma ? (size_t)(comma - listed.at) : listed.size, &instant);
        cur_take(&listed, 1, &separator);
        if (has_whole_block(blocks, count, instant) || is_left_out(slice, instant) || is_in_base_file(slice, instant))
            continue;
        return err_set(err, PARKA_CORRUPT, "the log blocks of %s, which this one compacts, are missing",
                       time_of(instant).text);
    }
    return PARKA_OK;
}

/* Opens the candidates that count, and checks that nothing is lost by leaving out the others. */
static parka_status keep_valid_blocks(block_loader *loader, slice_blocks *out, parka_error *err) {
    const slice_block *found = loader->blocks.at;
    size_t count = loader->blocks.count;
    TRY(MEM_NEW(loader->blocks.mem, out->at, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        const slice_block *candidate = &found[i];
        span compacts = candidate->block.header[LOG_KEY_COMPACTED_INSTANTS];
        parka_status rc = PARKA_OK;
        if (candidate->block.type == LOG_CORRUPT) { /* Spark may have retried the write within the same commit. */
            bool committed = tl_find_write(&loader->context->state->timeline, candidate->instant.text);
            if (committed && !has_whole_block(found, count, span_of_text(candidate->instant.text)))
                rc = refuse_torn(&candidate->block, err);
        } else if (compacts.size && !candidate->file->is_compacted_log) {
            rc = check_originals(loader->slice, found, count, compacts, err);
        } else {
            slice_block *kept = &out->at[out->count++];
            *kept = *candidate;
            if (candidate->block.type != LOG_DELETE && !candidate->cached)
                TRY(data_file_open_block(loader->context, candidate->file, &kept->block, candidate->instant.text,
                                         &kept->rows, err));
        }
        TRY(data_file_add_context(loader->context, candidate->file->partition, candidate->file->name, rc, err));
    }
    return PARKA_OK;
}

/* A log that is read on demand. It is opened for each read, since a slice may have more logs than a process may have
 * file descriptors. */
typedef struct {
    io_input input;
    const read_context *context;
    const char *partition, *name;
} lazy_file;

static parka_status read_lazily(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    const lazy_file *file = (lazy_file *)self;
    io_input *in;
    TRY(data_file_open_input(file->context, file->partition, file->name, &in, err));
    parka_status rc = io_read(in, offset, into, size, err);
    io_close(in);
    return rc;
}

static parka_status open_lazily(lazy_file file, uint64_t size, arena *a, io_input **out, parka_error *err) {
    lazy_file *kept;
    TRY(ARENA_NEW(a, kept, 1, err));
    *kept = file;
    kept->input = (io_input){.size = size, .read = read_lazily};
    *out = &kept->input;
    return PARKA_OK;
}

static parka_status list_lazily(lazy_file file, io_input *in, arena *a, log_block_list *blocks, parka_error *err) {
    io_input *lazy;
    TRY(open_lazily(file, in->size, a, &lazy, err));
    TRY(log_blocks_list(in, a, blocks, err));
    for (size_t i = 0; i < blocks->count; i++) blocks->at[i].file = lazy;
    return PARKA_OK;
}

static parka_status list_in_memory(const buf *bytes, log_block_list *blocks, parka_error *err) {
    for (uint64_t offset = 0; offset < bytes->size;) {
        log_block block;
        TRY(log_block_next(buf_span(bytes), &offset, &block, err));
        VEC_PUSH(blocks, block);
    }
    return VEC_STATUS(blocks, err);
}

parka_status log_blocks_of_file(const read_context *context, const char *partition, const char *name, bool in_memory,
                                arena *a, buf *bytes, log_block_list *blocks, uint64_t *out_size, parka_error *err) {
    io_input *in;
    TRY(data_file_open_input(context, partition, name, &in, err));
    *out_size = in->size;
    blocks->count = 0;
    parka_status rc =
        in_memory ? PARKA_OK : list_lazily((lazy_file){{0}, context, partition, name}, in, a, blocks, err);
    if (!rc && !blocks->count && !(rc = io_read_all(in, bytes, err))) rc = list_in_memory(bytes, blocks, err);
    io_close(in);
    return data_file_add_context(context, partition, name, rc, err);
}

static bool fits(const block_loader *loader, uint64_t bytes) {
    return bytes <= read_room_bytes(loader->context->env) / 4;
}

static parka_status read_log(const tbl_env *env, const view_file *file, buf *out, parka_error *err) {
    arena a = {.mem = env->mem};
    const char *key = store_join(&a, file->partition, file->name);
    parka_status rc = key ? store_read(env->store, key, out, err) : err_memory(err);
    arena_clear(&a);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc; /* Opening it will say so. */
}

static parka_status fetch_log(void *self, size_t index, parka_error *err) {
    const block_loader *loader = self;
    slice_log *log = &loader->logs[index];
    return log->cached ? PARKA_OK : read_log(loader->context->env, loader->slice->logs[index], &log->bytes, err);
}

/* Fetches as many of the first logs as fit in memory side by side, to hide a remote store's latency. */
static parka_status fetch_logs(block_loader *loader, parka_error *err) {
    size_t count = 0;
    for (uint64_t bytes = 0; count < loader->slice->num_logs; count++) {
        bytes += loader->logs[count].cached ? 0 : loader->slice->logs[count]->size;
        if (!fits(loader, bytes)) break;
    }
    return store_for(loader->context->env->store, count, fetch_log, loader, err);
}

/* Before version 8, another engine may append to its logs. */
static bool never_changes(const tbl_config *config, const view_file *log) {
    return !tbl_logs_name_slices(config) || *file_name_writer(log->name).text;
}

static parka_status take_cached(block_loader *loader, size_t log, parka_error *err) {
    const cached_log *cached = loader->logs[log].cached;
    for (const cached_block *block = cached->blocks; block < cached->blocks + cached->count; block++)
        TRY(take_block(loader, log, &block->block, block, 0, err));
    return PARKA_OK;
}

static parka_status load_file(block_loader *loader, size_t log, arena *a, parka_error *err) {
    const view_file *file = loader->slice->logs[log];
    buf *bytes = &loader->logs[log].bytes;
    log_block_list listed = {.mem = a->mem};
    uint64_t size = bytes->size;
    bool in_memory = file->size <= loader->largest_loaded_bytes && fits(loader, loader->loaded_bytes + file->size);
    parka_status rc = size ? data_file_add_context(loader->context, file->partition, file->name,
                                                   list_in_memory(bytes, &listed, err), err)
                           : log_blocks_of_file(loader->context, file->partition, file->name, in_memory, a, bytes,
                                                &listed, &size, err);

    loader->loaded_bytes += bytes->size;
    if (!rc && size < file->size) { /* It may have lost whole blocks. */
        rc = err_set(err, PARKA_CORRUPT, "it is cut short: it has %" PRIu64 " of %" PRIu64 " bytes", size, file->size);
        rc = data_file_add_context(loader->context, file->partition, file->name, rc, err);
    }

    READ_COUNT(loader->context, log_files, 1);
    if (size == file->size && never_changes(&loader->context->state->config, file))
        loader->logs[log].num_blocks = listed.count;
    const log_block *blocks = listed.at;
    for (size_t i = 0, count = listed.count; !rc && i < count; i++) {
        rc = take_block(loader, log, &blocks[i], NULL, i + 1 < count ? blocks[i + 1].offset_bytes : size, err);
        rc = data_file_add_context(loader->context, file->partition, file->name, rc, err);
    }
    VEC_CLEAR(&listed);
    return rc;
}

parka_status log_blocks_load(const read_context *context, const view_slice *slice, log_use use, slice_blocks *out,
                             parka_error *err) {
    mem_pool *mem = context->env->mem;
    block_loader loader = {.context = context, .slice = slice, .blocks.mem = mem};
    loader.largest_loaded_bytes =
        use != LOGS_FOR_ALL_ROWS && !store_is_remote(context->env->store) ? SMALL_LOG_BYTES : UINT64_MAX;
    parka_status rc = PARKA_OK;
    *out = (slice_blocks){.headers.mem = mem};
    if (!slice->num_logs) return PARKA_OK;
    TRY(MEM_NEW(mem, out->logs, slice->num_logs, err));
    if (use == LOGS_FROM_CACHE) out->signature = cached_keys_signature(context);
    for (loader.logs = out->logs; out->num_logs < slice->num_logs; out->num_logs++) {
        slice_log *log = &out->logs[out->num_logs];
        log->bytes.mem = mem;
        if (use == LOGS_FROM_CACHE) log->cached = cached_log_find(context, slice->logs[out->num_logs], out->signature);
    }

    if (store_is_remote(context->env->store)) rc = fetch_logs(&loader, err);
    for (size_t i = 0; !rc && i < slice->num_logs; i++)
        rc = out->logs[i].cached ? take_cached(&loader, i, err) : load_file(&loader, i, &out->headers, err);
    if (!rc) rc = keep_valid_blocks(&loader, out, err);
    VEC_CLEAR(&loader.blocks);
    return rc;
}

/* Blocks from the cache, whose rows are wanted after all. */
typedef struct {
    const read_context *context;
    VEC(slice_block *) fetched; /* One block of each log that is read whole. */
} block_opener;

static bool lacks_rows(const slice_block *block) { return block->block.type != LOG_DELETE && !block->rows.block; }

static parka_status fetch_for_block(void *self, size_t index, parka_error *err) {
    const block_opener *opener = self;
    const slice_block *block = opener->fetched.at[index];
    READ_COUNT(opener->context, log_files, 1);
    return read_log(opener->context->env, block->file, &block->log->bytes, err);
}

static parka_status fetch_needed(const read_context *context, const slice_blocks *blocks, parka_error *err) {
    block_opener opener = {context, {.mem = context->env->mem}};
    uint64_t room = read_room_bytes(context->env) / 4;
    for (slice_block *block = blocks->at; block < blocks->at + blocks->count; block++) {
        uint64_t size = block->file->size;
        bool is_planned = opener.fetched.count && VEC_LAST(&opener.fetched)->log == block->log;
        bool pays = size <= SMALL_LOG_FOR_ROWS_BYTES || store_is_remote(context->env->store);
        if (!lacks_rows(block) || is_planned || !pays || size > room) continue;
        room -= size;
        VEC_PUSH(&opener.fetched, block);
    }

    parka_status rc = VEC_STATUS(&opener.fetched, err);
    if (!rc) rc = store_for(context->env->store, opener.fetched.count, fetch_for_block, &opener, err);
    VEC_CLEAR(&opener.fetched);
    return rc;
}

static parka_status open_cached(const read_context *context, slice_block *block, arena *a, parka_error *err) {
    const view_file *file = block->file;
    const buf *bytes = &block->log->bytes;
    if (bytes->size == file->size) block->block.content.at = bytes->data + block->block.content_offset;
    else
        TRY(open_lazily((lazy_file){{0}, context, file->partition, file->name}, file->size, a, &block->block.file,
                        err));
    return cached_open_block(context, file, &block->block, block->instant.text, &block->rows, err);
}

parka_status log_blocks_open(const read_context *context, slice_blocks *blocks, const uint8_t *is_needed,
                             parka_error *err) {
    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        if (is_needed[i]) blocks->at[kept++] = blocks->at[i];
        else data_file_close(&blocks->at[i].rows);
    }
    blocks->count = kept;

    TRY(fetch_needed(context, blocks, err));
    for (slice_block *block = blocks->at; block < blocks->at + blocks->count; block++) {
        if (lacks_rows(block)) TRY(open_cached(context, block, &blocks->headers, err));
    }
    return PARKA_OK;
}

uint64_t slice_block_estimate_rows(const slice_block *block) {
    if (block->cached) return block->cached->keys.keys.length;
    return block->rows.block ? log_data_rows(block->rows.block) : block->block.content.size / LEAST_BYTES_PER_DELETE;
}

void log_blocks_clear(slice_blocks *blocks) {
    for (size_t i = 0; i < blocks->count; i++) data_file_close(&blocks->at[i].rows);
    for (size_t i = 0; i < blocks->num_logs; i++) {
        slice_log *log = &blocks->logs[i];
        buf_clear(&log->bytes);
        if (log->cached) cached_item_release(&log->cached->item);
    }
    arena_clear(&blocks->headers);
    mem_free(blocks->at);
    mem_free(blocks->logs);
    *blocks = (slice_blocks){0};
}
