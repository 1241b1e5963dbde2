/* Rows on their way into one index, kept by file group. Threads may add together. What outgrows a share of the memory
 * limit waits in a scratch file, so only the keys of the groups that are being written need to fit. */
#pragma once

#include "column/array.h"
#include "metadata/layout.h"

typedef struct mdt_edits mdt_edits;

/* `spill_folder` may be NULL. */
parka_status mdt_edits_new(const tbl_env *env, mdt_index index, size_t num_groups, const char *spill_folder,
                           mdt_edits **out, parka_error *err);
void mdt_edits_free(mdt_edits *edits); /* Accepts NULL. */
size_t mdt_edits_groups(const mdt_edits *edits);
bool mdt_edits_touch(const mdt_edits *edits, size_t group);

/* A NULL `value` deletes the key, unless it is also given one. Reports a failed buffer. */
parka_status mdt_edits_add(mdt_edits *edits, const buf *key, const buf *value, parka_error *err);
/* The same for each row of a string array whose byte in `skipped`, which may be NULL, is 0. */
parka_status mdt_edits_add_all(mdt_edits *edits, const col_array *keys, const uint8_t *skipped, const buf *value,
                               parka_error *err);

/* These write one group: as the blocks of a log, or without the deletes as a base file. A key that was given two
 * different values is PARKA_BAD_INPUT. */
parka_status mdt_edits_print_log(const mdt_edits *edits, size_t group, const char *instant, buf *out,
                                 tl_write_stat *stat, parka_error *err);
parka_status mdt_edits_write_base(const mdt_edits *edits, size_t group, io_output *to, tl_write_stat *stat,
                                  parka_error *err);
