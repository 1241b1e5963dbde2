#include "read/slice/log_blocks.h"

#include <inttypes.h>

#define SMALL_LOG_BYTES ((uint64_t)128 << 10) /* Reading it whole costs less than reading its keys in parts. */

typedef struct {
    const read_context *context;
    const view_slice *slice;
    buf blocks; /* Those that count so far, and torn or log-compacted ones until the end. */
    uint64_t held_bytes, largest_held_bytes;
    buf *files;
} block_loader;

static tl_time time_of(span text) {
    tl_time time = {0};
    if (text.size && text.size < sizeof time.text) memcpy(time.text, text.at, text.size);
    return time;
}

static void cancel_blocks(block_loader *l, tl_time target) {
    slice_block *blocks = BUF_ITEMS(&l->blocks, slice_block);
    size_t kept = 0;
    for (size_t i = 0; i < BUF_COUNT(&l->blocks, slice_block); i++) {
        if (strcmp(blocks[i].instant.text, target.text) != 0) blocks[kept++] = blocks[i];
    }
    l->blocks.size = kept * sizeof *blocks;
}

static parka_status refuse_torn(const log_block *block, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the committed log block at byte %" PRIu64 " is damaged", block->offset_bytes);
}

/* Whether a commit that the slice sees says it wrote the byte of the file at `offset`. */
static bool is_committed_byte(const block_loader *l, const view_file *file, uint64_t offset) {
    const tl_timeline *timeline = &l->context->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        for (size_t i = 0; instant->commit && tl_sees(l->slice->as_of, instant) && i < instant->commit->num_stats;
             i++) {
            const tl_write_stat *stat = &instant->commit->stats[i];
            if (text_equal(stat->name, file->name) && !strcmp(stat->partition, file->partition) &&
                stat->offset <= offset && offset - stat->offset < stat->size)
                return true;
        }
    }
    return false;
}

/* `end` is where the next block starts. */
static parka_status take_block(block_loader *l, const view_file *file, const log_block *block, uint64_t end,
                               parka_error *err) {
    const tbl_state *state = l->context->state;
    slice_block taken = {.file = file,
                         .block = *block,
                         .instant = time_of(block->header[LOG_KEY_INSTANT]),
                         .partial = span_is(block->header[LOG_KEY_PARTIAL], "true")};
    if (block->type == LOG_COMMAND) cancel_blocks(l, time_of(block->header[LOG_KEY_TARGET_INSTANT]));
    if (block->type == LOG_COMMAND || block->type == LOG_CDC) return PARKA_OK;
    /* From version 8 on a file is one commit's. Before, a torn block is the usual scar of a crash. */
    if (block->type == LOG_CORRUPT &&
        (!tbl_logs_name_slices(&state->config) || is_committed_byte(l, file, block->offset_bytes) ||
         is_committed_byte(l, file, end - 1)))
        return refuse_torn(block, err);
    if (block->type != LOG_CORRUPT && !*taken.instant.text)
        return err_set(err, PARKA_CORRUPT, "a log block names no instant");
    if (*taken.instant.text && (text_equal(l->slice->pending, taken.instant.text) ||
                                tl_sees_time(&state->timeline, l->slice->as_of, taken.instant.text)))
        BUF_PUSH(&l->blocks, taken);
    return buf_status(&l->blocks, err);
}

static bool has_whole_block(const slice_block *blocks, size_t count, span instant) {
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].block.type != LOG_CORRUPT && span_is(instant, blocks[i].instant.text)) return true;
    }
    return false;
}

/* Whether the slice's compacted log stands for the instant's log, or its reader asked only for later ones. */
static bool is_left_out(const view_slice *slice, span instant) {
    if (slice->compacted_log && span_compare(instant, span_of_text(slice->compacted_log->instant)) <= 0) return true;
    for (size_t i = 0; i < slice->num_originals; i++) {
        const char *written = slice->originals[i]->instant;
        if (span_is(instant, written)) return strcmp(written, slice->logs[0]->instant) < 0;
    }
    return false;
}

/* A log compaction that was planned before a base file was written, and ran after it, joins that file's slice. The logs
 * that it read are in the base file by then. Spark passes over it too. */
static bool is_in_base_file(const view_slice *slice, span instant) {
    return slice->base && span_compare(instant, span_of_text(slice->base->instant)) < 0;
}

/* Spark's log compaction restamps commit times, and leaves the blocks it read, so we read those instead. */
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

static parka_status settle(block_loader *l, slice_blocks *out, parka_error *err) {
    const slice_block *found = BUF_ITEMS(&l->blocks, slice_block);
    size_t count = BUF_COUNT(&l->blocks, slice_block);
    TRY(MEM_NEW(l->blocks.mem, out->at, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        const slice_block *b = &found[i];
        span compacts = b->block.header[LOG_KEY_COMPACTED_INSTANTS];
        parka_status rc = PARKA_OK;
        if (b->block.type == LOG_CORRUPT) { /* A retried task of the same commit makes up for it. */
            bool committed = tl_find_write(&l->context->state->timeline, b->instant.text);
            if (committed && !has_whole_block(found, count, span_of_text(b->instant.text)))
                rc = refuse_torn(&b->block, err);
        } else if (compacts.size && !b->file->is_compacted_log) {
            rc = check_originals(l->slice, found, count, compacts, err);
        } else {
            slice_block *kept = &out->at[out->count++];
            *kept = *b;
            if (b->block.type != LOG_DELETE)
                TRY(data_file_open_block(l->context, b->file, &kept->block, b->instant.text, &kept->rows, err));
        }
        TRY(data_file_add_context(l->context, b->file->partition, b->file->name, rc, err));
    }
    return PARKA_OK;
}

/* Opens its file for each read, since a slice may have more logs than a process may have descriptors. */
typedef struct {
    io_input input;
    const read_context *context;
    const char *partition, *name;
} resting_file;

static parka_status read_resting(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    const resting_file *file = (resting_file *)self;
    io_input *in;
    TRY(data_file_open_input(file->context, file->partition, file->name, &in, err));
    parka_status rc = io_read(in, offset, into, size, err);
    io_close(in);
    return rc;
}

static parka_status list_resting(resting_file file, io_input *in, arena *a, buf *blocks, parka_error *err) {
    resting_file *kept;
    TRY(ARENA_NEW(a, kept, 1, err));
    *kept = file;
    kept->input = (io_input){.size = in->size, .read = read_resting};
    TRY(log_blocks_list(in, a, blocks, err));
    for (size_t i = 0; i < BUF_COUNT(blocks, log_block); i++) BUF_ITEMS(blocks, log_block)[i].file = &kept->input;
    return PARKA_OK;
}

static parka_status list_held(const buf *bytes, buf *blocks, parka_error *err) {
    for (uint64_t offset = 0; offset < bytes->size;) {
        log_block block;
        TRY(log_block_next(buf_span(bytes), &offset, &block, err));
        BUF_PUSH(blocks, block);
    }
    return buf_status(blocks, err);
}

parka_status log_blocks_of_file(const read_context *context, const char *partition, const char *name, bool held,
                                arena *a, buf *bytes, buf *blocks, uint64_t *out_size, parka_error *err) {
    io_input *in;
    TRY(data_file_open_input(context, partition, name, &in, err));
    *out_size = in->size;
    blocks->size = 0;
    parka_status rc = held ? PARKA_OK : list_resting((resting_file){{0}, context, partition, name}, in, a, blocks, err);
    if (!rc && !blocks->size && !(rc = io_read_all(in, bytes, err))) rc = list_held(bytes, blocks, err);
    io_close(in);
    return data_file_add_context(context, partition, name, rc, err);
}

static bool fits(const block_loader *l, uint64_t bytes) { return bytes <= read_room_bytes(l->context->env) / 4; }

static parka_status fetch_log(void *self, size_t index, parka_error *err) {
    const block_loader *l = self;
    const view_file *file = l->slice->logs[index];
    arena a = {.mem = l->context->env->mem};
    const char *key = store_join(&a, file->partition, file->name);
    parka_status rc = key ? store_read(l->context->env->store, key, &l->files[index], err) : err_memory(err);
    arena_clear(&a);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc; /* Opening it will say so. */
}

/* From a remote store, the first logs that fit come side by side. */
static parka_status fetch_logs(block_loader *l, parka_error *err) {
    size_t count = 0;
    for (uint64_t bytes = 0; count < l->slice->num_logs; count++) {
        bytes += l->slice->logs[count]->size;
        if (!fits(l, bytes)) break;
    }
    return store_for(l->context->env->store, count, fetch_log, l, err);
}

static parka_status load_file(block_loader *l, const view_file *file, arena *a, buf *bytes, parka_error *err) {
    buf listed = {.mem = a->mem};
    uint64_t size = bytes->size;
    bool held = file->size <= l->largest_held_bytes && fits(l, l->held_bytes + file->size);
    parka_status rc =
        size ? data_file_add_context(l->context, file->partition, file->name, list_held(bytes, &listed, err), err)
             : log_blocks_of_file(l->context, file->partition, file->name, held, a, bytes, &listed, &size, err);
    l->held_bytes += bytes->size;
    if (!rc && size < file->size) { /* It may have lost whole blocks. */
        rc = err_set(err, PARKA_CORRUPT, "it is cut short: it has %" PRIu64 " of %" PRIu64 " bytes", size, file->size);
        rc = data_file_add_context(l->context, file->partition, file->name, rc, err);
    }
    READ_COUNT(l->context, log_files, 1);
    const log_block *blocks = BUF_ITEMS(&listed, log_block);
    for (size_t i = 0, count = BUF_COUNT(&listed, log_block); !rc && i < count; i++) {
        rc = take_block(l, file, &blocks[i], i + 1 < count ? blocks[i + 1].offset_bytes : size, err);
        rc = data_file_add_context(l->context, file->partition, file->name, rc, err);
    }
    buf_clear(&listed);
    return rc;
}

parka_status log_blocks_load(const read_context *context, const view_slice *slice, bool few_rows, slice_blocks *out,
                             parka_error *err) {
    mem_pool *mem = context->env->mem;
    block_loader l = {.context = context, .slice = slice, .blocks.mem = mem};
    l.largest_held_bytes = few_rows && !store_is_remote(context->env->store) ? SMALL_LOG_BYTES : UINT64_MAX;
    parka_status rc = PARKA_OK;
    *out = (slice_blocks){.headers.mem = mem};
    if (!slice->num_logs) return PARKA_OK;
    TRY(MEM_NEW(mem, out->files, slice->num_logs, err));
    for (l.files = out->files; out->num_files < slice->num_logs; out->num_files++) out->files[out->num_files].mem = mem;
    if (store_is_remote(context->env->store)) rc = fetch_logs(&l, err);
    for (size_t i = 0; !rc && i < slice->num_logs; i++)
        rc = load_file(&l, slice->logs[i], &out->headers, &out->files[i], err);
    if (!rc) rc = settle(&l, out, err);
    buf_clear(&l.blocks);
    return rc;
}

void log_blocks_clear(slice_blocks *blocks) {
    for (size_t i = 0; i < blocks->count; i++) data_file_close(&blocks->at[i].rows);
    for (size_t i = 0; i < blocks->num_files; i++) buf_clear(&blocks->files[i]);
    arena_clear(&blocks->headers);
    mem_free(blocks->at);
    mem_free(blocks->files);
    *blocks = (slice_blocks){0};
}
