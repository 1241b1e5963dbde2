/* Runs the simulation for many seeds. PARKA_SEED=n replays one, and prints all that it does. PARKA_FIRST_SEED=n tries
 * other seeds than usual, and PARKA_TEST=pattern runs only the tests of that name. */
#pragma once

#include "sim/simulation.h"

/* Fails the test if a seed breaks the model, or if the seeds seldom reach an event that they are meant to. */
void run_seeds(sim_options options, uint64_t count);
void choose_tests(void);
