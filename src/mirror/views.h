/* The Iceberg and Delta views of a mirror's tables, and their entries in a catalog. A view that cannot be had is no
 * reason to stop a copy, nor to go without the other view. */
#pragma once

#include "mirror/target.h"

/* Gives a table with these columns those of the mirror's views that can show it. A failure is a notice. */
void views_choose(mirror *m, const mirror_target *target, const col_field *schema, target_look *look);
/* Before a commit with new columns: removes the views that would refuse it, and then looks at the table again. */
parka_status views_make_way(mirror *m, mirror_target *target, const col_field *schema, target_look *look,
                            parka_error *err);
