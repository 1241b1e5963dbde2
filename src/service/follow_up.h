/* after_commit for work that runs unattended. If the services, the views or the catalog fail, no further commit may
 * come to bring them up to date. So they are tried again after a pause, and count against the job's health meanwhile.
 */
#pragma once

#include "monitor/retry.h"
#include "service/after_commit.h"

/* One for each table. Set the first three members, any of which may be NULL, and zero the rest. */
typedef struct {
    parka_job *job;
    parka_notice_fn *on_notice; /* Hears of each failure. */
    void *user_data;
    tl_time commit; /* The requested time of the latest. */
    backoff pauses;
    int64_t due_ms; /* By clock_steady_ms, if there were failures. */
} follow_up;

/* Runs what follows the write `instant`. The result is the commit's `service_status`. */
parka_status follow_up_commit(follow_up *self, parka_table *table, const char *instant);
/* Tries again if the last try failed and its pause is over. Otherwise it costs nothing, so call it often. */
void follow_up_retry(follow_up *self, parka_table *table);
