/* Time zones by name. The C library knows only the process's own, which a NULL zone stands for here. */
#pragma once

#include "util/arena.h"

typedef struct time_zone time_zone;

/* Takes UTC, GMT, an offset such as GMT+8:00, or a name in the system's zone files. Any other is PARKA_UNSUPPORTED. */
parka_status zone_load(arena *a, const char *name, const time_zone **out, parka_error *err);

/* Seconds east of UTC. */
int32_t zone_offset_at(const time_zone *zone, int64_t epoch_ms);
/* The same for a reading of the wall clock: the first if it came twice, and false if it was skipped. */
bool zone_offset_of_wall(const time_zone *zone, int64_t wall_ms, int32_t *out_s);
