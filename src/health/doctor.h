/* Finds what stops a table, slows it down or wastes its space, by the rules of the services. Reads no rows. */
#pragma once

#include "health/finding.h"
#include "table/config/options.h"
#include "table/files/totals.h"

/* One look at a table, which the report draws too. */
typedef struct {
    parka_table *table;
    tbl_state *state; /* With the archive. */
    tbl_settings settings;
    arena a;
    tbl_view view;
    view_slice *live;     /* For each group, with its compacted log in use. */
    const char *location; /* The table's, quoted for a shell. */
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
parka_status doctor_check_views(checkup *c, parka_error *err);
parka_status doctor_check_files(checkup *c, parka_error *err);
/* Adds the finding, with `fix` unless that is "" or parka could not run it on this table. */
parka_status doctor_prescribe(checkup *c, finding f, const char *message, const char *fix, parka_error *err);
