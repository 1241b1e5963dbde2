/* Creates a table for the rows of its first write, and removes the table again if that write fails. */
#pragma once

#include "column/source.h"
#include "table/state.h"

typedef struct {
    parka_table *table; /* NULL unless this write made it. */
    bool made_root;
} new_table;

/* Whether a column of the input would be one of the table's. */
bool creating_keeps(const col_field *column);

/* The columns that decide where a row goes and which row of a key stays. */
typedef struct {
    text_list key, partition, ordering;
} layout_fields;

/* Gives the layout of `state`. If that is NULL, gives the layout that the handle's options would give a new table. */
parka_status table_layout_fields(const parka_table *table, const tbl_state *state, arena *a, layout_fields *out,
                                 parka_error *err);

/* Creates the table with the input's columns, and loads its first state. PARKA_EXISTS if another writer was quicker.
 * The caller passes `out` to creating_end even after a failure. */
parka_status table_create_for_input(parka_table *table, const col_field *input, new_table *out, tbl_state **out_state,
                                    parka_error *err);
/* Call this after the write, whose status is `rc`. If the write failed, it removes the table that `made` names.
 * Otherwise a notice tells the user which types were chosen for text. */
void creating_end(const new_table *made, const col_source *source, parka_status rc);
