/* Changes a table's stored settings, its type and its version.
 *
 * Every change takes effect in one step: hoodie.properties is replaced, under the lock. All that comes before leaves a
 * valid table of the old form with the same rows, and all that comes after is finished by a later write.
 *
 *    no lock    get ready (ready.h)
 *    lock       to copy-on-write: rename the deltacommits
 *               to another version: drop the metadata table, noting its indexes as wanted
 *               to another layout: copy the timeline (table/timeline/layout.h)
 *               REPLACE THE PROPERTIES
 *               remove the old timeline, and build the metadata table anew
 *    no lock    bring the views and the catalog up to date */
#pragma once

#include "service/run.h"

/* An option with a NULL value is unset. */
parka_status settings_change(parka_table *table, const parka_option *given, size_t count,
                             const parka_property_options *options, parka_error *err);

/* For a restore or a rollback that discards the commits at `discarded`, and goes back to the `slices`. PARKA_BAD_INPUT
 * if logs from before a change of the table's type or version are in the way. */
parka_status settings_check_return(const tbl_state *state, slice_list slices, text_list discarded, parka_error *err);
