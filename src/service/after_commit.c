#include "service/after_commit.h"

#include "service/service.h"

parka_status after_commit(parka_table *table, const table_change *change, parka_error *err) {
    if (!change->write_instant) return PARKA_OK;

    parka_service_options options = {
        .progress = change->progress, .progress_data = change->progress_data, .executor = change->executor};
    parka_status rc = service_after_write(table, change->steps, change->write_instant, &options, err);
    if (!rc) return PARKA_OK;

    if (rc == PARKA_CANCELLED)
        err_describe(err, rc, "it was cancelled"); /* Its own message says that nothing was committed. */
    return err_wrap(err, rc, "the commit %s succeeded, but a table service after it did not", change->write_instant);
}
