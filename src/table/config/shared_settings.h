/* Settings that every writer of a table has to follow, stored under Hudi's own names.
 *
 * Spark takes whatever hoodie.properties holds as an option of its own, and refuses a write that gives another value.
 * So a name is stored only if Spark's default for it would lose rows, history or an index, and only with a value that
 * Hudi's plain bundle can honour on that storage. docs/spark.md lists them. */
#pragma once

#include "table/state.h"

#define OPTION_CONCURRENCY "hoodie.write.concurrency.mode"
#define CONCURRENCY_NON_BLOCKING "NON_BLOCKING_CONCURRENCY_CONTROL"
#define PROP_HAS_PARTIAL_LOGS "parka.has.partial.logs" /* A write of parka's may have made some, at any time. */

/* Adds what the table's properties lack, going by parka's own settings among them. */
void shared_settings_add(properties *table, const store *s);
/* Removes those that would have Spark build the indexes again. */
void shared_settings_drop_indexes(properties *table, mdt_indexes indexes);

/* These four are for a change of the stored settings, under the lock. */

/* Turns Spark's cleaner on or off, or with NULL leaves that to parka. Only a hold overrules the user's choice. */
void shared_settings_choose_cleaner(properties *table, const char *automatic);
void shared_settings_note_archive(properties *table, bool has_history); /* See shared_settings_follow_archive. */
/* Gives the settings the names that the table's version has. */
void shared_settings_follow_version(properties *table);
/* Adds what is then lacking. */
parka_status shared_settings_renew(properties *table, const tbl_env *env, parka_error *err);

/* Brings hoodie.properties up to date, with the time zone and the concurrency mode in the handle's `options` too. The
 * caller holds the lock. If `state` lacks nothing, this touches no file. */
parka_status shared_settings_update(const tbl_state *state, const properties *options, parka_error *err);
/* Hudi 0.x's clustering stores short decimals as integers, and its next merge then drops their scale. A setting
 * avoids that, and this stores it in a version 6 table that has such a column. The caller has the lock. */
parka_status shared_settings_follow_schema(const tbl_state *state, const col_field *schema, parka_error *err);
/* Spark's cleaner does not know of holds. So on a table that parka made, this turns it off while there are any. The
 * caller has the lock. */
parka_status shared_settings_follow_holds(const tbl_env *env, parka_error *err);
/* Under a policy of hours, Spark's cleaner keeps nothing behind the active timeline. So this turns it off likewise
 * while the archive has history that the policy keeps. The caller has the lock. */
parka_status shared_settings_follow_archive(const tbl_state *state, bool has_history, parka_error *err);

/* Whether the table makes its writers use non-blocking concurrency, and whether its type and version allow that. */
bool shared_settings_are_non_blocking(const properties *table);
bool shared_settings_fit_non_blocking(const properties *table);

/* Whether the table makes Spark take the lock that parka takes. */
bool shared_settings_have_lock(const tbl_state *state);
/* PARKA_UNSUPPORTED if the table makes its writers use a lock that parka does not take, or a mode that it cannot have,
 * unless the handle's options say that the writers take turns. */
parka_status shared_settings_check(const tbl_state *state, parka_error *err);
