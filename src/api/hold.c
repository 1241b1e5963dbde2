/* Holds on a table's history. */
#include "api/arguments.h"
#include "table/as_of.h"
#include "table/holds.h"
#include "table/options.h"
#include "table/shared_settings.h"
#include "util/utf8.h"

static parka_status parse_time(parka_table *table, const tbl_state *state, const char *text, tl_time *out,
                               parka_error *err) {
    bool needs_archive = false;
    TRY(as_of_parse(state, text, true, out, &needs_archive, err));
    if (!needs_archive) return PARKA_OK;

    tbl_state *with_archive;
    TRY(tbl_state_load(table, true, &with_archive, err));
    parka_status rc = as_of_parse(with_archive, text, true, out, &needs_archive, err);
    tbl_state_release(with_archive);
    return rc;
}

parka_status parka_table_hold(parka_table *table, const char *name, const char *timestamp, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(name, err);
    if (!*name || utf8_valid_bytes(span_of_text(name)) != strlen(name))
        return err_set(err, PARKA_BAD_INPUT, "a hold needs a name in UTF-8");
    tbl_state *state;
    tbl_settings settings;
    tl_time time;
    store_claim *lock = NULL;
    parka_status rc;
    TRY(tbl_state_load(table, false, &state, err));
    if (timestamp) TRY_DONE(parse_time(table, state, timestamp, &time, err));
    TRY_DONE(options_settle(&table->options, &state->config, &settings, err));
    TRY_DONE(tbl_lock(&table->env, settings.lock, &lock, err));
    rc = holds_set(&table->env, name, timestamp ? time.text : NULL, err);
    if (!rc) rc = shared_settings_follow_holds(&table->env, err);
done:
    if (lock) lock->release(lock);
    tbl_state_release(state);
    return rc;
}
