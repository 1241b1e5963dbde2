/* Reads all of a table to find damage: first each file by itself, then the merged rows of each partition. */
#pragma once

#include "health/finding.h"
#include "table/context.h"
#include "util/progress.h"

typedef struct {
    uint64_t files, bytes, rows;
} verify_totals;

parka_status verify_table(parka_table *table, const parka_verify_options *options, findings *out, verify_totals *totals,
                          parka_error *err);

/* ---- The steps of verify_table. Their threads share one job. ---- */

typedef struct {
    tbl_state *state;
    read_context context;
    tbl_view view;
    view_slice *live; /* The latest slice of each file group. */
    bool *damaged;    /* For each file group: its latest slice has a finding, and is not read again. */
    arena a;

    pthread_mutex_t lock; /* Guards the findings and their arena. */
    findings *found;
    atomic_uint_least64_t files, bytes;

    progress_meter progress; /* It also counts the rows. */
} verify_job;

parka_status verify_files(void *job, size_t file_group, parka_error *err);
parka_status verify_rows(verify_job *job, parka_error *err);
parka_status verify_constraints(verify_job *job, parka_error *err);
parka_status verify_metadata(verify_job *job, parka_error *err);
parka_status verify_tombstones(verify_job *job, parka_table *table, parka_error *err);

/* Records a finding about one file or folder. Its message is "<path>: <problem>". */
parka_status verify_add_finding(verify_job *job, const char *kind, const char *partition, const char *name,
                                const char *problem, parka_error *err);
