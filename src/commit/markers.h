/* The markers of an instant, which name the data files that it may have begun: an empty file
 * <partition>/<name>.marker.<kind> for each, or by Spark's default such paths in files called MARKERS<n>. */
#pragma once

#include "table/files/listing.h"

#define MARKERS_FOLDER ".hoodie/.temp"
#define MARKER_OF_SCRATCH ".begun" /* After the name of a scratch file in such a folder, while it is uploaded. */

parka_status markers_read(const tbl_env *env, const char *instant, arena *a, file_listing *out, parka_error *err);
parka_status markers_remove(const tbl_env *env, const char *instant, parka_error *err);
/* The two halves of that, for a caller that knows which of the files were never finished. */
parka_status markers_abort_uploads(const tbl_env *env, const file_listing *files, parka_error *err);
parka_status markers_forget(const tbl_env *env, const char *instant, parka_error *err);
