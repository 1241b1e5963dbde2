/* The local store's private header. "Local" means reached by a path: on a disk of this machine, or through a mount such
 * as NFS, SMB or FUSE, behind which other machines may change the same files. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "store/store.h"

typedef struct {
    store base;
    mem_pool *mem;
    _Atomic enum { PLACE_UNKNOWN, PLACE_OWN_DISK, PLACE_MOUNT } place; /* Found on first use, by local_is_mount. */
    char root[];
} local_store;

/* ---- Paths and folders (path.c, folder.c) ---- */

/* Turns a key into a path. PARKA_CORRUPT if the key leaves the table, by its text or by a symbolic link among its
 * folders. */
parka_status local_path(const store *self, const char *key, char path[PATH_MAX], parka_error *err);
/* As local_path, but also checks the last part of the key. It is for system calls that follow a link there. */
parka_status local_followed_path(const store *self, const char *key, char path[PATH_MAX], parka_error *err);
parka_status local_open(store *self, const char *key, io_input **out, parka_error *err);
void local_parent(const char *path, char parent[PATH_MAX]);
/* Makes the folders that lead to `path`, durably. */
parka_status local_make_parent(const char *path, parka_error *err);
parka_status local_sync_parent(const char *path, parka_error *err);
/* Another writer may prune a folder between our making it and our using it, so we make it up to this many times. */
#define FOLDER_ATTEMPTS 8

typedef int local_open_fn(const char *path, int flags, mode_t mode);

/* Opens `target` with `opener`, or with open(2) if that is NULL. Makes the folders that lead to `path` if it must. */
parka_status local_open_within(local_open_fn *opener, const char *path, const char *target, int flags, int *out_fd,
                               parka_error *err);

/* ---- Mounts (mount.c) ---- */

/* Whether the table's folder is on a file system that other machines may reach. False while there is no such folder. */
bool local_is_mount(store *self);

/* ---- Fences: folders through which the lock's holder changes the metadata (fence.c explains them) ---- */

#define FENCE_PREFIX ".parka-fence-"
#define TAKER_FENCE_PREFIX FENCE_PREFIX "taker-" /* Of a process that is taking the lock from another. */

typedef struct local_fence {
    const store *owner;
    struct local_fence *outer; /* The fence of another table's lock, which the same thread holds. */
    char path[PATH_MAX];
} local_fence;

/* Chooses a new name beside the lock's file. */
void fence_name(local_fence *fence, const char *lock_path, const char *prefix);
parka_status fence_make(const local_fence *fence, parka_error *err);
/* Removes the other fences whose names start with `prefix` or occur in `token`. */
parka_status fence_revoke_others(const local_fence *fence, const char *prefix, const char *token, parka_error *err);
/* Until fence_remove, this thread's changes to the table's metadata pass through the fence. */
void fence_enter(local_fence *fence, const store *owner);
void fence_remove(local_fence *fence);
/* The fence that a change to `key` by this thread must pass through, or NULL. */
const local_fence *fence_for(const store *self, const char *key);
const local_fence *fence_for_removal(const store *self, const char *key);
/* As unlink, but fails with ENOENT if the fence is gone. */
int fence_unlink(const local_fence *fence, const char *path);
/* PARKA_CONFLICT if another writer has revoked the fence. */
parka_status fence_check(const local_fence *fence, parka_error *err);
/* As err_system, but gives PARKA_CONFLICT if the call failed because `fence` was revoked. `fence` may be NULL. */
parka_status fence_err_system(const local_fence *fence, const char *verb, const char *path, parka_error *err);

/* ---- Temporary files, which are written under a hidden name or none, and then published (temp_file.c) ---- */

typedef struct {
    int fd; /* -1 once closed. */
    bool named;
    const local_fence *fence;
    char path[PATH_MAX];
} local_temp_file;

/* `fence` may be NULL. The caller discards the temporary file even after a failure. */
parka_status temp_file_open(const char *target, const local_fence *fence, local_temp_file *out, parka_error *err);
/* The same, but the file always has a name, which temp_file_rename needs. */
parka_status temp_file_open_named(const char *target, const local_fence *fence, local_temp_file *out, parka_error *err);
/* Writes and syncs the bytes, and calls temp_file_close. `target` is for messages. */
parka_status temp_file_fill(local_temp_file *temp, span bytes, const char *target, parka_error *err);
/* Closes the file if it has a name. A mount may send the bytes only then, and cannot remove a file that is open. */
parka_status temp_file_close(local_temp_file *temp, parka_error *err);
/* Publishes the file as `target`. PARKA_EXISTS if that name is taken. */
parka_status temp_file_link(const local_temp_file *temp, const char *target, parka_error *err);
/* Publishes the file in place of whatever is at `target`. */
parka_status temp_file_rename(const local_temp_file *temp, const char *target, parka_error *err);
void temp_file_discard(local_temp_file *temp);
/* Chooses a random hidden name in `folder`. */
void temp_file_name_in(const char *folder, char path[PATH_MAX]);

/* ---- Locks and heartbeats (lease.c) ---- */

parka_status local_acquire_lease(store *self, const char *key, bool durably, store_lease **out, parka_error *err);
parka_status local_examine_lease(store *self, const char *key, lease_status *out, parka_error *err);
parka_status local_lock(store *self, const char *key, store_lease **out, parka_error *err);
parka_status local_evict(store *self, const char *key, int64_t renewed_ms, int64_t idle_ms, parka_error *err);
