/* Commits changes to a copy that has no record key, and may have equal rows.
 *
 * Each delete removes one row of its identity: a stored one if any is left, and otherwise the earliest that the changes
 * insert. The stored ones are found by a scan, and deleted by the keys that Hudi gave them. The rows that remain to be
 * inserted go into the same commit. */
#pragma once

#include "mirror/changes.h"
#include "mirror/target.h"

/* `write` has all but its rows, steps and mode. */
parka_status keyless_commit(table_changes *changes, target_look *look, target_write write, parka_error *err);
