/* All the keys and ordering values of one base file, in memory, with a hash table over them. A search costs what its
 * own keys do, and reads nothing. The keys are kept whole, so a hash only ever says where to compare. A UUID takes 24
 * bytes a row and an integer about 11, and the ordering value up to 8 more if it is a number. */
#pragma once

#include "read/slice/probe.h"
#include "table/file_cache.h"

typedef struct base_keys base_keys;

/* At most what base_keys_read takes, as far as the footer tells. */
uint64_t base_keys_estimate_bytes(const data_file *base);

/* Reads the whole file's keys. Gives the hash of each row's in `*out_hashes`, for the caller to free even after a
 * failure. Unless `out` is NULL, also gives the keys themselves, to be finished by base_keys_index. */
parka_status base_keys_read(const data_file *base, uint32_t **out_hashes, base_keys **out, parka_error *err);
/* Takes over `hashes`. */
parka_status base_keys_index(base_keys *keys, uint32_t *hashes, parka_error *err);
uint64_t base_keys_size_bytes(const base_keys *keys);

static inline cached_item *base_keys_item(base_keys *keys) { return (cached_item *)keys; }

/* As probe_base. `hashes` are those of the wanted keys. */
parka_status base_keys_find(const base_keys *keys, const keymap *wanted, const uint32_t *hashes, probe_hits *out,
                            col_array *orders, parka_error *err);
