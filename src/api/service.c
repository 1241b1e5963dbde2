/* parka_table_service: checks the options, and runs the table service that they name. */
#include "service/service.h"

#include "api/arguments.h"

parka_status parka_table_service(parka_table *table, const parka_service_options *options, char **out_json,
                                 parka_error *err) {
    parka_service_options taken;
    parka_executor executor;
    API_REQUIRE(table, err);
    if (out_json) *out_json = NULL;
    TRY(api_read_options(options, &taken, err));
    TRY(api_read_executor(&taken.executor, &executor, err));
    options = &taken;

    bool needs_time = options->service == PARKA_ROLLBACK_PENDING;
    bool timed = needs_time || (options->service >= PARKA_SAVEPOINT && options->service <= PARKA_ROLLBACK);
    bool creates = options->service == PARKA_CREATE_INDEX;
    if (creates && (!options->indexes || !options->column))
        return err_set(err, PARKA_BAD_INPUT, "a secondary index needs a name and a column");
    if (needs_time && !options->timestamp)
        return err_set(err, PARKA_BAD_INPUT, "name the pending instant to roll back");
    if ((options->timestamp && !timed) || (options->sort_by && options->service != PARKA_CLUSTER) ||
        (options->column && !creates) ||
        (options->indexes && !creates && options->service != PARKA_BUILD_INDEX &&
         options->service != PARKA_DROP_INDEX) ||
        ((options->retain_commits || options->orphans) && options->service != PARKA_CLEAN) ||
        (options->schedule_only && options->service != PARKA_COMPACT)) {
        return err_set(err, PARKA_BAD_INPUT, "the service was given an option that belongs to another");
    }
    if (options->orphans && options->retain_commits)
        return err_set(err, PARKA_BAD_INPUT, "orphans cannot go with retain_commits");

    buf report = {.mem = table->env.mem};
    parka_status rc = service_call(table, api_service_steps(options->executor), options, &report, err);
    if (!rc && out_json) rc = api_text_out(&report, out_json, err);
    buf_clear(&report);
    return rc;
}
