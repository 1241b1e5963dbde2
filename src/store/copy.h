/* Copies single files: within a store, and outside any table from and to S3, for the input files of a write and the
 * output of an export. */
#pragma once

#include "store/store.h"

/* Writes the object at `uri` to `fd`. */
parka_status s3_copy_down(mem_pool *mem, const char *uri, store_options options, int fd, parka_error *err);
/* Makes `file` the object at `uri`, whole or not at all. PARKA_EXISTS if there is one. */
parka_status s3_copy_up(mem_pool *mem, io_input *file, const char *uri, store_options options, parka_error *err);

/* Gives a finished file a durable second name, by the cheapest means that the store has. It may be called again after a
 * crash. `durably` is as for the store's `link`. */
parka_status store_copy(mem_pool *mem, store *s, const char *key, const char *new_key, bool durably, parka_error *err);
