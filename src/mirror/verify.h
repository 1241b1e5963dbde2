/* Compares every copy with its source at one transaction, while both go on changing.
 *
 * The mirror takes a snapshot, and ends a round exactly there. The source is then read under that snapshot, and each
 * copy as of its commit in that round. If another process runs the mirror, it is asked to do its part (requests.h). */
#pragma once

#include "mirror/mirror.h"

parka_status mirror_verify(mirror *m, json_t **out, parka_error *err);
