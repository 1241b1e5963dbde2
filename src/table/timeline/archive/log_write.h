/* Writes the archive of version 6, whose files log_files.h describes. write.h describes the two functions. */
#pragma once

#include "table/state.h"
#include "table/timeline/archive/record.h"

parka_status tl_logs_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                         const store_listing *names, parka_error *err);
parka_status tl_logs_rewind(const tbl_state *state, const char *target, text_list discarded, parka_error *err);

/* Adds records from the other format, which are sorted. None so far was requested after `newest`. */
parka_status tl_logs_append(const tbl_state *state, const tl_archived *records, size_t count, const char *newest,
                            parka_error *err);
