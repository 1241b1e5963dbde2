/* Watches a write or a service: draws its progress on a terminal, and turns Ctrl-C into a clean cancellation. */
#pragma once

#include <time.h>

#include "cli.h"

typedef struct {
    struct timespec started;
    uint32_t width; /* 0 draws nothing. */
    unsigned frames;
} progress_bar;

/* From here on, the first SIGINT, SIGTERM or SIGHUP cancels the work, and a second of the kind ends the process.
 * A write that `awaits_input` has nothing to undo before its first report, so until then the first ends it too. */
void progress_begin(progress_bar *bar, bool awaits_input);
parka_progress_fn progress_report; /* Its data is the bar. */
parka_notice_fn progress_warn;     /* Likewise. It clears the bar, and prints a warning. */

/* Clears the bar, and returns the seconds since it began. */
double progress_end(progress_bar *bar);

/* Sleeps until `interval_ms` after the bar began. False if a signal has arrived. */
bool progress_wait(const progress_bar *bar, int64_t interval_ms);

#define WRITE_CANCELLED "parka: cancelled; nothing was committed\n"

/* If a signal arrived, prints the message and ends the process by that signal, as a shell expects. */
void progress_exit_if_signalled(const char *message);
