/* Gets rid of closed file groups whose history has been cleaned (table/files/closed.h).
 *
 * Other engines take a closing file for a live one, so a query of theirs would fail if it went at once. A clustering
 * that writes nothing therefore *retires* the file groups first, which hides them from later queries. Once that commit
 * is *ripe*, a clean removes the closing files. If it is archived before then, the file groups are merely closed
 * again. */
#pragma once

#include "service/run.h"
#include "table/files/listing.h"

/* Retires what is due in `run->cleaning->partitions_to_retire`, and then empties that list. */
service_fn retire_file_groups;

/* The partitions of a listed view that will have something to retire, once the clean to `horizon` is done. */
parka_status retire_list_partitions(const tbl_view *view, const char *horizon, arena *a, text_list *out,
                                    parka_error *err);

/* The active commit that retired the file group, or NULL. */
const tl_instant *retire_find_commit(const tl_timeline *timeline, const view_file_group *file_group);

/* Whether the instant retired file groups, and queries that began before it have had their time. */
bool retire_is_ripe(const tbl_state *state, const tbl_settings *settings, const tl_instant *instant);

/* Adds to `files` the closing files of a listed view that ripe commits have retired. */
parka_status retire_add_ripe_files(const tbl_view *view, const tbl_settings *settings, arena *a, file_listing *files,
                                   parka_error *err);

/* Whether a commit that retired file groups should stay active. */
parka_status retire_needs_commit(const tbl_state *state, const tbl_settings *settings, const tl_instant *instant,
                                 arena *a, bool *out, parka_error *err);
