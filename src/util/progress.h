/* Tells the caller of a long operation how far it has come, and lets that caller cancel it.
 *
 * Any thread may count steps and poll. Only the thread that began the operation calls the callback, so the others
 * learn of a cancellation at their next poll after that. A cancellation is final. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "util/error.h"

#define PROGRESS_WRITE_CANCELLED "the write was cancelled, and nothing was committed"

typedef struct {
    parka_progress_fn *callback; /* May be NULL. */
    void *user_data;
    const char *cancelled_message;
    pthread_t caller;
    int64_t reported_ms;
    atomic_bool cancelled;

    const char *phase;
    atomic_uint_least64_t rows;
    size_t steps; /* Of the phase; 0 if they are not known. */
    atomic_size_t steps_done;
    double fraction; /* What is reported while `steps` is 0. It is -1 unless the operation knows better. */
} progress_meter;

/* A meter for an operation that the calling thread runs. */
progress_meter progress_start(parka_progress_fn *callback, void *user_data, const char *phase,
                              const char *cancelled_message);
void progress_enter_phase(progress_meter *meter, const char *phase, size_t steps);

static inline void progress_step(progress_meter *meter) { meter->steps_done++; }

/* Reports, unless the last report was a moment ago. PARKA_CANCELLED once the caller has asked to stop. */
parka_status progress_poll(progress_meter *meter, parka_error *err);
/* The same for a wait, which goes by how long it has slept, since the table's clock may be a simulated one. */
parka_status progress_poll_at(progress_meter *meter, int64_t waited_ms, parka_error *err);
/* Reports in any case: for the last chance to cancel, and for loops whose rounds are slow anyway. */
parka_status progress_poll_now(progress_meter *meter, parka_error *err);
