#include "write/job.h"

#include "index/uniqueness.h"
#include "write/read_set.h"
#include "write/steps.h"

parka_status job_open(parka_table *table, tbl_state *state, const write_steps *steps,
                      const parka_write_options *options, write_job *out, parka_error *err) {
    write_target *target = &out->target;
    staged_input *staged = &out->staged;
    *out = (write_job){.staged = {.target = target, .options = *options, .inputs.mem = table->env.mem},
                       .plan = {.target = target, .staged = staged, .a.mem = table->env.mem},
                       .steps = steps};

    checkpoint_store_update checkpoints = staged_checkpoints(staged);
    TRY(target_open(table, state, options->progress, options->progress_data, target, err));
    TRY(checkpoint_store_check(table, state, &checkpoints, err));
    TRY(read_set_check(options->unchanged_since, state, err));
    TRY(target_load(target, err));

    const tbl_index *index = &target->settings.index;
    staged->keys_are_unique = index->global && uniqueness_of(state) == UNIQUENESS_PROVEN;
    staged->may_tag_home_first = index->kind == INDEX_PROBE && staged_may_stop_at_home(staged);
    return PARKA_OK;
}

void job_end_attempt(write_job *job) {
    write_plan_clear(&job->plan);
    target_release_state(&job->target);
}

void job_close(write_job *job) {
    staged_input_clear(&job->staged);
    target_end_txn(&job->target);
    if (job->driver) job->steps->close_driver(job->driver);
    write_plan_clear(&job->plan);
    target_close(&job->target);
}
