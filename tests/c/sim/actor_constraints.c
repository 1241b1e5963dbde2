/* A constraint that forbids one fare. A fare names its write, and the one that is chosen was drawn a moment ago or is
 * about to be, so the constraint races with that write. */
#include <stdio.h>

#include "sim/world.h"

#define STORED_START "parka.constraint.one=fare <> "

void actor_constrain(actor *a) {
    world *w = a->world;
    char condition[48];
    parka_error err;
    (void)snprintf(condition, sizeof condition, "fare <> %d",
                   (int)MAX(1, w->last_fare + 2 - (int64_t)actor_draw(a, 6)));
    world_log(a, "constraint %s", w->forbidden_fare ? "dropped" : condition);

    actor_maybe_arm(a, 60);
    parka_status rc = w->forbidden_fare ? parka_table_drop_constraint(a->process.table, "one", true, &err)
                                        : parka_table_add_constraint(a->process.table, "one", condition, NULL, &err);
    bool was_overtaken = rc == PARKA_BAD_INPUT && strstr(err.message, "already has");
    if (!actor_is_excused(a, rc, &err) && !was_overtaken) world_violate(w, "a constraint failed: %s", err.message);
}

void world_follow_constraint(world *w, span properties_text) {
    const char *found = memmem(properties_text.at, properties_text.size, STORED_START, strlen(STORED_START));
    int64_t fare = found ? strtoll(found + strlen(STORED_START), NULL, 10) : 0;
    w->report.events[SIM_CONSTRAINT] += fare && fare != w->forbidden_fare;
    w->forbidden_fare = fare;
    world_check_constraint(w);
}

void world_check_constraint(world *w) {
    const model_rows *rows = &w->model.versions[w->model.latest].rows;
    for (size_t key = 0; w->forbidden_fare && key < MODEL_KEYS; key++) {
        if (rows->at[key].fare == w->forbidden_fare) world_violate(w, "the key %zu has the forbidden fare", key);
    }
}
