/* Recognises the folder of a Delta, Iceberg or Hudi table, so that it is not read as a folder of input files. Such a
 * table keeps the files of rows that were deleted or replaced, and only its own metadata says which they are. Reading
 * all its files would bring those rows back. */
#pragma once

#include "store/store.h"

typedef enum { LAKE_NONE, LAKE_HUDI, LAKE_DELTA, LAKE_ICEBERG } lake_kind;

/* The kind of table that `folder` belongs to, judging by its entry `name`. For Iceberg, the table is the parent of
 * `folder`. */
lake_kind lake_of_entry(const char *folder, const char *name);
/* Fails with PARKA_BAD_INPUT, and says how to load the table that lake_of_entry found. */
parka_status lake_refuse(lake_kind kind, const char *folder, parka_error *err);

/* Refuses a file or folder that lies inside a table. Folders that cannot be examined are taken for plain ones. */
parka_status lake_check_above(mem_pool *mem, const char *path, store_options storage, parka_error *err);
