/* Every call that not all POSIX systems have, or that means less on some. Each system has one file here that defines
 * them all, and tools/check_includes.py keeps such calls out of the rest of the tree.
 *
 * Unless a comment says otherwise, a function that returns int gives -1 for a failure and sets errno. Thread-safe. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* ---- Writing files ---- */

/* These return once the bytes would survive a power cut, which a plain fsync does not promise on every system. The
 * second may leave out metadata that reading the file does not need, such as its times. */
int os_sync(int fd);
int os_sync_data(int fd);

/* Has the disk begin on what was written so far, and does not wait for it. */
void os_start_writeback(int fd);

/* Opens a new file that has no name, so that a killed process leaves nothing behind. Not every file system can. */
int os_open_unnamed(const char *folder, int flags, mode_t mode);

/* Whether open files have paths, through which linkat can name an unnamed one. os_path_of_fd gives such a path. */
bool os_fds_have_paths(void);
enum { OS_FD_PATH_SIZE = 32 };
void os_path_of_fd(int fd, char out[OS_FD_PATH_SIZE]);

/* As rename, but fails with EEXIST if `to` is taken, and with ENOTSUP if the file system cannot tell. */
int os_rename_if_free(const char *from, const char *to);

/* ---- Examining files ---- */

/* Opens a file or folder only to examine it, which needs no permission to read it. */
int os_open_to_examine(const char *path);

/* Whether the file system is known to be this kernel's alone, so that its locks and caches tell the truth. */
bool os_is_own_disk(int fd);

/* As fstatat, but past the attributes that a mount has cached. An empty `name` means `fd` itself. */
int os_stat_fresh(int fd, const char *name, struct stat *out);

struct timespec os_modified_time(const struct stat *status);

typedef struct {
    mode_t mode;
    uint64_t size, inode;
    int64_t modified_ns, changed_ns;
    int64_t born_ns; /* 0 if the file system keeps no birth times. */
} os_file_status;

/* As fstatat, with the time of birth. */
int os_examine(int folder_fd, const char *name, int flags, os_file_status *out);

/* Whether some process is known to have the file open for writing. */
bool os_is_being_written(int fd);

/* An access control list, in the system's own form. */
typedef struct {
    size_t size; /* 0 if the file has none. */
    char bytes[4096];
} os_acl;

int os_acl_read(const char *path, os_acl *out);
int os_acl_write(const char *path, const os_acl *acl); /* NULL removes the list, if there is one. */
bool os_acl_equal(const os_acl *a, const os_acl *b);   /* Apart from what the files' modes say too. */

/* ---- The machine ---- */

/* The cores and the memory that this process may use, which in a container can be less than the machine has. */
unsigned os_usable_cores(void);
uint64_t os_usable_memory_bytes(void);

void os_prefer_huge_pages(void *block, size_t size);
/* Lets the kernel take the pages when it needs memory, until they are next written. False if it cannot do that. */
bool os_lend_pages(void *block, size_t size);

/* Time since the machine started, including any for which it was suspended. */
int64_t os_uptime_ms(void);

/* Text that differs for each start of each machine; "" if it is unknown. */
enum { OS_BOOT_ID_SIZE = 48 };
void os_boot_id(char out[OS_BOOT_ID_SIZE]);

/* Two processes under one kernel see the same pids if this number is the same. 0 if it is unknown. */
uint64_t os_pid_namespace(void);

/* ---- The process ---- */

/* A condition variable whose deadlines are on CLOCK_MONOTONIC. */
void os_cond_init_steady(pthread_cond_t *cond);

/* Drops one of the signals, which the caller has blocked, if any is pending. */
void os_discard_signal(const sigset_t *signals);

/* A pipe that no program which we start inherits. */
int os_pipe(int ends[2]);

/* As getenv, but NULL in a program that has more rights than the user who set its variables. */
const char *os_trusted_variable(const char *name);

/* Describes an errno. The text may or may not lie in `scratch`. */
const char *os_error_text(int number, char *scratch, size_t size);

/* ---- What only some C libraries have ---- */

void *os_find_last_byte(const void *bytes, int byte, size_t size);

/* As qsort, and passes `context` to `order` as its last argument. */
void os_sort_with(void *items, size_t count, size_t size, int (*order)(const void *, const void *, void *),
                  void *context);
