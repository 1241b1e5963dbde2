/* A file of tombstones. A tombstone remembers that a key was deleted, and with which ordering value, so that an older
 * row which arrives later stays out.
 *
 * The file is a hash table on storage, in which a key costs one small read, and a second if it is there. It holds
 * hashes of keys and partitions, never their text. The hash of a partition is called a place. Integers are
 * little-endian.
 *
 *   file    bucket ... | slot ... | footer
 *   bucket  entry ... | checksum                   The entries of one range of hashes, in order. It may be left out.
 *   entry   key u128 | place u64 | time u64 | size varint | ordering value      `size` is 0, or the value's plus 1.
 *   slot    offset u64 | size u32 | filter | checksum                           256 bytes for each bucket
 *   footer  (place u64 | time u64) ... | buckets u64 | places u64 | "parkaTS1" | checksum
 *
 * An entry with no ordering value ends the key's earlier tombstone, and a place in the footer ends those of a whole
 * partition. Of a key's entries in all files the latest decides, so files can be merged in any order, and twice. */
#pragma once

#include "column/array.h"
#include "util/io.h"
#include "util/vec.h"

#define TOMBSTONE_ANY_PLACE 0 /* Where a key is unique in the whole table. */

typedef struct {
    uint64_t high, low;
} tombstone_key;

typedef struct {
    tombstone_key key;
    uint64_t place;
    uint64_t time; /* As tombstone_time gives it. */
    bool stands;   /* Else the entry ends a tombstone. */
    span order;    /* Compares as bytes. */
} tombstone;

/* An overwrite of a partition, which ends every earlier tombstone of that place. */
typedef struct {
    uint64_t place, time;
} tombstone_clear;

typedef VEC(tombstone_clear) tombstone_clears;

tombstone_key tombstone_key_of(const col_array *keys, size_t row);
uint64_t tombstone_place_of(const char *partition);
/* A sortable value as bytes, which are in `word` if it is an integer. */
span tombstone_order_of(const col_array *orders, size_t row, uint64_t *word);

int tombstone_order(const void *a, const void *b);       /* By key and place, and then the latest first. */
int tombstone_clear_order(const void *a, const void *b); /* By place, and then the latest first. */

void tombstone_put(buf *out, const tombstone *entry);
/* The ordering value borrows from `in`. */
bool tombstone_take(span *in, tombstone *out);

/* ---- Reading. Threads may read one file together. ---- */

typedef struct {
    mem_pool *mem;
    io_input *in;
    buf contents; /* All of a small file. */
    uint64_t num_buckets, slots_offset;
    tombstone_clears clears; /* In order. */
} tombstone_file;

/* Takes over `in`. The caller closes `out` even after a failure. */
parka_status tombstone_file_open(mem_pool *mem, io_input *in, tombstone_file *out, parka_error *err);
void tombstone_file_close(tombstone_file *file);

/* When the file says that the place was last cleared, or 0. */
uint64_t tombstone_file_cleared(const tombstone_file *file, uint64_t place);

/* The entry is a loan for the call. `wanted` is the index of its key in a search. */
typedef parka_status tombstone_fn(void *context, const tombstone *entry, size_t wanted, parka_error *err);

/* Visits the entries that have the key of one of `wanted`. */
parka_status tombstone_file_search(const tombstone_file *file, const tombstone *wanted, size_t count,
                                   tombstone_fn *visit, void *context, parka_error *err);
/* Visits, in order, the entries whose key's high half is from `least` to `most`. */
parka_status tombstone_file_scan(const tombstone_file *file, uint64_t least, uint64_t most, tombstone_fn *visit,
                                 void *context, parka_error *err);

/* ---- Writing ---- */

typedef struct {
    io_output *output;
    uint64_t num_buckets, num_entries;
    uint64_t bucket; /* The one being filled, whose entries are in `bytes` from `bucket_start` on. */
    size_t bucket_start;
    uint64_t written_bytes;
    buf bytes, slots;
} tombstone_writer;

/* `most_entries` only sizes the table. The caller clears the writer. */
tombstone_writer tombstone_writer_begin(mem_pool *mem, io_output *output, uint64_t most_entries);
/* For a copy of `file` with fewer entries. */
tombstone_writer tombstone_writer_like(const tombstone_file *file, io_output *output);
/* Entries come in order. */
parka_status tombstone_writer_add(tombstone_writer *writer, const tombstone *entry, parka_error *err);
/* `clears` are in order, one for each place. */
parka_status tombstone_writer_finish(tombstone_writer *writer, const tombstone_clears *clears, parka_error *err);
void tombstone_writer_clear(tombstone_writer *writer);
