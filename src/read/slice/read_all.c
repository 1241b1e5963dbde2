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
} part_wave;

static parka_status read_batch(void *self, size_t index, parka_error *err) {
    const part_wave *wave = self;
    col_array *rows = &wave->parts[index];
    TRY(slice_read_batch(&wave->reader, &wave->cursors[index], rows, err));
    for (size_t i = 0; i < rows->num_children; i++) {
        if (!col_set_has(&wave->reader.selection->columns, i)) col_clear(&rows->children[i]);
    }
    return PARKA_OK;
}

static parka_status scatter_part(const whole_read *w, col_array *rows, shard_spill *spill, parka_error *err) {
    col_array keys = {0}, dense = {0};
    parka_status rc = keys_of_batch(w->context->keys, rows, &keys, err);
    if (!rc) rc = col_project(rows, &w->selection->columns, &w->dense, &dense, err);
    if (!rc) rc = shard_scatter(spill, &dense, &keys, err);
    col_clear(&dense);
    col_clear(&keys);
    return rc;
}

/* Takes the first batch of a part, which the wave has read, and then reads any others. */
static parka_status take_part(const whole_read *w, part_wave *wave, size_t index, shard_spill *spill,
                              parka_error *err) {
    col_array *rows = &wave->parts[index];
    size_t part = wave->first + index;
    for (;;) {
        if (rows->length) TRY(spill ? scatter_part(w, rows, spill, err) : col_append_sparse(w->out, rows, err));
        col_clear(rows);
        if (!spill) TRY(shard_check_room(w->context, w->out, part + 1, wave->reader.num_parts, err));
        if (wave->cursors[index].part != part) return PARKA_OK;
        TRY(read_batch(wave, index, err));
    }
}

/* Every row goes to `spill`, or if that is NULL the wanted ones to the result. */
static parka_status read_parts(void *self, shard_spill *spill, parka_error *err) {
    const whole_read *w = self;
    const tbl_env *env = w->context->env;
    size_t width = (spill ? 1 : 2) * (size_t)pool_threads(env->pool);
    part_wave wave = {0};
    parka_status rc;
    TRY_DONE(slice_open(w->context, w->slice, w->selection, spill ? NULL : w->only, &wave.reader, err));
    TRY_DONE(MEM_NEW(env->mem, wave.parts, width, err));
    TRY_DONE(MEM_NEW(env->mem, wave.cursors, width, err));
    for (; !rc && wave.first < wave.reader.num_parts; wave.first += width) {
        size_t count = MIN(width, wave.reader.num_parts - wave.first);
        for (size_t i = 0; i < count; i++) wave.cursors[i] = (batch_cursor){.part = wave.first + i};
        rc = pool_for(env->pool, count, read_batch, &wave, err);
        for (size_t i = 0; i < count; i++) {
            if (!rc) rc = take_part(w, &wave, i, spill, err);
            col_clear(&wave.parts[i]);
        }
    }
done:
    mem_free(wave.parts);
    mem_free(wave.cursors);
    slice_close(&wave.reader);
    return rc;
}

static parka_status mark_wanted(const whole_read *w, const col_array *dense, uint8_t *marks, parka_error *err) {
    const col_set *columns = &w->selection->columns;
    col_array borrowed = {.field = w->out->field, .length = dense->length, .num_children = w->out->num_children};
    col_array keys = {0};
    borrowed.values.mem = col_mem(w->out);
    TRY(MEM_NEW(col_mem(w->out), borrowed.children, borrowed.num_children, err));
    for (size_t i = 0; i < columns->count; i++) borrowed.children[columns->at[i]] = dense->children[i];
    parka_status rc = keys_of_batch(w->context->keys, &borrowed, &keys, err);
    if (!rc) rc = keymap_mark(w->only, &keys, marks, err);
    col_clear(&keys);
    mem_free(borrowed.children);
    return rc;
}

static parka_status take_shard_rows(void *self, const col_array *dense, parka_error *err) {
    const whole_read *w = self;
    const col_set *columns = &w->selection->columns;
    uint8_t *marks = mem_alloc(col_mem(w->out), dense->length);
    if (!marks) return err_memory(err);
    memset(marks, 1, dense->length);
    parka_status rc = w->only ? mark_wanted(w, dense, marks, err) : PARKA_OK;
    for (size_t i = 0; !rc && i < columns->count; i++)
        rc = col_append_selected(&w->out->children[columns->at[i]], &dense->children[i], marks, err);
    if (!rc) w->out->length += col_count_marked(marks, dense->length);
    mem_free(marks);
    return rc;
}

static parka_status read_shard(whole_read *w, parka_error *err) {
    const col_set *columns = &w->selection->columns;
    arena a = {.mem = col_mem(w->out)};
    buf name = {.mem = a.mem};
    buf_printf(&name, "rows %p %d ", (const void *)w->slice, w->selection->commits != NULL);
    buf_put(&name, columns->at, columns->count * sizeof *columns->at);
    parka_status rc = buf_status(&name, err);
    if (!rc) rc = col_field_pick(&a, w->out->field, columns, 0, &w->dense, err);
    if (!rc)
        rc = shard_read(w->context, &(shard_source){buf_span(&name), &w->dense, read_parts, take_shard_rows, w, w->out},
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
    whole_read w = {.context = context, .slice = slice, .selection = selection, .only = only, .out = out};
    TRY(col_init_sparse(mem, full, 0, out, err));
    for (size_t i = 0; i < columns->count; i++)
        TRY(col_init(mem, &full->children[columns->at[i]], &out->children[columns->at[i]], err));
    if (shard_is_whole(context) || (only && shard_is_one_of_few(context))) return read_parts(&w, NULL, err);
    return only && !keymap_count(only) ? PARKA_OK : read_shard(&w, err);
}
