#include "write/steps.h"

#include "read/slice/merge.h"
#include "write/apply/plan.h"
#include "write/stage/intake.h"
#include "write/stage/restage.h"
#include "write/tag/mixing.h"
#include "write/tag/tag.h"

static parka_status stage(write_job *job, col_source *source, parka_error *err) {
    /* A table without a key has its rows deleted by the keys that a scan of it gave. */
    bool names_stored_rows = job->staged.options.mode == PARKA_DELETE_KEYS && !target_is_keyed(&job->target) &&
                             col_field_find(source->schema, meta_fields[META_RECORD_KEY].name) != COL_ABSENT;
    return intake_run(&job->staged, source, names_stored_rows, err);
}

static parka_status mix_inputs(write_job *job, parka_error *err) { return mixing_join_inputs(&job->staged, err); }

static parka_status reopen_input(write_job *job, col_source **out, parka_error *err) {
    if (job->staged.scope == KEY_SCOPE_HOME_FIRST) TRY(mix_inputs(job, err)); /* Which restores the rows' order. */
    return restage_open(&job->staged, out, err);
}

typedef struct {
    write_target *target;
    const view_slice *slices;
    atomic_int_least64_t rows;
} row_counter;

static parka_status count_slice(void *self, size_t index, parka_error *err) {
    row_counter *counter = self;
    uint64_t rows;
    TRY(merge_count_rows(&counter->target->reader, &counter->slices[index], &rows, err));
    counter->rows += (int64_t)rows;
    return progress_poll(&counter->target->progress, err);
}

static parka_status count_replaced(write_job *job, const view_slice *slices, size_t count, parka_error *err) {
    row_counter counter = {.target = &job->target, .slices = slices};
    TRY(pool_for(job->target.env->pool, count, count_slice, &counter, err));
    job->target.commit.num_replaced = counter.rows;
    return PARKA_OK;
}

static parka_status tag_one(void *self, size_t index, parka_error *err) {
    write_plan *plan = self;
    TRY(tag_partition(plan, &plan->partitions[index], err));
    progress_step(&plan->target->progress);
    return PARKA_OK;
}

static parka_status tag(write_job *job, parka_error *err) {
    if (job->staged.scope == KEY_SCOPE_TABLE) return tag_table(&job->plan, err);
    return pool_for(job->target.env->pool, job->plan.num_partitions, tag_one, &job->plan, err);
}

static parka_status find_absent(void *context, const absent_search *search, bool *out_found, parka_error *err) {
    (void)context;
    return absent_find(search, out_found, err);
}

static parka_status apply(write_job *job, parka_error *err) { return apply_write_files(&job->plan, err); }

const write_steps write_local_steps = {
    .stage = stage,
    .reopen_input = reopen_input,
    .mix_inputs = mix_inputs,
    .count_replaced = count_replaced,
    .tag = tag,
    .find_absent = find_absent,
    .apply = apply,
};
