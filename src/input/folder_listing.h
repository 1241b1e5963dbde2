/* Lists the input files under a folder, which is local or on S3, and its subfolders. */
#pragma once

#include "store/store.h"

typedef struct {
    const char *path;
    const char *name; /* The end of `path`, from the folder on. */
    uint64_t size;
    int64_t modified_ns;
    uint64_t stamp; /* A hash that changes when the file is written or replaced, whatever its date is set to. */
    /* A hash that stays the same through a rename or a write, and differs for a copy. 0 on S3, where a rename is a
     * copy. */
    uint64_t identity;
    bool identity_recurs; /* The file system keeps no birth times, so a later file may get the same identity. */
    bool date_is_older;   /* The date is from before the file was made, as cp -p, rsync -t and gzip leave it. */
} folder_file;

typedef struct {
    mem_pool *mem;
    const char *folder;
    store_options storage;
    text_list own_tables; /* URIs of tables that are passed over. Any other table is refused. */
    /* `take` is called for each input file, and `skip`, which may be NULL, for each that is left out. Both only borrow
     * their arguments. `reason` completes the sentence "it was skipped, because". */
    parka_status (*take)(void *context, const folder_file *file, parka_error *err);
    parka_status (*skip)(void *context, const char *path, const char *reason, parka_error *err);
    void *context;
    bool is_flat; /* Leave out the subfolders. */
} folder_walker;

/* Takes each file that is neither empty nor temporary, in no particular order. The markers and checksums that Hadoop
 * leaves are not even reported as skipped. */
parka_status folder_walk(const folder_walker *walker, parka_error *err);

/* The folder's identity, as a file has one; 0 if it has none. */
uint64_t folder_identity(const char *folder);

/* The next two functions look only at local files. An object on S3 appears whole, so it counts as unchanged and
 * finished. */
bool folder_file_is_unchanged(const folder_file *file);
/* Whether some process is known to have the file open for writing. */
bool folder_file_is_being_written(const folder_file *file);
