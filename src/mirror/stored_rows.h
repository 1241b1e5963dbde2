/* Reads some columns of a copy. */
#pragma once

#include "column/source.h"
#include "mirror/definition.h"
#include "read/plan/plan.h"

typedef parka_status stored_rows_fn(void *context, const col_array *rows, parka_error *err);

/* Calls `use` with each batch of the query, whose columns are set here: the definition's identity, and those in `more`.
 * With `with_place`, the record key and the partition path come after them. */
parka_status stored_rows_read(tbl_state *state, const table_definition *definition, read_query query,
                              const col_set *more, bool with_place, stored_rows_fn *use, void *context,
                              parka_error *err);

/* Calls `use` with each batch of the source. */
parka_status stored_rows_drain(col_source *source, stored_rows_fn *use, void *context, parka_error *err);
