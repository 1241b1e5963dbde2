/* Puts a write's instant on the timeline. A write that streams does so before its first file, and any other once an
 * attempt has tagged its rows. */
#pragma once

#include "write/staged_input.h"

/* Requests the instant, and makes it inflight. `held_lock` is as for locked_table_enter. */
parka_status write_begin_txn(staged_input *staged, store_lease *held_lock, parka_error *err);
