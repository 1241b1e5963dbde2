/* What a commit says that it did: its "operationType", one of Hudi's WriteOperationType. */
#pragma once

#include <stdbool.h>

typedef enum {
    OPERATION_NONE, /* The commit records none. */
    OPERATION_INSERT,
    OPERATION_INSERT_OVERWRITE,
    OPERATION_INSERT_OVERWRITE_TABLE,
    OPERATION_BULK_INSERT,
    OPERATION_UPSERT,
    OPERATION_UPSERT_PREPPED,
    OPERATION_DELETE,
    OPERATION_DELETE_PARTITION,
    OPERATION_ALTER_SCHEMA,
    OPERATION_COMPACT,
    OPERATION_LOG_COMPACT,
    OPERATION_CLUSTER,
    OPERATION_OTHER, /* One that parka neither writes nor treats specially. */
} tl_operation;

tl_operation tl_operation_parse(const char *name);
const char *tl_operation_name(tl_operation operation); /* "" for OPERATION_NONE and OPERATION_OTHER. */

static inline bool tl_operation_upserts(tl_operation operation) {
    return operation == OPERATION_UPSERT || operation == OPERATION_UPSERT_PREPPED;
}

static inline bool tl_operation_overwrites(tl_operation operation) {
    return operation == OPERATION_INSERT_OVERWRITE || operation == OPERATION_INSERT_OVERWRITE_TABLE;
}

/* Whether it merges a slice's logs, into a base file or into one log. */
static inline bool tl_operation_compacts(tl_operation operation) {
    return operation == OPERATION_COMPACT || operation == OPERATION_LOG_COMPACT;
}
