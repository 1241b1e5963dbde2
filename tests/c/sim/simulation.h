/* Writers, services and readers on one table, with faults, kills, power cuts and clock steps, all drawn from one seed
 * and judged by the model. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool ignores_sync;
    bool old_table;      /* Version 6, which has no completion times. */
    bool metadata;       /* The table has a metadata table, with some or all of its indexes. */
    bool secondary;      /* With `metadata`: a secondary index of the fare comes and goes, and queries ask it. */
    bool piles_up_logs;  /* Some seeds do so anyway. */
    bool replaces_often; /* The same. */
    bool alters;         /* The table's type, version and other settings change. */
    bool changes_columns;
    bool partial_upserts;
    bool non_blocking; /* On two buckets, with no write that replaces a file group. */
    bool constrains;   /* A constraint is added and dropped. */
    bool verbose;      /* Prints each operation and storage call. */
} sim_options;

/* What happened, so that tests can see that the seeds reach what they are meant to. */
typedef enum {
    SIM_COMMIT,
    SIM_OVERLAP, /* A write committed after another that landed while it ran. */
    SIM_COMPACTION,
    SIM_LOG_COMPACTION,
    SIM_CLUSTERING,
    SIM_CLEAN,
    SIM_ARCHIVAL,
    SIM_ROLLBACK,
    SIM_SAVEPOINT,
    SIM_RESTORE,
    SIM_RESTORE_OF_OVERLAP, /* The order of requested times would have discarded other commits. */
    SIM_HOLD,
    SIM_SCHEMA_CHANGE,
    SIM_COLUMN_CHANGE,
    SIM_CONSTRAINT,
    SIM_REFUSED_ROW, /* By a constraint. */
    SIM_CACHE_DELETION,
    SIM_KEY_CACHE, /* An actor came upon a file of it. */
    SIM_CACHE_DAMAGE,
    SIM_EARLIER_VIEW, /* A query read one. */
    SIM_CLOSED,       /* File groups were seen whose replacing commit is archived. */
    SIM_RETIREMENT,
    SIM_READ,
    SIM_CLEANED_READ,
    SIM_FAULT,
    SIM_POWER_CUT,
    SIM_CLOCK_STEP,
    SIM_EVICTION, /* A lock whose lease had run out was taken from its holder. */
    SIM_METADATA_COMPACTION,
    SIM_ALTERATION,
    SIM_PARTIAL_LOG,
    SIM_SHARED_FILE_GROUP, /* A commit passed another in one. */
    SIM_INDEXED_READ,      /* A secondary index was read by a query. */
    SIM_EVENTS,
} sim_event;

typedef struct {
    char violation[1400]; /* The first; empty if there was none. */
    uint64_t trace;       /* A hash of every storage call, in order. */
    unsigned long events[SIM_EVENTS];
} sim_report;

sim_report simulate(uint64_t seed, sim_options options);
