#include "write/conflict.h"

#include "read/routes.h"
#include "table/timeline_undo.h"

static parka_status check_index(const write_job *job, const tbl_state *fresh, parka_error *err) {
    const tbl_index *ours = &job->settings.index;
    tbl_index now;
    TRY(routes_settle_index(&job->table->options, &fresh->config, &now, err));
    bool fits = now.buckets == ours->buckets && (ours->global || !now.global || !fresh->config.partition_fields.count);
    return fits || job->moves_rows_only ? PARKA_OK
                                        : err_set(err, PARKA_CONFLICT, "the table's index changed during the write");
}

parka_status conflict_check_schema(write_job *job, const tbl_state *fresh, parka_error *err) {
    static const char *const fixed[] = {PROP_TYPE,       PROP_KEY_FIELDS, PROP_PARTITION_FIELDS, PROP_ORDERING_FIELDS,
                                        PROP_MERGE_MODE, PROP_HIVE_STYLE, PROP_URL_ENCODE,       PROP_CDC,
                                        PROP_VERSION};
    tbl_schema now;
    job->schema_moved = false;
    if (fresh == job->first_state) return PARKA_OK;
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        const char *before = text_or(props_get(&job->first_state->config.props, fixed[i]), "");
        if (strcmp(before, text_or(props_get(&fresh->config.props, fixed[i]), "")) != 0) {
            return err_set(err, PARKA_CONFLICT, "the table's %s changed during the write", fixed[i]);
        }
    }
    TRY(check_index(job, fresh, err));
    TRY(schema_load(fresh, TL_NOW, &job->attempt, &now, err));
    const schema_history *seen = job->table_schema.history;
    if (now.history ? seen && seen->current->from == now.history->current->from &&
                          col_same_type(&now.user, &job->table_schema.user)
                    : col_same_type(&now.user, &job->table_schema.user) || col_same_type(&now.user, &job->schema.user))
        return PARKA_OK;
    job->schema_moved = !now.history;
    return err_set(err, PARKA_CONFLICT, "another writer changed the table's schema during the write");
}

static const write_group *find_written(const write_job *job, const tl_group_id *id) {
    const write_partition *partition = job_find_partition(job, id->partition);
    for (size_t i = 0; partition && i < partition->num_groups; i++) {
        const write_group *group = &partition->groups[i];
        if (group_is_written(group) && !strcmp(group->slice.group->file_id, id->file_id)) return group;
    }
    return NULL;
}

parka_status conflict_check_services(const write_job *job, const tbl_state *state, const tbl_pending *pending,
                                     parka_error *err) {
    if (tl_is_restoring(&state->timeline))
        return err_set(err, PARKA_CONFLICT, "a restore is pending; `parka rollback` finishes one that was cut short");
    for (const tl_group_id *id = pending->clustering.at; id < pending->clustering.at + pending->clustering.count;
         id++) {
        if (!find_written(job, id) && !tl_groups_have(&job->commit.replaced, id->partition, id->file_id)) continue;
        return err_set(err, PARKA_CONFLICT, "the file group %s is in a pending clustering, which has to finish first",
                       id->file_id);
    }
    return PARKA_OK;
}

/* A compaction carries on beside a log, but not beside a base file, or a key that only the old base file had. Nor
 * may its instant be later than that of the commit that replaces the group: archival would take that commit first, and
 * the compaction's file would be live again. Before version 8 a log has to be named for the compaction. The write
 * has allowed for a compaction that it `saw` pending, but not for a later one of the same group. */
static bool disturbs_compaction(const write_job *job, const tl_group_id *id, bool saw) {
    const write_group *group = find_written(job, id);
    bool replaced = tl_groups_have(&job->commit.replaced, id->partition, id->file_id);
    bool old = !job->keys.config->has_completion_times;
    return (replaced || (group && (old || group->rewrites || group->counts.inserts))) &&
           !(saw && tl_groups_have(&job->pending.compacting, id->partition, id->file_id));
}

/* A deleted key that comes back to its group counts, since a compaction may have freed it for any other by now. */
static bool adds_keys_to(const write_partition *partition) {
    bool adds = partition->inserts->rows || partition->input->streamed_rows;
    for (size_t i = 0; i < partition->num_groups; i++) adds |= partition->groups[i].counts.inserts > 0;
    return adds;
}

/* Beyond Hudi, two writers that add keys to one partition conflict, since they may have added the same. Under a global
 * index that holds for the whole table. */
static bool overlaps(const write_job *job, const tl_group_id *id, bool adds_keys) {
    const write_partition *partition = job_find_partition(job, id->partition);
    if (job->options.mode == PARKA_OVERWRITE || (partition && !partition->only_searched && job_replaces(job)))
        return true;
    return find_written(job, id) || (adds_keys && partition && adds_keys_to(partition) && job_is_keyed(job));
}

static bool adds_keys_anywhere(const write_job *job) {
    for (const write_partition *p = job->partitions; p < job->partitions + job->num_partitions; p++) {
        if (adds_keys_to(p)) return true;
    }
    return false;
}

static bool commit_conflicts(const write_job *job, const tl_commit *other, bool saw) {
    bool may_share_keys = job->global && !other->moves_rows_only && adds_keys_anywhere(job);
    bool compaction = other->moves_rows_only && !other->replaced.count;
    for (const tl_write_stat *stat = other->stats; stat < other->stats + other->num_stats; stat++) {
        tl_group_id id = {stat->partition, stat->file_id};
        if (may_share_keys && (stat->num_inserts || !other->by_parka)) return true;
        if (compaction ? disturbs_compaction(job, &id, saw) : overlaps(job, &id, stat->num_inserts || !other->by_parka))
            return true;
    }
    for (size_t i = 0; i < other->replaced.count; i++) {
        if (overlaps(job, &other->replaced.at[i], false)) return true;
    }
    return false;
}

/* A restore removes commits that we built on, and archival hides some that we never saw. */
bool conflict_history_moved(const tl_timeline *seen, const tl_timeline *fresh) {
    const tl_instant *latest = tl_latest_write(seen, TL_NOW);
    const tl_instant *still = latest ? tl_find_write(fresh, latest->requested) : NULL;
    if (latest && (!still || !still->completed)) return true;
    /* With no commit to hold archival back, as when there was none or it is savepointed, any later one may be gone. */
    if (fresh->first_active && !text_equal(seen->first_active, fresh->first_active) &&
        (!latest || strcmp(latest->requested, fresh->first_active) < 0))
        return true;
    for (const tl_instant *instant = seen->at; instant < seen->at + seen->count; instant++) {
        if (instant->commit && instant->file_name && !tl_sees_time(fresh, TL_NOW, instant->requested)) return true;
    }
    for (const tl_instant *instant = seen->at; fresh->first_active && instant < seen->at + seen->count; instant++) {
        bool vanished =
            !instant->completed && tl_action_writes(instant->action) && !tl_find_write(fresh, instant->requested);
        if (vanished && strcmp(instant->requested, fresh->first_active) < 0) return true;
    }
    return false;
}

/* Where the schema goes by requested time, a later instant with the old columns would undo the change. */
static bool changes_schema_too_late(const write_job *job, const tl_timeline *fresh) {
    if (job->keys.config->has_completion_times && !job->table_schema.history) return false;
    for (const tl_instant *other = fresh->at; other < fresh->at + fresh->count; other++) {
        if (tl_action_writes(other->action) && strcmp(other->requested, txn_instant(job->txn)) > 0)
            return !col_same_type(&job->schema.user, &job->table_schema.user);
    }
    return false;
}

static parka_status check_planned_compactions(write_job *job, const tbl_state *fresh, const tbl_pending *pending,
                                              parka_error *err) {
    bool shares_groups = false;
    for (size_t i = 0; i < pending->compacting.count; i++)
        shares_groups |= disturbs_compaction(job, &pending->compacting.at[i], false);
    if (!shares_groups) return PARKA_OK;
    for (const tl_instant *plan = fresh->timeline.at; plan < fresh->timeline.at + fresh->timeline.count; plan++) {
        tl_group_ids groups;
        if (plan->completed || !tl_is(plan, "compaction")) continue;
        bool saw = tl_find_write(&job->state->timeline, plan->requested);
        TRY(pending_groups(fresh, "compaction", plan->requested, &job->attempt, &groups, err));
        for (size_t i = 0; i < groups.count; i++) {
            if (disturbs_compaction(job, &groups.at[i], saw))
                return err_set(err, PARKA_CONFLICT, "a compaction was planned during the write");
        }
    }
    return PARKA_OK;
}

parka_status conflict_check_commits(write_job *job, const tbl_state *fresh, const tbl_pending *pending,
                                    parka_error *err) {
    const tl_timeline *seen = &job->state->timeline;
    if (conflict_history_moved(seen, &fresh->timeline))
        return err_set(err, PARKA_CONFLICT, "commits were archived or undone during the write");
    if (changes_schema_too_late(job, &fresh->timeline))
        return err_set(err, PARKA_CONFLICT, "another write began while this one was changing the schema");
    for (const tl_instant *other = fresh->timeline.at; other < fresh->timeline.at + fresh->timeline.count; other++) {
        const tl_instant *known = tl_find_write(seen, other->requested);
        if (!other->commit || (known && known->completed) || !commit_conflicts(job, other->commit, known)) continue;
        return err_set(err, PARKA_CONFLICT, "the commit %s changed the same data first", other->requested);
    }
    return check_planned_compactions(job, fresh, pending, err);
}
