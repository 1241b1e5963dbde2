/* The public erasure. */
#include "service/erase/erase.h"

#include "api/arguments.h"

parka_status parka_table_erase(parka_table *table, const char *filter, const parka_erase_options *options,
                               char **out_json, parka_error *err) {
    parka_erase_options taken;
    if (out_json) *out_json = NULL;
    API_REQUIRE(table, err);
    API_REQUIRE(filter, err);
    TRY(api_read_options(options, &taken, err));

    buf report = {.mem = table->env.mem};
    parka_status rc = erase_rows(table, filter, &taken, &report, err);
    if (!rc && out_json) rc = api_text_out(&report, out_json, err);
    buf_clear(&report);
    return rc;
}
