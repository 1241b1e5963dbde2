/* Turns what the search found into the edits of each file group, and says which rows are left to insert. */
#pragma once

#include "write/tag/find.h"
#include "write/tag/route.h"

/* Appends to `placements` each row that becomes an edit. Marks the rows to insert in `is_new`, which has a zeroed byte
 * for each row. */
parka_status decide_edits(const key_search *search, row_routings *placements, uint8_t *is_new, parka_error *err);
