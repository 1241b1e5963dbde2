#include "service/after_commit.h"

#include "publish/choice.h"
#include "service/service.h"

static parka_status run_due_services(parka_table *table, const table_change *change, tl_time *out_horizon,
                                     parka_error *err) {
    parka_service_options options = {
        .progress = change->progress, .progress_data = change->progress_data, .executor = change->executor};
    parka_status rc = service_after_write(table, change->steps, change->write_instant, &options, out_horizon, err);
    if (!rc) return PARKA_OK;

    if (rc == PARKA_CANCELLED)
        err_describe(err, rc, "it was cancelled"); /* Its own message says that nothing was committed. */
    return err_wrap(err, rc, "the commit %s succeeded, but a table service after it did not", change->write_instant);
}

static parka_status update_views(parka_table *table, const table_change *change, const tl_time *horizon,
                                 parka_error *err) {
    parka_error warning = {0};
    publish_request request = {.lock = {.progress = change->progress, .progress_data = change->progress_data},
                               .horizon = *horizon->text ? horizon->text : NULL,
                               .forgets_history = change->is_erasure,
                               .is_thorough = change->is_repair,
                               .warning = change->write_instant || change->on_notice ? &warning : NULL};
    parka_status rc = change->write_instant ? publish_choose_by_option(table, &request, err) : PARKA_OK;
    if (!rc) rc = publish_catch_up(table, &request, err);

    if (rc && !change->write_instant) return err_wrap(err, rc, "the table's views could not be brought up to date");
    if (rc)
        return err_wrap(err, rc, "the commit %s succeeded, but its views are behind; see `parka doctor`",
                        change->write_instant);
    if (!warning.code) return PARKA_OK;
    if (change->write_instant)
        return err_set(err, warning.code, "the commit %s succeeded, but %s", change->write_instant, warning.message);
    change->on_notice(change->notice_data, warning.message);
    return PARKA_OK;
}

parka_status after_commit(parka_table *table, const table_change *change, parka_error *err) {
    tl_time horizon = change->horizon;
    parka_status rc = change->write_instant ? run_due_services(table, change, &horizon, err) : PARKA_OK;

    /* The views follow even if a service failed, whose message then comes first. */
    parka_status views_rc = update_views(table, change, &horizon, rc ? NULL : err);
    return rc ? rc : views_rc;
}
