/* Savepoints, restores and rollbacks: the services that the user aims at one instant. Each has the lock throughout. */
#pragma once

#include "service/run.h"

locked_fn service_savepoint;
locked_fn service_drop_savepoint;
locked_fn service_restore;
locked_fn service_rollback, service_rollback_pending;
/* Rolls back, or finishes, what is known to be dead. */
locked_fn rewind_dead;
