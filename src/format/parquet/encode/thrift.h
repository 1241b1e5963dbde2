/* Writes Thrift's compact protocol, in which Parquet has its footer, page headers and indexes. A pq_struct is one open
 * struct. Each field's number is stored as a step from the last, so fields must come in rising order. */
#pragma once

#include <assert.h>

#include "util/buf.h"

typedef enum {
    PQ_WIRE_TRUE = 1,
    PQ_WIRE_FALSE = 2,
    PQ_WIRE_I32 = 5,
    PQ_WIRE_I64 = 6,
    PQ_WIRE_BINARY = 8,
    PQ_WIRE_LIST = 9,
    PQ_WIRE_STRUCT = 12,
} pq_wire;

typedef struct {
    buf *out;
    unsigned last_id;
} pq_struct;

static inline void pq_put_field(pq_struct *s, unsigned id, pq_wire wire) {
    assert(id > s->last_id);
    unsigned step = id - s->last_id;
    buf_put_byte(s->out, (uint8_t)((step < 16 ? step << 4 : 0) | wire));
    if (step >= 16) buf_put_zigzag(s->out, id);
    s->last_id = id;
}

static inline void pq_put_bool(pq_struct *s, unsigned id, bool value) {
    pq_put_field(s, id, value ? PQ_WIRE_TRUE : PQ_WIRE_FALSE);
}

static inline void pq_put_i32(pq_struct *s, unsigned id, uint32_t value) {
    pq_put_field(s, id, PQ_WIRE_I32);
    buf_put_zigzag(s->out, (int32_t)value);
}

static inline void pq_put_i64(pq_struct *s, unsigned id, uint64_t value) {
    pq_put_field(s, id, PQ_WIRE_I64);
    buf_put_zigzag(s->out, (int64_t)value);
}

static inline void pq_put_binary_item(buf *out, span value) {
    buf_put_varint(out, value.size);
    buf_put_span(out, value);
}

static inline void pq_put_binary(pq_struct *s, unsigned id, span value) {
    pq_put_field(s, id, PQ_WIRE_BINARY);
    pq_put_binary_item(s->out, value);
}

/* The items follow bare: integers as zigzags, and structs each from a fresh pq_struct. */
static inline void pq_put_list(pq_struct *s, unsigned id, pq_wire item, size_t count) {
    pq_put_field(s, id, PQ_WIRE_LIST);
    buf_put_byte(s->out, (uint8_t)(MIN(count, 15) << 4 | item));
    if (count >= 15) buf_put_varint(s->out, count);
}

static inline pq_struct pq_put_struct(pq_struct *s, unsigned id) {
    pq_put_field(s, id, PQ_WIRE_STRUCT);
    return (pq_struct){.out = s->out};
}

static inline void pq_put_end(const pq_struct *s) { buf_put_byte(s->out, 0); }

static inline void pq_put_empty_struct(pq_struct *s, unsigned id) {
    pq_put_field(s, id, PQ_WIRE_STRUCT);
    pq_put_end(s);
}
