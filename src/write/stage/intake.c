#include "write/stage/intake.h"

#include "column/keys/sortable.h"
#include "table/keygen/partition_path.h"
#include "util/vec.h"
#include "write/stage/aliases.h"
#include "write/stage/bulk_insert.h"
#include "write/stage/convert.h"
#include "write/tag/buckets.h"
#include "write/tag/mixing.h"

#define LEAST_ROWS_FOR_THREADS 1024
#define RUN_HEADROOM 1.03 /* A run's rows may be a little larger than this batch's. */

typedef struct {
    staged_input *staged;
    stager stager;
    keymap paths; /* Numbered as the staged inputs are. */
    bulk_inserter bulk_inserter;
    col_array last_key; /* While the keys rise. */

    /* The batch in hand. `numbers` and `order` are scratch: each has room for its rows, and no count. */
    col_array rows;
    VEC(uint32_t) numbers; /* For each row: first the number of its partition values, then that of its input. */
    VEC(uint32_t) touched; /* The numbers of the inputs that the batch has rows for. */
    VEC(uint32_t) ends;    /* For each input: 0, or where its rows end in `order`. */
    VEC(uint32_t) order;   /* The rows, input by input. */
} intake;

parka_status intake_add_input(staged_input *staged, span path, write_input **out, parka_error *err) {
    write_target *target = staged->target;
    write_input *input;
    TRY(ARENA_NEW(&target->a, input, 1, err));
    input->path = arena_strndup(&target->a, path.size ? (const void *)path.at : "", path.size);
    input->input = (spool){.area = &target->spill, .schema = &staged->row};
    input->partition_values.mem = target->env->mem;
    if (!input->path) return err_memory(err);
    VEC_PUSH(&staged->inputs, input);
    *out = input;
    return VEC_STATUS(&staged->inputs, err);
}

parka_status intake_find_input(staged_input *staged, keymap *paths, span path, uint32_t *out, parka_error *err) {
    col_array one;
    TRY(col_init(staged->target->env->mem, &keymap_strings, &one, err));
    parka_status rc = col_append_value(&one, path, err);
    if (!rc) rc = keymap_add(paths, &one, out, err);
    col_clear(&one);
    write_input *added;
    return rc || *out < staged->inputs.count ? rc : intake_add_input(staged, path, &added, err);
}

static parka_status find_input(intake *in, span path, uint32_t *out, parka_error *err) {
    TRY(intake_find_input(in->staged, &in->paths, path, out, err));
    if (*out == in->ends.count) VEC_PUSH(&in->ends, 0);
    return VEC_STATUS(&in->ends, err);
}

parka_status intake_number_values(const col_array *const *columns, size_t count, uint32_t *numbers, size_t *distinct,
                                  parka_error *err) {
    mem_pool *mem = col_mem(columns[0]);
    static const col_field valid_field = {.name = "valid", .kind = COL_BOOL};
    const col_array *parts[2 * KEYS_MAX_FIELDS];
    const col_field *fields[2 * KEYS_MAX_FIELDS] = {0};
    col_array validity[KEYS_MAX_FIELDS], values;
    keymap map = {.mem = mem};
    size_t num_parts = 0;
    for (size_t i = 0; i < count; i++) {
        validity[i] = (col_array){.field = &valid_field, .length = columns[i]->length, .values = columns[i]->valid};
        if (columns[i]->null_count) parts[num_parts++] = &validity[i];
        parts[num_parts++] = columns[i];
    }

    for (size_t i = 0; i < num_parts; i++) fields[i] = parts[i]->field;
    TRY(col_init(mem, col_sortable_field(fields, num_parts), &values, err));
    bool as_it_is = num_parts == 1 && col_is_bytes(fields[0]);
    parka_status rc = as_it_is ? PARKA_OK : col_append_sortable(&values, parts, num_parts, err);
    if (!rc) rc = keymap_add(&map, as_it_is ? parts[0] : &values, numbers, err);
    *distinct = keymap_count(&map);
    keymap_clear(&map);
    col_clear(&values);
    return rc;
}

/* Only the first row with each set of values has its path formatted. */
static parka_status number_rows(intake *in, const col_array *const *columns, size_t count, parka_error *err) {
    uint32_t *numbers = in->numbers.at, *inputs;
    size_t distinct, known = 0;
    TRY(intake_number_values(columns, count, numbers, &distinct, err));
    TRY(MEM_NEW(in->staged->target->env->mem, inputs, distinct, err));
    buf path = {.mem = in->staged->target->env->mem};
    parka_status rc = PARKA_OK;

    for (size_t row = 0; !rc && known < distinct; row++) {
        if (numbers[row] < known) continue;
        if (!in->stager.by_meta)
            rc = stage_add_context(&in->stager, row,
                                   partition_format(in->staged->target->keys.config, columns, row, &path, err), err);
        if (!rc)
            rc = find_input(in, in->stager.by_meta ? col_bytes_at(columns[0], row) : buf_span(&path), &inputs[known++],
                            err);
        if (!rc) rc = aliases_note_partition(in->staged, in->staged->inputs.at[inputs[known - 1]], &in->rows, row, err);
    }

    for (size_t row = 0; !rc && row < in->rows.length; row++) numbers[row] = inputs[numbers[row]];
    buf_clear(&path);
    mem_free(inputs);
    return rc;
}

/* A counting sort, which keeps each partition's rows in their order. */
static parka_status sort_rows(intake *in, parka_error *err) {
    const uint32_t *numbers = in->numbers.at;
    uint32_t *ends = in->ends.at, *order = in->order.at, start = 0;
    for (size_t row = 0; row < in->rows.length; row++) {
        if (!ends[numbers[row]]++) VEC_PUSH(&in->touched, numbers[row]);
    }
    TRY(VEC_STATUS(&in->touched, err));

    for (size_t i = 0; i < in->touched.count; i++) {
        uint32_t *end = &ends[in->touched.at[i]], count = *end;
        *end = start;
        start += count;
    }
    for (size_t row = 0; row < in->rows.length; row++) order[ends[numbers[row]]++] = (uint32_t)row;
    return PARKA_OK;
}

static parka_status route_together(intake *in, parka_error *err) {
    uint32_t only;
    TRY(find_input(in, (span){0}, &only, err));
    VEC_PUSH(&in->touched, only);
    return VEC_STATUS(&in->touched, err);
}

/* Works out which input each row of the batch goes to. */
static parka_status route(intake *in, parka_error *err) {
    const text_list *fields = &in->staged->target->keys.config->partition_fields;
    const col_array *columns[KEYS_MAX_FIELDS];
    size_t count = in->staged->names_no_partition || in->staged->partial.lacks_partition ? 0 : fields->count;
    VEC_RESET(&in->touched);
    if (!count) return route_together(in, err);

    if (in->stager.by_meta) count = 1;
    for (size_t i = 0; i < count; i++) {
        const char *name = in->stager.by_meta ? meta_fields[META_PARTITION].name : fields->at[i];
        columns[i] = col_at_path(&in->rows, name);
        if (!columns[i] || col_is_nested(columns[i]->field))
            return err_set(err, PARKA_UNSUPPORTED, "the partition field '%s' is not a plain column", name);
    }

    if (!VEC_RESERVE(&in->numbers, in->rows.length) || !VEC_RESERVE(&in->order, in->rows.length))
        return err_memory(err);
    TRY(number_rows(in, columns, count, err));
    bool order_matters = in->staged->scope == KEY_SCOPE_TABLE && in->staged->options.mode != PARKA_APPEND;
    return order_matters ? route_together(in, err) : sort_rows(in, err);
}

/* A partition that has filled one run will likely fill the next, which then need not grow by copying. */
static void reserve_run(const write_target *target, const col_array *rows, size_t column, size_t first_rows,
                        col_array *to) {
    const col_array *from = &rows->children[column];
    double run_rows =
        MIN(SPOOL_RUN_ROWS, (double)target->spill.run_bytes * (double)rows->length / (double)col_size_bytes(rows));
    double scale = RUN_HEADROOM * (run_rows + (double)first_rows) / (double)rows->length;
    if (from->values.size) buf_reserve(&to->values, (size_t)(scale * (double)from->values.size));
    if (from->offsets.size) buf_reserve(&to->offsets, (size_t)(scale * (double)from->offsets.size));
}

static parka_status scatter_column(void *self, size_t column, parka_error *err) {
    const intake *in = self;
    const uint32_t *touched = in->touched.at, *ends = in->ends.at;
    const col_array *from = &in->rows.children[column];
    size_t count = in->touched.count;
    for (size_t i = 0; i < count; i++) {
        write_input *input = in->staged->inputs.at[touched[i]];
        col_array *to = &input->input.tail.children[column];
        uint32_t start = i ? ends[touched[i - 1]] : 0;
        if (!to->length && input->stream)
            reserve_run(in->staged->target, &in->rows, column, count == 1 ? from->length : ends[touched[i]] - start,
                        to);
        TRY(count == 1 ? col_append_range(to, from, 0, from->length, err)
                       : col_append_taken(to, from, in->order.at + start, ends[touched[i]] - start, err));
    }
    return PARKA_OK;
}

/* Keys that only rise cannot repeat, which spares a sorted load the comparison of its partitions. */
static parka_status note_key_order(intake *in, parka_error *err) {
    staged_input *staged = in->staged;
    col_array keys = {0};
    if (!staged->keys_rise) return PARKA_OK;
    parka_status rc = keys_of_batch(&staged->target->keys, &in->rows, &keys, err);
    if (rc) goto done;

    bool rising = !in->last_key.length || col_sortable_less(&in->last_key, 0, &keys, 0);
    for (size_t row = 1; row < keys.length; row++) rising &= col_sortable_less(&keys, row - 1, &keys, row);
    staged->keys_rise = rising;

    col_clear(&in->last_key);
    TRY_DONE(col_init(staged->target->env->mem, keys.field, &in->last_key, err));
    rc = col_append_range(&in->last_key, &keys, keys.length - 1, 1, err);
done:
    col_clear(&keys);
    return rc;
}

/* Whether more batches are likely to join this one in a run. It is then copied once, to where they all have room. */
static bool would_be_outgrown(const write_input *input, const col_array *rows) {
    return input->stream && !spool_tail_is_full(&(spool){.area = input->input.area, .tail = *rows});
}

/* Appends the batch's rows to the inputs that route chose. */
static parka_status scatter(intake *in, parka_error *err) {
    staged_input *staged = in->staged;
    TRY(note_key_order(in, err));
    TRY(mixing_note_rows(staged, in->numbers.at, in->rows.length, err));

    const uint32_t *touched = in->touched.at;
    size_t count = in->touched.count;
    write_input *first = staged->inputs.at[touched[0]];
    if (count == 1 && !first->input.tail.field && !would_be_outgrown(first, &in->rows)) {
        first->input.tail = col_move(&in->rows);
    } else {
        for (size_t i = 0; i < count; i++) TRY(spool_open_tail(&staged->inputs.at[touched[i]]->input, err));
        TRY(pool_for(in->rows.length < LEAST_ROWS_FOR_THREADS ? NULL : staged->target->env->pool, in->rows.num_children,
                     scatter_column, in, err));
    }

    for (size_t i = 0; i < count; i++) {
        write_input *input = staged->inputs.at[touched[i]];
        input->input.tail.length = input->input.tail.children[0].length;
        in->ends.at[touched[i]] = 0;
        TRY(bulk_insert_offer(&in->bulk_inserter, input, err));
        TRY(spool_settle(&input->input, err));
    }
    return PARKA_OK;
}

static parka_status take_rows(intake *in, col_array *batch, parka_error *err) {
    TRY(stage_convert(&in->stager, batch, &in->rows, err));
    return route(in, err);
}

/* Halves a range that fails until each fault has a row to itself. Staging takes its batch apart, so it gets a copy. */
static parka_status drop_bad_rows(intake *in, const col_array *batch, size_t first, size_t count, parka_error *err) {
    bad_record_sink *bad_records = in->staged->bad_records;
    col_array part;
    parka_error fault;
    TRY(col_init(col_mem(batch), batch->field, &part, err));
    parka_status rc = col_append_range(&part, batch, first, count, &fault);
    if (!rc) rc = take_rows(in, &part, &fault);

    bool has_bad_row = rc == PARKA_BAD_INPUT;
    rc = rc ? err_set(err, rc, "%s", fault.message) : scatter(in, err);
    col_clear(&part);
    col_clear(&in->rows);
    if (!has_bad_row) return rc;
    if (count == 1) return bad_records->reject(bad_records, batch, first, fault.message, err);
    TRY(drop_bad_rows(in, batch, first, count / 2, err));
    return drop_bad_rows(in, batch, first + count / 2, count - count / 2, err);
}

static parka_status take_batch(intake *in, col_source *source, bool *more, parka_error *err) {
    col_array batch = {0};
    parka_status rc;
    TRY_DONE(source->next(source, &batch, err));
    if (!(*more = batch.length > 0)) goto done;

    if (in->staged->bad_records) {
        TRY_DONE(drop_bad_rows(in, &batch, 0, batch.length, err));
    } else {
        TRY_DONE(take_rows(in, &batch, err));
        TRY_DONE(scatter(in, err));
    }
    in->staged->target->progress.rows += batch.length;
    if (source->fraction) in->staged->target->progress.fraction = source->fraction(source);
    rc = progress_poll(&in->staged->target->progress, err);
done:
    col_clear(&batch);
    col_clear(&in->rows);
    return rc;
}

/* Once anything has spilled, everything does, which frees the budget for the steps that follow. */
static parka_status seal_inputs(const staged_input *staged, parka_error *err) {
    bool spills = staged->target->spill.fd >= 0;
    for (size_t i = 0; i < staged->inputs.count; i++)
        TRY((spills ? spool_spill : spool_seal)(&staged->inputs.at[i]->input, err));
    return PARKA_OK;
}

parka_status intake_run(staged_input *staged, col_source *source, bool by_meta, parka_error *err) {
    write_target *target = staged->target;
    mem_pool *mem = target->env->mem;
    intake in = {.staged = staged,
                 .paths.mem = mem,
                 .bulk_inserter.staged = staged,
                 .numbers.mem = mem,
                 .touched.mem = mem,
                 .ends.mem = mem,
                 .order.mem = mem};
    progress_enter_phase(&target->progress, "reading", 0);

    parka_status rc = stage_bind(staged, source, by_meta, &in.stager, err);
    staged->keys_rise = staged->scope == KEY_SCOPE_HOME_FIRST && target->keys.source == KEYS_FROM_COLUMN &&
                        !target->first_state->is_task_state;
    if (!rc) rc = buckets_check(staged, err);

    for (bool more = true; !rc && more;) rc = take_batch(&in, source, &more, err);
    if (!rc) rc = bulk_insert_finish(&in.bulk_inserter, err);
    if (!rc && staged->scope == KEY_SCOPE_TABLE) rc = mixing_join_inputs(staged, err);
    if (!rc) rc = seal_inputs(staged, err);

    keymap_clear(&in.paths);
    col_clear(&in.last_key);
    VEC_CLEAR(&in.numbers);
    VEC_CLEAR(&in.touched);
    VEC_CLEAR(&in.ends);
    VEC_CLEAR(&in.order);
    return rc;
}
