#include "commit/metadata/instant.h"

#include "format/log/block.h"
#include "metadata/records/records.h"
#include "metadata/slice/fold.h"
#include "table/timeline/instant_files.h"

typedef enum { WRITE_LOG, WRITE_BASE, WRITE_FOLD } write_kind;

typedef struct {
    const mdt_edits *edits;
    size_t number;
    const mdt_group *group; /* NULL for a new one. */
    const char *key;
} group_write;

typedef struct {
    const locked_table *locked;
    const mdt_snapshot *snapshot;
    const char *instant;
    write_kind kind;
    arena a;
    buf writes, stats; /* One of each for each file. */
} instant_writer;

void mdt_update_edits_clear(mdt_update_edits *edits) {
    for (size_t i = 0; i < MDT_INDEXES; i++) mdt_edits_free(edits->of[i]);
    *edits = (mdt_update_edits){0};
}

parka_status mdt_instant_reopen(const locked_table *locked, mdt_snapshot *snapshot, parka_error *err) {
    mdt_close(snapshot);
    return mdt_open(locked->state, mdt_listed(&locked->state->config), snapshot, err);
}

static const char *slice_instant(const mdt_group *group) {
    if (group->base) return group->base->instant;
    return group->num_logs ? group->logs[0]->instant : group->files->instant;
}

/* metadata/losses.h says what a name's write token holds. */
static const char *name_log(instant_writer *w, const mdt_group *group) {
    size_t groups = group->base ? w->snapshot->groups[group->index].count : 0;
    if (!tbl_logs_name_slices(&w->snapshot->own.config))
        return arena_printf(&w->a, ".%s_%s.log.1_%zu-0-0", group->file_id, w->instant, groups);
    const mdt_file *last = group->num_logs ? group->logs[group->num_logs - 1] : NULL;
    return arena_printf(&w->a, ".%s_%s.log.%u_%zu-0-0", group->file_id, last ? last->instant : slice_instant(group),
                        last ? last->parts.number + 1 : 1, groups);
}

static parka_status add_write(instant_writer *w, mdt_index index, group_write write, parka_error *err) {
    const mdt_group *group = write.group;
    tl_write_stat stat = {
        .partition = mdt_index_name(index),
        .file_id = group ? group->file_id : arena_printf(&w->a, "%s%04zu-0", mdt_id_prefix(index), write.number),
        .prev_commit = group ? slice_instant(group) : NULL,
    };
    if (group && w->kind == WRITE_LOG) {
        TRY(ARENA_NEW(&w->a, stat.log_names.at, 1, err));
        stat.log_names.at[stat.log_names.count++] = stat.name = name_log(w, group);
        stat.base_name = group->base ? group->base->name : NULL;
    } else if (stat.file_id) {
        size_t groups = write.edits ? mdt_edits_groups(write.edits) : w->snapshot->groups[index].count;
        stat.name = arena_printf(&w->a, "%s_%zu-0-0_%s.hfile", stat.file_id, groups, w->instant);
    }
    if (!(write.key = store_join(&w->a, mdt_folder(index), stat.name))) return err_memory(err);
    BUF_PUSH(&w->writes, write);
    BUF_PUSH(&w->stats, stat);
    return w->writes.failed || w->stats.failed ? err_memory(err) : PARKA_OK;
}

static parka_status write_file(void *self, size_t i, parka_error *err) {
    const instant_writer *w = self;
    const group_write *write = BUF_ITEMS(&w->writes, group_write) + i;
    tl_write_stat *stat = BUF_ITEMS(&w->stats, tl_write_stat) + i;
    store *s = w->snapshot->data->env->store;
    parka_status rc;
    if (w->kind == WRITE_LOG) {
        buf blocks = {.mem = w->a.mem};
        rc = mdt_edits_print_log(write->edits, write->number, w->instant, &blocks, stat, err);
        if (!rc) rc = s->ops->create(s, write->key, buf_span(&blocks), err);
        buf_clear(&blocks);
        return rc;
    }
    store_upload *upload;
    TRY(s->ops->upload(s, write->key, &upload, err));
    rc = w->kind == WRITE_FOLD ? mdt_fold_group(w->snapshot, write->group, &upload->output, stat, err)
                               : mdt_edits_write_base(write->edits, write->number, &upload->output, stat, err);
    if (!rc) rc = upload->finish(upload, err);
    upload->free(upload);
    return rc;
}

static parka_status enter_state(instant_writer *w, instant_state state, const char *completed, span body,
                                parka_error *err) {
    store *s = w->snapshot->data->env->store;
    tl_action action = w->kind == WRITE_FOLD ? ACTION_COMPACTION : ACTION_DELTA_COMMIT;
    const char *key = instant_key(&w->snapshot->own.config, w->instant, completed, action, state, &w->a);
    parka_status rc = key ? s->ops->create(s, key, body, err) : err_memory(err);
    return rc == PARKA_EXISTS && state == TL_INFLIGHT ? PARKA_OK : rc;
}

static parka_status complete(instant_writer *w, parka_error *err) {
    static const tl_operation operations[] = {OPERATION_UPSERT_PREPPED, OPERATION_BULK_INSERT, OPERATION_COMPACT};
    bool timed = tbl_has_completion_times(&w->snapshot->own.config);
    tl_commit commit = {.operation = operations[w->kind],
                        .schema = mdt_schema_json,
                        .num_stats = BUF_COUNT(&w->stats, tl_write_stat),
                        .stats = BUF_ITEMS(&w->stats, tl_write_stat)};
    buf body = {.mem = w->a.mem};
    tl_time completed = {0};
    parka_status rc = tl_commit_print(&commit, false, timed, &body, err);
    if (!rc && timed) rc = locked_table_new_time(w->locked, &completed, err);
    if (!rc) rc = w->locked->lock->renew(w->locked->lock, err);
    if (!rc) rc = enter_state(w, TL_COMPLETED, completed.text, buf_span(&body), err);
    buf_clear(&body);
    return rc;
}

static instant_writer begin(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                            write_kind kind) {
    mem_pool *mem = snapshot->a.mem;
    return (instant_writer){locked, snapshot, instant, kind, {.mem = mem}, {.mem = mem}, {.mem = mem}};
}

/* Passes on `rc`, the outcome of listing the writes. Logs are small, so waiting for the store is most of their cost. */
static parka_status finish(instant_writer *w, parka_status rc, const buf *plan, parka_error *err) {
    const tbl_env *env = w->snapshot->data->env;
    size_t count = BUF_COUNT(&w->writes, group_write);
    bool waits = w->kind == WRITE_LOG && store_is_remote(env->store);
    if (!rc && plan) rc = enter_state(w, TL_REQUESTED, NULL, buf_span(plan), err);
    if (!rc) rc = enter_state(w, TL_INFLIGHT, NULL, (span){0}, err);
    if (!rc)
        rc = waits ? store_for(env->store, count, write_file, w, err) : pool_for(env->pool, count, write_file, w, err);
    if (!rc) rc = complete(w, err);
    buf_clear(&w->writes);
    buf_clear(&w->stats);
    arena_clear(&w->a);
    return rc;
}

static parka_status commit_edits(instant_writer *w, const mdt_update_edits *edits, parka_error *err) {
    parka_status rc = PARKA_OK;
    for (mdt_index index = MDT_FILES; index < MDT_INDEXES; index++) {
        const mdt_edits *rows = edits->of[index];
        const mdt_groups *groups = &w->snapshot->groups[index];
        for (size_t i = 0; !rc && rows && i < mdt_edits_groups(rows); i++) {
            if (w->kind == WRITE_LOG && !mdt_edits_touch(rows, i)) continue;
            rc = add_write(w, index, (group_write){rows, i, i < groups->count ? &groups->at[i] : NULL, NULL}, err);
        }
    }
    return finish(w, rc, &(buf){0}, err);
}

parka_status mdt_commit_logs(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                             const mdt_update_edits *edits, parka_error *err) {
    instant_writer w = begin(locked, snapshot, instant, WRITE_LOG);
    return commit_edits(&w, edits, err);
}

parka_status mdt_commit_bases(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                              const mdt_update_edits *edits, parka_error *err) {
    instant_writer w = begin(locked, snapshot, instant, WRITE_BASE);
    return commit_edits(&w, edits, err);
}

parka_status mdt_commit_folds(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                              const buf *plan, const mdt_group *groups, size_t count, parka_error *err) {
    instant_writer w = begin(locked, snapshot, instant, WRITE_FOLD);
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < count; i++)
        rc = add_write(&w, groups[i].index, (group_write){.group = &groups[i]}, err);
    return finish(&w, rc, plan, err);
}

parka_status mdt_instant_remove_file(const mdt_snapshot *snapshot, const mdt_group *group, const mdt_file *file,
                                     bool durably, parka_error *err) {
    store *s = snapshot->data->env->store;
    arena a = {.mem = snapshot->a.mem};
    const char *key = store_join(&a, mdt_folder(group->index), file->name);
    parka_status rc = key ? s->ops->remove(s, key, durably, err) : err_memory(err);
    arena_clear(&a);
    return rc;
}

/* An old log's name does not say who wrote it, but its blocks do. */
static parka_status is_written_by(const mdt_snapshot *snapshot, const mdt_group *group, const mdt_file *file,
                                  const char *instant, arena *a, bool *out, parka_error *err) {
    *out = !strcmp(file->instant, instant);
    if (file->parts.kind != FILE_LOG || !tbl_logs_name_slices(&snapshot->own.config)) return PARKA_OK;
    buf bytes = {.mem = a->mem};
    const char *key = store_join(a, mdt_folder(group->index), file->name);
    parka_status rc = key ? store_read(snapshot->data->env->store, key, &bytes, err) : err_memory(err);
    *out = !rc && bytes.size;
    for (uint64_t offset = 0; !rc && *out && offset < bytes.size;) {
        log_block block;
        rc = log_block_next(buf_span(&bytes), &offset, &block, err);
        *out = span_is(block.header[LOG_KEY_INSTANT], instant);
    }
    buf_clear(&bytes);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc; /* It went with another instant of the same restore. */
}

static parka_status remove_files(const mdt_snapshot *snapshot, const char *instant, arena *a, parka_error *err) {
    for (const mdt_groups *groups = snapshot->groups; groups < snapshot->groups + MDT_INDEXES; groups++) {
        for (const mdt_group *group = groups->at; group < groups->at + groups->count; group++) {
            for (const mdt_file *file = group->files; file < group->files + group->num_files; file++) {
                bool written;
                TRY(is_written_by(snapshot, group, file, instant, a, &written, err));
                if (written) TRY(mdt_instant_remove_file(snapshot, group, file, true, err));
            }
        }
    }
    return PARKA_OK;
}

static parka_status remove_state(const mdt_snapshot *snapshot, const tl_instant *instant, instant_state state, arena *a,
                                 parka_error *err) {
    store *s = snapshot->data->env->store;
    const char *key =
        instant_key(&snapshot->own.config, instant->requested, instant->completed, ACTION_DELTA_COMMIT, state, a);
    return key ? s->ops->remove(s, key, true, err) : err_memory(err);
}

/* It goes back the way it came, so whatever a crash leaves is pending. */
parka_status mdt_instant_forget(const mdt_snapshot *snapshot, const char *instant, parka_error *err) {
    const tl_instant *found = tl_find_write(&snapshot->own.timeline, instant);
    if (!found || found->action != ACTION_DELTA_COMMIT) return PARKA_OK;
    arena a = {.mem = snapshot->a.mem};
    parka_status rc = found->completed ? remove_state(snapshot, found, TL_COMPLETED, &a, err) : PARKA_OK;
    if (!rc) rc = remove_files(snapshot, instant, &a, err);
    if (!rc) rc = remove_state(snapshot, found, TL_INFLIGHT, &a, err);
    if (!rc) rc = remove_state(snapshot, found, TL_REQUESTED, &a, err);
    arena_clear(&a);
    return rc;
}
