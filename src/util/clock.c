#include "util/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int64_t read_ns(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int64_t system_now_ms(util_clock *self) {
    (void)self;
    return read_ns(CLOCK_REALTIME) / 1000000;
}

static void system_sleep_us(util_clock *self, int64_t duration_us) {
    (void)self;
    nanosleep(&(struct timespec){duration_us / 1000000, duration_us % 1000000 * 1000}, NULL);
}

static uint64_t system_random(util_clock *self) {
    (void)self;
    uint64_t value;
    if (!getentropy(&value, sizeof value)) return value;

    /* File ids and lease tokens are unique only by being random. With any fallback two writers could collide and lose
     * data. */
    perror("parka: the system gives no random numbers");
    abort();
}

util_clock *clock_system(void) {
    static util_clock system = {system_now_ms, system_sleep_us, system_random};
    return &system;
}

int64_t clock_steady_ms(void) { return read_ns(CLOCK_MONOTONIC) / 1000000; }
