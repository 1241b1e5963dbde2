/* Two different values are aliases if Hudi formats them to the same record key or partition path, as it does with null
 * and the text "__null__" (table/keygen/aliases.h). This keeps a write from taking a row or a partition for its alias,
 * and so replacing it. */
#pragma once

#include "write/tag/find.h"

/* PARKA_BAD_INPUT if a row would replace an alias of itself, in the table or earlier in `rows`. A delete that meets
 * only an alias has nothing to delete, and is dropped. If any row may have an alias, `out_kept`, which starts empty,
 * gets the other rows, and `*out` points to it. Otherwise `*out` is `rows`. */
parka_status aliases_screen_rows(const write_plan *plan, key_scope scope, const spool *rows, spool *out_kept,
                                 const spool **out, parka_error *err);

/* For an overwrite of partitions: notes in `input` the partition values of that row, if they can have an alias. */
parka_status aliases_note_partition(const staged_input *staged, write_input *input, const col_array *rows, size_t row,
                                    parka_error *err);

/* PARKA_BAD_INPUT if the slice, which that overwrite replaces, has a row with other partition values than
 * those noted. */
parka_status aliases_check_replaced(write_plan *plan, const view_slice *slice, parka_error *err);
