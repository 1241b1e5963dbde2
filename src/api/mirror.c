/* The public functions of a mirror. */
#include "api/arguments.h"
#include "mirror/actions.h"
#include "util/encoding/json.h"

#define DEFAULT_COMMIT_EVERY_MS 10000
#define MOST_COMMIT_EVERY_MS (UINT64_C(1) << 50)

static const char *options_fault(const parka_mirror_options *options) {
    if ((unsigned)options->action > PARKA_MIRROR_DROP) return "the mirror's action is unknown";
    if ((options->action == PARKA_MIRROR_RESYNC) != (options->resync && *options->resync))
        return "a resync, and nothing else, takes the tables to copy again";
    if (options->commit_every_ms > MOST_COMMIT_EVERY_MS) return "the time between commits is too long";
    return NULL;
}

/* Only a run changes the stored options, so that the same command line can serve every action. */
static parka_status take_options(const parka_mirror_options *given, parka_mirror_options *out, parka_error *err) {
    TRY(api_read_options(given, out, err));
    const char *fault = options_fault(out);
    if (fault) return err_set(err, PARKA_BAD_INPUT, "%s", fault);

    if (!out->commit_every_ms) out->commit_every_ms = DEFAULT_COMMIT_EVERY_MS;
    if (out->action == PARKA_MIRROR_RUN) return PARKA_OK;
    out->tables = out->exclude = out->publish = out->catalog = NULL;
    out->changelog = false;
    out->once = true;
    return PARKA_OK;
}

static parka_status give_json(mem_pool *mem, const json_t *json, char **out_json, parka_error *err) {
    buf text = {.mem = mem};
    parka_status rc = json_print(json, &text, err);
    if (rc) buf_clear(&text);
    return rc ? rc : api_text_out(&text, out_json, err);
}

parka_status parka_mirror(const char *source, const char *lake, const parka_open_options *open_options,
                          const parka_mirror_options *options, char **out_json, parka_error *err) {
    parka_open_options taken_open;
    parka_mirror_options taken;
    if (out_json) *out_json = NULL;
    API_REQUIRE(source, err);
    API_REQUIRE(lake, err);
    TRY(api_read_options(open_options, &taken_open, err));
    TRY(take_options(options, &taken, err));

    mirror m;
    json_t *report = NULL;
    parka_error error; /* The steps read each other's messages, so they need one whatever the caller gave. */
    parka_status rc = mirror_open(source, lake, &taken_open, &taken, &m, &error);
    if (!rc) rc = mirror_act(&m, &report, &error);
    if (!rc && out_json) rc = give_json(mirror_mem(&m), report, out_json, &error);
    json_decref(report);
    mirror_close(&m);
    return rc ? err_set(err, rc, "%s", error.message) : PARKA_OK;
}

parka_status parka_mirror_snapshot(const char *lake, const parka_open_options *open_options, char **out_json,
                                   parka_error *err) {
    parka_open_options taken;
    parka_table *home;
    mirror_state state;
    API_REQUIRE(lake, err);
    API_REQUIRE(out_json, err);
    TRY(api_read_options(open_options, &taken, err));
    TRY(mirror_open_home(lake, &taken, &home, err));

    parka_status rc = mirror_state_load(&home->env, &state, err);
    if (!rc && !state.snapshot)
        rc = err_set(err, PARKA_NOT_FOUND, "the mirror at %s has yet to finish its first copy", lake);
    if (!rc) rc = give_json(home->env.mem, state.snapshot, out_json, err);
    mirror_state_clear(&state);
    tbl_handle_release(home);
    return rc;
}
