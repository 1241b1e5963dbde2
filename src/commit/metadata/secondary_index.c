#include "commit/metadata/secondary_index.h"

#include "column/text/format.h"
#include "metadata/records/records.h"
#include "metadata/records/secondary.h"

#define ENTRY_BATCH_BYTES ((size_t)128 << 10) /* Entries are handed over, under a lock, so many at a time. */

parka_status secondary_index_add_column(const tbl_schema *schema, const mdt_definition *index, col_set *columns,
                                        parka_error *err) {
    size_t top;
    const col_field *field = col_field_at_path(&schema->full, index->column, &top);
    if (field && !mdt_secondary_can_format(field)) return mdt_refuse("index", index->name, err);
    if (field) col_set_add(columns, top);
    return PARKA_OK;
}

const col_array *secondary_index_values(const mdt_definition *index, const keyed_rows *rows) {
    return rows->keys.length ? col_at_path(&rows->rows, index->column) : NULL;
}

/* ---- Entries ---- */

static parka_status refuse_value(const mdt_definition *index, const col_array *values, size_t row, parka_error *err) {
    buf shown = {.mem = col_mem(values)};
    format_plain(&shown, values, row);
    parka_status rc =
        err_set(err, PARKA_BAD_INPUT,
                "column '%s' has the value %s, which the index %s cannot hold: it goes by Java's text of a number, and "
                "Java's releases print this one differently; `parka index drop TABLE %s` removes the index",
                index->column, buf_text(&shown), index->name, index->name);
    buf_clear(&shown);
    return rc;
}

/* Adds the entries of the rows that `skipped` does not mark, or with a NULL `value` deletes them. */
static parka_status add_entries(const keyed_rows *rows, const uint8_t *skipped, const buf *value, mdt_edits *edits,
                                col_array *entries, parka_error *err) {
    const mdt_definition *index = mdt_edits_index(edits);
    const col_array *values = secondary_index_values(index, rows);
    size_t count = 0;
    for (size_t row = 0; row < rows->keys.length; row++) {
        if (!skipped[row]) {
            if (value && !mdt_secondary_is_formattable(values, row)) return refuse_value(index, values, row, err);
            mdt_secondary_key(values, row, col_bytes_at(&rows->keys, row), &entries->values);
            buf_put_le32(&entries->offsets, (uint32_t)entries->values.size);
            count++;
        }
        if (!count || (row + 1 < rows->keys.length && entries->values.size < ENTRY_BATCH_BYTES)) continue;

        TRY(col_commit_rows(entries, count, NULL, err));
        TRY(mdt_edits_add_all(edits, "", entries, NULL, value, err));
        col_reset(entries);
        count = 0;
    }
    return PARKA_OK;
}

/* Marks the rows that keep their value, on both sides. */
static void mark_unchanged(const mdt_definition *index, const row_change *change, uint8_t *old_rows,
                           uint8_t *new_rows) {
    const col_array *before = secondary_index_values(index, change->before);
    const col_array *after = secondary_index_values(index, change->after);
    for (size_t row = 0; change->before->keys.length && row < change->after->keys.length; row++) {
        uint32_t old_row = change->old_row_of[row];
        if (old_row != KEY_ABSENT && (!after || col_rows_equal(before, old_row, after, row)))
            old_rows[old_row] = new_rows[row] = 1;
    }
}

parka_status secondary_index_add_change(const read_context *context, const row_change *change, mdt_edits *edits,
                                        parka_error *err) {
    mem_pool *mem = context->env->mem;
    size_t num_before = change->before->keys.length;
    buf value = {.mem = mem};
    col_array entries = {0};
    uint8_t *unchanged;
    parka_status rc;

    TRY(MEM_NEW(mem, unchanged, num_before + change->after->keys.length + 1, err));
    mark_unchanged(mdt_edits_index(edits), change, unchanged, unchanged + num_before);

    mdt_secondary_write(&value);
    TRY_DONE(col_init(mem, &keymap_strings, &entries, err));
    TRY_DONE(add_entries(change->before, unchanged, NULL, edits, &entries, err));
    rc = add_entries(change->after, unchanged + num_before, &value, edits, &entries, err);

done:
    col_clear(&entries);
    buf_clear(&value);
    mem_free(unchanged);
    return rc;
}

/* ---- Changes of the schema ---- */

/* Under schema-on-read, gives the id of the field at `path`. Else, or if there is no such field, -1. */
static int64_t id_at_path(const tbl_schema *schema, const char *path, arena *a) {
    const id_node *node = schema->history && schema->history->current ? &schema->history->current->root : NULL;
    for (size_t size; node && *path; path += size + (path[size] == '.')) {
        size = strcspn(path, ".");
        const char *name = arena_strndup(a, path, size);
        node = name ? id_node_named(node, name) : NULL;
    }
    return node ? node->id : -1;
}

static parka_status check_column(const mdt_definition *index, const tbl_schema *now, const tbl_schema *next, arena *a,
                                 parka_error *err) {
    const col_field *old = col_field_at_path(&now->full, index->column, NULL);
    const col_field *field = col_field_at_path(&next->full, index->column, NULL);
    if (!old) return PARKA_OK;

    int64_t old_id = id_at_path(now, index->column, a), id = id_at_path(next, index->column, a);
    bool is_gone = !field || !text_equal(field->name, old->name) || (old_id >= 0 && id >= 0 && id != old_id);
    if (!is_gone && (old->untyped || mdt_secondary_formats_alike(old, field))) return PARKA_OK;

    char type[COL_TYPE_TEXT_SIZE];
    return err_set(err, PARKA_UNSUPPORTED,
                   "column '%s' has the index %s, and so cannot %s%s; `parka index drop TABLE %s` removes the index",
                   index->column, index->name, is_gone ? "be renamed or dropped" : "become ",
                   is_gone ? "" : col_type_text(field, type), index->name);
}

parka_status named_indexes_check_schema(const mdt_snapshot *snapshot, const tbl_schema *next, parka_error *err) {
    arena a = {.mem = snapshot->a.mem};
    tbl_schema now;
    if (snapshot->num_indexes == MDT_FIRST_NAMED) return PARKA_OK;

    parka_status rc = schema_load(snapshot->data, TL_NOW, &a, &now, err);
    for (size_t i = MDT_FIRST_NAMED; !rc && i < snapshot->num_indexes; i++)
        rc = check_column(snapshot->groups[i].index, &now, next, &a, err);
    arena_clear(&a);
    return rc;
}
