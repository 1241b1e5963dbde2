#include "read/slice/read_all.h"

#include "read/slice/shards.h"

typedef struct {
    const read_context *context;
    const view_slice *slice;
    const read_selection *selection;
    const keymap *only;
    col_field dense; /* Of the selected columns. */
    col_array *out;
} whole_read;

/* Parts that are read side by side. */
typedef struct {
    slice_reader reader;
    size_t first;
    col_array *parts;
    batch_cursor *cursors;
} part_round;

static parka_status read_batch(void *self, size_t index, parka_error *err) {
    const part_round *round = self;
    col_array *rows = &round->parts[index];
    TRY(slice_read_batch(&round->reader, &round->cursors[index], rows, err));
    for (size_t i = 0; i < rows->num_children; i++) {
        if (!col_set_has(&round->reader.selection->columns, i)) col_clear(&rows->children[i]);
    }
    return PARKA_OK;
}

static parka_status scatter_part(const whole_read *whole, col_array *rows, shard_spill *spill, parka_error *err) {
    col_array keys = {0}, dense = {0};
    parka_status rc = keys_of_batch(whole->context->keys, rows, &keys, err);
    if (!rc) rc = col_project(rows, &whole->selection->columns, &whole->dense, &dense, err);
    if (!rc) rc = shard_scatter(spill, &dense, &keys, err);
    col_clear(&dense);
    col_clear(&keys);
    return rc;
}

/* Takes the first batch of a part, which the wave has read, and then reads any others. */
static parka_status take_part(const whole_read *whole, part_round *round, size_t index, shard_spill *spill,
                              parka_error *err) {
    col_array *rows = &round->parts[index];
    size_t part = round->first + index;
    for (;;) {
        if (rows->length) TRY(spill ? scatter_part(whole, rows, spill, err) : col_append_sparse(whole->out, rows, err));
        col_clear(rows);
        if (!spill) TRY(shard_check_room(whole->context, whole->out, part + 1, round->reader.num_parts, err));
        if (round->cursors[index].part != part) return PARKA_OK;
        TRY(read_batch(round, index, err));
    }
}

/* Reads the slice. Every row goes to `spill`; or, if that is NULL, the wanted rows go to the result. */
static parka_status read_parts(void *self, shard_spill *spill, parka_error *err) {
    const whole_read *whole = self;
    const tbl_env *env = whole->context->env;
    size_t width = (spill ? 1 : 2) * (size_t)pool_threads(env->pool);
    part_round round = {0};
    parka_status rc;

    TRY_DONE(
        slice_open(whole->context, whole->slice, whole->selection, spill ? NULL : whole->only, &round.reader, err));
    TRY_DONE(MEM_NEW(env->mem, round.parts, width, err));
    TRY_DONE(MEM_NEW(env->mem, round.cursors, width, err));
    for (; !rc && round.first < round.reader.num_parts; round.first += width) {
        size_t count = MIN(width, round.reader.num_parts - round.first);
        for (size_t i = 0; i < count; i++) round.cursors[i] = (batch_cursor){.part = round.first + i};
        rc = pool_for(env->pool, count, read_batch, &round, err);
        for (size_t i = 0; i < count; i++) {
            if (!rc) rc = take_part(whole, &round, i, spill, err);
            col_clear(&round.parts[i]);
        }
    }

done:
    mem_free(round.parts);
    mem_free(round.cursors);
    slice_close(&round.reader);
    return rc;
}

/* Marks the rows of `dense` whose key is wanted. Keys are made from a sparse batch, so one borrows the columns. */
static parka_status mark_wanted(const whole_read *whole, const col_array *dense, uint8_t *marks, parka_error *err) {
    const col_set *columns = &whole->selection->columns;
    col_array borrowed = {
        .field = whole->out->field, .length = dense->length, .num_children = whole->out->num_children};
    col_array keys = {0};
    borrowed.values.mem = col_mem(whole->out);
    TRY(MEM_NEW(col_mem(whole->out), borrowed.children, borrowed.num_children, err));
    for (size_t i = 0; i < columns->count; i++) borrowed.children[columns->at[i]] = dense->children[i];
    parka_status rc = keys_of_batch(whole->context->keys, &borrowed, &keys, err);
    if (!rc) rc = keymap_mark(whole->only, &keys, marks, err);
    col_clear(&keys);
    mem_free(borrowed.children);
    return rc;
}

static parka_status take_shard_rows(void *self, const col_array *dense, parka_error *err) {
    const whole_read *whole = self;
    const col_set *columns = &whole->selection->columns;
    uint8_t *marks = mem_alloc(col_mem(whole->out), dense->length);
    if (!marks) return err_memory(err);
    memset(marks, 1, dense->length);
    parka_status rc = whole->only ? mark_wanted(whole, dense, marks, err) : PARKA_OK;
    for (size_t i = 0; !rc && i < columns->count; i++)
        rc = col_append_selected(&whole->out->children[columns->at[i]], &dense->children[i], marks, err);
    if (!rc) whole->out->length += col_count_marked(marks, dense->length);
    mem_free(marks);
    return rc;
}

/* Reads the shard's rows from the scratch file, which the first shard that asks for them fills. */
static parka_status read_shard(whole_read *whole, parka_error *err) {
    const col_set *columns = &whole->selection->columns;
    arena a = {.mem = col_mem(whole->out)};
    buf name = {.mem = a.mem};

    buf_printf(&name, "rows %p %d ", (const void *)whole->slice, whole->selection->commits != NULL);
    buf_put(&name, columns->at, columns->count * sizeof *columns->at);
    parka_status rc = buf_status(&name, err);
    if (!rc) rc = col_field_pick(&a, whole->out->field, columns, 0, &whole->dense, err);
    if (!rc)
        rc = shard_read(whole->context,
                        &(shard_source){buf_span(&name), &whole->dense, read_parts, take_shard_rows, whole, whole->out},
                        err);
    buf_clear(&name);
    arena_clear(&a);
    return rc;
}

parka_status slice_read_selected(const read_context *context, const view_slice *slice, const read_selection *selection,
                                 const keymap *only, col_array *out, parka_error *err) {
    mem_pool *mem = context->env->mem;
    const col_field *full = &context->schema->full;
    const col_set *columns = &selection->columns;
    whole_read whole = {.context = context, .slice = slice, .selection = selection, .only = only, .out = out};
    TRY(col_init_sparse(mem, full, 0, out, err));
    for (size_t i = 0; i < columns->count; i++)
        TRY(col_init(mem, &full->children[columns->at[i]], &out->children[columns->at[i]], err));
    if (shard_is_whole(context) || (only && shard_is_one_of_few(context))) return read_parts(&whole, NULL, err);
    return only && !keymap_count(only) ? PARKA_OK : read_shard(&whole, err);
}
