/* The public change of a table's stored settings. */
#include "service/settings/settings.h"

#include "api/arguments.h"

parka_status parka_table_set_properties(parka_table *table, const parka_option *changes, size_t num_changes,
                                        const parka_property_options *options, parka_error *err) {
    parka_property_options taken;
    API_REQUIRE(table, err);
    if (!changes || !num_changes) return err_set(err, PARKA_BAD_INPUT, "no property was named");
    TRY(api_read_options(options, &taken, err));
    return settings_change(table, changes, num_changes, &taken, err);
}
