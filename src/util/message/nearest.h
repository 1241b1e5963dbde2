/* Finds the name that a misspelt one most likely meant, for messages:
 *
 *   text_nearest best = {.typed = name};
 *   for (size_t i = 0; i < count; i++) text_nearest_offer(&best, names[i]);
 *
 * This depends on nothing else in the library, and is the one header besides parka.h that the command may include. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *typed;
    const char *name; /* NULL until one is offered. Of two that are as near, the first stays. */
    size_t distance;
} text_nearest;

/* Ignores NULL. */
void text_nearest_offer(text_nearest *best, const char *name);

/* How many insertions, deletions, replacements and swaps of neighbours turn one into the other, ignoring case. */
size_t text_distance(const char *a, const char *b);
