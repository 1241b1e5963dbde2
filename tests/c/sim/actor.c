/* The operations of a simulation, and the failures that each is allowed. */
#include <stdio.h>

#include "sim/reading.h"
#include "sim/world.h"

void actor_maybe_arm(actor *a, uint64_t most_calls) {
    if (!world_chance(a->world, a->world->fault_odds)) return;
    fault_kind fault = (fault_kind)actor_draw(a, FAULT_KINDS);
    unsigned long nth = 1 + actor_draw(a, fault == FAULT_ALLOCATION ? 10 * most_calls : most_calls);
    world_log(a, "fault of kind %d at %lu", fault, nth);
    process_arm(&a->process, fault, nth);
}

bool actor_is_excused(actor *a, parka_status rc, const parka_error *err) {
    parka_status planted = a->process.fault == FAULT_ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO;
    if (rc == PARKA_COMMIT_UNKNOWN) rc = PARKA_IO;
    bool fired = process_disarm(&a->process);
    a->world->report.events[SIM_FAULT] += fired;
    world_log(a, "ended: %s", rc ? err->message : "done");
    bool was_evicted = a->process.evicted; /* The table then changed under it, which may end it in any way. */
    a->process.evicted = false;
    bool breaks_constraint = rc == PARKA_BAD_INPUT && strstr(err->message, "breaks the constraint");
    a->world->report.events[SIM_REFUSED_ROW] += breaks_constraint;
    if (breaks_constraint && a->world->options.constrains) return true;
    if (!rc || was_evicted || process_is_dead(&a->process) || (fired && rc == planted)) return true;
    if (rc != PARKA_CONFLICT) return false;
    /* Rows that were named for columns which a restore has just undone must not be stored under the older ones. */
    if (a->world->options.changes_columns && strstr(err->message, "schema history was replaced")) return true;

    /* A step of the clock can end a heartbeat, or put the timeline in the future. */
    if (a->world->clock_odds && (strstr(err->message, "check the clock") || strstr(err->message, "stalled")))
        return true;
    /* Under leases, a process that is dead or paused holds the others up until its time has run out. */
    static const char *const delays[] = {"stalled",
                                         "has been held",
                                         "rolled back the instant",
                                         "a restore is pending",
                                         "another process is running",
                                         "another process took"};
    for (size_t i = 0; a->world->disk.has_leases && i < COUNT_OF(delays); i++) {
        if (strstr(err->message, delays[i])) return true;
    }
    return false;
}

static model_write draw_write(actor *a) {
    static const model_verb rare[] = {MODEL_APPEND, MODEL_APPEND, MODEL_OVERWRITE, MODEL_OVERWRITE_CITIES,
                                      MODEL_DELETE, MODEL_DELETE, MODEL_DROP};
    world *w = a->world;
    if (w->widest + 1 < TRIPS_SHAPES && world_chance(w, w->schema_odds)) w->widest++;
    model_write write = {.verb =
                             w->piles_up_logs || actor_draw(a, 3) ? MODEL_UPSERT : rare[actor_draw(a, COUNT_OF(rare))],
                         .shape = actor_draw(a, 4) ? w->widest : TRIPS_NARROW,
                         .count = 1 + actor_draw(a, 4),
                         .below_fare = w->last_fare,
                         .began = w->model.latest};
    if (w->replaces_often && !actor_draw(a, 3)) write.verb = MODEL_OVERWRITE_CITIES;
    if (w->options.non_blocking && write.verb != MODEL_APPEND && write.verb != MODEL_DELETE) write.verb = MODEL_UPSERT;
    write.is_partial = w->options.partial_upserts && write.verb == MODEL_UPSERT && !actor_draw(a, 2);
    if (write.is_partial) write.shape = MIN(write.shape, TRIPS_PLAIN);

    if (w->options.changes_columns && write.verb == MODEL_DELETE)
        write.verb = MODEL_UPSERT; /* Its filter names the fare. */
    int64_t key = (int64_t)actor_draw(a, MODEL_KEYS);
    for (size_t i = 0; i < write.count; i++, key = (key + 1 + (int64_t)actor_draw(a, 3)) % MODEL_KEYS) {
        trip row = {key, 1 + w->last_fare / 8 + (int64_t)actor_draw(a, 4),
                    model_city(key + (int64_t)world_chance(w, w->move_odds)), w->last_fare + 1,
                    write.verb == MODEL_UPSERT && !actor_draw(a, 5)};
        world_log(a, "verb %d: key %d, ts %d, %s, fare %d%s", write.verb, (int)key, (int)row.ts, row.city,
                  (int)row.fare, row.deleted ? ", deleted" : "");
        write.rows[i] = row;
        w->last_fare++;
    }
    return write;
}

static parka_status call_write(parka_table *table, const model_write *write, parka_commit *commit, parka_error *err) {
    static const parka_write_mode modes[] = {PARKA_UPSERT, PARKA_APPEND, PARKA_OVERWRITE, PARKA_OVERWRITE_PARTITIONS};
    char filter[64];
    if (write->verb == MODEL_DROP) return parka_table_drop_partitions(table, &write->rows[0].city, 1, commit, err);
    if (write->is_partial) return trips_upsert_partially(table, write->shape, write->rows, write->count, commit, err);
    if (write->verb != MODEL_DELETE)
        return trips_write_shaped(table, modes[write->verb], write->shape, write->rows, write->count, commit, err);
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
    actor_maybe_arm(a, 150);
    parka_status rc = call_write(a->process.table, &write, &commit, &err);
    a->write = NULL;
    bool excused = actor_is_excused(a, rc ? rc : (parka_status)commit.service_status, &err);
    if (rc == PARKA_BAD_INPUT) excused |= model_may_refuse(&w->model, &write);
    if (rc == PARKA_CONFLICT) excused |= strstr(err.message, "pending clustering") != NULL;
    if (rc == PARKA_CONFLICT && w->options.changes_columns) excused |= strstr(err.message, "during the write") != NULL;
    if (!excused) world_violate(w, "a write%s failed: %s", rc ? "" : "'s service", err.message);
    if (!rc && (!a->landed || strcmp(commit.completion_time, w->model.versions[a->landed].completed) != 0))
        world_violate(w, "the commit %s was acknowledged, but never landed", commit.requested_time);
    if (rc && a->landed && !process_is_dead(&a->process) && rc != PARKA_COMMIT_UNKNOWN)
        world_violate(w, "a write landed, but reported: %s", err.message);
}

size_t actor_draw_version(actor *a, size_t first) {
    const model *m = &a->world->model;
    size_t live[MODEL_MOST_VERSIONS], count = 0;
    for (size_t version = m->latest; version >= MAX(first, 1); version--) {
        if (model_is_live(m, version)) live[count++] = version;
    }
    return count ? live[actor_draw(a, actor_draw(a, 3) ? MIN(count, 3) : count)] : 0;
}

static void change_secondary_index(actor *a) {
    static const char *const excuses[] = {"has to finish", "already has the index", "has no index"};
    parka_service_options options = PARKA_SERVICE_OPTIONS_INIT;
    parka_error err;
    options.service = actor_draw(a, 5) ? PARKA_CREATE_INDEX : PARKA_DROP_INDEX;
    options.indexes = "by_fare";
    options.column = options.service == PARKA_CREATE_INDEX ? "fare" : NULL;
    world_log(a, "service %d", options.service);
    actor_maybe_arm(a, 100);

    parka_status rc = parka_table_service(a->process.table, &options, NULL, &err);
    bool excused = actor_is_excused(a, rc, &err);
    for (size_t i = 0; !excused && i < COUNT_OF(excuses); i++) excused = strstr(err.message, excuses[i]);
    if (!excused) world_violate(a->world, "service %d failed: %s", options.service, err.message);
}

void actor_serve(actor *a) {
    static const parka_service services[] = {PARKA_MAINTAIN,     PARKA_COMPACT, PARKA_COMPACT, PARKA_COMPACT_LOGS,
                                             PARKA_COMPACT_LOGS, PARKA_CLUSTER, PARKA_CLEAN,   PARKA_CLEAN,
                                             PARKA_ARCHIVE,      PARKA_ARCHIVE, PARKA_ROLLBACK};
    world *w = a->world;
    parka_service_options options = {.version = 1, .service = services[actor_draw(a, COUNT_OF(services))]};
    parka_error err;
    if (w->options.metadata && !actor_draw(a, 8)) options.service = PARKA_BUILD_INDEX;
    if (w->options.secondary && !actor_draw(a, 4)) {
        change_secondary_index(a);
        return;
    }
    if (w->piles_up_logs) options.service = actor_draw(a, 3) ? PARKA_COMPACT_LOGS : PARKA_ARCHIVE;
    if (!w->mor && !w->options.alters && (options.service == PARKA_COMPACT || options.service == PARKA_COMPACT_LOGS))
        options.service = PARKA_CLEAN;
    if (w->options.non_blocking && options.service == PARKA_CLUSTER) options.service = PARKA_COMPACT;
    options.schedule_only = options.service == PARKA_COMPACT && !actor_draw(a, 3);
    if (options.service == PARKA_CLUSTER && !actor_draw(a, 2)) options.sort_by = "fare";
    world_log(a, "service %d", options.service);
    actor_maybe_arm(a, 100);
    parka_status rc = parka_table_service(a->process.table, &options, NULL, &err);
    bool may_be_old = w->options.old_table || w->options.alters;
    bool waits = may_be_old && rc == PARKA_CONFLICT && strstr(err.message, "before a compaction is planned");
    waits |= options.service == PARKA_BUILD_INDEX && rc == PARKA_CONFLICT && strstr(err.message, "has to finish");
    waits |= options.service == PARKA_BUILD_INDEX && rc == PARKA_UNSUPPORTED && strstr(err.message, "partial logs");
    if (!actor_is_excused(a, rc, &err) && !waits)
        world_violate(w, "service %d failed: %s", options.service, err.message);
}

static size_t find_version(actor *a, bool (*is_wanted)(const model_version *)) {
    const model *m = &a->world->model;
    size_t start = m->latest ? actor_draw(a, m->latest) : 0;
    for (size_t i = 0; i < m->latest; i++) {
        size_t version = 1 + (start + i) % m->latest;
        if (is_wanted(&m->versions[version])) return version;
    }
    return 0;
}

static bool is_saved(const model_version *version) { return version->saved; }
static bool is_discarded_write(const model_version *version) {
    return version->discarded && !version->is_restore && !version->is_service;
}

static reading draw_query(actor *a) {
    const model *m = &a->world->model;
    /* In version 6 a range ends before the first pending write. There is none once the race is over. */
    bool may_be_cut = a->world->options.alters ? a->world->baton.count : a->world->options.old_table;
    reading_kind kind = (reading_kind)actor_draw(a, may_be_cut ? READ_INCREMENTAL : READ_KINDS);
    size_t from = actor_draw_version(a, 1);
    if (kind == READ_LATEST || !from) return (reading){READ_LATEST, m->latest, .to = m->latest};

    /* History that the policy alone would not keep is the most likely to be lost. */
    size_t saved = find_version(a, is_saved);
    if (saved && kind < READ_INCREMENTAL && !actor_draw(a, 2)) from = saved;
    else if (m->held && !actor_draw(a, 2)) from = m->held;
    return (reading){kind, from, .to = kind < READ_INCREMENTAL ? from : actor_draw_version(a, from)};
}

static void read_discarded_commit(actor *a, size_t version) {
    commit_text commit = reading_name_commit(&a->world->model.versions[version]);
    snapshot found;
    parka_error err;
    world_log(a, "query of the discarded version %zu", version);
    parka_status rc =
        reading_snapshot(a->process.table, &(parka_scan_options){.version = 1, .end = commit.text}, &found, &err);
    if (!rc || !(actor_is_excused(a, rc, &err) || rc == PARKA_HISTORY_CLEANED))
        world_violate(a->world, "the discarded version %zu gave %s", version, rc ? err.message : "rows");
}

static bool was_restored_since(const model *m, size_t version) {
    for (size_t i = version + 1; i <= m->latest; i++) {
        if (m->versions[i].is_restore) return true;
    }
    return false;
}

/* Whether a cleaner or a restore may have taken files that the query needs. */
static bool may_lack_files(const model *m, reading query, size_t began) {
    const model_version *from = &m->versions[query.from];
    if (query.kind == READ_LATEST) {
        size_t commit = began;
        while (commit && !model_is_live(m, commit)) commit--;
        return was_restored_since(m, began) || m->versions[commit].expired;
    }
    if (m->versions[query.to].discarded) return true;
    if (query.kind == READ_AS_REQUESTED && !model_clocks_agree(m, query.from)) return true;
    return from->expired && !(from->saved && query.kind < READ_INCREMENTAL);
}

void actor_read(actor *a) {
    world *w = a->world;
    const model *m = &w->model;
    size_t discarded = !actor_draw(a, 8) ? find_version(a, is_discarded_write) : 0;
    if (discarded) {
        read_discarded_commit(a, discarded);
        return;
    }

    reading query = draw_query(a);
    query.by_keys = w->caches_keys && world_chance(w, 2);
    query.by_fares = w->options.secondary && !world_chance(w, 4);
    size_t began = m->latest;
    bool lacked_files = may_lack_files(m, query, began), wrong;
    parka_error err;
    world_log(a, "query of kind %d from version %zu to %zu", query.kind, query.from, query.to);
    actor_maybe_arm(a, 40);
    a->is_reading = true;
    parka_status rc = reading_judge(a->process.table, m, query, &wrong, &err);
    a->is_reading = false;

    bool excused = actor_is_excused(a, rc, &err);
    if (rc == PARKA_HISTORY_CLEANED) excused |= lacked_files || may_lack_files(m, query, began);
    w->report.events[SIM_READ] += !rc;
    w->report.events[SIM_CLEANED_READ] += rc == PARKA_HISTORY_CLEANED;
    if (wrong || !excused) {
        world_violate(w, "a query of kind %d from version %zu to %zu of %zu failed: %s", query.kind, query.from,
                      query.to, m->latest, wrong ? "the rows are wrong" : err.message);
    }
}
