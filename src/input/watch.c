#include "input/watch.h"

static parka_status watched_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    input_watch *watch = (input_watch *)self;
    TRY(progress_poll(&watch->progress, err));
    return watch->watched->read(watch->watched, offset, into, size, err);
}

io_input *input_watch_lend(input_watch *watch, io_input *watched) {
    if (!watch->progress.callback) return watched;
    watch->input = (io_input){.size = watched->size, .read = watched_read};
    watch->watched = watched;
    watch->progress.caller = pthread_self();
    return &watch->input;
}
