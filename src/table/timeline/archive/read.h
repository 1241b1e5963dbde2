/* Reads the archive, which holds the completed instants that have left the active timeline. From version 8 on it is
 * Parquet files under a manifest (lsm_write.h), and before that Avro log files (log_files.h). */
#pragma once

#include "table/timeline/timeline.h"

/* Gives the completed instants, by requested time, and with `commits` the bodies of the writes. An instant may be there
 * twice. The caller clears `out` even after a failure. */
parka_status tl_archive_load(const tbl_env *env, const tbl_config *config, bool commits, const tl_timeline *known,
                             arena *a, tl_timeline *out, parka_error *err);

/* The same, with bodies, for the instants that were requested at or after `from`. */
parka_status tl_archive_load_from(const tbl_env *env, const tbl_config *config, const char *from,
                                  const tl_timeline *known, arena *a, tl_timeline *out, parka_error *err);

/* The same for just the instants that were requested at `times`, which are sorted, with the bodies of those that
 * are also in `with_commits`. It opens only the files that may have one. */
parka_status tl_archive_find(const tbl_env *env, const tbl_config *config, text_list times, text_list with_commits,
                             arena *a, tl_timeline *out, parka_error *err);

typedef struct {
    const char *from, *before; /* Of requested times. */
    bool commits;              /* With the bodies of the writes. */
    /* Unless 0, reading goes back from `before`, and may stop once it has so many commits that change rows. That needs
     * `commits`. */
    uint64_t last_writes;
} tl_archive_part;

/* The same for a part of the archive. */
parka_status tl_archive_load_part(const tbl_env *env, const tbl_config *config, tl_archive_part part, arena *a,
                                  tl_timeline *out, parka_error *err);
