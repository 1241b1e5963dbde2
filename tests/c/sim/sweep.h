/* Runs one operation again and again on copies of a disk, each time with a fault one step later. */
#pragma once

#include "sim/process.h"

typedef struct sweep_subject {
    const char *name;
    disk disk;
    parka_open_options options;
    parka_status (*run)(const struct sweep_subject *self, parka_table *table, parka_commit *commit);
    const void *argument;
    uint64_t before, after; /* The digests of the snapshot. */
    parka_commit kept;      /* Time travel to this commit must give the same rows throughout. */
    bool without_cdc;
    bool reads_views;              /* They too must show the old rows or the new, whatever happens. */
    bool is_service;               /* So it may be run again whatever came of it, and recovery may finish it. */
    bool goes_on_after_its_commit; /* So it is run again even if the rows are the new ones. */
    /* A service changes how many keys have this part, and after a retry there are as many as with no fault. */
    const char *evidence;
    unsigned thinning; /* For a slow one: tries so many times fewer points outside soak, and of recovery. */
} sweep_subject;

/* Fails each allocation and each storage call. Crashes at each call, and again at each call of the recovery. After
 * each, the table is wholly old or wholly new, nothing has leaked, and a retry works. Clears the subject's disk. */
void sweep(sweep_subject *subject);

/* Makes the table of trips on a new disk, and commits to it `rounds` times after a load. It ends with SWEEP_ROWS. */
void sweep_load(sweep_subject *subject, parka_table_type type, unsigned rounds);
#define SWEEP_OSLO_ROWS                                                                                                \
    {1, 6, "oslo", 11, false}, { 2, 5, "oslo", 20, false }
#define SWEEP_ROME_ROWS {4, 5, "rome", 40, false}
#define SWEEP_ROWS SWEEP_OSLO_ROWS, SWEEP_ROME_ROWS
