/* Lets the caller see, and cancel, a long pass over input files. Start as {.progress}, or zeroed to watch nothing. */
#pragma once

#include "util/io.h"
#include "util/progress.h"

typedef struct {
    io_input input;
    progress_meter progress;
    io_input *watched;
} input_watch;

/* Lends an input that reads `watched` until the next call, and reports progress from this thread's reads. */
io_input *input_watch_lend(input_watch *watch, io_input *watched);
