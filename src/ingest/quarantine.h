/* Bad records, on their way to a table of their own. They are written to a staged file before the commit that passes
 * over them, and delivered after it. Delivery is an upsert by the record's place and bytes, so it can be repeated. */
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
    size_t num_released; /* Those of the rows that are deletes. */
    int64_t latest_time_us;

    /* For a retry. `divert` sees each record first, and may change it or take it. */
    parka_status (*divert)(void *context, bad_record *bad, bool *out_taken, parka_error *err);
    void *divert_context;
    int64_t fixed_time_us; /* Unless 0, when the records count as having been quarantined. */
} quarantine;

parka_status quarantine_add(quarantine *q, const bad_record *bad, parka_error *err);
/* Has the next delivery delete the record. */
parka_status quarantine_release(quarantine *q, const char *id, parka_error *err);

static inline void quarantine_forget(quarantine *q) {
    col_clear(&q->rows);
    q->num_released = 0;
}

/* `key` is in the store of the good records' table. With no rows, nothing is staged. */
parka_status quarantine_stage(quarantine *q, const char *key, parka_error *err);
/* Moves what is staged, if anything, to the quarantine table, which it may have to create, and which it keeps as
 * private as the table of the good records. */
parka_status quarantine_deliver(quarantine *q, const char *key, parka_error *err);
void quarantine_clear(quarantine *q);

typedef struct {
    bad_record bad;
    const char *id;
    const char *delivered; /* The quarantine's commit that brought it. */
    int64_t time_us;
    const char *fault; /* The caller's. */
} quarantined_record;

/* Appends the source's records to `out`, with their parts in `a`, and counts the others. A missing table has none. */
parka_status quarantine_read(quarantine *q, const char *source, arena *a, buf *out, size_t *out_num_others,
                             parka_error *err);
