/* The state of one simulation, which world.c moves on at storage calls, and the actors with their operations. */
#pragma once

#include "sim/baton.h"
#include "sim/model.h"
#include "sim/process.h"
#include "sim/simulation.h"

typedef struct world world;

typedef struct {
    process process; /* First, so that hooks find the actor. */
    world *world;
    const model_write *write; /* Under way, and not yet landed. */
    size_t landed;            /* The version that the last write became, or 0. */
    bool is_reading;
    bool is_altering;
    bool paused;   /* For longer than a lease. */
    size_t target; /* The version that the restore or hold under way is aimed at, or 0. */
} actor;

struct world {
    sim_options options;
    sim_report report;
    disk disk;
    baton baton;
    model model;
    actor actors[BATON_MOST_RUNNERS];
    process observer; /* Reads the table at each commit. It meets no faults, and takes no time. */
    parka_open_options open_options;
    bool mor;
    bool caches_keys;    /* However small the files are. */
    bool piles_up_logs;  /* Only upserts, log compaction and archival, so that slices get a long history. */
    bool replaces_often; /* Many overwrites, and a timeline that is shorter than the history. */
    bool cleans_itself;
    bool dates_files; /* As a local disk can, and S3 cannot. */
    bool saving;      /* An actor is making or dropping a savepoint, so whether there is one is open. */

    /* A change of columns names them as they are when it is drawn, so no other one and no restore may run beside it. */
    bool altering;
    unsigned restoring;
    trips_shape widest; /* That a write may have so far. */
    int64_t last_fare;
    int64_t forbidden_fare; /* By the constraint that the table has stored, or 0. */
    /* One storage call in so many has each. */
    uint64_t switch_odds, stall_odds, clock_odds, power_odds, cache_odds, pause_odds;
    uint64_t fault_odds, schema_odds, history_odds, move_odds; /* The same for operations. */
};

static inline bool world_chance(world *w, uint64_t odds) { return odds && !disk_random(&w->disk, odds); }
void world_violate(world *w, const char *format, ...) PRINTF_LIKE(2);
void world_log(const actor *a, const char *format, ...) PRINTF_LIKE(2);

void actor_start(actor *a);
void actor_stop(actor *a);
static inline uint64_t actor_draw(actor *a, uint64_t below) { return disk_random(&a->world->disk, below); }
/* A live version from `first` on, most often a recent one; or 0 if there is none. */
size_t actor_draw_version(actor *a, size_t first);
/* Perhaps plants a fault in the next operation, which makes about so many storage calls. */
void actor_maybe_arm(actor *a, uint64_t most_calls);
/* Ends an operation. Gives whether trouble that the simulation made accounts for its status. */
bool actor_is_excused(actor *a, parka_status rc, const parka_error *err);

/* Each runs one operation, perhaps with a fault, and judges how it ends. */
void actor_write(actor *a);
void actor_change_columns(actor *a);
void actor_serve(actor *a);
void actor_read(actor *a);
void actor_keep_history(actor *a); /* A savepoint or a hold is made, moved or dropped, or the table is restored. */
void actor_restore(actor *a);
void actor_alter(actor *a);
void actor_constrain(actor *a); /* A fare is forbidden, or allowed again. */

/* Takes note of the constraint in a new hoodie.properties. */
void world_follow_constraint(world *w, span properties_text);
/* A violation if the latest version breaks it. */
void world_check_constraint(world *w);
