/* The driver's end of a job whose steps run as tasks. It holds what the thread pool's job would, but that its spools
 * only say where their rows are, so conflicts, retries and the commit go as they do for any write. */
#pragma once

#include "task/list.h"
#include "write/job.h"

static inline bool job_has_workers(const write_job *job) { return job->options.executor; }
uint64_t driver_task_bytes(const parka_executor *executor);

/* Reads what a task gave for one of its units. They come in order. */
typedef parka_status unit_result_fn(void *context, size_t unit, wire_reader *r, parka_error *err);

/* Has the executor run the units, which may leave shuffle blocks. */
parka_status driver_run(write_job *job, work_kind kind, const work_units *units, unit_result_fn *take,
                        parka_error *err);
/* The same for units that write the transaction's files. Afterwards those of one run of each task are in it, and those
 * of any other run are gone. */
parka_status driver_run_writers(write_job *job, work_kind kind, const work_units *units, parka_error *err);

/* Removes the shuffle blocks. */
void driver_close(write_job *job);
