#include "datafile/carry.h"

#include "datafile/patch_from_logs.h"
#include "read/slice/reader.h"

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

static parka_status buffer_rows(base_file *file, const keymap *left_out, col_array *rows, col_array *buffered,
                                parka_error *err) {
    const write_target *target = file->target;
    col_array keys = {0};
    uint8_t *keep;
    parka_status rc;
    TRY(MEM_NEW(target->env->mem, keep, rows->length, err));
    TRY_DONE(keys_of_batch(&target->keys, rows, &keys, err));
    TRY_DONE(keymap_mark(left_out, &keys, keep, err));
    for (size_t row = 0; row < rows->length; row++) keep[row] ^= 1;
    TRY_DONE(col_retain_sparse(rows, keep, err));

    if (buffered->field) TRY_DONE(col_append_sparse(buffered, rows, err));
    else *buffered = col_move(rows);
    if (carry_fills_row_group(file, buffered)) rc = flush(file, buffered, err);
done:
    col_clear(&keys);
    mem_free(keep);
    return rc;
}

parka_status carry_merged_rows(base_file *file, const keymap *left_out, parka_error *err) {
    const write_target *target = file->target;
    read_selection selection = {0};
    TRY(col_set_init(&file->a, target->schema.stored.num_children, &selection.columns, err));
    for (size_t i = 0; i < target->schema.stored.num_children; i++) {
        if (i != META_PARTITION && i != META_FILE_NAME) selection.columns.at[selection.columns.count++] = i;
    }

    slice_reader reader;
    col_array buffered = {0}; /* Rows that wait for their row group to fill. */
    parka_status rc = slice_open(&target->reader, file->previous, &selection, NULL, &reader, err);
    for (batch_cursor cursor = {0}; !rc && cursor.part < reader.num_parts;) {
        col_array rows;
        rc = slice_read_batch(&reader, &cursor, &rows, err);
        if (!rc && rows.length) rc = buffer_rows(file, left_out, &rows, &buffered, err);
        col_clear(&rows);
    }
    slice_close(&reader);

    if (!rc) rc = flush(file, &buffered, err);
    col_clear(&buffered);
    return rc;
}

/* ---- Copying pages ---- */

/* A page is copied to the column of the same name. So no column may have been renamed since, and none may take its
 * value from the partition's path. */
bool carry_may_copy_pages(const base_file *file) {
    const write_target *target = file->target;
    const view_file *base = file->previous->base;
    return base && schema_is_as_written(&target->schema, base->instant) &&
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
    return carry_merged_rows(file, &(keymap){.mem = file->a.mem}, err);
}
