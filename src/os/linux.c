#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define OPEN_FILES "/proc/self/fd"
#define ACCESS_ACL "system.posix_acl_access"

/* ---- Writing files ---- */

int os_sync(int fd) { return fsync(fd); }

int os_sync_data(int fd) { return fdatasync(fd); }

void os_start_writeback(int fd) { sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE); }

int os_open_unnamed(const char *folder, int flags, mode_t mode) { return open(folder, O_TMPFILE | flags, mode); }

bool os_fds_have_paths(void) { return !access(OPEN_FILES, X_OK); }

void os_path_of_fd(int fd, char out[OS_FD_PATH_SIZE]) { (void)snprintf(out, OS_FD_PATH_SIZE, OPEN_FILES "/%d", fd); }

int os_rename_if_free(const char *from, const char *to) {
    if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE)) return 0;
    if (errno == EINVAL || errno == ENOSYS) errno = ENOTSUP;
    return -1;
}

/* ---- Examining files ---- */

int os_open_to_examine(const char *path) { return open(path, O_PATH | O_CLOEXEC); }

/* Any other kind counts as shared, which is always safe and only slower to notice a dead writer. */
bool os_is_own_disk(int fd) {
    static const uint32_t kinds[] = {
        0xEF53,     /* ext2, ext3 and ext4 */
        0x58465342, /* XFS */
        0x9123683E, /* Btrfs */
        0x2FC12FC1, /* ZFS */
        0xF2F52010, /* F2FS */
        0xCA451A4E, /* bcachefs */
        0x01021994, /* tmpfs */
        0x858458F6, /* ramfs */
        0x794C7630, /* overlayfs */
    };
    struct statfs system;
    if (fstatfs(fd, &system)) return false;

    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if ((uint32_t)system.f_type == kinds[i]) return true;
    }
    return false;
}

int os_stat_fresh(int fd, const char *name, struct stat *out) {
    int flags = *name ? 0 : AT_EMPTY_PATH;
    struct statx refreshed;
    if (statx(fd, name, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &refreshed)) return -1;
    return fstatat(fd, name, out, flags);
}

struct timespec os_modified_time(const struct stat *status) { return status->st_mtim; }

static int64_t nanoseconds(struct statx_timestamp time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + time.tv_nsec);
}

int os_examine(int folder_fd, const char *name, int flags, os_file_status *out) {
    struct statx status;
    if (statx(folder_fd, name, flags, STATX_BASIC_STATS | STATX_BTIME, &status)) return -1;

    bool has_birth = status.stx_mask & STATX_BTIME && status.stx_btime.tv_sec;
    *out = (os_file_status){.mode = status.stx_mode,
                            .size = status.stx_size,
                            .inode = status.stx_ino,
                            .modified_ns = nanoseconds(status.stx_mtime),
                            .changed_ns = nanoseconds(status.stx_ctime),
                            .born_ns = has_birth ? nanoseconds(status.stx_btime) : 0};
    return 0;
}

/* The kernel grants a lease only on a file that nobody is writing. Network file systems refuse for other reasons too,
 * and only a file's owner may ask, so elsewhere nothing is known. */
bool os_is_being_written(int fd) {
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    bool is_local = false;
    if (fstatfs(fd, &system)) return false;
    for (size_t i = 0; i < sizeof local / sizeof *local; i++) is_local |= (uint32_t)system.f_type == local[i];
    /* A writer that opens the file just now signals us, and unlike SIGIO this signal ends no process. */
    if (!is_local || fcntl(fd, F_SETSIG, SIGURG)) return false;
    if (fcntl(fd, F_SETLEASE, F_RDLCK)) return errno == EAGAIN;
    (void)fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static bool lacks_acl(void) { return errno == ENODATA || errno == ENOTSUP; }

int os_acl_read(const char *path, os_acl *out) {
    ssize_t size = getxattr(path, ACCESS_ACL, out->bytes, sizeof out->bytes);
    out->size = size < 0 ? 0 : (size_t)size;
    return size >= 0 || lacks_acl() ? 0 : -1;
}

int os_acl_write(const char *path, const os_acl *acl) {
    if (acl) return setxattr(path, ACCESS_ACL, acl->bytes, acl->size, 0);
    return !removexattr(path, ACCESS_ACL) || lacks_acl() ? 0 : -1;
}

/* An ACL is a header and then entries. Those of the owner, the mask and the others only repeat the mode. */
bool os_acl_equal(const os_acl *a, const os_acl *b) {
    struct posix_acl_xattr_entry entry;
    if (a->size != b->size) return false;

    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof entry <= a->size; at += sizeof entry) {
        memcpy(&entry, a->bytes + at, sizeof entry);
        bool repeats_mode = entry.e_tag & (ACL_USER_OBJ | ACL_MASK | ACL_OTHER);
        if (!repeats_mode && memcmp(a->bytes + at, b->bytes + at, sizeof entry) != 0) return false;
    }
    return true;
}

/* ---- The machine ---- */

unsigned os_usable_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (unsigned)CPU_COUNT(&allowed);
}

static uint64_t number_in_file(const char *path) {
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    uint64_t number = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    (void)fclose(file);
    return number;
}

uint64_t os_usable_memory_bytes(void) {
    static const char *const cgroup_limits[] = {"/sys/fs/cgroup/memory.max",
                                                "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < sizeof cgroup_limits / sizeof *cgroup_limits; i++) {
        uint64_t allowed = number_in_file(cgroup_limits[i]);
        if (allowed && allowed < bytes) bytes = allowed;
    }
    return bytes;
}

void os_prefer_huge_pages(void *block, size_t size) { madvise(block, size, MADV_HUGEPAGE); }
bool os_lend_pages(void *block, size_t size) { return !madvise(block, size, MADV_FREE); }

int64_t os_uptime_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

void os_boot_id(char out[OS_BOOT_ID_SIZE]) {
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, out, OS_BOOT_ID_SIZE - 1);
    if (fd >= 0) close(fd);
    out[size < 0 ? 0 : size] = 0;
    out[strcspn(out, "\n")] = 0;
}

uint64_t os_pid_namespace(void) {
    struct stat space;
    return stat("/proc/self/ns/pid", &space) ? 0 : space.st_ino;
}

/* ---- The process ---- */

void os_cond_init_steady(pthread_cond_t *cond) {
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &steady);
    pthread_condattr_destroy(&steady);
}

void os_discard_signal(const sigset_t *signals) { sigtimedwait(signals, NULL, &(struct timespec){0}); }

int os_pipe(int ends[2]) { return pipe2(ends, O_CLOEXEC); }

const char *os_trusted_variable(const char *name) { return secure_getenv(name); }

const char *os_error_text(int number, char *scratch, size_t size) { return strerror_r(number, scratch, size); }

/* ---- What only some C libraries have ---- */

void *os_find_last_byte(const void *bytes, int byte, size_t size) { return (void *)memrchr(bytes, byte, size); }

void os_sort_with(void *items, size_t count, size_t size, int (*order)(const void *, const void *, void *),
                  void *context) {
    qsort_r(items, count, size, order, context);
}
