/* Delta's deletion vectors. A vector is the set of a data file's dead positions. The vectors of one version share a
 * file, so that a commit pays for one write however many data files it touched.
 *
 *   file    the byte 1, then for each vector: size u32 | bitmap | CRC-32 u32 of the bitmap   (both big-endian)
 *   bitmap  magic u32 | number of buckets u64 | high bits u32 | a portable Roaring bitmap    (little-endian)
 *
 * Follows "Deletion Vector Format" in Delta's PROTOCOL.md, and the RoaringFormatSpec. */
#pragma once

#include "column/text/uuid.h"
#include "table/env.h"

/* Directly under the table's root, and of letters alone, because Trino takes no other folder. */
#define DELTA_VECTOR_FOLDER "deletionvectors"
#define DELTA_VECTOR_SUFFIX ".bin"
#define DELTA_VECTOR_PATH_SIZE (sizeof DELTA_VECTOR_FOLDER + UUID_BYTES / 4 * 5)

/* Where a vector is stored. */
typedef struct {
    uint8_t file_uuid[UUID_BYTES];
    uint32_t offset_bytes, size_bytes;
} delta_vector;

/* Gathers vectors into files. Start as {.env = env, .a = a, .bytes.mem = env->mem}, and clear `bytes` at the end. */
typedef struct {
    const tbl_env *env;
    arena *a;
    uint8_t uuid[UUID_BYTES];
    const char *key; /* Of the file that is being filled. It lives in `a`. */
    buf bytes;
} delta_vector_writer;

/* Takes rising positions, at least one. Afterwards `writer->key` names the file that will hold them. */
parka_status delta_vector_add(delta_vector_writer *writer, const uint32_t *positions, size_t count, delta_vector *out,
                              parka_error *err);
/* Stores the vectors that are still in memory. */
parka_status delta_vector_flush(delta_vector_writer *writer, parka_error *err);

/* The file as the log names it: its folder, and then its UUID in Z85. */
void delta_vector_path(const delta_vector *vector, char out[DELTA_VECTOR_PATH_SIZE]);
