/* Finds the file groups that have partial log blocks. Hudi 1.2 reads such a block in the types that it was written in,
 * and takes its bytes for those of the table's present types. Under schema-on-read it fills the block's missing columns
 * with nulls. So these file groups need a new base file when either comes about. */
#pragma once

#include "table/context.h"
#include "table/files/view.h"

/* Looks at the latest slices, and reads only the headers of their logs. The result lives in `a`, and borrows from
 * `view`. */
parka_status partial_logs_find(const read_context *context, const tbl_view *view, arena *a, tl_file_group_ids *out,
                               parka_error *err);

/* Whether the slices have a partial log of parka's that must not meet column statistics. Such a log has no statistics
 * of its own, and Spark's writes narrow a partition's bounds to those of its files. */
parka_status partial_logs_bar_statistics(const tbl_state *state, const view_slice *slices, size_t count, bool *out,
                                         parka_error *err);
/* The same for the table's latest slices. */
parka_status partial_logs_bar_statistics_now(const tbl_state *state, bool *out, parka_error *err);
