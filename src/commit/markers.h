/* Markers record which data files an instant may have begun, so that a rollback finds them without listing the table.
 *
 * They lie in .hoodie/.temp/<instant>. parka makes an empty file <partition>/<name>.marker.<kind> before each data
 * file. Spark by default writes the same paths as lines of files called MARKERS<n>. Both forms are read here. */
#pragma once

#include "table/files/listing.h"

#define MARKERS_FOLDER ".hoodie/.temp"
/* A task's scratch file has a marker of its own name and this suffix while it is uploaded. */
#define MARKER_OF_SCRATCH ".begun"

/* Lists the marked files in `a`, sorted by partition. A marked file need not exist. */
parka_status markers_read(const tbl_env *env, const char *instant, arena *a, file_listing *out, parka_error *err);

/* Aborts the unfinished uploads of the marked files, and then removes the markers. */
parka_status markers_remove(const tbl_env *env, const char *instant, parka_error *err);
/* The two halves of markers_remove, for a caller that knows which of the files were never finished. */
parka_status markers_abort_uploads(const tbl_env *env, const file_listing *files, parka_error *err);
parka_status markers_forget(const tbl_env *env, const char *instant, parka_error *err);
