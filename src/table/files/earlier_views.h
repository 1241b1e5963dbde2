/* Earlier views: copies of the view's cache from earlier archivals. A query that reaches behind the active timeline
 * starts from the latest copy that is old enough, and reads only the instants that were archived after it.
 *
 * A copy is named <number>_<last archived completion time>. The numbers count up, and a new copy takes the place of
 * the one whose number has as many trailing zero bits. So there is one copy for each doubling of age, and a query reads
 * at most about four times the commits that it goes back. The copies are caches, and safe to delete. */
#pragma once

#include "table/state.h"

#define EARLIER_VIEWS_FOLDER ".hoodie/.aux/parka-earlier-views"

/* The caller holds the lock. */
parka_status earlier_views_add(const tbl_env *env, const char *archived_until, span cache, arena *a, parka_error *err);

/* Gives `state` with enough of the archive that view_cache_reaches holds for `time`, or NULL if no copy allows that. */
parka_status earlier_views_reach(const tbl_state *state, const char *time, tbl_state **out, parka_error *err);
