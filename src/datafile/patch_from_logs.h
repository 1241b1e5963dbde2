/* Compacts a slice by patching its base file with the log rows that won, so that the pages they leave alone are copied.
 */
#pragma once

#include "datafile/base_writer.h"

/* `file->old` is open. Writes nothing, and says so, if the logs add keys or their rows do not fit in memory. */
parka_status patch_from_logs(base_file *file, const view_slice *slice, bool *out_patched, parka_error *err);
