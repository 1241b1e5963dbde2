/* Keeps the statistics in the metadata table true across a change of the table's columns.
 *
 * Statistics are stored by column name, and Spark looks them up under the present names. It takes a file that has none
 * for a column to have only nulls there. So the commit that renames or retypes a column also states that column's
 * statistics anew, for every file, and deletes those under a name that is gone. They are part of that commit's
 * deltacommit, and so stand or fall with it.
 *
 * In each call, `basis` has the state from before the change, and the schema from after it. */
#pragma once

#include "commit/metadata/files.h"
#include "table/context.h"

/* PARKA_UNSUPPORTED if the table's version has no way to replace statistics. */
parka_status restate_is_needed(const read_context *basis, bool *out, parka_error *err);

/* Before the commit: adds the new names to the index's definition. The old ones stay, so the definition is right
 * whether or not the commit lands. `tagged` is the new schema with its origins (table/schema/origin.h). */
parka_status restate_define(const read_context *basis, const col_field *tagged, parka_error *err);

/* Either of the edits may be NULL. */
parka_status restate_statistics(const read_context *basis, mdt_edits *of_files, mdt_edits *of_partitions,
                                parka_error *err);
