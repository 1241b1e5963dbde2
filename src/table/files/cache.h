/* The view's cache: the files of every slice as of the start of the active timeline, written at each archival. With
 * it a view needs no listing, so the view's cost does not grow with the history that is kept. If the file is
 * missing, damaged or out of date, the archive gives the same files (table/files/replay.h). Before version 8 a view
 * lists the table all the same, and the cache tells it which files have to be there.
 * table/files/cache_file.h has its format. */
#pragma once

#include "table/files/view.h"

#define VIEW_CACHE_FILE ".hoodie/.aux/parka-view"
#define CLEAN_MARK_FILE ".hoodie/.aux/parka-clean" /* See service/retain/clean_mark.h. */

typedef struct {
    const char *archived_until; /* Every archived commit completed by then. NULL if there is no usable cache. */
    size_t count;
    view_file *files; /* Only `partition`, `name`, `completed`, `size` and `is_compacted_log` are set. */
} view_cache;

/* Loads the cache from its file, or else works it out from the archive, and then it also has superseded files. There
 * is no usable cache if the archive does not reach back to the table's first commit, or another engine made that
 * commit. It has at least the files of the `partitions`, which are sorted, or all if that is NULL. */
parka_status view_cache_load(const tbl_state *state, const text_list *partitions, arena *a, view_cache *out,
                             parka_error *err);
/* Whether view_cache_load has to read the archive, so that storing the file again would pay. */
parka_status view_cache_is_behind(const tbl_state *state, bool *out, parka_error *err);
/* Whether a cache that spares the listing was fetched together with the state. */
bool view_cache_is_at_hand(const tbl_state *state);
/* `view` is of the whole table, and `oldest` the commit that is about to be the first active one. With
 * `keeps_copy` the cache also becomes one of the earlier views. */
parka_status view_cache_store(const tbl_view *view, const tl_instant *oldest, const char *archived_until,
                              bool keeps_copy, parka_error *err);
/* For a restore: removes the cache, the earlier views and the clean mark, durably. */
parka_status view_cache_remove(const tbl_env *env, parka_error *err);

/* Stores an empty cache for a table that is about to get its first commit, with these times. A failure only costs
 * speed. */
void view_cache_begin(const tbl_state *state, const char *requested, const char *completed);

/* Whether a query that goes back no further than `time`, on either clock, can do without the archive. */
parka_status view_cache_reaches(const tbl_state *state, const char *time, bool *out, parka_error *err);
