#include "write/job.h"

#include "column/cast.h"
#include "column/measure.h"
#include "commit/metadata/build.h"
#include "datafile/rolling_writer.h"
#include "format/avro/schema.h"
#include "index/lookup.h"
#include "index/uniqueness.h"
#include "table/config/shared_settings.h"
#include "table/files/cache.h"
#include "table/schema/field_ids.h"
#include "task/driver.h"
#include "write/read_set.h"
#include "write/stage/key_format_check.h"
#include "write/tag/buckets.h"
#include "write/tombstones.h"

#define REPORT_EVERY_MS 50

/* No file has a column that is still untyped, so that to any reader it was added when it got its type. */
static parka_status pick_file_columns(write_job *job, const col_field *columns, bool for_files, col_set *picked,
                                      col_field *out, parka_error *err) {
    text_list dropped =
        job->table_schema.lacks_partition_columns ? job->first_state->config.partition_fields : (text_list){0};
    TRY(col_set_init(&job->a, columns->num_children, picked, err));
    for (size_t i = 0; i < columns->num_children; i++) {
        if (for_files && columns->children[i].untyped) continue;
        if (!text_list_has(dropped, columns->children[i].name)) picked->at[picked->count++] = i;
    }
    TRY(col_field_pick(&job->a, columns, picked, 0, out, err));
    out->avro_name = columns->avro_name;
    return PARKA_OK;
}

static parka_status format_schema(write_job *job, const col_field *columns, bool for_files, const char **out,
                                  parka_error *err) {
    col_set picked;
    col_field file_schema;
    TRY(pick_file_columns(job, columns, for_files, &picked, &file_schema, err));
    buf json = {.mem = job->a.mem};
    parka_status rc = avro_schema_from_field(&file_schema, job->first_state->config.name, &json, err);
    *out = arena_adopt(&job->a, &json);
    return rc || *out ? rc : err_memory(err);
}

parka_status job_set_schema(write_job *job, const col_field *columns, parka_error *err) {
    bool names_in_keys = job->keys.names_in_keys;
    TRY(schema_from_columns(&job->a, columns, &job->schema, err));
    if (job->table_schema.history)
        TRY(field_ids_evolve(job->first_state, &job->table_schema, columns, &job->a, &job->schema.history, err));
    TRY(pick_file_columns(job, &job->schema.stored, true, &job->file_columns, &job->file_schema, err));
    TRY(keys_bind(&job->first_state->config, &job->schema, &job->a, &job->keys, err));
    job->keys.names_in_keys = names_in_keys;
    /* The stored text keeps what we would not format again, such as docs. */
    job->schema_json = col_same_columns(columns, &job->table_schema.user) ? job->table_schema.json : NULL;
    if (!job->schema_json) TRY(format_schema(job, &job->schema.user, false, &job->schema_json, err));
    return format_schema(job, &job->schema.stored, true, &job->stored_json, err);
}

parka_status job_restate_schema(write_job *job, parka_error *err) {
    return format_schema(job, &job->schema.user, false, &job->schema_json, err);
}

/* The write whose schema the table had then may have been archived since. */
static parka_status load_schema_as_of(write_job *job, tl_as_of as_of, parka_error *err) {
    bool is_active;
    TRY(view_cache_reaches(job->first_state, as_of.time, &is_active, err));
    if (is_active || job->first_state->timeline.has_archive)
        return schema_load(job->first_state, as_of, &job->a, &job->table_schema, err);

    tbl_state *with_archive;
    TRY(tbl_state_load(job->table, true, &with_archive, err));
    parka_status rc = schema_load(with_archive, as_of, &job->a, &job->table_schema, err);
    const char **json = &job->table_schema.json; /* Borrowed from that state. */
    if (!rc && *json && !(*json = arena_strdup(&job->a, *json))) rc = err_memory(err);
    tbl_state_release(with_archive);
    return rc;
}

parka_status job_set_schema_as_of(write_job *job, const char *instant, parka_error *err) {
    /* Under schema-on-read, readers pick a file's version of the schema by requested time. */
    TRY(load_schema_as_of(job, (tl_as_of){.time = instant, .by_completion = !job->table_schema.history}, err));
    TRY(job_set_schema(job, &job->table_schema.user, err));
    job->commit.schema = job->schema_json;
    return PARKA_OK;
}

parka_status job_follow_schema(write_job *job, parka_error *err) {
    col_field both;
    TRY(schema_load(job->state, TL_NOW, &job->a, &job->table_schema, err));
    TRY(col_field_widen(&job->a, &job->table_schema.user, &job->schema.user, &both, err));
    for (size_t i = 0; i < job->schema.user.num_children; i++) { /* Files that are written cannot be converted now. */
        const col_field *own = &job->schema.user.children[i], *joint = &both.children[col_field_find(&both, own->name)];
        col_field grown;
        TRY(col_field_widen(&job->a, own, joint, &grown, err));
        bool same_name = !strcmp(text_or(own->original_name, own->name), text_or(joint->original_name, joint->name));
        if (!same_name || (!own->untyped && !col_same_type(&grown, joint)))
            return err_set(err, PARKA_SCHEMA_MISMATCH, "another writer gave column '%s' another type", own->name);
    }
    job->schema_moved = false;
    return format_schema(job, &both, false, &job->schema_json, err);
}

parka_status job_open(parka_table *table, tbl_state *state, const parka_write_options *options, write_job *out,
                      parka_error *err) {
    mem_pool *mem = table->env.mem;
    state->references++;
    *out = (write_job){.table = table,
                       .env = &table->env,
                       .options = *options,
                       .a.mem = mem,
                       .first_state = state,
                       .inputs.mem = mem,
                       .attempt.mem = mem,
                       .caller = pthread_self()};
    TRY(locked_table_check_writable(state, err));
    checkpoint_store_update checkpoints = job_checkpoints(out);
    TRY(checkpoint_store_check(table, state, &checkpoints, err));
    TRY(read_set_check(options->unchanged_since, state, err));
    TRY(options_settle(&table->options, &state->config, &out->settings, err));
    TRY(index_settle(&table->options, &state->config, &out->settings.index, err));
    if (out->settings.metadata_partitions & MDT_BIT(MDT_RECORD_INDEX))
        index_choice_add_record_index(&out->settings.index);
    out->keys_are_unique = out->settings.index.global && uniqueness_of(state) == UNIQUENESS_PROVEN;
    out->home_first = out->settings.index.kind == INDEX_PROBE && job_may_stop_at_home(out);
    out->settings.lock.progress = options->progress;
    out->settings.lock.progress_data = options->progress_data;
    spill_init(&out->spill, mem, out->settings.spill_folder, read_batch_bytes(out->env));
    TRY(schema_load(state, TL_NOW, &out->a, &out->table_schema, err));
    TRY(keys_bind(&state->config, &out->table_schema, &out->a, &out->keys, err));
    return state->is_task_state ? PARKA_OK : key_format_check(state, &out->table_schema, &out->keys, err);
}

/* Before the first file, so that no later writer can take the table for one with another index. */
static parka_status remember_index(const write_job *job, const tbl_state *fresh, parka_error *err) {
    tbl_index index;
    TRY(index_choice_settle(&job->table->options, &fresh->config, &index, err));
    return index.is_new ? index_choice_remember(job->env, &index, err) : PARKA_OK;
}

parka_status job_begin_txn(write_job *job, store_lease *held_lock, parka_error *err) {
    TRY(buckets_check(job, err));
    json_t *request = json_object();
    locked_table locked;
    parka_status rc = locked_table_enter(job->table, &job->settings, held_lock, &locked, err);
    if (!rc) rc = remember_index(job, locked.state, err);
    if (!rc) rc = shared_settings_follow_schema(locked.state, &job->schema.user, err);
    if (!rc) rc = mdt_build_wanted(&locked, err);
    if (!rc && job_replaces(job))
        rc = txn_begin_with(&locked, "replacecommit", MODEL_REPLACE_REQUEST, request, &job->txn, err);
    else if (!rc)
        rc = txn_begin(&locked, locked.state->config.mor ? "deltacommit" : "commit", (span){0}, &job->txn, err);
    /* Under the lock, so that a writer that is paused here cannot bring its instant back after a rollback. */
    if (!rc) rc = txn_start(job->txn, err);
    locked_table_leave(&locked);
    json_decref(request);
    if (rc) return rc;
    txn_set_schema_history(job->txn, job->schema.history);
    txn_set_checkpoints(job->txn, job_checkpoints(job));
    return PARKA_OK;
}

void write_partition_clear(write_partition *p) {
    for (write_group *group = p->groups; group < p->groups + p->num_groups; group++) {
        for (size_t i = 0; i < group->num_spools; i++) spool_clear(&group->edits[i]);
        mem_free(group->edits);
        buf_clear(&group->group_ends);
    }
    spool_clear(&p->new_rows);
    spool_clear(&p->absent_keys);
    for (write_bucket *bucket; (bucket = p->buckets); mem_free(bucket)) {
        p->buckets = bucket->next;
        spool_clear(&bucket->rows);
    }
}

void job_clear_partitions(write_job *job) {
    for (size_t i = 0; i < job->num_partitions; i++) write_partition_clear(&job->partitions[i]);
    job->num_partitions = 0;
}

void job_end_attempt(write_job *job) {
    job_clear_partitions(job);
    tombstones_end(job);
    arena_clear(&job->attempt);
    tbl_state_release(job->state);
    job->state = NULL;
}

void job_close(write_job *job) {
    for (size_t i = 0; i < job_count_inputs(job); i++) {
        write_input *input = job_input(job, i);
        pool_cancel(job->env->pool, &input->job);
        rolling_writer_free(input->stream);
        col_clear(&input->flying);
        col_clear(&input->last_key);
        spool_clear(&input->streamed_keys);
        spool_clear(&input->input);
        buf_clear(&input->partition_values);
    }
    spool_clear(&job->origins);
    txn_end(job->txn);
    driver_close(job);
    job_end_attempt(job);
    buf_clear(&job->inputs);
    spill_clear(&job->spill);
    arena_clear(&job->a);
    tbl_state_release(job->first_state);
}

void job_enter_phase(write_job *job, const char *phase, size_t steps) {
    job->progress.phase = phase;
    job->progress.fraction = -1;
    job->steps = steps;
    job->steps_done = 0;
    if (!strcmp(phase, "committing")) job->reported_ms = 0; /* The last chance to cancel. */
}

parka_status job_poll(write_job *job, parka_error *err) {
    if (job->options.progress && !job->cancelled && pthread_equal(pthread_self(), job->caller)) {
        int64_t now_ms = clock_steady_ms();
        if (now_ms - job->reported_ms >= REPORT_EVERY_MS) {
            job->reported_ms = now_ms;
            if (job->steps) job->progress.fraction = (double)job->steps_done / (double)job->steps;
            job->cancelled = !job->options.progress(job->options.progress_data, &job->progress);
        }
    }
    return job->cancelled ? err_set(err, PARKA_CANCELLED, "the write was cancelled, and nothing was committed")
                          : PARKA_OK;
}
