/* Finds what keeps a table from being mirrored, and the SQL that would mend it.
 *
 * Once a table is in a publication, PostgreSQL refuses the application's own UPDATE and DELETE unless the table has a
 * replica identity, and the publication has every column of it. So these checks come before any publishing. */
#pragma once

#include "mirror/definition.h"

typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_IN_TABLE, /* The table cannot be published as it is. */
    OBSTACLE_IN_SETUP, /* The role lacks a right, or the options ask for what cannot be done. */
} obstacle_kind;

typedef struct {
    obstacle_kind kind;
    parka_error reason;
} obstacle;

parka_status obstacle_find(mem_pool *mem, const pg_catalog *catalog, const pg_table *table,
                           const table_choices *choices, obstacle *out, parka_error *err);

/* Whether the publication has to list the table's columns, to keep some in the server. */
bool obstacle_needs_column_list(const pg_catalog *catalog, const pg_table *table, const table_choices *choices);
