/* The doctor's look at savepoints. It goes by the files that each one lists, since no active commit may name them. */
#include "health/doctor.h"
#include "table/timeline/avro_models.h"
#include "table/timeline/pending_undo.h"

static bool has_file(const view_file_group *file_group, const char *name) {
    for (size_t i = 0; file_group && i < file_group->num_bases + file_group->num_logs + file_group->num_changes; i++) {
        if (!strcmp(file_group->bases[i].name, name)) return !file_group->bases[i].missing;
    }
    return false;
}

/* A savepoint also lists the files of commits that overlapped its own, and a restore to it discards those. */
static bool was_discarded(const tl_timeline *timeline, const char *instant) {
    return !tl_find_write(timeline, instant) && strcmp(instant, text_or(timeline->first_active, "")) >= 0;
}

static parka_status note_if_lost(checkup *c, const char *partition, const char *name, finding *f, parka_error *err) {
    file_name_parts parts = file_name_parse(name);
    if (parts.kind == FILE_OTHER) return PARKA_OK;
    const char *file_id = arena_strndup(&c->a, parts.file_id.at, parts.file_id.size),
               *instant = arena_strndup(&c->a, parts.instant.at, parts.instant.size);
    if (!file_id || !instant) return err_memory(err);
    if (has_file(view_find(&c->view, partition, file_id), name) || was_discarded(&c->state->timeline, instant))
        return PARKA_OK;
    return finding_note(&c->a, f, store_join(&c->a, partition, name), 0, err);
}

static parka_status note_lost_files(checkup *c, const tl_instant *savepoint, finding *f, parka_error *err) {
    json_t *record = NULL, *of_partition;
    const char *partition;
    parka_status rc = tl_read_body(c->state->env, &c->state->config, savepoint, NULL, &record, err);
    /* It may just have been dropped. The cleaner and a restore do not need its list. */
    if (rc) return rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT ? PARKA_OK : rc;

    json_object_foreach(json_object_get(record, "partitionMetadata"), partition, of_partition) {
        const json_t *names = json_object_get(of_partition, "savepointDataFile");
        for (size_t i = 0; !rc && i < json_array_size(names); i++)
            rc = note_if_lost(c, partition, text_or(json_string_value(json_array_get(names, i)), ""), f, err);
    }
    json_decref(record);
    return rc;
}

static parka_status check_savepoint(checkup *c, const tl_instant *savepoint, parka_error *err) {
    const tbl_state *state = c->state;
    finding f = {.kind = "broken_savepoint"};
    TRY(note_lost_files(c, savepoint, &f, err));
    if (!f.count) return PARKA_OK;

    /* A service that ran since the timeline was read may have taken them. */
    TRY(tl_check_undisturbed(state->env, &state->config, &state->timeline, true, err));
    const char *message =
        arena_printf(&c->a, "the savepoint %s lacks %s; put back what you can, since the fix drops the savepoint",
                     savepoint->requested, figure_of_count(f.count, "file").text);
    return doctor_prescribe(
        c, f, message, arena_printf(&c->a, "parka savepoint %s %s --drop", c->location, savepoint->requested), err);
}

parka_status doctor_check_savepoints(checkup *c, parka_error *err) {
    const tl_timeline *timeline = &c->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->action == ACTION_SAVEPOINT && instant->completed && instant->file_name)
            TRY(check_savepoint(c, instant, err));
    }
    return PARKA_OK;
}
