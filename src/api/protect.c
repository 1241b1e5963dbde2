/* parka_table_protect. */
#include "api/arguments.h"
#include "table/nesting.h"

parka_status parka_table_protect(parka_table *table, const char *uri, const parka_open_options *options,
                                 parka_error *err) {
    parka_table *other = NULL;
    API_REQUIRE(table, err);
    parka_status rc = api_new_handle(uri, options, NULL, &other, err);
    if (!rc) rc = tbl_check_nesting(other, err); /* Before the folder's mode is touched. */
    if (!rc) rc = store_keep_private(other->env.store, table->env.store, err);
    tbl_handle_release(other);
    return rc;
}
