/* Splits a Hudi log file into blocks, and frames new ones. Integers are big-endian.
 *   "#HUDI#" | size u64 | version u32 | type u32 | header | content size u64 | content | footer | total u64
 * A writer can die mid-block, so a block is trusted only when its two sizes agree and the magic or the file's end
 * follows. Blocks borrow from the bytes they were cut from.
 *
 * parka adds checksums where Hudi will not notice them. Hudi refuses a header key that it does not know, but looks at
 * LOG_KEY_COMMAND only in a command block. So in every other block parka's first header entry has that key. It holds
 * "parka:" and checksums as in util/digest/checksum.h: one of the block up to the eighth byte of its content, and then
 * one of the content, unless that is Parquet or an HFile. */
#pragma once

#include "util/arena.h"
#include "util/io.h"
#include "util/vec.h"

typedef enum { LOG_COMMAND, LOG_DELETE, LOG_CORRUPT, LOG_AVRO, LOG_HFILE, LOG_PARQUET, LOG_CDC } log_block_type;

typedef enum {
    LOG_KEY_INSTANT,
    LOG_KEY_TARGET_INSTANT,
    LOG_KEY_SCHEMA,
    LOG_KEY_COMMAND,
    LOG_KEY_COMPACTED_INSTANTS,
    LOG_KEY_POSITIONS,
    LOG_KEY_BLOCK_ID,
    LOG_KEY_PARTIAL,
    LOG_KEY_POSITIONS_BASE,
    LOG_KEY_COUNT,
} log_header_key;

typedef struct {
    log_block_type type;
    span header[LOG_KEY_COUNT]; /* Empty where absent. */
    span content;               /* Just its size, if it was left in `file`. */
    uint64_t offset_bytes;
    io_input *file;
    uint64_t content_offset;
} log_block;

typedef VEC(log_block) log_block_list;

/* Cuts the block at `*offset` and moves past it; call while `*offset < file.size`. A torn span comes back as one
 * LOG_CORRUPT block that reaches to the next magic, with whatever of its header could still be read. */
parka_status log_block_next(span file, uint64_t *offset, log_block *out, parka_error *err);

/* Appends every block of a file to `blocks`, with its header in `a` and its content left in the file. Appends none if
 * any is torn or unusual; the caller then reads the whole file with log_block_next. */
parka_status log_blocks_list(io_input *file, arena *a, log_block_list *blocks, parka_error *err);
/* Gives at most `most_bytes` from the start of the content, which is read into `scratch` if it was left in the file. If
 * that is all of the content, it is checked against its checksum. */
parka_status log_block_content(const log_block *block, size_t most_bytes, buf *scratch, span *out, parka_error *err);

void log_block_write(buf *out, const log_block *block);

/* The same without a copy: between these two calls the caller appends the content to `out`. */
typedef struct {
    log_block_type type;
    size_t block_at, content_at;
} log_frame;
log_frame log_block_begin(buf *out, const log_block *block);
parka_status log_block_end(buf *out, log_frame frame, parka_error *err);
