/* Gives a table's changes as whole rows, by filling in the large values that the stream left out. Such a value is the
 * one that the row's old key last had: earlier among the changes, or else in the copy.
 *
 * Only the keys that are needed, and the places of their values, are kept in memory. The values wait in a scratch
 * file. */
#pragma once

#include "column/source.h"
#include "mirror/changes.h"

/* Starts a pass over `changes`, which must outlive the source. `state` is the copy's. */
parka_status gaps_open(table_changes *changes, tbl_state *state, col_source **out, parka_error *err);
