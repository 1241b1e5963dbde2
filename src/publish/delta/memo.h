/* What the Delta view remembers between versions, so that it never reads its own log. The core stores each struct as it
 * lies in memory: little-endian, and without padding. A later release may add members at the end. */
#pragma once

#include "publish/delta/vector.h"
#include "publish/version.h"

/* Table features that a reader must know. */
enum { DELTA_DELETION_VECTORS = 1, DELTA_TIMESTAMP_NTZ = 2 };

typedef struct {
    uint8_t uuid[UUID_BYTES];
    int64_t created_ms;
    uint64_t features; /* They only grow, since Delta has no plain way to take one back. */
    uint64_t version;  /* The latest of the log, which starts at 0. */
    uint64_t checkpoint_version, files_in_checkpoint, changes_since_checkpoint;
    /* The log is trimmed now and then: last when `trimmed_at` was published, of the versions before `trimmed_to`. */
    uint64_t trimmed_at, trimmed_to;
} delta_table_memo;

typedef struct {
    int64_t added_ms;
    delta_vector vector; /* If the file has dead rows. */
} delta_file_memo;

_Static_assert(sizeof(delta_table_memo) == 80 && sizeof(delta_file_memo) == 32, "memos are stored");

static inline parka_status delta_memo_read(span memo, void *out, size_t size, parka_error *err) {
    return cur_read(&memo, out, size) ? PARKA_OK
                                      : err_set(err, PARKA_CORRUPT, "a record of the Delta view is cut short");
}

static inline parka_status delta_memo_write(arena *a, const void *from, size_t size, pub_memo *out, parka_error *err) {
    *out = (pub_memo){.bytes = {(const uint8_t *)arena_strndup(a, from, size), size}};
    return out->bytes.at ? PARKA_OK : err_memory(err);
}
