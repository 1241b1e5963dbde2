/* Fencing stops a writer that has lost the table's lock, even if the writer was paused just before its commit and does
 * not know.
 *
 * A fence is a folder beside the lock's file, which the lock's holder makes once. While it has the lock, the holder
 * writes each new metadata file inside the fence and links it into place from there. To remove a metadata file, it
 * moves the file into the fence. A new holder revokes, that is removes, every other fence before it reads the table.
 * The old holder's calls then fail inside the file system, so there is no gap between a check and the act.
 *
 * Each holder makes its fence before it lists the others. If two writers both believe that they have the lock, at least
 * one therefore finds the other's fence. So parka's writers exclude each other even if someone deletes the lock's
 * file. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "os/os.h"
#include "store/local/local.h"
#include "util/clock.h"

#define REVOKE_ATTEMPTS 4

/* The fences of the locks that this thread has, innermost first. A lock is taken, used and released by one thread,
 * while other threads may use the same store without it. */
static _Thread_local local_fence *entered;

void fence_name(local_fence *fence, const char *lock_path, const char *prefix) {
    util_clock *clock = clock_system();
    char folder[PATH_MAX];
    local_parent(lock_path, folder);
    (void)snprintf(fence->path, PATH_MAX, "%.4000s/%.40s%016llx", folder, prefix,
                   (unsigned long long)clock->random(clock));
}

/* The name is new, so EEXIST comes from a call that NFS sent twice. */
parka_status fence_make(const local_fence *fence, parka_error *err) {
    return mkdir(fence->path, 0777) && errno != EEXIST ? err_system(err, "make the folder", fence->path) : PARKA_OK;
}

static bool remove_with_files(const char *path) {
    if (!rmdir(path) || errno == ENOENT) return true;

    DIR *dir = opendir(path);
    int fd = dir ? dirfd(dir) : -1;
    for (const struct dirent *file; fd >= 0 && (file = readdir(dir));) unlinkat(fd, file->d_name, 0);
    if (dir) closedir(dir);
    return !rmdir(path) || errno == ENOENT;
}

/* A fence cannot be removed while it has a file that is open on a mount, or that belongs to another user. Its owner
 * finds it only by name, so renaming it revokes it too. A later holder removes the renamed folder. */
static parka_status revoke_fence(const char *path, parka_error *err) {
    for (int attempt = 0; attempt < REVOKE_ATTEMPTS; attempt++) {
        if (remove_with_files(path)) return PARKA_OK;
    }

    local_fence aside;
    fence_name(&aside, path, FENCE_PREFIX);
    return rename(path, aside.path) && errno != ENOENT ? err_system(err, "remove", path) : PARKA_OK;
}

parka_status fence_revoke_others(const local_fence *fence, const char *prefix, const char *token, parka_error *err) {
    char folder[PATH_MAX], other[PATH_MAX + NAME_MAX + 2];
    local_parent(fence->path, folder);
    DIR *dir = opendir(folder);
    if (!dir) return err_system(err, "list", folder);

    parka_status rc = PARKA_OK;
    while (!rc) {
        errno = 0;
        const struct dirent *found = readdir(dir);
        if (!found && errno) rc = err_system(err, "list", folder);
        if (!found) break;

        const char *name = found->d_name;
        bool is_fence = text_starts(name, FENCE_PREFIX) && (found->d_type == DT_DIR || found->d_type == DT_UNKNOWN);
        bool is_to_be_revoked = text_starts(name, prefix) || strstr(token, name);
        if (!is_fence || text_ends(fence->path, name) || !is_to_be_revoked) continue;

        struct stat status; /* A link of such a name must not lead us to empty a folder elsewhere. */
        (void)snprintf(other, sizeof other, "%s/%s", folder, name);
        if (!lstat(other, &status) && S_ISDIR(status.st_mode)) rc = revoke_fence(other, err);
    }
    closedir(dir);
    return rc;
}

void fence_enter(local_fence *fence, const store *owner) {
    fence->owner = owner;
    fence->outer = entered;
    entered = fence;
}

void fence_remove(local_fence *fence) {
    local_fence **link = &entered;
    while (*link && *link != fence) link = &(*link)->outer;
    if (*link) *link = fence->outer;
    remove_with_files(fence->path);
}

static const local_fence *entered_by(const store *self) {
    const local_fence *fence = entered;
    while (fence && fence->owner != self) fence = fence->outer;
    return fence;
}

/* Only metadata is fenced. Data files count only once the metadata names them, and they may lie on another disk, which
 * a link cannot reach. */
const local_fence *fence_for(const store *self, const char *key) {
    return text_starts(key, ".hoodie/") || !strcmp(key, ".hoodie") ? entered_by(self) : NULL;
}

/* The next holder may have committed to a partition whose metadata file this one made. */
const local_fence *fence_for_removal(const store *self, const char *key) {
    return text_ends(key, ".hoodie_partition_metadata") ? entered_by(self) : fence_for(self, key);
}

int fence_unlink(const local_fence *fence, const char *path) {
    char inside[PATH_MAX];
    temp_file_name_in(fence->path, inside);
    if (rename(path, inside)) return -1;
    (void)remove(inside);
    return 0;
}

parka_status fence_check(const local_fence *fence, parka_error *err) {
    struct stat status;
    if (!os_stat_fresh(AT_FDCWD, fence->path, &status) || (errno != ENOENT && errno != ESTALE)) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "another writer took over the lock of %s while this one was stalled",
                   fence->owner->uri);
}

parka_status fence_err_system(const local_fence *fence, const char *verb, const char *path, parka_error *err) {
    int error_number = errno;
    if (fence && (error_number == ENOENT || error_number == ESTALE)) TRY(fence_check(fence, err));
    errno = error_number;
    return err_system(err, verb, path);
}
