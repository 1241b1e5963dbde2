/* The entry points of the writes. Each makes one commit, or leaves the table as it was. `out` may be NULL.
 *
 * A write goes down these folders: stage/ reads and spools the rows, tag/ finds the file group of each, and apply/
 * writes the files. attempt.h runs the last two, commits, and retries. */
#pragma once

#include "write/steps.h"

/* `state` is the table as it was when the source was opened. The source stays the caller's. A bad row goes to
 * `bad_records`, unless that is NULL, and then fails the write only if that does. */
parka_status write_rows(parka_table *table, tbl_state *state, const write_steps *steps, col_source *source,
                        bad_record_sink *bad_records, const parka_write_options *options, parka_commit *out,
                        parka_error *err);
parka_status write_delete_where(parka_table *table, const char *filter, const parka_write_options *options,
                                parka_commit *out, parka_error *err);
/* The same, but each of the `renewed` file groups gets a new base file, whether or not it has a match. */
parka_status write_delete_renewing(parka_table *table, const char *filter, const tl_file_group_ids *renewed,
                                   const parka_write_options *options, parka_commit *out, parka_error *err);
parka_status write_check_partitions(const text_list *paths, parka_error *err);
parka_status write_drop_partitions(parka_table *table, const text_list *paths, parka_commit *out, parka_error *err);
