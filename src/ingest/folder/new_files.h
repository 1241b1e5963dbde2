/* Lists an ingested folder and compares the listing with the folder's record of files that were taken. The result is
 * the files that wait to be ingested, oldest first. */
#pragma once

#include "ingest/folder/delivery.h"
#include "ingest/folder/record.h"
#include "util/vec.h"

typedef struct {
    folder_file file;
    delivery_digest digest;
    bool is_digested;
    bool grew;         /* It starts with the bytes that were taken of it. */
    bool done;         /* It needs nothing more in this listing: it was taken, skipped, or is not ready. */
    uint64_t old_size; /* Before it grew. */
} new_file;

typedef struct {
    ingest_sink *sink;
    folder_record record;
    keymap reported; /* Hashes of the notices of this run, so that none comes with every listing. */
    col_array probe; /* One integer, for looking it up in `reported`. */

    /* Of the current listing. */
    arena round;
    VEC(new_file) files;
    uint64_t folder_identity;
    int64_t waiting; /* The files that are not `done`. */
    size_t num_notices;
    bool has_unready;
} new_files;

/* The caller closes `out` even after a failure. */
parka_status new_files_open(ingest_sink *sink, new_files *out, parka_error *err);
void new_files_close(new_files *list);

/* Lists the folder anew. It reads only those files whose name or identity is in the record. With `thoroughly` it reads
 * every file that could be a copy, so that `waiting` is exact. */
parka_status new_files_list(new_files *list, bool thoroughly, parka_error *err);
/* Reads the file if need be, and sets its `done` unless it is to be taken. `out_copy` is as for delivery_read. */
parka_status new_files_examine(new_files *list, new_file *each, io_input **out_copy, parka_error *err);
/* Sets `done` in those of the chosen files that are no longer as they were listed. */
parka_status new_files_drop_changed(new_files *list, new_file *const *chosen, size_t count, bool *out_any,
                                    parka_error *err);
seen_file new_files_entry(const new_files *list, const new_file *each);
/* Stores what the listing showed of files that were taken before. */
parka_status new_files_finish(new_files *list, parka_error *err);
