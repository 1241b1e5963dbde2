/* A store that is a folder of another, for a table that is built out of sight and then moved into place. It has the
 * outer store's URI, which is where its files will be. Only its maker knows of it, so its lock excludes nobody. */
#pragma once

#include "store/store.h"

/* `outer` must outlive the result. */
parka_status store_new_within(mem_pool *mem, store *outer, const char *folder, store **out, parka_error *err);
