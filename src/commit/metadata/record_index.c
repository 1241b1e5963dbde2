#include "commit/metadata/record_index.h"

#include "metadata/records/records.h"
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
    mdt_edits *edits;
} index_job;

/* ---- Reading keys ---- */

/* Takes the record keys out of a sparse batch. */
static parka_status take_keys(const read_context *context, col_array *rows, col_array *out, parka_error *err) {
    if (context->state->config.has_meta_columns) *out = col_move(&rows->children[META_RECORD_KEY]);
    else TRY(keys_format(context->keys, rows, out, err));
    return out->null_count ? err_set(err, PARKA_UNSUPPORTED, "a record index of rows without a key is not supported")
                           : PARKA_OK;
}

/* Splitting rows into shards takes the key's own columns. */
static parka_status choose_columns(const read_context *context, arena *a, col_set *out, parka_error *err) {
    bool is_stored = context->state->config.has_meta_columns;
    TRY(col_set_init(a, context->keys->stored_columns.count + 1, out, err));
    if (is_stored) col_set_add(out, META_RECORD_KEY);
    if (!is_stored || !shard_is_whole(context)) col_set_add_all(out, &context->keys->stored_columns);
    return PARKA_OK;
}

/* Gives the live record keys of the context's shard as a new string array; with `only`, just those. */
static parka_status read_keys(const read_context *context, const view_slice *slice, const keymap *only, col_array *out,
                              parka_error *err) {
    arena a = {.mem = context->env->mem};
    col_array rows = {0};
    col_set columns;
    if (!view_slice_exists(slice)) return col_init(a.mem, &keymap_strings, out, err);

    parka_status rc = choose_columns(context, &a, &columns, err);
    if (!rc) rc = slice_read_all(context, slice, &columns, only, &rows, err);
    if (!rc) rc = take_keys(context, &rows, out, err);
    col_clear(&rows);
    arena_clear(&a);
    return rc;
}

/* `out` may be zeroed. */
static parka_status append_next_keys(const slice_reader *reader, batch_cursor *cursor, col_array *out,
                                     parka_error *err) {
    col_array rows, keys = {0};
    parka_status rc = slice_read_batch(reader, cursor, &rows, err);
    if (!rc && rows.length) rc = take_keys(reader->merge.context, &rows, out->field ? &keys : out, err);
    if (!rc && keys.length) rc = col_append_range(out, &keys, 0, keys.length, err);
    col_clear(&keys);
    col_clear(&rows);
    return rc;
}

parka_status record_index_visit_keys(const read_context *context, const view_slice *slice, uint64_t least_bytes,
                                     record_keys_fn *use, void *use_context, parka_error *err) {
    arena a = {.mem = context->env->mem};
    read_selection selection = {0};
    slice_reader reader = {0};
    col_array keys = {0};
    if (!view_slice_exists(slice)) return PARKA_OK;

    parka_status rc = choose_columns(context, &a, &selection.columns, err);
    if (!rc) rc = slice_open(context, slice, &selection, NULL, &reader, err);
    for (batch_cursor cursor = {0}; !rc && cursor.part < reader.num_parts;) {
        rc = append_next_keys(&reader, &cursor, &keys, err);
        bool is_enough = cursor.part == reader.num_parts || col_size_bytes(&keys) >= least_bytes;
        if (rc || !keys.length || !is_enough) continue;
        rc = use(use_context, &keys, err);
        col_clear(&keys);
    }
    col_clear(&keys);
    slice_close(&reader);
    arena_clear(&a);
    return rc;
}

/* ---- One file group's rows ---- */

/* Points the keys at the slice's file group, or with a NULL slice deletes them. */
static parka_status add_keys(const index_job *job, const view_slice *slice, const col_array *keys,
                             const uint8_t *skipped, parka_error *err) {
    if (!slice) return mdt_edits_add_all(job->edits, keys, skipped, NULL, err);
    buf value = {.mem = col_mem(keys)};
    int64_t instant_ms = 0;
    tl_time_to_epoch(text_or(slice->pending, view_slice_instant(slice)), job->context->state->config.zone, &instant_ms);
    mdt_location_write(span_of_text(slice->group->partition), span_of_text(slice->group->file_id), instant_ms, &value);
    parka_status rc = mdt_edits_add_all(job->edits, keys, skipped, &value, err);
    buf_clear(&value);
    return rc;
}

/* Adds the keys that only `after` has, and deletes those that only `before` has. */
static parka_status add_difference(const index_job *job, const view_slice *slice, const col_array *before,
                                   const col_array *after, parka_error *err) {
    if (!before->length) return after->length ? add_keys(job, slice, after, NULL, err) : PARKA_OK;
    if (!after->length) return add_keys(job, NULL, before, NULL, err);
    keymap old = {.mem = col_mem(before)};
    uint32_t *rows = NULL;
    uint8_t *shared = NULL; /* For each row of `after`, then each of the old keys. */
    parka_status rc;

    TRY_DONE(keymap_add(&old, before, NULL, err));
    TRY_DONE(MEM_NEW(old.mem, rows, 2 * after->length, err));
    TRY_DONE(MEM_NEW(old.mem, shared, after->length + keymap_count(&old), err));
    uint32_t *numbers = rows + after->length;
    for (size_t i = keymap_find(&old, after, rows, numbers); i-- > 0;)
        shared[rows[i]] = shared[after->length + numbers[i]] = 1;
    TRY_DONE(add_keys(job, slice, after, shared, err));
    rc = add_keys(job, NULL, &old.keys, shared + after->length, err);
done:
    mem_free(rows);
    mem_free(shared);
    keymap_clear(&old);
    return rc;
}

typedef struct {
    const index_job *job;
    const view_slice *location; /* As for add_keys. */
} key_adder;

static parka_status add_batch(void *self, const col_array *keys, parka_error *err) {
    const key_adder *adder = self;
    return add_keys(adder->job, adder->location, keys, NULL, err);
}

typedef struct {
    const index_job *job;
    const file_group_change *change;
    const keymap *only; /* The keys that can differ, or NULL for all. */
} comparison;

/* A shard_fn. It adds nothing until both slices have been read. */
static parka_status compare_slices(void *self, const read_context *context, parka_error *err) {
    const comparison *c = self;
    col_array before = {0}, after = {0};
    parka_status rc = read_keys(context, &c->change->before, c->only, &before, err);
    if (!rc) rc = read_keys(context, &c->change->after, c->only, &after, err);
    if (!rc) rc = add_difference(c->job, &c->change->after, &before, &after, err);
    col_clear(&before);
    col_clear(&after);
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
        rc = compare_slices(&(comparison){job, change, &logged}, context, err);
        keymap_clear(&logged);
    }
    keymap_clear(&logged);
    log_blocks_clear(&blocks);
    return rc;
}

static parka_status locate_change(void *self, size_t index, parka_error *err) {
    const index_job *job = self;
    const file_group_change *change = &job->changes[index];
    if (!view_slice_exists(&change->before))
        return record_index_visit_keys(job->context, &change->after, 0, add_batch, &(key_adder){job, &change->after},
                                       err);
    if (!view_slice_exists(&change->after))
        return record_index_visit_keys(job->context, &change->before, 0, add_batch, &(key_adder){job, NULL}, err);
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

static bool may_change_keys(const view_file *file) {
    const tl_write_stat *stat = file->stat;
    return stat && (stat->num_inserts || stat->num_deletes || !stat->prev_commit);
}

static parka_status load_view(const tbl_state *state, const tl_commit *commit, const mdt_files *files, arena *a,
                              tbl_view *out, parka_error *err) {
    text_list paths = {0};
    size_t count = 0;
    TRY(ARENA_NEW(a, paths.at, files->count + commit->replaced.count + 1, err));
    for (size_t i = 0; i < commit->replaced.count; i++) paths.at[count++] = commit->replaced.at[i].partition;
    for (const view_file *file = files->at; file < files->at + files->count; file++) {
        if (may_change_keys(file) && file->stat->prev_commit) paths.at[count++] = file->partition;
    }

    sort_items(paths.at, count, sizeof *paths.at, text_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || strcmp(paths.at[i], paths.at[paths.count - 1]) != 0) paths.at[paths.count++] = paths.at[i];
    }
    *out = (tbl_view){.state = state};
    return count ? view_load(state, &paths, a, out, err) : PARKA_OK;
}

static parka_status locate_commit(const read_context *basis, const tl_commit *commit, const mdt_files *files,
                                  mdt_edits *edits, arena *a, parka_error *err) {
    file_group_change *changes;
    size_t count = 0;
    tbl_view view;
    TRY(load_view(basis->state, commit, files, a, &view, err));
    TRY(ARENA_NEW(a, changes, files->count + commit->replaced.count + 1, err));
    for (const tl_file_group_id *id = commit->replaced.at; id < commit->replaced.at + commit->replaced.count; id++)
        TRY(find_before(&view, id->partition, id->file_id, a, &changes[count++].before, err));
    for (const view_file *file = files->at; file < files->at + files->count; file++) {
        if (may_change_keys(file)) TRY(describe_write(&view, file, files->pending, a, &changes[count++], err));
    }
    return pool_for(basis->env->pool, count, locate_change, &(index_job){basis, changes, NULL, edits}, err);
}

parka_status record_index_rows_of_commit(const read_context *basis, const char *instant, const tl_commit *commit,
                                         mdt_edits *edits, parka_error *err) {
    if (tl_operation_compacts(commit->operation)) return PARKA_OK;
    arena a = {.mem = basis->env->mem};
    mdt_files files;
    parka_status rc = mdt_files_of_commit(instant, commit, &a, &files, err);
    if (!rc) rc = locate_commit(basis, commit, &files, edits, &a, err);
    arena_clear(&a);
    return rc;
}

static parka_status locate_slice(void *self, size_t index, parka_error *err) {
    const index_job *job = self;
    const view_slice *slice = &job->slices[index];
    return record_index_visit_keys(job->context, slice, 0, add_batch, &(key_adder){job, slice}, err);
}

parka_status record_index_rows_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                         mdt_edits *edits, parka_error *err) {
    return pool_for(context->env->pool, count, locate_slice, &(index_job){context, NULL, slices, edits}, err);
}
