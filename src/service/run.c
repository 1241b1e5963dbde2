#include "service/run.h"

#include <inttypes.h>

#include "commit/recover.h"
#include "commit/unseen.h"
#include "datafile/closing_writer.h"
#include "table/files/listing.h"
#include "table/timeline/pending_undo.h"

parka_status service_report(service_run *run, const service_step *step, parka_error *err) {
    buf *out = &run->report;
    if (run->after_write) return PARKA_OK;
    if (out->size) buf_put_byte(out, ',');
    json_t *json = json_pack("{so so sI sI sI so so}", "service", json_of_text(step->service), "instant",
                             json_of_text(step->instant), "file_groups", (json_int_t)step->file_groups, "files",
                             (json_int_t)step->files, "bytes", (json_int_t)step->bytes, "instants",
                             json_of_texts(step->instants), "indexes", json_of_texts(step->indexes));
    return json_print_new(json, out, err);
}

typedef struct {
    service_run *run;
    service_fn *service;
    bool has_work;
} first_look;

static parka_status look(void *context, tbl_state *state, parka_error *err) {
    first_look *first = context;
    return first->service(first->run, state, NULL, &first->has_work, err);
}

parka_status service_do(service_run *run, service_fn *service, parka_error *err) {
    first_look first = {run, service, false};
    locked_table locked;
    TRY(run->first_look ? look(&first, run->first_look, err) : tbl_with_state(run->table, false, look, &first, err));
    if (!first.has_work || run->options.dry_run) return PARKA_OK;
    run->first_look = NULL;
    parka_status rc = locked_table_enter(run->table, &run->settings, NULL, &locked, err);
    if (!rc) rc = recover_dead(&locked, false, NULL, err);
    if (!rc) {
        tbl_state *state = tbl_state_retain(locked.state);
        rc = tl_is_restoring(&state->timeline) ? err_set(err, PARKA_CONFLICT, "a restore is pending")
                                               : service(run, state, &locked, &first.has_work, err);
        tbl_state_release(state);
    }
    locked_table_leave(&locked);
    return rc;
}

parka_status service_open_target(const service_run *run, tbl_state *state, tl_operation operation, write_target *out,
                                 parka_error *err) {
    return target_open_for_service(run->table, state, operation, run->options.progress, run->options.progress_data, out,
                                   err);
}

service_step service_step_of(const char *service, const write_target *target, slice_list slices) {
    service_step step = {service, target && target->txn ? txn_instant(target->txn) : NULL, .file_groups = slices.count};
    for (size_t i = 0; i < slices.count; i++) {
        step.files += slices.at[i].num_logs + (slices.at[i].base != NULL);
        step.bytes += view_slice_bytes(&slices.at[i]);
    }
    return step;
}

parka_status service_report_plan(service_run *run, const char *service, slice_list slices, parka_error *err) {
    service_step step = service_step_of(service, NULL, slices);
    return run->options.dry_run ? service_report(run, &step, err) : PARKA_OK;
}

parka_status service_execute(service_run *run, write_target *target, const service_step *step, const service_work *work,
                             txn_check_fn *check, void *context, parka_error *err) {
    size_t count = work ? service_count_units(work) : 0;
    tl_time completed;
    store_lease *no_lock = NULL;

    txn_set_schema_history(target->txn, target->schema.history);
    TRY(txn_start(target->txn, err));
    progress_enter_phase(&target->progress, "writing", count);
    parka_status rc = work ? run->steps->rewrite(run, target, work, err) : PARKA_OK;
    /* A plan keeps its files from the cleaner, so they go only once it has been given up for dead. */
    if (rc == PARKA_HISTORY_CLEANED) TRY(txn_check_alive(target->txn, err));
    TRY(rc);
    TRY(closing_files_write(target, err));
    TRY(service_report(run, step, err));
    progress_enter_phase(&target->progress, "committing", 0);
    TRY(progress_poll_now(&target->progress, err)); /* The last chance to cancel. */
    return txn_commit(target->txn, &no_lock, &target->reader, &target->commit, check, context, &completed, err);
}

static json_t *planned_path(const tbl_env *env, const view_file *file, bool absolute) {
    return absolute ? tbl_absolute_path(env, file->partition, file->name) : json_string(file->name);
}

json_t *service_plan_slice(const tbl_env *env, const view_slice *slice, bool absolute) {
    json_t *json = json_pack("{ss ss s[]}", "fileId", slice->group->file_id, "partitionPath", slice->group->partition,
                             "deltaFilePaths");
    bool ok = json && (!slice->base || json_put(json, "dataFilePath", planned_path(env, slice->base, absolute)));
    for (size_t i = 0; ok && i < slice->num_originals; i++)
        ok = json_add_to_list(json, "deltaFilePaths", planned_path(env, slice->originals[i], absolute));
    return json_if_whole(json, ok);
}

json_t *service_plan_metrics(slice_list slices) {
    double logs = 0, log_bytes = 0, megabytes = 0;
    for (const view_slice *slice = slices.at; slice < slices.at + slices.count; slice++) {
        logs += (double)slice->num_logs;
        log_bytes += (double)(view_slice_bytes(slice) - (slice->base ? slice->base->size : 0));
        megabytes += (double)(view_slice_bytes(slice) >> 20);
    }
    return json_pack("{sf sf sf sf sf}", "TOTAL_LOG_FILES", logs, "TOTAL_LOG_FILES_SIZE", log_bytes, "TOTAL_IO_MB",
                     2 * megabytes, "TOTAL_IO_READ_MB", megabytes, "TOTAL_IO_WRITE_MB", megabytes);
}

static bool touches(const tl_commit *commit, const view_file_group *file_group, bool logs_too) {
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (!tl_file_group_order(stat, file_group) && stat->name &&
            (logs_too || file_name_parse(stat->name).kind == FILE_BASE))
            return true;
    }
    return tl_file_groups_have(&commit->replaced, file_group->partition, file_group->file_id);
}

parka_status service_check_untouched(const write_target *target, const tbl_state *fresh, slice_list slices,
                                     bool logs_too, parka_error *err) {
    unseen_commits unseen;
    parka_status rc = unseen_list(&target->state->timeline, fresh, &unseen, err);
    for (const unseen_commit *other = unseen.at; !rc && other < unseen.at + unseen.count; other++) {
        for (size_t i = 0; !rc && i < slices.count; i++) {
            if (!touches(other->commit, slices.at[i].group, logs_too)) continue;
            rc = err_set(err, PARKA_CONFLICT, "the commit %s changed the file group %s meanwhile", other->requested,
                         slices.at[i].group->file_id);
        }
    }
    unseen_clear(&unseen);
    return rc;
}
