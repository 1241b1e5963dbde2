/* Lets the caller see, and cancel, a long pass over input files. Start as {.progress, .progress_data}. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "util/io.h"

typedef struct {
    io_input input;
    parka_progress_fn *progress; /* May be NULL. */
    void *progress_data;
    io_input *watched;
    pthread_t caller;
    int64_t reported_ms;
    atomic_bool cancelled;
} input_watch;

/* Lends an input that reads `watched` until the next call, and reports progress from this thread's reads. */
io_input *input_watch_lend(input_watch *watch, io_input *watched);
