/* The HFile reader's private header: an open file, and how a block is taken apart. */
#pragma once

#include "format/hfile/reader.h"
#include "util/arena.h"
#include "util/vec.h"

/* A block's entry in the index. */
typedef struct {
    uint64_t offset;
    uint32_t size;
    span key; /* No row of the block is below it, and every row of the block before is. */
} hfile_extent;

typedef VEC(hfile_extent) hfile_extents;

struct hfile {
    arena memory;
    io_input *in;
    bool owns_input, gzip;
    bool has_tags, has_versions; /* What follows a cell's value. */
    uint64_t num_rows;
    hfile_extents blocks;
    span info;
};

/* Cuts a block from the front of `in`. `*payload` lies in `in` or, if the file is compressed, in `cursor`. */
parka_status hfile_unpack_block(hfile_cursor *cursor, span *in, const char *magic, span *payload, parka_error *err);
/* `*payload` lies in `cursor`. */
parka_status hfile_load_block(hfile_cursor *cursor, hfile_extent at, const char *magic, span *payload,
                              parka_error *err);

static inline bool hfile_take_vint(span *in, uint64_t *out) {
    int8_t first;
    span rest;
    if (!cur_read(in, &first, 1)) return false;
    *out = first < 0 ? 0 : (uint64_t)first;
    if (first >= 0) return true;
    if (first >= -112 || first < -120 || !cur_take(in, (uint64_t)(-112 - first), &rest)) return false; /* Negative. */
    for (size_t i = 0; i < rest.size; i++) *out = *out << 8 | rest.at[i];
    return true;
}

/* Takes bytes that follow their 16-bit size, as a row does in a key. */
static inline bool hfile_take_short(span *in, span *out) {
    uint8_t size[2];
    return cur_read(in, size, sizeof size) && cur_take(in, (uint64_t)size[0] << 8 | size[1], out);
}
