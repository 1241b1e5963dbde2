/* parka_table_hold. A hold keeps the cleaner from removing the history that a named reader has yet to read. */
#include "api/arguments.h"
#include "table/checkpoint/holds.h"
#include "table/config/options.h"
#include "table/config/shared_settings.h"
#include "table/files/view.h"
#include "table/timeline/time/as_of.h"
#include "util/encoding/json.h"
#include "util/encoding/utf8.h"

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

static parka_status check_snapshot(void *time, tbl_state *state, parka_error *err) {
    arena a = {.mem = state->env->mem};
    tbl_view view;
    parka_status rc = view_load_listed(state, NULL, &a, &view, err);
    for (size_t i = 0; !rc && i < view.count; i++) {
        view_slice slice;
        TRY_DONE(view_slice_at(&view, &view.at[i], (tl_as_of){.time = time, .by_completion = true}, &a, &slice, err));
        rc = view_check_slice(&view, &slice, err);
        if (rc == PARKA_CORRUPT)
            rc = PARKA_OK; /* A file that was lost may be put back, so the rest is worth keeping. */
    }
done:
    arena_clear(&a);
    return rc;
}

/* Fails if the table can no longer be read as of `time`. The caller holds the lock. A hold that only moves forward has
 * protected its new time all along, so in that usual case no file is listed. */
static parka_status check_not_cleaned(parka_table *table, const char *name, tl_time *time, parka_error *err) {
    arena a = {.mem = table->env.mem};
    properties holds;
    parka_status rc = holds_load(&table->env, &a, &holds, err);
    const char *held = rc ? NULL : props_get(&holds, name);
    bool moves_forward = held && strcmp(held, time->text) <= 0;
    arena_clear(&a);
    return rc || moves_forward ? rc : tbl_with_state(table, true, check_snapshot, time->text, err);
}

parka_status parka_table_hold(parka_table *table, const char *name, const char *timestamp, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(name, err);
    if (!*name || utf8_valid_bytes(span_of_text(name)) != strlen(name))
        return err_set(err, PARKA_BAD_INPUT, "a hold needs a name in UTF-8");

    tbl_state *state;
    tbl_settings settings;
    tl_time time;
    store_lease *lock = NULL;
    parka_status rc;

    TRY(tbl_state_load(table, false, &state, err));
    if (timestamp) TRY_DONE(parse_time(table, state, timestamp, &time, err));
    TRY_DONE(options_settle(&table->options, &state->config, &settings, err));
    TRY_DONE(tbl_lock(&table->env, settings.lock, &lock, err));
    if (timestamp) TRY_DONE(check_not_cleaned(table, name, &time, err));
    rc = holds_set(&table->env, name, timestamp ? time.text : NULL, err);
    if (!rc) rc = shared_settings_follow_holds(&table->env, err);
done:
    if (lock) lock->release(lock);
    tbl_state_release(state);
    return rc;
}

parka_status parka_table_holds(parka_table *table, char **out_json, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(out_json, err);
    *out_json = NULL;

    arena a = {.mem = table->env.mem};
    buf text = {.mem = a.mem};
    properties holds;
    parka_status rc = holds_load(&table->env, &a, &holds, err);
    if (!rc) {
        json_t *json = json_object();
        for (size_t i = 0; i < holds.count; i++)
            json = json_with_member(json, holds.at[i].key, json_of_text(holds.at[i].value));
        rc = json_print_new(json, &text, err);
    }
    if (!rc) rc = api_text_out(&text, out_json, err);
    buf_clear(&text);
    arena_clear(&a);
    return rc;
}
