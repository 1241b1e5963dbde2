/* Lists and removes the data files that are on storage, whether or not any commit owns them. */
#pragma once

#include "table/files/names.h"
#include "table/state.h"
#include "util/vec.h"

typedef struct {
    const char *partition, *name;
    uint64_t size;
    file_name_parts parts;
} listed_file;

typedef struct {
    size_t count;
    listed_file *at; /* Folder by folder. */
} file_listing;

typedef VEC(listed_file) listed_files; /* A listing while it is being made. */

/* Lists the `partitions`, or the whole table if that is NULL. A folder counts only if it has partition metadata or a
 * commit names it, unless `anywhere` is set. */
parka_status tbl_list_files(const tbl_state *state, const text_list *partitions, bool anywhere, arena *a,
                            file_listing *out, parka_error *err);

/* Moves `files` into `a` as a listing. `rc` is the outcome of collecting them, and is returned if it is a failure. */
parka_status tbl_adopt_files(arena *a, listed_files *files, parka_status rc, file_listing *out, parka_error *err);
/* Counts the file groups that the files belong to. This sorts the listing by file group. */
size_t tbl_files_groups(const file_listing *files);
uint64_t tbl_files_bytes(const file_listing *files);
/* Removes the files durably. */
parka_status tbl_remove_files(const tbl_env *env, const file_listing *files, parka_error *err);

/* Adds the file that a service's plan names by `path`. Only the last part of the path counts, so the file is this
 * table's even if the table has moved. A name that is no data file's is left out. */
parka_status tbl_planned_file(const char *partition, const char *path, arena *a, listed_files *files, parka_error *err);
/* A file's path in the form that plans store. */
json_t *tbl_absolute_path(const tbl_env *env, const char *partition, const char *name);
