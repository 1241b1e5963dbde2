/* The services that the user aims at one instant. Each holds the lock throughout. */
#pragma once

#include "service/run.h"

locked_fn rewind_savepoint;
locked_fn rewind_drop_savepoint;
locked_fn rewind_restore;
locked_fn rewind_rollback, rewind_rollback_pending;
/* Rolls back, or finishes, what is known to be dead. */
locked_fn rewind_dead;
