#include "commit/metadata/row_changes.h"

#include "read/slice/log_keys.h"
#include "read/slice/read_all.h"
#include "read/slice/shards.h"

#define BYTES_PER_LOGGED_KEY 512 /* Of the merges before and after, and of comparing what they give. */

typedef struct {
    view_slice before, after;
    const view_file *log; /* The log that the commit added, or NULL. Only its keys can differ. */
} file_group_change;

typedef struct {
    const read_context *context;
    const file_group_change *changes;
    const view_slice *slices;
    const row_change_sink *sink;
} index_job;

static const keyed_rows no_rows;

/* ---- Reading rows ---- */

static void keyed_rows_clear(keyed_rows *rows) {
    col_clear(&rows->keys);
    col_clear(&rows->rows);
}

/* Fills in the record keys, which leave the batch unless they are among the `wanted` columns. */
static parka_status take_keys(const read_context *context, const col_set *wanted, keyed_rows *rows, parka_error *err) {
    col_array *stored = &rows->rows.children[META_RECORD_KEY];
    if (!context->state->config.has_meta_columns) {
        TRY(keys_format(context->keys, &rows->rows, &rows->keys, err));
    } else if (col_set_has(wanted, META_RECORD_KEY)) {
        TRY(col_init(col_mem(stored), stored->field, &rows->keys, err));
        TRY(col_append_range(&rows->keys, stored, 0, stored->length, err));
    } else {
        rows->keys = col_move(stored);
    }
    return rows->keys.null_count
               ? err_set(err, PARKA_UNSUPPORTED, "a record index of rows without a key is not supported")
               : PARKA_OK;
}

/* Splitting rows into shards takes the key's own columns. */
static parka_status choose_columns(const read_context *context, const col_set *wanted, arena *a, col_set *out,
                                   parka_error *err) {
    bool is_stored = context->state->config.has_meta_columns;
    TRY(col_set_init(a, context->keys->stored_columns.count + wanted->count + 1, out, err));
    if (is_stored) col_set_add(out, META_RECORD_KEY);
    if (!is_stored || !shard_is_whole(context)) col_set_add_all(out, &context->keys->stored_columns);
    col_set_add_all(out, wanted);
    return PARKA_OK;
}

/* Reads the live rows of the context's shard; with `only`, just those of its keys. */
static parka_status read_rows(const read_context *context, const col_set *wanted, const keymap *only, keyed_rows *rows,
                              parka_error *err) {
    arena a = {.mem = context->env->mem};
    col_set columns;
    parka_status rc = choose_columns(context, wanted, &a, &columns, err);
    if (!rc) rc = slice_read_all(context, rows->slice, &columns, only, &rows->rows, err);
    if (!rc) rc = take_keys(context, wanted, rows, err);
    arena_clear(&a);
    return rc;
}

/* Adds the cursor's next rows to `out`, which may be zeroed. */
static parka_status append_next_rows(const slice_reader *reader, batch_cursor *cursor, col_array *out,
                                     parka_error *err) {
    col_array rows;
    parka_status rc = slice_read_batch(reader, cursor, &rows, err);
    for (size_t i = 0; !rc && i < rows.num_children; i++) {
        if (!col_set_has(&reader->selection->columns, i)) col_clear(&rows.children[i]);
    }

    if (!rc && rows.length && out->field) rc = col_append_sparse(out, &rows, err);
    else if (!rc && rows.length) *out = col_move(&rows);
    col_clear(&rows);
    return rc;
}

parka_status keyed_rows_visit(const read_context *context, const view_slice *slice, const col_set *columns,
                              uint64_t least_bytes, keyed_rows_fn *use, void *self, parka_error *err) {
    arena a = {.mem = context->env->mem};
    read_selection selection = {0};
    slice_reader reader = {0};
    keyed_rows rows = {.slice = slice};
    if (!view_slice_exists(slice)) return PARKA_OK;

    parka_status rc = choose_columns(context, columns, &a, &selection.columns, err);
    if (!rc) rc = slice_open(context, slice, &selection, NULL, &reader, err);
    for (batch_cursor cursor = {0}; !rc && cursor.part < reader.num_parts;) {
        rc = append_next_rows(&reader, &cursor, &rows.rows, err);
        bool is_enough = cursor.part == reader.num_parts || col_size_bytes(&rows.rows) >= least_bytes;
        if (rc || !rows.rows.length || !is_enough) continue;

        rc = take_keys(context, columns, &rows, err);
        if (!rc) rc = use(self, &rows, err);
        keyed_rows_clear(&rows);
    }
    keyed_rows_clear(&rows);
    slice_close(&reader);
    arena_clear(&a);
    return rc;
}

/* ---- One file group's change ---- */

static bool have_same_keys(const col_array *a, const col_array *b) {
    return span_equal(buf_span(&a->offsets), buf_span(&b->offsets)) &&
           span_equal(buf_span(&a->values), buf_span(&b->values));
}

/* A rewrite that only updates rows keeps them in their order, which spares the hashing. If the old rows repeat a
 * key, none gets a partner. That is right too, since a row that is added again wins over its delete. */
static parka_status pair_rows(const col_array *before, const col_array *after, uint32_t *old_row_of, parka_error *err) {
    keymap old = {.mem = col_mem(before)};
    uint32_t *numbers = NULL;
    parka_status rc;
    bool is_in_place = have_same_keys(before, after);
    for (uint32_t row = 0; row < after->length; row++) old_row_of[row] = is_in_place ? row : KEY_ABSENT;
    if (is_in_place || !before->length || !after->length) return PARKA_OK;

    TRY(MEM_NEW(old.mem, numbers, MAX(before->length, after->length) + after->length, err));
    TRY_DONE(keymap_add(&old, before, numbers, err));
    if (keymap_count(&old) < before->length) goto done;

    uint32_t *rows = numbers + after->length;
    for (size_t i = keymap_find(&old, after, rows, numbers); i-- > 0;) old_row_of[rows[i]] = numbers[i];

done:
    mem_free(numbers);
    keymap_clear(&old);
    return rc;
}

static parka_status give_added(void *self, const keyed_rows *rows, parka_error *err) {
    const row_change_sink *sink = self;
    return sink->take(sink->self, &(row_change){&no_rows, rows, NULL}, err);
}

static parka_status give_removed(void *self, const keyed_rows *rows, parka_error *err) {
    const row_change_sink *sink = self;
    return sink->take(sink->self, &(row_change){rows, &no_rows, NULL}, err);
}

static parka_status give_slice(const index_job *job, const view_slice *slice, keyed_rows_fn *give, parka_error *err) {
    return keyed_rows_visit(job->context, slice, &job->sink->columns, 0, give, (void *)job->sink, err);
}

typedef struct {
    const index_job *job;
    const file_group_change *change;
    const keymap *only; /* The keys that can differ, or NULL for all. */
} comparison;

/* A shard_fn. It gives nothing until both slices have been read. */
static parka_status compare_slices(void *self, const read_context *context, parka_error *err) {
    const comparison *c = self;
    const row_change_sink *sink = c->job->sink;
    keyed_rows before = {.slice = &c->change->before}, after = {.slice = &c->change->after};
    uint32_t *old_row_of = NULL;
    parka_status rc;

    TRY_DONE(read_rows(context, &sink->columns, c->only, &before, err));
    TRY_DONE(read_rows(context, &sink->columns, c->only, &after, err));
    TRY_DONE(MEM_NEW(context->env->mem, old_row_of, after.keys.length + 1, err));
    TRY_DONE(pair_rows(&before.keys, &after.keys, old_row_of, err));
    rc = sink->take(sink->self, &(row_change){&before, &after, old_row_of}, err);

done:
    mem_free(old_row_of);
    keyed_rows_clear(&before);
    keyed_rows_clear(&after);
    return rc;
}

/* Compares the slices for the keys of as many of the log's blocks at a time as fit in memory. */
static parka_status compare_logged_keys(const index_job *job, const file_group_change *change, parka_error *err) {
    const read_context *context = job->context;
    const view_file *log = change->log;
    view_slice alone = {.group = change->after.group, .num_logs = 1, .logs = &log, .pending = change->after.pending};
    keymap logged = {.mem = context->env->mem};
    slice_blocks blocks;

    parka_status rc = log_blocks_load(context, &alone, true, &blocks, err);
    for (size_t i = 0; !rc && i < blocks.count; i++) {
        log_block_keys block_keys;
        rc = log_keys_read(context, &blocks.at[i], &block_keys, err);
        if (!rc) rc = keymap_add(&logged, &block_keys.keys, NULL, err);
        log_keys_clear(&block_keys);

        uint64_t bytes = keymap_count(&logged) * BYTES_PER_LOGGED_KEY + 4 * logged.keys.values.size;
        if (rc || (i + 1 < blocks.count && bytes < read_room_bytes(context->env))) continue;

        /* The size of the keys does not tell that of other columns. */
        comparison some = {job, change, &logged};
        rc = job->sink->columns.count ? shards_run(context, compare_slices, &some, err)
                                      : compare_slices(&some, context, err);
        keymap_clear(&logged);
    }
    keymap_clear(&logged);
    log_blocks_clear(&blocks);
    return rc;
}

static parka_status compare_change(void *self, size_t index, parka_error *err) {
    const index_job *job = self;
    const file_group_change *change = &job->changes[index];
    if (!view_slice_exists(&change->before)) return give_slice(job, &change->after, give_added, err);
    if (!view_slice_exists(&change->after)) return give_slice(job, &change->before, give_removed, err);
    return change->log ? compare_logged_keys(job, change, err)
                       : shards_run(job->context, compare_slices, &(comparison){job, change, NULL}, err);
}

/* ---- A commit's rows ---- */

static parka_status find_before(const tbl_view *view, const char *partition, const char *file_id, arena *a,
                                view_slice *out, parka_error *err) {
    const view_file_group *file_group = view_find(view, partition, file_id);
    if (!file_group) return PARKA_OK;
    TRY(view_slice_at(view, file_group, TL_NOW, a, out, err));
    view_slice_use_compacted_log(out);
    return PARKA_OK;
}

static parka_status describe_write(const tbl_view *view, const view_file *file, const char *instant, arena *a,
                                   file_group_change *out, parka_error *err) {
    view_file_group *file_group;
    TRY(find_before(view, file->partition, file->file_id, a, &out->before, err));
    TRY(ARENA_NEW(a, file_group, 1, err));
    *file_group = (view_file_group){.partition = file->partition, .file_id = file->file_id};
    out->after = (view_slice){.group = file_group, .base = file, .pending = instant};
    if (file->kind == FILE_BASE) return PARKA_OK;

    out->log = file;
    out->after.base = out->before.base;
    out->after.compacted_log = out->before.compacted_log;
    TRY(ARENA_NEW(a, out->after.logs, out->before.num_logs + 1, err));
    for (size_t i = 0; i <= out->before.num_logs; i++)
        out->after.logs[out->after.num_logs++] = i < out->before.num_logs ? out->before.logs[i] : file;
    return PARKA_OK;
}

static bool matters(const row_change_sink *sink, const view_file *file) {
    const tl_write_stat *stat = file->stat;
    return stat && (sink->wants_updates || stat->num_inserts || stat->num_deletes || !stat->prev_commit);
}

static parka_status load_view(const tbl_state *state, const tl_commit *commit, const mdt_files *files,
                              const row_change_sink *sink, arena *a, tbl_view *out, parka_error *err) {
    text_list paths = {0};
    size_t count = 0;
    TRY(ARENA_NEW(a, paths.at, files->count + commit->replaced.count + 1, err));
    for (size_t i = 0; i < commit->replaced.count; i++) paths.at[count++] = commit->replaced.at[i].partition;
    for (const view_file *file = files->at; file < files->at + files->count; file++) {
        if (matters(sink, file) && file->stat->prev_commit) paths.at[count++] = file->partition;
    }

    sort_items(paths.at, count, sizeof *paths.at, text_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(paths.at[i], paths.at[paths.count - 1]) != 0) paths.at[paths.count++] = paths.at[i];
    }
    *out = (tbl_view){.state = state};
    return count ? view_load(state, &paths, a, out, err) : PARKA_OK;
}

static parka_status compare_commit(const read_context *basis, const tl_commit *commit, const mdt_files *files,
                                   const row_change_sink *sink, arena *a, parka_error *err) {
    file_group_change *changes;
    size_t count = 0;
    tbl_view view;
    TRY(load_view(basis->state, commit, files, sink, a, &view, err));
    TRY(ARENA_NEW(a, changes, files->count + commit->replaced.count + 1, err));
    for (const tl_file_group_id *id = commit->replaced.at; id < commit->replaced.at + commit->replaced.count; id++)
        TRY(find_before(&view, id->partition, id->file_id, a, &changes[count++].before, err));
    for (const view_file *file = files->at; file < files->at + files->count; file++) {
        if (matters(sink, file)) TRY(describe_write(&view, file, files->pending, a, &changes[count++], err));
    }
    return pool_for(basis->env->pool, count, compare_change, &(index_job){basis, changes, NULL, sink}, err);
}

parka_status row_changes_of_commit(const read_context *basis, const char *instant, const tl_commit *commit,
                                   const row_change_sink *sink, parka_error *err) {
    arena a = {.mem = basis->env->mem};
    mdt_files files;
    parka_status rc = mdt_files_of_commit(instant, commit, &a, &files, err);
    if (!rc) rc = compare_commit(basis, commit, &files, sink, &a, err);
    arena_clear(&a);
    return rc;
}

static parka_status give_live_slice(void *self, size_t index, parka_error *err) {
    const index_job *job = self;
    return give_slice(job, &job->slices[index], give_added, err);
}

parka_status row_changes_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                   const row_change_sink *sink, parka_error *err) {
    return pool_for(context->env->pool, count, give_live_slice, &(index_job){context, NULL, slices, sink}, err);
}
