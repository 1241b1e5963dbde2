/* The files under a local folder that are ready to be read. */
#pragma once

#include "util/text.h"

typedef struct {
    const char *path;
    const char *name; /* The end of `path`, from the folder on. */
    uint64_t size;
    int64_t modified_ns;
    uint64_t stamp; /* Differs once the file has been written to or replaced, whatever its date was set to. */
} folder_file;

/* Calls `take`, which borrows the file, for each that is neither empty nor temporary. Hudi tables are left out. */
typedef parka_status folder_take_fn(void *context, const folder_file *file, parka_error *err);
parka_status folder_walk(mem_pool *mem, const char *folder, folder_take_fn *take, void *context, parka_error *err);

bool folder_file_is_unchanged(const folder_file *file);

typedef struct {
    bool ready; /* It is as it was listed, and no process is known to have it open for writing. */
    uint64_t hash, prefix_hash;
} folder_digest;

/* `prefix_hash` is of the first `prefix_bytes`, if there are as many. */
parka_status folder_file_digest(mem_pool *mem, const folder_file *file, uint64_t prefix_bytes, folder_digest *out,
                                parka_error *err);
