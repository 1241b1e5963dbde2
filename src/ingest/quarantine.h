/* The quarantine: a Hudi table of its own that keeps an ingest's bad records.
 *
 * Bad records gather in memory. They are written to a staged file before the commit that passes over them, and
 * delivered from there to the quarantine after it. Delivery is an upsert whose key is a hash of the record's position
 * and bytes, so it can be repeated after a crash. */
#pragma once

#include "column/array.h"
#include "table/state.h"
#include "util/vec.h"

typedef struct {
    const char *source, *position, *reason;
    int32_t partition;
    int64_t offset;   /* Negative, and `partition` unused, unless it is from Kafka. */
    span key, record; /* `at` is NULL where there is none. */
} bad_record;

/* Start by setting the first three members. */
typedef struct {
    const tbl_env *env; /* Of the table that the good records go to. */
    const char *uri;
    const parka_open_options *open_options;
    parka_table *table;  /* The quarantine's. NULL until it is needed. */
    col_array rows;      /* The records that have not been staged yet. */
    size_t num_released; /* How many of the rows are deletes, from quarantine_release. */
    int64_t latest_time_us;

    /* Hooks for a retry. `divert` sees each record first, and may change it, or take it so that it is not added. */
    parka_status (*divert)(void *context, bad_record *bad, bool *out_taken, parka_error *err);
    void *divert_context;
    int64_t fixed_time_us; /* Unless 0, the time that records get as `quarantined_at`. */
} quarantine;

parka_status quarantine_add(quarantine *q, const bad_record *bad, parka_error *err);
/* Makes the next delivery delete the record with that id from the quarantine. */
parka_status quarantine_release(quarantine *q, const char *id, parka_error *err);

static inline void quarantine_forget(quarantine *q) {
    col_clear(&q->rows);
    q->num_released = 0;
}

/* Writes the gathered records to the staged file `key`, in the store of the good records' table. With no records it
 * writes nothing. */
parka_status quarantine_stage(quarantine *q, const char *key, parka_error *err);
/* Upserts the staged file `key`, if it exists, into the quarantine, and removes it. Creates the quarantine if need be,
 * and keeps it as private as the table of the good records. */
parka_status quarantine_deliver(quarantine *q, const char *key, parka_error *err);
void quarantine_clear(quarantine *q);

typedef struct {
    bad_record bad;
    const char *id;
    const char *delivered; /* The quarantine's commit that brought it. */
    int64_t time_us;
    const char *fault; /* For the caller: why the record failed again, or NULL. */
} quarantined_record;

typedef VEC(quarantined_record) quarantined_records;

/* Appends the records that came from `source` to `out`, and counts those of other sources. Their texts live in `a`. A
 * missing quarantine has no records. */
parka_status quarantine_read(quarantine *q, const char *source, arena *a, quarantined_records *out,
                             size_t *out_num_others, parka_error *err);
