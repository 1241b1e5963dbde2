/* The cache of keys on storage: for some base files, a file of the same name that index/key_zones.h lays out. A search
 * for a few keys then reads a few pages, even in a new process.
 *
 * A file is asked only about a base file that the timeline names, and is believed only if it was made from that very
 * file. So none is ever out of date, and one that is missing or damaged only costs time. A remote store has none,
 * since looking for one costs a round trip, and using it several. */
#pragma once

#include "table/files/view.h"

#define KEY_CACHE_FOLDER ".hoodie/.aux/parka-keys"

/* A base file, as the cache knows it. */
typedef struct {
    const tbl_env *env;
    const view_file *file;
    size_t rows;
    uint64_t identity;
} key_cache_subject;

/* `base` is the open file, and `signature` stands for the way in which keys are taken from its rows. */
parka_status key_cache_identify(const tbl_env *env, const view_file *file, io_input *base, size_t rows,
                                uint64_t signature, key_cache_subject *out, parka_error *err);

/* As key_zones_search. Returns false if there is no file, or it cannot be used. */
bool key_cache_search(const key_cache_subject *subject, const uint32_t *hashes, size_t count, uint8_t *marks);

/* Stores the file, in place of any. A failure only costs speed. */
void key_cache_store(const key_cache_subject *subject, span bytes);

/* Removes the files of all but the latest base files of the table. A failure leaves them for the next time. */
void key_cache_remove_stale(const tbl_state *state);
/* Removes every file, durably. */
parka_status key_cache_remove_all(const tbl_env *env, parka_error *err);
