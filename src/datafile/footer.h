/* The entries of a base file's footer, other than its key range and bloom filter: those that Hudi derives from the
 * schema, and those that other writers put into the file that this one replaces. */
#pragma once

#include "datafile/base_writer.h"
#include "util/vec.h"

typedef VEC(pq_key_value) footer_entries;

/* Appends to `entries`. What they point to lives as long as `file`. */
parka_status footer_add_entries(base_file *file, footer_entries *entries, parka_error *err);
