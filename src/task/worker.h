/* The worker's side of a write or a service. A worker opens a job like the driver's, on the table state that its task
 * carries, and so runs the same code as a local write without reading the timeline. */
#pragma once

#include "task/list.h"
#include "task/shuffle.h"
#include "write/job.h"

typedef struct {
    opened_task *task;
    write_job job;                 /* A service's task opens only the target. */
    const col_field *input_schema; /* As the write declared it. */
    col_source *rows;              /* The task's part of the input, or NULL. */
    shuffle_writer shuffle_blocks;
} task_worker;

/* Reads the task's units, does them, and adds to its result. */
typedef parka_status worker_fn(task_worker *worker, parka_error *err);

/* Leaves the result sealed. After a failure, or if the driver no longer waits, none of its files remain. */
parka_status worker_run(opened_task *task, col_source *rows, worker_fn *work, parka_error *err);
