#include "health/doctor.h"

#include "commit/locked_table.h"

parka_status doctor_prescribe(checkup *c, finding f, const char *message, const char *fix, parka_error *err) {
    if (!message || !fix) return err_memory(err);
    bool writable = !locked_table_check_writable(c->state, NULL);
    f.message = writable
                    ? message
                    : arena_printf(&c->a, "%s. parka cannot write to this table, so use the engine that does", message);
    f.fix = writable && *fix ? fix : NULL;
    return findings_add(&c->found, &f, err);
}

void checkup_clear(checkup *c) {
    VEC_CLEAR(&c->found.found);
    arena_clear(&c->a);
    tbl_state_release(c->state);
    c->state = NULL;
}

static parka_status examine(void *context, tbl_state *state, parka_error *err) {
    checkup *c = context;
    checkup_clear(c);
    c->state = tbl_state_retain(state);
    if (!(c->location = text_shell_word(&c->a, state->env->store->uri))) return err_memory(err);
    TRY(options_settle(&c->table->options, &state->config, &c->settings, err));
    TRY(view_load_listed(state, NULL, &c->a, &c->view, err));
    TRY(view_live_slices(&c->view, &c->a, &c->live, err));

    /* In the order in which their fixes have to run. */
    TRY(doctor_check_lock(c, err));
    TRY(doctor_check_future(c, err));
    TRY(doctor_check_timeline(c, err));
    TRY(doctor_check_missing(c, err));
    TRY(doctor_check_tombstones(c, err));
    TRY(doctor_check_savepoints(c, err));
    TRY(doctor_check_views(c, err));
    return doctor_check_files(c, err);
}

parka_status doctor_examine(parka_table *table, checkup *out, parka_error *err) {
    *out = (checkup){.table = table, .a.mem = table->env.mem, .found = {&out->a, {.mem = table->env.mem}}};
    return tbl_with_state(table, true, examine, out, err);
}
