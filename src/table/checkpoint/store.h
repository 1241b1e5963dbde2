/* The checkpoints that a table holds: parka's by name, and those of Hudi's Streamer and of Spark's streaming sink.
 *
 * Each commit of ours notes all of them, so that archival loses none. The note is a JSON object of
 *   "parka/<name>" | "streamer" | "sink/<writer id>"  ->  {"commit": the instant that set it, "value": ...}
 * The entry "streamer" also has "shared": true once we have moved on a position that Streamer stored.
 * An entry ends with the commit that set it, also where a slower commit that carries it survives a restore. */
#pragma once

#include "table/state.h"

/* The stored checkpoint's text, in `a`, or NULL if there is none. May read the table again, with its archive. */
parka_status checkpoint_store_find(parka_table *table, const tbl_state *state, const char *name, arena *a,
                                   const char **out, parka_error *err);
/* The same for every name. */
parka_status checkpoint_store_list(parka_table *table, const tbl_state *state, arena *a, properties *out,
                                   parka_error *err);

/* The position that Hudi's Streamer stored, in `a`; or NULL if there is none, or parka has stored one since. */
parka_status checkpoint_store_find_streamer(parka_table *table, const tbl_state *state, arena *a, const char **out,
                                            parka_error *err);

/* Checkpoints that a write is to store. */
typedef struct {
    const parka_option *at;
    size_t count;
    bool may_restart; /* The write replaces every row, so a range from the beginning can follow anything. */
} checkpoint_store_update;

/* PARKA_CONFLICT unless each range starts where the stored one ends. */
parka_status checkpoint_store_check(parka_table *table, const tbl_state *state, const checkpoint_store_update *update,
                                    parka_error *err);

/* Under the lock: checks the update, and gives the `checkpoint_notes` of the commit `instant`, in `a`. */
parka_status checkpoint_store_notes(parka_table *table, const tbl_state *state, const char *instant,
                                    const checkpoint_store_update *update, arena *a, const char **out,
                                    parka_error *err);
