/* The steps of a write that touch its rows. They run on this process's threads, or as tasks in other processes
 * (task/write.h). The attempts, the conflict check and the commit are the same for both. */
#pragma once

#include "write/job.h"
#include "write/tag/absent.h"

struct write_steps {
    /* Settles the schemas, and fills the job's staged input. */
    parka_status (*stage)(write_job *job, col_source *source, parka_error *err);
    /* Gives the staged rows as the input of another job, or NULL if the first source can be staged again. */
    parka_status (*reopen_input)(write_job *job, col_source **out, parka_error *err);
    /* Takes the staged input from KEY_SCOPE_HOME_FIRST to KEY_SCOPE_TABLE. */
    parka_status (*mix_inputs)(write_job *job, parka_error *err);

    /* Notes in the commit how many rows the slices have that it replaces. */
    parka_status (*count_replaced)(write_job *job, const view_slice *slices, size_t count, parka_error *err);
    /* Fills in the plan's partitions, whose file groups are listed. */
    parka_status (*tag)(write_job *job, parka_error *err);
    absent_find_fn *find_absent; /* Its context is the job. */
    /* Writes the plan's files, and adds them to the transaction. */
    parka_status (*apply)(write_job *job, parka_error *err);

    void (*close_driver)(struct task_driver *driver); /* NULL if the steps make none. */
};

extern const write_steps write_local_steps;

static inline absent_finder job_absent_finder(write_job *job) { return (absent_finder){job->steps->find_absent, job}; }
