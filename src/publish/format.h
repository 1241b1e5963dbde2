/* What a table format does to publish a version.
 *
 * A format first writes side files under new, random names, which nothing refers to yet. It then *describes* the
 * commit files that make the version visible, and the core writes those, under the table's lock, only if no other
 * version came in between. The core stores them beforehand, and finishes writing them after a crash. So a format sees
 * each version follow the one whose memo it gets, and needs neither a lock nor a recovery. */
#pragma once

#include "publish/version.h"

typedef struct {
    const char *key;
    span bytes;
    bool replaces; /* A pointer to the latest version. Any other file is created only if it is absent. */
} pub_commit_file;

#define PUB_MOST_COMMIT_FILES 4

typedef struct {
    pub_memo memo; /* The last version's, or empty at the start. The format replaces it. */
    size_t num_files;
    pub_commit_file files[PUB_MOST_COMMIT_FILES]; /* In the order in which to write them. There may be none. */
    const char *warning;                          /* For the user, about a version that was published all the same. */
    /* If not 0, the format no longer lists the versions before this one. Their first commit files, and what only they
     * name in its `side_folder`, may then go without waiting for a clean. */
    uint64_t oldest_listed;
} pub_commit;

typedef struct {
    const char *name; /* As users give it. */

    /* PARKA_UNSUPPORTED, with the column's name, if the format cannot hold the schema. A write asks this too, before
     * it commits a new schema. */
    parka_status (*check_schema)(const col_field *user, parka_error *err);
    /* Whether all its readers take a file's column of the type `stored` as the table's wider type `wanted`. Neither is
     * nested. If not, the core puts a side file with the table's types in place of that file. */
    bool (*widens)(const col_field *stored, const col_field *wanted);
    /* Whether it can spell the values of a partition column of this type. If not, the column is an ordinary one. */
    bool (*partitions_by)(const col_field *column);
    /* PARKA_BAD_INPUT if a partition with this path would break the format's readers, or collide with its files. */
    parka_status (*check_partition)(const char *path, parka_error *err);
    /* PARKA_BAD_INPUT if its readers would misread the table at `uri`, which is as pub_table_uri gives it. */
    parka_status (*check_location)(const tbl_config *config, const char *uri, parka_error *err);

    /* Writes side files, fills its memos of the changed files and segments, and fills `commit`. All that it hands over
     * lives in `version->a`. With an empty memo every file is among the changes, and it ignores their `before`. */
    parka_status (*prepare)(pub_version *version, pub_commit *commit, parka_error *err);
    /* After a version whose `oldest_number` rose was published with `memo`: removes commit files that are too old. */
    parka_status (*expire)(const pub_version *version, span memo, parka_error *err);
    /* Sets `*out` to a sentence if another engine has committed since the version of `memo`, and else to NULL. The
     * slot is NULL where none can. */
    parka_status (*find_foreign_commit)(const tbl_env *env, span memo, arena *a, const char **out, parka_error *err);
    /* Sets `*out` to the key of a file whose loss shows that another engine has purged the view of `memo` or expired
     * its versions, and else to NULL. Unless `is_thorough`, its cost must not grow. The slot is NULL where none can. */
    parka_status (*find_lost_file)(const tbl_env *env, span memo, bool is_thorough, arena *a, const char **out,
                                   parka_error *err);
    /* Whether the view names this published file itself, to engines that delete the files which only old versions name.
     * Such a base file stays in the versions even when all its rows are dead. The slot is NULL if they never do. */
    bool (*exposes)(const pub_file *file);
    /* Removes all its files. The core also calls it before the first version. PARKA_BAD_INPUT, with nothing removed,
     * if they are not parka's. */
    parka_status (*drop)(const tbl_env *env, parka_error *err);

    /* The cleaner removes the files in this folder whose names end so, unless a memo of a retained version has them. */
    const char *side_folder, *side_suffix;
    const char *link_folder; /* The same for all the files in this one. It may be NULL. */
} pub_format;

extern const pub_format pub_iceberg, pub_delta;
