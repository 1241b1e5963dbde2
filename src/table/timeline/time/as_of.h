/* What a time that the user gave means on a table's timeline.
 *
 * History has one order, that of completion. A commit, given as "<requested>_<completion>", stands for the table as it
 * was when that commit completed: it has every commit that completed earlier, even one that began later. */
#pragma once

#include "table/state.h"
#include "table/timeline/time/instant_time.h"

/* Whether the text is a commit or a checkpoint. Both are points in the order of completion. */
bool as_of_follows_completion(const char *text);

/* As tl_time_parse, but a commit that the table no longer has is PARKA_HISTORY_CLEANED. If only the archive can tell,
 * this sets `*needs_archive`, and the caller asks again with a state that has it. */
parka_status as_of_parse(const tbl_state *state, const char *text, bool by_completion, tl_time *out,
                         bool *needs_archive, parka_error *err);

/* The commit that a savepoint or restore is aimed at: the one that `text` names or was requested at, or else the last
 * that had completed by that time. NULL text is now. `state` has the archive. */
parka_status as_of_find_commit(const tbl_state *state, const char *text, const tl_instant **out, parka_error *err);

/* The table as it stood when the commit completed. */
static inline tl_as_of as_of_commit(const tl_instant *commit) {
    return (tl_as_of){.time = commit->completed, .by_completion = true};
}
