/* Changes of the columns. The fare goes back and forth between two names, and a new column takes the one that it left.
 * So a reader that went by names would find nulls for fares, and fares in the new column. */
#include "sim/world.h"

static size_t draw_changes(actor *a, parka_column_change changes[3]) {
    const char *name = trips_fare_name(a->world->observer.table), *other = strcmp(name, "fare") ? "fare" : "price";
    switch (actor_draw(a, 6)) {
    case 0: changes[0] = (parka_column_change){PARKA_COLUMN_SET_COMMENT, "city", .comment = name}; return 1;
    case 1: changes[0] = (parka_column_change){PARKA_COLUMN_SET_TYPE, name, .type = "int64"}; return 1;
    default:
        changes[0] = (parka_column_change){PARKA_COLUMN_DROP, other, .if_exists = true};
        changes[1] = (parka_column_change){PARKA_COLUMN_RENAME, name, .new_name = other};
        changes[2] = (parka_column_change){PARKA_COLUMN_ADD, name, .type = "int64"};
        return 3;
    }
}

static bool may_be_refused(const world *w, parka_status rc, const parka_error *err) {
    if (rc == PARKA_CONFLICT) return strstr(err->message, "is pending");
    return w->options.old_table && rc == PARKA_UNSUPPORTED && strstr(err->message, "cannot replace the statistics");
}

void actor_change_columns(actor *a) {
    world *w = a->world;
    parka_column_change changes[3];
    parka_commit commit;
    parka_error err = {0};
    if (w->altering || w->restoring) return;

    size_t count = draw_changes(a, changes);
    world_log(a, "%zu changes of %s", count, changes[0].column);
    w->altering = true;
    a->landed = 0;
    actor_maybe_arm(a, 80);
    parka_status rc = parka_table_alter_columns(a->process.table, changes, count, NULL, &commit, &err);
    w->altering = false;

    if (!actor_is_excused(a, rc ? rc : (parka_status)commit.service_status, &err) && !may_be_refused(w, rc, &err))
        world_violate(w, "a change of columns failed: %s", err.message);
    if (!rc && !a->landed) world_violate(w, "the change %s was acknowledged, but never landed", commit.requested_time);
    if (rc && a->landed && !process_is_dead(&a->process) && rc != PARKA_COMMIT_UNKNOWN)
        world_violate(w, "a change of columns landed, but reported: %s", err.message);
}
