/* Splits a query's plan into tasks, and turns each task back into a plan on its worker. */
#pragma once

#include "read/plan/plan.h"
#include "task/list.h"

/* `out` is as for tasks_new. */
parka_status plan_split(const parka_table *table, const read_plan *plan, size_t wanted, parka_tasks **out,
                        parka_error *err);
/* `out` is as for plan_make. */
parka_status plan_of_task(opened_task *task, read_plan *out, parka_error *err);
