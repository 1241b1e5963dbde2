#include "service/columns/alter.h"

#include <stdio.h>

#include "column/cast/measure.h"
#include "column/vector.h"
#include "commit/heartbeat.h"
#include "commit/metadata/restate.h"
#include "commit/recover.h"
#include "commit/retry.h"
#include "commit/spark_wait.h"
#include "commit/unseen.h"
#include "read/slice/partial_logs.h"
#include "service/columns/constrained.h"
#include "service/columns/rules.h"
#include "service/columns/stored_values.h"
#include "table/config/shared_settings.h"
#include "table/schema/field_ids.h"
#include "table/schema/origin.h"
#include "table/schema/spark_guard.h"
#include "table/timeline/pending_undo.h"
#include "write/stage/evolve.h"

/* The change as it applies to one state of the table. */
typedef struct {
    write_target target; /* Its `table_schema` is the old one, and its `schema` the new. */
    col_field tagged;
    columns_difference difference;
    const schema_history *stored_history;
} alteration;

typedef struct {
    parka_table *table;
    const columns_request *request;
    alteration first, last; /* Before the lock is taken, and under it. */
    locked_table locked;
    attempt_outcome outcome;
} attempt;

/* ---- Working out the change ---- */

/* Where Spark cannot be made to fail, the owner has to vouch that it is given its option. */
static parka_status check_spark_is_safe(const alteration *change, parka_error *err) {
    const write_target *target = &change->target;
    const tbl_config *config = &target->state->config;
    const schema_history *history = target->schema.history;
    if (!change->difference.needs_history || spark_guard_is_possible(config, &target->schema.user)) return PARKA_OK;
    if (text_equal(options_setting(&target->table->options, config, OPTION_SCHEMA_ON_READ), "true")) return PARKA_OK;

    if (tbl_has_completion_times(config)) {
        if (!schema_history_moves_names(history)) return PARKA_OK;
        return err_set(err, PARKA_UNSUPPORTED,
                       "Spark would silently misread the older files of this table unless it is given "
                       "%s=true; if all its readers are, give that option here too",
                       OPTION_SCHEMA_ON_READ);
    }
    if (change->stored_history || props_flag(&config->props, OPTION_SCHEMA_ON_READ, false)) return PARKA_OK;
    return err_set(
        err, PARKA_UNSUPPORTED,
        "after this change Hudi 0.x would silently misread a table of version %d unless it is given %s=true; "
        "if all its readers are, give that option here too, or else upgrade the table first",
        config->version, OPTION_SCHEMA_ON_READ);
}

static parka_status start_history(write_target *target, bool is_final, parka_error *err) {
    tbl_state *state = NULL;
    if (target->table_schema.lacks_partition_columns)
        return err_set(err, PARKA_UNSUPPORTED,
                       "columns cannot be renamed, dropped or retyped in a table whose files lack the partition "
                       "columns (hoodie.datasource.write.drop.partition.columns)");
    if (is_final) TRY(tbl_state_load(target->table, true, &state, err));
    parka_status rc = field_ids_start(state ? state : target->state, &target->table_schema, &target->a,
                                      &target->table_schema.history, err);
    tbl_state_release(state);
    return rc;
}

/* Only the `is_final` one is committed, so the other need not read the archive. */
static parka_status alteration_open(const attempt *self, tbl_state *state, bool is_final, alteration *out,
                                    parka_error *err) {
    const columns_request *request = self->request;
    write_target *target = &out->target;
    TRY(target_open_for_service(self->table, state, OPERATION_ALTER_SCHEMA, request->progress, request->progress_data,
                                target, err));
    const col_field *before = &target->table_schema.user;
    if (!before->num_children) return err_set(err, PARKA_BAD_INPUT, "the table has no columns yet");
    out->stored_history = target->table_schema.history;

    TRY(col_field_copy(&target->a, before, &out->tagged, err));
    origin_mark(&out->tagged, true);
    TRY(request->edit(request->context, &target->a, &out->tagged, err));
    TRY(columns_compare(&state->config, before, &out->tagged, &out->difference, err));
    TRY(columns_check_constraints(&state->config, before, &out->tagged, &target->a, err));
    if (out->difference.needs_history && !out->stored_history) TRY(start_history(target, is_final, err));

    col_field after;
    TRY(col_field_copy(&target->a, &out->tagged, &after, err));
    TRY(vector_choose_columns(&target->a, before, evolve_takes_vectors(target), &after, err));
    if (!schema_keeps_types_open(&state->config, &target->table_schema)) col_make_final(&after);
    TRY(target_set_schema(target, &after, err));
    origin_mark(&target->schema.full, false);
    TRY(target_restate_schema(target, err));
    target_begin_commit(target, OPERATION_ALTER_SCHEMA);
    return check_spark_is_safe(out, err);
}

static bool starts_alike(const alteration *a, const alteration *b) {
    int64_t a_version = a->stored_history ? a->stored_history->current->from : -1;
    int64_t b_version = b->stored_history ? b->stored_history->current->from : -1;
    return a_version == b_version && col_same_columns(&a->target.table_schema.user, &b->target.table_schema.user);
}

/* ---- Committing it ---- */

/* Spark runs a plan from before a table had a history in the newest schema, and by names. And a service writes
 * statistics under the names of its own time. */
static parka_status check_no_service(attempt *self, bool restates_statistics, parka_error *err) {
    const tbl_state *state = self->locked.state;
    const tl_timeline *timeline = &state->timeline;
    bool starts_history = self->last.target.schema.history && !self->last.stored_history;
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        bool rewrites = other->action == ACTION_COMPACTION || other->action == ACTION_LOG_COMPACTION ||
                        other->action == ACTION_CLUSTERING;
        bool is_in_way = other->action == ACTION_RESTORE || (rewrites && (starts_history || restates_statistics));
        if (other->completed || !is_in_way) continue;

        heartbeat_state liveness;
        TRY(heartbeat_examine(state->env, other->requested, &liveness, err));
        if (liveness == HEARTBEAT_ALIVE) self->outcome = ATTEMPT_BLOCKED_BY_LIVE_SERVICE;
        return err_set(err, PARKA_CONFLICT, "the %s %s is pending, and has to finish first; `parka %s` sees to that",
                       tl_instant_action_name(other), other->requested,
                       other->action == ACTION_COMPACTION ? "compact" : "rollback");
    }
    return PARKA_OK;
}

/* No writer adds partial logs to a table that has a history. */
static parka_status check_no_partial_logs(alteration *change, parka_error *err) {
    write_target *target = &change->target;
    bool is_harmless = !target->schema.history && !change->difference.retypes;
    if (!target->state->config.mor || change->stored_history || is_harmless) return PARKA_OK;

    read_context reader = {target->env, target->state, &target->table_schema, &target->keys, .counts = NULL};
    tl_file_group_ids found;
    tbl_view view;
    TRY(view_load(target->state, NULL, &target->a, &view, err));
    TRY(partial_logs_find(&reader, &view, &target->a, &found, err));
    if (!found.count) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "Spark would misread the table's partial logs after this change; run `parka compact` first");
}

/* The lock is let go only to wait for another engine's write. */
static parka_status check_nothing_began(void *context, const tbl_state *fresh, parka_error *err) {
    attempt *self = context;
    const write_target *target = &self->last.target;
    const tl_timeline *timeline = &fresh->timeline;
    bool is_alone =
        self->locked.lock && !tl_next_unseen_commit(&(tl_unseen){.seen = &target->state->timeline, .now = timeline});
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++)
        is_alone &= !tl_action_writes(other->action) || strcmp(other->requested, txn_instant(target->txn)) <= 0;
    if (is_alone) return PARKA_OK;

    self->outcome = ATTEMPT_LOST_RACE;
    return err_set(err, PARKA_CONFLICT, "another engine wrote to the table while its columns were being changed");
}

static parka_status commit_change(attempt *self, parka_commit *out, parka_error *err) {
    write_target *target = &self->last.target;
    const tbl_state *state = self->locked.state;
    tl_time completed;
    if (target->schema.history) TRY(spark_guard_store_option(state, err));
    TRY(shared_settings_follow_schema(state, &target->schema.user, err));

    TRY(txn_begin(&self->locked, state->config.mor ? ACTION_DELTA_COMMIT : ACTION_COMMIT, (span){0}, &target->txn,
                  err));
    TRY(txn_start(target->txn, err));
    txn_set_schema_history(target->txn, target->schema.history);
    txn_set_checkpoints(target->txn, self->request->checkpoints);
    TRY(txn_commit(target->txn, &self->locked.lock, &target->reader, &target->commit, check_nothing_began, self,
                   &completed, err));

    *out = (parka_commit){0};
    (void)snprintf(out->requested_time, sizeof out->requested_time, "%s", txn_instant(target->txn));
    (void)snprintf(out->completion_time, sizeof out->completion_time, "%s", completed.text);
    return PARKA_OK;
}

/* If files that a step needs are gone, a clean or a restore has overtaken its state. */
static parka_status note_if_outdated(attempt *self, parka_status rc) {
    if (rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED) self->outcome = ATTEMPT_LOST_RACE;
    return rc;
}

static parka_status look_first(attempt *self, parka_error *err) {
    tbl_state *state;
    TRY(tbl_state_load(self->table, false, &state, err));
    parka_status rc = options_check(&self->table->options, &state->config, false, err);
    if (!rc) rc = note_if_outdated(self, alteration_open(self, state, false, &self->first, err));
    tbl_state_release(state);
    if (rc || !self->first.difference.retypes) return rc;
    return note_if_outdated(self, stored_values_check(&self->first.target, &self->first.tagged, NULL, err));
}

static parka_status run_attempt(attempt *self, parka_commit *out, parka_error *err) {
    alteration *first = &self->first, *last = &self->last;
    store_lease *no_lock = NULL;
    bool restates_statistics;
    TRY(look_first(self, err));

    TRY(spark_wait_enter(self->table, &first->target.settings, &first->target.commit, &no_lock, &self->locked, err));
    TRY(recover_dead(&self->locked, false, NULL, err));
    TRY(alteration_open(self, self->locked.state, true, last, err));
    TRY(restate_is_needed(&last->target.reader, &restates_statistics, err));
    TRY(check_no_service(self, restates_statistics, err));
    TRY(note_if_outdated(self, check_no_partial_logs(last, err)));

    if (last->difference.retypes) {
        const tbl_state *checked = starts_alike(first, last) ? first->target.state : NULL;
        TRY(note_if_outdated(self, stored_values_check(&last->target, &last->tagged, checked, err)));
    }
    TRY(progress_poll_now(&last->target.progress, err)); /* The last chance to cancel. */
    TRY(restate_define(&last->target.reader, &last->tagged, err));
    return commit_change(self, out, err);
}

parka_status columns_alter(parka_table *table, const columns_request *request, parka_commit *out, parka_error *err) {
    for (retry_policy policy = {0};; retry_back_off(&policy, &table->env)) {
        attempt self = {.table = table, .request = request};
        parka_status rc = run_attempt(&self, out, err);
        policy.max_conflicts = self.first.target.settings.conflict_retries;

        target_close(&self.last.target);
        locked_table_leave(&self.locked);
        target_close(&self.first.target);
        if (!rc || !retry_allowed(&policy, self.outcome, NULL)) return rc;
    }
}
