/* Keeps the metadata table in step with the data table.
 *
 * Each data instant has a deltacommit of the same time in the metadata table. That deltacommit completes just before
 * the data instant does, without the lock being released in between, and is removed just before the data instant is
 * undone. Every function here does nothing for a table that has no metadata table. */
#pragma once

#include "commit/locked_table.h"
#include "table/context.h"

/* The rows that one commit adds to the metadata table. All are worked out from the commit's stats and files. */
typedef struct mdt_update mdt_update;

/* `basis` has the state that the commit was made from, and its schema. The arguments must outlive the result. */
parka_status mdt_update_new(const read_context *basis, const tbl_settings *settings, const char *instant,
                            const tl_commit *commit, mdt_update **out, parka_error *err);
void mdt_update_free(mdt_update *update); /* Accepts NULL. */

/* Works out the rows, sorts them and prints their logs, before the lock is taken. mdt_update_publish does so again if
 * it must, so this fails only if memory or storage does. */
parka_status mdt_update_prepare(mdt_update *update, parka_table *table, parka_error *err);
/* Commits the rows. If the metadata table has missed commits, it is built again first. */
parka_status mdt_update_publish(mdt_update *update, locked_table *locked, parka_error *err);

/* `record` is the clean's CleanMetadata. */
parka_status mdt_update_publish_clean(locked_table *locked, const char *instant, const json_t *record,
                                      parka_error *err);

/* Takes back what a failed publication left. The instant is still pending, and `state` may be out of date. */
parka_status mdt_update_withdraw(const tbl_state *state, const char *instant, parka_error *err);
/* For a rollback or restore whose plan is on the timeline and names the `instants`. With `builds`, files went that it
 * may list under other instants. */
parka_status mdt_rollback(const locked_table *locked, text_list instants, bool builds, parka_error *err);
