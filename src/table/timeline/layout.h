/* The two layouts of a timeline, and how readers stay right while a table moves from one to the other.
 *
 *    layout 1, version 6      .hoodie/            and .hoodie/archived/
 *    layout 2, from 8 on      .hoodie/timeline/   and .hoodie/timeline/history/
 *
 * A reader looks only at the layout that hoodie.properties names. So a move copies the timeline into the other layout,
 * replaces that file, and then removes the old copy. The replacement is the one step that counts.
 *
 * A reader that had the old properties could then list an old folder that is half empty. So before the move, those
 * folders get a marker, which stays. Whoever finds one in a listing reads the properties again. */
#pragma once

#include "table/config/config.h"

#define LAYOUT_MARKER "parka.moved"
#define PROP_LAYOUT_MOVES "parka.timeline.moves" /* A count, so that a move there and back is noticed too. */

/* A move has a heartbeat whose name has so many digits. Whoever finds it stopped calls tl_layout_tidy. */
#define LAYOUT_HEARTBEAT_DIGITS 21

/* The folder in .hoodie for the archive of layout 1. Version 8 stores the name of its own archive under the same key.
 */
static inline const char *tl_layout_old_archive_name(const properties *props) {
    const char *name = props_get(props, PROP_ARCHIVE_FOLDER);
    return name && strcmp(name, "history") != 0 ? name : "archived";
}

/* PARKA_CONFLICT if the timeline has moved since `config` was read. */
parka_status tl_layout_check(const tbl_env *env, const tbl_config *config, parka_error *err);

/* The caller of these two holds the lock, and read `config` under it. */

/* Puts the markers into the folders of the table's layout. */
parka_status tl_layout_mark(const tbl_env *env, const tbl_config *config, parka_error *err);
/* Removes the timeline in the other layout, and the markers in the table's own. That undoes a move that has not taken
 * effect, and finishes one that has. */
parka_status tl_layout_tidy(const tbl_env *env, const tbl_config *config, parka_error *err);
