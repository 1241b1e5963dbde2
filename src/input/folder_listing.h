/* The input files under a folder, which is local or on S3. */
#pragma once

#include "store/store.h"

typedef struct {
    const char *path;
    const char *name; /* The end of `path`, from the folder on. */
    uint64_t size;
    int64_t modified_ns;
    uint64_t stamp; /* Differs once the file has been written to or replaced, whatever its date was set to. */
    /* Stays through a rename or a write, and differs for a copy. 0 on S3, where a rename is a copy. */
    uint64_t identity;
    bool identity_recurs; /* The file system keeps no birth times, so a later file may get the same identity. */
    bool date_is_older;   /* The date is from before the file was made, as cp -p, rsync -t and gzip leave it. */
} folder_file;

typedef struct {
    mem_pool *mem;
    const char *folder;
    store_options storage;
    text_list own_tables; /* URIs of tables that are passed over. Any other table is refused. */
    /* Each borrows its arguments. `reason` completes "it was skipped, because". */
    parka_status (*take)(void *context, const folder_file *file, parka_error *err);
    parka_status (*skip)(void *context, const char *path, const char *reason, parka_error *err);
    void *context;
    bool is_flat; /* Leaves out the folders under it. `skip` may be NULL. */
} folder_walker;

/* Takes each file that is neither empty nor temporary, in no order. The markers and checksums that Hadoop leaves are
 * not even reported as skipped. */
parka_status folder_walk(const folder_walker *walker, parka_error *err);

/* The folder's identity, as a file has one; 0 if it has none. */
uint64_t folder_identity(const char *folder);

/* These two are for local files, and take an object on S3, which appears whole, for ready. */
bool folder_file_is_unchanged(const folder_file *file);
/* Whether some process is known to have the file open for writing. */
bool folder_file_is_being_written(const folder_file *file);
