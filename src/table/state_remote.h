/* Reads a state from a remote store in one round trip if nothing was committed since the last, and otherwise in two. */
#pragma once

#include "table/state.h"

/* Fills the config and the timeline of `state`, and what it fetches ahead. `known` is an earlier state, or NULL. */
parka_status state_read_remote(tbl_state *state, const tbl_state *known, bool archive, parka_error *err);
