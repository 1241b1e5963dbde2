#include "util/encoding/wire.h"

#include <xxhash.h>

void wire_put_text(buf *out, const char *text) {
    size_t size = text ? strlen(text) + 1 : 0;
    buf_put_varint(out, size);
    if (text) buf_put(out, text, size);
}

void wire_put_texts(buf *out, text_list texts) {
    buf_put_varint(out, texts.count);
    for (size_t i = 0; i < texts.count; i++) wire_put_text(out, texts.at[i]);
}

void wire_seal(buf *message) {
    if (!message->failed) buf_put_le64(message, XXH3_64bits(message->data, message->size));
}

bool wire_unseal(span *message) {
    uint64_t sum;
    if (message->size < sizeof sum) return false;
    message->size -= sizeof sum;
    memcpy(&sum, message->at + message->size, sizeof sum);
    return sum == XXH3_64bits(message->at, message->size);
}

static void fail(wire_reader *r, parka_status why) {
    if (!r->status) r->status = why;
    r->in.size = 0;
}

void wire_require(wire_reader *r, bool holds) {
    if (!holds) fail(r, PARKA_CORRUPT);
}

uint64_t wire_number(wire_reader *r) {
    uint64_t value = 0;
    if (!cur_varint(&r->in, &value)) fail(r, PARKA_CORRUPT);
    return value;
}

uint64_t wire_number_below(wire_reader *r, uint64_t limit) {
    uint64_t value = wire_number(r);
    if (value < limit) return value;
    fail(r, PARKA_CORRUPT);
    return 0;
}

int64_t wire_signed(wire_reader *r) {
    int64_t value = 0;
    if (!cur_zigzag(&r->in, &value)) fail(r, PARKA_CORRUPT);
    return value;
}

const char *wire_text_or_null(wire_reader *r) {
    uint64_t size = wire_number(r);
    span text;
    if (!size) return NULL;
    if (cur_take(&r->in, size, &text) && !text.at[size - 1]) return (const char *)text.at;
    fail(r, PARKA_CORRUPT);
    return NULL;
}

const char *wire_text(wire_reader *r) {
    const char *text = wire_text_or_null(r);
    if (!text) fail(r, PARKA_CORRUPT);
    return text_or(text, "");
}

void *wire_alloc(wire_reader *r, size_t count, size_t item_size) {
    void *items = r->status ? NULL : arena_alloc(r->a, MAX(count, 1), item_size);
    if (!items) fail(r, PARKA_NO_MEMORY);
    return items;
}

void *wire_items(wire_reader *r, size_t item_size, size_t *out_count) {
    size_t count = wire_number_below(r, r->in.size);
    void *items = wire_alloc(r, count, item_size);
    *out_count = items ? count : 0;
    return items;
}

text_list wire_texts(wire_reader *r) {
    text_list texts;
    WIRE_ITEMS(r, texts.at, texts.count);
    for (size_t i = 0; i < texts.count; i++) texts.at[i] = wire_text(r);
    return texts;
}

parka_status wire_status(const wire_reader *r, parka_error *err) {
    if (r->status == PARKA_NO_MEMORY) return err_memory(err);
    return r->status ? err_set(err, PARKA_BAD_INPUT, "a task or its result was made by another build of parka")
                     : PARKA_OK;
}
