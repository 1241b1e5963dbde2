/* Wraps an input so that reading it calls the user's progress callback, which can cancel a long pass over the files.
 * Start as {.progress = meter}, or zeroed to watch nothing. */
#pragma once

#include "util/io.h"
#include "util/progress.h"

typedef struct {
    io_input input;
    progress_meter progress;
    io_input *watched;
} input_watch;

/* Gives an input that reads `watched`, and is valid until the next call. Only this thread's reads report progress. */
io_input *input_watch_lend(input_watch *watch, io_input *watched);
