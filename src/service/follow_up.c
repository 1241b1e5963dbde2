#include "service/follow_up.h"

#include <stdio.h>

static parka_status run(follow_up *self, parka_table *table) {
    parka_error failure;
    table_change change = {.write_instant = self->commit.text, .steps = &service_local_steps};
    parka_status rc = after_commit(table, &change, &failure);
    if (!rc) {
        self->pauses = (backoff){0};
        parka_job_succeeded(self->job, PARKA_PART_SERVICES);
        return PARKA_OK;
    }

    self->due_ms = clock_steady_ms() + backoff_next_ms(&self->pauses);
    parka_job_failed(self->job, PARKA_PART_SERVICES);
    if (self->on_notice) self->on_notice(self->user_data, failure.message);
    return rc;
}

parka_status follow_up_commit(follow_up *self, parka_table *table, const char *instant) {
    (void)snprintf(self->commit.text, sizeof self->commit.text, "%s", instant);
    return run(self, table);
}

void follow_up_retry(follow_up *self, parka_table *table) {
    if (self->pauses.failures && clock_steady_ms() >= self->due_ms) (void)run(self, table);
}
