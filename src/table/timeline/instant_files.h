/* Names and removes the files that make up an instant in the timeline's folder. */
#pragma once

#include "table/state.h"

/* The key of an instant's file in one state. `completed` is needed only for that state. NULL when out of memory. */
const char *instant_key(const tbl_config *config, const char *requested, const char *completed, tl_action action,
                        instant_state state, arena *a);

/* Removes an instant's files durably, the pending ones first. `names` is a listing of the timeline. */
parka_status instant_remove(const tbl_state *state, const store_listing *names, const tl_instant *instant,
                            parka_error *err);
