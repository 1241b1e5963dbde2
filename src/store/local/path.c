/* Turns keys into paths. This is the boundary of a local table: a key that would lead out of its folder is refused
 * here. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "os/os.h"
#include "store/local/local.h"

/* A link that leads nowhere is harmless: no file is ever created through one. */
static parka_status check_link(const store *self, const char *path, parka_error *err) {
    char root[PATH_MAX], target[PATH_MAX];
    if (!realpath(path, target))
        return errno == ENOENT || errno == ENOTDIR ? PARKA_OK : err_system(err, "follow", path);
    if (!realpath(self->uri, root)) return err_system(err, "find", self->uri);

    size_t size = root[1] ? strlen(root) : 0;
    if (!strncmp(target, root, size) && (!target[size] || target[size] == '/')) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "%s is a symbolic link that leaves the table", path);
}

static parka_status check_if_link(const store *self, const char *path, parka_error *err) {
    struct stat status;
    return !lstat(path, &status) && S_ISLNK(status.st_mode) ? check_link(self, path, err) : PARKA_OK;
}

parka_status local_path(const store *self, const char *key, char path[PATH_MAX], parka_error *err) {
    if (*key && !store_key_is_safe(key)) return err_set(err, PARKA_CORRUPT, "the path '%s' leaves the table", key);
    if (snprintf(path, PATH_MAX, "%s%s%s", self->uri, *key ? "/" : "", key) >= PATH_MAX)
        return err_set(err, PARKA_IO, "the path %s/%s is too long", self->uri, key);

    for (char *slash = path + strlen(self->uri); *key && (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        TRY(check_if_link(self, path, err));
        *slash = '/';
    }
    return PARKA_OK;
}

parka_status local_followed_path(const store *self, const char *key, char path[PATH_MAX], parka_error *err) {
    TRY(local_path(self, key, path, err));
    return *key ? check_if_link(self, path, err) : PARKA_OK;
}

parka_status local_open(store *self, const char *key, io_input **out, parka_error *err) {
    mem_pool *mem = ((local_store *)self)->mem;
    char path[PATH_MAX];
    TRY(local_path(self, key, path, err));

    /* O_NOFOLLOW tells us of a link, which spares all other files a call to look for one. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd >= 0) {
        /* A mount may have cached the size of a file that has since grown or been replaced. */
        if (local_is_mount(self)) os_stat_fresh(fd, "", &(struct stat){0});
        return io_open_fd(mem, fd, path, out, err);
    }

    if (errno != ELOOP) return err_system(err, "open", path);
    TRY(check_link(self, path, err));
    return io_open_path(mem, path, out, err);
}
