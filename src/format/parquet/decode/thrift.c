#include "format/parquet/decode/thrift.h"

#include "util/error.h"

#define MAX_DEPTH 32
#define VARINT_BYTES 10

void thrift_fail(thrift_in *t) {
    t->failed = true;
    t->in.size = 0;
    t->beyond = 0;
}

static bool require(thrift_in *t, bool holds) {
    if (!holds) thrift_fail(t);
    return !t->failed;
}

static inline void want(thrift_in *t, size_t size) {
    if (t->in.size < size && t->beyond) require(t, t->refill(t, MIN(size, thrift_left(t))));
}

span thrift_take(thrift_in *t, size_t size) {
    span bytes = span_of_text("");
    want(t, size);
    require(t, cur_take(&t->in, size, &bytes));
    return bytes;
}

void thrift_pass(thrift_in *t, size_t size) {
    if (!require(t, size <= thrift_left(t))) return;
    size_t near = MIN(size, t->in.size);
    thrift_take(t, near);
    t->beyond -= size - near;
}

uint8_t thrift_byte(thrift_in *t) {
    uint8_t byte = 0;
    want(t, 1);
    require(t, cur_read(&t->in, &byte, 1));
    return byte;
}

static uint64_t read_varint(thrift_in *t) {
    uint64_t value = 0;
    want(t, VARINT_BYTES);
    require(t, cur_varint(&t->in, &value));
    return value;
}

int64_t thrift_integer(thrift_in *t, thrift_wire_type type) {
    int64_t value = 0;
    if (type == THRIFT_BYTE) return (int8_t)thrift_byte(t);
    want(t, VARINT_BYTES);
    require(t, type >= THRIFT_I16 && type <= THRIFT_I64 && cur_zigzag(&t->in, &value));
    return value;
}

uint64_t thrift_natural(thrift_in *t, thrift_wire_type type, int64_t most) {
    int64_t value = thrift_integer(t, type);
    return require(t, value >= 0 && value <= most) ? (uint64_t)value : 0;
}

bool thrift_bool(thrift_in *t, thrift_wire_type type) {
    return require(t, type == THRIFT_TRUE || type == THRIFT_FALSE) && type == THRIFT_TRUE;
}

thrift_member thrift_enter(thrift_in *t, thrift_wire_type type) {
    require(t, type == THRIFT_STRUCT);
    return (thrift_member){0};
}

bool thrift_next(thrift_in *t, thrift_member *member) {
    uint8_t byte = thrift_byte(t);
    if (!byte) return false;
    member->type = byte & 15;
    member->id = (int16_t)(byte >> 4 ? member->id + (byte >> 4) : thrift_integer(t, THRIFT_I16));
    return !t->failed;
}

size_t thrift_binary_size(thrift_in *t, thrift_wire_type type) {
    uint64_t size = read_varint(t);
    return require(t, type == THRIFT_BINARY && size <= thrift_left(t)) ? size : 0;
}

size_t thrift_list(thrift_in *t, thrift_wire_type type, size_t least_bytes, thrift_wire_type *item_type) {
    uint8_t byte = thrift_byte(t);
    uint64_t count = byte >> 4 == 15 ? read_varint(t) : (uint64_t)(byte >> 4);
    *item_type = byte & 15;
    return require(t, (type == THRIFT_LIST || type == THRIFT_SET) && count <= thrift_left(t) / least_bytes) ? count : 0;
}

static void skip_value(thrift_in *t, thrift_wire_type type, unsigned depth);

static void skip_item(thrift_in *t, thrift_wire_type type, unsigned depth) {
    skip_value(t, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type, depth + 1);
}

static void skip_map(thrift_in *t, unsigned depth) {
    uint64_t count = read_varint(t);
    uint8_t types = count ? thrift_byte(t) : 0;
    for (; count && !t->failed; count--) {
        skip_item(t, types >> 4, depth);
        skip_item(t, types & 15, depth);
    }
}

static void skip_value(thrift_in *t, thrift_wire_type type, unsigned depth) {
    thrift_wire_type item;
    if (!require(t, depth < MAX_DEPTH)) return;
    switch (type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE: break;
    case THRIFT_DOUBLE: thrift_pass(t, 8); break;
    case THRIFT_UUID: thrift_pass(t, 16); break;
    case THRIFT_BINARY: thrift_pass(t, thrift_binary_size(t, type)); break;
    case THRIFT_MAP: skip_map(t, depth); break;
    case THRIFT_LIST:
    case THRIFT_SET:
        for (size_t left = thrift_list(t, type, 1, &item); left && !t->failed; left--) skip_item(t, item, depth);
        break;
    case THRIFT_STRUCT:
        for (thrift_member m = {0}; thrift_next(t, &m);) skip_value(t, m.type, depth + 1);
        break;
    default: thrift_integer(t, type);
    }
}

void thrift_skip(thrift_in *t, thrift_wire_type type) { skip_value(t, type, 0); }

int thrift_union_id(thrift_in *t, thrift_wire_type type) {
    thrift_member m = thrift_enter(t, type);
    while (thrift_next(t, &m)) thrift_skip(t, m.type);
    return m.id;
}
