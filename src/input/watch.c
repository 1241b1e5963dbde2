#include "input/watch.h"

#include "util/clock.h"

#define REPORT_EVERY_MS 50

static parka_status watched_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    input_watch *watch = (input_watch *)self;
    if (!watch->cancelled && pthread_equal(pthread_self(), watch->caller) &&
        clock_steady_ms() - watch->reported_ms >= REPORT_EVERY_MS) {
        watch->reported_ms = clock_steady_ms();
        watch->cancelled = !watch->progress(watch->progress_data, &(parka_progress){"reading", 0, -1});
    }
    if (watch->cancelled) return err_set(err, PARKA_CANCELLED, "the write was cancelled, and nothing was committed");
    return watch->watched->read(watch->watched, offset, into, size, err);
}

io_input *input_watch_lend(input_watch *watch, io_input *watched) {
    if (!watch->progress) return watched;
    watch->input = (io_input){.size = watched->size, .read = watched_read};
    watch->watched = watched;
    watch->caller = pthread_self();
    return &watch->input;
}
