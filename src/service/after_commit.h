/* What follows every change of a table's live files: a write, an ingest's commit, a service, a rollback or a restore.
 *
 * It runs outside the table's lock, and the change stands whatever becomes of it. Work that keeps something else in
 * step with the table belongs here, after the services, which may change the live files again. */
#pragma once

#include "service/rewrite/steps.h"

typedef struct {
    const char *write_instant; /* The requested time of the write, or NULL after a service. */
    const service_steps *steps;
    const parka_executor *executor;
    parka_progress_fn *progress;
    void *progress_data;

    /* Of a service, for the table's Iceberg and Delta views. */
    tl_time horizon; /* The time from which its clean kept the snapshots; empty without one. */
    bool is_erasure;
    bool is_repair;             /* It may have changed live files with no commit. */
    parka_notice_fn *on_notice; /* Without it, a warning waits for the next write. */
    void *notice_data;
} table_change;

/* A write makes services due, and a service makes none. A failure's message says that the write succeeded. */
parka_status after_commit(parka_table *table, const table_change *change, parka_error *err);
