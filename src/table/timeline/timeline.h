/* The timeline: a table's instants at one moment.
 *
 * An instant is one action on the table, named by the time at which it was requested. It goes from requested to
 * inflight to completed, and each state is a file in the timeline's folder. Here each instant appears once, in the
 * furthest state that it has reached. The oldest instants are moved to the archive, and the rest are the active
 * timeline. */
#pragma once

#include "table/config/features.h"
#include "table/timeline/action.h"
#include "table/timeline/commit.h"

typedef enum { TL_REQUESTED, TL_INFLIGHT, TL_COMPLETED } instant_state;

typedef struct {
    const char *requested;
    const char *completed; /* NULL while pending. Before version 8, see tl_take_noted_completion. */
    tl_action action;      /* As in the file's name: a compaction completes as a "commit". */
    const char *file_name; /* NULL if archived. */
    instant_state state;
    bool being_undone;        /* A pending restore or rollback names it. */
    tl_commit *commit;        /* Of a completed write; else NULL. */
    const char *other_action; /* The name of an ACTION_OTHER; else NULL. */
} tl_instant;

typedef struct {
    size_t count;
    tl_instant *at; /* By requested time. */

    /* Where the active timeline starts, or NULL if there is no commit. A file from an earlier instant that we do not
     * know is taken as committed and archived. */
    const char *first_active;
    bool has_archive; /* The archived instants were loaded too. */
} tl_timeline;

static inline const char *tl_instant_action_name(const tl_instant *instant) {
    return instant->other_action ? instant->other_action : tl_action_name(instant->action);
}
/* The action as files and plans name it: before version 8, a pending clustering is a replacecommit. */
static inline tl_action tl_stored_action(const tbl_config *config, tl_action action) {
    return !tbl_has_clustering_action(config) && action == ACTION_CLUSTERING ? ACTION_REPLACE_COMMIT : action;
}

/* The action of an archived commit that becomes active again. Hudi reads no deltacommit of a copy-on-write table. */
static inline tl_action tl_revived_action(const tbl_config *config, tl_action action) {
    return !config->mor && tl_action_when_completed(action) == ACTION_DELTA_COMMIT ? ACTION_COMMIT : action;
}

bool tl_has_pending(const tl_timeline *timeline, tl_action action);

/* Whether it is a write, in any state, and no service. A pending replacecommit may be either. */
static inline bool tl_changes_rows(const tl_instant *instant) {
    if (instant->commit) return !instant->commit->moves_rows_only;
    return !instant->completed && tl_action_is_commit(instant->action);
}

/* Reads the active timeline, and with `archive` the rest. Commits that `known` (which may be NULL) holds are shared,
 * not read again. The caller clears `out` even after a failure. */
parka_status tl_load(const tbl_env *env, const tbl_config *config, bool archive, const tl_timeline *known, arena *a,
                     tl_timeline *out, parka_error *err);
/* Gives `active` together with the archived instants that were requested at or after `from`, which may be "". It fails
 * with PARKA_CONFLICT if a restore has begun since `active` was read. The caller clears `out` even after a failure. */
parka_status tl_extend(const tbl_env *env, const tbl_config *config, const tl_timeline *active, const char *from,
                       arena *a, tl_timeline *out, parka_error *err);
/* The active instants by their names alone, with no commits and nothing to clear. PARKA_CONFLICT, here and above, if
 * the timeline has moved since `config` was read (layout.h). */
parka_status tl_list(const tbl_env *env, const tbl_config *config, arena *a, tl_timeline *out, parka_error *err);
/* What the name of a file on the timeline says. The action is ACTION_OTHER for a file that is no instant's. */
parka_status tl_parse_name(arena *a, const char *name, tl_instant *out, parka_error *err);
/* Lists a folder until two listings are alike, which then show one moment. A single listing that is made while files
 * appear may show a later one and miss an earlier. */
parka_status tl_list_steadily(const tbl_env *env, const char *folder, arena *a, store_listing *out, parka_error *err);
void tl_clear(tl_timeline *timeline);

/* The write that was requested at that time, in any state, or NULL. */
const tl_instant *tl_find_write(const tl_timeline *timeline, const char *requested);
/* Gives a new reference to the commit that `known` has for that instant, or NULL. `known` may be NULL. */
tl_commit *tl_known_commit(const tl_timeline *known, const char *requested, const char *completed);

/* Fills in the commit of a completed, active write. */
parka_status tl_read_commit(const tbl_env *env, const tbl_config *config, tl_instant *instant, parka_error *err);
/* Before version 8 a commit's completion time is its requested time, unless a later instant completed first. Such a
 * commit of parka's notes a time just after that instant's, so that the order of completion is kept there too. */
static inline void tl_take_noted_completion(tl_instant *instant) {
    const char *noted = instant->commit->completed;
    if (noted && strcmp(noted, instant->requested) > 0) instant->completed = noted;
}
/* The body of one of an active instant's files: `suffix` is ".requested", ".inflight", or NULL for its furthest. */
parka_status tl_read_body(const tbl_env *env, const tbl_config *config, const tl_instant *instant, const char *suffix,
                          json_t **out, parka_error *err);

/* Which commits a query sees: those at or, if `exclusive`, before `time`. A NULL time sees all. */
typedef struct {
    const char *time;
    bool by_completion, exclusive;
} tl_as_of;

#define TL_NOW ((tl_as_of){0})

static inline const char *tl_time_on(const tl_instant *instant, bool by_completion) {
    return by_completion ? instant->completed : instant->requested;
}

static inline bool tl_sees(tl_as_of as_of, const tl_instant *instant) {
    if (!instant->completed || !as_of.time) return instant->completed;
    int order = strcmp(tl_time_on(instant, as_of.by_completion), as_of.time);
    return order < 0 || (order == 0 && !as_of.exclusive);
}

/* Whether what was written at `requested` is committed as far as `as_of` sees. */
bool tl_sees_time(const tl_timeline *timeline, tl_as_of as_of, const char *requested);
/* The last commit that `as_of` sees, by completion, or NULL. */
const tl_instant *tl_latest_write(const tl_timeline *timeline, tl_as_of as_of);
