/* The conflict check: whether a write's plan is still right, given what other writers did since it read the table.
 * conflict.c has the rules. */
#pragma once

#include "write/tag/absent.h"
#include "write/write_plan.h"

/* PARKA_CONFLICT if the table is no longer what the rows were staged for. Sets `out_columns_changed` if staging them
 * again would mend that. */
parka_status conflict_check_schema(write_plan *plan, const tbl_state *fresh, bool *out_columns_changed,
                                   parka_error *err);
/* PARKA_CONFLICT if a restore is pending, or a clustering of a file group that the write touches. */
parka_status conflict_check_services(const write_plan *plan, const tbl_state *state, const tbl_pending *pending,
                                     parka_error *err);

/* Marks the small files that another writer, as of the state `now`, has filled or may be filling with its new rows. */
void conflict_mark_contested(write_plan *plan, const tbl_state *now);

/* File groups to which other commits may have added a key that the write found absent. */
typedef struct {
    tl_file_group_ids file_groups; /* They live as long as the attempt. */
    uint64_t work;                 /* About how many keys a comparison reads. */
} key_suspects;

/* PARKA_CONFLICT if the write has to be tagged again because of a commit that `seen` lacks, or a compaction that was
 * planned meanwhile. Otherwise the plan is right, unless conflict_compare_keys finds one of its keys in
 * `out_suspects`. */
parka_status conflict_check_commits(write_plan *plan, const tl_timeline *seen, const tbl_state *fresh,
                                    const tbl_pending *pending, key_suspects *out_suspects, parka_error *err);
/* PARKA_CONFLICT if a suspect now has a key that the write found absent. This reads files, and needs no lock. */
parka_status conflict_compare_keys(const write_plan *plan, absent_finder finder, const tbl_state *fresh,
                                   const key_suspects *suspects, parka_error *err);
