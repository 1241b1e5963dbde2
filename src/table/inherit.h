/* What a new table takes over from an old one: a clone from its source, or a replacement from what it replaces. Each
 * adds to the options that the table will be created from, and what those state already stays. */
#pragma once

#include "column/field.h"
#include "table/config/config.h"

/* The key, ordering, partitioning, type and CDC, and with them the index if it still fits. */
parka_status inherit_layout(const tbl_config *old, properties *options, parka_error *err);
/* The part of the layout that says how keys are found, unless the options choose that themselves. */
parka_status inherit_index(const tbl_config *old, properties *options, parka_error *err);
/* The version, the style of partition paths, and the stored writer's options that choose no index. */
parka_status inherit_settings(const tbl_config *old, properties *options, parka_error *err);

/* Whether `options` describe a table whose rows are identified, merged and placed just as those of `old` are. */
parka_status inherit_is_same_layout(const tbl_config *old, const properties *options, const col_field *old_columns,
                                    const col_field *new_columns, bool *out, parka_error *err);
