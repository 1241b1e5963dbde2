/* Creates a table, and removes it again if its first write failed. */
#pragma once

#include "table/schema/schema.h"

/* Adds what `layout` states to the handle's options. */
parka_status tbl_add_layout(parka_table *table, const parka_layout *layout, parka_error *err);

/* Writes hoodie.properties from the handle's options and `columns`. PARKA_EXISTS if a table is there. */
parka_status tbl_create(parka_table *table, const col_field *columns, parka_error *err);

/* Removes the table if it has no instant, so never one that another writer has begun to use. */
void tbl_remove_if_unused(parka_table *table, bool remove_root);
