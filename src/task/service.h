/* A service's work, distributed over workers. A unit is the slices that become one file, or one bin of a clustering. */
#pragma once

#include "service/run.h"
#include "task/worker.h"

/* For a run whose options have an executor. */
extern const service_steps dist_service_steps;

worker_fn dist_service_task;
