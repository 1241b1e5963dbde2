/* Keeps a commit from slipping past Spark's conflict check.
 *
 * Spark draws its instant, and only later notes which commits it builds on. It finds no conflict with one that
 * completes in between, although its own files bear the older instant, and so are hidden behind that commit's. It has
 * taken the note by the time that its instant is inflight. */
#pragma once

#include "write/guard.h"

/* As guard_enter, once no live write of another engine from before `instant` is still only requested. That writer needs
 * the lock to get on, so a wait releases `*held_lock`, if there is one, and sets it to NULL. */
parka_status precedence_enter(parka_table *table, const tbl_settings *settings, const char *instant,
                              store_claim **held_lock, tbl_guard *out, parka_error *err);
