#include "progress.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLEAR_TO_END "\033[K"

enum { BAR_CELLS = 24, PULSE_CELLS = 4, GRACE_SECONDS = 1, NAP_MS = 100 };

/* Atomic because a handler may run on any of the library's threads. */
static atomic_int caught_signal;
static atomic_bool under_way;

void progress_exit_if_signalled(const char *message) {
    if (!caught_signal) return;
    (void)!write(STDERR_FILENO, message, strlen(message));
    raise(caught_signal);
}

static void note_signal(int number) {
    caught_signal = number;
    alarm(GRACE_SECONDS);
}

/* A write that has still not reported is waiting for its input or finding its types, and has nothing to undo. */
static void end_grace(int number) {
    (void)number;
    if (!under_way) progress_exit_if_signalled(WRITE_CANCELLED);
}

static void catch_signal(int number, void (*handler)(int)) {
    struct sigaction before, action = {.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    /* A signal that is ignored, as under nohup, stays so. */
    if (!sigaction(number, NULL, &before) && before.sa_handler != SIG_IGN) sigaction(number, &action, NULL);
}

static double seconds_since(const struct timespec *start) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)(now.tv_sec - start->tv_sec) + (double)(now.tv_nsec - start->tv_nsec) / 1e9;
}

static void draw(progress_bar *bar, const parka_progress *progress) {
    char cells[BAR_CELLS + 1] = "", percent[16] = "", line[128];
    memset(cells, '.', BAR_CELLS);
    if (progress->fraction < 0) {
        memset(cells + bar->frames % (BAR_CELLS - PULSE_CELLS + 1), '#', PULSE_CELLS);
    } else {
        double fraction = progress->fraction < 1 ? progress->fraction : 1;
        memset(cells, '#', (size_t)(fraction * BAR_CELLS));
        snprintf(percent, sizeof percent, "%d%%", (int)(fraction * 100));
    }
    snprintf(line, sizeof line, "%-10s [%s] %4s  %s rows  %.1f s", progress->phase, cells, percent,
             format_count((int64_t)progress->rows).text, seconds_since(&bar->started));
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s" CLEAR_TO_END, (int)bar->width - 1, line);
    bar->frames++;
}

bool progress_report(void *user_data, const parka_progress *progress) {
    progress_bar *bar = user_data;
    under_way = true;
    if (bar->width) draw(bar, progress);
    return !caught_signal;
}

void progress_begin(progress_bar *bar, bool awaits_input) {
    const char *terminal = getenv("TERM");
    *bar = (progress_bar){.width = terminal && !strcmp(terminal, "dumb") ? 0 : terminal_width(stderr)};
    clock_gettime(CLOCK_MONOTONIC, &bar->started);
    under_way = !awaits_input;
    catch_signal(SIGALRM, end_grace);
    catch_signal(SIGINT, note_signal);
    catch_signal(SIGTERM, note_signal);
    catch_signal(SIGHUP, note_signal);
}

/* In naps, since the signal may wake another thread than this one. */
bool progress_wait(const progress_bar *bar, int64_t interval_ms) {
    for (;;) {
        int64_t left_ms = interval_ms - (int64_t)(seconds_since(&bar->started) * 1e3);
        if (caught_signal || left_ms <= 0) return !caught_signal;
        usleep((useconds_t)(left_ms < NAP_MS ? left_ms : NAP_MS) * 1000);
    }
}

double progress_end(progress_bar *bar) {
    if (bar->frames) fputs("\r" CLEAR_TO_END, stderr);
    return seconds_since(&bar->started);
}

void progress_warn(void *user_data, const char *message) {
    (void)progress_end(user_data);
    fprintf(stderr, "parka: warning: %s\n", message);
}
