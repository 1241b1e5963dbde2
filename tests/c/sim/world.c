#include "sim/world.h"

#include <stdio.h>
#include <xxhash.h>

#include "index/key_cache.h"
#include "sim/audit.h"
#include "sim/reading.h"
#include "table/files/earlier_views.h"
#include "table/schema/schema.h"

#define OPERATIONS_EACH 10
#define LAST_QUERIES 6
#define CALL_US 100
#define LONG_WAIT_US 10000 /* A process that sleeps for so long has asked many times already. */
#define METADATA_OPTIONS 5 /* The last of the table's options. */
#define CACHES ".hoodie/.aux/"
#define TIMELINE ".hoodie/timeline/"

void world_violate(world *w, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*w->report.violation) (void)vsnprintf(w->report.violation, sizeof w->report.violation, format, arguments);
    va_end(arguments);
    for (const disk_file *file = disk_begin(&w->disk); w->options.verbose && file < disk_end(&w->disk); file++) {
        if (!file->removed) printf("on the disk: %s\n", file->key);
    }
    w->disk.power_cuts++; /* Which stops every actor. */
}

void world_log(const actor *a, const char *format, ...) {
    if (!a->world->options.verbose) return;
    va_list arguments;
    va_start(arguments, format);
    printf("actor %td: ", a - a->world->actors);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void let_others_run(process *p, int64_t duration_us) {
    actor *a = (actor *)p;
    baton *b = &a->world->baton;
    if (b->count) baton_pass(b, (size_t)(a - a->world->actors), duration_us);
    else p->disk->now_us += duration_us;
}

static bool waits_for_a_lease(const world *w) {
    for (const disk_file *file = disk_begin(&w->disk); w->disk.has_leases && file < disk_end(&w->disk); file++) {
        const disk_content *lease = file->content;
        if (file->removed || !lease->is_lease || lease->abandoned) continue;
        if (!lease->holder || ((const actor *)lease->holder)->paused) return true;
    }
    return false;
}

/* To wait out a lease at the engine's own pace would take thousands of calls, each with its chance of trouble. */
static void sleep_for(process *p, int64_t duration_us) {
    bool skips_ahead = duration_us >= LONG_WAIT_US && waits_for_a_lease(((actor *)p)->world);
    let_others_run(p, skips_ahead ? 5000000 : duration_us);
}

static void pause_past_lease(actor *a) {
    world_log(a, "paused");
    a->paused = true;
    let_others_run(&a->process, world_chance(a->world, 2) ? 50000000 : 130000000);
    a->paused = false;
}

static parka_status observe(world *w, snapshot *out, parka_error *err) {
    w->observer.power_cuts = w->disk.power_cuts;
    TRY(reading_snapshot(w->observer.table, NULL, out, err));
    if (!w->caches_keys && !w->options.secondary) return PARKA_OK;

    snapshot looked_up;
    fare_filter fares;
    const char *filter = w->options.secondary ? reading_every_fare(w->last_fare, &fares) : READING_EVERY_KEY;
    TRY(reading_snapshot(w->observer.table, &(parka_scan_options){.version = 1, .filter = filter}, &looked_up, err));
    return model_same(&looked_up.rows, &out->rows) ? PARKA_OK
                                                   : err_set(err, PARKA_CORRUPT, "a lookup differs from a scan");
}

static trips_shape observe_shape(world *w) {
    tbl_state *state;
    tbl_schema schema;
    arena a = {.mem = test_mem};
    if (tbl_state_load(w->observer.table, false, &state, NULL)) return TRIPS_SHAPES;
    trips_shape shape = schema_load(state, TL_NOW, &a, &schema, NULL) ? TRIPS_SHAPES : trips_shape_of(&schema.user);
    arena_clear(&a);
    tbl_state_release(state);
    return shape;
}

static void check_unchanged(world *w, const char *after) {
    snapshot found;
    parka_error err;
    if (observe(w, &found, &err)) world_violate(w, "unreadable after %s: %s", after, err.message);
    else if (!reading_matches(&found, &w->model.versions[w->model.latest])) world_violate(w, "%s changed rows", after);
}

static void step_clock(world *w) {
    static const int64_t steps_ms[] = {-3, -900, -20000, 40, 130000, 7200000};
    int64_t step_us = 1000 * steps_ms[disk_random(&w->disk, COUNT_OF(steps_ms))];
    w->disk.now_us += step_us;
    /* A sleep goes by the steady clock. Else a step back would stretch a short stall under the lock to a time-out. */
    for (baton_runner *runner = w->baton.runners; runner < w->baton.runners + w->baton.count; runner++) {
        if (runner->wakes_us) runner->wakes_us += step_us;
    }
    w->report.events[SIM_CLOCK_STEP]++;
}

/* A reader that has the file open keeps the old bytes. */
static void damage_file(world *w, const disk_file *file) {
    char key[256];
    buf bytes = {.mem = test_mem};
    (void)snprintf(key, sizeof key, "%s", file->key);
    buf_put_span(&bytes, buf_span(&file->content->bytes));

    size_t at = bytes.size ? disk_random(&w->disk, bytes.size) : 0;
    if (!bytes.size || world_chance(w, 3)) bytes.size = at;
    else bytes.data[at] ^= (uint8_t)(1 << disk_random(&w->disk, 8));
    disk_put(&w->disk, key, buf_span(&bytes))->durable = true;
    buf_clear(&bytes);
}

static void harm_caches(world *w) {
    for (size_t i = w->disk.files.count; i--;) {
        disk_file *file = disk_begin(&w->disk) + i;
        if (file->removed || !text_starts(file->key, CACHES) || (!w->piles_up_logs && world_chance(w, 2))) continue;

        bool damages = world_chance(w, 3);
        if (damages) damage_file(w, file);
        else file->removed = true;
        w->report.events[damages ? SIM_CACHE_DAMAGE : SIM_CACHE_DELETION]++;
        check_unchanged(w, damages ? "damage to a cache" : "the deletion of a cache");
    }
}

static void check_closed_file_groups(world *w) {
    parka_error err;
    bool found = false;
    w->observer.power_cuts = w->disk.power_cuts;
    if (audit_closed_file_groups(&w->observer, &found, &err)) world_violate(w, "%s", err.message);
    w->report.events[SIM_CLOSED] += found;
}

static void before_call(process *p, const char *key) {
    actor *a = (actor *)p;
    world *w = a->world;
    w->disk.now_us += CALL_US;
    if (world_chance(w, w->clock_odds)) step_clock(w);
    if (world_chance(w, w->cache_odds)) harm_caches(w);
    w->report.events[SIM_EARLIER_VIEW] += text_starts(key, EARLIER_VIEWS_FOLDER "/") && a->is_reading;
    w->report.events[SIM_INDEXED_READ] += strstr(key, "secondary-index") && a->is_reading;
    if (world_chance(w, w->replaces_often ? 150 : 1500)) check_closed_file_groups(w);
    if (w->piles_up_logs && w->baton.count && strstr(key, ".marker.") && world_chance(w, 4)) let_others_run(p, 50000);
    if (world_chance(w, w->pause_odds)) pause_past_lease(a);
    else if (world_chance(w, w->stall_odds)) let_others_run(p, (int64_t)disk_random(&w->disk, 300000));
    else if (world_chance(w, w->switch_odds)) let_others_run(p, 0);
    w->report.events[SIM_KEY_CACHE] += text_starts(key, KEY_CACHE_FOLDER "/") && disk_find(&w->disk, key);
    w->report.trace = XXH64(key, strlen(key), w->report.trace + (uint64_t)(a - w->actors));
    world_log(a, "  %s", key);
    if (!world_chance(w, w->power_odds)) return;
    world_log(a, "power cut");
    disk_cut_power(&w->disk, world_chance(w, 2) ? LOSE_ALL : LOSE_SOME);
    w->report.events[SIM_POWER_CUT]++;
    check_unchanged(w, "a power cut");
}

static bool mentions(span bytes, const char *word) { return memmem(bytes.at, bytes.size, word, strlen(word)); }

static void add_version(actor *a, const model_version *next) {
    model *m = &a->world->model;
    if (m->latest + 1 == MODEL_MOST_VERSIONS) world_violate(a->world, "commits never end");
    else m->versions[++m->latest] = *next;
    world_check_constraint(a->world);
    model_expire(m);
    world_log(a, "landed version %zu", m->latest);
}

static void land_write(actor *a, const char *name, model_version *next) {
    world *w = a->world;
    const model *m = &w->model;
    snapshot found = {0};
    parka_error err;
    if (observe(w, &found, &err)) world_violate(w, "unreadable after %s: %s", name, err.message);
    next->rows = found.rows;
    for (int key = 0; key < MODEL_KEYS; key++) {
        struct model_row row = found.rows.at[key];
        if (row.fare) world_log(a, "has key %d, ts %d, fare %d, tip %d", key, (int)row.ts, (int)row.fare, (int)row.tip);
    }
    if (!model_allows(m, a->write, next)) world_violate(w, "%s gave rows that the model forbids", name);
    next->shape = observe_shape(w);
    if (!model_allows_shape(m, a->write, next->shape)) world_violate(w, "%s gave the table the wrong columns", name);
    w->report.events[SIM_SCHEMA_CHANGE] += next->shape != m->versions[m->latest].shape;

    w->report.events[SIM_COMMIT]++;
    w->report.events[SIM_OVERLAP] += a->write->began != m->latest;
    a->write = NULL;
    a->landed = m->latest + 1;
}

static void land_alteration(actor *a, const char *name, model_version *next) {
    world *w = a->world;
    snapshot found;
    parka_error err;
    if (observe(w, &found, &err)) world_violate(w, "unreadable after %s: %s", name, err.message);
    else if (!model_same(&found.rows, &next->rows)) world_violate(w, "%s changed rows", name);

    trips_shape shape = observe_shape(w);
    if (shape != next->shape && (shape != TRIPS_PLAIN || next->shape != TRIPS_NARROW))
        world_violate(w, "%s gave the table the wrong columns", name);
    next->shape = shape;
    w->report.events[SIM_COLUMN_CHANGE]++;
    a->landed = w->model.latest + 1;
}

static void find_old_completion(span body, model_version *version) {
    static const char label[] = "\"parka.completed\":\"";
    const char *noted = memmem(body.at, body.size, label, strlen(label));
    (void)snprintf(version->completed, sizeof version->completed, "%.17s",
                   noted ? noted + strlen(label) : version->requested);
}

static bool is_known_commit(const model *m, const char *requested) {
    for (size_t i = 1; i <= m->latest; i++) {
        if (model_is_live(m, i) && !strcmp(requested, m->versions[i].requested)) return true;
    }
    return false;
}

static void land_commit(actor *a, const char *name, span body) {
    world *w = a->world;
    const model *m = &w->model;
    model_version next = {.rows = m->versions[m->latest].rows, .shape = m->versions[m->latest].shape};
    memcpy(next.tombstones, m->versions[m->latest].tombstones, sizeof next.tombstones);
    (void)sscanf(name, "%23[0-9]_%23[0-9]", next.requested, next.completed);
    if (!*next.completed) find_old_completion(body, &next);
    /* It comes from the archive, or is copied for another form of the table. */
    if ((m->versions[m->latest].is_restore || a->is_altering) && is_known_commit(m, next.requested)) return;
    if (strcmp(next.completed, m->versions[m->latest].completed) <= 0) world_violate(w, "%s completed early", name);

    next.is_service = mentions(body, "COMPACT") || mentions(body, "CLUSTER");
    if (next.is_service) {
        sim_event compaction = mentions(body, "LOG_COMPACT") ? SIM_LOG_COMPACTION : SIM_COMPACTION;
        w->report.events[mentions(body, "COMPACT") ? compaction : SIM_CLUSTERING]++;
        w->report.events[SIM_RETIREMENT] += mentions(body, COMMIT_NOTE_RETIRES);
        check_unchanged(w, name);
    } else if (mentions(body, "ALTER_SCHEMA")) {
        land_alteration(a, name, &next);
    } else if (a->write) {
        w->report.events[SIM_PARTIAL_LOG] += mentions(body, COMMIT_NOTE_PARTIAL_LOGS);
        w->report.events[SIM_SHARED_FILE_GROUP] += w->options.non_blocking && mentions(body, COMMIT_NOTE_LATE "\4-1");
        land_write(a, name, &next);
    } else if (a->is_altering) { /* A write of no rows, so that those before it can be archived. */
        check_unchanged(w, name);
    } else {
        world_violate(w, "%s is a commit that nobody asked for", name);
    }
    add_version(a, &next);
}

/* A restore takes effect when its plan appears. */
static void land_restore(actor *a) {
    world *w = a->world;
    model *m = &w->model;
    if (!model_is_live(m, a->target)) world_violate(w, "a restore went back to the discarded version %zu", a->target);
    for (size_t i = a->target + 1; i <= m->latest; i++) {
        if (m->versions[i].saved && !m->versions[i].is_service)
            world_violate(w, "a restore discarded the savepoint of version %zu", i);
        m->versions[i].saved = false;
    }
    w->report.events[SIM_RESTORE]++;
    w->report.events[SIM_RESTORE_OF_OVERLAP] += !model_clocks_agree(m, a->target);

    model_version restored = model_restore(m, a->target);
    a->target = 0;
    add_version(a, &restored);
    check_unchanged(w, "a restore");
}

static void land_hold(actor *a) {
    model *m = &a->world->model;
    m->held = model_is_live(m, a->target) ? a->target : 0;
    model_expire(m);
    a->world->report.events[SIM_HOLD]++;
}

static void created(process *p, const char *key, span bytes) {
    actor *a = (actor *)p;
    unsigned long *events = a->world->report.events;
    const char *timeline = text_starts(key, TIMELINE) ? TIMELINE : ".hoodie/";
    if (a->is_altering && !strcmp(key, CONFIG_FILE)) check_unchanged(a->world, "a change of the settings");
    events[SIM_METADATA_COMPACTION] += text_starts(key, ".hoodie/metadata/") && text_ends(key, ".commit");
    if (!strcmp(key, ".hoodie/parka.holds")) land_hold(a);
    if (!strcmp(key, CONFIG_FILE)) world_follow_constraint(a->world, bytes);
    if (!text_starts(key, timeline) || text_starts(key, ".hoodie/metadata/") || text_ends(key, ".schemacommit")) return;
    events[SIM_CLEAN] += text_ends(key, ".clean");
    events[SIM_ROLLBACK] += text_ends(key, ".rollback");
    events[SIM_ARCHIVAL] += text_ends(key, "_version_") || strstr(key, ".commits_.archive");
    if (text_ends(key, "commit")) land_commit(a, key + strlen(timeline), bytes);
    if (text_ends(key, ".restore.requested") && !a->is_altering) land_restore(a); /* Else it is a copy. */
}

void actor_start(actor *a) {
    process_start(&a->process, &a->world->disk, &a->world->open_options);
    a->process.hooks = (process_hooks){.before_call = before_call, .created = created, .sleep = sleep_for};
    if (a->world->dates_files) process_date_files(&a->process);
    a->process.table->is_kept_open |= a->world->options.alters; /* So that it follows the table's version. */
}

void actor_stop(actor *a) {
    if (process_stop(&a->process)) world_violate(a->world, "memory leaked");
}

/* The first two actors mostly write, the third serves and the rest read. */
static void run_actor(void *self, size_t number) {
    static void (*const roles[])(actor *) = {actor_write, actor_write, actor_serve, actor_read, actor_read};
    world *w = self;
    actor *a = &w->actors[number];
    actor_start(a);
    for (int i = 0; i < OPERATIONS_EACH && !*w->report.violation; i++) {
        let_others_run(&a->process, (int64_t)disk_random(&w->disk, number < 2 ? 5000 : 40000));
        if (process_is_dead(&a->process) || (w->caches_keys && world_chance(w, 5))) {
            actor_stop(a);
            actor_start(a);
        }
        if (number >= 2 && w->options.constrains && world_chance(w, 3)) actor_constrain(a);
        if (number >= 2 && w->options.alters && world_chance(w, 4)) actor_alter(a);
        else if (w->options.changes_columns && world_chance(w, 8)) actor_change_columns(a);
        else if (number >= 2 && world_chance(w, w->history_odds)) actor_keep_history(a);
        else roles[world_chance(w, 3) ? disk_random(&w->disk, 4) : number](a);
    }
    actor_stop(a);
}

/* Maintenance goes by the clean mark, and a clean that is asked for lists the whole table. */
static void check_nothing_to_clean(actor *a) {
    parka_service_options clean = {.version = 1, .service = PARKA_CLEAN, .dry_run = true};
    parka_error err;
    char *steps = NULL;
    /* The first maintenance may have made commits after it cleaned. */
    if (parka_table_service(a->process.table, &(parka_service_options){.version = 1}, NULL, &err) ||
        parka_table_service(a->process.table, &clean, &steps, &err))
        world_violate(a->world, "the last clean failed: %s", err.message);
    else if (strcmp(steps, "[]") != 0) world_violate(a->world, "maintenance left files to clean: %s", steps);
    parka_text_free(steps);
}

/* Once the trouble stops, the table heals and takes writes. */
static void settle(world *w) {
    actor *a = w->actors;
    parka_error err;
    w->baton.count = w->switch_odds = w->stall_odds = w->clock_odds = w->power_odds = w->pause_odds = w->fault_odds = 0;
    w->disk.now_us += INT64_C(3600000000);
    actor_start(a);
    if (parka_table_service(a->process.table, &(parka_service_options){.version = 1}, NULL, &err))
        world_violate(w, "the last maintenance failed: %s", err.message);
    if (w->cleans_itself) check_nothing_to_clean(a);
    check_closed_file_groups(w);
    for (int i = 0; w->options.alters && i < LAST_QUERIES; i++) actor_read(a);
    if (world_chance(w, 2)) actor_restore(a);
    check_unchanged(w, "the last maintenance or restore");
    actor_write(a);
    check_unchanged(w, "the end");
    if (!*w->report.violation && audit_files(&a->process, &err)) world_violate(w, "%s", err.message);
    actor_stop(a);
}

static const char *pick(world *w, const char *one, const char *other) { return world_chance(w, 2) ? one : other; }
static uint64_t sometimes(world *w, uint64_t odds) { return world_chance(w, 2) ? odds : 0; }

/* Each seed leaves some kinds of trouble out, so that the others get far. */
static void play(world *w) {
    w->caches_keys = !w->options.piles_up_logs && !world_chance(w, 3);
    w->piles_up_logs = w->options.piles_up_logs || world_chance(w, 8);
    w->mor = w->piles_up_logs || w->options.non_blocking || world_chance(w, 2);
    w->replaces_often = !w->piles_up_logs && (w->options.replaces_often || world_chance(w, 4));
    w->cleans_itself = w->replaces_often || world_chance(w, 2);
    const char *retained = world_chance(w, 3) ? "8" : pick(w, "1", "3");
    if (w->replaces_often) retained = pick(w, "6", "8");
    bool is_bounded = world_chance(w, 6);
    const parka_option options[] = {
        w->options.non_blocking ? (parka_option){"hoodie.bucket.index.num.buckets", "2"}
                                : (parka_option){"hoodie.index.type", "SIMPLE"},
        w->options.non_blocking ? (parka_option){"hoodie.write.concurrency.mode", "NON_BLOCKING_CONCURRENCY_CONTROL"}
                                : (parka_option){"parka.partial.logs", "always"},
        {"hoodie.clean.policy", "KEEP_LATEST_COMMITS"},
        {"hoodie.clean.commits.retained", retained},
        {"hoodie.table.version", w->options.old_table ? "6" : "9"},
        {"hoodie.clean.automatic", w->cleans_itself ? "true" : "false"},
        is_bounded ? (parka_option){"parka.clean.bytes.retained", pick(w, "1KB", "20KB")}
                   : (parka_option){"hoodie.clean.commits.retained", retained},
        {"hoodie.keep.min.commits", w->replaces_often ? "2" : "4"},
        {"hoodie.keep.max.commits", w->replaces_often ? "3" : "5"},
        {"hoodie.archive.automatic", w->replaces_often ? "true" : pick(w, "true", "false")},
        {"hoodie.compact.inline", w->piles_up_logs ? "false" : pick(w, "true", "false")},
        {"hoodie.compact.inline.max.delta.commits", "3"},
        {"hoodie.clustering.inline", pick(w, "true", "false")},
        {"hoodie.parquet.small.file.limit", w->piles_up_logs ? "1MB" : pick(w, "0", "1MB")},
        {"hoodie.logfile.data.block.format", pick(w, "avro", "parquet")},
        {"parka.key.cache", w->caches_keys ? "always" : "auto"},
        {"hoodie.write.set.null.for.missing.columns", "true"},
        {"hoodie.schema.on.read.enable", "true"},
        {"hoodie.metadata.enable", "true"},
        {"hoodie.metadata.index.column.stats.enable", w->options.metadata ? pick(w, "true", "false") : ""},
        {"hoodie.metadata.record.index.enable",
         w->options.metadata && !w->options.non_blocking ? pick(w, "true", "false") : "false"},
        {"hoodie.metadata.record.index.min.filegroup.count", "2"},
        {"hoodie.metadata.compact.max.delta.commits", "3"},
    };
    bool starts_with_metadata = w->options.metadata && !world_chance(w, 4); /* Else a service builds it. */
    size_t has_default_index = !w->options.non_blocking && (w->options.metadata || !world_chance(w, 3));
    w->open_options = (parka_open_options){.version = 1,
                                           .options = options + has_default_index,
                                           .num_options = COUNT_OF(options) - has_default_index -
                                                          (starts_with_metadata ? 0 : METADATA_OPTIONS)};
    w->model.retained_commits = is_bounded ? 0 : (size_t)(*retained - '0');
    w->switch_odds = UINT64_C(4) << disk_random(&w->disk, 5);
    w->stall_odds = sometimes(w, 150);
    w->clock_odds = sometimes(w, 700);
    w->power_odds = sometimes(w, 700);
    w->cache_odds = w->piles_up_logs ? 20 : sometimes(w, 100);
    w->fault_odds = sometimes(w, 3);
    w->schema_odds = sometimes(w, 8);
    if (w->options.partial_upserts) w->schema_odds = 2; /* So that the rows soon have tips. */
    w->model.is_non_blocking = w->options.non_blocking;
    w->model.has_key_per_city = !has_default_index;
    w->move_odds = has_default_index ? sometimes(w, 3) : 0;
    w->disk.has_leases = world_chance(w, 4);
    w->pause_odds = w->disk.has_leases ? sometimes(w, 500) : 0;
    w->history_odds = !w->piles_up_logs && world_chance(w, 2) ? 3 : 16;
    w->dates_files = w->options.alters && !world_chance(w, 3);
    process_start(&w->observer, &w->disk, &w->open_options);
    CHECK_OK(trips_define_shaped(w->observer.table, w->mor ? PARKA_TABLE_MOR : PARKA_TABLE_COW,
                                 world_chance(w, 2) && !w->options.non_blocking, TRIPS_NARROW, &test_error));
    w->baton = (baton){.disk = &w->disk, .count = 4 + disk_random(&w->disk, 2), .run = run_actor, .context = w};
    baton_race(&w->baton);
    if (!*w->report.violation) settle(w);
    if (process_stop(&w->observer)) world_violate(w, "memory leaked");
}

sim_report simulate(uint64_t seed, sim_options options) {
    world *w;
    CHECK_OK(MEM_NEW(test_mem, w, 1, &test_error));
    w->options = options;
    w->disk = disk_new(test_random(&seed));
    w->disk.ignores_sync = options.ignores_sync;
    for (size_t i = 0; i < COUNT_OF(w->actors); i++) w->actors[i].world = w;
    play(w);
    sim_report report = w->report;
    report.events[SIM_EVICTION] = w->disk.evictions;
    disk_clear(&w->disk);
    mem_free(w);
    return report;
}
