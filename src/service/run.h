/* What the table services share: the settings and the report of one call, and the steps from planning to commit.
 *
 * A service first looks for work without the lock. If it finds some, it takes the lock, plans again on a fresh state
 * and requests its instant. It then releases the lock and does the work. */
#pragma once

#include "datafile/target.h"

typedef struct service_steps service_steps;

typedef struct {
    parka_table *table;
    const tbl_env *env;
    parka_service_options options;
    const service_steps *steps;
    tbl_settings settings;
    bool only_due;                   /* Do only what the triggers ask for, rather than all that can be done. */
    bool after_write;                /* It runs inline, and leaves alone the plans that wait for someone else. */
    const text_list *partitions;     /* The only ones in which something may have become due; NULL for all. */
    tbl_state *first_look;           /* A borrowed state that is new enough to look at, or NULL. */
    tl_time cleaned_before;          /* The horizon of its clean, or empty. */
    struct clean_progress *cleaning; /* While it cleans by the policy: see service/retain/clean.h. */
    bool is_erasure;
    buf report; /* JSON objects, separated by commas. */
} service_run;

/* One entry of the report. */
typedef struct {
    const char *service;
    const char *instant; /* NULL in a dry run, and for a step that has none. */
    size_t file_groups, files;
    uint64_t bytes;
    text_list instants, indexes;
} service_step;

parka_status service_report(service_run *run, const service_step *step, parka_error *err);

/* A service, which plans on `state` and sets `*out_has_work`. With `locked`, whose state that is, it also requests
 * its instant and does the work, and may release the lock for that. Without `locked` it changes nothing, but in a
 * dry run it reports its plan. */
typedef parka_status service_fn(service_run *run, tbl_state *state, locked_table *locked, bool *out_has_work,
                                parka_error *err);
/* Looks without the lock, and only if there is work takes it and plans again. */
parka_status service_do(service_run *run, service_fn *service, parka_error *err);

/* A service that holds the lock throughout. `a` is its scratch. */
typedef parka_status locked_fn(service_run *run, locked_table *locked, arena *a, parka_error *err);

/* As target_open_for_service, with the run's table and callback. */
parka_status service_open_target(const service_run *run, tbl_state *state, tl_operation operation, write_target *out,
                                 parka_error *err);

typedef struct {
    size_t count;
    view_slice *at;
} slice_list;

service_step service_step_of(const char *service, const write_target *target, slice_list slices);
/* In a dry run, reports the step that would rewrite the slices. */
parka_status service_report_plan(service_run *run, const char *service, slice_list slices, parka_error *err);

typedef enum { REWRITE_COMPACT, REWRITE_COMPACT_LOGS, REWRITE_CLUSTER } rewrite_kind;

/* What a service rewrites, in units: its bins, or if it has none its slices. */
typedef struct {
    rewrite_kind kind;
    const tbl_view *view; /* The view that the slices come from. */
    slice_list slices;
    slice_list *bins; /* Stretches of `slices`. */
    size_t num_bins;
    text_list sort_by;
} service_work;

static inline size_t service_count_units(const service_work *work) {
    return work->bins ? work->num_bins : work->slices.count;
}

/* Where the units run: on this process's threads (service/rewrite/steps.h), or as tasks in others (task/service.h). */
struct service_steps {
    /* Writes the new files, and adds them to the target's transaction. */
    parka_status (*rewrite)(const service_run *run, write_target *target, const service_work *work, parka_error *err);
    /* About how many bytes one task should read, or UINT64_MAX if there are no tasks. */
    uint64_t (*task_bytes)(const service_run *run);
};

/* Takes the target's requested instant to its commit, and reports `step`. `work` is NULL if there is none. */
parka_status service_execute(service_run *run, write_target *target, const service_step *step, const service_work *work,
                             txn_check_fn *check, void *context, parka_error *err);

/* What a plan says of a slice: its files, by bare name or with `absolute` by path. NULL when out of memory. */
json_t *service_plan_slice(const tbl_env *env, const view_slice *slice, bool absolute);
json_t *service_plan_metrics(slice_list slices);

/* Returns PARKA_CONFLICT if a commit since the target's state replaced one of the slices' file groups or gave it a
 * base file, or with `logs_too` wrote to it at all. */
parka_status service_check_untouched(const write_target *target, const tbl_state *fresh, slice_list slices,
                                     bool logs_too, parka_error *err);
