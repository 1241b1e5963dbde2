#include "table/timeline/operation.h"

#include <string.h>

static const char *const names[] = {
    [OPERATION_NONE] = "",
    [OPERATION_INSERT] = "INSERT",
    [OPERATION_INSERT_OVERWRITE] = "INSERT_OVERWRITE",
    [OPERATION_INSERT_OVERWRITE_TABLE] = "INSERT_OVERWRITE_TABLE",
    [OPERATION_BULK_INSERT] = "BULK_INSERT",
    [OPERATION_UPSERT] = "UPSERT",
    [OPERATION_UPSERT_PREPPED] = "UPSERT_PREPPED",
    [OPERATION_DELETE] = "DELETE",
    [OPERATION_DELETE_PARTITION] = "DELETE_PARTITION",
    [OPERATION_ALTER_SCHEMA] = "ALTER_SCHEMA",
    [OPERATION_COMPACT] = "COMPACT",
    [OPERATION_LOG_COMPACT] = "LOG_COMPACT",
    [OPERATION_CLUSTER] = "CLUSTER",
    [OPERATION_OTHER] = "",
};

tl_operation tl_operation_parse(const char *name) {
    for (tl_operation known = OPERATION_NONE; known < OPERATION_OTHER; known++) {
        if (!strcmp(name, names[known])) return known;
    }
    return OPERATION_OTHER;
}

const char *tl_operation_name(tl_operation operation) { return names[operation]; }
