#include "api/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "store/copy.h"
#include "table/nesting.h"

/* A library must not let SIGPIPE end its caller, so the signal is blocked and then discarded. */
static parka_status write_bytes(io_output *output, span bytes, parka_error *err) {
    destination *to = (destination *)output;
    sigset_t pipe_signal, before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    parka_status rc = io_write_fd(to->fd, bytes, to->name, err);
    if (rc && errno == EPIPE) {
        os_discard_signal(&pipe_signal);
        rc = err_set(err, PARKA_CANCELLED, "the reader of %s closed it", to->name);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc;
}

static const char *folder_of(const destination *to, char copy[PATH_MAX]) {
    return dirname(memcpy(copy, to->path, PATH_MAX));
}

static void name_temp_file(destination *to) {
    static atomic_uint num_temp_files;
    char copy[PATH_MAX];
    snprintf(to->temp_path, sizeof to->temp_path, "%s/.parka-%d-%jx-%u.tmp", folder_of(to, copy), (int)getpid(),
             (uintmax_t)time(NULL), atomic_fetch_add(&num_temp_files, 1));
}

/* A file without a name leaves nothing behind when the process is killed. Not every system has them. */
static int open_temp_file(destination *to) {
    char copy[PATH_MAX];
    int fd = os_fds_have_paths() ? os_open_unnamed(folder_of(to, copy), O_WRONLY | O_CLOEXEC, 0666) : -1;
    if (fd >= 0) return fd;
    name_temp_file(to);
    fd = open(to->temp_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0) to->temp_path[0] = 0;
    return fd;
}

static bool is_standard_output(const struct stat *file) {
    struct stat output;
    return !fstat(STDOUT_FILENO, &output) && output.st_dev == file->st_dev && output.st_ino == file->st_ino;
}

parka_status destination_open(mem_pool *mem, const char *path, store_options storage, destination *out,
                              parka_error *err) {
    *out = (destination){.output = {write_bytes}, .name = "standard output", .fd = STDOUT_FILENO};
    if (!path || !strcmp(path, "-")) return PARKA_OK;
    if (!*path || strlen(path) >= PATH_MAX) return err_set(err, PARKA_BAD_INPUT, "'%s' is not a file name", path);
    TRY(tbl_check_output(mem, path, storage, err));
    if (store_names_s3(path)) {
        out->name = path;
        out->storage = storage;
        TRY(io_scratch_file(NULL, &out->fd, err));
        out->owned = out->is_on_s3 = true;
        return PARKA_OK;
    }

    struct stat existing;
    bool exists = !stat(path, &existing);
    if (exists && is_standard_output(&existing)) return PARKA_OK;
    if (exists && S_ISDIR(existing.st_mode)) return err_set(err, PARKA_BAD_INPUT, "%s is a folder", path);

    out->name = path;
    if (exists && !S_ISREG(existing.st_mode)) {
        out->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        if (!exists || !realpath(path, out->path)) snprintf(out->path, sizeof out->path, "%s", path);
        out->fd = open_temp_file(out);
    }
    if (out->fd < 0) return err_system(err, "create", path);

    out->owned = true;
    if (exists && out->path[0]) {
        /* The group's permissions go only to the same group. Some file systems have no modes. */
        bool same_group = !fchown(out->fd, (uid_t)-1, existing.st_gid);
        (void)fchmod(out->fd, existing.st_mode & (same_group ? 0777 : 0707));
    }
    return PARKA_OK;
}

static parka_status upload(destination *to, parka_error *err) {
    mem_pool *mem = mem_pool_new(0);
    io_input *file = NULL;
    if (!mem) return err_memory(err);
    to->owned = false;
    parka_status rc = io_open_fd(mem, to->fd, to->name, &file, err);
    if (!rc) rc = s3_copy_up(mem, file, to->name, to->storage, err);
    io_close(file);
    mem_pool_release(mem);
    return rc;
}

parka_status destination_publish(destination *to, parka_error *err) {
    if (to->is_on_s3) return upload(to, err);
    if (!to->path[0]) return PARKA_OK;
    if (os_sync_data(to->fd)) return err_system(err, "write", to->name);

    if (!to->temp_path[0]) {
        char handle[OS_FD_PATH_SIZE];
        os_path_of_fd(to->fd, handle);
        name_temp_file(to);
        if (linkat(AT_FDCWD, handle, AT_FDCWD, to->temp_path, AT_SYMLINK_FOLLOW)) {
            to->temp_path[0] = 0;
            return err_system(err, "create", to->name);
        }
    }
    if (rename(to->temp_path, to->path)) return err_system(err, "create", to->name);
    to->temp_path[0] = 0;
    return PARKA_OK;
}

void destination_close(destination *to) {
    if (to->owned) close(to->fd);
    if (to->temp_path[0]) unlink(to->temp_path);
}
