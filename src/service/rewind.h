/* The services that the user aims at one instant. Each holds the lock throughout. */
#pragma once

#include "service/run.h"

typedef parka_status rewind_fn(service_run *run, tbl_guard *guard, arena *a, parka_error *err);

rewind_fn rewind_savepoint;
rewind_fn rewind_drop_savepoint;
rewind_fn rewind_restore;
rewind_fn rewind_rollback;
/* Rolls back, or finishes, what is known to be dead. */
rewind_fn rewind_dead;
