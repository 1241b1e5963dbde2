/* Writes and removes instants on the metadata table's own timeline. They need no heartbeat and no markers, because each
 * is written from its first file to its last under the data table's lock. */
#pragma once

#include "commit/locked_table.h"
#include "metadata/edits.h"
#include "metadata/snapshot.h"

/* For each index of a snapshot its rows, or NULL. */
typedef struct {
    mdt_edits *of[MDT_MOST_INDEXES];
} mdt_update_edits;

void mdt_update_edits_clear(mdt_update_edits *edits);

/* Reads the listed indexes again, into a snapshot that is open or zeroed. */
parka_status mdt_instant_reopen(const locked_table *locked, mdt_snapshot *snapshot, parka_error *err);

/* A deltacommit that gives each file group with edits its logs. */
parka_status mdt_commit_logs(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                             const mdt_update_edits *edits, parka_error *err);
/* A deltacommit that gives every file group a base file of nothing but the edits. */
parka_status mdt_commit_bases(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                              const mdt_update_edits *edits, parka_error *err);
/* A compaction that folds the file groups. With a NULL `plan` it has been requested already. */
parka_status mdt_commit_folds(const locked_table *locked, const mdt_snapshot *snapshot, const char *instant,
                              const buf *plan, const mdt_file_group *file_groups, size_t count, parka_error *err);

/* Removes a deltacommit and its files, if there is one. The snapshot has every index open. This needs no lock while the
 * data table has the instant pending. */
parka_status mdt_instant_forget(const mdt_snapshot *snapshot, const char *instant, parka_error *err);
parka_status mdt_instant_remove_file(const mdt_snapshot *snapshot, const mdt_file_group *file_group,
                                     const mdt_file *file, bool durably, parka_error *err);
