/* Spark keeps a timeline in the local time of its JVM by default, and records no zone. An instant drawn in a zone
 * further east would be ahead of Spark's clock, and hide its next commits. */
#pragma once

#include "table/state.h"

/* If the times of the newest instants' files show that they were drawn in another zone than the process's, makes that
 * offset the state's zone. `known` is an earlier state, or NULL. */
parka_status writer_zone_follow(tbl_state *state, const tbl_state *known, parka_error *err);
