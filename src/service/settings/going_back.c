/* A restore does not take back a change of the table's type or version. So it must not bring back logs that the table's
 * readers would now miss, nor discard logs that it could not find by their names. */
#include "service/settings/settings.h"

#include "metadata/layout.h"
#include "read/slice/partial_logs.h"

static parka_status refuse(const char *what, const char *remedy, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT,
                   "going back that far meets logs from before the table's %s changed; first change it back, with "
                   "`parka alter TABLE %s`",
                   what, remedy);
}

static parka_status check_log(const tbl_config *config, bool is_named_for_slice, parka_error *err) {
    if (!config->mor) return refuse("type", "set-type mor", err);
    if (is_named_for_slice == tbl_logs_name_slices(config)) return PARKA_OK;
    return refuse("version", is_named_for_slice ? "set-version 6" : "set-version 9", err);
}

static parka_status check_slice(const tbl_config *config, const view_slice *slice, parka_error *err) {
    for (size_t i = 0; i < slice->num_logs; i++) {
        const view_file *log = slice->logs[i];
        /* The first log of a slice that has no base file bears the same instant either way. */
        bool is_either = !log->writer || (!slice->base && !strcmp(log->instant, view_slice_instant(slice)) &&
                                          !view_log_names_slice(log));
        TRY(check_log(config, is_either ? tbl_logs_name_slices(config) : view_log_names_slice(log), err));
    }
    return PARKA_OK;
}

static parka_status check_discarded(const tbl_config *config, const tl_instant *instant, parka_error *err) {
    for (size_t i = 0; instant && instant->commit && i < instant->commit->num_stats; i++) {
        const char *name = text_or(instant->commit->stats[i].name, "");
        file_name_parts parts = file_name_parse(name);
        if (!tbl_logs_name_slices(config) && *file_name_writer(name).text) continue; /* Its token says whose it is. */
        if (parts.kind == FILE_LOG && !span_is(parts.instant, instant->requested)) return check_log(config, true, err);
    }
    return PARKA_OK;
}

static parka_status check_partial_logs(const tbl_state *state, slice_list slices, parka_error *err) {
    bool is_barred = false;
    if (mdt_listed(&state->config) & MDT_BIT(MDT_COLUMN_STATS))
        TRY(partial_logs_bar_statistics(state, slices.at, slices.count, &is_barred, err));
    if (!is_barred) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "going back that far meets partial logs from before the table had column statistics, with which "
                   "Spark would skip their rows; first run `parka index drop TABLE column_stats`");
}

parka_status settings_check_return(const tbl_state *state, slice_list slices, text_list discarded, parka_error *err) {
    for (size_t i = 0; i < slices.count; i++) TRY(check_slice(&state->config, &slices.at[i], err));
    for (size_t i = 0; i < discarded.count; i++)
        TRY(check_discarded(&state->config, tl_find_write(&state->timeline, discarded.at[i]), err));
    return check_partial_logs(state, slices, err);
}
