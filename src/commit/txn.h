/* One instant of the timeline, from requested to completed, with its heartbeat and markers. Files may be added from
 * several threads. */
#pragma once

#include "commit/locked_table.h"
#include "table/checkpoint/store.h"
#include "table/context.h"
#include "table/files/names.h"
#include "table/schema/schema.h"
#include "table/timeline/avro_models.h"

typedef struct write_txn write_txn;

/* Each of these leaves the instant requested. `*out` starts NULL, and the caller ends it even after a failure. The
 * locked table's settings must outlive it. */
parka_status txn_begin(const locked_table *locked, tl_action action, span plan, write_txn **out, parka_error *err);
parka_status txn_begin_with(const locked_table *locked, tl_action action, tl_model model, const json_t *plan,
                            write_txn **out, parka_error *err);
/* After storage failed in one of those: whether the instant may be on the timeline all the same. */
bool txn_may_be_requested(const write_txn *txn);
/* Takes over a pending instant that nobody is running. */
parka_status txn_resume(const locked_table *locked, const tl_instant *instant, write_txn **out, parka_error *err);

/* PARKA_CONFLICT if this process ever stalled for so long that another may have taken the instant over. */
parka_status txn_check_alive(const write_txn *txn, parka_error *err);

/* Makes it inflight. */
parka_status txn_start(write_txn *txn, parka_error *err);

/* What stays of an instant that ends without completing. Its data files never do. */
typedef enum {
    TXN_NOTHING,
    TXN_PLAN,
    TXN_WORK_TO_RESUME, /* The plan, and a dead heartbeat, which tells the next writer to finish it. */
} txn_remains;

void txn_leave_behind(write_txn *txn, txn_remains remains);
void txn_end(write_txn *txn); /* Accepts NULL. */

const char *txn_instant(const write_txn *txn);

/* NULL when out of memory. */
const char *txn_file_name(const write_txn *txn, arena *a, file_kind kind, const char *file_id);
/* Marks the file, and then starts it. */
parka_status txn_upload(write_txn *txn, const char *partition, const char *name, bool rewrites, store_upload **out,
                        parka_error *err);
/* Starts the instant's file of tombstones, in place of one from an earlier attempt. */
parka_status txn_upload_tombstones(write_txn *txn, store_upload **out, parka_error *err);
/* Makes a file of txn_upload's durable. */
parka_status txn_finish_upload(write_txn *txn, store_upload *upload, parka_error *err);
/* Copies the stat. */
parka_status txn_add_stat(write_txn *txn, const tl_write_stat *stat, parka_error *err);

/* Borrowed until the next is added. */
const tl_write_stat *txn_stats(const write_txn *txn, size_t *out_count);

/* Other processes will add files, so from now on only the markers know them all. */
void txn_share(write_txn *txn);
/* Such a process's share of the instant, which can only add files. They bear `token`, which must outlive it, and
 * `check` is asked as each begins whether they are still wanted. They go at txn_end unless they were handed over. */
typedef parka_status txn_wanted_fn(void *context, parka_error *err);
parka_status txn_join(parka_table *table, const tbl_settings *settings, int version, const char *instant,
                      const char *token, txn_wanted_fn *check, void *context, write_txn **out, parka_error *err);
void txn_hand_over(write_txn *txn);

/* The checkpoints that its commit is to store. They must outlive it. */
void txn_set_checkpoints(write_txn *txn, checkpoint_store_update update);

/* The schema-on-read history that its files are written with, or NULL. It must outlive it. */
void txn_set_schema_history(write_txn *txn, const schema_history *history);

/* Judges, under the lock, the timeline as it is then. It may give the commit a new list of tombstones, without which
 * the table's list is carried on. */
typedef parka_status txn_check_fn(void *context, const tbl_state *fresh, parka_error *err);

/* Publishes `commit` with the stats that were added. After a refusal by `check`, which may be NULL, it may be called
 * again. `held_lock` is as for spark_wait_enter, and `basis` is what the files were made from. */
parka_status txn_commit(write_txn *txn, store_lease **held_lock, const read_context *basis, tl_commit *commit,
                        txn_check_fn *check, void *context, tl_time *out_completed, parka_error *err);
/* Completes an instant that wrote no data. */
parka_status txn_complete(write_txn *txn, store_lease *held_lock, tl_model model, const json_t *record,
                          parka_error *err);
