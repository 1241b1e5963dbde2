#include "commit/metadata/update.h"

#include "commit/metadata/build.h"
#include "commit/metadata/compact.h"
#include "commit/metadata/instant.h"
#include "commit/metadata/partition_stats.h"
#include "commit/metadata/record_index.h"
#include "commit/unseen.h"
#include "table/timeline/avro_models.h"
#include "util/vec.h"

struct mdt_update {
    const read_context *basis;
    const tbl_settings *settings;
    const char *instant;
    const tl_commit *commit;

    /* Of the last preparation. The record index costs the most by far, so it is kept when the rest is outdated. */
    bool has_files, has_keys;
    tbl_state *keys_state; /* Retained, if the keys were read from a later state than the basis. */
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

static void discard_files(mdt_update *update) {
    mdt_edits *keys = update->edits.of[MDT_RECORD_INDEX];
    update->has_files = false;
    update->edits.of[MDT_RECORD_INDEX] = NULL;
    mdt_update_edits_clear(&update->edits);
    update->edits.of[MDT_RECORD_INDEX] = keys;
    arena_clear(&update->a);
}

static void discard_keys(mdt_update *update) {
    update->has_keys = false;
    mdt_edits_free(update->edits.of[MDT_RECORD_INDEX]);
    update->edits.of[MDT_RECORD_INDEX] = NULL;
    tbl_state_release(update->keys_state);
    update->keys_state = NULL;
}

void mdt_update_free(mdt_update *update) {
    if (!update) return;
    discard_files(update);
    discard_keys(update);
    mem_free(update);
}

/* Starts the edits of those of the `indexes` that the snapshot has. */
static parka_status new_edits(const mdt_snapshot *snapshot, const tbl_settings *settings, mdt_indexes indexes,
                              mdt_update_edits *out, parka_error *err) {
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        size_t count = indexes & MDT_BIT(i) ? snapshot->groups[i].count : 0;
        if (count) TRY(mdt_edits_new(snapshot->data->env, i, count, settings->spill_folder, &out->of[i], err));
    }
    return PARKA_OK;
}

/* Works out the rows of every index but the record index. */
static parka_status prepare_files(mdt_update *update, const mdt_snapshot *snapshot, const tbl_state *state,
                                  parka_error *err) {
    read_context context = *update->basis;
    context.state = state;
    mdt_edits **edits = update->edits.of;
    mdt_files files;
    discard_files(update);
    TRY(new_edits(snapshot, update->settings, mdt_listed(&snapshot->data->config) & ~MDT_BIT(MDT_RECORD_INDEX),
                  &update->edits, err));
    TRY(mdt_files_of_commit(update->instant, update->commit, &update->a, &files, err));
    TRY(mdt_files_list(&files, false, update->a.mem, edits[MDT_FILES], err));
    if (edits[MDT_COLUMN_STATS] || edits[MDT_PARTITION_STATS]) {
        TRY(mdt_columns_load(snapshot->data, update->basis->schema, &update->a, &update->columns, err));
        TRY(column_stats_gather(&context, &update->columns, &files, edits[MDT_COLUMN_STATS], &update->a,
                                &update->written, err));
    }
    update->has_files = true;
    return PARKA_OK;
}

/* `state` may be newer than the basis. If there is no conflict, the commit's file groups have the same keys in it. */
static parka_status prepare_keys(mdt_update *update, const mdt_snapshot *snapshot, const tbl_state *state,
                                 parka_error *err) {
    read_context context = *update->basis;
    context.state = state;
    discard_keys(update);
    TRY(new_edits(snapshot, update->settings, MDT_BIT(MDT_RECORD_INDEX), &update->edits, err));

    mdt_edits *edits = update->edits.of[MDT_RECORD_INDEX];
    if (edits) TRY(record_index_rows_of_commit(&context, update->instant, update->commit, edits, err));
    update->has_keys = true;
    return PARKA_OK;
}

/* A write may take so long that others archive or clean what its basis names. */
static parka_status prepare_keys_unlocked(mdt_update *update, parka_table *table, const mdt_snapshot *snapshot,
                                          parka_error *err) {
    parka_status rc = prepare_keys(update, snapshot, update->basis->state, err);
    if (rc != PARKA_CONFLICT && rc != PARKA_HISTORY_CLEANED) return rc;

    tbl_state *later;
    TRY(tbl_state_load(table, false, &later, err));
    rc = prepare_keys(update, snapshot, later, err);
    update->keys_state = later;
    return rc;
}

/* The bounds of partitions depend on the commits before this one, so only they are left for the lock. */
static parka_status prepare_unlocked(mdt_update *update, parka_table *table, const mdt_snapshot *snapshot,
                                     parka_error *err) {
    TRY(prepare_files(update, snapshot, update->basis->state, err));
    TRY(prepare_keys_unlocked(update, table, snapshot, err));
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        if (i != MDT_PARTITION_STATS && update->edits.of[i])
            TRY(mdt_edits_print_logs(update->edits.of[i], update->instant, err));
    }
    return PARKA_OK;
}

/* The write that turns an index on builds it after it has taken its basis, so the handle's latest state is asked which
 * indexes there are. */
parka_status mdt_update_prepare(mdt_update *update, parka_table *table, parka_error *err) {
    tbl_state *latest = tbl_state_latest(table);
    const tbl_state *state = latest ? latest : update->basis->state;
    mdt_snapshot snapshot = {0};
    parka_status rc = PARKA_OK;
    if (mdt_listed(&state->config)) rc = mdt_open(state, mdt_listed(&state->config), &snapshot, err);
    if (!rc && snapshot.is_intact) rc = prepare_unlocked(update, table, &snapshot, err);

    mdt_close(&snapshot);
    tbl_state_release(latest);
    return rc == PARKA_NO_MEMORY || rc == PARKA_IO ? rc : PARKA_OK;
}

/* The conflict check has passed over a commit that came after the basis and has been undone since. */
static parka_status check_keys_state(mdt_update *update, const tbl_state *fresh, parka_error *err) {
    unseen_commits unseen;
    if (!update->keys_state) return PARKA_OK;
    parka_status rc = unseen_list(&update->keys_state->timeline, fresh, &unseen, err);
    unseen_clear(&unseen);
    update->has_keys &= !rc;
    return rc == PARKA_CONFLICT ? PARKA_OK : rc;
}

/* Indexes may have been built, dropped or given other columns since. */
static parka_status note_if_outdated(mdt_update *update, const mdt_snapshot *snapshot, parka_error *err) {
    mdt_columns now;
    TRY(check_keys_state(update, snapshot->data, err));
    for (size_t i = 0; i < MDT_INDEXES; i++) {
        size_t count = update->edits.of[i] ? mdt_edits_file_groups(update->edits.of[i]) : 0;
        *(i == MDT_RECORD_INDEX ? &update->has_keys : &update->has_files) &= snapshot->groups[i].count == count;
    }

    if (!update->has_files || !update->edits.of[MDT_COLUMN_STATS]) return PARKA_OK;
    TRY(mdt_columns_load(snapshot->data, update->basis->schema, &update->a, &now, err));
    update->has_files = now.count == update->columns.count && now.typed == update->columns.typed;
    for (size_t i = 0; update->has_files && i < now.count; i++)
        update->has_files = now.at[i].field == update->columns.at[i].field;
    return PARKA_OK;
}

/* Opens the metadata table, and makes it ready for the instant's logs. It removes the deltacommit of an earlier run of
 * this instant, and builds the table again if that is incomplete. Before version 8 it also finishes a pending
 * compaction, since a log has to be named for its slice. */
static parka_status open_for_logs(locked_table *locked, const char *instant, mdt_snapshot *out, parka_error *err) {
    TRY(mdt_open(locked->state, mdt_listed(&locked->state->config), out, err));
    if (tl_find_write(&out->own.timeline, instant)) {
        TRY(mdt_instant_forget(out, instant, err));
        TRY(mdt_instant_reopen(locked, out, err));
    }
    bool unsettled = tbl_logs_name_slices(&out->own.config) && mdt_compact_pending(out);
    if (out->is_intact && !unsettled) return PARKA_OK;
    TRY(out->is_intact ? mdt_compact_finish(locked, out, err) : mdt_build_again(locked, locked->state, err));
    TRY(mdt_instant_reopen(locked, out, err));
    return out->is_intact ? PARKA_OK : err_set(err, PARKA_CORRUPT, "the metadata table is incomplete");
}

/* Writes the partition bounds once more, under a new instant, so that they apply after those of the commit that
 * overtook ours. Should our commit then fail, bounds that are too wide do no harm. */
static parka_status widen_again(const mdt_update *update, const locked_table *locked, const mdt_snapshot *snapshot,
                                parka_error *err) {
    mdt_update_edits edits = {.of[MDT_PARTITION_STATS] = update->edits.of[MDT_PARTITION_STATS]};
    tl_time instant;
    TRY(locked_table_new_time(locked, &instant, err));
    return mdt_commit_logs(locked, snapshot, instant.text, &edits, err);
}

/* Logs apply in the order of their instants. A write that kept its instant through a retry may add a key that a later
 * instant has deleted, and would lose it unless that delete is in a base file by then. */
static bool follows_later_deletes(const mdt_update *update) {
    const tl_timeline *seen = &update->basis->state->timeline;
    if (!update->edits.of[MDT_RECORD_INDEX] || tl_operation_compacts(update->commit->operation)) return false;
    for (size_t i = seen->count; i && strcmp(seen->at[i - 1].requested, update->instant) > 0; i--) {
        const tl_commit *later = seen->at[i - 1].commit;
        for (size_t j = 0; later && j < later->num_stats; j++) {
            if (later->stats[j].num_deletes) return true;
        }
        if (later && later->replaced.count) return true;
    }
    return false;
}

static parka_status fold_later_deletes(const mdt_update *update, const locked_table *locked, mdt_snapshot *snapshot,
                                       parka_error *err) {
    tl_time instant;
    if (tbl_logs_name_slices(&snapshot->own.config) || !follows_later_deletes(update)) return PARKA_OK;
    if (mdt_compact_weigh(snapshot).blocked)
        return err_set(err, PARKA_CONFLICT, "another writer deleted keys during this write");
    TRY(mdt_compact_run(locked, &instant, err));
    return mdt_instant_reopen(locked, snapshot, err);
}

static parka_status add_advice(parka_status rc, parka_error *err) {
    return rc == PARKA_CORRUPT ? err_wrap(err, rc, "the metadata table, which `parka index build` makes anew") : rc;
}

parka_status mdt_update_publish(mdt_update *update, locked_table *locked, parka_error *err) {
    mdt_snapshot snapshot;
    parka_status rc;
    if (!mdt_listed(&locked->state->config)) return PARKA_OK;

    TRY_DONE(open_for_logs(locked, update->instant, &snapshot, err));
    TRY_DONE(note_if_outdated(update, &snapshot, err));
    if (!update->has_files) TRY_DONE(prepare_files(update, &snapshot, locked->state, err));
    if (!update->has_keys) TRY_DONE(prepare_keys(update, &snapshot, locked->state, err));
    TRY_DONE(fold_later_deletes(update, locked, &snapshot, err));

    mdt_edits *bounds = update->edits.of[MDT_PARTITION_STATS];
    if (bounds)
        TRY_DONE(add_advice(partition_stats_add_edits(update->basis, &snapshot, &update->columns, &update->written,
                                                      &update->a, bounds, err),
                            err));
    TRY_DONE(mdt_commit_logs(locked, &snapshot, update->instant, &update->edits, err));
    if (bounds && partition_stats_are_overtaken(locked->state, update->instant))
        rc = widen_again(update, locked, &snapshot, err);
done:
    mdt_close(&snapshot);
    return rc;
}

static parka_status list_cleaned(const json_t *record, arena *a, mdt_files *out, parka_error *err) {
    VEC(view_file) files = {.mem = a->mem};
    const char *partition;
    json_t *cleaned;
    json_object_foreach(json_object_get(record, "partitionMetadata"), partition, cleaned) {
        const json_t *names = json_object_get(cleaned, "deletePathPatterns");
        for (size_t i = 0; i < json_array_size(names); i++) {
            view_file file = {.partition = partition, .name = json_string_value(json_array_get(names, i))};
            file.kind = file_name_parse(file.name).kind;
            VEC_PUSH(&files, file);
        }
    }
    *out = (mdt_files){0};
    return VEC_ADOPT(&files, a, &out->at, &out->count, err);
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
    TRY_DONE(new_edits(&snapshot, locked->settings, mdt_listed(&locked->state->config), &edits, err));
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
