/* Lays out a Parquet file of one leaf byte by byte, in ways that today's writers no longer use or never should. */
#pragma once

#include "format/parquet/spec.h"
#include "format/parquet/stored_parquet.h"

#define BYTES(text) ((span){(const uint8_t *)(text), sizeof(text) - 1})

/* One more than the format's converted types, so that 0 is none. */
enum { AS_UTF8 = 1, AS_MAP, AS_LIST = 4, AS_DECIMAL = 6, AS_UINT32 = 14, AS_INTERVAL = 22 };

typedef struct {
    const char *name;
    pq_repetition repetition;
    unsigned converted;
} crafted_node;

typedef struct {
    unsigned count;
    span body;
    pq_encoding encoding;
    unsigned first_row; /* For the offset index. */
} crafted_page;

typedef struct {
    crafted_node path[5]; /* Each node is the only child of the one before, and the last is the leaf. */
    pq_type type;
    crafted_page pages[4];
    unsigned rows;
    pq_codec codec; /* Only declared: the pages are stored as they are. */
    bool bit_packed_levels, offset_index, encrypted;
    span min, max;
    bool old_statistics, type_ordered;
    const char *created_by;
    span large_value; /* Under the key "large". */
} crafted_file;

/* Replaces `stored` with the file, and opens it. */
parka_status crafted_open(const crafted_file *file, stored_parquet *stored);
