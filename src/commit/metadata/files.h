/* The data files that rows of the metadata table are made from. */
#pragma once

#include "metadata/edits.h"
#include "table/files/view.h"

typedef struct {
    size_t count;
    view_file *at;       /* By partition. Change files are among them. */
    const char *pending; /* The instant that wrote them, if it has yet to complete; else NULL. */
} mdt_files;

parka_status mdt_files_of_commit(const char *instant, const tl_commit *commit, arena *a, mdt_files *out,
                                 parka_error *err);
/* Every committed file that is on storage, of a view from a listing. */
parka_status mdt_files_of_view(const tbl_view *view, arena *a, mdt_files *out, parka_error *err);

/* Where the files of the partition of the one at `first` end. */
size_t mdt_files_partition_end(const mdt_files *files, size_t first);

/* Adds the rows of the `files` index that list them, or that strike them out. */
parka_status mdt_files_list(const mdt_files *files, bool deleted, mem_pool *mem, mdt_edits *edits, parka_error *err);
