/* A transaction takes one instant of the timeline from requested to completed, and keeps its heartbeat and markers
 * meanwhile. Writes, table services and rollbacks all use one. Several threads may add files to it at once.
 *
 * The usual calls are txn_begin, txn_start, then txn_upload, txn_finish_upload and txn_add_stat for each file,
 * txn_commit, and txn_end. txn.c has the states and the invariants. */
#pragma once

#include "commit/locked_table.h"
#include "table/checkpoint/store.h"
#include "table/context.h"
#include "table/files/names.h"
#include "table/schema/schema.h"
#include "table/timeline/avro_models.h"

typedef struct write_txn write_txn;

/* Draws a new instant time, starts its heartbeat, and creates its requested file, whose contents are `plan`. `*out`
 * starts NULL, and the caller ends it even after a failure. The locked table's settings must outlive it. */
parka_status txn_begin(const locked_table *locked, tl_action action, span plan, write_txn **out, parka_error *err);
/* The same, for a plan that is stored as the Avro record `model`. */
parka_status txn_begin_with(const locked_table *locked, tl_action action, tl_model model, const json_t *plan,
                            write_txn **out, parka_error *err);
/* After one of those two failed with PARKA_IO: whether the instant may be on the timeline all the same. */
bool txn_may_be_requested(const write_txn *txn);
/* Takes over a pending instant that nobody is running. */
parka_status txn_resume(const locked_table *locked, const tl_instant *instant, write_txn **out, parka_error *err);

/* PARKA_CONFLICT if this process ever stalled for so long that another may have taken the instant over. */
parka_status txn_check_alive(const write_txn *txn, parka_error *err);

/* Makes the instant inflight. No data file may be added before this. */
parka_status txn_start(write_txn *txn, parka_error *err);

/* What stays on the timeline of an instant that ends without completing. Its data files are removed in any case. */
typedef enum {
    TXN_NOTHING,
    TXN_PLAN,           /* The requested file, for a later run of the service. */
    TXN_WORK_TO_RESUME, /* The plan, and a dead heartbeat, which tells the next writer to finish it. */
} txn_remains;

void txn_leave_behind(write_txn *txn, txn_remains remains);
/* Undoes the instant unless it completed or may have, stops its heartbeat, and frees. Accepts NULL. */
void txn_end(write_txn *txn);

const char *txn_instant(const write_txn *txn);

/* The name of this instant's file in the file group. NULL when out of memory. */
const char *txn_file_name(const write_txn *txn, arena *a, file_kind kind, const char *file_id);
/* Creates the file's marker, and then starts the file. `rewrites` says that the file follows an earlier base file. */
parka_status txn_upload(write_txn *txn, const char *partition, const char *name, bool rewrites, store_upload **out,
                        parka_error *err);
/* Starts the instant's file of tombstones, in place of one from an earlier attempt. */
parka_status txn_upload_tombstones(write_txn *txn, store_upload **out, parka_error *err);
/* Makes a file of txn_upload's durable. */
parka_status txn_finish_upload(write_txn *txn, store_upload *upload, parka_error *err);
/* Lists a finished file in the commit. The stat is copied. */
parka_status txn_add_stat(write_txn *txn, const tl_write_stat *stat, parka_error *err);
/* Takes back the closing files of an earlier attempt under this instant, which may have replaced other file groups. */
parka_status txn_remove_closing_files(write_txn *txn, parka_error *err);

/* Borrowed until the next is added. */
const tl_write_stat *txn_stats(const write_txn *txn, size_t *out_count);

/* Says that workers will add files to this instant. From now on only the markers know all of its files. */
void txn_share(write_txn *txn);
/* Opens a worker's handle on an instant that the driver owns. The worker can add files, but cannot commit. `token` goes
 * into each file's name, so that two runs of one task never collide; it must outlive the handle. `check` runs as each
 * file starts, and fails if the driver has stopped waiting. */
typedef parka_status txn_wanted_fn(void *context, parka_error *err);
parka_status txn_join(parka_table *table, const tbl_settings *settings, int version, const char *instant,
                      const char *token, txn_wanted_fn *check, void *context, write_txn **out, parka_error *err);
/* Leaves a worker's files to the driver. Otherwise txn_end removes them. */
void txn_hand_over(write_txn *txn);

/* Sets the checkpoints that the commit is to store. They must outlive the transaction. */
void txn_set_checkpoints(write_txn *txn, checkpoint_store_update update);

/* Sets the schema-on-read history that the files are written with, or NULL. It must outlive the transaction. */
void txn_set_schema_history(write_txn *txn, const schema_history *history);

/* The caller's conflict check. It runs under the lock, on a state that was read under the lock. It may give the commit
 * a new list of tombstones; if it does not, the table's list is carried on. */
typedef parka_status txn_check_fn(void *context, const tbl_state *fresh, parka_error *err);

/* Publishes `commit` with the stats that were added. After a refusal by `check`, which may be NULL, it may be called
 * again. `held_lock` is as for spark_wait_enter, and `basis` is what the files were made from. */
parka_status txn_commit(write_txn *txn, store_lease **held_lock, const read_context *basis, tl_commit *commit,
                        txn_check_fn *check, void *context, tl_time *out_completed, parka_error *err);
/* The same after a refusal by `check`, if neither the files nor the basis have changed since. It reads no data file. */
parka_status txn_commit_again(write_txn *txn, store_lease **held_lock, tl_commit *commit, txn_check_fn *check,
                              void *context, tl_time *out_completed, parka_error *err);
/* Completes an instant that wrote no data. */
parka_status txn_complete(write_txn *txn, store_lease *held_lock, tl_model model, const json_t *record,
                          parka_error *err);
