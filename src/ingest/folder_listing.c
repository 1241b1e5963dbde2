#include "ingest/folder_listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#include "util/io.h"

enum { MAX_DEPTH = 32, STEP_BYTES = 256 << 10 };

/* "tmp" or "temp", alone or before a number or an id: a.csv.tmp, a.tmp.csv, a.csv.tmp-1f3a, but not a.temperature.csv.
 */
static bool is_temporary_part(const char *part) {
    size_t length = !strncasecmp(part, "temp", 4) ? 4 : 3 * !strncasecmp(part, "tmp", 3);
    return (length && !(length == 4 && (uint8_t)((part[length] | 0x20) - 'a') < 26)) ||
           !strncasecmp(part, "inprogress", 10);
}

/* Whether a file or folder of this name is hidden, or by some tool's custom still being written. */
static bool folder_name_is_temporary(const char *name) {
    static const char *const endings[] = {"~",           ".part",     ".partial",   ".filepart",
                                          ".crdownload", ".download", ".uploading", "._COPYING_",
                                          ".incomplete", ".swp",      ".lock"};
    size_t length = strlen(name);
    if (strchr("._~#", name[0])) return true;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && !strcasecmp(name + length - size, endings[i])) return true;
    }
    for (const char *dot = name; (dot = strchr(dot, '.'));) {
        if (is_temporary_part(++dot)) return true;
    }
    return false;
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

static uint64_t stamp_of(const struct stat *status) {
    int64_t facts[] = {status->st_size, (int64_t)status->st_ino, nanoseconds(status->st_mtim),
                       nanoseconds(status->st_ctim)};
    return XXH3_64bits(facts, sizeof facts);
}

typedef struct {
    buf path;
    size_t root_bytes;
    folder_take_fn *take;
    void *context;
} walker;

static parka_status walk(walker *w, unsigned depth, parka_error *err);

/* A link to a file is followed. One to a folder is not, since its files would be read under two names. */
static parka_status visit(walker *w, int folder, const char *name, unsigned depth, parka_error *err) {
    struct stat status;
    buf_put_byte(&w->path, '/');
    buf_put_text(&w->path, name);
    const char *path = buf_text(&w->path);
    TRY(buf_status(&w->path, err));
    int failed = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW);
    if (!failed && S_ISDIR(status.st_mode)) return walk(w, depth + 1, err);
    if (!failed && S_ISLNK(status.st_mode)) failed = fstatat(folder, name, &status, 0);
    if (failed) return errno == ENOENT ? PARKA_OK : err_system(err, "examine", path);
    if (!S_ISREG(status.st_mode) || !status.st_size) return PARKA_OK;
    folder_file file = {path, path + w->root_bytes + 1, (uint64_t)status.st_size, nanoseconds(status.st_mtim),
                        stamp_of(&status)};
    return w->take(w->context, &file, err);
}

static parka_status walk(walker *w, unsigned depth, parka_error *err) {
    const char *path = buf_text(&w->path);
    size_t size = w->path.size;
    if (depth > MAX_DEPTH) return err_set(err, PARKA_BAD_INPUT, "%s lies more than %d folders deep", path, MAX_DEPTH);
    DIR *folder = opendir(path);
    if (!folder && depth && errno == ENOENT) return PARKA_OK;
    int fd = folder ? dirfd(folder) : -1;
    if (fd < 0) {
        if (folder) closedir(folder);
        err_system(err, "list", path);
        return err->code = depth ? PARKA_IO : PARKA_BAD_INPUT;
    }
    bool is_table = !faccessat(fd, ".hoodie", F_OK, 0);
    parka_status rc = is_table && !depth
                          ? err_set(err, PARKA_BAD_INPUT, "%s is a Hudi table, not a folder of input files", path)
                          : PARKA_OK;
    while (!rc && !is_table) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        w->path.size = size;
        if (!entry && errno) rc = err_system(err, "list", buf_text(&w->path));
        if (!entry) break;
        if (!folder_name_is_temporary(entry->d_name)) rc = visit(w, fd, entry->d_name, depth, err);
    }
    closedir(folder);
    return rc;
}

parka_status folder_walk(mem_pool *mem, const char *folder, folder_take_fn *take, void *context, parka_error *err) {
    walker w = {{.mem = mem}, strlen(folder), take, context};
    while (w.root_bytes > 1 && folder[w.root_bytes - 1] == '/') w.root_bytes--;
    buf_put(&w.path, folder, w.root_bytes);
    parka_status rc = w.path.failed ? err_memory(err) : walk(&w, 0, err);
    buf_clear(&w.path);
    return rc;
}

bool folder_file_is_unchanged(const folder_file *file) {
    struct stat status;
    return !stat(file->path, &status) && stamp_of(&status) == file->stamp;
}

/* The kernel grants a lease only on a file that nobody is writing. Network file systems refuse for other reasons too,
 * and only a file's owner may ask, so elsewhere nothing is known. */
static bool is_being_written(int fd) {
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    bool is_local = false;
    if (fstatfs(fd, &system)) return false;
    for (size_t i = 0; i < COUNT_OF(local); i++) is_local |= (uint32_t)system.f_type == local[i];
    /* A writer that opens the file just now signals us, and unlike SIGIO this signal ends no process. */
    if (!is_local || fcntl(fd, F_SETSIG, SIGURG)) return false;
    if (fcntl(fd, F_SETLEASE, F_RDLCK)) return errno == EAGAIN;
    (void)fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static parka_status hash_file(mem_pool *mem, int fd, const folder_file *file, uint64_t prefix_bytes, folder_digest *out,
                              parka_error *err) {
    XXH3_state_t *hasher = XXH3_createState();
    uint8_t *block = mem_alloc(mem, MIN(file->size, (uint64_t)STEP_BYTES));
    parka_status rc = hasher && block && XXH3_64bits_reset(hasher) == XXH_OK ? PARKA_OK : err_memory(err);
    for (uint64_t offset = 0; !rc && offset < file->size;) {
        uint64_t end = offset < prefix_bytes ? MIN(prefix_bytes, file->size) : file->size;
        size_t size = MIN(end - offset, (uint64_t)STEP_BYTES);
        if ((rc = io_read_fd(fd, offset, block, size, file->path, err))) break;
        XXH3_64bits_update(hasher, block, size);
        offset += size;
        if (offset == prefix_bytes) out->prefix_hash = XXH3_64bits_digest(hasher);
    }
    if (!rc) out->hash = XXH3_64bits_digest(hasher);
    XXH3_freeState(hasher);
    mem_free(block);
    return rc;
}

parka_status folder_file_digest(mem_pool *mem, const folder_file *file, uint64_t prefix_bytes, folder_digest *out,
                                parka_error *err) {
    *out = (folder_digest){0};
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return errno == ENOENT || errno == EWOULDBLOCK ? PARKA_OK : err_system(err, "open", file->path);
    bool busy = is_being_written(fd);
    parka_status rc = busy ? PARKA_OK : hash_file(mem, fd, file, prefix_bytes, out, err);
    close(fd);
    out->ready = !busy && folder_file_is_unchanged(file);
    return out->ready ? rc : PARKA_OK;
}
