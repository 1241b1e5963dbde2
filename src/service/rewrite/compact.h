/* Compaction merges a slice's logs into a new base file. Log compaction folds them into one log. */
#pragma once

#include "service/run.h"

/* Whether the default trigger, which goes by the size of the logs, wants the slice compacted. Do not call
 * view_slice_use_compacted_log first. */
bool compact_is_due(const view_slice *slice);

/* Runs the oldest pending compaction that nobody else is running. */
service_fn compact_resume;
service_fn compact_base_files;
service_fn compact_logs;

/* These write the files of work that has been planned. */
parka_status compact_rewrite(write_target *target, const service_work *work, parka_error *err);
parka_status compact_logs_rewrite(write_target *target, const service_work *work, parka_error *err);

/* Compacts slices of the view, or if `locked` is NULL reports as a service_fn does. */
parka_status compact_slices(service_run *run, tbl_state *state, locked_table *locked, const tbl_view *view,
                            slice_list slices, parka_error *err);

/* The live slices that have logs and are in no pending plan, with no compacted log in use. */
parka_status compact_candidates(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *view,
                                slice_list *out, parka_error *err);
/* Under non-blocking concurrency, takes out of the list the slices with a log that has overtaken a pending write. That
 * write's log would belong before it, and could no longer get there once it is compacted. A write of parka's sees that
 * as it commits, so it holds back only slices with fewer than `most_logs`. */
parka_status compact_leave_overtaking(const service_run *run, const tbl_state *state, size_t most_logs,
                                      slice_list *slices, parka_error *err);
/* A CompactionPlan, or NULL when out of memory. */
json_t *compact_plan(const tbl_env *env, slice_list slices);
