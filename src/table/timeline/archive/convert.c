#include "table/timeline/archive/convert.h"

#include "table/timeline/archive/log_files.h"
#include "table/timeline/archive/write.h"
#include "table/timeline/avro_models.h"
#include "util/vec.h"

#define BATCH_BYTES ((size_t)4 << 20)

typedef struct {
    tbl_state moved; /* The table as it will be, as far as the archive's writers look. */
    arena a;         /* Has the batch's texts and bodies. */
    VEC(tl_archived) batch;
    size_t batch_bytes;
    tl_time newest;

    /* While logs are read: the plan in the last entry of a requested state. */
    tl_time planned;
    buf plan, body;
} converter;

/* ---- Writing ---- */

static parka_status flush(converter *self, parka_error *err) {
    size_t count = self->batch.count;
    if (!count) return PARKA_OK;

    /* Hudi 0.x archives cleans and rollbacks apart from the commits around them. */
    sort_items(self->batch.at, count, sizeof *self->batch.at, text_order);
    const char *last = VEC_LAST(&self->batch).requested;
    if (strcmp(last, self->newest.text) > 0) *stpncpy(self->newest.text, last, sizeof self->newest.text - 1) = 0;
    TRY(tbl_has_lsm_archive(&self->moved.config)
            ? tl_lsm_append(&self->moved, self->batch.at, count, err)
            : tl_logs_append(&self->moved, self->batch.at, count, self->newest.text, err));

    VEC_RESET(&self->batch);
    arena_clear(&self->a);
    self->batch_bytes = 0;
    return PARKA_OK;
}

static span keep_bytes(arena *a, span bytes) {
    return (span){(const uint8_t *)arena_strndup(a, bytes.size ? bytes.at : (const void *)"", bytes.size), bytes.size};
}

static parka_status add_record(void *context, const tl_archived *record, parka_error *err) {
    converter *self = context;
    if (record->action == ACTION_OTHER || !tl_archive_takes(&self->moved.config, record->action)) return PARKA_OK;
    if (!*record->requested || record->requested[text_digits(record->requested)])
        return err_set(err, PARKA_CORRUPT, "an instant's time is no number");

    tl_archived kept = {arena_strdup(&self->a, record->requested), arena_strdup(&self->a, record->completed),
                        record->action, keep_bytes(&self->a, record->body), keep_bytes(&self->a, record->plan)};
    if (!kept.requested || !kept.completed || !kept.body.at || !kept.plan.at) return err_memory(err);
    VEC_PUSH(&self->batch, kept);
    TRY(VEC_STATUS(&self->batch, err));

    self->batch_bytes += sizeof kept + kept.body.size + kept.plan.size;
    return self->batch_bytes < BATCH_BYTES ? PARKA_OK : flush(self, err);
}

/* ---- Reading the logs of version 6 ---- */

static tl_model model_of(tl_action action, instant_state state) {
    bool replaces = tl_action_when_completed(action) == ACTION_REPLACE_COMMIT;
    if (state == TL_REQUESTED) return replaces ? MODEL_REPLACE_REQUEST : MODEL_COMPACTION_PLAN;
    if (tl_action_writes(action)) return replaces ? MODEL_REPLACE_COMMIT : MODEL_COMMIT;
    return action == ACTION_CLEAN ? MODEL_CLEAN : MODEL_ROLLBACK;
}

static tl_time completion_of(const json_t *body, const tl_time *requested) {
    const char *noted = text_or(json_text_at(json_object_get(body, "extraMetadata"), COMMIT_NOTE_COMPLETED), "");
    tl_time time = *requested;
    if (!noted[text_digits(noted)] && strlen(noted) < sizeof time.text && strcmp(noted, time.text) > 0)
        *stpncpy(time.text, noted, sizeof time.text - 1) = 0;
    return time;
}

static parka_status take_entry(void *context, const tl_log_entry *entry, parka_error *err) {
    converter *self = context;
    tl_action action = tl_action_parse(entry->action);
    buf *bytes = entry->state == TL_REQUESTED ? &self->plan : &self->body;
    tl_time requested = {""};
    json_t *body;
    if (entry->state == TL_INFLIGHT) return PARKA_OK;
    if (entry->requested.size >= sizeof requested.text) return err_set(err, PARKA_CORRUPT, "an instant is too long");
    memcpy(requested.text, entry->requested.at, entry->requested.size);

    TRY(tl_log_entry_body(entry, &body, err));
    tl_time completed = completion_of(body, &requested);
    bytes->size = 0;
    parka_status rc = body ? tl_model_print_conformed(model_of(action, entry->state), body, bytes, err) : PARKA_OK;
    json_decref(body);
    if (entry->state == TL_REQUESTED) self->planned = requested;
    if (rc || entry->state == TL_REQUESTED) return rc;

    span plan = strcmp(self->planned.text, requested.text) ? (span){0} : buf_span(&self->plan);
    tl_archived record = {requested.text, completed.text, tl_action_when_completed(action), buf_span(bytes), plan};
    return add_record(self, &record, err);
}

static parka_status read_logs(const tbl_state *state, converter *self, arena *a, parka_error *err) {
    store *s = state->env->store;
    store_listing names;
    tl_log_files files;
    TRY(s->ops->list(s, state->config.history_folder, false, a, &names, err));
    TRY(tl_log_files_pick(&names, a, &files, err));

    for (size_t i = files.count; i-- > 0;) {
        const char *key = store_join(a, state->config.history_folder, files.at[i].name);
        tl_time newest;
        TRY(key ? tl_log_file_visit(state->env, key, take_entry, self, &newest, err) : err_memory(err));
    }
    return PARKA_OK;
}

parka_status tl_archive_convert(const tbl_state *state, const tbl_config *to, parka_error *err) {
    mem_pool *mem = state->env->mem;
    arena a = {.mem = mem};
    converter self = {.moved = {.env = state->env, .config = *to, .timeline = state->timeline},
                      .a.mem = mem,
                      .batch.mem = mem,
                      .plan.mem = mem,
                      .body.mem = mem};
    parka_status rc = tbl_has_lsm_archive(&state->config) ? tl_lsm_visit(state, add_record, &self, err)
                                                          : read_logs(state, &self, &a, err);
    if (!rc) rc = flush(&self, err);

    VEC_CLEAR(&self.batch);
    buf_clear(&self.plan);
    buf_clear(&self.body);
    arena_clear(&self.a);
    arena_clear(&a);
    return rc;
}
