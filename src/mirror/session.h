/* The start of a mirror's session: it reads the state, checks the server, makes the slot if there is none, and finds
 * each table where the last session left it. */
#pragma once

#include "mirror/mirror.h"

/* The caller holds the lake's lock, and ends the session even after a failure. `resync` has patterns, or is NULL. With
 * "*", a slot that cannot go on is made anew. */
parka_status session_begin(mirror *m, const char *resync, parka_error *err);

/* Has the tables that match copied again, as if they had never been mirrored. */
void session_resync(mirror *m, const char *patterns);
