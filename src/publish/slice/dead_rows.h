/* The core's own record of each file's dead positions, from which the next version goes on.
 *
 * A version has one file with the positions of all its changed files. Each list is varints, each the distance from the
 * position before. The record is only a cache: without it the slice is merged again. */
#pragma once

#include "publish/version.h"
#include "read/slice/probe.h"

#define PUB_DEAD_ROWS_SUFFIX ".dead"

uint64_t dead_rows_hash(const uint32_t *dead, size_t count);
/* Stores those of the version's changes, and notes in each file where they are. */
parka_status dead_rows_store(const pub_version *version, parka_error *err);
/* Appends them to `out`, which is empty. `*out_is_sound` is false if the record is lost or damaged. */
parka_status dead_rows_load(const tbl_env *env, const pub_file *file, row_numbers *out, bool *out_is_sound,
                            parka_error *err);
/* False unless `bytes` are `count` rising positions. */
bool dead_rows_parse(span bytes, size_t count, uint32_t *out);
