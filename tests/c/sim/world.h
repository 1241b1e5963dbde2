/* The state of one simulation, which world.c moves on at storage calls and actor.c with operations. */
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
    size_t retained_commits;
    size_t saved; /* The last version that was given a savepoint, or 0. */
    int64_t last_fare;
    /* One storage call in so many has each. */
    uint64_t switch_odds, stall_odds, clock_odds, power_odds;
    uint64_t fault_odds; /* The same for operations. */
};

static inline bool world_chance(world *w, uint64_t odds) { return odds && !disk_random(&w->disk, odds); }
void world_violate(world *w, const char *format, ...) PRINTF_LIKE(2);
void world_log(const actor *a, const char *format, ...) PRINTF_LIKE(2);

void actor_start(actor *a);
void actor_stop(actor *a);
/* Each runs one operation, perhaps with a fault, and judges how it ends. */
void actor_write(actor *a);
void actor_serve(actor *a);
void actor_read(actor *a);
/* With no other actor about: goes back to some version, and makes that the model's latest. */
void actor_restore(actor *a);
