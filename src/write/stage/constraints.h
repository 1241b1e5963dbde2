/* Holds the rows of a write to the table's constraints (table/constraints.h). Deletes are exempt. */
#pragma once

#include "write/staged_input.h"

/* Call this once the layout of a staged row is settled. */
parka_status stage_bind_constraints(staged_input *staged, parka_error *err);

/* Checks rows as they are staged. Where the stored row may yet fill a gap, the verdict waits for the merged row. */
parka_status stage_check_constraints(const staged_input *staged, const col_array *rows, size_t *bad_row,
                                     parka_error *err);
/* Checks the rows that a partial update has made whole. */
parka_status stage_check_merged_rows(const staged_input *staged, const col_array *rows, parka_error *err);
/* Whether a constraint reads a column that a partial upsert lacks. */
bool stage_constraints_need_stored_values(const staged_input *staged);

/* Whether `fresh` has a constraint that the rows were not checked against. */
bool stage_missed_constraints(const staged_input *staged, const tbl_state *fresh);
