/* Compacts a slice by patching its base file with the log rows that won. The pages in which nothing changes are copied
 * without being decoded. */
#pragma once

#include "datafile/base_writer.h"

/* `file->old` is open. If the logs add keys, or their rows do not fit in memory, this writes nothing and sets
 * `*out_patched` to false. */
parka_status patch_from_logs(base_file *file, const view_slice *slice, bool *out_patched, parka_error *err);
