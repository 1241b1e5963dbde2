/* Collects the rows that are to be written to one index, by file group, and makes its files of them. Several threads
 * may add rows at once. Keys beyond a share of the memory limit wait in a scratch file, and are sorted through it. */
#pragma once

#include "column/array.h"
#include "metadata/snapshot.h"

typedef struct mdt_edits mdt_edits;

/* `spill_folder` may be NULL. */
parka_status mdt_edits_new(const tbl_env *env, const mdt_definition *index, size_t num_groups, const char *spill_folder,
                           mdt_edits **out, parka_error *err);
/* For a partitioned record index. The edits get the `stored` file groups of the `partitions`, or with `takes_all` of
 * every partition, and a new one for each of the `partitions` that has none. */
parka_status mdt_edits_new_partitioned(const tbl_env *env, const mdt_file_groups *stored, text_list partitions,
                                       bool takes_all, const char *spill_folder, mdt_edits **out, parka_error *err);
void mdt_edits_free(mdt_edits *edits); /* Accepts NULL. */

const mdt_definition *mdt_edits_index(const mdt_edits *edits);
size_t mdt_edits_file_groups(const mdt_edits *edits);
/* Gives the `stored` file group that takes the rows of one of the edits', or else NULL and the id for a new one. */
const mdt_file_group *mdt_edits_target(const mdt_edits *edits, size_t file_group, const mdt_file_groups *stored,
                                       arena *a, const char **out_id);
/* Whether the edits, which may be NULL, are still those that the `stored` index needs. */
bool mdt_edits_fit(const mdt_edits *edits, const mdt_file_groups *stored);

/* Adds a row. A NULL `value` deletes the key, unless the key is also given a value. If either buffer has failed, so
 * does this. */
parka_status mdt_edits_add(mdt_edits *edits, const buf *key, const buf *value, parka_error *err);
/* Adds the same value for each key of a string array, except those that are marked in `skipped`, which may be NULL.
 * The keys are those of rows in `partition`. */
parka_status mdt_edits_add_all(mdt_edits *edits, const char *partition, const col_array *keys, const uint8_t *skipped,
                               const buf *value, parka_error *err);

/* A log that is ready to be stored. */
typedef struct {
    io_input *spool; /* Where its bytes wait. */
    io_extent bytes;
    int64_t num_writes, num_deletes;
} mdt_printed_log;

/* Sorts each file group's rows, and prints them as the logs of `instant`, unless that is done already. No row may be
 * added afterwards. A file group with rows gets one log. A log is stored from memory, so where one would not fit it
 * gets several, each with a range of the keys. A key that was given two different values is PARKA_BAD_INPUT. */
parka_status mdt_edits_print_logs(mdt_edits *edits, const char *instant, parka_error *err);
/* Borrowed until logs are printed for another instant. */
const mdt_printed_log *mdt_edits_logs(const mdt_edits *edits, size_t file_group, size_t *out_count);

/* Writes the rows of one file group, without the deletes, as a base file. It refuses the same keys. */
parka_status mdt_edits_write_base(const mdt_edits *edits, size_t file_group, io_output *to, tl_write_stat *stat,
                                  parka_error *err);
