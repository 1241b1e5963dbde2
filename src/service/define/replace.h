/* Makes a table with its first rows, in one step, where there may be one already.
 *
 * If the old table identifies, merges and places rows as the new one is to, that step is a commit which replaces the
 * rows and the columns, and the history stays. Otherwise the new table is built in a scratch folder, and takes the old
 * one's place as table/ending.h describes. */
#pragma once

#include "column/source.h"
#include "table/state.h"

typedef struct {
    col_source *rows;            /* Stays the caller's. */
    parka_write_options options; /* Its mode is ignored. With `unique_keys` a repeated key is refused. */
    bool may_replace;            /* Otherwise a table that is there is PARKA_EXISTS. */
    bool is_definition_only;     /* There are no rows, and a table that is new gets no commit. */
    bool purges;                 /* An old table that ends is not set aside. */
} replace_request;

/* The handle's options define the new table, as for tbl_create. Afterwards they have no constraints. */
parka_status replace_table(parka_table *table, const replace_request *request, parka_commit *out, parka_error *err);
