#include "table/timeline/archive/log_write.h"

#include <assert.h>

#include "format/avro/container.h"
#include "format/log/block.h"
#include "table/timeline/archive/log_files.h"
#include "table/timeline/archive/read.h"
#include "table/timeline/archive/rewind.h"
#include "table/timeline/avro_models.h"
#include "table/timeline/instant_files.h"

#define BLOCK_VERSION 3
#define FILE_BYTES ((size_t)4 << 20) /* A file is made in memory, so the archival of a long timeline makes several. */

/* ---- One file ---- */

typedef struct {
    const tbl_state *state;
    buf bytes; /* Its finished blocks. */
    tl_time first_instant;
    size_t num_entries;
    const char *newest; /* For the blocks' headers; NULL for the timeline's last instant. */

    /* The block that is being filled. */
    buf schema_json, entries;
    uint32_t num_block_entries;
} staged_file;

static staged_file staged_file_new(const tbl_state *state) {
    mem_pool *mem = state->env->mem;
    return (staged_file){.state = state, .bytes.mem = mem, .schema_json.mem = mem, .entries.mem = mem};
}

static void staged_file_clear(staged_file *file) {
    buf_clear(&file->bytes);
    buf_clear(&file->schema_json);
    buf_clear(&file->entries);
    *file = staged_file_new(file->state);
}

static parka_status end_block(staged_file *file, parka_error *err) {
    const tl_timeline *timeline = &file->state->timeline;
    TRY(buf_status(&file->schema_json, err));
    TRY(buf_status(&file->entries, err));
    if (!file->num_block_entries) return PARKA_OK;

    assert(timeline->count ||
           file->newest); /* The last commit is never archived, and a restore is an instant itself. */
    log_block block = {.type = LOG_AVRO};
    block.header[LOG_KEY_INSTANT] =
        span_of_text(file->newest ? file->newest : timeline->at[timeline->count - 1].requested);
    block.header[LOG_KEY_SCHEMA] = buf_span(&file->schema_json);
    log_frame frame = log_block_begin(&file->bytes, &block);
    buf_put_be32(&file->bytes, BLOCK_VERSION);
    buf_put_be32(&file->bytes, file->num_block_entries);
    buf_put_span(&file->bytes, buf_span(&file->entries));
    file->entries.size = file->num_block_entries = 0;
    return log_block_end(&file->bytes, frame, err);
}

static parka_status put_entry(staged_file *file, span requested, span schema_json, span datum, parka_error *err) {
    if (!span_equal(schema_json, buf_span(&file->schema_json))) {
        TRY(end_block(file, err));
        file->schema_json.size = 0;
        buf_put_span(&file->schema_json, schema_json);
    }
    if (!file->num_entries++)
        memcpy(file->first_instant.text, requested.at, MIN(requested.size, sizeof file->first_instant.text - 1));
    file->num_block_entries++;
    buf_put_be32(&file->entries, (uint32_t)datum.size);
    buf_put_span(&file->entries, datum);
    return PARKA_OK;
}

/* Stores the file, unless it has no entry, and empties it. */
static parka_status store_file(staged_file *file, unsigned long number, arena *a, parka_error *err) {
    store *s = file->state->env->store;
    if (!file->num_entries) return PARKA_OK;
    TRY(end_block(file, err));

    const char *name = tl_log_file_name(a, number, file->first_instant.text, file->num_entries);
    const char *key = name ? store_join(a, file->state->config.history_folder, name) : NULL;
    TRY(key ? s->ops->create(s, key, buf_span(&file->bytes), err) : err_memory(err));
    staged_file_clear(file);
    return PARKA_OK;
}

static parka_status list_files(const tbl_state *state, arena *a, tl_log_files *out, parka_error *err) {
    store *s = state->env->store;
    store_listing names;
    TRY(s->ops->list(s, state->config.history_folder, false, a, &names, err));
    return tl_log_files_pick(&names, a, out, err);
}

/* ---- Adding instants ---- */

typedef struct {
    const tbl_state *state;
    const store_listing *timeline_names;
    arena a;
    const avro_schema *schema;
    staged_file file;
    buf datum;
} archiver;

/* `body` may be NULL. */
static parka_status add_entry_with(archiver *self, const tl_instant *stored, json_t *body, parka_error *err) {
    static const char *const states[] = {"REQUESTED", "INFLIGHT", "COMPLETED"};
    const char *body_name = tl_log_entry_body_name(stored->action, stored->state);
    json_t *entry = json_pack("{ss ss ss ss}", "commitTime", stored->requested, "actionType",
                              tl_action_name(stored->action), "actionState", states[stored->state],
                              "stateTransitionTime", text_or(stored->completed, stored->requested));
    parka_status rc = entry ? PARKA_OK : err_memory(err);
    if (!rc && body_name && json_object_size(body) && !json_put(entry, body_name, json_incref(body)))
        rc = err_memory(err);
    if (!rc && !avro_datum_conform(self->schema, entry)) rc = err_memory(err);

    self->datum.size = 0;
    if (!rc && (rc = avro_datum_write(self->schema, entry, &self->datum, err)) == PARKA_BAD_INPUT)
        rc = err_wrap(err, PARKA_CORRUPT, "%s", text_or(stored->file_name, stored->requested));
    json_decref(entry);
    TRY(rc);
    return put_entry(&self->file, span_of_text(stored->requested), span_of_text(tl_model_schema(MODEL_ARCHIVED_ENTRY)),
                     buf_span(&self->datum), err);
}

/* Adds the entry for one of an instant's files, which `stored` stands for. */
static parka_status add_entry(archiver *self, const tl_instant *stored, parka_error *err) {
    json_t *body = NULL;
    if (tl_log_entry_body_name(stored->action, stored->state))
        TRY(tl_read_body(self->state->env, &self->state->config, stored, NULL, &body, err));
    parka_status rc = add_entry_with(self, stored, body, err);
    json_decref(body);
    return rc;
}

/* Adds the entry of the instant's file in that pending state, if it has one. */
static parka_status add_pending_entry(archiver *self, const tl_instant *instant, instant_state state,
                                      parka_error *err) {
    static const tl_action planned_as[] = {ACTION_COMPACTION, ACTION_LOG_COMPACTION};
    const tbl_config *config = &self->state->config;
    for (size_t i = 0; i <= COUNT_OF(planned_as); i++) {
        tl_action action = i < COUNT_OF(planned_as) ? planned_as[i] : instant->action;
        if (tl_action_when_completed(action) != instant->action) continue;
        const char *key = instant_key(config, instant->requested, NULL, action, state, &self->a);
        if (!key) return err_memory(err);

        const char *name = key + strlen(config->timeline_folder) + 1;
        tl_instant stored = {.requested = instant->requested, .action = action, .file_name = name, .state = state};
        if (store_find(self->timeline_names, name)) return add_entry(self, &stored, err);
    }
    return PARKA_OK;
}

/* Gives the number of the next file. */
static parka_status start_archiver(archiver *self, unsigned long *out_number, parka_error *err) {
    tl_log_files files;
    TRY(list_files(self->state, &self->a, &files, err));
    *out_number = files.count ? files.at[0].number + 1 : 1;
    return avro_schema_parse(&self->a, span_of_text(tl_model_schema(MODEL_ARCHIVED_ENTRY)), &self->schema, err);
}

static void archiver_clear(archiver *self) {
    staged_file_clear(&self->file);
    buf_clear(&self->datum);
    arena_clear(&self->a);
}

static parka_status add_instants(archiver *self, const tl_instant *const *instants, size_t count,
                                 const tl_timeline *archived, parka_error *err) {
    unsigned long number;
    TRY(start_archiver(self, &number, err));
    for (size_t i = 0; i < count; i++) {
        if (archived->count && bsearch(instants[i], archived->at, archived->count, sizeof *archived->at, text_order))
            continue;
        TRY(add_pending_entry(self, instants[i], TL_REQUESTED, err));
        TRY(add_pending_entry(self, instants[i], TL_INFLIGHT, err));
        TRY(add_entry(self, instants[i], err));
        if (self->file.entries.size >= FILE_BYTES) TRY(store_file(&self->file, number++, &self->a, err));
    }
    return store_file(&self->file, number, &self->a, err);
}

parka_status tl_logs_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                         const store_listing *names, parka_error *err) {
    mem_pool *mem = state->env->mem;
    archiver self = {state, names, .a.mem = mem, .file = staged_file_new(state), .datum.mem = mem};
    tl_timeline archived; /* An archival that was cut short leaves instants in both places. */
    parka_status rc = tl_archive_load_from(state->env, &state->config, instants[0]->requested, &state->timeline,
                                           &self.a, &archived, err);
    if (!rc) rc = add_instants(&self, instants, count, &archived, err);

    tl_clear(&archived);
    archiver_clear(&self);
    return rc;
}

/* ---- Adding records of the other format ---- */

/* The action that a commit with this body had while it was pending. */
static tl_action planned_action(tl_action action, const json_t *body) {
    tl_operation operation = tl_operation_parse(text_or(json_text_at(body, "operationType"), ""));
    if (operation == OPERATION_LOG_COMPACT && action == ACTION_DELTA_COMMIT) return ACTION_LOG_COMPACTION;
    return operation == OPERATION_COMPACT && action == ACTION_COMMIT ? ACTION_COMPACTION : action;
}

static parka_status add_record(archiver *self, const tl_archived *record, parka_error *err) {
    json_t *body = NULL, *plan = NULL;
    parka_status rc;
    TRY_DONE(tl_body_parse(self->a.mem, record->body, &body, err));
    tl_instant stored = {.requested = record->requested, .action = planned_action(record->action, body)};
    if (tl_log_entry_body_name(stored.action, TL_REQUESTED))
        TRY_DONE(tl_body_parse(self->a.mem, record->plan, &plan, err));
    TRY_DONE(add_entry_with(self, &stored, plan, err));

    stored = (tl_instant){record->requested, record->completed, record->action, .state = TL_COMPLETED};
    bool is_commit = tl_action_writes(record->action) && json_object_size(body);
    if (is_commit && !tl_commit_for_version_6(body, record->completed)) TRY_DONE(err_memory(err));
    rc = add_entry_with(self, &stored, body, err);
done:
    json_decref(body);
    json_decref(plan);
    return rc;
}

parka_status tl_logs_append(const tbl_state *state, const tl_archived *records, size_t count, const char *newest,
                            parka_error *err) {
    mem_pool *mem = state->env->mem;
    archiver self = {state, NULL, .a.mem = mem, .file = staged_file_new(state), .datum.mem = mem};
    unsigned long number = 0;
    self.file.newest = newest;

    parka_status rc = start_archiver(&self, &number, err);
    for (size_t i = 0; !rc && i < count; i++) rc = add_record(&self, &records[i], err);
    if (!rc) rc = store_file(&self.file, number, &self.a, err);
    archiver_clear(&self);
    return rc;
}

/* ---- Rewinding ---- */

typedef struct {
    const tbl_state *state;
    tl_rewind rewind;
    arena a;
    staged_file kept; /* The entries that stay, of the file at hand. */
    bool loses_entries;
    json_t *request; /* Of the replacecommit whose entries are being visited, or NULL. */
} rewinder;

static parka_status create_instant_file(rewinder *self, const tl_log_entry *entry, instant_state state, span body,
                                        parka_error *err) {
    store *s = self->state->env->store;
    const char *requested = arena_strndup(&self->a, entry->requested.at, entry->requested.size);
    if (!requested) return err_memory(err);
    if (requested[text_digits(requested)]) return err_set(err, PARKA_CORRUPT, "an instant's time is no number");

    const tbl_config *config = &self->state->config;
    tl_action action = tl_revived_action(config, tl_action_parse(entry->action));
    const char *key = instant_key(config, requested, requested, action, state, &self->a);
    parka_status rc = key ? s->ops->create(s, key, body, err) : err_memory(err);
    return rc == PARKA_EXISTS ? PARKA_OK : rc;
}

/* The completed file comes first, so that the commit never looks pending. Hudi 0.x reads the request of each
 * replacecommit on the active timeline, to tell whether it was a clustering. */
static parka_status revive(rewinder *self, const tl_log_entry *entry, parka_error *err) {
    buf bytes = {.mem = self->a.mem};
    json_t *commit = NULL;
    parka_status rc;
    TRY_DONE(tl_log_entry_body(entry, &commit, err));
    json_object_del(commit, "version"); /* Only the Avro form has one. */
    if (commit) TRY_DONE(json_print_checked(commit, &bytes, err));
    TRY_DONE(create_instant_file(self, entry, TL_COMPLETED, buf_span(&bytes), err));
    if (tl_action_parse(entry->action) != ACTION_REPLACE_COMMIT) goto done;

    bytes.size = 0;
    if (self->request) TRY_DONE(tl_model_print_conformed(MODEL_REPLACE_REQUEST, self->request, &bytes, err));
    rc = create_instant_file(self, entry, TL_REQUESTED, buf_span(&bytes), err);
done:
    json_decref(commit);
    buf_clear(&bytes);
    return rc;
}

static parka_status sort_out_entry(void *context, const tl_log_entry *entry, parka_error *err) {
    rewinder *self = context;
    if (tl_rewind_keeps(&self->rewind, entry->requested))
        return put_entry(&self->kept, entry->requested, entry->schema_json, entry->datum, err);

    tl_action action = tl_action_parse(entry->action);
    self->loses_entries = true;
    if (!tl_action_writes(action) || tl_rewind_discards(&self->rewind, entry->requested)) return PARKA_OK;
    if (entry->state == TL_INFLIGHT) return PARKA_OK;

    parka_status rc = entry->state == TL_COMPLETED ? revive(self, entry, err) : PARKA_OK;
    json_decref(self->request);
    self->request = NULL;
    bool is_request = entry->state == TL_REQUESTED && action == ACTION_REPLACE_COMMIT;
    return is_request ? tl_log_entry_body(entry, &self->request, err) : rc;
}

/* A published file is never edited. What stays of one keeps its number, and gets another token by having fewer
 * entries. If that name is taken, an earlier try of this restore has stored the same entries. */
static parka_status rewind_files(rewinder *self, parka_error *err) {
    const tbl_env *env = self->state->env;
    tl_log_files files;
    TRY(list_files(self->state, &self->a, &files, err));
    for (const tl_log_file *file = files.at; file < files.at + files.count; file++) {
        const char *key = store_join(&self->a, self->state->config.history_folder, file->name);
        tl_time newest;
        self->loses_entries = false;
        staged_file_clear(&self->kept);
        TRY(key ? tl_log_file_visit(env, key, sort_out_entry, self, &newest, err) : err_memory(err));
        if (*newest.text && strcmp(newest.text, tl_rewind_earliest(&self->rewind)) < 0) break;
        if (!self->loses_entries) continue;

        parka_status rc = store_file(&self->kept, file->number, &self->a, err);
        if (rc && rc != PARKA_EXISTS) return rc;
        TRY(env->store->ops->remove(env->store, key, true, err));
    }
    return PARKA_OK;
}

parka_status tl_logs_rewind(const tbl_state *state, const char *target, text_list discarded, parka_error *err) {
    rewinder self = {state, {target, discarded}, .a.mem = state->env->mem, .kept = staged_file_new(state)};
    parka_status rc = rewind_files(&self, err);
    json_decref(self.request);
    staged_file_clear(&self.kept);
    arena_clear(&self.a);
    return rc;
}
