#include "format/text/blocks.h"

#include <inttypes.h>

#include "format/text/bad_records.h"
#include "format/text/encoding.h"
#include "util/budget.h"
#include "util/encoding/utf8.h"

#define LEAST_BLOCK_BYTES ((size_t)4 << 10)
#define MOST_BLOCK_BYTES ((size_t)1000 << 10)
enum { MAX_BLOCKS = 64 };

struct text_blocks {
    thread_pool *pool;
    const text_file *file;
    io_input *input;
    const col_field *schema;
    size_t block_bytes, capacity;
    uint64_t offset, line;   /* Of the next block to read, and of the next to hand out. */
    uint64_t started, taken; /* Counts of blocks. */
    bool overlong;           /* The record at `offset` has no end within the limit. */
    text_block ring[];
};

uint64_t text_block_line(const text_block *block, const uint8_t *place) {
    return block->first_line + text_count_lines((span){block->bytes.data, (size_t)(place - block->bytes.data)});
}

void text_block_merge_facts(const text_file *file, const text_block *block, text_facts *into, const text_facts *from) {
    bool dissents = into->typed && into->proving_file && !(into->readings & from->readings);
    if (dissents && into->proving_file != file->name) into->dissenting_file = file->name;
    facts_merge(into, from);
    if (!into->proving_file && into->readings != into->first_readings) into->proving_file = file->name;

    into->seen |= file->seen;
    if (!into->doubt.size || into->doubt.file) return;
    into->doubt.file = file->name;
    into->doubt.line = text_block_line(block, into->doubt.place);
}

parka_status text_add_context(const text_file *file, uint64_t line, parka_status rc, parka_error *err) {
    return rc == PARKA_BAD_INPUT ? err_wrap(err, rc, "%s, line %" PRIu64, file->name, line) : rc;
}

parka_status text_check_utf8(span text, const uint8_t **fault, parka_error *err) {
    size_t valid = utf8_valid_bytes(text);
    if (valid == text.size) return PARKA_OK;
    *fault = text.at + valid;
    size_t end = valid + 1;
    while (end < text.size && utf8_is_continuation(text.at[end])) end++;
    return err_set(err, PARKA_BAD_INPUT,
                   "the byte 0x%02X is not UTF-8; %sset the file option encoding, for example to windows-1252", **fault,
                   end == text.size ? "if the file is not cut off, " : "");
}

void text_block_init(const text_file *file, text_block *block) {
    mem_pool *mem = file->tree->memory.mem;
    block->row_starts = (vec_u32){.mem = mem};
    block->facts.mem = block->last_record.mem = mem;
    block->bytes = block->rejects = block->cells = (buf){.mem = mem};
    block->marks = block->valid = block->scratch = (buf){.mem = mem};
    shape_tree_init(&block->tree, mem, file->tree->options, file->tree->root.known);
}

void text_block_clear(text_block *block) {
    VEC_CLEAR(&block->row_starts);
    VEC_CLEAR(&block->facts);
    VEC_CLEAR(&block->last_record);
    buf *buffers[] = {&block->bytes, &block->rejects, &block->cells, &block->marks, &block->valid, &block->scratch};
    for (size_t each = 0; each < COUNT_OF(buffers); each++) buf_clear(buffers[each]);
    col_clear(&block->batch);
    arena_clear(&block->tree.memory);
}

parka_status text_block_work(const text_file *file, const col_field *schema, text_block *block, parka_error *err) {
    buf *bytes = &block->bytes;
    bytes->data[bytes->size] = 0;
    block->lines = text_count_lines(buf_span(bytes));
    bytes->data[bytes->size] = '\n';
    block->fault = bytes->data;
    block->rows = block->row_starts.count = 0;
    TRY(text_check_utf8(buf_span(bytes), &block->fault, err));
    if (schema) TRY(col_init(bytes->mem, schema, &block->batch, err));
    TRY((schema ? file->syntax->fill : file->syntax->survey)(file, block, err));
    block->batch.length = block->rows;
    return VEC_STATUS(&block->row_starts, err);
}

static parka_status work(void *context, size_t index, parka_error *err) {
    (void)index;
    text_block *block = context;
    const text_blocks *self = block->owner;
    return (self->file->tree->options->bad_lines ? bad_records_work : text_block_work)(self->file, self->schema, block,
                                                                                       err);
}

static uint64_t record_limit(const text_blocks *self) {
    return MAX(LIMIT_LEAST_ROW_BYTES, MIN(budget_text_record(self->file->tree->memory.mem), LIMIT_ROW_BYTES));
}

static parka_status read_block(text_blocks *self, text_block *block, parka_error *err) {
    buf *bytes = &block->bytes;
    uint64_t left = self->file->end - self->offset;
    if (bytes->capacity > 4 * self->block_bytes) buf_clear(bytes);
    bytes->size = 0;
    for (size_t whole = 0; !whole;) {
        size_t had = bytes->size, more = MIN(MAX(had, self->block_bytes), left - had);
        self->overlong = had >= record_limit(self);
        if (self->overlong) return PARKA_OK;
        if (!buf_extend(bytes, more)) return err_memory(err);
        TRY(io_read(self->input, self->offset + had, bytes->data + had, more, err));
        block->last = bytes->size == left;
        /* A CR at the end may be half of a line end. */
        span text = {bytes->data, bytes->size - (bytes->data[bytes->size - 1] == '\r')};
        whole = block->last ? bytes->size : self->file->syntax->cut(self->file, text);
        if (whole) bytes->size = whole;
    }
    block->end_offset = self->offset += bytes->size;
    return PARKA_OK;
}

static parka_status start_blocks(text_blocks *self, parka_error *err) {
    while (self->started - self->taken < self->capacity && self->offset < self->file->end && !self->overlong) {
        text_block *block = &self->ring[self->started % self->capacity];
        TRY(read_block(self, block, err));
        if (self->overlong) break;
        col_clear(&block->batch);
        self->started++;
        pool_start(self->pool, &block->job, 1, work, block);
    }
    return PARKA_OK;
}

parka_status text_blocks_next(text_blocks *self, text_block **out, parka_error *err) {
    *out = NULL;
    TRY(start_blocks(self, err));
    if (self->taken == self->started) {
        if (!self->overlong) return PARKA_OK;
        err_describe(err, PARKA_BAD_INPUT,
                     "the record that starts here is longer than %" PRIu64
                     " MB, which is the limit; is a quote or bracket never closed?%s",
                     record_limit(self) >> 20,
                     record_limit(self) < LIMIT_ROW_BYTES
                         ? " If it is that long, set a memory limit of four times its size."
                         : "");
        return text_add_context(self->file, self->line, PARKA_BAD_INPUT, err);
    }
    text_block *block = &self->ring[self->taken++ % self->capacity];
    parka_status rc = pool_finish(self->pool, &block->job, err);
    block->first_line = self->line;
    if (rc) return text_add_context(self->file, text_block_line(block, block->fault), rc, err);
    self->line += block->lines;
    *out = block;
    return self->schema ? bad_records_report(self->file, block, err) : PARKA_OK;
}

/* What a row takes in a batch even when all of it is null. */
static size_t least_row_bytes(const col_field *field) {
    size_t bytes = 1 + MAX(col_value_width(field), sizeof(int32_t));
    for (size_t i = 0; i < field->num_children; i++) bytes += least_row_bytes(&field->children[i]);
    return bytes;
}

/* How many bytes a byte of text may come to: itself, and its values in buffers that grow by doubling. */
static size_t growth(const text_file *file, const col_field *schema) {
    if (!schema) return 2;
    return 3 + (size_t)(2.0 * (double)least_row_bytes(schema) * (double)file->rows / (double)(file->end + 1));
}

parka_status text_blocks_open(thread_pool *pool, const text_file *file, io_input *input, const col_field *schema,
                              size_t budget_bytes, text_blocks **out, parka_error *err) {
    mem_pool *mem = file->tree->memory.mem;
    size_t text_bytes = budget_bytes / growth(file, schema), threads = pool_threads(pool);
    size_t capacity = MIN(threads == 1 ? 1 : 2 * threads + 1, (size_t)MAX_BLOCKS);
    capacity = MAX(1U, MIN(capacity, text_bytes / (8 * LEAST_BLOCK_BYTES)));
    text_blocks *self = *out = mem_zalloc(mem, 1, sizeof *self + capacity * sizeof(text_block));
    if (!self) return err_memory(err);
    *self = (text_blocks){pool, file, input, schema, .capacity = capacity, .offset = file->start, file->first_line};
    self->block_bytes = MAX(LEAST_BLOCK_BYTES, MIN(text_bytes / capacity, MOST_BLOCK_BYTES));
    for (text_block *block = self->ring; block < self->ring + capacity; block++) {
        block->owner = self;
        text_block_init(file, block);
    }
    return start_blocks(self, err);
}

void text_blocks_free(text_blocks *self) {
    for (size_t i = 0; self && i < self->capacity; i++) {
        pool_cancel(self->pool, &self->ring[i].job);
        text_block_clear(&self->ring[i]);
    }
    mem_free(self);
}
