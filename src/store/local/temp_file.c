/* Makes a file appear whole or not at all. The bytes go into a temporary file, which is synced and then given its real
 * name by a hard link, or by a rename where it replaces a file. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "os/os.h"
#include "store/local/local.h"
#include "util/clock.h"

void temp_file_name_in(const char *folder, char path[PATH_MAX]) {
    util_clock *clock = clock_system();
    (void)snprintf(path, PATH_MAX, "%.4060s/.parka-%016llx", folder, (unsigned long long)clock->random(clock));
}

parka_status temp_file_open_named(const char *target, const local_fence *fence, local_temp_file *out,
                                  parka_error *err) {
    char parent[PATH_MAX];
    local_parent(target, parent);
    *out = (local_temp_file){.fd = -1, .named = true, .fence = fence};
    temp_file_name_in(fence ? fence->path : parent, out->path);
    if (!fence) return local_open_within(NULL, target, out->path, O_CREAT | O_EXCL | O_RDWR, &out->fd, err);

    out->fd = open(out->path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    return out->fd < 0 ? fence_err_system(fence, "create", target, err) : PARKA_OK;
}

/* An unnamed file leaves nothing behind after a kill, but not every file system has them, and none can be revoked. */
parka_status temp_file_open(const char *target, const local_fence *fence, local_temp_file *out, parka_error *err) {
    char parent[PATH_MAX];
    local_parent(target, parent);
    *out = (local_temp_file){.fd = -1};
    if (fence || !os_fds_have_paths() || local_open_within(os_open_unnamed, target, parent, O_RDWR, &out->fd, err))
        return temp_file_open_named(target, fence, out, err);
    os_path_of_fd(out->fd, out->path);
    return PARKA_OK;
}

parka_status temp_file_close(local_temp_file *temp, parka_error *err) {
    if (!temp->named) return PARKA_OK;
    int fd = temp->fd;
    temp->fd = -1;
    return close(fd) ? fence_err_system(temp->fence, "write", temp->path, err) : PARKA_OK;
}

void temp_file_discard(local_temp_file *temp) {
    if (temp->fd >= 0) close(temp->fd);
    if (temp->named) unlink(temp->path);
}

parka_status temp_file_fill(local_temp_file *temp, span bytes, const char *target, parka_error *err) {
    TRY(io_write_fd(temp->fd, bytes, target, err));
    /* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): a file that failed to open never comes here. */
    if (bytes.size && os_sync(temp->fd)) return fence_err_system(temp->fence, "sync", target, err);
    return temp_file_close(temp, err);
}

/* Whether `target` is the file that `written` describes. The time and size count too, since the number of a removed
 * inode is soon given out again. */
static bool is_now_at(const struct stat *written, const char *target) {
    struct stat found;
    if (os_stat_fresh(AT_FDCWD, target, &found)) return false;

    struct timespec ours = os_modified_time(written), theirs = os_modified_time(&found);
    return found.st_dev == written->st_dev && found.st_ino == written->st_ino && found.st_size == written->st_size &&
           theirs.tv_sec == ours.tv_sec && theirs.tv_nsec == ours.tv_nsec;
}

/* Gives 0 or an errno: ENOTSUP if the file system has no way to add a name only where it is free. */
static int name_if_free(const local_temp_file *temp, const char *target) {
    if (!linkat(AT_FDCWD, temp->path, AT_FDCWD, target, AT_SYMLINK_FOLLOW)) return 0;
    bool no_links = errno == EPERM || errno == ENOTSUP || errno == ENOSYS;
    if (!no_links || !temp->named) return errno;

    return os_rename_if_free(temp->path, target) ? errno : 0;
}

static int name_replacing(const local_temp_file *temp, const char *target) {
    return rename(temp->path, target) ? errno : 0;
}

static parka_status temp_file_place(const local_temp_file *temp, const char *target, bool replaces, parka_error *err) {
    const char *verb = replaces ? "replace" : "create";
    struct stat written;
    if (stat(temp->path, &written)) return fence_err_system(temp->fence, verb, target, err);

    for (int attempt = 0;; attempt++) {
        int error_number = replaces ? name_replacing(temp, target) : name_if_free(temp, target);
        /* If NFS loses the answer to a call it sends the call again, and that one fails because the first worked. */
        if (!error_number || is_now_at(&written, target)) return PARKA_OK;

        if (error_number == ENOTSUP) {
            return err_set(err, PARKA_UNSUPPORTED,
                           "the file system of %s has neither hard links nor a rename that never replaces, so two "
                           "writers could overwrite each other; parka can read from it, but not write",
                           target);
        }

        errno = error_number;
        parka_status rc = fence_err_system(temp->fence, verb, target, err);
        if (rc != PARKA_NOT_FOUND || error_number != ENOENT || attempt == FOLDER_ATTEMPTS) return rc;
        TRY(local_make_parent(target, err));
    }
}

parka_status temp_file_link(const local_temp_file *temp, const char *target, parka_error *err) {
    return temp_file_place(temp, target, false, err);
}

parka_status temp_file_rename(const local_temp_file *temp, const char *target, parka_error *err) {
    assert(temp->named);
    return temp_file_place(temp, target, true, err);
}
