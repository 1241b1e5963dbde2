#include "commit/metadata/update.h"

#include <assert.h>

#include "commit/metadata/build.h"
#include "commit/metadata/compact.h"
#include "commit/metadata/file_indexes.h"
#include "commit/metadata/partition_stats.h"
#include "commit/metadata/record_index.h"
#include "commit/metadata/restate.h"
#include "commit/metadata/secondary_index.h"
#include "commit/unseen.h"
#include "table/timeline/avro_models.h"
#include "util/vec.h"

struct mdt_update {
    const read_context *basis;
    const tbl_settings *settings;
    const char *instant;
    const tl_commit *commit;

    /* Of the last preparation. The indexes of rows cost the most by far, so they are kept when the rest is outdated. */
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

static void discard_edits(mdt_update *update, bool of_rows) {
    for (mdt_edits **edits = update->edits.of; edits < update->edits.of + MDT_MOST_INDEXES; edits++) {
        if (!*edits || mdt_indexes_rows(mdt_edits_index(*edits)->kind) != of_rows) continue;
        mdt_edits_free(*edits);
        *edits = NULL;
    }
}

static void discard_files(mdt_update *update) {
    update->has_files = false;
    discard_edits(update, false);
    arena_clear(&update->a);
}

static void discard_keys(mdt_update *update) {
    update->has_keys = false;
    discard_edits(update, true);
    tbl_state_release(update->keys_state);
    update->keys_state = NULL;
}

void mdt_update_free(mdt_update *update) {
    if (!update) return;
    discard_files(update);
    discard_keys(update);
    mem_free(update);
}

/* Starts the edits of the snapshot's indexes of rows, or else of its others. A partitioned record index is left out. */
static parka_status new_edits(const mdt_snapshot *snapshot, const tbl_settings *settings, bool of_rows,
                              mdt_update_edits *out, parka_error *err) {
    for (size_t i = 0; i < snapshot->num_indexes; i++) {
        const mdt_file_groups *stored = &snapshot->groups[i];
        if (!stored->count || stored->is_partitioned || mdt_indexes_rows(stored->index->kind) != of_rows) continue;
        assert(!out->of[i]);
        TRY(mdt_edits_new(snapshot->data->env, stored->index, stored->count, settings->spill_folder, &out->of[i], err));
    }
    return PARKA_OK;
}

static parka_status new_partitioned_edits(mdt_update *update, const mdt_snapshot *snapshot, parka_error *err) {
    arena a = {.mem = snapshot->a.mem};
    mdt_files files;
    text_list partitions;
    parka_status rc = mdt_files_of_commit(update->instant, update->commit, &a, &files, err);
    if (!rc) rc = mdt_files_partitions(&files, &update->commit->replaced, &a, &partitions, err);
    if (!rc)
        rc = mdt_edits_new_partitioned(snapshot->data->env, &snapshot->groups[MDT_RECORD_INDEX], partitions, false,
                                       update->settings->spill_folder, &update->edits.of[MDT_RECORD_INDEX], err);
    arena_clear(&a);
    return rc;
}

/* Works out the rows of the indexes of files. */
static parka_status prepare_files(mdt_update *update, const mdt_snapshot *snapshot, const tbl_state *state,
                                  parka_error *err) {
    read_context context = *update->basis;
    context.state = state;
    mdt_edits **edits = update->edits.of;
    mdt_files files;
    discard_files(update);
    TRY(new_edits(snapshot, update->settings, false, &update->edits, err));
    TRY(mdt_files_of_commit(update->instant, update->commit, &update->a, &files, err));
    TRY(mdt_files_list(&files, false, update->a.mem, edits[MDT_FILES], err));
    if (edits[MDT_COLUMN_STATS] || edits[MDT_PARTITION_STATS]) {
        TRY(mdt_columns_load(snapshot->data, update->basis->schema, &update->a, &update->columns, err));
        TRY(column_stats_gather(&context, &update->columns, &files, edits[MDT_COLUMN_STATS], &update->a,
                                &update->written, err));
        if (update->commit->operation == OPERATION_ALTER_SCHEMA)
            TRY(restate_statistics(update->basis, edits[MDT_COLUMN_STATS], edits[MDT_PARTITION_STATS], err));
    }
    TRY(file_indexes_add(&context, &files, &update->edits, err));
    update->has_files = true;
    return PARKA_OK;
}

/* `state` may be newer than the basis. If there is no conflict, the commit's file groups have the same keys in it. */
static parka_status prepare_keys(mdt_update *update, const mdt_snapshot *snapshot, const tbl_state *state,
                                 parka_error *err) {
    read_context context = *update->basis;
    context.state = state;
    discard_keys(update);
    TRY(new_edits(snapshot, update->settings, true, &update->edits, err));
    if (snapshot->groups[MDT_RECORD_INDEX].is_partitioned) TRY(new_partitioned_edits(update, snapshot, err));

    TRY(record_index_rows_of_commit(&context, update->instant, update->commit, &update->edits, err));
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

/* A service's schema is that of its plan, and does not become the table's. */
static parka_status check_schema(const mdt_update *update, const mdt_snapshot *snapshot, parka_error *err) {
    tl_operation operation = update->commit->operation;
    if (tl_operation_compacts(operation) || operation == OPERATION_CLUSTER) return PARKA_OK;
    return named_indexes_check_schema(snapshot, update->basis->schema, err);
}

/* The bounds of partitions depend on the commits before this one, so only they are left for the lock. */
static parka_status prepare_unlocked(mdt_update *update, parka_table *table, const mdt_snapshot *snapshot,
                                     parka_error *err) {
    TRY(check_schema(update, snapshot, err));
    TRY(prepare_files(update, snapshot, update->basis->state, err));
    TRY(prepare_keys_unlocked(update, table, snapshot, err));
    for (size_t i = 0; i < snapshot->num_indexes; i++) {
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
    for (size_t i = 0; i < MDT_MOST_INDEXES; i++) {
        if (mdt_edits_fit(update->edits.of[i], &snapshot->groups[i])) continue;

        /* A named index may have taken the place of one of another kind. */
        if (i >= MDT_FIRST_NAMED || i == MDT_RECORD_INDEX) discard_keys(update);
        if (i != MDT_RECORD_INDEX) discard_files(update);
    }

    if (!update->has_files || !update->edits.of[MDT_COLUMN_STATS]) return PARKA_OK;
    TRY(mdt_columns_load(snapshot->data, update->basis->schema, &update->a, &now, err));
    update->has_files = now.count == update->columns.count && now.typed == update->columns.typed;
    for (size_t i = 0; update->has_files && i < now.count; i++)
        update->has_files = now.at[i].field == update->columns.at[i].field;
    return PARKA_OK;
}

/* Opens the metadata table, and makes it ready for the instant's logs. It removes the deltacommit of an earlier run of
 * this instant and what an interrupted drop left, and builds the table again if that is incomplete. Before version 8 it
 * also finishes a pending compaction, since a log has to be named for its slice. */
static parka_status open_for_logs(locked_table *locked, const char *instant, mdt_snapshot *out, parka_error *err) {
    TRY(mdt_open(locked->state, mdt_listed(&locked->state->config), out, err));
    if (tl_find_write(&out->own.timeline, instant)) {
        TRY(mdt_instant_forget(out, instant, err));
        TRY(mdt_instant_reopen(locked, out, err));
    }
    if (out->undefined.count) TRY(mdt_build_drop(locked->state, out->undefined, err));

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
    mdt_update_edits edits = {0};
    tl_time instant;
    bool has_bounds = false;
    for (size_t i = 0; i < snapshot->num_indexes; i++) {
        const mdt_definition *index = snapshot->groups[i].index;
        if (index->kind == MDT_PARTITION_STATS || (index->kind == MDT_EXPRESSION && !index->has_blooms))
            edits.of[i] = update->edits.of[i];
        has_bounds |= edits.of[i] != NULL;
    }
    if (!has_bounds) return PARKA_OK;

    TRY(locked_table_new_time(locked, &instant, err));
    return mdt_commit_logs(locked, snapshot, instant.text, &edits, err);
}

static bool writes_to(const tl_commit *commit, const tl_write_stat *other) {
    return (commit->num_stats &&
            bsearch(other, commit->stats, commit->num_stats, sizeof *other, tl_file_group_order)) ||
           tl_file_groups_have(&commit->replaced, other->partition, other->file_id);
}

/* Logs apply in the order of their instants. A write that kept its instant through a retry may add a key that a later
 * instant has deleted, and would lose it unless that delete is in a base file by then. In a secondary index, an update
 * deletes a key too. */
static bool follows_later_deletes(const mdt_update *update, bool has_secondary) {
    const tl_timeline *seen = &update->basis->state->timeline;
    if ((!update->edits.of[MDT_RECORD_INDEX] && !has_secondary) || tl_operation_compacts(update->commit->operation))
        return false;
    for (size_t i = seen->count; i && strcmp(seen->at[i - 1].requested, update->instant) > 0; i--) {
        const tl_commit *later = seen->at[i - 1].commit;
        for (size_t j = 0; later && j < later->num_stats; j++) {
            if (later->stats[j].num_deletes || (has_secondary && writes_to(update->commit, &later->stats[j])))
                return true;
        }
        if (later && later->replaced.count) return true;
    }
    return false;
}

static parka_status fold_later_deletes(const mdt_update *update, const locked_table *locked, mdt_snapshot *snapshot,
                                       parka_error *err) {
    tl_time instant;
    bool has_secondary = mdt_listed(&locked->state->config) & MDT_BIT(MDT_SECONDARY);
    if (tbl_logs_name_slices(&snapshot->own.config) || !follows_later_deletes(update, has_secondary)) return PARKA_OK;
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
    TRY_DONE(check_schema(update, &snapshot, err));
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
    if (partition_stats_are_overtaken(locked->state, update->instant)) rc = widen_again(update, locked, &snapshot, err);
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
    TRY_DONE(new_edits(&snapshot, locked->settings, false, &edits, err));
    TRY_DONE(list_cleaned(record, &a, &files, err));
    TRY_DONE(mdt_files_list(&files, true, a.mem, edits.of[MDT_FILES], err));
    if (edits.of[MDT_COLUMN_STATS]) {
        tbl_schema schema;
        mdt_columns columns;
        TRY_DONE(schema_load(locked->state, TL_NOW, &a, &schema, err));
        TRY_DONE(mdt_columns_load(locked->state, &schema, &a, &columns, err));
        TRY_DONE(column_stats_delete(&columns, &files, a.mem, edits.of[MDT_COLUMN_STATS], err));
    }
    TRY_DONE(file_indexes_delete(&files, a.mem, &edits, err));
    rc = mdt_commit_logs(locked, &snapshot, instant, &edits, err);
done:
    mdt_update_edits_clear(&edits);
    mdt_close(&snapshot);
    arena_clear(&a);
    return rc;
}
