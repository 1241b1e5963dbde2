/* Reads and writes the segments in which a record of ingested files is stored. seen_files.h describes their layout. At
 * this level a block's entries are only bytes. */
#pragma once

#include "ingest/folder/seen_files.h"

typedef parka_status seen_entries_fn(seen_files *seen, span entries, parka_error *err);

/* Gives `take` the entries of each block up to `last`, oldest first. */
parka_status seen_segments_read(seen_files *seen, staged_file_id last, seen_entries_fn *take, parka_error *err);
/* Gives `take` the entries that were observed after `last`, if any were. */
parka_status seen_segments_read_observed(seen_files *seen, staged_file_id last, seen_entries_fn *take,
                                         parka_error *err);
parka_status seen_segments_write_observed(const seen_files *seen, staged_file_id last, span entries, parka_error *err);

parka_status seen_refuse_damage(const seen_files *seen, parka_error *err);
