#include "write/write.h"

#include "read/stream.h"
#include "table/config/changes.h"
#include "write/attempt.h"
#include "write/only_changes.h"
#include "write/partial_upsert.h"
#include "write/stage/follow_alter.h"
#include "write/stage/intake.h"
#include "write/stage/look_ahead.h"

/* Whether the job failed on a table that now has another form, in which it has to start again. */
static bool lost_to_new_form(const write_job *job, parka_status rc) {
    tbl_state *latest = rc == PARKA_CONFLICT ? tbl_state_latest(job->target.table) : NULL;
    bool has_changed = latest && (!config_same_form(&job->target.first_state->config, &latest->config) ||
                                  partial_upsert_meets_statistics(&job->staged, &latest->config));
    tbl_state_release(latest);
    return has_changed;
}

/* Opens `job` on the table's new schema, and stages the rows of `old` for it. The columns that the other writer added
 * are null in these rows. With an executor the rows come from `source` again, since the executor still has its
 * parts. */
static parka_status stage_again(write_job *old, col_source *source, const parka_write_options *options, write_job *job,
                                parka_error *err) {
    write_target *target = &job->target;
    tbl_state *state;
    col_source *rows = NULL;
    TRY(old->steps->reopen_input(old, &rows, err));
    TRY(tbl_state_load(old->target.table, false, &state, err));
    parka_status rc = job_open(old->target.table, state, old->steps, options, job, err);
    tbl_state_release(state);
    target->settings.null_for_missing_columns = true;
    if (!rc && !options->replace_schema) rc = follow_alter(&old->target, target, &rows, err);
    if (!rc && rows)
        rc = look_ahead(target->env, &target->table_schema.user, options, target->settings.spill_folder, &rows, err);
    if (!rc) rc = job->steps->stage(job, rows ? rows : source, err);
    col_source_free(rows);
    return rc;
}

parka_status write_rows(parka_table *table, tbl_state *state, const write_steps *steps, col_source *source,
                        bad_record_sink *bad_records, const parka_write_options *options, parka_commit *out,
                        parka_error *err) {
    write_job jobs[2] = {0}, *job = jobs;
    parka_status rc = job_open(table, state, steps, options, job, err);
    job->staged.bad_records = bad_records;
    if (!rc) rc = steps->stage(job, source, err);

    bool writes_all = rc || !only_changes_is_possible(&job->staged);
    if (!writes_all) rc = only_changes_commit(job, &writes_all, out, err);

    retry_policy restagings = {0};
    while (!rc && writes_all) {
        attempt_outcome outcome;
        rc = attempt_until_committed(job, NULL, &outcome, out, err);
        bool columns_changed = outcome == ATTEMPT_SCHEMA_CHANGED || outcome == ATTEMPT_LOST_TO_SCHEMA_CHANGE;
        restagings.max_conflicts = job->target.settings.conflict_retries;
        bool starts_again = columns_changed || lost_to_new_form(job, rc);
        if (!starts_again || job->staged.streamed || !retry_allowed(&restagings, ATTEMPT_LOST_RACE, NULL)) break;

        /* The next job reads the rows of this one, so for a while both are open. */
        write_job *old = job;
        job = old == jobs ? &jobs[1] : jobs;
        rc = stage_again(old, source, options, job, err);
        job_close(old);
        *old = (write_job){0};
    }
    job_close(job);
    return rc;
}

/* Stages the keys of the rows that match the filter, as the input of a delete. */
static parka_status take_matches(staged_input *staged, const char *filter, parka_error *err) {
    write_target *target = staged->target;
    const tbl_config *config = target->keys.config;
    const char *names[2 * KEYS_MAX_FIELDS + 2];
    col_set found;
    if (!config->has_meta_columns && !target_is_keyed(target))
        return err_set(err, PARKA_UNSUPPORTED,
                       "deleting from a table with neither a key nor meta columns is not supported");

    TRY(col_set_init(&target->a, COUNT_OF(names), &found, err));
    if (config->has_meta_columns) col_set_add_all(&found, &(col_set){2, (size_t[]){META_RECORD_KEY, META_PARTITION}});
    else col_set_add_paths(&found, &target->table_schema.full, config->partition_fields);
    col_set_add_all(&found, &target->keys.stored_columns);
    text_list columns = {found.count, names};
    for (size_t i = 0; i < found.count; i++) names[i] = target->table_schema.full.children[found.at[i]].name;

    read_plan scan;
    col_source *matches = NULL;
    parka_status rc = plan_make(
        target->first_state, &(read_query){.kind = PARKA_SNAPSHOT, .columns = &columns, .filter = filter}, &scan, err);
    if (!rc) rc = read_stream_open(&scan, NULL, NULL, NULL, &matches, err);
    if (!rc) rc = intake_run(staged, matches, config->has_meta_columns, err);
    col_source_free(matches);
    plan_clear(&scan);
    return rc;
}

/* After a conflict the filter runs again, since other rows may match by then. */
static parka_status delete_matches(parka_table *table, const char *filter, tl_file_group_ids renewed,
                                   const parka_write_options *deleting, write_turn *turn, parka_commit *out,
                                   parka_error *err) {
    util_clock *clock = table->env.clock;
    retry_policy policy = {0};
    for (;;) {
        int64_t began_ms = clock->now_ms(clock);
        tbl_state *state;
        write_job job;
        TRY(tbl_state_load(table, false, &state, err));
        parka_status rc = job_open(table, state, &write_local_steps, deleting, &job, err);
        tbl_state_release(state);
        job.staged.renewed = renewed;

        attempt_outcome outcome = ATTEMPT_FINAL;
        if (!rc) {
            rc = take_matches(&job.staged, filter, err);
            if (rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED) outcome = ATTEMPT_LOST_RACE;
        }
        if (!rc) rc = attempt_once(&job, turn, &outcome, out, err);
        if (lost_to_new_form(&job, rc)) outcome = ATTEMPT_LOST_RACE;
        policy.max_conflicts = job.target.settings.conflict_retries;
        job_close(&job);

        /* Each round reads the table again, so even a wait for a service uses up a retry. */
        if (outcome == ATTEMPT_FINAL || !retry_allowed(&policy, ATTEMPT_LOST_RACE, NULL)) return rc;
        TRY(retry_claim_turn(&policy, &table->env, clock->now_ms(clock) - began_ms, false, turn, err));
        retry_back_off(&policy, &table->env);
    }
}

static parka_status delete_where(parka_table *table, const char *filter, tl_file_group_ids renewed,
                                 const parka_write_options *options, parka_commit *out, parka_error *err) {
    parka_write_options deleting = *options;
    write_turn turn = turn_borrow_from_handle(table);
    if (options->executor) return err_set(err, PARKA_UNSUPPORTED, "a delete by filter does not run as tasks");
    deleting.mode = PARKA_DELETE_KEYS;
    parka_status rc = delete_matches(table, filter, renewed, &deleting, &turn, out, err);
    turn_end(&turn);
    return rc;
}

parka_status write_delete_where(parka_table *table, const char *filter, const parka_write_options *options,
                                parka_commit *out, parka_error *err) {
    return delete_where(table, filter, (tl_file_group_ids){0}, options, out, err);
}

parka_status write_delete_renewing(parka_table *table, const char *filter, const tl_file_group_ids *renewed,
                                   const parka_write_options *options, parka_commit *out, parka_error *err) {
    parka_write_options naming = *options; /* A write lists the partitions that it names, also without rows. */
    const char **paths;
    TRY(MEM_NEW(table->env.mem, paths, renewed->count + 1, err));
    naming.partitions = paths;
    naming.num_partitions = 0;
    for (const tl_file_group_id *id = renewed->at; id < renewed->at + renewed->count; id++) {
        if (id == renewed->at || strcmp(id[-1].partition, id->partition) != 0)
            paths[naming.num_partitions++] = id->partition;
    }

    parka_status rc = delete_where(table, filter, *renewed, &naming, out, err);
    mem_free(paths);
    return rc;
}

parka_status write_check_partitions(const text_list *paths, parka_error *err) {
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = text_or(paths->at[i], "");
        if (!store_key_is_safe(path) || text_starts(path, ".hoodie"))
            return err_set(err, PARKA_BAD_INPUT, "'%s' is not a partition path", path);
    }
    return PARKA_OK;
}

static parka_status drop_partitions(parka_table *table, const text_list *paths, bool *out_starts_again,
                                    parka_commit *out, parka_error *err) {
    tbl_state *state;
    write_job job;
    TRY(tbl_state_load(table, false, &state, err));
    parka_status rc = job_open(table, state, &write_local_steps,
                               &(parka_write_options){.mode = PARKA_OVERWRITE_PARTITIONS}, &job, err);
    tbl_state_release(state);
    if (!rc) rc = target_set_schema(&job.target, &job.target.table_schema.user, err);

    attempt_outcome outcome;
    if (!rc) rc = attempt_until_committed(&job, paths, &outcome, out, err);
    *out_starts_again = lost_to_new_form(&job, rc);
    job_close(&job);
    return rc;
}

parka_status write_drop_partitions(parka_table *table, const text_list *paths, parka_commit *out, parka_error *err) {
    TRY(write_check_partitions(paths, err));
    for (;;) {
        bool starts_again = false;
        parka_status rc = drop_partitions(table, paths, &starts_again, out, err);
        if (!starts_again) return rc;
    }
}
