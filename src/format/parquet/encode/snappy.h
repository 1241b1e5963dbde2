/* A snappy compressor that can reuse its work on an edited page, and whose streams are quick to read. Inputs need
 * MEM_SLACK after them. All calls append to `out`, where a failure shows. */
#pragma once

#include "util/buf.h"

void pq_snappy_compress(span in, buf *out);
/* As one literal. */
void pq_snappy_store(span in, buf *out);

/* Bytes that two versions of a page share. Their places count back from the end, to the first byte. */
typedef struct {
    size_t old_from_end, new_from_end, size;
} pq_kept_range;

typedef struct {
    span compressed, plain;    /* The one has been seen to decompress to the other. */
    const pq_kept_range *kept; /* From front to back. They are hints: one that is untrue is passed over. */
    size_t num_kept;
} pq_old_version;

/* Compresses an edited page by taking over the old version's tokens, and searches only where it differs. */
void pq_snappy_splice(span in, const pq_old_version *old, buf *out);
