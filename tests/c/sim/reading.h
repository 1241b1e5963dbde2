/* Runs queries on a table of the model's keys, and judges their answers. A wrong one is PARKA_OK with `*wrong` set. */
#pragma once

#include "sim/model.h"

typedef enum { READ_LATEST, READ_AS_OF, READ_AS_REQUESTED, READ_INCREMENTAL, READ_CDC, READ_KINDS } reading_kind;

typedef struct {
    reading_kind kind;
    size_t from, to; /* Versions. READ_LATEST has the latest in `to`, and may give any that lands while it runs. */
} reading;

/* A key that comes twice is PARKA_CORRUPT. */
parka_status reading_snapshot(parka_table *table, const parka_scan_options *options, model_rows *out, parka_error *err);
parka_status reading_judge(parka_table *table, const model *m, reading query, bool *wrong, parka_error *err);
