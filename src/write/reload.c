#include "write/reload.h"

#include "read/slice/reader.h"
#include "write/attempt.h"
#include "write/stage/intake.h"
#include "write/steps.h"

typedef struct {
    col_source base;
    const reload_plan *plan;
    read_context context;
    read_selection selection; /* The user's columns. */
    slice_reader reader;
    bool is_open;
    size_t next_slice, next_part;
} slice_source;

static void close_slice(slice_source *source) {
    if (source->is_open) slice_close(&source->reader);
    source->is_open = false;
}

static parka_status take_part(slice_source *source, col_array *batch, parka_error *err) {
    const col_set *columns = &source->selection.columns;
    col_array rows;
    parka_status rc = slice_read_part(&source->reader, source->next_part++, &rows, err);
    for (size_t i = 0; !rc && rows.length && i < columns->count; i++)
        rc = col_append_range(&batch->children[i], &rows.children[columns->at[i]], 0, rows.length, err);
    if (!rc && rows.length) rc = col_commit_rows(batch, rows.length, NULL, err);
    col_clear(&rows);
    return rc;
}

static parka_status next_rows(col_source *self, col_array *batch, parka_error *err) {
    slice_source *source = (slice_source *)self;
    TRY(col_init(source->context.env->mem, self->schema, batch, err));
    while (!batch->length) {
        if (source->is_open && source->next_part < source->reader.num_parts) {
            TRY(take_part(source, batch, err));
            continue;
        }

        close_slice(source);
        if (source->next_slice == source->plan->num_slices) break;
        const view_slice *slice = &source->plan->slices[source->next_slice++];
        source->is_open = true;
        source->next_part = 0;
        TRY(slice_open(&source->context, slice, &source->selection, NULL, &source->reader, err));
    }
    return PARKA_OK;
}

static parka_status take_rows(staged_input *staged, const reload_plan *plan, parka_error *err) {
    write_target *target = staged->target;
    const tbl_schema *schema = &target->table_schema;
    slice_source source = {{.schema = &schema->user, .next = next_rows},
                           plan,
                           {target->env, target->first_state, schema, &target->keys, .counts = NULL},
                           .is_open = false};
    TRY(col_set_init(&target->a, schema->user.num_children, &source.selection.columns, err));
    for (size_t i = META_COUNT; i < schema->stored.num_children; i++) col_set_add(&source.selection.columns, i);

    parka_status rc = intake_run(staged, &source.base, false, err);
    close_slice(&source);
    return rc;
}

/* Refuses rows whose values lead to a partition outside the plan, as when another engine placed them differently.
 * Writing them would overwrite a partition that we did not read. */
static parka_status check_rows_stay(const staged_input *staged, text_list partitions, parka_error *err) {
    for (size_t i = 0; i < staged->inputs.count; i++) {
        const write_input *input = staged->inputs.at[i];
        if (input == staged->mixed ||
            bsearch(&input->path, partitions.at, partitions.count, sizeof(char *), text_order))
            continue;
        return err_set(err, PARKA_UNSUPPORTED, "rows whose values lead to the partition '%s' lie in another one",
                       input->path);
    }
    return PARKA_OK;
}

parka_status reload_partitions(parka_table *table, tbl_state *state, const parka_service_options *call,
                               const reload_plan *plan, parka_commit *out, parka_error *err) {
    parka_write_options options = {.mode = PARKA_OVERWRITE_PARTITIONS,
                                   .progress = call->progress,
                                   .progress_data = call->progress_data,
                                   .partitions = plan->partitions.at,
                                   .num_partitions = plan->partitions.count};
    write_job job;
    attempt_outcome outcome;
    parka_status rc;

    TRY_DONE(job_open(table, state, &write_local_steps, &options, &job, err));
    job.staged.reloads = true;
    job.target.settings.passes_over_future = plan->passes_over_future;
    job.target.settings.metadata_partitions = 0; /* No index can be built until the repair is done. */

    TRY_DONE(take_rows(&job.staged, plan, err));
    TRY_DONE(check_rows_stay(&job.staged, plan->partitions, err));
    rc = attempt_once(&job, NULL, &outcome, out, err);
done:
    job_close(&job);
    return rc;
}
