/* Watches a write: draws its progress on a terminal, and turns Ctrl-C into a clean cancellation. */
#pragma once

#include <time.h>

#include "cli.h"

typedef struct {
    struct timespec started;
    uint32_t width; /* 0 draws nothing. */
    unsigned frames;
} progress_bar;

/* From here on, the first SIGINT, SIGTERM or SIGHUP cancels the write, and a second of the kind ends the process.
 * `options` is NULL for a write that reports no progress, which then runs to its end. */
void progress_begin(progress_bar *bar, parka_write_options *options);

/* Clears the bar, and returns the seconds since it began. */
double progress_end(progress_bar *bar);

/* If a signal arrived, says that nothing was committed and ends the process by that signal, as a shell expects. */
void progress_exit_if_signalled(void);
