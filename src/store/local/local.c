/* A table in a folder of this machine. A file is durable once it and the folders that lead to it are synced. */
#include "store/local/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "util/clock.h"

/* Another writer may prune a folder between our making it and our using it. */
#define FOLDER_ATTEMPTS 8
#define SETTLED_AFTER_S 3600
#define WRITEBACK_BYTES ((size_t)4 << 20)

void local_parent(const char *path, char parent[PATH_MAX]) {
    size_t size = MAX(1, strrchr(path, '/') - path);
    memcpy(parent, path, size);
    parent[size] = 0;
}

parka_status local_sync_parent(const char *path, parka_error *err) {
    char parent[PATH_MAX];
    local_parent(path, parent);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return err_system(err, "open", parent);
    parka_status rc = os_sync(fd) && errno != EINVAL ? err_system(err, "sync", parent) : PARKA_OK;
    close(fd);
    return rc;
}

parka_status local_make_parent(const char *path, parka_error *err) {
    char parent[PATH_MAX];
    local_parent(path, parent);
    for (int attempt = 0; mkdir(parent, 0777) && errno != EEXIST; attempt++) {
        if (errno != ENOENT || attempt == FOLDER_ATTEMPTS) return err_system(err, "make the folder", parent);
        TRY(local_make_parent(parent, err));
    }
    return local_sync_parent(parent, err);
}

typedef int open_fn(const char *path, int flags, mode_t mode);

static int open_named(const char *path, int flags, mode_t mode) { return open(path, flags, mode); }

/* Opens `target`, making the folders that lead to `path` if it must. */
static parka_status open_within(open_fn *opener, const char *path, const char *target, int flags, int *out_fd,
                                parka_error *err) {
    for (int attempt = 0; (*out_fd = opener(target, flags | O_CLOEXEC, 0666)) < 0; attempt++) {
        if (errno != ENOENT || attempt == FOLDER_ATTEMPTS) return err_system(err, "create", path);
        TRY(local_make_parent(path, err));
    }
    return PARKA_OK;
}

void staged_file_name_in(const char *folder, char path[PATH_MAX]) {
    util_clock *clock = clock_system();
    (void)snprintf(path, PATH_MAX, "%.4060s/.parka-%016llx", folder, (unsigned long long)clock->random(clock));
}

/* Describes `errno`. A name that is not found may be that of a fence which was revoked. */
static parka_status fail_behind(const local_fence *fence, const char *verb, const char *path, parka_error *err) {
    int number = errno;
    if (fence && (number == ENOENT || number == ESTALE)) TRY(fence_check(fence, err));
    errno = number;
    return err_system(err, verb, path);
}

static parka_status open_named_temp_file(const char *target, const local_fence *fence, local_temp_file *out,
                                         parka_error *err) {
    char parent[PATH_MAX];
    local_parent(target, parent);
    *out = (local_temp_file){.fd = -1, .named = true, .fence = fence};
    staged_file_name_in(fence ? fence->path : parent, out->path);
    if (!fence) return open_within(open_named, target, out->path, O_CREAT | O_EXCL | O_RDWR, &out->fd, err);

    out->fd = open(out->path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    return out->fd < 0 ? fail_behind(fence, "create", target, err) : PARKA_OK;
}

/* An unnamed file leaves nothing behind after a kill, but not every file system has them, and none can be revoked. */
parka_status temp_file_open(const char *target, const local_fence *fence, local_temp_file *out, parka_error *err) {
    char parent[PATH_MAX];
    local_parent(target, parent);
    *out = (local_temp_file){.fd = -1};
    if (fence || !os_fds_have_paths() || open_within(os_open_unnamed, target, parent, O_RDWR, &out->fd, err))
        return open_named_temp_file(target, fence, out, err);
    os_path_of_fd(out->fd, out->path);
    return PARKA_OK;
}

parka_status temp_file_close(local_temp_file *temp, parka_error *err) {
    if (!temp->named) return PARKA_OK;
    int fd = temp->fd;
    temp->fd = -1;
    return close(fd) ? fail_behind(temp->fence, "write", temp->path, err) : PARKA_OK;
}

void temp_file_discard(local_temp_file *temp) {
    if (temp->fd >= 0) close(temp->fd);
    if (temp->named) unlink(temp->path);
}

static parka_status temp_file_fill(local_temp_file *temp, span bytes, const char *target, parka_error *err) {
    TRY(io_write_fd(temp->fd, bytes, target, err));
    /* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): a temporary file that failed to open never comes here.
     */
    if (bytes.size && os_sync(temp->fd)) return fail_behind(temp->fence, "sync", target, err);
    return temp_file_close(temp, err);
}

/* The time and size count too, since the number of an inode that was removed is soon given out again. */
static bool is_now_at(const struct stat *drafted, const char *target) {
    struct stat found;
    if (os_stat_fresh(AT_FDCWD, target, &found)) return false;

    struct timespec ours = os_modified_time(drafted), theirs = os_modified_time(&found);
    return found.st_dev == drafted->st_dev && found.st_ino == drafted->st_ino && found.st_size == drafted->st_size &&
           theirs.tv_sec == ours.tv_sec && theirs.tv_nsec == ours.tv_nsec;
}

/* Gives 0 or an errno: ENOTSUP if the file system has no way to add a name only where it is free. */
static int name_if_free(const local_temp_file *temp, const char *target) {
    if (!linkat(AT_FDCWD, temp->path, AT_FDCWD, target, AT_SYMLINK_FOLLOW)) return 0;
    bool no_links = errno == EPERM || errno == ENOTSUP || errno == ENOSYS;
    if (!no_links || !temp->named) return errno;

    return os_rename_if_free(temp->path, target) ? errno : 0;
}

static int name_anyway(const local_temp_file *temp, const char *target) {
    return rename(temp->path, target) ? errno : 0;
}

static parka_status temp_file_place(const local_temp_file *temp, const char *target, bool replaces, parka_error *err) {
    const char *verb = replaces ? "replace" : "create";
    struct stat drafted;
    if (stat(temp->path, &drafted)) return fail_behind(temp->fence, verb, target, err);

    for (int attempt = 0;; attempt++) {
        int number = replaces ? name_anyway(temp, target) : name_if_free(temp, target);
        /* If NFS loses the answer to a call it sends the call again, and that one fails because the first worked. */
        if (!number || is_now_at(&drafted, target)) return PARKA_OK;

        if (number == ENOTSUP) {
            return err_set(err, PARKA_UNSUPPORTED,
                           "the file system of %s has neither hard links nor a rename that never replaces, so two "
                           "writers could overwrite each other; parka can read from it, but not write",
                           target);
        }
        errno = number;
        parka_status rc = fail_behind(temp->fence, verb, target, err);
        if (rc != PARKA_NOT_FOUND || number != ENOENT || attempt == FOLDER_ATTEMPTS) return rc;
        TRY(local_make_parent(target, err));
    }
}

parka_status temp_file_link(const local_temp_file *temp, const char *target, parka_error *err) {
    return temp_file_place(temp, target, false, err);
}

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

/* A stale one would make the next file of this name unreadable to Hadoop. */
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
    parka_status rc = open_named_temp_file(path, fence_for(self, key), &temp, err);
    if (!rc) rc = temp_file_fill(&temp, bytes, path, err);
    if (!rc) remove_checksum(path);
    if (!rc) rc = temp_file_place(&temp, path, true, err);
    temp_file_discard(&temp);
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
    if (!rc) rc = open_within(open_named, up->path, up->path, O_CREAT | O_EXCL | O_WRONLY, &up->fd, err);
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

static parka_status read_folder(store *self, DIR *dir, const char *path, bool sizes, arena *a, buf *entries,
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
        BUF_PUSH(entries, entry);
    }
}

/* A mount may answer from a cached listing, which would hide another writer's commit from the check for conflicts. It
 * drops that cache when it changes the folder itself. */
static void drop_cached_listing(const char *folder) {
    char path[PATH_MAX];
    staged_file_name_in(folder, path);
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
    buf entries = {.mem = a->mem};
    parka_status rc = read_folder(self, dir, path, sizes, a, &entries, err);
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
    const local_fence *fence = fence_for(self, key);
    remove_checksum(path);
    if (fence ? fence_unlink(fence, path) : unlink(path)) {
        bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG;
        if (!is_absent) return fail_behind(fence, "remove", path, err);
        if (fence) TRY(fence_check(fence, err));
    }
    parka_status rc = durably ? local_sync_parent(path, err) : PARKA_OK;
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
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
