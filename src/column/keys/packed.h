/* A run of keys or sortable values that is kept for long, and so is packed. Nothing is lost: a packed value is compared
 * and given back exactly. Integers take the bytes that their spread needs, and UUIDs in lower case take 16. */
#pragma once

#include "column/array.h"

typedef enum { PACKED_INTEGERS, PACKED_UUIDS, PACKED_AS_GIVEN } packed_form;

typedef struct {
    packed_form form;
    uint8_t *bytes;
    size_t width;    /* Of each value in `bytes`. */
    uint64_t least;  /* An integer is stored as its distance from this one. */
    col_array given; /* For PACKED_AS_GIVEN. */
} packed_run;

/* `values` are 64-bit integers or bytes, without nulls, and their field outlives the run. For keys, `hashes` gets what
 * packed_hash_keys gives; for other values it is NULL. The caller clears `out` even after a failure. */
parka_status packed_make(const col_array *values, packed_run *out, uint32_t *hashes, parka_error *err);
void packed_clear(packed_run *run);
size_t packed_size_bytes(const packed_run *run);

static inline void packed_prefetch(const packed_run *run, size_t row) {
    if (run->bytes) __builtin_prefetch(run->bytes + row * run->width);
}

/* Whether the run's value is the one that `keys`, an array of the same type, has at `key`. */
bool packed_equals(const packed_run *run, size_t row, const col_array *keys, size_t key);
/* Appends one value of a run that was not made from keys. */
parka_status packed_append(const packed_run *run, size_t row, col_array *out, parka_error *err);

/* Hashes each key. Stored files depend on these values (index/key_zones.h), so a change needs a new version there. */
void packed_hash_keys(const col_array *keys, uint32_t *hashes);
