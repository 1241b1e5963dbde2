#include "table/timeline/pending_undo.h"

#include "table/timeline/avro_models.h"

bool tl_is_restoring(const tl_timeline *timeline) { return tl_has_pending(timeline, ACTION_RESTORE); }

static void hide(tl_timeline *timeline, const json_t *named) {
    const tl_instant *found = tl_find_write(timeline, text_or(json_text_at(named, "commitTime"), ""));
    if (!found) return;
    tl_instant *instant = &timeline->at[found - timeline->at];
    tl_commit_release(instant->commit);
    instant->commit = NULL;
    instant->completed = NULL;
    instant->state = MIN(instant->state, TL_INFLIGHT);
    instant->being_undone = true;
}

/* A restore takes its target out of the archive. If it did so between the listing and the reading of the archive, the
 * commit is in neither, and the timeline has to be loaded again. */
static parka_status check_target_seen(const tbl_env *env, const tbl_config *config, const tl_timeline *timeline,
                                      const char *target, parka_error *err) {
    if (!target || tl_find_write(timeline, target)) return PARKA_OK;

    arena a = {.mem = env->mem};
    tl_timeline now;
    parka_status rc = tl_list(env, config, &a, &now, err);
    if (!rc && tl_find_write(&now, target))
        rc = err_set(err, PARKA_NOT_FOUND, "a restore has just revived the commit %s", target);
    arena_clear(&a);
    return rc;
}

parka_status tl_hide_being_undone(const tbl_env *env, const tbl_config *config, tl_timeline *timeline,
                                  parka_error *err) {
    for (size_t i = 0; i < timeline->count; i++) {
        const tl_instant *instant = &timeline->at[i];
        if (instant->completed || !tl_action_undoes(instant->action)) continue;
        json_t *plan;
        parka_status rc = tl_read_body(env, config, instant, ".requested", &plan, err);
        if (rc == PARKA_NOT_FOUND && !tbl_always_plans_undo(config)) continue;
        if (rc) return rc;
        const json_t *listed = json_object_get(plan, "instantsToRollback");
        hide(timeline, json_object_get(plan, "instantToRollback"));
        for (size_t j = 0; j < json_array_size(listed); j++) hide(timeline, json_array_get(listed, j));

        rc = check_target_seen(env, config, timeline, json_text_at(plan, "savepointToRestoreTimestamp"), err);
        json_decref(plan);
        TRY(rc);
    }
    return PARKA_OK;
}

static bool has_instant(const tl_timeline *timeline, const tl_instant *wanted) {
    for (size_t i = timeline->count; i && strcmp(timeline->at[i - 1].requested, wanted->requested) >= 0; i--) {
        if (text_equal(timeline->at[i - 1].requested, wanted->requested) &&
            timeline->at[i - 1].action == wanted->action)
            return true;
    }
    return false;
}

/* Sets `*out` to whether the clean may delete files that the snapshot at `time` needs. */
static parka_status cleans_past(const tbl_env *env, const tbl_config *config, const tl_instant *clean, const char *time,
                                bool *out, parka_error *err) {
    json_t *plan = NULL;
    parka_status rc = tl_read_body(env, config, clean, ".requested", &plan, err);
    const char *retained = json_text_at(json_object_get(plan, "earliestInstantToRetain"), "timestamp");
    *out = !retained || strcmp(retained, time) > 0;
    json_decref(plan);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status tl_check_undisturbed(const tbl_env *env, const tbl_config *config, const tl_timeline *timeline,
                                  bool at_any_time, parka_error *err) {
    const tl_instant *latest = tl_latest_write(timeline, TL_NOW);
    if (!latest) return PARKA_OK;
    arena a = {.mem = env->mem};
    tl_timeline now;
    parka_status rc = tl_list(env, config, &a, &now, err);

    bool disturbed = !rc && latest->file_name && !tl_find_write(&now, latest->requested);
    for (size_t i = 0; !rc && !disturbed && i < now.count; i++) {
        const tl_instant *instant = &now.at[i];
        if (tl_action_writes(instant->action) || has_instant(timeline, instant)) continue;
        disturbed = instant->action == ACTION_RESTORE ||
                    (at_any_time && (instant->action == ACTION_ROLLBACK || instant->action == ACTION_CLEAN));
        if (!disturbed && instant->action == ACTION_CLEAN)
            rc = cleans_past(env, config, instant, latest->requested, &disturbed, err);
    }
    arena_clear(&a);
    return rc || !disturbed
               ? rc
               : err_set(err, PARKA_CONFLICT, "files were cleaned or restored while the table was being listed");
}
