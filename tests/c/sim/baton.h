/* Threads of which only one runs at a time. The disk's randomness picks the next, so a seed fixes the whole order. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "sim/disk.h"

#define BATON_MOST_RUNNERS 6

typedef struct baton baton;

typedef struct {
    baton *owner;
    pthread_t thread;
    sem_t turn;
    int64_t wakes_us;
    bool finished;
} baton_runner;

struct baton {
    disk *disk;
    size_t count;
    void (*run)(void *context, size_t runner);
    void *context;
    baton_runner runners[BATON_MOST_RUNNERS];
};

/* Calls `run` on `count` threads, and returns when all have. */
void baton_race(baton *b);
/* Lets others run for at least that much of the disk's time. When all are asleep, the time jumps. */
void baton_pass(baton *b, size_t runner, int64_t duration_us);
