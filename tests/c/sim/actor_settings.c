/* The operation that changes the table's settings, its type or its version. No row may change by it. */
#include "sim/world.h"

void actor_alter(actor *a) {
    static const parka_option changes[] = {
        {"hoodie.table.version", "6"},
        {"hoodie.table.version", "6"},
        {"hoodie.table.version", "8"},
        {"hoodie.table.version", "9"},
        {"hoodie.table.type", "cow"},
        {"hoodie.table.type", "mor"},
        {"hoodie.table.type", "mor"},
        {"hoodie.table.cdc.enabled", "true"},
        {"hoodie.table.cdc.enabled", NULL},
        {"hoodie.parquet.compression.codec", "gzip"},
        {"hoodie.parquet.compression.codec", NULL},
    };
    world *w = a->world;
    parka_option chosen[] = {changes[actor_draw(a, COUNT_OF(changes))], changes[actor_draw(a, COUNT_OF(changes))]};
    size_t count = strcmp(chosen[0].key, chosen[1].key) != 0 && !actor_draw(a, 3) ? 2 : 1;
    parka_error err;
    for (size_t i = 0; i < count; i++)
        world_log(a, "sets %s to %s", chosen[i].key, text_or(chosen[i].value, "nothing"));

    actor_maybe_arm(a, 300);
    a->is_altering = true;
    parka_status rc = parka_table_set_properties(a->process.table, chosen, count, NULL, &err);
    a->is_altering = false;

    bool excused = actor_is_excused(a, rc, &err);
    excused |= rc == PARKA_BAD_INPUT && strstr(err.message, "is in the way");
    if (!excused) world_violate(w, "a change of %s failed: %s", chosen[0].key, err.message);
    w->report.events[SIM_ALTERATION] += !rc;
}
