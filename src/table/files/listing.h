/* The data files that are on storage, whether or not any commit owns them. */
#pragma once

#include "table/files/names.h"
#include "table/state.h"

typedef struct {
    const char *partition, *name;
    uint64_t size;
    file_name_parts parts;
} listed_file;

typedef struct {
    size_t count;
    listed_file *at; /* Folder by folder. */
} file_listing;

/* Of the `partitions`, or of the whole table if that is NULL. A folder counts if it has partition metadata or a commit
 * names it, or with `anywhere` in any case. */
parka_status tbl_list_files(const tbl_state *state, const text_list *partitions, bool anywhere, arena *a,
                            file_listing *out, parka_error *err);

/* Moves a buffer of listed_files into `a`, and clears it. Passes on `rc`, the outcome of filling it. */
parka_status tbl_adopt_files(arena *a, buf *files, parka_status rc, file_listing *out, parka_error *err);
/* Sorts them by group. */
size_t tbl_files_groups(const file_listing *files);
uint64_t tbl_files_bytes(const file_listing *files);
/* Durably. */
parka_status tbl_remove_files(const tbl_env *env, const file_listing *files, parka_error *err);

/* Adds a listed_file for a path in a plan. Only its last part counts, so the file is this table's even if the table has
 * moved, and what is no data file is left out. */
parka_status tbl_planned_file(const char *partition, const char *path, arena *a, buf *files, parka_error *err);
/* As plans format it. */
json_t *tbl_absolute_path(const tbl_env *env, const char *partition, const char *name);
