/* The checkpoints that a table holds. */
#include "api/arguments.h"
#include "table/checkpoint/store.h"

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
