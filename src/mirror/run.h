/* Runs a mirror's rounds, and serves other processes' requests between them.
 *
 * Invariants:
 *   1. A table's position moves only with a commit that has every change before it.
 *   2. The state's position moves only once every table has committed up to it, or is noted as needing a copy.
 *   3. The slot is never confirmed past the stored state's position.
 *
 * So after a kill the slot has all that any table lacks, and a table that is ahead passes over what it has. */
#pragma once

#include "mirror/mirror.h"
#include "postgres/snapshot.h"

/* The caller holds the lake's lock. With `once` this ends when the tables have all that the source had at the start,
 * and otherwise when the user stops it. The session stays open if it succeeds. */
parka_status mirror_run(mirror *m, const char *resync, parka_error *err);

/* Takes a snapshot, and brings the tables to exactly its position. Gives a JSON object: snapshot (its name), lsn, and
 * commits (of each folder whose table is there). The caller closes the snapshot even after a failure. */
parka_status mirror_meet_snapshot(mirror *m, pg_snapshot *out_snapshot, json_t **out_json, parka_error *err);
