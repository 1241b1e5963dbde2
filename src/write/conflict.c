/* The conflict check. Writers are optimistic: each makes its plan from the state that it read, and checks only as it
 * commits that the plan is the one it would make now. The invariant is that the table ends up as if the writes had run
 * one at a time, in the order of their completion.
 *
 * The check compares two states, `seen` and `fresh`. Every commit in `seen` has been allowed for. The commits that only
 * `fresh` has are unseen (commit/unseen.h). The plan conflicts if any of these is true, and they are tested in this
 * order:
 *
 *   schema      The table's layout, index or columns are no longer those that the rows were staged for.
 *   services    A restore is pending, or a clustering of a file group that the plan writes or replaces.
 *   files       An unseen commit changed a file group that the plan writes, a partition that it overwrites, or a bucket
 *               that it starts. Under non-blocking concurrency two logs conflict only by their keys (write/overlap.h).
 *   compaction  A compaction that the plan did not allow for has a file group in which the plan needs more than a log.
 *   keys        An unseen commit added a key that the plan found absent, so the key would be stored twice.
 *
 * Hudi does not check the last. All but that one go by commit metadata alone. For keys, the metadata only names
 * suspects: the file groups to which keys may have been added. conflict_compare_keys then reads those. Tombstones have
 * a check of their own, in write/tombstones_commit.c.
 *
 * So a check ends in one of three states: a conflict, no conflict, or no conflict unless a suspect has one of the keys.
 * It never changes the table, and when in doubt it reports a conflict, which loses nothing. */
#include "write/conflict.h"

#include <assert.h>

#include "column/cast/measure.h"
#include "commit/unseen.h"
#include "index/bucket.h"
#include "index/lookup.h"
#include "index/record_index.h"
#include "table/schema/comment.h"
#include "table/timeline/pending_undo.h"
#include "util/vec.h"
#include "write/overlap.h"
#include "write/partial_upsert.h"
#include "write/stage/constraints.h"
#include "write/tag/absent.h"

/* ---- The schema ---- */

static parka_status check_index(const write_target *target, const tbl_state *fresh, parka_error *err) {
    const tbl_index *ours = &target->settings.index;
    tbl_index now;
    TRY(index_settle(&target->table->options, &fresh->config, &now, err));
    bool fits = now.buckets == ours->buckets && (ours->global || !now.global || !fresh->config.partition_fields.count);
    return fits ? PARKA_OK : err_set(err, PARKA_CONFLICT, "the table's index changed during the write");
}

static bool has_unseen_write(const tl_timeline *seen, const tl_timeline *fresh) {
    return tl_next_unseen_commit(&(tl_unseen){.seen = seen, .now = fresh});
}

static bool is_same_schema(const tbl_schema *a, const tbl_schema *b) {
    return col_same_columns(&a->user, &b->user) && comments_agree(&a->user, &b->user);
}

/* Whether the table's schema is the one that the write started from, or the one that it is about to commit. */
static bool has_expected_schema(const write_target *target, const tbl_schema *now) {
    const tbl_schema *seen = &target->table_schema;
    if (!now->history) return !seen->history && (is_same_schema(now, seen) || is_same_schema(now, &target->schema));

    /* Under schema-on-read the files bear a version of the schema, which must still be the latest. */
    bool is_same_version = seen->history && seen->history->current->from == now->history->current->from;
    return is_same_version && col_same_type(&now->user, &seen->user);
}

parka_status conflict_check_schema(write_plan *plan, const tbl_state *fresh, bool *out_columns_changed,
                                   parka_error *err) {
    const write_target *target = plan->target;
    static const char *const layout_properties[] = {
        PROP_TYPE,       PROP_KEY_FIELDS, PROP_PARTITION_FIELDS, PROP_ORDERING_FIELDS, PROP_MERGE_MODE, PROP_HIVE_STYLE,
        PROP_URL_ENCODE, PROP_CDC,        PROP_VERSION};
    tbl_schema now;
    *out_columns_changed = false;
    if (fresh == target->first_state) return PARKA_OK;

    for (size_t i = 0; i < COUNT_OF(layout_properties); i++) {
        const char *before = text_or(props_get(&target->first_state->config.props, layout_properties[i]), "");
        if (strcmp(before, text_or(props_get(&fresh->config.props, layout_properties[i]), "")) != 0) {
            return err_set(err, PARKA_CONFLICT, "the table's %s changed during the write", layout_properties[i]);
        }
    }
    TRY(check_index(target, fresh, err));
    if (stage_missed_constraints(plan->staged, fresh)) {
        /* Rows that are in files already cannot be checked again, and a bad record has to come from its source. */
        *out_columns_changed = !plan->staged->streamed && !plan->staged->bad_records;
        return err_set(err, PARKA_CONFLICT, "a constraint was added during the write");
    }
    if (plan->staged->rests_on_stored_rows && has_unseen_write(&target->first_state->timeline, &fresh->timeline)) {
        *out_columns_changed = true;
        return err_set(err, PARKA_CONFLICT, "another writer added rows while this write widened a column");
    }

    TRY(schema_load(fresh, TL_NOW, &plan->a, &now, err));
    if (has_expected_schema(target, &now)) return PARKA_OK;
    *out_columns_changed = true;
    return err_set(err, PARKA_CONFLICT, "another writer changed the table's schema during the write");
}

/* ---- File groups that both writers changed ---- */

/* NULL unless the plan writes a file in that file group. */
static const write_file_group *find_written(const write_plan *plan, const tl_file_group_id *id) {
    const write_partition *partition = write_plan_partition(plan, id->partition);
    for (size_t i = 0; partition && i < partition->num_file_groups; i++) {
        const write_file_group *file_group = &partition->file_groups[i];
        if (file_group_is_written(file_group) && !strcmp(file_group->slice.group->file_id, id->file_id))
            return file_group;
    }
    return NULL;
}

parka_status conflict_check_services(const write_plan *plan, const tbl_state *state, const tbl_pending *pending,
                                     parka_error *err) {
    if (tl_is_restoring(&state->timeline))
        return err_set(err, PARKA_CONFLICT, "a restore is pending; `parka rollback` finishes one that was cut short");
    for (const tl_file_group_id *id = pending->clustering.at; id < pending->clustering.at + pending->clustering.count;
         id++) {
        if (!find_written(plan, id) && !tl_file_groups_have(&plan->target->commit.replaced, id->partition, id->file_id))
            continue;
        return err_set(err, PARKA_CONFLICT, "the file group %s is in a pending clustering, which has to finish first",
                       id->file_id);
    }
    return PARKA_OK;
}

/* Whether the plan and a compaction of the file group `id` cannot both stand. `was_seen` says that the compaction was
 * pending already in the state that the plan was made from. */
static bool disturbs_compaction(const write_plan *plan, const tl_file_group_id *id, bool was_seen) {
    bool was_allowed_for = was_seen && tl_file_groups_have(&plan->pending.compacting, id->partition, id->file_id);
    if (was_allowed_for) return false;

    /* If the compaction's instant is the later, archival would take our commit first, and its file would be
     * live again. */
    if (tl_file_groups_have(&plan->target->commit.replaced, id->partition, id->file_id)) return true;

    const write_file_group *file_group = find_written(plan, id);
    if (!file_group) return false;

    /* Before version 8 a log has to be named for the compaction. */
    if (tbl_logs_name_slices(plan->target->keys.config)) return true;

    /* A compaction carries on beside a log. It cannot beside a new base file, and it would drop a deleted key that our
     * log brings back, which Spark's index then could not find. */
    return file_group->rewrites || (file_group->counts.inserts && !plan->target->settings.non_blocking);
}

/* Whether another commit's change to the file group `id` makes the plan wrong. */
static bool overlaps(const write_plan *plan, const tl_file_group_id *id) {
    const write_partition *partition = write_plan_partition(plan, id->partition);
    bool overwrites_partition = partition && !partition->only_searched && staged_replaces(plan->staged);
    if (plan->staged->options.mode == PARKA_OVERWRITE || overwrites_partition) return true;

    /* A bucket has one file group, so two writers cannot both start it. */
    for (const write_bucket *bucket = partition ? partition->buckets : NULL; bucket; bucket = bucket->next) {
        if (bucket->is_new && bucket->number == bucket_of_file(id->file_id)) return true;
    }
    return find_written(plan, id);
}

static bool shares_files(const write_plan *plan, const unseen_commit *unseen) {
    const tl_commit *other = unseen->commit;
    bool is_compaction = other->moves_rows_only && !other->replaced.count;
    if (other->has_partial_logs && partial_logs_are_outdated(plan->staged)) return true;

    for (const tl_write_stat *stat = other->stats; stat < other->stats + other->num_stats; stat++) {
        tl_file_group_id id = {stat->partition, stat->file_id};
        if (overlap_find_own_log(plan, stat)) continue;
        if (is_compaction ? disturbs_compaction(plan, &id, unseen->was_pending) : overlaps(plan, &id)) return true;
    }
    for (size_t i = 0; i < other->replaced.count; i++) {
        if (overlaps(plan, &other->replaced.at[i])) return true;
    }
    return false;
}

/* ---- Keys that both writers added ---- */

typedef VEC(tl_file_group_id) file_group_ids;

/* Other engines count a row in a log as an update without knowing whether its key was there. */
static bool may_add_keys(const tl_commit *commit, const tl_write_stat *stat) {
    return !commit->moves_rows_only && (stat->num_inserts || !commit->by_parka);
}

/* Adds the file groups to which unseen commits may have added keys, in partitions where the plan found keys absent.
 * With `clustered` it adds the output of unseen clusterings instead, which may have taken such keys along. */
static void add_suspects(write_plan *plan, const unseen_commits *unseen, bool clustered, file_group_ids *ids,
                         uint64_t *work) {
    for (const unseen_commit *other = unseen->at; other < unseen->at + unseen->count; other++) {
        const tl_commit *commit = other->commit;
        for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
            bool is_suspect =
                clustered ? commit->moves_rows_only && commit->replaced.count : may_add_keys(commit, stat);
            uint64_t absent = is_suspect ? absent_count(plan, stat->partition) : 0;
            if (!absent) continue;

            tl_file_group_id id = {arena_strdup(&plan->a, stat->partition), arena_strdup(&plan->a, stat->file_id)};
            ids->failed |= !id.partition || !id.file_id;
            VEC_PUSH(ids, id);
            *work = MAX(*work, absent) + (uint64_t)stat->num_writes;
        }
    }
}

static parka_status list_suspects(write_plan *plan, const unseen_commits *unseen, key_suspects *out, parka_error *err) {
    file_group_ids ids = {.mem = plan->target->env->mem};
    add_suspects(plan, unseen, false, &ids, &out->work);
    if (ids.count) add_suspects(plan, unseen, true, &ids, &out->work);
    if (!ids.count && !ids.failed) return PARKA_OK;

    size_t count;
    tl_file_group_ids *distinct = &out->file_groups;
    TRY(VEC_ADOPT(&ids, &plan->a, &distinct->at, &count, err));
    sort_items(distinct->at, count, sizeof *distinct->at, tl_file_group_order);
    for (size_t i = 0; i < count; i++) {
        if (!i || tl_file_group_order(&distinct->at[distinct->count - 1], &distinct->at[i]) != 0)
            distinct->at[distinct->count++] = distinct->at[i];
    }
    return PARKA_OK;
}

/* The record index applies commits in the order of their instants, not of their completion. Suppose that other writers
 * added one of our new keys and deleted it again, under an instant later than ours. The files no longer have the key,
 * so comparing keys finds no conflict. But in the index their delete would come after our insert, and hide our row. */
static parka_status check_record_index(const write_target *target, const unseen_commits *unseen,
                                       const tl_file_group_ids *suspects, parka_error *err) {
    for (const unseen_commit *other = unseen->at; suspects->count && other < unseen->at + unseen->count; other++) {
        const tl_commit *commit = other->commit;
        if (commit->moves_rows_only || strcmp(other->requested, txn_instant(target->txn)) < 0) continue;

        bool deletes = commit->replaced.count;
        for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++)
            deletes |= stat->num_deletes && tl_file_groups_have(suspects, stat->partition, stat->file_id);
        if (deletes)
            return err_set(err, PARKA_CONFLICT, "the commit %s may have deleted the same keys first", other->requested);
    }
    return PARKA_OK;
}

parka_status conflict_compare_keys(const write_plan *plan, absent_finder finder, const tbl_state *fresh,
                                   const key_suspects *suspects, parka_error *err) {
    bool appeared = false;
    if (suspects->file_groups.count)
        TRY(absent_keys_appeared(plan, finder, fresh, suspects->file_groups, &appeared, err));
    return appeared ? err_set(err, PARKA_CONFLICT, "another commit added one of the same keys first") : PARKA_OK;
}

/* ---- Small files that both writers would fill ---- */

static const char *last_written(const view_slice *slice) {
    return (slice->num_logs ? slice->logs[slice->num_logs - 1] : slice->base)->completed;
}

static bool was_changed_since(const write_target *target, const tl_timeline *now, const view_file_group *file_group) {
    for (const tl_instant *other = now->at; other < now->at + now->count; other++) {
        const tl_commit *commit = other->commit;
        if (!commit || tl_sees_time(&target->state->timeline, TL_NOW, other->requested)) continue;
        if (tl_file_groups_have(&commit->replaced, file_group->partition, file_group->file_id)) return true;
        if (commit->num_stats &&
            bsearch(file_group, commit->stats, commit->num_stats, sizeof *commit->stats, tl_file_group_order))
            return true;
    }
    return false;
}

/* Two writers that fill the same small file conflict, though their keys differ. Each chooses as it requests its
 * instant, so the earlier has first choice of the files that were there then, and the later leaves those alone. */
void conflict_mark_contested(write_plan *plan, const tbl_state *now) {
    assert(plan->target->txn);
    const tl_timeline *timeline = &now->timeline;
    const char *rival = NULL;
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        if (!other->completed && tl_changes_rows(other) && strcmp(other->requested, txn_instant(plan->target->txn)) < 0)
            rival = other->requested;
    }

    for (write_partition *partition = plan->partitions; partition < plan->partitions + plan->num_partitions;
         partition++) {
        for (write_file_group *file_group = partition->file_groups;
             partition->inserts->rows && file_group < partition->file_groups + partition->num_file_groups;
             file_group++) {
            if (file_group->rewrites) continue; /* Filling it risks nothing more. */
            file_group->contested = (rival && strcmp(last_written(&file_group->slice), rival) < 0) ||
                                    was_changed_since(plan->target, timeline, file_group->slice.group);
        }
    }
}

/* ---- The whole check ---- */

/* Where the schema goes by requested time, a later instant with the old columns would undo the change. */
static bool changes_schema_too_late(const write_target *target, const tl_timeline *fresh) {
    if (tbl_has_completion_times(target->keys.config) && !target->table_schema.history) return false;
    for (const tl_instant *other = fresh->at; other < fresh->at + fresh->count; other++) {
        if (tl_action_writes(other->action) && strcmp(other->requested, txn_instant(target->txn)) > 0)
            return !col_same_columns(&target->schema.user, &target->table_schema.user);
    }
    return false;
}

static parka_status check_planned_compactions(const write_plan *plan, const tbl_pending *pending, parka_error *err) {
    for (size_t i = 0; i < pending->num_compactions; i++) {
        const pending_plan *compaction = &pending->compactions[i];
        bool was_seen = tl_find_write(&plan->target->state->timeline, compaction->requested);
        for (size_t j = 0; j < compaction->file_groups.count; j++) {
            if (disturbs_compaction(plan, &compaction->file_groups.at[j], was_seen))
                return err_set(err, PARKA_CONFLICT, "a compaction was planned during the write");
        }
    }
    return PARKA_OK;
}

/* The check finds partitions by binary search, and would miss a conflict in one that is out of order. */
static inline bool partitions_are_sorted(const write_plan *plan) {
    for (size_t i = 1; i < plan->num_partitions; i++) {
        if (strcmp(plan->partitions[i - 1].path, plan->partitions[i].path) >= 0) return false;
    }
    return true;
}

parka_status conflict_check_commits(write_plan *plan, const tl_timeline *seen, const tbl_state *fresh,
                                    const tbl_pending *pending, key_suspects *out_suspects, parka_error *err) {
    assert(plan->target->state && plan->target->txn); /* The plan has been made, and its files written. */
    assert(partitions_are_sorted(plan));
    *out_suspects = (key_suspects){0};
    if (changes_schema_too_late(plan->target, &fresh->timeline))
        return err_set(err, PARKA_CONFLICT, "another write began while this one was changing the schema");

    unseen_commits unseen;
    parka_status rc = unseen_list(seen, fresh, &unseen, err);
    for (const unseen_commit *other = unseen.at; !rc && other < unseen.at + unseen.count; other++) {
        if (shares_files(plan, other))
            rc = err_set(err, PARKA_CONFLICT, "the commit %s changed the same data first", other->requested);
    }
    if (!rc) rc = overlap_check(plan, &unseen, pending, err);
    if (!rc) rc = list_suspects(plan, &unseen, out_suspects, err);
    if (!rc && record_index_is_listed(&fresh->config))
        rc = check_record_index(plan->target, &unseen, &out_suspects->file_groups, err);
    unseen_clear(&unseen);
    return rc ? rc : check_planned_compactions(plan, pending, err);
}
