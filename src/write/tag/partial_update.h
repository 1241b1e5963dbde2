/* Partial updates. A key's rows are made into one whole row before they are tagged, so that files hold the same
 * values whoever reads them. */
#pragma once

#include "write/tag/find.h"

static inline bool partial_update_is_needed(const write_job *job) {
    return job->keys.config->partial && job_is_keyed(job) && job->options.mode != PARKA_APPEND &&
           job->options.mode != PARKA_DELETE_KEYS;
}

/* Fills `out`, a spool of staged rows. A row that loses to the stored one takes its place if it fills a gap in it, and
 * is otherwise left out. Holds all of `rows` in memory. */
parka_status partial_update_rows(write_job *job, key_scope scope, const spool *rows, spool *out, parka_error *err);
