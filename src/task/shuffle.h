/* Rows on their way from one task to another. A task writes one scratch file beside the table, and the driver passes
 * on only where its shuffle blocks lie. A shuffle block is sealed, and holds frames: a spool's number, then packed
 * rows. */
#pragma once

#include "util/encoding/wire.h"
#include "write/staged_input.h"

#define SHUFFLE_MOST_SHARDS 4096

typedef struct {
    const char *file;
    uint64_t offset, size, rows;
    uint32_t spools;        /* How many the frames are for. */
    uint32_t shard, shards; /* Of a power of two of ranges of the keys' hashes. */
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
parka_status shuffle_write(shuffle_writer *w, const spool *spools, size_t count, buf *out, parka_error *err);
parka_status shuffle_write_shards(shuffle_writer *w, const spool *rows, uint32_t shards, buf *out, parka_error *err);
void shuffle_pack(const shuffle_block *shuffle_blocks, size_t count, buf *out);

/* Reads a list. The files' names are copied into `a`, unless that is NULL. */
parka_status shuffle_note(wire_reader *r, arena *a, spool *absent, parka_error *err);
/* Adds the shuffle blocks of `from` that have rows of the shard. */
parka_status shuffle_note_shard(const spool *from, uint32_t shard, uint32_t shards, spool *absent, parka_error *err);

/* Fetches the rows of the shuffle blocks that `absent` notes into `spools`, which are as many as the frames are for. */
parka_status shuffle_load(const staged_input *staged, const spool *absent, spool *spools, size_t count,
                          parka_error *err);

static inline const shuffle_block *shuffle_of(const spool *absent) {
    return BUF_ITEMS(&absent->shuffle_blocks, shuffle_block);
}
static inline size_t shuffle_count(const spool *absent) { return BUF_COUNT(&absent->shuffle_blocks, shuffle_block); }
