/* Turns what the search found into the edits of each file group, and says which rows are left to insert. */
#pragma once

#include "write/tag/find.h"

/* Appends row_placements, and marks the rows to insert in `is_new`, which has a zeroed byte for each row. */
parka_status decide_edits(const key_search *search, buf *placements, uint8_t *is_new, parka_error *err);
