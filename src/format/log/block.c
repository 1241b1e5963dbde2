/* Follows HoodieLogFileReader in Apache Hudi. */
#include "format/log/block.h"

#include <inttypes.h>

#include "util/digest/checksum.h"

#define MAGIC "#HUDI#"
#define MAGIC_BYTES 6
#define FORMAT_VERSION 1
#define HEAD_BYTES 4096
#define MOST_TAIL_BYTES 256
#define SUMS_LABEL "parka:"
#define SUMS_AT 34 /* Where the text of a header's first entry starts. */
#define HEAD_SUM_AT (SUMS_AT + sizeof SUMS_LABEL - 1)
#define CONTENT_SUM_AT (HEAD_SUM_AT + CHECKSUM_DIGITS)
#define COUNTS_BYTES                                                                                                   \
    ((size_t)8) /* The counts that open the content are read without the rest, so the head's checksum covers them. */

/* Parquet and HFile content has checksums of its own, and is read in parts. */
static bool has_plain_content(log_block_type type) { return type != LOG_PARQUET && type != LOG_HFILE; }

/* Checks the head of the block that begins at `start`. `content` is as much of its content as has been read. */
static parka_status check_head(const uint8_t *start, span content, parka_error *err) {
    span head = {start, (size_t)(content.at - start) + MIN(content.size, COUNTS_BYTES)};
    return checksum_text_fails(head, SUMS_AT, SUMS_LABEL) ? checksum_refuse(err, "its header") : PARKA_OK;
}

static parka_status check_content(const log_block *block, span content, parka_error *err) {
    span sums = block->header[LOG_KEY_COMMAND], label, head_sum;
    uint8_t digits[CHECKSUM_DIGITS];
    if (!cur_take(&sums, strlen(SUMS_LABEL), &label) || !span_is(label, SUMS_LABEL) ||
        !cur_take(&sums, CHECKSUM_DIGITS, &head_sum) || !sums.size)
        return PARKA_OK;
    checksum_format(content, digits);
    if (span_equal(sums, (span){digits, sizeof digits})) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "the log block at byte %" PRIu64 " does not match its checksum",
                   block->offset_bytes);
}

/* Whether a block starts here. Also true at the file's end, and for a magic that the end or a later block cut short,
 * since the block before is whole in those cases too. */
static bool starts_block(span rest) {
    for (size_t i = 0; i < MIN(rest.size, MAGIC_BYTES); i++)
        if (rest.at[i] != (uint8_t)MAGIC[i])
            return rest.size - i >= MAGIC_BYTES && !memcmp(rest.at + i, MAGIC, MAGIC_BYTES);
    return true;
}

/* Keys that a later Hudi may add are passed over. */
static bool take_entries(span *in, span entries[LOG_KEY_COUNT]) {
    uint32_t count, key, size;
    if (!cur_be32(in, &count)) return false;
    for (span text; count; count--) {
        if (!cur_be32(in, &key) || !cur_be32(in, &size) || !cur_take(in, size, &text)) return false;
        if (key < LOG_KEY_COUNT) entries[key] = text;
    }
    return true;
}

/* Gives what lies between the two sizes. */
static bool take_frame(span *in, span *body) {
    span magic;
    uint64_t size, total;
    return cur_take(in, MAGIC_BYTES, &magic) && span_is(magic, MAGIC) && cur_be64(in, &size) && size >= sizeof total &&
           cur_take(in, size - sizeof total, body) && cur_be64(in, &total) && total == size + MAGIC_BYTES &&
           starts_block(*in);
}

static parka_status parse_body(span body, log_block *out, parka_error *err) {
    uint32_t version, type;
    uint64_t size;
    span footer[LOG_KEY_COUNT];
    if (cur_be32(&body, &version) && cur_be32(&body, &type)) {
        if (version != FORMAT_VERSION)
            return err_set(err, PARKA_UNSUPPORTED, "log format version %" PRIu32 " is not supported", version);
        if (type > LOG_CDC) return err_set(err, PARKA_UNSUPPORTED, "log block type %" PRIu32 " is not supported", type);
        out->type = (log_block_type)type;
        if (take_entries(&body, out->header) && cur_be64(&body, &size) && cur_take(&body, size, &out->content) &&
            take_entries(&body, footer) && !body.size)
            return PARKA_OK;
    }
    return err_set(err, PARKA_CORRUPT, "its parts do not add up to its size");
}

static void cut_torn(span rest, log_block *out) {
    const uint8_t *next = rest.size ? memmem(rest.at + 1, rest.size - 1, MAGIC, MAGIC_BYTES) : NULL;
    span torn = {rest.at, next ? (size_t)(next - rest.at) : rest.size}, fixed_part;
    out->type = LOG_CORRUPT;
    out->content = torn;
    if (starts_block(torn) && cur_take(&torn, MAGIC_BYTES + sizeof(uint64_t) + 2 * sizeof(uint32_t), &fixed_part))
        take_entries(&torn, out->header);
}

parka_status log_block_next(span file, uint64_t *offset, log_block *out, parka_error *err) {
    span start = {file.at + *offset, file.size - (size_t)*offset}, rest = start, body;
    *out = (log_block){.offset_bytes = *offset};
    if (!take_frame(&rest, &body)) {
        cut_torn(start, out);
        *offset += out->content.size;
        return PARKA_OK;
    }
    parka_status rc = parse_body(body, out, err);
    if (!rc) rc = check_head(start.at, out->content, err);
    if (rc) return err_wrap(err, rc, "the log block at byte %" PRIu64, *offset);
    *offset = file.size - rest.size;
    return PARKA_OK;
}

/* Takes what comes before the content. */
static bool take_head(span *in, uint64_t *size, log_block *out) {
    span magic;
    uint32_t version, type;
    uint64_t content_size;
    if (!cur_take(in, MAGIC_BYTES, &magic) || !span_is(magic, MAGIC) || !cur_be64(in, size) ||
        !cur_be32(in, &version) || version != FORMAT_VERSION || !cur_be32(in, &type) || type > LOG_CDC ||
        !take_entries(in, out->header) || !cur_be64(in, &content_size))
        return false;
    out->type = (log_block_type)type;
    out->content.size = (size_t)content_size;
    return true;
}

/* Gives the size of the whole block, or 0 if it is torn or odd. */
static parka_status read_frame(log_block *block, arena *a, uint64_t *out_bytes, parka_error *err) {
    uint64_t left = block->file->size - block->offset_bytes, size = 0, total;
    *out_bytes = 0;
    for (size_t wanted = HEAD_BYTES; !block->content_offset; wanted *= 4) {
        uint8_t *head;
        span rest = {NULL, (size_t)MIN(wanted, left)};
        TRY(ARENA_NEW(a, head, rest.size, err));
        TRY(io_read(block->file, block->offset_bytes, head, rest.size, err));
        rest.at = head;
        if (take_head(&rest, &size, block) && rest.size >= MIN(block->content.size, COUNTS_BYTES)) {
            if (check_head(head, (span){rest.at, block->content.size}, NULL)) return PARKA_OK;
            block->content_offset = block->offset_bytes + (uint64_t)(rest.at - head);
        } else if (wanted >= MIN(left, size)) {
            return PARKA_OK;
        }
    }
    if (block->content.size > block->file->size - block->content_offset) return PARKA_OK;
    uint8_t bytes[MOST_TAIL_BYTES];
    uint64_t end = block->content_offset + block->content.size;
    span tail = {bytes, (size_t)MIN(sizeof bytes, block->file->size - end)}, footer[LOG_KEY_COUNT];
    TRY(io_read(block->file, end, bytes, tail.size, err));
    if (!take_entries(&tail, footer) || !cur_be64(&tail, &total) || total != size + MAGIC_BYTES) return PARKA_OK;
    end += (uint64_t)(tail.at - bytes);
    if (end - block->offset_bytes == total + sizeof size) *out_bytes = end - block->offset_bytes;
    return PARKA_OK;
}

parka_status log_blocks_list(io_input *file, arena *a, log_block_list *blocks, parka_error *err) {
    size_t had = blocks->count;
    for (uint64_t offset = 0, bytes = 1; bytes && offset < file->size; offset += bytes) {
        log_block block = {.offset_bytes = offset, .file = file};
        TRY(read_frame(&block, a, &bytes, err));
        if (bytes) VEC_PUSH(blocks, block);
        else blocks->count = had;
    }
    return VEC_STATUS(blocks, err);
}

parka_status log_block_content(const log_block *block, size_t most_bytes, buf *scratch, span *out, parka_error *err) {
    *out = (span){block->content.at, MIN(block->content.size, most_bytes)};
    if (block->file) {
        scratch->size = 0;
        if (!buf_extend(scratch, out->size)) return err_memory(err);
        out->at = scratch->data;
        TRY(io_read(block->file, block->content_offset, scratch->data, out->size, err));
    }
    return out->size == block->content.size ? check_content(block, *out, err) : PARKA_OK;
}

static void patch_be64(buf *out, size_t at, uint64_t value) {
    value = __builtin_bswap64(value);
    if (!out->failed) memcpy(out->data + at, &value, sizeof value);
}

static void put_entry(buf *out, uint32_t key, span text) {
    buf_put_be32(out, key);
    buf_put_be32(out, (uint32_t)text.size);
    buf_put_span(out, text);
}

log_frame log_block_begin(buf *out, const log_block *block) {
    log_frame frame = {.type = block->type, .block_at = out->size};
    span command = block->header[LOG_KEY_COMMAND];
    if (block->type != LOG_COMMAND) {
        command = span_of_text(has_plain_content(block->type) ? SUMS_LABEL CHECKSUM_BLANK CHECKSUM_BLANK
                                                              : SUMS_LABEL CHECKSUM_BLANK);
    }
    uint32_t count = command.size > 0;
    for (size_t key = 0; key < LOG_KEY_COUNT; key++) count += key != LOG_KEY_COMMAND && block->header[key].size;
    buf_put_text(out, MAGIC);
    buf_put_be64(out, 0);
    buf_put_be32(out, FORMAT_VERSION);
    buf_put_be32(out, block->type);
    buf_put_be32(out, count);
    if (command.size) put_entry(out, LOG_KEY_COMMAND, command);
    for (uint32_t key = 0; key < LOG_KEY_COUNT; key++) {
        if (key != LOG_KEY_COMMAND && block->header[key].size) put_entry(out, key, block->header[key]);
    }
    buf_put_be64(out, 0);
    frame.content_at = out->size;
    return frame;
}

static void fill_sums(buf *out, log_frame frame, size_t content_size) {
    if (out->failed || frame.type == LOG_COMMAND) return;
    uint8_t *start = out->data + frame.block_at;
    if (has_plain_content(frame.type))
        checksum_format((span){out->data + frame.content_at, content_size}, start + CONTENT_SUM_AT);
    checksum_fill(start, frame.content_at - frame.block_at + MIN(content_size, COUNTS_BYTES), HEAD_SUM_AT);
}

parka_status log_block_end(buf *out, log_frame frame, parka_error *err) {
    size_t content_size = out->size - frame.content_at;
    patch_be64(out, frame.content_at - sizeof(uint64_t), content_size);
    buf_put_be32(out, 0);
    size_t total = out->size - frame.block_at;
    buf_put_be64(out, total);
    patch_be64(out, frame.block_at + MAGIC_BYTES, total - MAGIC_BYTES);
    fill_sums(out, frame, content_size);
    if (total > INT32_MAX)
        return err_set(err, PARKA_BAD_INPUT, "a log block is larger than the 2 GB that Hudi can read");
    return buf_status(out, err);
}

void log_block_write(buf *out, const log_block *block) {
    log_frame frame = log_block_begin(out, block);
    buf_put_span(out, block->content);
    if (log_block_end(out, frame, NULL)) out->failed = true;
}
