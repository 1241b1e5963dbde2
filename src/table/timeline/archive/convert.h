/* Copies the archive from one of its formats to the other. */
#pragma once

#include "table/state.h"

/* `to` has the other layout, and no archive yet. The caller holds the lock. */
parka_status tl_archive_convert(const tbl_state *state, const tbl_config *to, parka_error *err);
