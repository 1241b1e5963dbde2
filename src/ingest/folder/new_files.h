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
} arrival;

typedef struct {
    ingest_sink *sink;
    folder_record record;
    keymap reported; /* Hashes of the notices of this run, so that none comes with every listing. */
    col_array probe;

    /* Of the listing. */
    arena round;
    buf files; /* Of arrival. */
    uint64_t folder_identity;
    int64_t waiting;
    size_t num_notices;
    bool has_unready;
} arrival_list;

/* The caller closes `out` even after a failure. */
parka_status arrivals_open(ingest_sink *sink, arrival_list *out, parka_error *err);
void arrivals_close(arrival_list *list);

/* Lists the folder anew. It reads a file only if the record may have it, or with `thoroughly` could by any chance. */
parka_status arrivals_list(arrival_list *list, bool thoroughly, parka_error *err);
/* Sets `done` unless the file is to be taken. `out_copy` is as for delivery_read. */
parka_status arrivals_judge(arrival_list *list, arrival *each, io_input **out_copy, parka_error *err);
/* Sets `done` in those that are no longer as they were listed. */
parka_status arrivals_drop_changed(arrival_list *list, arrival *const *chosen, size_t count, bool *out_any,
                                   parka_error *err);
seen_file arrivals_entry(const arrival_list *list, const arrival *each);
/* Stores what the listing showed of files that were taken before. */
parka_status arrivals_finish(arrival_list *list, parka_error *err);
