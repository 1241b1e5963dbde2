#include "write/begin.h"

#include <assert.h>

#include "commit/metadata/build.h"
#include "table/config/changes.h"
#include "table/config/shared_settings.h"
#include "write/partial_upsert.h"
#include "write/tag/buckets.h"

/* Stores the choice of index with the table. That comes before the first file, so that no later writer can take the
 * table for one with another index. */
static parka_status remember_index(const write_target *target, const tbl_state *fresh, parka_error *err) {
    tbl_index index;
    TRY(index_choice_settle(&target->table->options, &fresh->config, &index, err));
    return index.is_new ? index_choice_remember(target->env, &index, err) : PARKA_OK;
}

parka_status write_begin_txn(staged_input *staged, store_lease *held_lock, parka_error *err) {
    write_target *target = staged->target;
    assert(!target->txn);
    TRY(buckets_check(staged, err));
    json_t *request = json_object();
    locked_table locked;

    /* What the table has to know before this write's files exist is stored under the same lock. */
    parka_status rc = locked_table_enter(target->table, &target->settings, held_lock, &locked, err);
    if (!rc && !config_same_form(&target->first_state->config, &locked.state->config))
        rc = err_set(err, PARKA_CONFLICT, "the table's type, version or change data capture changed during the write");
    if (!rc) rc = remember_index(target, locked.state, err);
    if (!rc) rc = shared_settings_follow_schema(locked.state, &target->schema.user, err);
    if (!rc) rc = partial_upsert_mark_table(staged, locked.state, err);
    if (!rc) rc = mdt_build_wanted(&locked, err);

    if (!rc && staged_replaces(staged))
        rc = txn_begin_with(&locked, ACTION_REPLACE_COMMIT, MODEL_REPLACE_REQUEST, request, &target->txn, err);
    else if (!rc)
        rc = txn_begin(&locked, locked.state->config.mor ? ACTION_DELTA_COMMIT : ACTION_COMMIT, (span){0}, &target->txn,
                       err);
    /* Under the lock, so that a writer that is paused here cannot bring its instant back after a rollback. */
    if (!rc) rc = txn_start(target->txn, err);
    locked_table_leave(&locked);
    json_decref(request);

    if (rc) return rc;
    txn_set_schema_history(target->txn, target->schema.history);
    txn_set_checkpoints(target->txn, staged_checkpoints(staged));
    return PARKA_OK;
}
