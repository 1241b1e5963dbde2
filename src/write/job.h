/* One write, from its input to its commit. Its parts live for different spans, and each points only to those before it:
 *
 *   write_target   the table, its schema, and the transaction; a table service has one too
 *   staged_input   the rows; they survive a retry
 *   write_plan     what one attempt does with them
 *
 * A step takes the first of these that has all that it needs. Only the code that runs the steps takes the whole job. */
#pragma once

#include "write/write_plan.h"

typedef struct write_steps write_steps;

typedef struct {
    write_target target;
    staged_input staged;
    write_plan plan;

    const write_steps *steps;
    struct task_driver *driver; /* Belongs to steps that run as tasks. NULL until they make it. */
} write_job;

/* Checks that parka can write the table. Retains `state`. `out` must not move, and the caller closes it even after a
 * failure. */
parka_status job_open(parka_table *table, tbl_state *state, const write_steps *steps,
                      const parka_write_options *options, write_job *out, parka_error *err);
void job_close(write_job *job); /* Accepts a zeroed one. */

/* Frees the plan and the state of an attempt. The transaction stays, since a streamed write keeps it. */
void job_end_attempt(write_job *job);
