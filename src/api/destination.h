/* Where an export goes: standard output, a device or pipe, or a file that appears whole or not at all. */
#pragma once

#include <limits.h>

#include "store/store.h"

typedef struct {
    io_output output; /* A reader that has gone away is PARKA_CANCELLED. */
    const char *name;
    int fd;
    bool owned;
    bool is_on_s3;                 /* `fd` is then a scratch file, to be copied there. */
    store_options storage;         /* For S3. */
    char path[PATH_MAX];           /* What a file is renamed to; empty for anything else. */
    char temp_path[PATH_MAX + 64]; /* Its name until then; empty while it has none. */
} destination;

/* NULL or "-" is standard output. Call destination_close whatever the outcome. */
parka_status destination_open(mem_pool *mem, const char *path, store_options storage, destination *out,
                              parka_error *err);
parka_status destination_publish(destination *to, parka_error *err);
void destination_close(destination *to); /* Accepts a zeroed one. */
