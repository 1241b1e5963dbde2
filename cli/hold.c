/* parka hold. */
#include <stdlib.h>

#include "report.h"

/* Ending a hold that is not there is no error to the library, but here it is most likely a slip of the name. */
static parka_status drop_hold(parka_table *table, const char *name, parka_error *err) {
    char *text;
    parka_status rc = parka_table_describe(table, &text, err);
    if (rc) return rc;
    json_t *description = parse_report(text);
    bool held = json_object_get(json_object_get(description, "holds"), name);
    json_decref(description);
    if (held) return parka_table_hold(table, name, NULL, err);
    snprintf(err->message, sizeof err->message, "the table has no hold named '%s'; `parka describe` lists them", name);
    return PARKA_NOT_FOUND;
}

int run_hold(const invocation *call) {
    bool drop = call->values[FLAG_DROP];
    if (!call->num_operands || call->num_operands > (drop ? 1 : 2))
        return wrong_call(call->command, "hold takes a table, a name, and then a time or --drop");
    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;
    figure room;
    parka_error err;
    const char *name = call->operands[0];
    const char *time = absolute_time(call->num_operands > 1 ? call->operands[1] : "now", &room);
    parka_status rc = drop ? drop_hold(table, name, &err) : parka_table_hold(table, name, time, &err);
    parka_table_free(table);
    if (rc) return failure(err.message);
    if (drop) fprintf(stderr, "Dropped the hold %s\n", name);
    else fprintf(stderr, "Holding the history from %s for %s\n", time, name);
    return EXIT_SUCCESS;
}
