/* A service's work, distributed over workers. A unit is the slices that one call of its function rewrites. */
#pragma once

#include "service/run.h"
#include "task/worker.h"

/* Checks the slices, has the executor run the units, and adds their files to the job's transaction. */
parka_status dist_service(write_job *job, const service_work *work, parka_error *err);

/* Reads a task's units into `out`, whose `bins` are stretches of its `slices`. */
parka_status dist_service_unpack(opened_task *task, service_work *out, parka_error *err);
