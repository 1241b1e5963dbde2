/* The archived timeline: Parquet files under a manifest from version 8 on, and Avro log files before. */
#pragma once

#include "table/timeline.h"

/* Gives the completed instants, by requested time, and with `commits` the bodies of the writes. An instant may be there
 * twice. The caller clears `out` even after a failure. */
parka_status tl_archive_load(const tbl_env *env, const tbl_config *config, bool commits, const tl_timeline *known,
                             arena *a, tl_timeline *out, parka_error *err);
