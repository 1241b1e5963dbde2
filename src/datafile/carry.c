#include "datafile/carry.h"

#include "datafile/patch_from_logs.h"

#define BYTES_PER_KEY 48 /* Of a hash table, with room to grow. */

parka_status carry_open_old(base_file *file, parka_error *err) {
    const view_file *base = file->previous->base;
    return base ? data_file_open_base(&file->target->reader, base, &file->old, err) : PARKA_OK;
}

/* ---- Merging ---- */

bool carry_fills_row_group(const base_file *file, const col_array *rows) {
    return rows->length >= SPOOL_RUN_ROWS / 2 || col_size_bytes(rows) >= file->target->spill.run_bytes / 2;
}

static parka_status flush(base_file *file, col_array *buffered, parka_error *err) {
    parka_status rc = base_file_add_stored(file, buffered, err);
    col_clear(buffered);
    return rc;
}

/* Sets a byte of `marks` for each row, to whether its key is in `left_out`. */
static parka_status mark_left_out(const carried_rows *carried, const col_array *rows, uint8_t *marks,
                                  parka_error *err) {
    col_array keys = {0};
    parka_status rc = keys_of_batch(&carried->file->target->keys, rows, &keys, err);
    if (!rc) rc = keymap_mark(&carried->left_out, &keys, marks, err);
    col_clear(&keys);
    return rc;
}

/* Takes one batch. `marks` says which of its rows are left out. */
typedef parka_status marked_rows_fn(carried_rows *carried, col_array *rows, uint8_t *marks, parka_error *err);

static parka_status visit_batch(carried_rows *carried, col_array *rows, marked_rows_fn *use, parka_error *err) {
    uint8_t *marks;
    TRY(MEM_NEW(carried->left_out.mem, marks, rows->length, err));
    parka_status rc = mark_left_out(carried, rows, marks, err);
    size_t count = rows->length, first = carried->next_row;
    for (size_t row = 0; !rc && row < count && first + row < carried->dropped.size; row++)
        marks[row] |= carried->dropped.data[first + row];

    if (!rc) rc = use(carried, rows, marks, err);
    carried->next_row += count;
    mem_free(marks);
    return rc;
}

/* The rows come in the same order on each pass, whichever columns are read. */
static parka_status visit_rows(carried_rows *carried, const read_selection *selection, marked_rows_fn *use,
                               parka_error *err) {
    parka_status rc = PARKA_OK;
    carried->reader.selection = selection;
    carried->next_row = 0;
    for (batch_cursor cursor = {0}; !rc && cursor.part < carried->reader.num_parts;) {
        col_array rows;
        rc = slice_read_batch(&carried->reader, &cursor, &rows, err);
        if (!rc && rows.length) rc = visit_batch(carried, &rows, use, err);
        col_clear(&rows);
    }
    carried->reader.selection = &carried->selection;
    return rc;
}

static parka_status note_dropped(carried_rows *carried, col_array *rows, uint8_t *marks, parka_error *err) {
    buf *dropped = &carried->dropped;
    if (dropped->size == carried->next_row) buf_put(dropped, marks, rows->length);
    else memcpy(dropped->data + carried->next_row, marks, rows->length);
    return buf_status(dropped, err);
}

static parka_status buffer_rows(carried_rows *carried, col_array *rows, uint8_t *marks, parka_error *err) {
    col_array *buffered = &carried->buffered;
    for (size_t row = 0; row < rows->length; row++) marks[row] ^= 1;
    TRY(col_retain_sparse(rows, marks, err));

    if (buffered->field) TRY(col_append_sparse(buffered, rows, err));
    else *buffered = col_move(rows);
    return carry_fills_row_group(carried->file, buffered) ? flush(carried->file, buffered, err) : PARKA_OK;
}

parka_status carry_begin(base_file *file, carried_rows *out, parka_error *err) {
    const write_target *target = file->target;
    col_set *columns = &out->selection.columns;
    *out = (carried_rows){.file = file, .left_out.mem = file->a.mem, .dropped.mem = file->a.mem};
    TRY(col_set_init(&file->a, target->schema.stored.num_children, columns, err));
    for (size_t i = 0; i < target->schema.stored.num_children; i++) {
        if (i != META_PARTITION && i != META_FILE_NAME) columns->at[columns->count++] = i;
    }
    return slice_open(&target->reader, file->previous, &out->selection, NULL, &out->reader, err);
}

parka_status carry_leave_out(carried_rows *carried, const col_array *keys, parka_error *err) {
    const write_target *target = carried->file->target;
    keymap *left_out = &carried->left_out;
    uint64_t bytes = keymap_count(left_out) * BYTES_PER_KEY + 2 * left_out->keys.values.size;
    if (bytes > MAX(read_room_bytes(target->env), target->spill.run_bytes)) {
        TRY(visit_rows(carried, &(read_selection){.columns = target->keys.stored_columns}, note_dropped, err));
        keymap_clear(left_out);
    }
    return keymap_add(left_out, keys, NULL, err);
}

parka_status carry_finish(carried_rows *carried, parka_error *err) {
    TRY(visit_rows(carried, &carried->selection, buffer_rows, err));
    return flush(carried->file, &carried->buffered, err);
}

void carry_close(carried_rows *carried) {
    slice_close(&carried->reader);
    keymap_clear(&carried->left_out);
    buf_clear(&carried->dropped);
    col_clear(&carried->buffered);
}

/* ---- Copying pages ---- */

/* A column that takes its value from the partition's path has no pages to copy. */
bool carry_may_copy_pages(const base_file *file) {
    const write_target *target = file->target;
    return file->previous->base &&
           target->keys.config->drops_partition_columns == target->table_schema.lacks_partition_columns;
}

static bool row_groups_fit(const base_file *file) {
    for (size_t i = 0; i < pq_file_groups(file->old.parquet); i++) {
        if (!base_file_can_patch(file, i, 0)) return false;
    }
    return true;
}

static parka_status copy_row_group(void *file, size_t index, encoded_row_group *out, parka_error *err) {
    static const uint32_t none[1];
    return row_group_patched(file, index, &(pq_edits){.rows = none, .sources = none}, NULL, out, err);
}

parka_status carry_all_rows(base_file *file, parka_error *err) {
    if (carry_may_copy_pages(file) && row_groups_fit(file)) {
        if (!file->previous->num_logs)
            return base_file_add_made(file, pq_file_groups(file->old.parquet), copy_row_group, file, err);

        bool patched;
        TRY(patch_from_logs(file, file->previous, &patched, err));
        if (patched) return PARKA_OK;
    }

    carried_rows carried;
    parka_status rc = carry_begin(file, &carried, err);
    if (!rc) rc = carry_finish(&carried, err);
    carry_close(&carried);
    return rc;
}
