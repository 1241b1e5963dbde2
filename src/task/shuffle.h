/* The shuffle: how rows get from one task to another without passing through the driver.
 *
 * A task writes one scratch file beside the table, as a series of shuffle blocks, and its result says only where those
 * lie. A shuffle block ends in a checksum, and holds frames: the number of a spool, and then packed rows. A remote
 * spool is one that has no rows, only a list of the shuffle blocks that hold them. */
#pragma once

#include "column/shard.h"
#include "util/encoding/wire.h"
#include "write/staged_input.h"

#define SHUFFLE_MOST_SHARDS 4096

typedef struct shuffle_block {
    const char *file;
    uint64_t offset, size, rows;
    uint32_t spools;        /* How many the frames are for. */
    uint32_t shard, shards; /* Which range of key hashes it has, of how many (a power of two). */
    bool mixed;             /* It holds rows of other shards too, which its reader drops. */
} shuffle_block;

/* Start as {.staged = staged, .file = key}. */
typedef struct {
    const staged_input *staged;
    const char *file;
    const char *marker; /* Made before the file, or NULL. */
    store_upload *upload;
    uint64_t offset;
    const char *named; /* The file, once the list in hand has named it. */
} shuffle_writer;

/* Each of these appends one list of shuffle blocks to `out`. The spools are sealed. */
parka_status shuffle_write(shuffle_writer *writer, const spool *spools, size_t count, buf *out, parka_error *err);
parka_status shuffle_write_shards(shuffle_writer *writer, const spool *rows, uint32_t shards, buf *out,
                                  parka_error *err);
/* For rows that are in a spool for each shard already. It seals and clears those. */
parka_status shuffle_write_scattered(shuffle_writer *writer, spool *scattered, uint32_t shards, buf *out,
                                     parka_error *err);
void shuffle_pack(const shuffle_block *shuffle_blocks, size_t count, buf *out);
/* The shuffle blocks of a remote spool that have rows of the shard. */
void shuffle_pack_shard(const spool *remote, uint32_t shard, uint32_t shards, buf *out);

/* Reads a list of shuffle blocks into a remote spool. The files' names are copied into `a`, unless that is NULL. */
parka_status shuffle_note(wire_reader *r, arena *a, spool *remote, parka_error *err);
/* Adds the shuffle blocks of `from` that have rows of the shard. */
parka_status shuffle_note_shard(const spool *from, uint32_t shard, uint32_t shards, spool *remote, parka_error *err);

/* Fetches the rows of the shuffle blocks that `remote` notes into `spools`, which are as many as the frames are for. */
parka_status shuffle_load(const staged_input *staged, const spool *remote, spool *spools, size_t count,
                          parka_error *err);
/* The same for the list of shuffle blocks that `r` has next. */
parka_status shuffle_fetch(const staged_input *staged, wire_reader *r, spool *spools, size_t count, parka_error *err);

/* How keys are divided among shards, except under a bucket index. The key's hash is mixed again, since a worker that
 * has to split its shard uses the plain hash. */
static inline key_split shuffle_key_split(uint32_t shards) {
    return (key_split){.rule = SPLIT_BY_REMIXING, .num_ranges = shards};
}

static inline const shuffle_block *shuffle_of(const spool *remote) { return remote->shuffle_blocks.at; }
static inline size_t shuffle_count(const spool *remote) { return remote->shuffle_blocks.count; }
