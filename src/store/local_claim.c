/* Locks and heartbeats on a local disk. To Hudi, the file's existence is the claim. Ours also holds the boot id and an
 * OS lock, which the kernel drops when the owner dies: so a dead parka owner is recognised at once, with no timeout. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "store/local.h"

#define TOKEN_SIZE 384
#define CRASH_MARGIN_S 120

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

static bool still_at(int fd, const char *path) {
    struct stat held, named;
    return !fstat(fd, &held) && !stat(path, &named) && held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

static int64_t boot_time_s(void) {
    struct timespec now, up;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &up);
    return now.tv_sec - up.tv_sec;
}

/* A power cut can leave a claim's name without its text. */
static bool was_emptied_by_a_crash(int fd) {
    struct stat status;
    return !fstat(fd, &status) && !status.st_size && status.st_mtime < MIN(boot_time_s(), time(NULL) - CRASH_MARGIN_S);
}

static bool remove_if_dead(const char *path) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0) return false;
    bool from_here = is_from_here(fd) || was_emptied_by_a_crash(fd);
    bool removed = from_here && !flock(fd, LOCK_EX | LOCK_NB) && still_at(fd, path) && !unlink(path);
    close(fd);
    return removed;
}

parka_status local_examine_claim(store *self, const char *key, claim_status *out, parka_error *err) {
    char path[PATH_MAX];
    struct stat status;
    *out = (claim_status){CLAIM_ABSENT, 0};
    TRY(local_followed_path(self, key, path, err));
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return errno == ENOENT ? PARKA_OK : err_system(err, "open", path);
    parka_status rc = fstat(fd, &status) ? err_system(err, "examine", path) : PARKA_OK;
    if (!rc) *out = (claim_status){CLAIM_UNKNOWN, status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000};
    if (!rc && (is_from_here(fd) || was_emptied_by_a_crash(fd)))
        out->owner = flock(fd, LOCK_SH | LOCK_NB) ? CLAIM_LIVE : CLAIM_DEAD;
    close(fd);
    return rc;
}

/* Hadoop's create can truncate a file that is there, so the size counts too. */
static bool is_still_held(const local_held *held) {
    return still_at(held->fd, held->path) && lseek(held->fd, 0, SEEK_END) > 0;
}

static parka_status held_renew(store_claim *self, parka_error *err) {
    const local_held *held = (local_held *)self;
    if (!is_still_held(held)) return err_set(err, PARKA_CONFLICT, "another process took %s", held->path);
    return futimens(held->fd, NULL) ? err_system(err, "renew", held->path) : PARKA_OK;
}

static void held_abandon(store_claim *self) {
    close(((local_held *)self)->fd);
    mem_free(self);
}

static void held_release(store_claim *self) {
    const local_held *held = (local_held *)self;
    if (is_still_held(held)) unlink(held->path);
    held_abandon(self);
}

parka_status local_claim(store *self, const char *key, bool durably, store_claim **out, parka_error *err) {
    char token[TOKEN_SIZE];
    local_held *held;
    TRY(MEM_NEW(((local_store *)self)->mem, held, 1, err));
    held->base = (store_claim){held_renew, held_release, held_abandon};
    own_token(token);
    parka_status rc = local_followed_path(self, key, held->path, err);
    for (bool again = !rc; again; again = rc == PARKA_EXISTS && remove_if_dead(held->path)) {
        rc = local_publish(held->path, span_of_text(token), &held->fd, err);
    }
    if (rc) mem_free(held);
    else if (durably && (rc = local_sync_parent(held->path, err))) held_release(&held->base);
    else *out = &held->base;
    return rc;
}
