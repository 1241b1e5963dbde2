/* Takes undone instants out of the metadata table. If nothing has built on an instant's deltacommit, that is simply
 * removed. Otherwise the metadata table is built again without it. */
#include "commit/metadata/build.h"
#include "commit/metadata/instant.h"
#include "commit/metadata/update.h"

parka_status mdt_update_withdraw(const tbl_state *state, const char *instant, parka_error *err) {
    mdt_snapshot snapshot;
    parka_status rc = mdt_open(state, MDT_ALL, &snapshot, err);
    if (!rc) rc = mdt_instant_forget(&snapshot, instant, err);
    mdt_close(&snapshot);
    return rc;
}

/* The state hides the instant, but the name of its file still tells. */
static bool was_committed(const tbl_state *state, const char *time) {
    const tl_instant *instant = tl_find_write(&state->timeline, time);
    const char *name = instant ? text_or(instant->file_name, "") : NULL;
    return name && !text_ends(name, ".requested") && !text_ends(name, ".inflight");
}

static bool is_clean(const tbl_state *state, const char *time) {
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (instant->action == ACTION_CLEAN && !strcmp(instant->requested, time)) return true;
    }
    return false;
}

/* Whether removing the instant's deltacommit would leave traces of it. A compaction may have folded it into base files,
 * and a later commit's partition bounds may have been made from its files. */
static bool is_built_on(const mdt_snapshot *snapshot, const char *time, text_list undone) {
    const tl_timeline *timeline = &snapshot->own.timeline;
    const tl_instant *own = tl_find_write(timeline, time);
    bool committed = was_committed(snapshot->data, time);
    if (!own || !own->completed) return committed;

    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        if (other == own || !tl_action_writes(other->action) || !other->completed) continue;
        if (other->action == ACTION_COMMIT && strcmp(other->requested, own->completed) >= 0) return true;
        if (committed && strcmp(other->completed, own->completed) >= 0 && !text_list_has(undone, other->requested) &&
            !is_clean(snapshot->data, other->requested))
            return true;
    }
    return false;
}

parka_status mdt_rollback(const locked_table *locked, text_list instants, bool builds, parka_error *err) {
    tbl_state *without;
    mdt_snapshot snapshot;
    if (!mdt_listed(&locked->state->config)) return PARKA_OK;

    TRY(tbl_state_load(locked->table, false, &without, err));
    parka_status rc = mdt_open(without, MDT_ALL, &snapshot, err);
    for (size_t i = 0; !rc && i < instants.count; i++) builds |= is_built_on(&snapshot, instants.at[i], instants);
    if (builds) rc = mdt_build_again(locked, without, err);
    if (builds) mdt_close(&snapshot);
    if (builds && !rc) rc = mdt_open(without, MDT_ALL, &snapshot, err);
    for (size_t i = instants.count; !rc && i-- > 0;) rc = mdt_instant_forget(&snapshot, instants.at[i], err);
    mdt_close(&snapshot);
    tbl_state_release(without);
    return rc;
}
