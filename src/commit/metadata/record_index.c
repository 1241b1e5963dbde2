#include "commit/metadata/record_index.h"

#include "metadata/records/records.h"
#include "read/slice/read_all.h"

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

parka_status record_index_read_keys(const read_context *context, const view_slice *slice, const keymap *only,
                                    col_array *out, parka_error *err) {
    size_t column = META_RECORD_KEY;
    col_array rows = {0};
    bool stored = context->state->config.has_meta_columns;
    const col_set *columns = stored ? &(col_set){1, &column} : &context->keys->stored_columns;
    if (!view_slice_exists(slice)) return col_init(context->env->mem, &keymap_strings, out, err);

    parka_status rc = slice_read_all(context, slice, columns, only, &rows, err);
    if (!rc && !stored) rc = keys_format(context->keys, &rows, out, err);
    if (!rc && stored) *out = col_move(&rows.children[column]);
    if (!rc && out->null_count)
        rc = err_set(err, PARKA_UNSUPPORTED, "a record index of rows without a key is not supported");
    col_clear(&rows);
    return rc;
}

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

static parka_status locate_change(void *self, size_t index, parka_error *err) {
    const index_job *job = self;
    const file_group_change *change = &job->changes[index];
    const view_file *log = change->log;
    view_slice alone = {.group = change->after.group, .num_logs = 1, .logs = &log, .pending = change->after.pending};
    slice_merge logged = {0};
    col_array before = {0}, after = {0};
    parka_status rc;
    if (log) TRY_DONE(merge_open(job->context, &alone, NULL, &logged, err));
    TRY_DONE(record_index_read_keys(job->context, &change->before, log ? &logged.log_keys : NULL, &before, err));
    TRY_DONE(record_index_read_keys(job->context, &change->after, log ? &logged.log_keys : NULL, &after, err));
    rc = add_difference(job, &change->after, &before, &after, err);
done:
    col_clear(&before);
    col_clear(&after);
    merge_close(&logged);
    return rc;
}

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

parka_status record_index_rows_of_commit(const read_context *basis, const tl_commit *commit, const mdt_files *files,
                                         mdt_edits *edits, parka_error *err) {
    if (tl_operation_compacts(commit->operation)) return PARKA_OK;
    arena a = {.mem = basis->env->mem};
    parka_status rc = locate_commit(basis, commit, files, edits, &a, err);
    arena_clear(&a);
    return rc;
}

static parka_status locate_slice(void *self, size_t index, parka_error *err) {
    const index_job *job = self;
    col_array keys = {0};
    parka_status rc = record_index_read_keys(job->context, &job->slices[index], NULL, &keys, err);
    if (!rc && keys.length) rc = add_keys(job, &job->slices[index], &keys, NULL, err);
    col_clear(&keys);
    return rc;
}

parka_status record_index_rows_of_slices(const read_context *context, const view_slice *slices, size_t count,
                                         mdt_edits *edits, parka_error *err) {
    return pool_for(context->env->pool, count, locate_slice, &(index_job){context, NULL, slices, edits}, err);
}
