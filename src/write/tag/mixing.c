#include "write/tag/mixing.h"

#include "write/stage/intake.h"

static const col_field input_number = {.name = "input", .kind = COL_INT32};
static const col_field origin_row = {
    .name = "", .kind = COL_STRUCT, .num_children = 1, .children = (col_field *)&input_number};

parka_status mixing_note_rows(write_job *job, const uint32_t *inputs, size_t count, parka_error *err) {
    /* No row can displace another in an append, and the rows of a delete are all alike. Tasks stage their rows again.
     */
    bool order_matters = job->options.mode != PARKA_APPEND && job->options.mode != PARKA_DELETE_KEYS;
    if (!job->home_first || !order_matters || job->first_state->is_task_state) return PARKA_OK;

    spool *origins = &job->origins;
    if (!origins->area) *origins = (spool){.area = &job->spill, .schema = &origin_row};
    TRY(spool_open_tail(origins, err));
    buf_put(&origins->tail.children->values, inputs, count * sizeof *inputs);
    TRY(col_commit_rows(origins->tail.children, count, NULL, err));
    TRY(col_commit_rows(&origins->tail, count, NULL, err));
    return spool_settle(origins, err);
}

/* Holds one run of an input at a time, as it was sealed, so that all of them together fit in memory. */
typedef struct {
    col_array run;
    size_t next_run, next_row;
    uint32_t wanted; /* Rows for the step in hand, and then where the next of them lies among that step's rows. */
} input_cursor;

static parka_status take_rows(const spool *from, input_cursor *cursor, size_t count, col_array *out, parka_error *err) {
    while (count) {
        if (!cursor->run.field) {
            TRY(col_init(col_mem(out), from->schema, &cursor->run, err));
            TRY(spool_append_run(from, cursor->next_run++, &cursor->run, err));
            cursor->next_row = 0;
        }
        size_t taken = MIN(count, cursor->run.length - cursor->next_row);
        TRY(col_append_range(out, &cursor->run, cursor->next_row, taken, err));
        cursor->next_row += taken;
        count -= taken;
        if (cursor->next_row == cursor->run.length) col_clear(&cursor->run);
    }
    return PARKA_OK;
}

/* Gathers the next `count` rows input by input, and then puts them back in their order. */
static parka_status interleave_step(write_job *job, input_cursor *cursors, const uint32_t *inputs, size_t count,
                                    parka_error *err) {
    spool *mixed = &job->mixed->input;
    uint32_t *order = NULL;
    col_array gathered;
    parka_status rc;
    TRY(col_init(job->env->mem, mixed->schema, &gathered, err));
    for (size_t i = 0; i < job_count_inputs(job); i++) cursors[i].wanted = 0;
    for (size_t row = 0; row < count; row++) cursors[inputs[row]].wanted++;
    for (size_t i = 0; i < job_count_inputs(job); i++) {
        uint32_t start = (uint32_t)gathered.length;
        TRY_DONE(take_rows(&job_input(job, i)->input, &cursors[i], cursors[i].wanted, &gathered, err));
        cursors[i].wanted = start;
    }

    TRY_DONE(MEM_NEW(job->env->mem, order, count, err));
    for (size_t row = 0; row < count; row++) order[row] = cursors[inputs[row]].wanted++;
    TRY_DONE(spool_open_tail(mixed, err));
    TRY_DONE(col_append_taken(&mixed->tail, &gathered, order, count, err));
    TRY_DONE(spool_settle(mixed, err));
    rc = job_poll(job, err);
done:
    mem_free(order);
    col_clear(&gathered);
    return rc;
}

/* As many of the widest partition's rows as fill a run. */
static size_t rows_per_step(const write_job *job) {
    uint64_t row_bytes = 1;
    for (size_t i = 0; i < job_count_inputs(job); i++) {
        const spool *rows = &job_input(job, i)->input;
        if (rows->rows) row_bytes = MAX(row_bytes, rows->bytes / rows->rows);
    }
    return (size_t)MAX(job->spill.run_bytes / row_bytes, 1);
}

static parka_status interleave(write_job *job, parka_error *err) {
    spool_reader reader = {.from = &job->origins};
    size_t step = rows_per_step(job);
    const col_array *run;
    input_cursor *cursors;
    parka_status rc;
    TRY(spool_seal(&job->origins, err));
    TRY(MEM_NEW(job->env->mem, cursors, job_count_inputs(job), err));
    while (!(rc = spool_next(&reader, &run, err)) && run) {
        const uint32_t *inputs = COL_VALUES(run->children, uint32_t);
        for (size_t first = 0; first < run->length; first += step)
            TRY_DONE(interleave_step(job, cursors, inputs + first, MIN(step, run->length - first), err));
    }
done:
    for (size_t i = 0; i < job_count_inputs(job); i++) col_clear(&cursors[i].run);
    mem_free(cursors);
    spool_reader_clear(&reader);
    return rc;
}

static parka_status append_all(const spool *from, spool *to, parka_error *err) {
    spool_reader reader = {.from = from};
    const col_array *run;
    parka_status rc;
    while (!(rc = spool_next(&reader, &run, err)) && run) {
        TRY_DONE(spool_open_tail(to, err));
        TRY_DONE(col_append_range(&to->tail, run, 0, run->length, err));
        TRY_DONE(spool_settle(to, err));
    }
done:
    spool_reader_clear(&reader);
    return rc;
}

parka_status mixing_join_inputs(write_job *job, parka_error *err) {
    job->home_first = false;
    job->global = true;
    for (size_t i = 0; i < job_count_inputs(job); i++) {
        TRY(spool_seal(&job_input(job, i)->input, err));
        if (!*job_input(job, i)->path) job->mixed = job_input(job, i);
    }
    if (!job->mixed) TRY(intake_add_input(job, (span){0}, &job->mixed, err));
    if (job->streamed) job->mixed->input.schema = &job->key_row;

    bool keeps_order = job->origins.area && !job->streamed;
    if (keeps_order) TRY(interleave(job, err));
    for (size_t i = 0; i < job_count_inputs(job); i++) {
        spool *rows = &job_input(job, i)->input;
        if (job_input(job, i) == job->mixed) continue;
        if (!keeps_order) TRY(append_all(rows, &job->mixed->input, err));
        spool_clear(rows);
    }
    spool_clear(&job->origins);
    return spool_seal(&job->mixed->input, err);
}
