/* Runs a plan as a stream of batches, in the order of its splits. The thread pool opens splits and reads their parts
 * a bounded distance ahead of the consumer. */
#pragma once

#include "column/source.h"
#include "read/plan/plan.h"

/* `counts` may be NULL. `owner` keeps the plan alive, and freeing the source passes it to `release`, unless that is
 * NULL. If this call fails, `release` is not called. */
parka_status read_stream_open(const read_plan *plan, read_counts *counts, void (*release)(void *owner), void *owner,
                              col_source **out, parka_error *err);

/* Runs the plan, and says in lines for people what was read and skipped. */
parka_status read_explain(const read_plan *plan, buf *out, parka_error *err);
