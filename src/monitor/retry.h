/* How work that runs unattended waits out a temporary error:
 *
 *   retry_policy retry = {job, proceed, on_notice, user_data};
 *   while ((rc = run(&retry, err)) && parka_error_is_temporary(err) && retry_wait(&retry, PARKA_PART_SOURCE, err)) {}
 *
 * `run` calls retry_succeeded once the work goes forward again. The code that finds a lost connection marks its error
 * with err_mark_temporary, as the stores do. */
#pragma once

#include "util/error.h"

/* Pauses that double from a second to half a minute. Start as {0}, and set it to that after a success. */
typedef struct {
    unsigned failures;
} backoff;

int64_t backoff_next_ms(backoff *pauses);

/* Any of the pointers may be NULL. */
typedef struct {
    parka_job *job;
    bool (*proceed)(void *user_data);
    parka_notice_fn *on_notice;
    void *user_data;
    backoff pauses;
    unsigned failing_parts; /* A bit for each that has failed since the last success. */
} retry_policy;

/* Counts the error, tells the user of it, and pauses. False if the user asked to stop meanwhile. */
bool retry_wait(retry_policy *retry, parka_job_part part, const parka_error *cause);
/* Ends a series of failures, and tells the user if there was one. */
void retry_succeeded(retry_policy *retry);
