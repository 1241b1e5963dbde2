#include "service/erase/erased.h"

#include "table/timeline/avro_models.h"

static parka_status clean_names(const tbl_state *state, const tl_instant *clean, const char *partition,
                                const char *name, bool *out, parka_error *err) {
    json_t *record;
    parka_status rc = tl_read_body(state->env, &state->config, clean, NULL, &record, err);
    if (rc) return rc == PARKA_CORRUPT || rc == PARKA_NOT_FOUND ? PARKA_OK : rc;

    const json_t *of_partition = json_object_get(json_object_get(record, "partitionMetadata"), partition);
    const json_t *names = json_object_get(of_partition, "successDeleteFiles");
    for (size_t i = 0; i < json_array_size(names); i++)
        *out |= text_equal(json_string_value(json_array_get(names, i)), name);
    json_decref(record);
    return PARKA_OK;
}

static bool has_missing_file(const view_file_group *file_group) {
    for (const view_file *file = file_group->bases; file < file_group->changes; file++) {
        if (file->missing) return true;
    }
    return false;
}

/* An archived clean's record is not at hand. But an erasure removes a change file only along with an older file of
 * its file group, or after one was cleaned, so a missing file stands in as evidence. */
parka_status erased_change_file(const tbl_view *view, const view_file_group *file_group, const view_file *base,
                                const char *name, bool *out, parka_error *err) {
    const tl_timeline *timeline = &view->state->timeline;
    *out = tl_has_pending(timeline, ACTION_CLEAN);
    for (const tl_instant *clean = timeline->at; !*out && clean < timeline->at + timeline->count; clean++) {
        if (clean->action != ACTION_CLEAN || strcmp(clean->requested, base->instant) < 0) continue;
        if (clean->file_name) TRY(clean_names(view->state, clean, base->partition, name, out, err));
        else *out = has_missing_file(file_group);
    }
    return PARKA_OK;
}
