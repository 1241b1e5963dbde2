#include "service/rewrite/steps.h"

#include "service/rewrite/cluster.h"
#include "service/rewrite/compact.h"

parka_status service_rewrite(write_target *target, const service_work *work, parka_error *err) {
    if (work->kind == REWRITE_COMPACT) return compact_rewrite(target, work, err);
    if (work->kind == REWRITE_COMPACT_LOGS) return compact_logs_rewrite(target, work, err);
    return cluster_rewrite(target, work, err);
}

static parka_status rewrite(const service_run *run, write_target *target, const service_work *work, parka_error *err) {
    (void)run;
    return service_rewrite(target, work, err);
}

static uint64_t task_bytes(const service_run *run) {
    (void)run;
    return UINT64_MAX;
}

const service_steps service_local_steps = {.rewrite = rewrite, .task_bytes = task_bytes};
