/* What a base file's footer says beside its keys: what Hudi derives from the schema, and what other writers put into
 * the file that it replaces. */
#pragma once

#include "datafile/base_writer.h"

/* Appends pq_key_values to `entries`. They live as long as `file`. */
parka_status footer_add_entries(base_file *file, buf *entries, parka_error *err);
