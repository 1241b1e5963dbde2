#include "util/progress.h"

#include "util/clock.h"

#define REPORT_EVERY_MS 50 /* As parka.h promises. */

progress_meter progress_start(parka_progress_fn *callback, void *user_data, const char *phase,
                              const char *cancelled_message) {
    return (progress_meter){.callback = callback,
                            .user_data = user_data,
                            .cancelled_message = cancelled_message,
                            .caller = pthread_self(),
                            .phase = phase,
                            .fraction = -1};
}

void progress_enter_phase(progress_meter *meter, const char *phase, size_t steps) {
    meter->phase = phase;
    meter->fraction = -1;
    meter->steps = steps;
    meter->steps_done = 0;
}

static bool may_report(const progress_meter *meter) {
    return meter->callback && !meter->cancelled && pthread_equal(pthread_self(), meter->caller);
}

static void report(progress_meter *meter, int64_t now_ms) {
    parka_progress progress = {meter->phase, meter->rows, meter->fraction};
    size_t done = meter->steps_done;
    if (meter->steps) progress.fraction = done < meter->steps ? (double)done / (double)meter->steps : 1;

    meter->reported_ms = now_ms;
    meter->cancelled = !meter->callback(meter->user_data, &progress);
}

static void report_if_due(progress_meter *meter, int64_t now_ms) {
    if (now_ms - meter->reported_ms >= REPORT_EVERY_MS) report(meter, now_ms);
}

static parka_status status_of(const progress_meter *meter, parka_error *err) {
    return meter->cancelled ? err_set(err, PARKA_CANCELLED, "%s", meter->cancelled_message) : PARKA_OK;
}

parka_status progress_poll(progress_meter *meter, parka_error *err) {
    if (may_report(meter)) report_if_due(meter, clock_steady_ms());
    return status_of(meter, err);
}

parka_status progress_poll_at(progress_meter *meter, int64_t waited_ms, parka_error *err) {
    if (may_report(meter)) report_if_due(meter, waited_ms);
    return status_of(meter, err);
}

parka_status progress_poll_now(progress_meter *meter, parka_error *err) {
    if (may_report(meter)) report(meter, clock_steady_ms());
    return status_of(meter, err);
}
