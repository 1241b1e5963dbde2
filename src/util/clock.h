/* Time and randomness, passed in so that tests can replace them. Thread-safe. */
#pragma once

#include <stdint.h>

typedef struct util_clock {
    int64_t (*now_ms)(struct util_clock *self); /* Since 1970. It may step. */
    void (*sleep_us)(struct util_clock *self, int64_t duration_us);
    uint64_t (*random)(struct util_clock *self);
} util_clock;

util_clock *clock_system(void);

/* A clock that never steps. Only the difference between two readings means anything. */
int64_t clock_steady_ms(void);
