/* A snapshot is the metadata table as it belongs to one state of the data table: its timeline, and the latest slice
 * of each of its file groups.
 *
 * A log counts once its deltacommit is complete, unless the data table has an instant of that time which the state
 * does not see as completed. */
#pragma once

#include "metadata/definitions.h"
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
    const mdt_definition *index;
    const char *file_id;
    size_t num_files;
    mdt_file *files;      /* All that are on storage, oldest first. */
    const mdt_file *base; /* Or NULL. */
    size_t num_logs;
    const mdt_file **logs; /* Those that count, in the order in which they apply. */
} mdt_file_group;

/* The file groups of one index. */
typedef struct {
    const mdt_definition *index;
    size_t count;
    mdt_file_group *at; /* By number. */
    bool
        is_partitioned; /* A record index whose file groups are numbered for each partition, and sorted by their ids. */
} mdt_file_groups;

typedef struct {
    const tbl_state *data;
    store *files;  /* Where its files are opened: the table's store, unless they were fetched ahead. */
    tbl_state own; /* The metadata table's own state. Its timeline has no commits, only names. */
    arena a;
    size_t num_indexes;
    mdt_file_groups groups[MDT_MOST_INDEXES]; /* By kind, and from MDT_FIRST_NAMED on the open named indexes. */
    text_list undefined;                      /* The named indexes that are listed, and have no definition. */
    VEC(const char *) hidden;                 /* The sorted times of the data table's instants that do not count. */
    const char *lost; /* A file that is gone or cut short, or the folder that lacks one; else NULL. */

    /* Every index has all its file groups and files, and no commit of the data table was missed. Otherwise the
     * metadata table has to be rebuilt. */
    bool is_intact;

    /* It is intact, and has nothing that the state does not see. Otherwise it must not answer queries. */
    bool answers;
} mdt_snapshot;

/* Lists the file groups of the `indexes`, without reading any of their files. `data` must outlive `out`, which the
 * caller closes even after a failure. */
parka_status mdt_open(const tbl_state *data, mdt_indexes indexes, mdt_snapshot *out, parka_error *err);
/* The same for a build, which says itself which named indexes there are. `named` must outlive `out`. */
parka_status mdt_open_to_build(const tbl_state *data, mdt_indexes indexes, const mdt_definitions *named,
                               mdt_snapshot *out, parka_error *err);
void mdt_close(mdt_snapshot *snapshot); /* Accepts a zeroed one. */

/* The place in `groups` of the index of that name, or `num_indexes` if the snapshot lacks it. */
size_t mdt_place_of(const mdt_snapshot *snapshot, const char *name);

/* A partitioned record index also has file groups that only a pending or failed commit began. They do not exist. */
static inline bool mdt_file_group_exists(const mdt_file_group *file_group) {
    return file_group->base || file_group->num_logs;
}
/* Whether the file groups are numbered without a gap. A key is hashed to a place among them, so none may be missing. */
bool mdt_file_groups_are_whole(const mdt_file_groups *groups);
/* Those file groups of a partitioned record index that exist, and whose ids start with `id_prefix`. */
mdt_file_groups mdt_file_groups_of_partition(const mdt_file_groups *groups, const char *id_prefix);
/* How many bytes of a file group's id come before its number. */
size_t mdt_id_prefix_size(const char *file_id);

/* Whether the logs and blocks of that instant count. */
bool mdt_counts(const mdt_snapshot *snapshot, const char *instant);
/* Whether the data table's instant is a commit that the metadata table should have and lacks. */
bool mdt_missed(const mdt_snapshot *snapshot, const tl_instant *instant);
/* The metadata table's last completed compaction, or NULL. */
const tl_instant *mdt_last_compaction(const mdt_snapshot *snapshot);

/* Spark's partition statistics replace the earlier ones in the order of requested times, so after two of its commits
 * complete out of order, the slower one's bounds may be lost. This is false then. */
bool mdt_partition_stats_are_in_order(const tbl_state *state);

/* Whether a query that failed to read the metadata table can do without it: it was cleaned or dropped just now, or is
 * damaged, which `verify` reports. */
static inline bool mdt_can_do_without(parka_status rc) {
    return rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT || rc == PARKA_UNSUPPORTED;
}
