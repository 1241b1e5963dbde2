/* The bound on history in bytes. History is what `parka describe` counts: the data files that a query of the latest
 * snapshot does not read. Only a listing gives its size, so between listings the clean mark keeps a count that can err
 * only upwards: the bytes that were there, and those that commits have written since. */
#pragma once

#include "service/retain/clean_mark.h"
#include "table/files/view.h"

/* Whether the history may be over `most_bytes`. It lists nothing, and may move the mark's count forward. */
parka_status bound_may_be_passed(const tbl_state *state, uint64_t most_bytes, clean_mark *mark, arena *a, bool *out,
                                 parka_error *err);

/* `view` is a listing of the whole table, and `files` is what the policy would remove. If that leaves over
 * `most_bytes`, this replaces `files`, and gives the horizon that they go by, which is at most `latest`. Otherwise it
 * gives "". */
parka_status bound_cut_history(const tbl_view *view, uint64_t most_bytes, const char *latest, arena *a,
                               file_listing *files, tl_time *out_horizon, parka_error *err);

/* Starts the mark's count again, from a listing of the whole table less the files that are about to go. */
void bound_count(const tbl_view *view, const file_listing *removed, clean_mark *mark);
