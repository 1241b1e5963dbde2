/* The driver's side of a write or a service whose steps run as tasks.
 *
 * The driver never sees a row. Workers write rows to scratch files beside the table (task/shuffle.h), and the driver's
 * spools hold only their locations. Otherwise the driver has a job like any other, so conflicts, retries and the commit
 * go as they do for a local write. */
#pragma once

#include "commit/heartbeat.h"
#include "task/list.h"
#include "write/staged_input.h"

/* A heartbeat by which workers know that their driver waits for them. */
typedef struct {
    tl_time name;
    heartbeat *beat;
} driver_lease;

typedef struct task_driver {
    const parka_executor *executor;
    write_target *target;
    const staged_input *staged;    /* NULL in a service. */
    const col_field *input_schema; /* The same. */
    driver_lease scratch;          /* The shuffle blocks last as long as this. */
} task_driver;

uint64_t driver_task_bytes(const parka_executor *executor);

/* Reads what a task gave for one of its units. They come in order. */
typedef parka_status unit_result_fn(void *context, size_t unit, wire_reader *r, parka_error *err);

/* Has the executor run the units, which may leave shuffle blocks. */
parka_status driver_run(task_driver *driver, work_kind kind, const work_units *units, unit_result_fn *take,
                        parka_error *err);
/* Runs units that write the transaction's files. A task may run more than once. Afterwards the transaction has the
 * files of one run of each task, and the files of any other run are gone. */
parka_status driver_run_writers(task_driver *driver, work_kind kind, const work_units *units, parka_error *err);

/* Removes the shuffle blocks. */
void driver_close(task_driver *driver);
