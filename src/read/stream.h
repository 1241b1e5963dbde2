/* One pass over a plan, in task order, with a bounded number of tasks and batches being made ahead on the pool. */
#pragma once

#include "column/source.h"
#include "read/plan/plan.h"

/* `counts` may be NULL. Freeing the source calls `release`, unless that is NULL, with `owner`, which keeps the plan
 * alive until then; a failure here does not call it. */
parka_status read_stream_open(const read_plan *plan, read_counts *counts, void (*release)(void *owner), void *owner,
                              col_source **out, parka_error *err);

/* Runs the plan, and says in lines for people what was read and skipped. */
parka_status read_explain(const read_plan *plan, buf *out, parka_error *err);
