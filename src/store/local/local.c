/* The operations of a store whose table is in a local folder. A file is durable once it and the folders that lead to it
 * have been synced. */
#include "store/local/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "util/vec.h"

#define SETTLED_AFTER_S 3600 /* A mount's cached size is trusted for a file this old. */
#define WRITEBACK_BYTES ((size_t)4 << 20)

static parka_status local_create(store *self, const char *key, span bytes, parka_error *err) {
    char path[PATH_MAX];
    local_temp_file temp;
    TRY(local_path(self, key, path, err));

    parka_status rc = temp_file_open(path, fence_for(self, key), &temp, err);
    if (!rc) rc = temp_file_fill(&temp, bytes, path, err);
    if (!rc) rc = temp_file_link(&temp, path, err);
    temp_file_discard(&temp);
    return rc ? rc : local_sync_parent(path, err);
}

/* Hadoop keeps a file's checksum in ".<name>.crc". A stale one would make the next file of this name unreadable to
 * Hadoop. */
static void remove_checksum(const char *path) {
    char checksum[PATH_MAX + 8];
    const char *name = strrchr(path, '/') + 1;
    (void)snprintf(checksum, sizeof checksum, "%.*s.%s.crc", (int)(name - path), path, name);
    unlink(checksum);
}

static parka_status local_replace(store *self, const char *key, span bytes, parka_error *err) {
    char path[PATH_MAX];
    local_temp_file temp;
    TRY(local_path(self, key, path, err));

    parka_status rc = temp_file_open_named(path, fence_for(self, key), &temp, err);
    if (!rc) rc = temp_file_fill(&temp, bytes, path, err);
    if (!rc) remove_checksum(path);
    if (!rc) rc = temp_file_rename(&temp, path, err);
    temp_file_discard(&temp);
    return rc ? rc : local_sync_parent(path, err);
}

static bool is_same_file(const char *path, const char *other) {
    struct stat first, second;
    return !stat(path, &first) && !stat(other, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static parka_status make_link(const char *path, const char *link_path, parka_error *err) {
    for (int attempt = 0; linkat(AT_FDCWD, path, AT_FDCWD, link_path, AT_SYMLINK_FOLLOW); attempt++) {
        int error_number = errno;
        /* If NFS loses the answer to a call it sends the call again, and that one fails because the first worked. */
        if (error_number == EEXIST && is_same_file(path, link_path)) break;
        /* Linux also says EPERM of another user's file. */
        if (error_number == EXDEV || error_number == EPERM || error_number == EMLINK || error_number == ENOTSUP ||
            error_number == ENOSYS)
            return err_set(err, PARKA_UNSUPPORTED, "%s cannot have a hard link", path);

        errno = error_number;
        if (error_number != ENOENT || attempt == FOLDER_ATTEMPTS) return err_system(err, "link", path);
        TRY(local_make_parent(link_path, err));
    }
    return PARKA_OK;
}

static parka_status local_link(store *self, const char *key, const char *link_key, bool durably, parka_error *err) {
    char path[PATH_MAX], link_path[PATH_MAX];
    TRY(local_followed_path(self, key, path, err));
    TRY(local_path(self, link_key, link_path, err));
    parka_status rc = make_link(path, link_path, err);
    if (!durably || (rc && rc != PARKA_UNSUPPORTED)) return rc;

    parka_status synced = local_sync_parent(link_path, err);
    return !synced || (rc && synced == PARKA_NOT_FOUND) ? rc : synced;
}

typedef struct {
    store_upload base;
    int fd;
    size_t unflushed_bytes;
    char path[PATH_MAX];
} local_upload;

static parka_status upload_write(io_output *self, span bytes, parka_error *err) {
    local_upload *up = (local_upload *)self;
    TRY(io_write_fd(up->fd, bytes, up->path, err));
    up->unflushed_bytes += bytes.size;
    if (up->unflushed_bytes >= WRITEBACK_BYTES) { /* The disk works while we encode, so the final sync is short. */
        os_start_writeback(up->fd);
        up->unflushed_bytes = 0;
    }
    return PARKA_OK;
}

static parka_status upload_finish(store_upload *self, parka_error *err) {
    const local_upload *up = (local_upload *)self;
    return os_sync_data(up->fd) ? err_system(err, "sync", up->path) : local_sync_parent(up->path, err);
}

static void upload_free(store_upload *self) {
    close(((local_upload *)self)->fd);
    mem_free(self);
}

static parka_status local_start_upload(store *self, const char *key, store_upload **out, parka_error *err) {
    local_upload *up;
    TRY(MEM_NEW(((local_store *)self)->mem, up, 1, err));
    up->base = (store_upload){{upload_write}, upload_finish, upload_free};

    parka_status rc = local_path(self, key, up->path, err);
    if (!rc) rc = local_open_within(NULL, up->path, up->path, O_CREAT | O_EXCL | O_WRONLY, &up->fd, err);
    if (rc) mem_free(up);
    else *out = &up->base;
    return rc;
}

static bool is_hidden(const struct dirent *found) {
    const char *name = found->d_name;
    bool checksum = name[0] == '.' && found->d_type != DT_DIR && text_ends(name, ".crc");
    return checksum || !strcmp(name, ".") || !strcmp(name, "..");
}

/* A mount may have cached the size of a file while another machine was still writing it. */
static int stat_listed(store *self, int folder_fd, const char *name, struct stat *out) {
    if (fstatat(folder_fd, name, out, 0)) return -1;
    bool may_be_stale = local_is_mount(self) && out->st_mtime > time(NULL) - SETTLED_AFTER_S;
    return may_be_stale ? os_stat_fresh(folder_fd, name, out) : 0;
}

typedef VEC(store_entry) entry_list;

static parka_status read_folder(store *self, DIR *dir, const char *path, bool sizes, arena *a, entry_list *entries,
                                parka_error *err) {
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(dir);
        if (!found) return errno && errno != ENOENT ? err_system(err, "list", path) : PARKA_OK;
        if (is_hidden(found)) continue;

        store_entry entry = {arena_strdup(a, found->d_name), .is_folder = found->d_type == DT_DIR};
        if (!entry.name) return err_memory(err);
        if (!entry.is_folder && (sizes || found->d_type != DT_REG)) {
            struct stat status;
            int fd = dirfd(dir);
            if (fd < 0 || stat_listed(self, fd, entry.name, &status)) {
                if (errno == ENOENT || errno == ESTALE) continue;
                return err_system(err, "examine a file in", path);
            }
            entry.is_folder = S_ISDIR(status.st_mode);
            entry.size = (uint64_t)status.st_size;
        }

        VEC_PUSH(entries, entry);
    }
}

/* A mount may answer from a cached listing, which would hide another writer's commit from the check for conflicts. It
 * drops that cache when it changes the folder itself. */
static void drop_cached_listing(const char *folder) {
    char path[PATH_MAX];
    temp_file_name_in(folder, path);
    int fd = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0) return;
    close(fd);
    unlink(path);
}

static parka_status local_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                               parka_error *err) {
    char path[PATH_MAX];
    *out = (store_listing){0};
    TRY(local_followed_path(self, folder, path, err));
    if (fence_for(self, folder) && local_is_mount(self)) drop_cached_listing(path);

    DIR *dir = opendir(path);
    if (!dir) return errno == ENOENT || errno == ENOTDIR ? PARKA_OK : err_system(err, "list", path);

    entry_list entries = {.mem = a->mem};
    parka_status rc = read_folder(self, dir, path, sizes, a, &entries, err);
    closedir(dir);
    if (rc) {
        VEC_CLEAR(&entries);
        return rc;
    }

    TRY(VEC_ADOPT(&entries, a, &out->at, &out->count, err));
    sort_items(out->at, out->count, sizeof *out->at, text_order);

    return PARKA_OK;
}

static parka_status local_remove(store *self, const char *key, bool durably, parka_error *err) {
    char path[PATH_MAX];
    TRY(local_path(self, key, path, err));
    const local_fence *fence = fence_for_removal(self, key);
    remove_checksum(path);

    if (fence ? fence_unlink(fence, path) : unlink(path)) {
        bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG;
        if (!is_absent) return fence_err_system(fence, "remove", path, err);
        if (fence) TRY(fence_check(fence, err));
    }

    parka_status rc = durably ? local_sync_parent(path, err) : PARKA_OK;
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

static parka_status local_set_time(store *self, const char *key, int64_t epoch_ms, parka_error *err) {
    char path[PATH_MAX];
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {epoch_ms / 1000, epoch_ms % 1000 * 1000000}};
    int fd;
    TRY(local_path(self, key, path, err));
    TRY(local_open_within(NULL, path, path, O_RDONLY, &fd, err));

    parka_status rc = futimens(fd, times) || os_sync(fd) ? err_system(err, "set the time of", path) : PARKA_OK;
    close(fd);
    return rc;
}

static parka_status local_make_folder(store *self, const char *folder, parka_error *err) {
    char path[PATH_MAX], inside[PATH_MAX + 2];
    TRY(local_followed_path(self, folder, path, err));
    (void)snprintf(inside, sizeof inside, "%s/", path);
    return local_make_parent(inside, err);
}

static void local_prune(store *self, const char *folder) {
    char path[PATH_MAX];
    if (!local_path(self, folder, path, NULL)) rmdir(path);
}

static void local_free(store *self) { mem_free(self); }

parka_status store_new_local(mem_pool *mem, const char *path, store **out, parka_error *err) {
    static const store_ops ops = {
        .open = local_open,
        .create = local_create,
        .replace = local_replace,
        .upload = local_start_upload,
        .list = local_list,
        .remove = local_remove,
        .make_folder = local_make_folder,
        .prune = local_prune,
        .acquire_lease = local_acquire_lease,
        .examine_lease = local_examine_lease,
        .free = local_free,
        .lock = local_lock,
        .evict = local_evict,
        .link = local_link,
        .set_time = local_set_time,
    };

    char here[PATH_MAX] = ""; /* The table must not move when the program changes its folder. */
    if (*path != '/' && !getcwd(here, sizeof here)) return err_system(err, "find", "the current folder");

    size_t size = strlen(here) + strlen(path) + 2;
    local_store *local = mem_alloc(mem, sizeof *local + size);
    if (!local) return err_memory(err);
    *local = (local_store){{&ops, local->root}, mem, PLACE_UNKNOWN};

    size_t end = (size_t)snprintf(local->root, size, "%s%s%s", here, *here && here[1] ? "/" : "", path);
    while (end > 1 && (text_ends(local->root, "/") || text_ends(local->root, "/."))) local->root[--end] = 0;
    *out = &local->base;
    return PARKA_OK;
}
