/* Deletes the files that no retained commit needs. */
#pragma once

#include "service/retain/clean_mark.h"
#include "service/run.h"
#include "table/files/listing.h"

/* What a clean hands on to the steps after it. */
typedef struct clean_progress {
    arena a;
    bool is_cleaned; /* The files that it chose are gone. */
    text_list partitions_to_retire;
    bool has_new_mark;
    clean_mark mark; /* True once the files are gone, and the file groups retired. */
} clean_progress;

/* Finishes the oldest pending clean that nobody else is running. */
service_fn clean_resume;
/* These two need `run->cleaning`. The second stores the mark, if the steps before it have come so far. */
service_fn clean_files;
parka_status clean_store_progress(const service_run *run, parka_error *err);

/* Requests a clean of just these files, releases the lock, and removes them. Spark is to read no snapshot before
 * `whole_from`, which is "" if none needs one of the files. */
parka_status clean_listed(service_run *run, locked_table *locked, const file_listing *files, const char *whole_from,
                          parka_error *err);
