/* Locks and heartbeats on a local disk. To Hudi, the file's existence is the claim. Ours also holds the boot id and an
 * OS lock, which the kernel drops when the owner dies: so a dead parka owner is recognised at once, with no timeout. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/local.h"

#define TOKEN_SIZE 384

typedef struct {
    store_claim base;
    int fd;
    char path[PATH_MAX];
} local_held;

static void read_text(int fd, char *text, size_t size) {
    ssize_t got = fd < 0 ? 0 : pread(fd, text, size - 1, 0);
    text[MAX(got, 0)] = 0;
}

/* "parka <host>\n<boot id>\n". Gives the length of the first line. */
static size_t own_token(char token[TOKEN_SIZE]) {
    char host[256] = "", boot[64];
    gethostname(host, sizeof host - 1);
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    read_text(fd, boot, sizeof boot);
    if (fd >= 0) close(fd);
    (void)snprintf(token, TOKEN_SIZE, "parka %s\n%s", host, boot);
    return strcspn(token, "\n") + 1;
}

/* The OS lock speaks only for owners under this kernel, or on this host before it restarted. */
static bool is_from_here(int fd) {
    char own[TOKEN_SIZE], found[TOKEN_SIZE];
    size_t host_size = own_token(own);
    read_text(fd, found, sizeof found);
    if (!strncmp(own, found, host_size)) return true;
    return text_starts(found, "parka ") && own[host_size] && text_ends(found, own + host_size);
}

/* Hadoop's create can truncate a file that is there, so the size counts too. */
static bool still_at(int fd, const char *path) {
    struct stat held, named;
    return !fstat(fd, &held) && !stat(path, &named) && held.st_ino == named.st_ino && held.st_dev == named.st_dev &&
           held.st_size > 0;
}

static bool remove_if_dead(const char *path) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0) return false;
    bool removed = is_from_here(fd) && !flock(fd, LOCK_EX | LOCK_NB) && still_at(fd, path) && !unlink(path);
    close(fd);
    return removed;
}

static parka_status held_renew(store_claim *self, parka_error *err) {
    const local_held *held = (local_held *)self;
    if (!still_at(held->fd, held->path)) return err_set(err, PARKA_CONFLICT, "another process took %s", held->path);
    return futimens(held->fd, NULL) ? err_system(err, "renew", held->path) : PARKA_OK;
}

static void held_release(store_claim *self) {
    local_held *held = (local_held *)self;
    if (still_at(held->fd, held->path)) unlink(held->path);
    close(held->fd);
    mem_free(held);
}

parka_status local_claim(store *self, const char *key, store_claim **out, parka_error *err) {
    char token[TOKEN_SIZE];
    local_held *held;
    parka_status rc;
    TRY(MEM_NEW(((local_store *)self)->mem, held, 1, err));
    held->base = (store_claim){held_renew, held_release};
    TRY_DONE(local_path(self, key, held->path, err));
    own_token(token);
    do rc = local_publish(held->path, span_of_text(token), &held->fd, err);
    while (rc == PARKA_EXISTS && remove_if_dead(held->path));
done:
    if (rc) mem_free(held);
    else *out = &held->base;
    return rc;
}
