/* The storage interface. A store is a table's folder, on a local disk or in S3, and all of the table's I/O goes through
 * its `store_ops`. The operations are those of an object store: a file is written once, and there is no rename or
 * append.
 *
 * A key is a path from the table's root, and "" is the root. A key that would leave the table makes any call fail with
 * PARKA_CORRUPT. Every call is safe from several threads.
 *
 * To add a kind of store, fill in a `store_ops` as store/s3/s3.c does, and choose it by its scheme in store_new. */
#pragma once

#include "util/io.h"
#include "util/pool.h"
#include "util/text.h"

typedef struct {
    const char *name;
    bool is_folder;
    uint64_t size; /* Only if sizes were asked for. */
    /* Only on S3. */
    int64_t modified_ms;
    uint64_t etag_hash;
} store_entry;

typedef struct {
    size_t count;
    store_entry *at; /* Sorted by name. */
} store_listing;

/* A file that is being written. Others may see part of it before it is finished. */
typedef struct store_upload {
    io_output output;
    /* Makes the file durable. */
    parka_status (*finish)(struct store_upload *self, parka_error *err);
    void (*free)(struct store_upload *self); /* May leave whatever was written. */
} store_upload;

/* A lease is a file which shows that its owner is still alive: the table's lock, or the heartbeat of a pending
 * instant. */
typedef struct store_lease {
    /* Renews the file's time. PARKA_CONFLICT if it is no longer ours. */
    parka_status (*renew)(struct store_lease *self, parka_error *err);
    void (*release)(struct store_lease *self); /* Removes the file if it is still ours, and frees. */
    void (*abandon)(struct store_lease *self); /* Frees, and leaves the file as a dead owner would. */
} store_lease;

/* What is known of a lease's owner. */
typedef enum {
    LEASE_ABSENT,
    LEASE_LIVE,
    LEASE_DEAD,
    LEASE_UNKNOWN, /* Another engine's, so only its age can tell. */
    LEASE_TIMED,   /* parka's, from another machine or through a mount. It is renewed for as long as its owner runs. */
} lease_owner;

typedef struct {
    lease_owner owner;
    int64_t renewed_ms;
} lease_status;

typedef struct {
    size_t count;
    const parka_option *at;
} store_options;

typedef struct store store;

typedef struct {
    /* PARKA_NOT_FOUND if there is none. */
    parka_status (*open)(store *self, const char *key, io_input **out, parka_error *err);
    /* Appears whole and durable, or not at all; PARKA_EXISTS if taken. After PARKA_IO it may still have landed. */
    parka_status (*create)(store *self, const char *key, span bytes, parka_error *err);
    /* As `create`, but replaces any file that is there. */
    parka_status (*replace)(store *self, const char *key, span bytes, parka_error *err);
    /* Starts a file that is too large to create in one call. If the key is taken, either this call or the upload's
     * `finish` gives PARKA_EXISTS. */
    parka_status (*upload)(store *self, const char *key, store_upload **out, parka_error *err);
    /* Lists a folder's direct children, without Hadoop's checksum files. A missing folder is empty. */
    parka_status (*list)(store *self, const char *folder, bool sizes, arena *a, store_listing *out, parka_error *err);
    /* A missing file is no error. With `durably`, a crash undoes neither this removal nor earlier ones in
     * the same folder. */
    parka_status (*remove)(store *self, const char *key, bool durably, parka_error *err);
    /* Makes an empty folder. A file can be created without this, since its folders are then made as needed. */
    parka_status (*make_folder)(store *self, const char *folder, parka_error *err);
    /* Removes a folder if it is empty, where folders exist. */
    void (*prune)(store *self, const char *folder);
    /* Creates a lease, or gives PARKA_EXISTS if another process has it. A lease whose owner was parka and is known to
     * be dead is taken over. With `durably`, the file outlives a crash. */
    parka_status (*acquire_lease)(store *self, const char *key, bool durably, store_lease **out, parka_error *err);
    parka_status (*examine_lease)(store *self, const char *key, lease_status *out, parka_error *err);
    void (*free)(store *self);

    /* Takes the table's lock, or gives PARKA_EXISTS if another process has it. If this slot is NULL, `acquire_lease`
     * serves as the lock. A remote store must fill it, and renew the lock by itself. There the lock is Hudi's storage
     * lock: a file that stays, and says until when it is held.
     *
     * The lock is fenced. If its holder loses it, the holder's calls to create, replace or remove a file under .hoodie
     * fail with PARKA_CONFLICT, until it releases the lock. So does its removal of a partition's metadata file. */
    parka_status (*lock)(store *self, const char *key, store_lease **out, parka_error *err);
    /* Takes the lock away from a holder that has stalled. The lock must have been last renewed at `renewed_ms`, and by
     * the storage's own clock that must be at least `idle_ms` ago; otherwise the result is PARKA_EXISTS. This slot is
     * NULL in a store whose locks expire by themselves. */
    parka_status (*evict)(store *self, const char *key, int64_t renewed_ms, int64_t idle_ms, parka_error *err);

    /* Gives a finished file the second name `link_key`, so that removing either name leaves the other. It shares the
     * file's bytes. PARKA_UNSUPPORTED if that cannot be done for this file; the slot is NULL where it never can. With
     * `durably`, a crash undoes neither this link nor earlier ones in the same folder, even after PARKA_UNSUPPORTED. */
    parka_status (*link)(store *self, const char *key, const char *link_key, bool durably, parka_error *err);

    /* Sets the time at which a file was last modified. The slot is NULL where that cannot be done. */
    parka_status (*set_time)(store *self, const char *key, int64_t epoch_ms, parka_error *err);

    /* Only a remote store, in which each call crosses a network, fills the remaining slots. */

    /* Threads that do nothing but wait for calls, so that many can be under way. */
    thread_pool *(*waiters)(store *self);
    /* Appends the whole file to `out`, in one call. */
    parka_status (*read)(store *self, const char *key, buf *out, parka_error *err);
    /* Discards the parts that a dead writer sent for the file, as far as the store allows. */
    void (*abort_uploads)(store *self, const char *key);
} store_ops;

struct store {
    const store_ops *ops;
    const char *uri; /* Absolute, with no slash at the end. */
};

static inline bool store_names_s3(const char *uri) { return text_starts(uri, "s3://") || text_starts(uri, "s3a://"); }

/* `uri` is a path, or a file:, s3: or s3a: URI, and need not exist yet. Only S3 takes options. */
parka_status store_new(mem_pool *mem, const char *uri, const parka_option *options, size_t num_options, store **out,
                       parka_error *err);
parka_status store_new_s3(mem_pool *mem, const char *uri, const parka_option *options, size_t num_options, store **out,
                          parka_error *err);
parka_status store_new_local(mem_pool *mem, const char *path, store **out, parka_error *err);

static inline bool store_is_remote(const store *s) { return s->ops->waiters; }

/* Runs `fn` for each index: side by side on a remote store, and otherwise in order. */
static inline parka_status store_for(store *s, size_t count, pool_fn *fn, void *context, parka_error *err) {
    return pool_for(store_is_remote(s) ? s->ops->waiters(s) : NULL, count, fn, context, err);
}

static inline void store_free(store *s) {
    if (s) s->ops->free(s);
}

/* Makes the folder of `s` if it is missing, and ensures that nobody can enter it who cannot read the table in `model`.
 * If `model` is remote, only the folder's owner may enter. If `s` is remote, its bucket's policy applies and nothing is
 * done. */
parka_status store_keep_private(const store *s, const store *model, parka_error *err);

/* Appends the whole file to `out`. */
parka_status store_read(store *s, const char *key, buf *out, parka_error *err);
/* Removes a folder with all that is in it, durably. */
parka_status store_remove_tree(store *s, const char *folder, mem_pool *mem, parka_error *err);
const store_entry *store_find(const store_listing *listing, const char *name);
/* "folder/name", or "name" under the root. NULL when out of memory. */
const char *store_join(arena *a, const char *folder, const char *name);
/* Whether a path from data or from a plan stays inside the table: no empty, "." or ".." part. */
bool store_key_is_safe(const char *key);
