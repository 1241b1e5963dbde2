/* Which views and catalog a table has. The choice is stored in its properties, and binds every parka writer. */
#pragma once

#include "publish/publish.h"

typedef struct {
    const char *formats;     /* Separated by commas. NULL keeps the table's. */
    const char *catalog_uri; /* NULL keeps the table's, and "" leaves it. */
    const char *name;        /* NULL keeps the table's. */
} publish_choice;

/* Stores the choice and publishes. If a format refuses the table, the choice stays as it was. */
parka_status publish_choose(parka_table *table, publish_choice choice, const publish_request *request,
                            parka_error *err);
/* Checks the formats that the handle's options name, and puts them in their stored form. */
parka_status publish_check_option(parka_table *table, parka_error *err);
/* Adds the formats that the handle's options name, the first time that it is called on that handle. */
parka_status publish_choose_by_option(parka_table *table, const publish_request *request, parka_error *err);

/* For a table that is ending, under its lock: removes the views and the entries in the catalog. The choice stays, so if
 * the table goes on after all, its next write starts them anew. */
parka_status publish_end(parka_table *table, const tbl_state *state, parka_error *warning, parka_error *err);
/* Removes the views, the entries in the catalog, and the choice. A catalog that is down is a warning. */
parka_status publish_drop(parka_table *table, const publish_request *request, parka_error *err);
