/* The step that stages a write's rows, as tasks. Each task converts one part of the input, and shuffles its rows by
 * partition and by the hash of the key. */
#include "column/cast/measure.h"
#include "column/names.h"
#include "task/write.h"
#include "write/stage/convert.h"
#include "write/stage/intake.h"
#include "write/tag/buckets.h"

#define SHUFFLE_BLOCKS_PER_TASK 256 /* A part's rows are cut no finer than a task's bytes over this. */

typedef struct {
    staged_input *staged;
    keymap paths; /* Numbered as the staged inputs are. */
} staged_parts;

static uint64_t weigh_part(void *context, size_t part) {
    (void)context;
    (void)part;
    return 0;
}

static void pack_part(void *context, size_t part, buf *out) {
    const staged_input *staged = ((const staged_parts *)context)->staged;
    buf_put_varint(out, part);
    buf_put_varint(out, staged->options.executor->num_parts);
    buf_put_varint(out, driver_task_bytes(staged->options.executor));
}

static parka_status take_part(void *context, size_t part, wire_reader *r, parka_error *err) {
    staged_parts *parts = context;
    (void)part;
    parts->staged->target->progress.rows += wire_number(r);

    for (const char *path; (path = wire_text_or_null(r));) {
        uint32_t number;
        TRY(intake_find_input(parts->staged, &parts->paths, span_of_text(path), &number, err));
        write_input *input = parts->staged->inputs.at[number];
        for (uint64_t left = wire_number(r); left && !r->status; left--) {
            uint64_t fingerprint = wire_number(r);
            VEC_PUSH(&input->partition_values, fingerprint);
        }
        TRY(VEC_STATUS(&input->partition_values, err));
        TRY(shuffle_note(r, &parts->staged->target->a, &input->input, err));
    }
    return PARKA_OK;
}

static parka_status check_declared(col_source *declared, parka_error *err) {
    col_array batch = {0};
    parka_status rc = declared->next(declared, &batch, err);
    if (!rc && batch.length) {
        rc = err_set(err, PARKA_BAD_INPUT,
                     "with an executor the input gives only a schema; the rows are the parts that the executor holds");
    }
    col_clear(&batch);
    return rc;
}

static parka_status stage_parts(write_job *job, parka_error *err) {
    staged_input *staged = &job->staged;
    staged_parts parts = {staged, {.mem = job->target.env->mem}};
    work_units units = {staged->options.executor->num_parts, &parts, weigh_part, pack_part};
    progress_enter_phase(&job->target.progress, "reading", 0);
    parka_status rc = driver_run(job->driver, WORK_STAGE, &units, take_part, err);
    uint32_t number;
    if (!rc && staged->scope == KEY_SCOPE_TABLE) rc = intake_find_input(staged, &parts.paths, (span){0}, &number, err);
    if (!rc && staged->scope == KEY_SCOPE_TABLE) staged->mixed = staged->inputs.at[number];
    keymap_clear(&parts.paths);
    return rc;
}

parka_status dist_intake(write_job *job, col_source *declared, parka_error *err) {
    staged_input *staged = &job->staged;
    stager unused;
    TRY(check_declared(declared, err));
    TRY(stage_bind(staged, declared, false, &unused, err));
    TRY(buckets_check(staged, err));

    TRY(ARENA_NEW(&job->target.a, job->driver, 1, err));
    *job->driver =
        (task_driver){staged->options.executor, &job->target, &job->staged, .input_schema = declared->schema};
    return stage_parts(job, err);
}

parka_status dist_mix_inputs(write_job *job, parka_error *err) {
    staged_input *staged = &job->staged;
    for (size_t i = 0; i < staged->inputs.count; i++) {
        spool_clear(&staged->inputs.at[i]->input);
        VEC_CLEAR(&staged->inputs.at[i]->partition_values);
    }
    VEC_RESET(&staged->inputs);
    job->target.progress.rows = 0;
    staged->scope = KEY_SCOPE_TABLE;

    /* The workers now stage a delete without its partition columns, and the driver has to know that. */
    stager unused;
    staged->may_tag_home_first = false;
    if (staged->options.mode == PARKA_DELETE_KEYS)
        TRY(stage_bind(staged, &(col_source){.schema = job->driver->input_schema}, false, &unused, err));
    return stage_parts(job, err);
}

/* The other parts are taken to be like this one. Where they are not, whoever locates the keys cuts again. */
static uint32_t count_shards(const write_target *target, const spool *rows, uint64_t num_parts, uint64_t task_bytes) {
    if (!target_is_keyed(target)) return 1;
    return dist_shards(rows->bytes, MAX(task_bytes / MAX(num_parts, 1), task_bytes / SHUFFLE_BLOCKS_PER_TASK));
}

static parka_status take_rows(task_worker *worker, parka_error *err) {
    char given[COL_TYPE_TEXT_SIZE], declared[COL_TYPE_TEXT_SIZE];
    col_field *schema = (col_field *)worker->rows->schema;
    TRY(col_bind_names(&worker->job.target.a, worker->input_schema, schema, err));
    if (col_same_type(schema, worker->input_schema)) {
        if (worker->input_schema->inferred) col_mark_inferred(schema);
        return intake_run(&worker->job.staged, worker->rows, false, err);
    }
    return err_set(err, PARKA_SCHEMA_MISMATCH, "it is a %s, where the write declared a %s",
                   col_type_text(worker->rows->schema, given), col_type_text(worker->input_schema, declared));
}

parka_status dist_stage_task(task_worker *worker, parka_error *err) {
    const staged_input *staged = &worker->job.staged;
    wire_reader *r = &worker->task->in;
    buf *result = &worker->task->result;
    size_t part = wire_number(r);
    uint64_t num_parts = wire_number(r), task_bytes = wire_number(r);
    TRY(wire_status(r, err));
    parka_status rc = take_rows(worker, err);
    if (rc) return err_wrap(err, rc, "part %zu", part);

    buf_put_varint(result, staged->target->progress.rows);
    for (size_t i = 0; i < staged->inputs.count; i++) {
        write_input *input = staged->inputs.at[i];
        spool *rows = &input->input;
        wire_put_text(result, input->path);
        buf_put_varint(result, input->partition_values.count);
        for (size_t j = 0; j < input->partition_values.count; j++)
            buf_put_varint(result, input->partition_values.at[j]);
        TRY(shuffle_write_shards(&worker->shuffle_blocks, rows,
                                 count_shards(staged->target, rows, num_parts, task_bytes), result, err));
        spool_clear(rows);
    }
    wire_put_text(result, NULL);
    return PARKA_OK;
}
