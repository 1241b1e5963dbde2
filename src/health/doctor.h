/* The doctor finds what stops a table, slows it down or wastes its space, and gives a command that fixes each. It
 * goes by the same rules as the services, and reads no rows. */
#pragma once

#include "health/finding.h"
#include "table/config/options.h"
#include "table/files/totals.h"

/* One examination of a table. The HTML report is drawn from it too. */
typedef struct {
    parka_table *table;
    tbl_state *state; /* With the archive. */
    tbl_settings settings;
    arena a;
    tbl_view view;
    view_slice *live;     /* The latest slice of each file group, with its compacted log in use. */
    const char *location; /* The table's URI, quoted for a shell. */
    findings found;
} checkup;

/* `out` must not move, and the caller clears it even after a failure. */
parka_status doctor_examine(parka_table *table, checkup *out, parka_error *err);
void checkup_clear(checkup *c);

/* ---- The steps of doctor_examine. A NULL text means that memory ran out. ---- */

parka_status doctor_check_timeline(checkup *c, parka_error *err);
parka_status doctor_check_lock(checkup *c, parka_error *err);
parka_status doctor_check_future(checkup *c, parka_error *err);
parka_status doctor_check_missing(checkup *c, parka_error *err);
parka_status doctor_check_tombstones(checkup *c, parka_error *err);
parka_status doctor_check_savepoints(checkup *c, parka_error *err);
parka_status doctor_check_views(checkup *c, parka_error *err);
parka_status doctor_check_files(checkup *c, parka_error *err);
/* Adds the finding with `message`. It gets the command `fix` too, unless that is "" or parka could not run it on
 * this table. */
parka_status doctor_prescribe(checkup *c, finding f, const char *message, const char *fix, parka_error *err);
