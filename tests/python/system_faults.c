/* Preloaded under the command, this makes the system misbehave as the variable FAULT says. Faults of `link` hit the
 * names that end in FAULT_AT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool linked_target;

static bool fault_is(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && !strcmp(fault, name);
}

static bool is_target(const char *path) {
    const char *end = getenv("FAULT_AT");
    return end && strlen(path) >= strlen(end) && !strcmp(path + strlen(path) - strlen(end), end);
}

static int fail(int number) {
    errno = number;
    return -1;
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    int (*real)(int, const char *, int, const char *, int) = dlsym(RTLD_NEXT, "linkat");
    if (fault_is("no_links") || fault_is("no_exclusive_names")) return fail(EPERM);
    if (!is_target(to)) return real(from_folder, from, to_folder, to, flags);

    if (fault_is("pause")) raise(SIGSTOP);
    if (fault_is("hang") && !mkdir("hangs", 0777)) sleep(600);
    if (fault_is("link_fails")) return fail(EIO);
    int rc = real(from_folder, from, to_folder, to, flags);
    linked_target = !rc;
    return !rc && fault_is("answer_lost") ? fail(EEXIST) : rc;
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    int (*real)(int, const char *, int, const char *, unsigned) = dlsym(RTLD_NEXT, "renameat2");
    return fault_is("no_exclusive_names") ? fail(EINVAL) : real(from_folder, from, to_folder, to, flags);
}

/* A file system without hard links has no unnamed files either, and without this folder parka asks for none. */
int access(const char *path, int mode) {
    int (*real)(const char *, int) = dlsym(RTLD_NEXT, "access");
    return fault_is("no_links") && !strcmp(path, "/proc/self/fd") ? fail(ENOENT) : real(path, mode);
}

int fsync(int fd) {
    int (*real)(int) = dlsym(RTLD_NEXT, "fsync");
    if (!linked_target || !fault_is("sync_fails")) return real(fd);
    linked_target = false;
    return fail(EIO);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int rc = real(clock, now);
    if (clock == CLOCK_REALTIME && fault_is("year_ahead")) now->tv_sec += (time_t)365 * 24 * 3600;
    return rc;
}
