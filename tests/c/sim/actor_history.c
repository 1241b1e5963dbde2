/* The operations that keep history or go back in it. world.c moves the model on when their files appear. */
#include "sim/reading.h"
#include "sim/world.h"

static parka_status serve_version(actor *a, parka_service service, size_t version, parka_error *err) {
    commit_text commit = reading_name_commit(&a->world->model.versions[version]);
    parka_service_options options = {.version = 1, .service = service, .timestamp = commit.text};
    world_log(a, "service %d of version %zu", service, version);
    actor_maybe_arm(a, 80);
    return parka_table_service(a->process.table, &options, NULL, err);
}

/* What a savepoint and a restore may both be refused for. */
static bool may_refuse(const model_version *version, bool had_expired, parka_status rc, const parka_error *err) {
    if (rc == PARKA_HISTORY_CLEANED) return version->discarded || had_expired || (version->expired && !version->saved);
    return rc == PARKA_CONFLICT && strstr(err->message, "has to finish first");
}

static void toggle_savepoint(actor *a, size_t number) {
    world *w = a->world;
    model_version *version = &w->model.versions[number];
    bool drops = version->saved, had_expired = version->expired;
    parka_error err;
    if (w->saving) return;

    w->saving = true;
    version->saved = false;
    parka_status rc = serve_version(a, drops ? PARKA_DROP_SAVEPOINT : PARKA_SAVEPOINT, number, &err);
    w->saving = false;

    if (!actor_is_excused(a, rc, &err) && (drops || !may_refuse(version, had_expired, rc, &err)))
        world_violate(w, "a savepoint failed: %s", err.message);
    version->saved = !drops && !rc;
    w->report.events[SIM_SAVEPOINT] += version->saved;
}

static void move_hold(actor *a, size_t version) {
    world *w = a->world;
    commit_text commit = reading_name_commit(&w->model.versions[version]);
    parka_error err;
    world_log(a, "hold of version %zu", version);
    a->target = version;
    actor_maybe_arm(a, 20);
    parka_status rc = parka_table_hold(a->process.table, "reader", version ? commit.text : NULL, &err);
    a->target = 0;

    bool is_gone =
        rc == PARKA_HISTORY_CLEANED && (w->model.versions[version].discarded || w->model.versions[version].expired);
    if (!actor_is_excused(a, rc, &err) && !is_gone) world_violate(w, "a hold failed: %s", err.message);
}

/* Where commits overlapped, the two orders of history differ on what a restore discards. */
static size_t draw_target(actor *a) {
    const model *m = &a->world->model;
    for (size_t version = actor_draw(a, 4) ? m->latest : 0; version > 0; version--) {
        bool is_whole = !m->versions[version].expired || m->versions[version].saved;
        if (model_is_live(m, version) && is_whole && !model_clocks_agree(m, version)) return version;
    }
    return actor_draw_version(a, 1);
}

void actor_restore(actor *a) {
    world *w = a->world;
    size_t number = draw_target(a);
    if (!number || w->altering) return;
    const model_version *version = &w->model.versions[number];
    bool had_expired = version->expired && !version->saved;
    size_t began = w->model.latest;
    parka_error err;

    a->target = number;
    w->restoring++;
    parka_status rc = serve_version(a, PARKA_RESTORE, number, &err);
    w->restoring--;
    bool took_effect = !a->target;
    a->target = 0;

    bool excused = actor_is_excused(a, rc, &err) || may_refuse(version, had_expired, rc, &err);
    excused |= rc == PARKA_CONFLICT && strstr(err.message, "is still running");
    excused |= rc == PARKA_BAD_INPUT && strstr(err.message, "has a savepoint");
    excused |= w->options.alters && rc == PARKA_BAD_INPUT && strstr(err.message, "first change it back");
    excused |= w->options.partial_upserts && rc == PARKA_BAD_INPUT && strstr(err.message, "meets partial logs");
    if (!excused) world_violate(w, "a restore failed: %s", err.message);
    for (size_t later = number + 1; !rc && !took_effect && later <= began; later++) {
        if (model_is_live(&w->model, later) && !w->model.versions[later].is_service)
            world_violate(w, "a restore to version %zu left version %zu", number, later);
    }
}

void actor_keep_history(actor *a) {
    size_t version = draw_target(a);
    if (!version) return;
    switch (actor_draw(a, 4)) {
    case 0: toggle_savepoint(a, version); break;
    case 1: move_hold(a, actor_draw(a, 4) ? version : 0); break;
    default: actor_restore(a);
    }
}
