/* A restore or rollback may go back to before the column of a secondary or expression index. Spark's writes fail on an
 * index whose column is missing, so such an index is dropped first. */
#pragma once

#include "service/run.h"

/* Reports the indexes whose column the table lacked at `as_of`, or had in a type that they cannot hold, and unless this
 * is a dry run drops them. With `out_dropped`, the caller has to read the table again. */
parka_status stranded_indexes_drop(service_run *run, const tbl_state *state, tl_as_of as_of, arena *a,
                                   bool *out_dropped, parka_error *err);
