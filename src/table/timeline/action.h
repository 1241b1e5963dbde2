/* What an instant does. Hudi writes the action's name into the instant's file names, and into plans. */
#pragma once

#include "util/cursor.h"

typedef enum {
    ACTION_OTHER, /* A name that we do not know. Only an archived instant can have one. */
    /* These write data files. */
    ACTION_COMMIT,
    ACTION_DELTA_COMMIT,
    ACTION_REPLACE_COMMIT,
    ACTION_COMPACTION,
    ACTION_LOG_COMPACTION,
    ACTION_CLUSTERING,
    /* These write none. */
    ACTION_CLEAN,
    ACTION_ROLLBACK,
    ACTION_SAVEPOINT,
    ACTION_RESTORE,
    ACTION_INDEXING,
    ACTION_SCHEMA_COMMIT,
} tl_action;

tl_action tl_action_parse(span name);
const char *tl_action_name(tl_action action); /* "" for ACTION_OTHER. */

/* Whether instants of this action write data files. */
static inline bool tl_action_writes(tl_action action) { return action >= ACTION_COMMIT && action <= ACTION_CLUSTERING; }

/* Whether it is one of the three actions that a write completes as. */
static inline bool tl_action_is_commit(tl_action action) {
    return action == ACTION_COMMIT || action == ACTION_DELTA_COMMIT || action == ACTION_REPLACE_COMMIT;
}

static inline bool tl_action_undoes(tl_action action) { return action == ACTION_ROLLBACK || action == ACTION_RESTORE; }

/* The action that a pending instant has once it is complete. */
static inline tl_action tl_action_when_completed(tl_action pending) {
    switch (pending) {
    case ACTION_COMPACTION: return ACTION_COMMIT;
    case ACTION_LOG_COMPACTION: return ACTION_DELTA_COMMIT;
    case ACTION_CLUSTERING: return ACTION_REPLACE_COMMIT;
    default: return pending;
    }
}
