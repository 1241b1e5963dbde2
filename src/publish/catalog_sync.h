/* Where the core meets a table's catalog. All of it runs outside the table's lock. */
#pragma once

#include "publish/head.h"

/* PARKA_BAD_INPUT for a URI or a name that no catalog could take with these formats, or for a name that the catalog
 * has given to another table. A catalog that does not answer is no reason to refuse. */
parka_status pub_catalog_check(parka_table *table, const tbl_state *state, const char *uri, const char *name,
                               pub_formats formats, arena *a, parka_error *err);
/* Brings the catalog that `state` names up to `head`, if it is behind or the user `has_asked`. It may set `*warning`
 * to a sentence in `a`. */
parka_status pub_catalog_follow(parka_table *table, const tbl_state *state, pub_head *head, bool has_asked, arena *a,
                                const char **warning, parka_error *err);
/* Removes the table's entries from the catalog that `state` names. */
parka_status pub_catalog_leave(parka_table *table, const tbl_state *state, arena *a, parka_error *err);
