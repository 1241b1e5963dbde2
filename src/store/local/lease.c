/* Locks and heartbeats in a local folder. To Hudi, a lease is held for as long as its file exists. parka's file also
 * contains a token that names its owner, so that others can tell whether the owner still runs:
 *
 *   parka <host>                          or "parka-lease <host>" from an owner that sees the file through a mount
 *   <boot id>
 *   <pid namespace> <pid> <fence>         the fence's name; a heartbeat has no fence, and uses one to be unique
 *   ended                                 only once the owner has given the lease up
 *
 * On a disk of this machine the owner also holds an OS lock, which the kernel drops when it dies, so a dead owner is
 * recognised at once. Through a mount an OS lock may not show, or may be lost. It is therefore trusted only if both the
 * owner and the examiner reach the disk directly. Otherwise the lease is timed, and runs from the file's time. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "store/local/local.h"

#define TOKEN_SIZE 512
#define WITH_OS_LOCK "parka "
#define WITH_LEASE "parka-lease "
#define ENDED "ended\n"
#define CRASH_MARGIN_S 120
#define TOKEN_READINGS 3

/* A lease that this process owns. */
typedef struct local_lease {
    store_lease base;
    int fd;                   /* -1 on a mount, which cannot remove a file that is open. */
    int os_lock;              /* A second descriptor of the file, which has the OS lock; or -1. */
    struct local_lease *next; /* In `os_locks`. */
    bool is_lock;             /* False for a heartbeat. */
    local_fence fence;
    char token[TOKEN_SIZE], path[PATH_MAX];
} local_lease;

/* ---- OS locks. A forked child shares them, and would keep a dead parent's alive, so it closes them at once. ---- */

static pthread_mutex_t os_locks_mutex = PTHREAD_MUTEX_INITIALIZER;
static local_lease *os_locks;

static void before_fork(void) { pthread_mutex_lock(&os_locks_mutex); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&os_locks_mutex); }

static void after_fork_in_child(void) {
    for (; os_locks; os_locks = os_locks->next) {
        close(os_locks->os_lock);
        os_locks->os_lock = -1;
    }
    pthread_mutex_unlock(&os_locks_mutex);
}

static void watch_forks(void) { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

static parka_status take_os_lock(local_lease *lease, const char *temp, parka_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    pthread_mutex_lock(&os_locks_mutex);
    lease->os_lock = open(temp, O_RDONLY | O_CLOEXEC);
    bool locked = lease->os_lock >= 0 && !flock(lease->os_lock, LOCK_EX | LOCK_NB);
    parka_status rc = locked ? PARKA_OK : err_system(err, "lock", lease->path);
    if (lease->os_lock >= 0) {
        lease->next = os_locks;
        os_locks = lease;
    }
    pthread_mutex_unlock(&os_locks_mutex);
    return rc;
}

static void close_files(local_lease *lease) {
    pthread_mutex_lock(&os_locks_mutex);
    if (lease->os_lock >= 0) {
        local_lease **link = &os_locks;
        while (*link != lease) link = &(*link)->next;
        *link = lease->next;
        flock(lease->os_lock, LOCK_UN); /* A child may not have run far enough to close its copy. */
        close(lease->os_lock);
    }
    pthread_mutex_unlock(&os_locks_mutex);

    if (lease->fd >= 0) close(lease->fd);
    lease->fd = lease->os_lock = -1;
}

/* ---- Whose a lease is, and whether that owner lives ---- */

static void read_text(int fd, char *text, size_t size) {
    ssize_t got = fd < 0 ? 0 : pread(fd, text, size - 1, 0);
    text[MAX(got, 0)] = 0;
}

/* The parts of a token that this process would write. */
typedef struct {
    char host[256];
    char kernel[64];      /* The boot id, between line feeds. */
    char processes[128];  /* The same, and the pid namespace. */
    bool knows_processes; /* False if the system tells no boot id or pid namespace. */
} identity;

static identity own_identity(void) {
    identity own = {0};
    char boot[OS_BOOT_ID_SIZE];
    gethostname(own.host, sizeof own.host - 1);
    os_boot_id(boot);
    uint64_t space = *boot ? os_pid_namespace() : 0;

    own.knows_processes = space != 0;
    (void)snprintf(own.kernel, sizeof own.kernel, "\n%s\n", boot);
    (void)snprintf(own.processes, sizeof own.processes, "%s%llu ", own.kernel, (unsigned long long)space);
    return own;
}

/* The OS lock speaks only for owners under this kernel, or on this host before it restarted. */
static bool has_os_lock_here(const char *token, const identity *own) {
    if (!text_starts(token, WITH_OS_LOCK)) return false;
    const char *host = token + strlen(WITH_OS_LOCK);
    bool same_host = text_starts(host, own->host) && host[strlen(own->host)] == '\n';
    return same_host || (own->knows_processes && strstr(token, own->kernel));
}

/* A pid that is in use proves nothing, since it may have been given out again. */
static bool process_has_ended(const char *token, const identity *own) {
    const char *found = own->knows_processes ? strstr(token, own->processes) : NULL;
    long pid = found ? strtol(found + strlen(own->processes), NULL, 10) : 0;
    return pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) && errno == ESRCH;
}

static int64_t boot_time_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec - os_uptime_ms() / 1000;
}

/* A power cut can leave a lease's name without its text. */
static bool was_emptied_by_a_crash(const struct stat *file) {
    return !file->st_size && file->st_mtime < MIN(boot_time_s(), time(NULL) - CRASH_MARGIN_S);
}

static lease_owner classify_owner(int fd, const struct stat *file, const char *token) {
    bool is_parkas = text_starts(token, WITH_OS_LOCK) || text_starts(token, WITH_LEASE);
    if (!is_parkas) return was_emptied_by_a_crash(file) && os_is_own_disk(fd) ? LEASE_DEAD : LEASE_UNKNOWN;
    if (text_ends(token, "\n" ENDED)) return LEASE_DEAD;

    identity own = own_identity();
    if (has_os_lock_here(token, &own) && os_is_own_disk(fd))
        return flock(fd, LOCK_SH | LOCK_NB) ? LEASE_LIVE : LEASE_DEAD;
    return process_has_ended(token, &own) ? LEASE_DEAD : LEASE_TIMED;
}

static int64_t modified_ms(const struct stat *file) {
    struct timespec modified = os_modified_time(file);
    return modified.tv_sec * 1000 + modified.tv_nsec / 1000000;
}

typedef struct {
    lease_status status;
    char token[TOKEN_SIZE];
} found_lease;

static parka_status read_lease(const char *path, found_lease *out, parka_error *err) {
    struct stat file;
    *out = (found_lease){.status.owner = LEASE_ABSENT};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool found = fd >= 0 && !os_stat_fresh(fd, "", &file);
    parka_status rc = found || errno == ENOENT || errno == ESTALE ? PARKA_OK : err_system(err, "open", path);
    if (found) {
        read_text(fd, out->token, sizeof out->token);
        out->status = (lease_status){classify_owner(fd, &file, out->token), modified_ms(&file)};
    }
    if (fd >= 0) close(fd);
    return rc;
}

static bool is_same_lease(const found_lease *a, const found_lease *b) {
    return a->status.owner == b->status.owner && a->status.renewed_ms == b->status.renewed_ms &&
           !strcmp(a->token, b->token);
}

/* An owner that releases the lease while we look at it seems dead too. So we believe that the owner is dead only if a
 * second reading finds the same lease. */
static parka_status examine(const char *path, found_lease *out, parka_error *err) {
    TRY(read_lease(path, out, err));
    while (out->status.owner == LEASE_DEAD) {
        found_lease first = *out;
        TRY(read_lease(path, out, err));
        if (is_same_lease(&first, out)) break;
    }
    return PARKA_OK;
}

parka_status local_examine_lease(store *self, const char *key, lease_status *out, parka_error *err) {
    char path[PATH_MAX];
    found_lease found;
    *out = (lease_status){LEASE_ABSENT, 0};
    TRY(local_followed_path(self, key, path, err));
    TRY(examine(path, &found, err));
    *out = found.status;
    return PARKA_OK;
}

/* ---- Taking a lock away ---- */

/* Removes the lock if it is still the one that `stale` describes, and has not been renewed for `idle_ms`.
 *
 * No system call deletes a file only if it is unchanged. So the taker first revokes the fences of all who might remove
 * the file, which are its holder and other takers. It then reads the lock again, and removes it through a fence of its
 * own. However long the taker is paused, it cannot remove a later holder's lock. */
static parka_status take_away(const char *path, const found_lease *stale, int64_t idle_ms, parka_error *err) {
    local_fence fence = {0};
    struct stat made;
    found_lease again;
    parka_status rc;
    fence_name(&fence, path, TAKER_FENCE_PREFIX);
    TRY(fence_make(&fence, err));

    /* The file system's clock dates both the lock and our new fence, so a file server whose clock is behind ours cuts
     * no lease short. */
    bool is_idle = !idle_ms || (!stat(fence.path, &made) && modified_ms(&made) - stale->status.renewed_ms >= idle_ms);
    if (!is_idle) TRY_DONE(err_set(err, PARKA_EXISTS, "the lease of %s has not ended", path));

    TRY_DONE(fence_revoke_others(&fence, TAKER_FENCE_PREFIX, stale->token, err));
    TRY_DONE(read_lease(path, &again, err));
    if (!is_same_lease(stale, &again)) TRY_DONE(err_set(err, PARKA_EXISTS, "%s has changed", path));
    if (fence_unlink(&fence, path)) {
        bool lost_race = errno == ENOENT || errno == ESTALE;
        rc = lost_race ? err_set(err, PARKA_EXISTS, "another process took %s", path) : err_system(err, "remove", path);
    }
done:
    fence_remove(&fence);
    return rc;
}

parka_status local_evict(store *self, const char *key, int64_t renewed_ms, int64_t idle_ms, parka_error *err) {
    char path[PATH_MAX];
    found_lease found;
    TRY(local_followed_path(self, key, path, err));
    TRY(examine(path, &found, err));
    if (found.status.owner == LEASE_ABSENT || found.status.renewed_ms != renewed_ms)
        return err_set(err, PARKA_EXISTS, "%s has changed", path);
    return take_away(path, &found, idle_ms, err);
}

/* ---- Owning a lease ---- */

/* Hadoop's create can truncate a file that is there, so an empty file is no longer ours either. */
static bool is_still_at_path(const local_lease *lease) {
    struct stat own, named;
    return !fstat(lease->fd, &own) && !stat(lease->path, &named) && own.st_ino == named.st_ino &&
           own.st_dev == named.st_dev && own.st_size;
}

/* Gives the file, open for writing, or -1 if it is no longer ours. A mount's inode numbers may mean nothing, so there
 * the token tells. It is read again if it differs, since a mount may serve a page of the last file of that name. */
static int open_if_ours(const local_lease *lease) {
    if (lease->fd >= 0) return is_still_at_path(lease) ? fcntl(lease->fd, F_DUPFD_CLOEXEC, 0) : -1;

    for (int reading = 0; reading < TOKEN_READINGS; reading++) {
        char token[TOKEN_SIZE] = "";
        struct stat file;
        int fd = open(lease->path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
        if (fd < 0) break;
        if (!os_stat_fresh(fd, "", &file)) read_text(fd, token, sizeof token);
        if (!strcmp(token, lease->token)) return fd;
        close(fd);
    }
    return -1;
}

static parka_status lease_renew(store_lease *self, parka_error *err) {
    const local_lease *lease = (local_lease *)self;
    int fd = open_if_ours(lease);
    if (fd < 0) return err_set(err, PARKA_CONFLICT, "another process took %s", lease->path);

    parka_status rc = futimens(fd, NULL) ? err_system(err, "renew", lease->path) : PARKA_OK;
    close(fd);
    return rc;
}

static void lease_free(local_lease *lease) {
    if (lease->is_lock) fence_remove(&lease->fence);
    close_files(lease);
    mem_free(lease);
}

static void lease_abandon(store_lease *self) {
    local_lease *lease = (local_lease *)self;
    int fd = open_if_ours(lease);
    if (fd >= 0) {
        /* Should this fail, those who cannot see the OS lock wait for the lease. */
        if (lseek(fd, (off_t)strlen(lease->token), SEEK_SET) > 0)
            io_write_fd(fd, span_of_text(ENDED), lease->path, NULL);
        close(fd);
    }
    lease_free(lease);
}

static void lease_release(store_lease *self) {
    local_lease *lease = (local_lease *)self;
    int fd = open_if_ours(lease);
    if (fd >= 0) close(fd);

    bool removal_failed = fd >= 0 && (lease->is_lock ? fence_unlink(&lease->fence, lease->path) : unlink(lease->path));
    if (removal_failed) lease_abandon(self);
    else lease_free(lease);
}

static parka_status publish_token(local_lease *lease, parka_error *err) {
    identity own = own_identity();
    local_temp_file temp;
    parka_status rc;
    TRY_DONE(temp_file_open(lease->path, NULL, &temp, err));

    bool own_disk = os_is_own_disk(temp.fd);
    (void)snprintf(lease->token, sizeof lease->token, "%s%s%s%d %.40s\n", own_disk ? WITH_OS_LOCK : WITH_LEASE,
                   own.host, own.processes, (int)getpid(), strrchr(lease->fence.path, '/') + 1);
    TRY_DONE(io_write_fd(temp.fd, span_of_text(lease->token), lease->path, err));
    TRY_DONE(own_disk ? take_os_lock(lease, temp.path, err) : temp_file_close(&temp, err));
    TRY_DONE(temp_file_link(&temp, lease->path, err));
    if (own_disk) {
        lease->fd = temp.fd;
        temp.fd = -1;
    }
done:
    temp_file_discard(&temp);
    if (rc) close_files(lease);
    return rc;
}

/* A heartbeat is taken over only under the table's lock, so it can simply be unlinked. */
static parka_status remove_dead(const local_lease *lease, const found_lease *dead, parka_error *err) {
    if (lease->is_lock) return take_away(lease->path, dead, 0, err);
    return unlink(lease->path) && errno != ENOENT ? err_system(err, "remove", lease->path) : PARKA_OK;
}

static parka_status publish_or_take_over(local_lease *lease, parka_error *err) {
    found_lease found;
    parka_status rc = publish_token(lease, err);
    if (rc != PARKA_EXISTS || examine(lease->path, &found, NULL) || found.status.owner != LEASE_DEAD) return rc;

    TRY(remove_dead(lease, &found, err));
    return publish_token(lease, err);
}

static parka_status acquire(store *self, const char *key, bool is_lock, local_lease **out, parka_error *err) {
    local_lease *lease;
    TRY(MEM_NEW(((local_store *)self)->mem, lease, 1, err));
    lease->base = (store_lease){lease_renew, lease_release, lease_abandon};
    lease->fd = lease->os_lock = -1;
    lease->is_lock = is_lock;

    parka_status rc = local_followed_path(self, key, lease->path, err);
    if (!rc) fence_name(&lease->fence, lease->path, FENCE_PREFIX);
    if (!rc) rc = publish_or_take_over(lease, err);
    if (rc) mem_free(lease);
    else *out = lease;
    return rc;
}

parka_status local_acquire_lease(store *self, const char *key, bool durably, store_lease **out, parka_error *err) {
    local_lease *lease;
    TRY(acquire(self, key, false, &lease, err));
    parka_status rc = durably ? local_sync_parent(lease->path, err) : PARKA_OK;
    if (rc) lease_release(&lease->base);
    else *out = &lease->base;
    return rc;
}

parka_status local_lock(store *self, const char *key, store_lease **out, parka_error *err) {
    local_lease *lease;
    TRY(acquire(self, key, true, &lease, err));
    parka_status rc = fence_make(&lease->fence, err);
    if (!rc) rc = fence_revoke_others(&lease->fence, FENCE_PREFIX, "", err);
    if (rc) {
        lease_release(&lease->base);
        return rc;
    }

    fence_enter(&lease->fence, self);
    *out = &lease->base;
    return PARKA_OK;
}
