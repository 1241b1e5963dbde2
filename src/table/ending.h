/* The end of a table: it is dropped, or another takes its place.
 *
 * No store can remove many files at once, so one write decides it: under the lock, hoodie.properties is replaced by a
 * notice of what remains to be done. No engine takes that for a table. Whichever parka process meets the notice takes
 * the lock and does the rest, so each sees the table wholly before or wholly after, whoever crashed.
 *
 *    parka.ending = removing    remove the table's own files; and then, without a successor, the notice
 *    parka.ending = filling     copy the successor's files into place, and last its hoodie.properties
 *    parka.ending.timeline      the old table's timeline folder
 *    parka.ending.successor     23 digits: a heartbeat's name, and the scratch folder that has the finished successor
 *
 * The successor's own properties have those digits as parka.generation, which tells it from the old table. */
#pragma once

#include "table/state.h"

#define PROP_GENERATION "parka.generation"

/* The folder in which the successor of that name is built. */
const char *ending_successor_folder(arena *a, const char *successor);

/* Decides it. The caller holds the lock. `old` is NULL if there is no table, and then one that has appeared is
 * PARKA_EXISTS. `successor` is NULL for a drop. After PARKA_IO it may have been decided all the same. */
parka_status ending_begin(const tbl_env *env, const tbl_config *old, const char *successor, parka_error *err);
/* Does what remains, if anything, and releases `lock`. */
parka_status ending_finish(const tbl_env *env, store_lease *lock, parka_error *err);
/* The properties and the timeline are read one after the other, so an ending in between could pair the old table's
 * properties with what is left of its timeline, or with the successor's. `rc` is how reading the timeline ended. Gives
 * that, unless this has happened: then `state` gets PROP_ENDING, and the result is PARKA_CONFLICT. */
parka_status ending_check_reading(const tbl_env *env, tbl_state *state, const tbl_state *known, parka_status rc,
                                  parka_error *err);
/* The same for a caller that met a notice, and does not hold the lock. */
parka_status ending_wait(parka_table *table, parka_error *err);
