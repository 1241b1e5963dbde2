/* A table in a folder of this machine. A file is durable once it and the folders that lead to it are synced. */
#include "store/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/clock.h"

/* Another writer may prune a folder between our making it and our using it. */
#define FOLDER_ATTEMPTS 8
#define WRITEBACK_BYTES ((size_t)4 << 20)

static void parent_of(const char *path, char parent[PATH_MAX]) {
    size_t size = MAX(1, strrchr(path, '/') - path);
    memcpy(parent, path, size);
    parent[size] = 0;
}

parka_status local_sync_parent(const char *path, parka_error *err) {
    char parent[PATH_MAX];
    parent_of(path, parent);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return err_system(err, "open", parent);
    parka_status rc = fsync(fd) && errno != EINVAL ? err_system(err, "sync", parent) : PARKA_OK;
    close(fd);
    return rc;
}

static parka_status make_parent(const char *path, parka_error *err) {
    char parent[PATH_MAX];
    parent_of(path, parent);
    for (int attempt = 0; mkdir(parent, 0777) && errno != EEXIST; attempt++) {
        if (errno != ENOENT || attempt == FOLDER_ATTEMPTS) return err_system(err, "make the folder", parent);
        TRY(make_parent(parent, err));
    }
    return local_sync_parent(parent, err);
}

/* Opens `target`, making the folders that lead to `path` if it must. */
static parka_status open_within(const char *path, const char *target, int flags, int *out_fd, parka_error *err) {
    for (int attempt = 0; (*out_fd = open(target, flags | O_CLOEXEC, 0666)) < 0; attempt++) {
        if (errno != ENOENT || attempt == FOLDER_ATTEMPTS) return err_system(err, "create", path);
        TRY(make_parent(path, err));
    }
    return PARKA_OK;
}

static void name_draft(const char *parent, char draft[PATH_MAX]) {
    util_clock *clock = clock_system();
    (void)snprintf(draft, PATH_MAX, "%.4000s/.parka-%016llx", parent, (unsigned long long)clock->random(clock));
}

/* An unnamed file leaves nothing behind after a kill. Where there are none, `draft` is a hidden name to remove. */
static parka_status open_draft(const char *path, char draft[PATH_MAX], bool *named, int *out_fd, parka_error *err) {
    char parent[PATH_MAX];
    parent_of(path, parent);
    *named = access("/proc/self/fd", F_OK) || open_within(path, parent, O_TMPFILE | O_RDWR, out_fd, err);
    if (!*named) {
        (void)snprintf(draft, PATH_MAX, "/proc/self/fd/%d", *out_fd);
        return PARKA_OK;
    }
    name_draft(parent, draft);
    return open_within(path, draft, O_CREAT | O_EXCL | O_RDWR, out_fd, err);
}

static parka_status link_draft(const char *draft, bool named, const char *path, parka_error *err) {
    for (int attempt = 0; linkat(AT_FDCWD, draft, AT_FDCWD, path, AT_SYMLINK_FOLLOW); attempt++) {
        bool no_links = errno == EPERM || errno == ENOTSUP;
        if (named && no_links && !renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE)) break;
        if (errno != ENOENT || attempt == FOLDER_ATTEMPTS) return err_system(err, "create", path);
        TRY(make_parent(path, err));
    }
    return PARKA_OK;
}

parka_status local_publish(const char *path, span bytes, int *out_fd, parka_error *err) {
    char draft[PATH_MAX];
    bool named;
    int fd;
    parka_status rc;
    TRY(open_draft(path, draft, &named, &fd, err));
    if (out_fd && flock(fd, LOCK_EX | LOCK_NB)) TRY_DONE(err_system(err, "lock", path));
    TRY_DONE(io_write_fd(fd, bytes, path, err));
    if (!out_fd && bytes.size && fsync(fd)) TRY_DONE(err_system(err, "sync", path));
    TRY_DONE(link_draft(draft, named, path, err));
    if (!out_fd) rc = local_sync_parent(path, err);
done:
    if (named) unlink(draft);
    if (rc || !out_fd) close(fd);
    else *out_fd = fd;
    return rc;
}

static parka_status local_create(store *self, const char *key, span bytes, parka_error *err) {
    char path[PATH_MAX];
    TRY(local_path(self, key, path, err));
    return local_publish(path, bytes, NULL, err);
}

/* A stale one would make the next file of this name unreadable to Hadoop. */
static void remove_checksum(const char *path) {
    char checksum[PATH_MAX + 8];
    const char *name = strrchr(path, '/') + 1;
    (void)snprintf(checksum, sizeof checksum, "%.*s.%s.crc", (int)(name - path), path, name);
    unlink(checksum);
}

static parka_status local_replace(store *self, const char *key, span bytes, parka_error *err) {
    char path[PATH_MAX], parent[PATH_MAX], draft[PATH_MAX];
    TRY(local_path(self, key, path, err));
    parent_of(path, parent);
    name_draft(parent, draft);
    parka_status rc = local_publish(draft, bytes, NULL, err);
    if (!rc) remove_checksum(path);
    if (!rc && rename(draft, path)) rc = err_system(err, "replace", path);
    if (rc) unlink(draft);
    return rc ? rc : local_sync_parent(path, err);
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
        sync_file_range(up->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        up->unflushed_bytes = 0;
    }
    return PARKA_OK;
}

static parka_status upload_finish(store_upload *self, parka_error *err) {
    const local_upload *up = (local_upload *)self;
    return fdatasync(up->fd) ? err_system(err, "sync", up->path) : local_sync_parent(up->path, err);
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
    if (!rc) rc = open_within(up->path, up->path, O_CREAT | O_EXCL | O_WRONLY, &up->fd, err);
    if (rc) mem_free(up);
    else *out = &up->base;
    return rc;
}

static bool is_hidden(const struct dirent *found) {
    const char *name = found->d_name;
    bool checksum = name[0] == '.' && found->d_type != DT_DIR && text_ends(name, ".crc");
    return checksum || !strcmp(name, ".") || !strcmp(name, "..");
}

static parka_status read_folder(DIR *dir, const char *path, bool sizes, arena *a, buf *entries, parka_error *err) {
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(dir);
        if (!found) return errno && errno != ENOENT ? err_system(err, "list", path) : PARKA_OK;
        if (is_hidden(found)) continue;
        store_entry entry = {arena_strdup(a, found->d_name), found->d_type == DT_DIR, 0};
        if (!entry.name) return err_memory(err);
        if (!entry.is_folder && (sizes || found->d_type != DT_REG)) {
            struct stat status;
            int fd = dirfd(dir);
            if (fd < 0 || fstatat(fd, entry.name, &status, 0)) {
                if (errno == ENOENT) continue;
                return err_system(err, "examine a file in", path);
            }
            entry.is_folder = S_ISDIR(status.st_mode);
            entry.size = (uint64_t)status.st_size;
        }
        BUF_PUSH(entries, entry);
    }
}

static parka_status local_list(store *self, const char *folder, bool sizes, arena *a, store_listing *out,
                               parka_error *err) {
    char path[PATH_MAX];
    *out = (store_listing){0};
    TRY(local_followed_path(self, folder, path, err));
    DIR *dir = opendir(path);
    if (!dir) return errno == ENOENT || errno == ENOTDIR ? PARKA_OK : err_system(err, "list", path);
    buf entries = {.mem = a->mem};
    parka_status rc = read_folder(dir, path, sizes, a, &entries, err);
    closedir(dir);
    size_t count = BUF_COUNT(&entries, store_entry);
    store_entry *at = arena_adopt(a, &entries);
    if (rc || !at) return rc ? rc : err_memory(err);
    sort_items(at, count, sizeof *at, text_order);
    *out = (store_listing){count, at};
    return PARKA_OK;
}

static parka_status local_remove(store *self, const char *key, bool durably, parka_error *err) {
    char path[PATH_MAX];
    TRY(local_path(self, key, path, err));
    remove_checksum(path);
    if (unlink(path) && errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG)
        return err_system(err, "remove", path);
    parka_status rc = durably ? local_sync_parent(path, err) : PARKA_OK;
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

static parka_status local_make_folder(store *self, const char *folder, parka_error *err) {
    char path[PATH_MAX], inside[PATH_MAX + 2];
    TRY(local_followed_path(self, folder, path, err));
    (void)snprintf(inside, sizeof inside, "%s/", path);
    return make_parent(inside, err);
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
        .claim = local_claim,
        .examine_claim = local_examine_claim,
        .free = local_free,
    };
    char here[PATH_MAX] = ""; /* The table must not move when the program changes its folder. */
    if (*path != '/' && !getcwd(here, sizeof here)) return err_system(err, "find", "the current folder");
    size_t size = strlen(here) + strlen(path) + 2;
    local_store *local = mem_alloc(mem, sizeof *local + size);
    if (!local) return err_memory(err);
    *local = (local_store){{&ops, local->root}, mem};
    size_t end = (size_t)snprintf(local->root, size, "%s%s%s", here, *here && here[1] ? "/" : "", path);
    while (end > 1 && local->root[end - 1] == '/') local->root[--end] = 0;
    *out = &local->base;
    return PARKA_OK;
}
