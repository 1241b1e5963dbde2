/* The operations of a simulation, and the failures that each is allowed. */
#include <stdio.h>

#include "sim/reading.h"
#include "sim/world.h"

static uint64_t draw(actor *a, uint64_t below) { return disk_random(&a->world->disk, below); }

static void maybe_arm(actor *a, uint64_t most_calls) {
    if (!world_chance(a->world, a->world->fault_odds)) return;
    fault_kind fault = (fault_kind)draw(a, FAULT_KINDS);
    unsigned long nth = 1 + draw(a, fault == FAULT_ALLOCATION ? 10 * most_calls : most_calls);
    world_log(a, "fault of kind %d at %lu", fault, nth);
    process_arm(&a->process, fault, nth);
}

/* Ends an operation. Gives whether trouble that the simulation made accounts for its status. */
static bool is_excused(actor *a, parka_status rc, const parka_error *err) {
    parka_status planted = a->process.fault == FAULT_ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO;
    bool fired = process_disarm(&a->process);
    a->world->report.events[SIM_FAULT] += fired;
    world_log(a, "ended: %s", rc ? err->message : "done");
    if (!rc || process_is_dead(&a->process) || (fired && rc == planted)) return true;
    /* A step of the clock can end a heartbeat, or put the timeline in the future. */
    return rc == PARKA_CONFLICT && a->world->clock_odds &&
           (strstr(err->message, "check the clock") || strstr(err->message, "stalled"));
}

static model_write draw_write(actor *a) {
    static const model_verb rare[] = {MODEL_APPEND, MODEL_APPEND, MODEL_OVERWRITE, MODEL_OVERWRITE_CITIES,
                                      MODEL_DELETE, MODEL_DELETE, MODEL_DROP};
    world *w = a->world;
    model_write write = {.verb = draw(a, 3) ? MODEL_UPSERT : rare[draw(a, COUNT_OF(rare))],
                         .count = 1 + draw(a, 4),
                         .below_fare = w->last_fare,
                         .began = w->model.latest};
    int64_t key = (int64_t)draw(a, MODEL_KEYS);
    for (size_t i = 0; i < write.count; i++, key = (key + 1 + (int64_t)draw(a, 3)) % MODEL_KEYS) {
        trip row = {key, 1 + w->last_fare / 8 + (int64_t)draw(a, 4), model_city(key), w->last_fare + 1,
                    write.verb == MODEL_UPSERT && !draw(a, 5)};
        if (row.deleted) w->model.tombstones[key] = MAX(w->model.tombstones[key], row.ts);
        world_log(a, "verb %d: key %d, ts %d, fare %d%s", write.verb, (int)key, (int)row.ts, (int)row.fare,
                  row.deleted ? ", deleted" : "");
        write.rows[i] = row;
        w->last_fare++;
    }
    return write;
}

static parka_status call_write(parka_table *table, const model_write *write, parka_commit *commit, parka_error *err) {
    static const parka_write_mode modes[] = {PARKA_UPSERT, PARKA_APPEND, PARKA_OVERWRITE, PARKA_OVERWRITE_PARTITIONS};
    char filter[64];
    if (write->verb == MODEL_DROP) return parka_table_drop_partitions(table, &write->rows[0].city, 1, commit, err);
    if (write->verb != MODEL_DELETE)
        return trips_write(table, modes[write->verb], write->rows, write->count, commit, err);
    (void)snprintf(filter, sizeof filter, "fare < %d AND id <= %d", (int)write->below_fare, (int)write->rows[0].id);
    return parka_table_delete(table, filter, NULL, commit, err);
}

void actor_write(actor *a) {
    world *w = a->world;
    model_write write = draw_write(a);
    parka_commit commit = {0};
    parka_error err = {0};
    a->write = &write;
    a->landed = 0;
    maybe_arm(a, 150);
    parka_status rc = call_write(a->process.table, &write, &commit, &err);
    a->write = NULL;
    bool excused = is_excused(a, rc ? rc : (parka_status)commit.service_status, &err);
    if (rc == PARKA_BAD_INPUT) excused |= model_may_refuse(&w->model, &write);
    if (rc == PARKA_CONFLICT) excused |= strstr(err.message, "pending clustering") != NULL;
    if (!excused) world_violate(w, "a write%s failed: %s", rc ? "" : "'s service", err.message);
    if (!rc && (!a->landed || strcmp(commit.completion_time, w->model.versions[a->landed].completed) != 0))
        world_violate(w, "the commit %s was acknowledged, but never landed", commit.requested_time);
    if (rc && a->landed && !process_is_dead(&a->process) && !strstr(err.message, "may have been published"))
        world_violate(w, "a write landed, but reported: %s", err.message);
}

static size_t draw_version(actor *a, size_t latest) { return latest - draw(a, draw(a, 3) ? MIN(latest, 3) : latest); }

/* Whether travel to the version's requested time has to find its files. */
static bool is_kept(const world *w, size_t version) {
    return model_clocks_agree(&w->model, version) &&
           (version == w->saved || model_retains(&w->model, version, w->retained_commits));
}

static parka_status serve_version(actor *a, parka_service service, size_t version, parka_error *err) {
    const char *time = a->world->model.versions[version].requested;
    world_log(a, "service %d of version %zu", service, version);
    return parka_table_service(
        a->process.table, &(parka_service_options){.version = 1, .service = service, .timestamp = time}, NULL, err);
}

static void save(actor *a) {
    world *w = a->world;
    size_t version = draw_version(a, w->model.latest);
    parka_error err;
    maybe_arm(a, 60);
    parka_status rc = serve_version(a, PARKA_SAVEPOINT, version, &err);
    bool excused = is_excused(a, rc, &err) || (rc == PARKA_HISTORY_CLEANED && !is_kept(w, version)) ||
                   (rc == PARKA_CONFLICT && strstr(err.message, "has to finish first"));
    if (!excused) world_violate(w, "a savepoint failed: %s", err.message);
    if (!rc) w->saved = version;
    w->report.events[SIM_SAVEPOINT] += !rc;
}

void actor_restore(actor *a) {
    world *w = a->world;
    if (!w->model.latest) return;
    size_t version = w->saved ? w->saved : draw_version(a, w->model.latest);
    if (!model_clocks_agree(&w->model, version)) return;
    parka_error err;
    process_hooks hooks = a->process.hooks;
    a->process.hooks.created = NULL; /* It may bring an archived commit back, which is no new one. */
    parka_status rc = serve_version(a, PARKA_RESTORE, version, &err);
    a->process.hooks = hooks;
    if (rc && (rc != PARKA_HISTORY_CLEANED || is_kept(w, version)))
        world_violate(w, "a restore failed: %s", err.message);
    if (!rc) w->model.latest = version;
    w->report.events[SIM_RESTORE] += !rc;
}

void actor_serve(actor *a) {
    static const parka_service services[] = {PARKA_MAINTAIN, PARKA_COMPACT, PARKA_COMPACT, PARKA_COMPACT_LOGS,
                                             PARKA_CLUSTER,  PARKA_CLEAN,   PARKA_CLEAN,   PARKA_ARCHIVE,
                                             PARKA_ARCHIVE,  PARKA_ROLLBACK};
    world *w = a->world;
    parka_service_options options = {.version = 1, .service = services[draw(a, COUNT_OF(services))]};
    parka_error err;
    if (w->model.latest && !draw(a, 16)) {
        save(a);
        return;
    }
    if (!w->mor && (options.service == PARKA_COMPACT || options.service == PARKA_COMPACT_LOGS))
        options.service = PARKA_CLEAN;
    if (w->options.old_table && options.service == PARKA_ARCHIVE) options.service = PARKA_MAINTAIN;
    options.schedule_only = options.service == PARKA_COMPACT && !draw(a, 3);
    if (options.service == PARKA_CLUSTER && !draw(a, 2)) options.sort_by = "fare";
    world_log(a, "service %d", options.service);
    maybe_arm(a, 100);
    parka_status rc = parka_table_service(a->process.table, &options, NULL, &err);
    bool waits = w->options.old_table && rc == PARKA_CONFLICT && strstr(err.message, "before a compaction is planned");
    if (!is_excused(a, rc, &err) && !waits) world_violate(w, "service %d failed: %s", options.service, err.message);
}

void actor_read(actor *a) {
    world *w = a->world;
    const model *m = &w->model;
    reading query = {m->latest ? (reading_kind)draw(a, READ_KINDS) : READ_LATEST, m->latest, m->latest};
    if (w->options.old_table && query.kind != READ_LATEST) query.kind = READ_AS_REQUESTED;
    if (query.kind != READ_LATEST) query.from = query.to = draw_version(a, m->latest);
    if (query.kind == READ_AS_REQUESTED && w->saved) query.from = query.to = w->saved;
    if (query.kind >= READ_INCREMENTAL) query.to += draw(a, m->latest - query.from + 1);
    parka_error err;
    bool wrong;
    world_log(a, "query of kind %d from version %zu to %zu", query.kind, query.from, query.to);
    maybe_arm(a, 40);
    parka_status rc = reading_judge(a->process.table, m, query, &wrong, &err);
    bool excused = is_excused(a, rc, &err);
    bool retained =
        query.kind == READ_AS_REQUESTED ? is_kept(w, query.from) : model_retains(m, query.from, w->retained_commits);
    if (rc == PARKA_HISTORY_CLEANED) excused |= !retained;
    w->report.events[SIM_READ] += !rc;
    w->report.events[SIM_CLEANED_READ] += rc == PARKA_HISTORY_CLEANED;
    if (wrong || !excused) {
        world_violate(w, "a query of kind %d from version %zu to %zu of %zu failed: %s", query.kind, query.from,
                      query.to, m->latest, wrong ? "the rows are wrong" : err.message);
    }
}
