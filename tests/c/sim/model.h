/* What a table of a few keys should hold after each commit. It knows nothing of files. */
#pragma once

#include "table/trips.h"

#define MODEL_KEYS 12
#define MODEL_CITIES 3
#define MODEL_MOST_VERSIONS 256

/* No two writes give a row the same fare, so a fare names the write. It is 0 where there is no row. */
typedef struct {
    struct model_row {
        int64_t ts, fare, city, tip;
    } at[MODEL_KEYS];
} model_rows;

/* The ordering value below which a key's rows are late. Rows do not show it, and it may expire, so it is known only
 * between two bounds. Both are 0 where there is none. */
typedef struct {
    int64_t at_least, at_most;
    size_t version; /* That set it. */
} model_tombstone;

typedef struct {
    model_rows rows;
    model_tombstone tombstones[MODEL_KEYS];
    trips_shape shape;
    char requested[PARKA_INSTANT_SIZE], completed[PARKA_INSTANT_SIZE];
    bool is_service;
    bool is_restore; /* No commit: it stands for the moment at which the table went back to an earlier version. */
    bool discarded;  /* By a restore. */
    bool expired;    /* At some time, neither the policy nor the hold kept the cleaner from it. */
    bool tombstones_may_be_gone; /* The same, but a restore does not bring them back. */
    bool saved;                  /* It surely has a savepoint. */
} model_version;

typedef struct {
    model_version versions[MODEL_MOST_VERSIONS]; /* In the order of completion. The first is the empty table. */
    size_t latest;
    size_t retained_commits;
    size_t held;           /* The version from which the hold keeps history, or 0. */
    bool has_key_per_city; /* Else a key is unique in the table. */
    bool is_non_blocking;
} model;

typedef enum {
    MODEL_UPSERT,
    MODEL_APPEND,
    MODEL_OVERWRITE,
    MODEL_OVERWRITE_CITIES,
    MODEL_DELETE,
    MODEL_DROP
} model_verb;

typedef struct {
    model_verb verb;
    trips_shape shape;
    bool is_partial;       /* An upsert that has no tips, and keeps the stored ones. */
    trip rows[MODEL_KEYS]; /* Of distinct keys. A drop takes the first one's city. */
    size_t count;
    int64_t below_fare; /* A delete takes the rows with a lower fare, and a key not above the first row's. */
    size_t began;       /* The latest version when the write was called. */
} model_write;

const char *model_city(int64_t number);
static inline bool model_same(const model_rows *a, const model_rows *b) { return !memcmp(a, b, sizeof *a); }

/* Whether the write may turn the latest version's rows into those of `next`, whose tombstones this then sets. This is
 * snapshot isolation: the write acts on some version since it began, and no key that it changes has changed since. */
bool model_allows(const model *m, const model_write *write, model_version *next);
/* A write adds its own columns, and may bring back those of a version that a restore discarded while it ran. */
bool model_allows_shape(const model *m, const model_write *write, trips_shape found);
/* Whether some version since the write began gives it cause to be refused as bad input. */
bool model_may_refuse(const model *m, const model_write *write);

/* Whether the version is a commit that the table still has. */
static inline bool model_is_live(const model *m, size_t version) {
    return version && !m->versions[version].is_restore && !m->versions[version].discarded;
}
/* Marks what the cleaner may take from now on. Call it after each new version, and each move of the hold. */
void model_expire(model *m);
/* Discards the commits after `target`, and gives the version that the table then has. */
model_version model_restore(model *m, size_t target);
/* Whether the version holds just the commits that were requested no later than its own. */
bool model_clocks_agree(const model *m, size_t version);
