#include "read/whole.h"

#include "read/pieces.h"

/* Parts that are read side by side. */
typedef struct {
    slice_reader reader;
    size_t first;
    col_array *parts;
} part_wave;

static parka_status keep_piece(const read_context *context, col_array *rows, parka_error *err) {
    col_array keys = {0};
    uint8_t *keep = mem_alloc(context->env->mem, rows->length);
    parka_status rc = keep ? keys_of_batch(context->keys, rows, &keys, err) : err_memory(err);
    if (!rc) {
        piece_narrow(context, &keys, memset(keep, 1, rows->length));
        rc = col_retain_sparse(rows, keep, err);
    }
    col_clear(&keys);
    mem_free(keep);
    return rc;
}

static parka_status read_part(void *self, size_t index, parka_error *err) {
    const part_wave *wave = self;
    const slice_merge *m = &wave->reader.merge;
    col_array *rows = &wave->parts[index];
    TRY(slice_read_part(&wave->reader, wave->first + index, rows, err));
    for (size_t i = 0; i < rows->num_children; i++) {
        if (!col_set_has(&wave->reader.selection->columns, i)) col_clear(&rows->children[i]);
    }
    return m->only || !rows->length || piece_is_whole(m->context) ? PARKA_OK : keep_piece(m->context, rows, err);
}

parka_status slice_read_selected(const read_context *context, const view_slice *slice, const read_selection *selection,
                                 const keymap *only, col_array *out, parka_error *err) {
    const tbl_env *env = context->env;
    const col_field *full = &context->schema->full;
    const col_set *columns = &selection->columns;
    size_t width = 2 * (size_t)pool_threads(env->pool);
    part_wave wave = {0};
    parka_status rc;
    TRY(col_init_sparse(env->mem, full, 0, out, err));
    for (size_t i = 0; i < columns->count; i++)
        TRY(col_init(env->mem, &full->children[columns->at[i]], &out->children[columns->at[i]], err));
    TRY_DONE(slice_open(context, slice, selection, only, &wave.reader, err));
    TRY_DONE(MEM_NEW(env->mem, wave.parts, width, err));
    for (; !rc && wave.first < wave.reader.num_parts; wave.first += width) {
        size_t count = MIN(width, wave.reader.num_parts - wave.first);
        rc = pool_for(env->pool, count, read_part, &wave, err);
        for (size_t i = 0; i < count; i++) {
            if (!rc && wave.parts[i].length) rc = col_append_sparse(out, &wave.parts[i], err);
            col_clear(&wave.parts[i]);
        }
        if (!rc) rc = piece_check_room(context, out, wave.first + count, wave.reader.num_parts, err);
    }
done:
    mem_free(wave.parts);
    slice_close(&wave.reader);
    return rc;
}
