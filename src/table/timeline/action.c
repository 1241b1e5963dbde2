#include "table/timeline/action.h"

#include "util/error.h"

static const char *const names[] = {
    [ACTION_OTHER] = "",
    [ACTION_COMMIT] = "commit",
    [ACTION_DELTA_COMMIT] = "deltacommit",
    [ACTION_REPLACE_COMMIT] = "replacecommit",
    [ACTION_COMPACTION] = "compaction",
    [ACTION_LOG_COMPACTION] = "logcompaction",
    [ACTION_CLUSTERING] = "clustering",
    [ACTION_CLEAN] = "clean",
    [ACTION_ROLLBACK] = "rollback",
    [ACTION_SAVEPOINT] = "savepoint",
    [ACTION_RESTORE] = "restore",
    [ACTION_INDEXING] = "indexing",
    [ACTION_SCHEMA_COMMIT] = "schemacommit",
};

tl_action tl_action_parse(span name) {
    for (size_t i = ACTION_OTHER + 1; i < COUNT_OF(names); i++) {
        if (span_is(name, names[i])) return (tl_action)i;
    }
    return ACTION_OTHER;
}

const char *tl_action_name(tl_action action) { return names[action]; }
