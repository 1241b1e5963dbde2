#include "commit/metadata/instant.h"

#include <assert.h>

#include "format/log/block.h"
#include "metadata/records/records.h"
#include "metadata/slice/fold.h"
#include "table/timeline/instant_files.h"
#include "util/budget.h"
#include "util/vec.h"

typedef enum { WRITE_LOG, WRITE_BASE, WRITE_FOLD } write_kind;

typedef struct {
    const mdt_file_groups *stored; /* Its index, as it is before the instant. */
    const mdt_edits *edits;
    size_t number;                    /* Of the file group, within its index. */
    const mdt_file_group *file_group; /* NULL for a new one. */
    const char *file_id, *key;
    const mdt_printed_log *log; /* NULL unless the file is a log. */
    uint32_t earlier_logs;      /* How many the instant gives the file group before this one. */
} planned_file;

typedef struct {
    const locked_table *locked;
    const mdt_snapshot *snapshot;
    const char *instant;
    write_kind kind;
    arena a;
    VEC(planned_file) files;
    VEC(tl_write_stat) stats; /* One for each of `files`. */
    uint64_t log_bytes;
} instant_writer;

void mdt_update_edits_clear(mdt_update_edits *edits) {
    for (size_t i = 0; i < MDT_MOST_INDEXES; i++) mdt_edits_free(edits->of[i]);
    *edits = (mdt_update_edits){0};
}

parka_status mdt_instant_reopen(const locked_table *locked, mdt_snapshot *snapshot, parka_error *err) {
    mdt_close(snapshot);
    return mdt_open(locked->state, mdt_listed(&locked->state->config), snapshot, err);
}

static const char *slice_instant(const mdt_file_group *file_group) {
    if (file_group->base) return file_group->base->instant;
    return file_group->num_logs ? file_group->logs[0]->instant : file_group->files->instant;
}

/* metadata/losses.h says what a name's write token holds. */
static size_t count_in_token(const planned_file *planned) {
    bool has_base = planned->file_group && planned->file_group->base;
    if (planned->stored->is_partitioned || (planned->log && !has_base)) return 0;
    return planned->edits ? mdt_edits_file_groups(planned->edits) : planned->stored->count;
}

static const char *name_log(instant_writer *writer, const planned_file *planned) {
    const mdt_file_group *file_group = planned->file_group;
    uint32_t earlier_logs = planned->earlier_logs;
    size_t num_file_groups = count_in_token(planned);
    if (!file_group || !tbl_logs_name_slices(&writer->snapshot->own.config))
        return arena_printf(&writer->a, ".%s_%s.log.%u_%zu-0-0", planned->file_id, writer->instant, earlier_logs + 1,
                            num_file_groups);
    const mdt_file *last = file_group->num_logs ? file_group->logs[file_group->num_logs - 1] : NULL;
    return arena_printf(&writer->a, ".%s_%s.log.%u_%zu-0-0", file_group->file_id,
                        last ? last->instant : slice_instant(file_group),
                        (last ? last->parts.number : 0) + earlier_logs + 1, num_file_groups);
}

static parka_status add_write(instant_writer *writer, planned_file planned, parka_error *err) {
    const mdt_file_group *file_group = planned.file_group;
    if (file_group) planned.file_id = file_group->file_id;
    if (!planned.file_id) return err_memory(err);

    tl_write_stat stat = {
        .partition = planned.stored->index->name,
        .file_id = planned.file_id,
        .prev_commit = file_group ? slice_instant(file_group) : NULL,
    };
    if (planned.log) {
        TRY(ARENA_NEW(&writer->a, stat.log_names.at, 1, err));
        stat.log_names.at[stat.log_names.count++] = stat.name = name_log(writer, &planned);
        stat.base_name = file_group && file_group->base ? file_group->base->name : NULL;
        stat.prev_commit = text_or(stat.prev_commit, writer->instant);
    } else {
        stat.name =
            arena_printf(&writer->a, "%s_%zu-0-0_%s.hfile", stat.file_id, count_in_token(&planned), writer->instant);
    }

    if (!(planned.key = store_join(&writer->a, planned.stored->index->folder, stat.name))) return err_memory(err);
    VEC_PUSH(&writer->files, planned);
    VEC_PUSH(&writer->stats, stat);
    return writer->files.failed || writer->stats.failed ? err_memory(err) : PARKA_OK;
}

/* A log is created whole, since only that call fails for a writer that has lost the lock. */
static parka_status store_log(const instant_writer *writer, const planned_file *planned, tl_write_stat *stat,
                              parka_error *err) {
    store *s = writer->snapshot->data->env->store;
    const mdt_printed_log *log = planned->log;
    stat->num_writes = stat->num_updates = log->num_writes;
    stat->num_deletes = log->num_deletes;
    stat->size = log->bytes.size;

    uint8_t *bytes = mem_alloc(writer->a.mem, log->bytes.size);
    parka_status rc = bytes ? io_read(log->spool, log->bytes.offset, bytes, log->bytes.size, err) : err_memory(err);
    if (!rc) rc = s->ops->create(s, planned->key, (span){bytes, log->bytes.size}, err);
    mem_free(bytes);
    return rc;
}

static parka_status write_file(void *self, size_t i, parka_error *err) {
    const instant_writer *writer = self;
    const planned_file *planned = writer->files.at + i;
    tl_write_stat *stat = writer->stats.at + i;
    store *s = writer->snapshot->data->env->store;
    parka_status rc;
    if (planned->log) return store_log(writer, planned, stat, err);

    store_upload *upload;
    TRY(s->ops->upload(s, planned->key, &upload, err));
    rc = writer->kind == WRITE_FOLD
             ? mdt_fold_file_group(writer->snapshot, planned->file_group, &upload->output, stat, err)
             : mdt_edits_write_base(planned->edits, planned->number, &upload->output, stat, err);
    if (!rc) rc = upload->finish(upload, err);
    upload->free(upload);
    return rc;
}

static parka_status enter_state(instant_writer *writer, instant_state state, const char *completed, span body,
                                parka_error *err) {
    store *s = writer->snapshot->data->env->store;
    tl_action action = writer->kind == WRITE_FOLD ? ACTION_COMPACTION : ACTION_DELTA_COMMIT;
    const char *key = instant_key(&writer->snapshot->own.config, writer->instant, completed, action, state, &writer->a);
    parka_status rc = key ? s->ops->create(s, key, body, err) : err_memory(err);
    return rc == PARKA_EXISTS && state == TL_INFLIGHT ? PARKA_OK : rc;
}

static parka_status complete(instant_writer *writer, parka_error *err) {
    static const tl_operation operations[] = {OPERATION_UPSERT_PREPPED, OPERATION_BULK_INSERT, OPERATION_COMPACT};
    bool timed = tbl_has_completion_times(&writer->snapshot->own.config);
    tl_commit commit = {.operation = operations[writer->kind],
                        .schema = mdt_schema_json,
                        .num_stats = writer->stats.count,
                        .stats = writer->stats.at};
    buf body = {.mem = writer->a.mem};
    tl_time completed = {0};
    parka_status rc = tl_commit_print(&commit, false, timed, &body, err);
    if (!rc && timed) rc = locked_table_new_time(writer->locked, &completed, err);
    if (!rc) rc = writer->locked->lock->renew(writer->locked->lock, err);
    if (!rc) rc = enter_state(writer, TL_COMPLETED, completed.text, buf_span(&body), err);
    buf_clear(&body);
    return rc;
}

static instant_writer begin(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                            write_kind kind) {
    assert(locked->lock);
    mem_pool *mem = snapshot->a.mem;
    return (instant_writer){locked, snapshot, instant, kind, {.mem = mem}, {.mem = mem}, .stats.mem = mem};
}

/* Requests the instant, writes the planned files, completes it, and frees the writer. `rc` is the result of planning
 * the files. On a remote store, logs that fit in memory together are written by the threads that only wait. */
static parka_status finish(instant_writer *writer, parka_status rc, const buf *plan, parka_error *err) {
    const tbl_env *env = writer->snapshot->data->env;
    size_t count = writer->files.count;
    bool waits =
        writer->kind == WRITE_LOG && store_is_remote(env->store) && writer->log_bytes <= budget_index_rows(env->mem);
    if (!rc && plan) rc = enter_state(writer, TL_REQUESTED, NULL, buf_span(plan), err);
    if (!rc) rc = enter_state(writer, TL_INFLIGHT, NULL, (span){0}, err);
    if (!rc)
        rc = waits ? store_for(env->store, count, write_file, writer, err)
                   : pool_for(env->pool, count, write_file, writer, err);
    if (!rc) rc = complete(writer, err);

    VEC_CLEAR(&writer->files);
    VEC_CLEAR(&writer->stats);
    arena_clear(&writer->a);
    return rc;
}

static parka_status add_logs(instant_writer *writer, planned_file planned, parka_error *err) {
    size_t count;
    const mdt_printed_log *logs = mdt_edits_logs(planned.edits, planned.number, &count);
    for (; planned.earlier_logs < count; planned.earlier_logs++) {
        planned.log = &logs[planned.earlier_logs];
        writer->log_bytes += planned.log->bytes.size;
        TRY(add_write(writer, planned, err));
    }
    return PARKA_OK;
}

static parka_status commit_edits(instant_writer *writer, const mdt_update_edits *edits, parka_error *err) {
    parka_status rc = PARKA_OK;
    for (size_t index = 0; !rc && index < writer->snapshot->num_indexes; index++) {
        mdt_edits *rows = edits->of[index];
        const mdt_file_groups *file_groups = &writer->snapshot->groups[index];
        if (rows && writer->kind == WRITE_LOG) rc = mdt_edits_print_logs(rows, writer->instant, err);
        for (size_t i = 0; !rc && rows && i < mdt_edits_file_groups(rows); i++) {
            planned_file planned = {file_groups, rows, .number = i};
            planned.file_group = mdt_edits_target(rows, i, file_groups, &writer->a, &planned.file_id);
            rc = (writer->kind == WRITE_LOG ? add_logs : add_write)(writer, planned, err);
        }
    }
    return finish(writer, rc, &(buf){0}, err);
}

parka_status mdt_commit_logs(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                             const mdt_update_edits *edits, parka_error *err) {
    instant_writer writer = begin(locked, snapshot, instant, WRITE_LOG);
    return commit_edits(&writer, edits, err);
}

parka_status mdt_commit_bases(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                              const mdt_update_edits *edits, parka_error *err) {
    instant_writer writer = begin(locked, snapshot, instant, WRITE_BASE);
    return commit_edits(&writer, edits, err);
}

parka_status mdt_commit_folds(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                              const buf *plan, const mdt_file_group *file_groups, size_t count, parka_error *err) {
    instant_writer writer = begin(locked, snapshot, instant, WRITE_FOLD);
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < count; i++) {
        const mdt_file_groups *stored = &snapshot->groups[mdt_place_of(snapshot, file_groups[i].index->name)];
        rc = add_write(&writer, (planned_file){stored, .file_group = &file_groups[i]}, err);
    }
    return finish(&writer, rc, plan, err);
}

parka_status mdt_instant_remove_file(const mdt_snapshot *snapshot, const mdt_file_group *file_group,
                                     const mdt_file *file, bool durably, parka_error *err) {
    store *s = snapshot->data->env->store;
    arena a = {.mem = snapshot->a.mem};
    const char *key = store_join(&a, file_group->index->folder, file->name);
    parka_status rc = key ? s->ops->remove(s, key, durably, err) : err_memory(err);
    arena_clear(&a);
    return rc;
}

/* An old log's name does not say who wrote it, but its blocks do. */
static parka_status is_written_by(const mdt_snapshot *snapshot, const mdt_file_group *file_group, const mdt_file *file,
                                  const char *instant, arena *a, bool *out, parka_error *err) {
    *out = !strcmp(file->instant, instant);
    if (file->parts.kind != FILE_LOG || !tbl_logs_name_slices(&snapshot->own.config)) return PARKA_OK;
    buf bytes = {.mem = a->mem};
    const char *key = store_join(a, file_group->index->folder, file->name);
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
    for (const mdt_file_groups *file_groups = snapshot->groups; file_groups < snapshot->groups + snapshot->num_indexes;
         file_groups++) {
        for (const mdt_file_group *file_group = file_groups->at; file_group < file_groups->at + file_groups->count;
             file_group++) {
            for (const mdt_file *file = file_group->files; file < file_group->files + file_group->num_files; file++) {
                bool written;
                TRY(is_written_by(snapshot, file_group, file, instant, a, &written, err));
                if (written) TRY(mdt_instant_remove_file(snapshot, file_group, file, true, err));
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

/* The files go in the opposite order to that in which they were made, so whatever a crash leaves is a pending
 * instant. */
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
