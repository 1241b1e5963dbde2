/* The checkpoints that a table holds. */
#include "api/arguments.h"
#include "table/checkpoint/store.h"
#include "util/encoding/json.h"

parka_status parka_table_checkpoint(parka_table *table, const char *name, char **out_text, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(name, err);
    API_REQUIRE(out_text, err);

    arena a = {.mem = table->env.mem};
    buf text = {.mem = a.mem};
    tbl_state *state;
    const char *stored = NULL;
    *out_text = NULL;
    TRY(tbl_state_load(table, false, &state, err));
    parka_status rc = checkpoint_store_find(table, state, name, &a, &stored, err);
    if (!rc && stored) {
        buf_put_text(&text, stored);
        rc = api_text_out(&text, out_text, err);
    }
    tbl_state_release(state);
    arena_clear(&a);
    return rc;
}

typedef struct {
    const char *name;
    buf out;
} history_request;

static parka_status print_history(void *context, tbl_state *state, parka_error *err) {
    history_request *request = context;
    const tl_timeline *timeline = &state->timeline;
    json_t *json = json_object();
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        json_t *text = instant->commit ? checkpoint_store_text_set_by(instant, request->name) : NULL;
        if (text) json = json_with_member(json, instant->completed, text);
    }

    request->out.size = 0;
    return json_print_new(json, &request->out, err);
}

parka_status parka_table_checkpoint_history(parka_table *table, const char *name, bool archived, char **out_json,
                                            parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(name, err);
    API_REQUIRE(out_json, err);
    *out_json = NULL;

    history_request request = {name, {.mem = table->env.mem}};
    parka_status rc = tbl_with_state(table, archived, print_history, &request, err);
    if (!rc) rc = api_text_out(&request.out, out_json, err);
    buf_clear(&request.out);
    return rc;
}
