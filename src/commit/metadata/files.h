/* A list of data files, those of one commit or of a whole table, from which the rows of the metadata table are made. */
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

/* Gives the index just past the last file that is in the same partition as `files->at[first]`. */
size_t mdt_files_partition_end(const mdt_files *files, size_t first);

/* The partitions of the files, and of the `replaced` file groups unless that is NULL. Some may come twice. */
parka_status mdt_files_partitions(const mdt_files *files, const tl_file_group_ids *replaced, arena *a, text_list *out,
                                  parka_error *err);

/* Adds to `edits` the rows of the `files` index that list the files, or with `deleted` the rows that unlist them. */
parka_status mdt_files_list(const mdt_files *files, bool deleted, mem_pool *mem, mdt_edits *edits, parka_error *err);
