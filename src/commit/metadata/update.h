/* Keeps the metadata table in step with the data table. An instant's deltacommit there completes just before it does,
 * in one hold of the lock, and goes just before it is undone. Each call does nothing for a table that has none. */
#pragma once

#include "commit/locked_table.h"
#include "table/context.h"

/* A commit on its way in. All of it is worked out from the commit's stats and files. */
typedef struct mdt_update mdt_update;

/* `basis` has the state that the commit was made from, and its schema. The arguments must outlive the result. */
parka_status mdt_update_new(const read_context *basis, const tbl_settings *settings, const char *instant,
                            const tl_commit *commit, mdt_update **out, parka_error *err);
void mdt_update_free(mdt_update *m); /* Accepts NULL. */

/* Reads the files before the lock is taken. It is only a head start, so it fails only for lack of memory or storage. */
parka_status mdt_update_prepare(mdt_update *m, parka_error *err);
/* Builds the table again first if it has missed commits. */
parka_status mdt_update_publish(mdt_update *m, locked_table *locked, parka_error *err);

/* `record` is the clean's CleanMetadata. */
parka_status mdt_update_publish_clean(locked_table *locked, const char *instant, const json_t *record,
                                      parka_error *err);

/* Takes back what a failed publication left. The instant is still pending, and `state` may be out of date. */
parka_status mdt_update_withdraw(const tbl_state *state, const char *instant, parka_error *err);
/* For a rollback or restore whose plan is on the timeline and names the `instants`. With `builds`, files went that it
 * may list under other instants. */
parka_status mdt_rollback(const locked_table *locked, text_list instants, bool builds, parka_error *err);
