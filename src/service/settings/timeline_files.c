#include "service/settings/timeline_files.h"

#include "table/schema/schema.h"
#include "table/timeline/archive/convert.h"
#include "table/timeline/avro_models.h"
#include "table/timeline/instant_files.h"
#include "table/timeline/time/writer_zone.h"

typedef struct {
    const tbl_state *state;
    store *store;
    arena a;
    store_listing names; /* Of the active timeline. */
    tl_zone zone;
    buf bytes;
} timeline_files;

static parka_status files_open(const tbl_state *state, timeline_files *out, parka_error *err) {
    writer_zone established;
    *out = (timeline_files){state, state->env->store, .a.mem = state->env->mem, .bytes.mem = state->env->mem};
    TRY(writer_zone_establish(state, &out->a, &established, err));
    out->zone = established.zone;
    return out->store->ops->list(out->store, state->config.timeline_folder, false, &out->a, &out->names, err);
}

static void files_close(timeline_files *self) {
    buf_clear(&self->bytes);
    arena_clear(&self->a);
}

static parka_status read_file(timeline_files *self, const char *folder, const char *name, parka_error *err) {
    const char *key = store_join(&self->a, folder, name);
    self->bytes.size = 0;
    return key ? store_read(self->store, key, &self->bytes, err) : err_memory(err);
}

/* Stores `self->bytes`, dated `time` where the store allows that. Hudi 1.x takes the time of a version 6 commit's file
 * for its completion time, and parka tells a timeline's zone by the times of requested files. */
static parka_status put_file(timeline_files *self, const char *key, const char *time, parka_error *err) {
    store *s = self->store;
    int64_t time_ms;
    parka_status rc = key ? s->ops->create(s, key, buf_span(&self->bytes), err) : err_memory(err);
    if (rc && rc != PARKA_EXISTS) return rc;
    bool dates = s->ops->set_time && tl_time_to_epoch(time, self->zone, &time_ms);
    return dates ? s->ops->set_time(s, key, time_ms, err) : PARKA_OK;
}

/* ---- Another layout ---- */

/* Rewrites `self->bytes` between Avro and JSON. A blank commit stays blank. */
static parka_status reformat_commit(timeline_files *self, const tl_instant *commit, const tbl_config *to,
                                    parka_error *err) {
    json_t *json;
    if (!self->bytes.size) return PARKA_OK;
    TRY(tl_body_parse(self->a.mem, buf_span(&self->bytes), &json, err));

    self->bytes.size = 0;
    tl_model model = commit->action == ACTION_REPLACE_COMMIT ? MODEL_REPLACE_COMMIT : MODEL_COMMIT;
    parka_status rc;
    if (tbl_has_avro_commits(to)) rc = tl_model_print_conformed(model, json, &self->bytes, err);
    else rc = json_print_checked(tl_commit_for_version_6(json, commit->completed) ? json : NULL, &self->bytes, err);
    json_decref(json);
    return rc;
}

static parka_status copy_file(timeline_files *self, const tl_instant *file, const tbl_config *to, parka_error *err) {
    const tbl_state *state = self->state;
    const tl_instant *write = tl_action_writes(file->action) ? tl_find_write(&state->timeline, file->requested) : NULL;
    bool is_clustering = write && write->commit && write->commit->operation == OPERATION_CLUSTER;
    const char *completed = write && file->completed ? write->completed : file->completed;

    /* A write's inflight file has its plan in the format of a commit, which nobody reads once it has completed. */
    self->bytes.size = 0;
    if (!write || file->state != TL_INFLIGHT) TRY(read_file(self, state->config.timeline_folder, file->file_name, err));
    if (write && file->completed) TRY(reformat_commit(self, write, to, err));

    tl_action action = is_clustering ? ACTION_CLUSTERING : file->action;
    const char *key = instant_key(to, file->requested, completed, action, file->state, &self->a);
    return put_file(self, key, text_or(completed, file->requested), err);
}

/* Hudi 0.x would take a name with a completion time for no commit's, and read old files under new columns' names. */
static parka_status copy_schema_history(timeline_files *self, parka_error *err) {
    store_listing names;
    TRY(self->store->ops->list(self->store, SCHEMA_HISTORY_FOLDER, false, &self->a, &names, err));
    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        int digits = (int)text_digits(entry->name);
        if (!digits || entry->name[digits] != '_' || !text_ends(entry->name, ".schemacommit")) continue;
        TRY(read_file(self, SCHEMA_HISTORY_FOLDER, entry->name, err));
        TRY(put_file(self, arena_printf(&self->a, SCHEMA_HISTORY_FOLDER "/%.*s.schemacommit", digits, entry->name), "",
                     err));
    }
    return PARKA_OK;
}

static parka_status copy_all(timeline_files *self, const tbl_config *to, parka_error *err) {
    TRY(self->store->ops->make_folder(self->store, to->history_folder, err));
    TRY(tl_archive_convert(self->state, to, err));
    if (!tbl_has_completion_times(to)) TRY(copy_schema_history(self, err));

    for (const store_entry *entry = self->names.at; entry < self->names.at + self->names.count; entry++) {
        tl_instant file;
        TRY(tl_parse_name(&self->a, entry->name, &file, err));
        if (entry->is_folder || file.action == ACTION_OTHER) continue;
        parka_status rc = copy_file(self, &file, to, err);
        if (rc) return err_wrap(err, rc, "%s/%s", self->state->config.timeline_folder, entry->name);
    }
    return PARKA_OK;
}

parka_status timeline_files_copy(const tbl_state *state, const tbl_config *to, parka_error *err) {
    timeline_files self;
    parka_status rc = files_open(state, &self, err);
    if (!rc) rc = copy_all(&self, to, err);
    files_close(&self);
    return rc;
}

/* ---- Another type ---- */

/* The completed file comes first, so that the commit never looks pending. */
static parka_status add_twin(timeline_files *self, const tl_instant *delta, parka_error *err) {
    const tbl_config *config = &self->state->config;
    const tl_instant *write = tl_find_write(&self->state->timeline, delta->requested);
    const char *completed = write && write->completed ? write->completed : delta->completed;
    TRY(read_file(self, config->timeline_folder, delta->file_name, err));
    TRY(put_file(self, instant_key(config, delta->requested, completed, ACTION_COMMIT, TL_COMPLETED, &self->a),
                 completed, err));

    self->bytes.size = 0;
    for (instant_state state = TL_REQUESTED; state < TL_COMPLETED; state++) {
        const char *key = instant_key(config, delta->requested, NULL, ACTION_COMMIT, state, &self->a);
        TRY(put_file(self, key, delta->requested, err));
    }
    return PARKA_OK;
}

typedef enum { ADD_TWINS, REMOVE_PENDING_FILES, REMOVE_COMPLETED_FILES, RENAME_STEPS } rename_step;

static parka_status take_step(timeline_files *self, rename_step step, parka_error *err) {
    store *s = self->store;
    const char *previous = NULL; /* Syncing the last removal makes them all durable. */
    for (const store_entry *entry = self->names.at; entry < self->names.at + self->names.count; entry++) {
        tl_instant file;
        TRY(tl_parse_name(&self->a, entry->name, &file, err));
        if (tl_action_when_completed(file.action) != ACTION_DELTA_COMMIT) continue;
        if ((step == REMOVE_PENDING_FILES) == (file.state == TL_COMPLETED)) continue;

        if (step == ADD_TWINS) {
            TRY(add_twin(self, &file, err));
            continue;
        }
        if (previous) TRY(s->ops->remove(s, previous, false, err));
        if (!(previous = store_join(&self->a, self->state->config.timeline_folder, entry->name)))
            return err_memory(err);
    }
    return previous ? s->ops->remove(s, previous, true, err) : PARKA_OK;
}

parka_status timeline_files_rename_delta_commits(const tbl_state *state, parka_error *err) {
    timeline_files self;
    parka_status rc = files_open(state, &self, err);
    for (rename_step step = 0; !rc && step < RENAME_STEPS; step++) rc = take_step(&self, step, err);
    files_close(&self);
    return rc;
}
