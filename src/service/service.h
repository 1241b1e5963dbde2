/* The table services, as the user calls them and as writes do. */
#pragma once

#include "table/state.h"

/* Appends the JSON array that parka.h describes to `report`. */
parka_status service_call(parka_table *table, const parka_service_options *options, buf *report, parka_error *err);

/* Runs what the commit at `instant` has made due, as far as the table's options allow. */
parka_status service_after_write(parka_table *table, const char *instant, const parka_write_options *options,
                                 parka_error *err);
