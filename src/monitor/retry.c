#include "monitor/retry.h"

#include "util/clock.h"

enum { FIRST_PAUSE_MS = 1000, LONGEST_PAUSE_MS = 30000, MOST_DOUBLINGS = 16, NAP_MS = 100 };

int64_t backoff_next_ms(backoff *pauses) {
    unsigned doublings = MIN(pauses->failures, (unsigned)MOST_DOUBLINGS);
    pauses->failures++;
    return MIN((int64_t)FIRST_PAUSE_MS << doublings, LONGEST_PAUSE_MS);
}

static bool proceeds(const retry_policy *retry) { return !retry->proceed || retry->proceed(retry->user_data); }

bool retry_wait(retry_policy *retry, parka_job_part part, const parka_error *cause) {
    int64_t pause_ms = backoff_next_ms(&retry->pauses);
    retry->failing_parts |= 1U << part;
    parka_job_failed(retry->job, part);

    parka_error notice;
    err_describe(&notice, PARKA_OK, "trying again in %d s: %s", (int)(pause_ms / 1000), cause->message);
    if (retry->on_notice) retry->on_notice(retry->user_data, notice.message);

    util_clock *clock = clock_system();
    for (int64_t due_ms = clock_steady_ms() + pause_ms; clock_steady_ms() < due_ms;) {
        if (!proceeds(retry)) return false;
        clock->sleep_us(clock, (int64_t)NAP_MS * 1000);
    }
    return true;
}

void retry_succeeded(retry_policy *retry) {
    unsigned failures = retry->pauses.failures;
    if (!failures) return;
    for (parka_job_part part = 0; retry->failing_parts >> part; part++) {
        if (retry->failing_parts >> part & 1) parka_job_succeeded(retry->job, part);
    }
    retry->pauses = (backoff){0};
    retry->failing_parts = 0;

    parka_error notice;
    err_describe(&notice, PARKA_OK, "working again, after %u failure%s", failures, failures == 1 ? "" : "s");
    if (retry->on_notice) retry->on_notice(retry->user_data, notice.message);
}
