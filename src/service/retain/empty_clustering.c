#include "service/retain/empty_clustering.h"

#include "service/rewrite/cluster.h"
#include "table/files/closed.h"

parka_status empty_clustering_init(const tbl_view *view, arena *a, empty_clustering *out, parka_error *err) {
    *out = (empty_clustering){0};
    TRY(ARENA_NEW(a, out->slices.at, view->count + 1, err));
    TRY(ARENA_NEW(a, out->bins, view->count + 1, err));
    return ARENA_NEW(a, out->ids.at, view->count + 1, err);
}

void empty_clustering_add(empty_clustering *self, const view_file_group *file_group) {
    view_slice *slice = &self->slices.at[self->slices.count++];
    *slice = (view_slice){.group = file_group, .base = view_closing_file(file_group)};
    self->ids.at[self->ids.count++] = (tl_file_group_id){file_group->partition, file_group->file_id};

    if (!self->num_bins || strcmp(slice[-1].group->partition, file_group->partition) != 0)
        self->bins[self->num_bins++].at = slice;
    self->bins[self->num_bins - 1].count++;
}

typedef struct {
    write_target target;
    slice_list slices;
} clustering_job;

static parka_status check_under_lock(void *context, const tbl_state *fresh, parka_error *err) {
    const clustering_job *job = context;
    return service_check_untouched(&job->target, fresh, job->slices, true, err);
}

parka_status empty_clustering_run(service_run *run, tbl_state *state, locked_table *locked, empty_clustering_kind kind,
                                  const empty_clustering *self, parka_error *err) {
    clustering_job job = {.slices = self->slices};
    write_target *target = &job.target;
    json_t *plan = cluster_plan(run, self->bins, self->num_bins);
    parka_status rc = service_open_target(run, state, OPERATION_CLUSTER, target, err);
    *(kind == EMPTY_CLUSTERING_RETIRES ? &target->commit.retired : &target->commit.replaced) = self->ids;
    if (!rc) rc = txn_begin_with(locked, ACTION_CLUSTERING, MODEL_REPLACE_REQUEST, plan, &target->txn, err);
    locked_table_leave(locked);
    json_decref(plan);

    service_step step = service_step_of("cluster", target, self->slices);
    if (!rc) rc = service_execute(run, target, &step, NULL, check_under_lock, &job, err);
    target_close(target);
    return rc;
}
