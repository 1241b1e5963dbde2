#include "commit/metadata/update.h"

#include "commit/metadata/build.h"
#include "commit/metadata/compact.h"
#include "commit/metadata/instant.h"
#include "commit/metadata/partition_stats.h"
#include "commit/metadata/record_index.h"
#include "table/timeline/avro_models.h"

struct mdt_update {
    const read_context *basis;
    const tbl_settings *settings;
    const char *instant;
    const tl_commit *commit;

    /* Of the last preparation. */
    bool prepared;
    arena a;
    mdt_columns columns;
    partition_summaries written;
    mdt_update_edits edits;
};

parka_status mdt_update_new(const read_context *basis, const tbl_settings *settings, const char *instant,
                            const tl_commit *commit, mdt_update **out, parka_error *err) {
    TRY(MEM_NEW(basis->env->mem, *out, 1, err));
    **out = (mdt_update){basis, settings, instant, commit, .a.mem = basis->env->mem};
    return PARKA_OK;
}

static void discard(mdt_update *m) {
    m->prepared = false;
    mdt_update_edits_clear(&m->edits);
    arena_clear(&m->a);
}

void mdt_update_free(mdt_update *m) {
    if (m) discard(m);
    mem_free(m);
}

static parka_status new_edits(const mdt_snapshot *snapshot, const tbl_settings *settings, mdt_update_edits *out,
                              parka_error *err) {
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        size_t count = snapshot->groups[i].count;
        if (count) TRY(mdt_edits_new(snapshot->data->env, i, count, settings->spill_folder, &out->of[i], err));
    }
    return PARKA_OK;
}

/* Under the lock the snapshot's state is newer than the basis, and no conflict means that it has the same keys. */
static parka_status prepare(mdt_update *m, const mdt_snapshot *snapshot, parka_error *err) {
    read_context context = *m->basis;
    context.state = snapshot->data;
    mdt_edits **edits = m->edits.of;
    mdt_files files;
    discard(m);
    TRY(new_edits(snapshot, m->settings, &m->edits, err));
    TRY(mdt_files_of_commit(m->instant, m->commit, &m->a, &files, err));
    TRY(mdt_files_list(&files, false, m->a.mem, edits[MDT_FILES], err));
    if (edits[MDT_COLUMN_STATS] || edits[MDT_PARTITION_STATS]) {
        TRY(mdt_columns_load(snapshot->data, m->basis->schema, &m->a, &m->columns, err));
        TRY(column_stats_gather(&context, &m->columns, &files, edits[MDT_COLUMN_STATS], &m->a, &m->written, err));
    }
    if (edits[MDT_RECORD_INDEX])
        TRY(record_index_rows_of_commit(&context, m->commit, &files, edits[MDT_RECORD_INDEX], err));
    m->prepared = true;
    return PARKA_OK;
}

parka_status mdt_update_prepare(mdt_update *m, parka_error *err) {
    const tbl_state *state = m->basis->state;
    mdt_snapshot snapshot;
    if (!mdt_listed(&state->config)) return PARKA_OK;
    parka_status rc = mdt_open(state, mdt_listed(&state->config), &snapshot, err);
    if (!rc && snapshot.whole) rc = prepare(m, &snapshot, err);
    mdt_close(&snapshot);
    return rc == PARKA_NO_MEMORY || rc == PARKA_IO ? rc : PARKA_OK;
}

/* Indexes may have been built, dropped or given other columns since. */
static parka_status check_preparation(mdt_update *m, const mdt_snapshot *snapshot, parka_error *err) {
    mdt_columns now;
    for (size_t i = 0; i < MDT_INDEXES; i++)
        m->prepared &= snapshot->groups[i].count == (m->edits.of[i] ? mdt_edits_groups(m->edits.of[i]) : 0);
    if (!m->prepared || !m->edits.of[MDT_COLUMN_STATS]) return PARKA_OK;
    TRY(mdt_columns_load(snapshot->data, m->basis->schema, &m->a, &now, err));
    m->prepared = now.count == m->columns.count && now.typed == m->columns.typed;
    for (size_t i = 0; m->prepared && i < now.count; i++) m->prepared = now.at[i].field == m->columns.at[i].field;
    return PARKA_OK;
}

/* An instant that is run again may have been here before. Old logs bear their slice's instant, which a pending
 * compaction leaves open. */
static parka_status open_for_logs(locked_table *locked, const char *instant, mdt_snapshot *out, parka_error *err) {
    TRY(mdt_open(locked->state, mdt_listed(&locked->state->config), out, err));
    if (tl_find_write(&out->own.timeline, instant)) {
        TRY(mdt_instant_forget(out, instant, err));
        TRY(mdt_instant_reopen(locked, out, err));
    }
    bool unsettled = tbl_logs_name_slices(&out->own.config) && mdt_compact_pending(out);
    if (out->whole && !unsettled) return PARKA_OK;
    TRY(out->whole ? mdt_compact_finish(locked, out, err) : mdt_build_again(locked, locked->state, err));
    TRY(mdt_instant_reopen(locked, out, err));
    return out->whole ? PARKA_OK : err_set(err, PARKA_CORRUPT, "the metadata table is incomplete");
}

/* Bounds that only widen do no harm should the commit fail, so they can go in once more under an instant of their own.
 */
static parka_status widen_again(const mdt_update *m, const locked_table *locked, const mdt_snapshot *snapshot,
                                parka_error *err) {
    mdt_update_edits edits = {.of[MDT_PARTITION_STATS] = m->edits.of[MDT_PARTITION_STATS]};
    tl_time instant;
    TRY(locked_table_new_time(locked, &instant, err));
    return mdt_commit_logs(locked, snapshot, instant.text, &edits, err);
}

/* Logs apply in the order of their instants. A write that kept its instant through a retry may add a key that a later
 * instant has deleted, and would lose it unless that delete is in a base file by then. */
static bool follows_later_deletes(const mdt_update *m) {
    const tl_timeline *seen = &m->basis->state->timeline;
    if (!m->edits.of[MDT_RECORD_INDEX] || tl_operation_compacts(m->commit->operation)) return false;
    for (size_t i = seen->count; i && strcmp(seen->at[i - 1].requested, m->instant) > 0; i--) {
        const tl_commit *later = seen->at[i - 1].commit;
        for (size_t j = 0; later && j < later->num_stats; j++) {
            if (later->stats[j].num_deletes) return true;
        }
        if (later && later->replaced.count) return true;
    }
    return false;
}

static parka_status fold_later_deletes(const mdt_update *m, const locked_table *locked, mdt_snapshot *snapshot,
                                       parka_error *err) {
    tl_time instant;
    if (tbl_logs_name_slices(&snapshot->own.config) || !follows_later_deletes(m)) return PARKA_OK;
    if (mdt_compact_weigh(snapshot).blocked)
        return err_set(err, PARKA_CONFLICT, "another writer deleted keys during this write");
    TRY(mdt_compact_run(locked, &instant, err));
    return mdt_instant_reopen(locked, snapshot, err);
}

static parka_status advise(parka_status rc, parka_error *err) {
    return rc == PARKA_CORRUPT ? err_wrap(err, rc, "the metadata table, which `parka index build` makes anew") : rc;
}

parka_status mdt_update_publish(mdt_update *m, locked_table *locked, parka_error *err) {
    mdt_snapshot snapshot;
    parka_status rc;
    if (!mdt_listed(&locked->state->config)) return PARKA_OK;
    TRY_DONE(open_for_logs(locked, m->instant, &snapshot, err));
    TRY_DONE(check_preparation(m, &snapshot, err));
    if (!m->prepared) TRY_DONE(prepare(m, &snapshot, err));
    TRY_DONE(fold_later_deletes(m, locked, &snapshot, err));
    mdt_edits *bounds = m->edits.of[MDT_PARTITION_STATS];
    if (bounds)
        TRY_DONE(
            advise(partition_stats_add_edits(m->basis, &snapshot, &m->columns, &m->written, &m->a, bounds, err), err));
    TRY_DONE(mdt_commit_logs(locked, &snapshot, m->instant, &m->edits, err));
    if (bounds && partition_stats_are_overtaken(locked->state, m->instant)) rc = widen_again(m, locked, &snapshot, err);
done:
    mdt_close(&snapshot);
    return rc;
}

static parka_status list_cleaned(const json_t *record, arena *a, mdt_files *out, parka_error *err) {
    buf files = {.mem = a->mem};
    const char *partition;
    json_t *cleaned;
    json_object_foreach(json_object_get(record, "partitionMetadata"), partition, cleaned) {
        const json_t *names = json_object_get(cleaned, "deletePathPatterns");
        for (size_t i = 0; i < json_array_size(names); i++) {
            view_file file = {.partition = partition, .name = json_string_value(json_array_get(names, i))};
            file.kind = file_name_parse(file.name).kind;
            BUF_PUSH(&files, file);
        }
    }
    *out = (mdt_files){.count = BUF_COUNT(&files, view_file)};
    return (out->at = arena_adopt(a, &files)) ? PARKA_OK : err_memory(err);
}

parka_status mdt_update_publish_clean(locked_table *locked, const char *instant, const json_t *record,
                                      parka_error *err) {
    arena a = {.mem = locked->state->env->mem};
    mdt_update_edits edits = {0};
    mdt_snapshot snapshot;
    mdt_files files;
    parka_status rc;
    if (!mdt_listed(&locked->state->config)) return PARKA_OK;
    TRY_DONE(open_for_logs(locked, instant, &snapshot, err));
    TRY_DONE(new_edits(&snapshot, locked->settings, &edits, err));
    TRY_DONE(list_cleaned(record, &a, &files, err));
    TRY_DONE(mdt_files_list(&files, true, a.mem, edits.of[MDT_FILES], err));
    if (edits.of[MDT_COLUMN_STATS]) {
        tbl_schema schema;
        mdt_columns columns;
        TRY_DONE(schema_load(locked->state, TL_NOW, &a, &schema, err));
        TRY_DONE(mdt_columns_load(locked->state, &schema, &a, &columns, err));
        TRY_DONE(column_stats_delete(&columns, &files, a.mem, edits.of[MDT_COLUMN_STATS], err));
    }
    rc = mdt_commit_logs(locked, &snapshot, instant, &edits, err);
done:
    mdt_update_edits_clear(&edits);
    mdt_close(&snapshot);
    arena_clear(&a);
    return rc;
}
