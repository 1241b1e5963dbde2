/* Collects the rows that are to be written to one index, by file group. Several threads may add rows at once. Rows
 * beyond a share of the memory limit wait in a scratch file, so only the keys of the file groups that are being
 * written have to fit in memory. */
#pragma once

#include "column/array.h"
#include "metadata/layout.h"

typedef struct mdt_edits mdt_edits;

/* `spill_folder` may be NULL. */
parka_status mdt_edits_new(const tbl_env *env, mdt_index index, size_t num_groups, const char *spill_folder,
                           mdt_edits **out, parka_error *err);
void mdt_edits_free(mdt_edits *edits); /* Accepts NULL. */
size_t mdt_edits_file_groups(const mdt_edits *edits);
bool mdt_edits_touch(const mdt_edits *edits, size_t file_group);

/* Adds a row. A NULL `value` deletes the key, unless the key is also given a value. If either buffer has failed, so
 * does this. */
parka_status mdt_edits_add(mdt_edits *edits, const buf *key, const buf *value, parka_error *err);
/* Adds the same value for each key of a string array, except those that are marked in `skipped`, which may be NULL. */
parka_status mdt_edits_add_all(mdt_edits *edits, const col_array *keys, const uint8_t *skipped, const buf *value,
                               parka_error *err);

/* These write the rows of one file group: as the blocks of a log, or without the deletes as a base file. A key that
 * was given two different values is PARKA_BAD_INPUT. */
parka_status mdt_edits_print_log(const mdt_edits *edits, size_t file_group, const char *instant, buf *out,
                                 tl_write_stat *stat, parka_error *err);
parka_status mdt_edits_write_base(const mdt_edits *edits, size_t file_group, io_output *to, tl_write_stat *stat,
                                  parka_error *err);
