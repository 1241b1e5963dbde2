/* Reads the change files that a writer left beside a base file. By logging mode, a record is
 *   {op, ts_ms, before, after}, {op, record_key, before} or {op, record_key}. */
#include "column/cast.h"
#include "read/changes.h"

enum { OP, RECORD_KEY, BEFORE, AFTER, PARTS };

typedef struct {
    const read_context *context;
    arena a;
    col_field image;        /* The user's columns under the names of the commit's time. */
    col_array parts[PARTS]; /* Zeroed where the mode has none. */
} logged_changes;

static parka_status append_part(logged_changes *l, log_data *data, size_t part, parka_error *err) {
    static const char *const names[PARTS] = {"op", "record_key", "before", "after"};
    const col_field *type = part >= BEFORE ? &l->image : &meta_fields[META_RECORD_KEY];
    size_t column = col_field_find(log_data_schema(data), names[part]);
    if (column == COL_ABSENT) return PARKA_OK;
    col_array values = {0};
    parka_status rc;
    TRY_DONE(log_data_read(data, &column, 1, &values, err));
    TRY_DONE(col_cast(&values, type, COL_CAST_STORED, NULL, err));
    if (!l->parts[part].field) TRY_DONE(col_init(l->a.mem, type, &l->parts[part], err));
    rc = col_append_range(&l->parts[part], &values, 0, values.length, err);
done:
    col_clear(&values);
    return rc;
}

static parka_status append_block(logged_changes *l, const log_block *block, parka_error *err) {
    if (block->type != LOG_CDC) return err_set(err, PARKA_CORRUPT, "a block of the change file is damaged");
    log_data *data;
    TRY(log_data_open(l->a.mem, block, &data, err));
    parka_status rc = PARKA_OK;
    for (size_t part = 0; !rc && part < PARTS; part++) rc = append_part(l, data, part, err);
    log_data_free(data);
    return rc;
}

static parka_status append_file(logged_changes *l, const char *partition, const tl_named_file *file, parka_error *err) {
    buf bytes = {.mem = l->a.mem};
    parka_status rc = blocks_read_file(l->context, partition, file->name, &bytes, err);
    if (!rc && bytes.size < file->size) rc = err_set(err, PARKA_CORRUPT, "the change file is cut short");
    for (uint64_t offset = 0; !rc && offset < bytes.size;) {
        log_block block;
        rc = log_block_next(buf_span(&bytes), &offset, &block, err);
        if (!rc) rc = append_block(l, &block, err);
    }
    buf_clear(&bytes);
    READ_COUNT(l->context, change_files, 1);
    return stored_blame(l->context, partition, file->name, rc, err);
}

/* Moves a logged image's members into a sparse batch. */
static parka_status spread(const read_context *context, col_array *image, col_array *out, parka_error *err) {
    const col_field *full = &context->schema->full;
    TRY(col_init_sparse(context->env->mem, full, image->length, out, err));
    for (size_t i = 0; i < image->num_children; i++) {
        out->children[META_COUNT + i] = col_move(&image->children[i]);
        col_relabel(&out->children[META_COUNT + i], &full->children[META_COUNT + i]);
    }
    return PARKA_OK;
}

static uint32_t *side_of(row_change *change, bool after) { return after ? &change->after : &change->before; }

/* Finds one side's rows in a slice by the logged keys. */
static parka_status look_up(logged_changes *l, const view_slice *slice, bool after, const col_set *columns,
                            change_set *set, parka_error *err) {
    const tbl_keys *rules = l->context->keys;
    col_array *rows = after ? &set->after : &set->before, logged = {0}, found = {0};
    keymap wanted = {.mem = l->a.mem};
    uint32_t *row_of_key;
    col_set all;
    parka_status rc;
    if (l->parts[RECORD_KEY].length != l->parts[OP].length)
        return err_set(err, PARKA_CORRUPT, "a change file has neither images nor keys");
    TRY_DONE(col_set_init(&l->a, l->context->schema->full.num_children, &all, err));
    col_set_add_all(&all, columns);
    col_set_add_all(&all, &rules->stored_columns);
    TRY_DONE(keys_of_text(rules, &l->parts[RECORD_KEY], &logged, err));
    TRY_DONE(keymap_add(&wanted, &logged, NULL, err));
    TRY_DONE(slice_read_whole(l->context, slice, &all, &wanted, rows, err));
    TRY_DONE(keys_of_batch(rules, rows, &found, err));
    TRY_DONE(ARENA_NEW(&l->a, row_of_key, keymap_count(&wanted) + 1, err));
    for (size_t row = 0; row < found.length; row++) {
        uint32_t key = keymap_find_one(&wanted, &found, row);
        if (key != KEY_ABSENT) row_of_key[key] = (uint32_t)row + 1;
    }
    for (size_t i = 0; i < logged.length; i++) {
        uint32_t *side = side_of(BUF_ITEMS(&set->changes, row_change) + i, after);
        if (*side == KEY_ABSENT) continue;
        *side = row_of_key[keymap_find_one(&wanted, &logged, i)] - 1;
        if (*side == KEY_ABSENT)
            TRY_DONE(err_set(err, PARKA_CORRUPT, "a change file names a key that its file group lacks"));
    }
done:
    keymap_clear(&wanted);
    col_clear(&logged);
    col_clear(&found);
    return rc;
}

static parka_status list_changes(const col_array *ops, change_set *set, parka_error *err) {
    for (uint32_t row = 0; row < ops->length; row++) {
        span op = col_bytes_at(ops, row);
        row_change change = {span_is(op, "i") ? KEY_ABSENT : row, span_is(op, "d") ? KEY_ABSENT : row};
        if (!span_is(op, change_op(change)))
            return err_set(err, PARKA_CORRUPT, "a change file has an unknown operation");
        BUF_PUSH(&set->changes, change);
    }
    return buf_status(&set->changes, err);
}

parka_status changes_from_files(const read_context *context, const tl_write_stat *stat, const view_slice *before,
                                const view_slice *after, const col_set *columns, change_set *out, parka_error *err) {
    logged_changes l = {.context = context, .a.mem = context->env->mem, .image = context->schema->user};
    const col_field *written;
    parka_status rc;
    *out = (change_set){.changes.mem = l.a.mem};
    TRY_DONE(schema_as_written(context->schema, after->base->instant, &l.a, &written, err));
    l.image.children = written->children + META_COUNT;
    l.image.nullable = true;
    for (size_t i = 0; i < stat->num_change_files; i++)
        TRY_DONE(append_file(&l, stat->partition, &stat->change_files[i], err));
    if (!l.parts[OP].length) goto done;
    TRY_DONE(list_changes(&l.parts[OP], out, err));
    size_t count = l.parts[OP].length;
    TRY_DONE(l.parts[BEFORE].length == count ? spread(context, &l.parts[BEFORE], &out->before, err)
                                             : look_up(&l, before, false, columns, out, err));
    TRY_DONE(l.parts[AFTER].length == count ? spread(context, &l.parts[AFTER], &out->after, err)
                                            : look_up(&l, after, true, columns, out, err));
done:
    for (size_t part = 0; part < PARTS; part++) col_clear(&l.parts[part]);
    arena_clear(&l.a);
    return rc;
}
