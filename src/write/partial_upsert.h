/* A partial upsert changes only the columns that its input has.
 *
 * Its rows are staged with nulls in the other columns, and tagging completes them from the stored rows
 * (write/tag/partial_update.h). From then on they are ordinary rows, so they can move, lose, or go to a base file.
 *
 * A file group whose rows are only updated gets a partial log, which leaves out the columns that the input lacks. Those
 * then need not be read at all. So the rows are first tagged incomplete, and are tagged again, complete, if some file
 * group turns out to need whole rows. */
#pragma once

#include "write/write_plan.h"

/* Fills `staged->partial`, once the staged row is laid out. `origins` has COL_ABSENT for each column that the input
 * lacks. */
parka_status partial_upsert_bind(staged_input *staged, const size_t *origins, parka_error *err);

static inline bool partial_upsert_lacks(const staged_input *staged, size_t column) {
    return staged->partial.is_lacking && staged->partial.is_lacking[column];
}

/* Whether tagging leaves the lacking columns null. A row that may move to another partition needs them. */
static inline bool partial_upsert_stays_incomplete(const staged_input *staged) {
    return staged->partial.skips_stored_values && staged->scope != KEY_SCOPE_TABLE;
}

/* A deleted key that comes back must not take the values of its old row. */
static inline bool partial_upsert_logs_partially(const staged_input *staged, const write_file_group *file_group) {
    bool only_updates = file_group->counts.updates && !file_group->counts.inserts;
    return staged->partial.layout && only_updates && !file_group->rewrites && !file_group->needs_whole_rows;
}

/* A late row in a log would fill the gaps of a partial row before it. So a table says if it may have partial logs, and
 * its writes then never log a row without comparing it. It also tells Spark to build no statistics. The caller has
 * the lock. */
parka_status partial_upsert_mark_table(const staged_input *staged, const tbl_state *fresh, parka_error *err);
/* Whether the table has got column statistics since the write chose partial logs. It then has to start again. */
bool partial_upsert_meets_statistics(const staged_input *staged, const tbl_config *now);

/* Whether the plan has incomplete rows that no partial log can take. */
bool partial_upsert_needs_completing(const write_plan *plan);
bool partial_upsert_has_partial_logs(const write_plan *plan);

/* Whether the write gives a stored column another type, after which Spark would misread the partial logs. */
bool partial_logs_are_outdated(const staged_input *staged);
/* Adds the file groups that have such logs to those that the write renews. This is for any kind of write. */
parka_status partial_logs_renew(staged_input *staged, parka_error *err);
