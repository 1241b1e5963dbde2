#include "write/tag/mixing.h"

#include "write/stage/intake.h"

static const col_field input_number = {.name = "input", .kind = COL_INT32};
static const col_field origin_row = {
    .name = "", .kind = COL_STRUCT, .num_children = 1, .children = (col_field *)&input_number};

parka_status mixing_note_rows(staged_input *staged, const uint32_t *inputs, size_t count, parka_error *err) {
    /* No row can displace another in an append, and the rows of a delete are all alike. Tasks stage their
     * rows again. */
    bool order_matters = staged->options.mode != PARKA_APPEND && staged->options.mode != PARKA_DELETE_KEYS;
    if (staged->scope != KEY_SCOPE_HOME_FIRST || !order_matters || staged->target->first_state->is_task_state)
        return PARKA_OK;

    spool *origins = &staged->origins;
    if (!origins->area) *origins = (spool){.area = &staged->target->spill, .schema = &origin_row};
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
static parka_status interleave_step(const staged_input *staged, input_cursor *cursors, const uint32_t *inputs,
                                    size_t count, parka_error *err) {
    write_target *target = staged->target;
    spool *mixed = &staged->mixed->input;
    uint32_t *order = NULL;
    col_array gathered;
    parka_status rc;

    TRY(col_init(target->env->mem, mixed->schema, &gathered, err));
    for (size_t i = 0; i < staged->inputs.count; i++) cursors[i].wanted = 0;
    for (size_t row = 0; row < count; row++) cursors[inputs[row]].wanted++;
    for (size_t i = 0; i < staged->inputs.count; i++) {
        uint32_t start = (uint32_t)gathered.length;
        TRY_DONE(take_rows(&staged->inputs.at[i]->input, &cursors[i], cursors[i].wanted, &gathered, err));
        cursors[i].wanted = start;
    }

    TRY_DONE(MEM_NEW(target->env->mem, order, count, err));
    for (size_t row = 0; row < count; row++) order[row] = cursors[inputs[row]].wanted++;
    TRY_DONE(spool_open_tail(mixed, err));
    TRY_DONE(col_append_taken(&mixed->tail, &gathered, order, count, err));
    TRY_DONE(spool_settle(mixed, err));
    rc = progress_poll(&target->progress, err);
done:
    mem_free(order);
    col_clear(&gathered);
    return rc;
}

/* As many of the widest partition's rows as fill a run. */
static size_t rows_per_step(const staged_input *staged) {
    uint64_t row_bytes = 1;
    for (size_t i = 0; i < staged->inputs.count; i++) {
        const spool *rows = &staged->inputs.at[i]->input;
        if (rows->rows) row_bytes = MAX(row_bytes, rows->bytes / rows->rows);
    }
    return (size_t)MAX(staged->target->spill.run_bytes / row_bytes, 1);
}

static parka_status interleave(staged_input *staged, parka_error *err) {
    spool_reader reader = {.from = &staged->origins};
    size_t step = rows_per_step(staged);
    const col_array *run;
    input_cursor *cursors;
    parka_status rc;

    TRY(spool_seal(&staged->origins, err));
    TRY(MEM_NEW(staged->target->env->mem, cursors, staged->inputs.count, err));
    while (!(rc = spool_next(&reader, &run, err)) && run) {
        const uint32_t *inputs = COL_VALUES(run->children, uint32_t);
        for (size_t first = 0; first < run->length; first += step)
            TRY_DONE(interleave_step(staged, cursors, inputs + first, MIN(step, run->length - first), err));
    }
done:
    for (size_t i = 0; i < staged->inputs.count; i++) col_clear(&cursors[i].run);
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

parka_status mixing_join_inputs(staged_input *staged, parka_error *err) {
    staged->scope = KEY_SCOPE_TABLE;
    for (size_t i = 0; i < staged->inputs.count; i++) {
        TRY(spool_seal(&staged->inputs.at[i]->input, err));
        if (!*staged->inputs.at[i]->path) staged->mixed = staged->inputs.at[i];
    }
    if (!staged->mixed) TRY(intake_add_input(staged, (span){0}, &staged->mixed, err));
    if (staged->streamed) staged->mixed->input.schema = &staged->key_row;

    bool keeps_order = staged->origins.area && !staged->streamed;
    if (keeps_order) TRY(interleave(staged, err));
    for (size_t i = 0; i < staged->inputs.count; i++) {
        spool *rows = &staged->inputs.at[i]->input;
        if (staged->inputs.at[i] == staged->mixed) continue;
        if (!keeps_order) TRY(append_all(rows, &staged->mixed->input, err));
        spool_clear(rows);
    }
    spool_clear(&staged->origins);
    return spool_seal(&staged->mixed->input, err);
}
