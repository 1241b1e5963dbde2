#include "write/write.h"

#include "read/stream.h"
#include "task/write.h"
#include "write/attempt.h"
#include "write/stage/intake.h"
#include "write/stage/look_ahead.h"
#include "write/stage/restage.h"
#include "write/tag/mixing.h"

static bool names_stored_rows(const write_job *job, const col_field *input) {
    return job->options.mode == PARKA_DELETE_KEYS && !job_is_keyed(job) &&
           col_field_find(input, meta_fields[META_RECORD_KEY].name) != COL_ABSENT;
}

/* The columns that the other writer added are null in these rows. An executor still has the parts of `source`. */
static parka_status stage_again(write_job *old, col_source *source, const parka_write_options *options, write_job *job,
                                parka_error *err) {
    tbl_state *state;
    col_source *rows = NULL;
    if (!job_has_workers(old) && old->home_first) TRY(mixing_join_inputs(old, err)); /* Which restores their order. */
    if (!job_has_workers(old)) TRY(restage_open(old, &rows, err));
    TRY(tbl_state_load(old->table, false, &state, err));
    parka_status rc = job_open(old->table, state, options, job, err);
    tbl_state_release(state);
    job->settings.null_for_missing_columns = true;
    if (!rc && rows)
        rc = look_ahead(job->env, &job->table_schema.user, options, job->settings.spill_folder, &rows, err);
    if (!rc)
        rc = rows ? intake_run(job, rows, names_stored_rows(job, rows->schema), err) : dist_intake(job, source, err);
    col_source_free(rows);
    return rc;
}

parka_status write_rows(parka_table *table, tbl_state *state, col_source *source, const parka_write_options *options,
                        parka_commit *out, parka_error *err) {
    return write_rows_with_bad_record_sink(table, state, source, NULL, options, out, err);
}

parka_status write_rows_with_bad_record_sink(parka_table *table, tbl_state *state, col_source *source,
                                             bad_record_sink *bad_records, const parka_write_options *options,
                                             parka_commit *out, parka_error *err) {
    write_job jobs[2] = {0}, *job = jobs;
    parka_status rc = job_open(table, state, options, job, err);
    job->bad_records = bad_records;
    if (!rc && job_has_workers(job)) rc = dist_intake(job, source, err);
    else if (!rc) rc = intake_run(job, source, names_stored_rows(job, source->schema), err);
    for (uint64_t changes = 1; !rc; changes++) {
        rc = attempt_until_committed(job, NULL, NULL, out, err);
        if (rc != PARKA_CONFLICT || !job->schema_moved || job->streamed || changes > job->settings.conflict_retries)
            break;
        write_job *old = job;
        job = &jobs[changes % 2];
        rc = stage_again(old, source, options, job, err);
        job_close(old);
        *old = (write_job){0};
    }
    job_close(job);
    return rc;
}

static parka_status take_matches(write_job *job, const char *filter, parka_error *err) {
    const tbl_config *config = job->keys.config;
    const char *names[2 * KEYS_MAX_FIELDS + 2];
    col_set found;
    if (!config->has_meta_columns && !job_is_keyed(job))
        return err_set(err, PARKA_UNSUPPORTED,
                       "deleting from a table with neither a key nor meta columns is not supported");
    TRY(col_set_init(&job->a, COUNT_OF(names), &found, err));
    if (config->has_meta_columns) col_set_add_all(&found, &(col_set){2, (size_t[]){META_RECORD_KEY, META_PARTITION}});
    else col_set_add_paths(&found, &job->table_schema.full, config->partition_fields);
    col_set_add_all(&found, &job->keys.stored_columns);
    text_list columns = {found.count, names};
    for (size_t i = 0; i < found.count; i++) names[i] = job->table_schema.full.children[found.at[i]].name;
    read_plan plan;
    col_source *matches = NULL;
    parka_status rc = plan_make(
        job->first_state, &(read_query){.kind = PARKA_SNAPSHOT, .columns = &columns, .filter = filter}, &plan, err);
    if (!rc) rc = read_stream_open(&plan, NULL, NULL, NULL, &matches, err);
    if (!rc) rc = intake_run(job, matches, config->has_meta_columns, err);
    col_source_free(matches);
    plan_clear(&plan);
    return rc;
}

/* After a conflict the filter runs again, since other rows may match by then. */
static parka_status delete_matches(parka_table *table, const char *filter, tl_group_ids renewed,
                                   const parka_write_options *deleting, write_turn *turn, parka_commit *out,
                                   parka_error *err) {
    util_clock *clock = table->env.clock;
    for (uint64_t conflicts = 0;; conflicts++) {
        int64_t began_ms = clock->now_ms(clock);
        tbl_state *state;
        write_job job;
        bool stale = false;
        TRY(tbl_state_load(table, false, &state, err));
        parka_status rc = job_open(table, state, deleting, &job, err);
        tbl_state_release(state);
        job.turn = turn;
        job.renewed = renewed;
        if (!rc) {
            rc = take_matches(&job, filter, err);
            stale = rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED;
        }
        if (!rc) rc = attempt_until_committed(&job, NULL, &stale, out, err);
        bool again = stale && conflicts < job.settings.conflict_retries;
        job_close(&job);
        if (!again) return rc;

        TRY(attempt_claim_turn(&table->env, conflicts + 1, clock->now_ms(clock) - began_ms, false, turn, err));
        attempt_back_off(&table->env, conflicts);
    }
}

static parka_status delete_where(parka_table *table, const char *filter, tl_group_ids renewed,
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
    return delete_where(table, filter, (tl_group_ids){0}, options, out, err);
}

parka_status write_delete_renewing(parka_table *table, const char *filter, const tl_group_ids *renewed,
                                   const parka_write_options *options, parka_commit *out, parka_error *err) {
    parka_write_options naming = *options; /* A write lists the partitions that it names, also without rows. */
    const char **paths;
    TRY(MEM_NEW(table->env.mem, paths, renewed->count + 1, err));
    naming.partitions = paths;
    naming.num_partitions = 0;
    for (const tl_group_id *id = renewed->at; id < renewed->at + renewed->count; id++) {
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

parka_status write_drop_partitions(parka_table *table, const text_list *paths, parka_commit *out, parka_error *err) {
    TRY(write_check_partitions(paths, err));
    tbl_state *state;
    write_job job;
    TRY(tbl_state_load(table, false, &state, err));
    parka_status rc = job_open(table, state, &(parka_write_options){.mode = PARKA_OVERWRITE_PARTITIONS}, &job, err);
    tbl_state_release(state);
    if (!rc) rc = job_set_schema(&job, &job.table_schema.user, err);
    if (!rc) rc = attempt_until_committed(&job, paths, NULL, out, err);
    job_close(&job);
    return rc;
}
