/* What the parts of the local store share. */
#pragma once

#include <limits.h>

#include "store/store.h"

typedef struct {
    store base;
    mem_pool *mem;
    char root[];
} local_store;

/* PARKA_CORRUPT if the key leaves the table, by its text or by a symbolic link among its folders. */
parka_status local_path(const store *self, const char *key, char path[PATH_MAX], parka_error *err);
/* The same for a call that would also follow the last part, if that is a link. */
parka_status local_followed_path(const store *self, const char *key, char path[PATH_MAX], parka_error *err);
parka_status local_open(store *self, const char *key, io_input **out, parka_error *err);

/* Writes `bytes` to a file that has no name yet, then links it at `path` if that is free. With `out_fd`, the file is
 * locked before it appears and stays open, and nothing is synced; without, it is made durable and closed. */
parka_status local_publish(const char *path, span bytes, int *out_fd, parka_error *err);
parka_status local_sync_parent(const char *path, parka_error *err);

parka_status local_claim(store *self, const char *key, bool durably, store_claim **out, parka_error *err);
parka_status local_examine_claim(store *self, const char *key, claim_status *out, parka_error *err);
