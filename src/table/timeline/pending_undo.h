/* How readers stay right beside the services that delete files: restore, rollback and clean. */
#pragma once

#include "table/timeline/timeline.h"

bool tl_is_restoring(const tl_timeline *timeline);

/* A restore, or the rollback of a commit, takes effect when its plan appears. Makes the commits that such a pending
 * plan names look inflight, so that the table is never seen half undone. */
parka_status tl_hide_being_undone(const tbl_env *env, const tbl_config *config, tl_timeline *timeline,
                                  parka_error *err);

/* Returns PARKA_CONFLICT if, since `timeline` was read, a service began that may have deleted files of its latest
 * slices; with `at_any_time`, files of any slice. The caller then reads the table again. */
parka_status tl_check_undisturbed(const tbl_env *env, const tbl_config *config, const tl_timeline *timeline,
                                  bool at_any_time, parka_error *err);
