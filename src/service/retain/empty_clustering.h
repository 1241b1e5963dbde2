/* A clustering that reads and writes no row, but replaces file groups whose last file is a closing file
 * (table/files/closed.h). */
#pragma once

#include "service/run.h"

/* The slices lie in the order of the view, and each is a closing file. */
typedef struct {
    slice_list slices;
    size_t num_bins;
    slice_list *bins; /* The slices of each partition. */
    tl_file_group_ids ids;
} empty_clustering;

/* With room for every file group of the view. */
parka_status empty_clustering_init(const tbl_view *view, arena *a, empty_clustering *out, parka_error *err);
void empty_clustering_add(empty_clustering *self, const view_file_group *file_group);

typedef enum { EMPTY_CLUSTERING_RETIRES, EMPTY_CLUSTERING_CLOSES_AGAIN } empty_clustering_kind;

/* Requests the instant, releases the lock, and commits. */
parka_status empty_clustering_run(service_run *run, tbl_state *state, locked_table *locked, empty_clustering_kind kind,
                                  const empty_clustering *self, parka_error *err);
