/* Makes and syncs the folders that lead to a file. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "os/os.h"
#include "store/local/local.h"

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

static int open_named(const char *path, int flags, mode_t mode) { return open(path, flags, mode); }

parka_status local_open_within(local_open_fn *opener, const char *path, const char *target, int flags, int *out_fd,
                               parka_error *err) {
    if (!opener) opener = open_named;
    for (int attempt = 0; (*out_fd = opener(target, flags | O_CLOEXEC, 0666)) < 0; attempt++) {
        if (errno != ENOENT || attempt == FOLDER_ATTEMPTS) return err_system(err, "create", path);
        TRY(local_make_parent(path, err));
    }
    return PARKA_OK;
}
