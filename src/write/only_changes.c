#include "write/only_changes.h"

#include "column/cast/measure.h"
#include "column/difference.h"
#include "read/scan.h"
#include "read/stream.h"
#include "write/attempt.h"
#include "write/stage/look_ahead.h"
#include "write/stage/restage.h"
#include "write/steps.h"

/* One comparison with one snapshot, and the write of its result. */
typedef struct {
    write_job *overwrite;
    arena a;
    parka_scan snapshot;
    row_difference difference;
    col_set locating; /* The columns that a delete needs. */
    write_job changes;
    bool needs_overwrite;
    attempt_outcome outcome;
} comparison;

/* Nullability counts, since an upsert would not change it. */
static bool is_same_field(const col_field *a, const col_field *b) {
    for (size_t i = 0; i < a->num_children; i++) {
        if (a->children[i].nullable != b->children[i].nullable || !is_same_field(&a->children[i], &b->children[i]))
            return false;
    }
    return true;
}

static bool has_same_columns(const col_field *a, const col_field *b) {
    return col_same_type(a, b) && is_same_field(a, b);
}

bool only_changes_is_possible(const staged_input *staged) {
    const write_target *target = staged->target;
    const col_field *columns = &target->table_schema.user;
    if (!staged->options.only_changes || !tl_latest_write(&target->first_state->timeline, TL_NOW)) return false;

    /* An upsert would fill a row's gaps from the stored one, and take a column of deletes for its own. */
    bool rows_are_plain =
        !target->keys.config->partial && !staged->has_flag && col_field_find(columns, DELETED_FLAG) == COL_ABSENT;
    return rows_are_plain && has_same_columns(&target->schema.user, columns);
}

/* Where a key is unique only in its partition, the partition's columns are part of what tells rows apart. */
static parka_status choose_columns(comparison *self, parka_error *err) {
    const staged_input *staged = &self->overwrite->staged;
    const tbl_config *config = staged->target->keys.config;
    col_set *key = &self->difference.key;
    TRY(col_set_init(&self->a, staged->row.num_children, key, err));
    TRY(col_set_init(&self->a, staged->row.num_children, &self->locating, err));

    col_set_add_paths(&self->locating, &staged->row, config->key_fields);
    col_set_add_paths(&self->locating, &staged->row, config->partition_fields);
    col_set_add_paths(key, &staged->row, config->key_fields);
    if (key->count && staged->scope == KEY_SCOPE_PARTITION) col_set_add_all(key, &self->locating);
    return PARKA_OK;
}

static parka_status compare(comparison *self, tbl_state *state, parka_error *err) {
    write_target *target = &self->overwrite->target;
    read_plan *plan = &self->snapshot.plan;
    col_source *stored = NULL, *incoming = NULL;
    TRY(plan_make(state, &(read_query){.kind = PARKA_SNAPSHOT}, plan, err));
    self->needs_overwrite = !has_same_columns(&plan->schema.user, &target->schema.user);
    if (self->needs_overwrite) return PARKA_OK;

    self->difference = (row_difference){
        .spill = &target->spill, .schema = &self->overwrite->staged.row, .progress = &target->progress};
    progress_enter_phase(&target->progress, "locating", 0);
    parka_status rc = choose_columns(self, err);
    if (!rc) rc = restage_open(&self->overwrite->staged, &incoming, err);
    if (!rc) rc = read_stream_open(plan, NULL, NULL, NULL, &stored, err);
    if (!rc) rc = difference_compute(&self->difference, stored, incoming, err);
    col_source_free(stored);
    col_source_free(incoming);

    /* One commit cannot both delete from a table without a key, and add to it. */
    self->needs_overwrite = !rc && !target_is_keyed(target) && self->difference.removed.rows;
    return rc;
}

static parka_status stage_difference(comparison *self, parka_error *err) {
    write_job *job = &self->changes;
    const write_target *target = &job->target;
    col_source *rows;
    TRY(difference_open(&self->difference, DELETED_FLAG, &self->locating, &self->a, &rows, err));
    col_forget_values((col_field *)rows->schema);

    parka_status rc = look_ahead(target->env, &target->table_schema.user, &job->staged.options,
                                 target->settings.spill_folder, &rows, err);
    if (!rc) rc = job->steps->stage(job, rows, err);
    col_source_free(rows);
    return rc;
}

static parka_status compare_and_commit(comparison *self, tbl_state *state, parka_commit *out, parka_error *err) {
    const write_target *target = &self->overwrite->target;
    parka_write_options options = self->overwrite->staged.options;
    options.mode = target_is_keyed(target) ? PARKA_UPSERT : PARKA_APPEND;
    options.only_changes = options.replace_schema = false;
    options.restarts_checkpoints = true;

    /* This checks the caller's checkpoints and snapshot. A conflict with those is final. */
    TRY(job_open(target->table, state, &write_local_steps, &options, &self->changes, err));
    self->changes.staged.options.unchanged_since = &self->snapshot;

    parka_status rc = compare(self, state, err);
    if (!rc && !self->needs_overwrite) {
        rc = stage_difference(self, err);
        difference_clear(&self->difference);
        if (!rc) rc = attempt_until_committed(&self->changes, NULL, &self->outcome, out, err);
    }
    if (self->outcome == ATTEMPT_FINAL && (rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED))
        self->outcome = ATTEMPT_LOST_RACE;
    return rc;
}

/* Any other write makes the difference wrong, so after a conflict the rows are compared again. */
parka_status only_changes_commit(write_job *overwrite, bool *out_needs_overwrite, parka_commit *out, parka_error *err) {
    const write_target *target = &overwrite->target;
    retry_policy policy = {.max_conflicts = target->settings.conflict_retries};
    for (;;) {
        comparison self = {.overwrite = overwrite, .a.mem = target->env->mem};
        tbl_state *state;
        TRY(tbl_state_load(target->table, false, &state, err));
        parka_status rc = compare_and_commit(&self, state, out, err);

        job_close(&self.changes);
        difference_clear(&self.difference);
        plan_clear(&self.snapshot.plan);
        arena_clear(&self.a);
        tbl_state_release(state);

        *out_needs_overwrite = self.needs_overwrite;
        if (self.outcome == ATTEMPT_FINAL || !retry_allowed(&policy, ATTEMPT_LOST_RACE, NULL)) return rc;
        retry_back_off(&policy, target->env);
    }
}
