/* By logging mode, a record is {op, ts_ms, before, after}, {op, record_key, before} or {op, record_key}. */
#include "read/changes/cdc_files.h"

#include "column/cast/misfits.h"
#include "read/slice/shards.h"

#define LEAST_PART_BYTES ((size_t)256 << 10)

enum { OP, RECORD_KEY, BEFORE, AFTER, MEMBERS }; /* The members of a record. */

/* The records of some blocks, as columns. */
typedef struct {
    const read_context *context;
    arena a;
    const col_field *image;
    const col_set *columns; /* Those that the query reads. */
    size_t count;
    col_array members[MEMBERS]; /* Zeroed where the logging mode leaves the member out. */
} logged_changes;

static parka_status append_member(logged_changes *records, size_t member, col_array *values, parka_error *err) {
    if (member >= BEFORE) TRY(col_null_unwanted(values, records->image, records->columns, META_COUNT, err));
    TRY(data_file_cast(records->context, values, member >= BEFORE ? records->image : &meta_fields[META_RECORD_KEY],
                       err));
    if (records->members[member].field)
        return col_append_range(&records->members[member], values, 0, values->length, err);
    records->members[member] = col_move(values);
    return PARKA_OK;
}

static parka_status append_block(logged_changes *records, const log_block *block, parka_error *err) {
    static const char *const names[MEMBERS] = {"op", "record_key", "before", "after"};
    if (block->type != LOG_CDC) return err_set(err, PARKA_CORRUPT, "a block of the change file is damaged");
    size_t columns[MEMBERS], members[MEMBERS], count = 0;
    col_array values[MEMBERS] = {0};
    log_data *data;

    TRY(log_data_open(records->a.mem, block, &data, err));
    for (size_t member = 0; member < MEMBERS; member++) {
        members[count] = member;
        columns[count] = col_field_find(log_data_schema(data), names[member]);
        count += columns[count] != COL_ABSENT;
    }

    parka_status rc = count ? log_data_read(data, columns, count, NULL, values, err) : PARKA_OK;
    for (size_t i = 0; i < count; i++) {
        if (!rc) rc = append_member(records, members[i], &values[i], err);
        col_clear(&values[i]);
    }
    log_data_free(data);
    return rc;
}

/* Moves a logged image's members into a sparse batch. */
static parka_status unpack_image(const read_context *context, col_array *image, col_array *out, parka_error *err) {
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
static parka_status look_up(logged_changes *records, const view_slice *slice, bool after, const col_set *columns,
                            change_set *set, parka_error *err) {
    const tbl_keys *rules = records->context->keys;
    col_array *rows = after ? &set->after : &set->before, logged_keys = {0}, found = {0};
    keymap wanted = {.mem = records->a.mem};
    uint32_t *row_of_key;
    col_set all;
    parka_status rc;

    if (records->members[RECORD_KEY].length != records->members[OP].length)
        return err_set(err, PARKA_CORRUPT, "a change file has neither images nor keys");
    TRY_DONE(col_set_init(&records->a, records->context->schema->full.num_children, &all, err));
    col_set_add_all(&all, columns);
    col_set_add_all(&all, &rules->stored_columns);
    TRY_DONE(keys_of_text(rules, &records->members[RECORD_KEY], &logged_keys, err));
    TRY_DONE(keymap_add(&wanted, &logged_keys, NULL, err));
    TRY_DONE(slice_read_all(records->context, slice, &all, &wanted, rows, err));
    TRY_DONE(keys_of_batch(rules, rows, &found, err));

    /* Rows are stored plus one, so that a key that was not found yields KEY_ABSENT below. */
    TRY_DONE(ARENA_NEW(&records->a, row_of_key, keymap_count(&wanted) + 1, err));
    for (size_t row = 0; row < found.length; row++) {
        uint32_t key = keymap_find_one(&wanted, &found, row);
        if (key != KEY_ABSENT) row_of_key[key] = (uint32_t)row + 1;
    }

    for (size_t i = 0; i < logged_keys.length; i++) {
        uint32_t *side = side_of(set->changes.at + i, after);
        if (*side == KEY_ABSENT) continue;
        *side = row_of_key[keymap_find_one(&wanted, &logged_keys, i)] - 1;
        if (*side == KEY_ABSENT)
            TRY_DONE(err_set(err, PARKA_CORRUPT, "a change file names a key that its file group lacks"));
    }

done:
    keymap_clear(&wanted);
    col_clear(&logged_keys);
    col_clear(&found);
    return rc;
}

static parka_status list_changes(const col_array *ops, change_set *set, parka_error *err) {
    for (uint32_t row = 0; row < ops->length; row++) {
        span op = col_bytes_at(ops, row);
        row_change change = {span_is(op, "i") ? KEY_ABSENT : row, span_is(op, "d") ? KEY_ABSENT : row};
        if (!span_is(op, change_op(change)))
            return err_set(err, PARKA_CORRUPT, "a change file has an unknown operation");
        VEC_PUSH(&set->changes, change);
    }
    return VEC_STATUS(&set->changes, err);
}

/* Some of the logged changes, whose images have to be completed. */
typedef struct {
    logged_changes *all;
    const cdc_files *files;
    const col_set *columns;
    size_t first, count;
    change_set *out;
} change_range;

/* Copies the range's values of one member. Leaves `out` zeroed if not every change has that member. */
static parka_status copy_range(const change_range *range, const col_array *member, col_array *out, parka_error *err) {
    if (member->length != range->all->count) return PARKA_OK;
    TRY(col_init(col_mem(member), member->field, out, err));
    return col_append_range(out, member, range->first, range->count, err);
}

/* Makes the change set, taking each image from the records if they have it, and otherwise from a slice. */
static parka_status complete_images(logged_changes *records, const cdc_files *files, const col_set *columns,
                                    change_set *out, parka_error *err) {
    TRY(list_changes(&records->members[OP], out, err));
    TRY(records->members[BEFORE].length == records->count
            ? unpack_image(records->context, &records->members[BEFORE], &out->before, err)
            : look_up(records, files->before, false, columns, out, err));
    return records->members[AFTER].length == records->count
               ? unpack_image(records->context, &records->members[AFTER], &out->after, err)
               : look_up(records, files->after, true, columns, out, err);
}

static void logged_changes_clear(logged_changes *records) {
    for (size_t i = 0; i < MEMBERS; i++) col_clear(&records->members[i]);
    arena_clear(&records->a);
}

static parka_status complete_range(void *self, const read_context *context, parka_error *err) {
    const change_range *range = self;
    logged_changes some = {.context = context, .a.mem = range->all->a.mem, .count = range->count};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < MEMBERS; i++) rc = copy_range(range, &range->all->members[i], &some.members[i], err);
    if (!rc) rc = complete_images(&some, range->files, range->columns, range->out, err);
    logged_changes_clear(&some);
    return rc;
}

/* Logged keys say nothing of the size of their rows, so as many are looked up as turn out to fit. */
static parka_status complete_fitting(change_range range, batch_cursor *cursor, parka_error *err) {
    const read_context *context = range.all->context;
    range.first = cursor->rows_done;
    for (;;) {
        bool fits = true;
        range.count = batch_cursor_count(cursor, range.all->count);
        TRY(range.count == 1 ? complete_range(&range, context, err)
                             : shards_try_whole(context, complete_range, &range, &fits, err));
        if (fits) break;
        change_set_clear(range.out);
        batch_cursor_shrink(cursor, range.count);
    }

    size_t bytes = col_size_bytes(&range.out->before) + col_size_bytes(&range.out->after);
    batch_cursor_advance(cursor, range.count, range.all->count, bytes, read_batch_bytes(context->env));
    return PARKA_OK;
}

static parka_status read_part(logged_changes *records, const cdc_files *files, batch_cursor *cursor,
                              const col_set *columns, change_set *out, parka_error *err) {
    const uint32_t *ends = files->part_ends.at;
    for (size_t i = cursor->part ? ends[cursor->part - 1] : 0; i < ends[cursor->part]; i++) {
        const cdc_block *block = files->blocks.at + i;
        TRY(data_file_add_context(records->context, files->partition, block->file_name,
                                  append_block(records, &block->block, err), err));
    }
    records->count = records->members[OP].length;

    bool needs_look_ups =
        records->members[BEFORE].length != records->count || records->members[AFTER].length != records->count;
    if (records->count && needs_look_ups)
        return complete_fitting((change_range){.all = records, .files = files, .columns = columns, .out = out}, cursor,
                                err);
    cursor->part++;
    return records->count ? complete_images(records, files, columns, out, err) : PARKA_OK;
}

parka_status cdc_files_read(const cdc_files *files, batch_cursor *cursor, const col_set *columns, change_set *out,
                            parka_error *err) {
    logged_changes records = {
        .context = files->context, .a.mem = files->a.mem, .image = &files->image, .columns = columns};
    *out = (change_set){.changes.mem = records.a.mem};
    parka_status rc = read_part(&records, files, cursor, columns, out, err);
    logged_changes_clear(&records);
    return rc;
}

static parka_status list_blocks(cdc_files *files, const tl_named_file *file, buf *bytes, parka_error *err) {
    log_block_list listed = {.mem = files->a.mem};
    uint64_t size;
    parka_status rc = log_blocks_of_file(files->context, files->partition, file->name, file->size <= LEAST_PART_BYTES,
                                         &files->a, bytes, &listed, &size, err);
    for (size_t i = 0; !rc && i < listed.count; i++) {
        cdc_block block = {file->name, listed.at[i]};
        VEC_PUSH(&files->blocks, block);
    }
    VEC_CLEAR(&listed);
    READ_COUNT(files->context, cdc_files, 1);
    if (rc || size >= file->size) return rc ? rc : VEC_STATUS(&files->blocks, err);
    return data_file_add_context(files->context, files->partition, file->name,
                                 err_set(err, PARKA_CORRUPT, "the change file is cut short"), err);
}

/* Divides the blocks into parts. A part that lacks an image has to read the slices, so such parts are as large as
 * memory allows. */
static parka_status divide_into_parts(cdc_files *files, parka_error *err) {
    /* A guess: the bytes of complete changes for each byte that was logged. */
    static const size_t growth[] = {[CDC_BEFORE] = 4, [CDC_KEY_ONLY] = 64};
    cdc_mode mode = files->context->state->config.cdc_mode;
    size_t most = mode == CDC_BEFORE_AFTER ? LEAST_PART_BYTES : read_batch_bytes(files->context->env) / growth[mode];
    for (size_t i = 0, bytes = 0, count = files->blocks.count; i < count; i++) {
        bytes += files->blocks.at[i].block.content.size;
        if (bytes < most && i + 1 < count) continue;
        VEC_PUSH(&files->part_ends, (uint32_t)i + 1);
        bytes = 0;
    }
    return VEC_STATUS(&files->part_ends, err);
}

parka_status cdc_files_open(const read_context *context, const tl_write_stat *stat, const view_slice *before,
                            const view_slice *after, cdc_files *out, parka_error *err) {
    mem_pool *mem = context->env->mem;
    const col_field *written;
    *out = (cdc_files){context,
                       before,
                       after,
                       stat->partition,
                       {.mem = mem},
                       context->schema->user,
                       .blocks.mem = mem,
                       .part_ends.mem = mem};

    TRY(schema_as_written(context->schema, after->base->instant, &out->a, &written, err));
    out->image.children = written->children + META_COUNT;
    out->image.nullable = true;
    TRY(ARENA_NEW(&out->a, out->files, stat->num_cdc_files, err));
    while (out->num_files < stat->num_cdc_files) {
        size_t i = out->num_files++;
        out->files[i].mem = mem;
        TRY(list_blocks(out, &stat->cdc_files[i], &out->files[i], err));
    }
    return divide_into_parts(out, err);
}

void cdc_files_close(cdc_files *files) {
    for (size_t i = 0; i < files->num_files; i++) buf_clear(&files->files[i]);
    VEC_CLEAR(&files->blocks);
    VEC_CLEAR(&files->part_ends);
    arena_clear(&files->a);
    *files = (cdc_files){0};
}
