/* One listing of an ingest's folder, held against its record: the files that wait, oldest first. */
#pragma once

#include "ingest/folder/delivery.h"
#include "ingest/folder/record.h"

typedef struct {
    folder_file file;
    delivery_digest digest;
    bool is_digested;
    bool grew;         /* It starts with the bytes that were taken of it. */
    bool done;         /* For this listing. */
    uint64_t old_size; /* Before it grew. */
} new_file;

typedef struct {
    ingest_sink *sink;
    folder_record record;
    keymap reported; /* Hashes of the notices of this run, so that none comes with every listing. */
    col_array probe;

    /* Of the listing. */
    arena round;
    buf files; /* Of new_file. */
    uint64_t folder_identity;
    int64_t waiting;
    size_t num_notices;
    bool has_unready;
} new_files;

/* The caller closes `out` even after a failure. */
parka_status new_files_open(ingest_sink *sink, new_files *out, parka_error *err);
void new_files_close(new_files *list);

/* Lists the folder anew. It reads a file only if the record may have it, or with `thoroughly` could by any chance. */
parka_status new_files_list(new_files *list, bool thoroughly, parka_error *err);
/* Sets `done` unless the file is to be taken. `out_copy` is as for delivery_read. */
parka_status new_files_judge(new_files *list, new_file *each, io_input **out_copy, parka_error *err);
/* Sets `done` in those that are no longer as they were listed. */
parka_status new_files_drop_changed(new_files *list, new_file *const *chosen, size_t count, bool *out_any,
                                    parka_error *err);
seen_file new_files_entry(const new_files *list, const new_file *each);
/* Stores what the listing showed of files that were taken before. */
parka_status new_files_finish(new_files *list, parka_error *err);
