/* Writes the archive of version 6, whose files log_files.h describes. write.h describes the two functions. */
#pragma once

#include "table/state.h"

parka_status tl_logs_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                         const store_listing *names, parka_error *err);
parka_status tl_logs_rewind(const tbl_state *state, const char *target, text_list discarded, parka_error *err);
