/* Bad records, on their way to a table of their own. They are staged as a draft before the commit that passes over
 * them, and delivered after it. Delivery is an upsert by the record's place and bytes, so it can be repeated. */
#pragma once

#include "column/array.h"
#include "table/state.h"

typedef struct {
    const char *source, *position, *reason;
    int32_t partition;
    int64_t offset;   /* Negative, and `partition` unused, unless it is from Kafka. */
    span key, record; /* `at` is NULL where there is none. */
} bad_record;

/* Start with the first three members. */
typedef struct {
    const tbl_env *env; /* Of the table that the good records go to. */
    const char *uri;
    const parka_open_options *open_options;
    parka_table *table;
    col_array rows;
} quarantine;

parka_status quarantine_add(quarantine *q, const bad_record *bad, parka_error *err);
static inline void quarantine_forget(quarantine *q) { col_clear(&q->rows); }

/* `key` is in the store of the good records' table. With no rows, nothing is staged. */
parka_status quarantine_stage(quarantine *q, const char *key, parka_error *err);
/* Moves what is staged, if anything, to the quarantine table, which it may have to create, and which it keeps as
 * private as the table of the good records. */
parka_status quarantine_deliver(quarantine *q, const char *key, parka_error *err);
void quarantine_clear(quarantine *q);
