/* Runs queries on a table of the model's keys, and judges their answers. A wrong one is PARKA_OK with `*wrong` set. */
#pragma once

#include "sim/model.h"

typedef enum {
    READ_LATEST,
    READ_AT_COMMIT,
    READ_AS_REQUESTED,
    READ_AS_COMPLETED,
    READ_INCREMENTAL,
    READ_CDC,
    READ_KINDS,
} reading_kind;

#define READING_EVERY_KEY "id IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)"
_Static_assert(MODEL_KEYS == 12, "the filter names each key");

typedef struct {
    reading_kind kind;
    size_t from, to; /* Versions. READ_LATEST has the latest in `to`, and may give any that lands while it runs. */
    bool by_keys;    /* A snapshot is read as a lookup of every key, */
    bool by_fares;   /* or with a filter that names every fare. */
} reading;

typedef struct {
    model_rows rows;
    bool has_rows;
    trips_shape shape; /* Only rows show it. */
} snapshot;

typedef struct {
    char text[2 * PARKA_INSTANT_SIZE];
} commit_text;

/* As a program gives a commit for a time. */
commit_text reading_name_commit(const model_version *version);

#define READING_MOST_FARE (4 * MODEL_MOST_VERSIONS)

typedef struct {
    char text[8 * READING_MOST_FARE];
} fare_filter;

/* A filter that names each fare up to `last`. */
const char *reading_every_fare(int64_t last, fare_filter *out);

/* A key that comes twice is PARKA_CORRUPT. */
parka_status reading_snapshot(parka_table *table, const parka_scan_options *options, snapshot *out, parka_error *err);
bool reading_matches(const snapshot *found, const model_version *version);
parka_status reading_judge(parka_table *table, const model *m, reading query, bool *wrong, parka_error *err);
