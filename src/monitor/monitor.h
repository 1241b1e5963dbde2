/* What a monitor knows of its jobs. monitor.c keeps it, and pages.c shows it.
 *
 * Anyone who can reach the server may read it, so it holds names and numbers alone. An error's message may quote a
 * row, and goes only to the log. */
#pragma once

#include <pthread.h>

#include "net/http_server.h"
#include "util/vec.h"

enum { NUM_GAUGES = PARKA_RETAINED_WAL_BYTES + 1, NUM_JOB_PARTS = PARKA_PART_SERVICES + 1, NUM_DURATION_BOUNDS = 9 };

/* The upper bounds of the buckets of commits' durations. */
extern const double duration_bounds_seconds[NUM_DURATION_BOUNDS];

typedef enum {
    COUNT_COMMITS,
    COUNT_RECORDS,
    COUNT_BAD,
    COUNT_LATE,
    COUNT_INSERTS,
    COUNT_UPDATES,
    COUNT_DELETES,
    COUNT_SOURCE_ERRORS, /* These three are in the order of parka_job_part. */
    COUNT_STORAGE_ERRORS,
    COUNT_SERVICES_ERRORS,
    COUNT_FATAL_ERRORS,
    NUM_COUNTS,
} job_count;

typedef struct {
    const char *label; /* As it stands between a sample's braces. */
    uint64_t failed, failing;
} job_expectation;

struct parka_job {
    parka_monitor *monitor;
    const char *labels; /* As they stand between a sample's braces. They are the job's identity. */
    uint64_t counts[NUM_COUNTS];
    uint64_t commits_within[NUM_DURATION_BOUNDS];
    double commit_seconds; /* Of all commits together. */
    int64_t committed_ms;  /* Since 1970; 0 before the first commit. */
    struct {
        bool is_set;
        double value;
    } gauges[NUM_GAUGES];
    struct {
        bool is_failing;
        int64_t since_ms; /* By clock_steady_ms. */
    } parts[NUM_JOB_PARTS];
    VEC(job_expectation) expectations;
    bool is_table, has_stopped;
};

struct parka_monitor {
    http_server *server;  /* Or NULL. */
    pthread_mutex_t lock; /* Guards the members below, and every job. */
    arena a;
    VEC(parka_job *) jobs;
};

/* How long the part that has been failing longest has been, or -1 if none is. The caller has the lock. */
int64_t job_failing_ms(const parka_job *job);
bool job_is_healthy(const parka_job *job);

/* These take the lock. */
void monitor_put_metrics(parka_monitor *monitor, buf *out);
http_page_fn monitor_answer;
