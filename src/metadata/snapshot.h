/* A snapshot is the metadata table as it belongs to one state of the data table: its timeline, and the latest slice
 * of each of its file groups.
 *
 * A log counts once its deltacommit is complete, unless the data table has an instant of that time which the state
 * does not see as completed. */
#pragma once

#include "metadata/layout.h"
#include "table/files/names.h"
#include "util/vec.h"

typedef struct {
    const char *name, *instant;
    const char *completed; /* Decides which slice a log joins. NULL while pending. */
    file_name_parts parts;
    uint64_t size;
    io_extent committed; /* The bytes that the last commit to name it wrote, if that was read. */
} mdt_file;

typedef struct {
    mdt_index index;
    const char *file_id;
    size_t num_files;
    mdt_file *files;      /* All that are on storage, oldest first. */
    const mdt_file *base; /* Or NULL. */
    size_t num_logs;
    const mdt_file **logs; /* Those that count, in the order in which they apply. */
} mdt_file_group;

typedef struct {
    size_t count;
    mdt_file_group *at; /* By number. */
} mdt_file_groups;

typedef struct {
    const tbl_state *data;
    store *files;  /* Where its files are opened: the table's store, unless they were fetched ahead. */
    tbl_state own; /* The metadata table's own state. Its timeline has no commits, only names. */
    arena a;
    mdt_file_groups groups[MDT_INDEXES];
    VEC(const char *) hidden; /* The sorted times of the data table's instants that do not count. */
    const char *lost;         /* A file that is gone or cut short, or the folder that lacks one; else NULL. */

    /* Every index has all its file groups and files, and no commit of the data table was missed. Otherwise the
     * metadata table has to be rebuilt. */
    bool is_intact;

    /* It is intact, and has nothing that the state does not see. Otherwise it must not answer queries. */
    bool answers;
} mdt_snapshot;

/* Lists the file groups of the `indexes`, without reading any of their files. `data` must outlive `out`, which the
 * caller closes even after a failure. */
parka_status mdt_open(const tbl_state *data, mdt_indexes indexes, mdt_snapshot *out, parka_error *err);
void mdt_close(mdt_snapshot *snapshot); /* Accepts a zeroed one. */

/* Whether the file group's id has this number. A key is hashed to a place among the file groups, so none may be
 * missing. */
bool mdt_file_group_has_number(const mdt_file_group *file_group, size_t number);
/* Whether the logs and blocks of that instant count. */
bool mdt_counts(const mdt_snapshot *snapshot, const char *instant);
/* Whether the data table's instant is a commit that the metadata table should have and lacks. */
bool mdt_missed(const mdt_snapshot *snapshot, const tl_instant *instant);
/* The metadata table's last completed compaction, or NULL. */
const tl_instant *mdt_last_compaction(const mdt_snapshot *snapshot);

/* Whether a query that failed to read the metadata table can do without it: it was cleaned or dropped just now, or is
 * damaged, which `verify` reports. */
static inline bool mdt_can_do_without(parka_status rc) {
    return rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT || rc == PARKA_UNSUPPORTED;
}
