/* Reads Thrift's compact protocol. A failure sticks: later reads give zeros, and loops over fields end.
 * Each read takes the type that the bytes declared, and fails if that is not the type asked for. */
#pragma once

#include "util/cursor.h"

typedef enum {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
} thrift_wire_type;

typedef struct thrift_in {
    span in;
    bool failed;
    /* For a message read in windows: the bytes that follow `in`, and how to make `in` hold at least `size`. */
    uint64_t beyond;
    bool (*refill)(struct thrift_in *self, size_t size);
} thrift_in;

typedef struct {
    int id;
    thrift_wire_type type;
} thrift_member;

static inline uint64_t thrift_left(const thrift_in *t) { return t->in.size + t->beyond; }
void thrift_fail(thrift_in *t);

/* Walks a struct: for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) */
thrift_member thrift_enter(thrift_in *t, thrift_wire_type type);
bool thrift_next(thrift_in *t, thrift_member *member);

bool thrift_bool(thrift_in *t, thrift_wire_type type); /* Of a member; in a list, a boolean is a byte. */
uint8_t thrift_byte(thrift_in *t);
int64_t thrift_integer(thrift_in *t, thrift_wire_type type);
uint64_t thrift_natural(thrift_in *t, thrift_wire_type type, int64_t most); /* From 0 to `most`. */

/* A binary is a size, then bytes to take or to pass. What is taken is borrowed until the next read. */
size_t thrift_binary_size(thrift_in *t, thrift_wire_type type);
span thrift_take(thrift_in *t, size_t size);
void thrift_pass(thrift_in *t, size_t size);
static inline span thrift_binary(thrift_in *t, thrift_wire_type type) {
    return thrift_take(t, thrift_binary_size(t, type));
}

/* Gives the number of items, having checked that there are `least_bytes` left for each. */
size_t thrift_list(thrift_in *t, thrift_wire_type type, size_t least_bytes, thrift_wire_type *item_type);
void thrift_skip(thrift_in *t, thrift_wire_type type);
/* Passes a union, and gives the id of its member. */
int thrift_union_id(thrift_in *t, thrift_wire_type type);
