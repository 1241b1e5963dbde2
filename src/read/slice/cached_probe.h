/* Probes a base file with the help of the two caches of keys, and decides when to make them.
 *
 *    in memory    read/slice/base_keys.h   a search of any size reads nothing
 *    on storage   index/key_cache.h        a search for a few keys reads a few pages, in any process
 *
 * Making either reads all the file's keys, so it waits until a search has shown that it would pay. */
#pragma once

#include "column/keys/wanted.h"
#include "read/slice/probe.h"

/* As probe_base, for keys that are not expected. `base` is `file`, opened by cached_open_base. `made` may be taken
 * over. */
parka_status cached_probe(const data_file *base, const view_file *file, wanted_keys *wanted, keybits *made,
                          probe_hits *out, col_array *orders, parka_error *err);
