#include "task/service.h"

#include <assert.h>

#include "service/rewrite/steps.h"
#include "task/driver.h"
#include "util/vec.h"

typedef struct {
    const tbl_state *state;
    const service_work *work;
} service_units;

static slice_list unit_at(const service_work *work, size_t index) {
    return work->bins ? work->bins[index] : (slice_list){1, &work->slices.at[index]};
}

static uint64_t weigh_unit(void *context, size_t index) {
    return service_step_of("", NULL, unit_at(((service_units *)context)->work, index)).bytes;
}

static void pack_unit(void *context, size_t index, buf *out) {
    const service_units *units = context;
    slice_list bin = unit_at(units->work, index);
    wire_put_texts(out, units->work->sort_by);
    buf_put_varint(out, bin.count);
    for (size_t i = 0; i < bin.count; i++) task_pack_slice(units->state, &bin.at[i], out);
}

static const work_kind work_kinds[] = {
    [REWRITE_COMPACT] = WORK_COMPACT, [REWRITE_COMPACT_LOGS] = WORK_COMPACT_LOGS, [REWRITE_CLUSTER] = WORK_CLUSTER};

static parka_status rewrite(const service_run *run, write_target *target, const service_work *work, parka_error *err) {
    work_units units = {service_count_units(work), &(service_units){target->state, work}, weigh_unit, pack_unit};
    for (view_slice *slice = work->slices.at; slice < work->slices.at + work->slices.count; slice++) {
        view_slice uses_compacted_log = *slice;
        view_slice_use_compacted_log(&uses_compacted_log);
        TRY(view_check_slice(&(tbl_view){.state = target->state}, &uses_compacted_log, err));
    }

    task_driver driver = {.executor = run->options.executor, .target = target};
    return driver_run_writers(&driver, work_kinds[work->kind], &units, err);
}

static uint64_t task_bytes(const service_run *run) { return driver_task_bytes(run->options.executor); }

const service_steps dist_service_steps = {.rewrite = rewrite, .task_bytes = task_bytes};

/* Reads a task's units into `out`, whose `bins` are stretches of its `slices`. */
static parka_status unpack_work(opened_task *task, service_work *out, parka_error *err) {
    wire_reader *r = &task->in;
    VEC(view_slice) slices = {.mem = r->a->mem};
    *out = (service_work){.bins = wire_alloc(r, task->num_units, sizeof *out->bins)};

    for (; out->bins && out->num_bins < task->num_units; out->num_bins++) {
        out->sort_by = wire_texts(r);
        out->bins[out->num_bins].count = wire_number_below(r, r->in.size);
        for (size_t i = 0; i < out->bins[out->num_bins].count; i++) {
            view_slice slice;
            task_unpack_slice(r, task->state, &slice);
            VEC_PUSH(&slices, slice);
        }
    }
    TRY(VEC_ADOPT(&slices, r->a, &out->slices.at, &out->slices.count, err));

    for (size_t i = 0, first = 0; i < out->num_bins; first += out->bins[i++].count)
        out->bins[i].at = out->slices.at + first;
    return wire_status(r, err);
}

parka_status dist_service_task(task_worker *w, parka_error *err) {
    service_work work;
    TRY(unpack_work(w->task, &work, err));

    assert(work_is_service(w->task->kind));
    while (work_kinds[work.kind] != w->task->kind) work.kind++;
    work.view = &(tbl_view){.state = w->task->state};
    return service_rewrite(&w->job.target, &work, err);
}
