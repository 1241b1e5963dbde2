/* One instant of the timeline, from requested to completed, with its heartbeat and markers. Files may be added from
 * several threads. */
#pragma once

#include "table/instant_time.h"
#include "table/options.h"
#include "table/state.h"

typedef struct write_txn write_txn;

/* `held_lock` is the table's lock if the caller holds it throughout, and else NULL. */
parka_status txn_begin(parka_table *table, const tbl_settings *settings, bool replaces, store_claim *held_lock,
                       write_txn **out, parka_error *err);
/* Unless the instant completed, removes its files and then the instant. Accepts NULL. */
void txn_end(write_txn *txn);

const char *txn_instant(const write_txn *txn);

/* Marks the file, and then starts it. */
parka_status txn_upload(write_txn *txn, const char *partition, const char *name, bool rewrites, store_upload **out,
                        parka_error *err);
/* Copies the stat. */
parka_status txn_add_stat(write_txn *txn, const tl_write_stat *stat, parka_error *err);

/* Judges, under the lock, the timeline as it is then. */
typedef parka_status txn_check_fn(void *context, const tbl_state *fresh, parka_error *err);

/* Publishes `commit` with the stats that were added. After a refusal by `check` it may be called again. */
parka_status txn_commit(write_txn *txn, tl_commit *commit, txn_check_fn *check, void *context, tl_time *out_completed,
                        parka_error *err);
