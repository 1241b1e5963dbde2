/* Loads time zones by name from the system's zone files. The C library can convert times only in the process's own
 * zone, which a NULL zone stands for here. */
#pragma once

#include "util/text.h"

typedef struct time_zone time_zone;

/* Takes UTC, GMT, an offset such as GMT+8:00, or a name in the system's zone files. Any other is PARKA_UNSUPPORTED. */
parka_status zone_load(arena *a, const char *name, const time_zone **out, parka_error *err);

/* The names of the world's zones; none if the system has no zone files. */
parka_status zone_list(arena *a, text_list *out, parka_error *err);
/* The name of the process's zone, or NULL if it has none that zone_load takes. */
parka_status zone_own_name(arena *a, const char **out, parka_error *err);
/* Whether its standard or its summer time is called so today, as in PST or PDT. */
bool zone_has_abbreviation(const time_zone *zone, const char *abbreviation);

/* Seconds east of UTC. */
int32_t zone_offset_at(const time_zone *zone, int64_t epoch_ms);
/* The same for a reading of the wall clock: the first if it came twice, and false if it was skipped. */
bool zone_offset_of_wall(const time_zone *zone, int64_t wall_ms, int32_t *out_s);
