/* A table that is made for the rows of its first write, and removed again if that fails. */
#pragma once

#include "column/source.h"
#include "table/state.h"

typedef struct {
    parka_table *table; /* NULL unless this write made it. */
    bool made_root;
} new_table;

/* Whether a column of the input would be one of the table's. */
bool creating_keeps(const col_field *column);
/* PARKA_EXISTS if another writer was quicker. */
parka_status creating_begin(parka_table *table, const col_field *input, new_table *out, parka_error *err);
/* After the write, whose status is `rc`. If the table stands, a notice names the types that were chosen for text. */
void creating_end(const new_table *made, const col_source *source, parka_status rc);
