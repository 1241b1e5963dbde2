/* The checkpoints that are stored in a table's commits: parka's, by name, and those of Hudi's Streamer and of
 * Spark's streaming sink.
 *
 * Each commit of ours carries all of them, so that archival loses none. Its note is a JSON object:
 *
 *    "parka/<name>" | "streamer" | "sink/<writer id>"  ->  {"commit": the instant that set it, "value": ...}
 *
 * The entry "streamer" also has "shared": true once we have advanced a position that Streamer stored. An entry is
 * void once the commit that set it is undone, even if a slower commit that carries it survives the restore. */
#pragma once

#include "table/state.h"

/* The stored checkpoint's text, in `a`, or NULL if there is none. May read the table again, with its archive. */
parka_status checkpoint_store_find(parka_table *table, const tbl_state *state, const char *name, arena *a,
                                   const char **out, parka_error *err);
/* Gives every stored checkpoint of parka's, by name. */
parka_status checkpoint_store_list(parka_table *table, const tbl_state *state, arena *a, properties *out,
                                   parka_error *err);

/* The text that this completed write stored under `name`, as a new JSON string. NULL if it just carried one on. */
struct json_t *checkpoint_store_text_set_by(const tl_instant *instant, const char *name);
/* Whether this completed write set the checkpoint `name` itself, and did not just carry it on. */
bool checkpoint_store_was_set_by(const tl_instant *instant, const char *name);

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

/* Checks the update, and gives the `checkpoint_notes` for the commit `instant`, in `a`. The caller has the lock. */
parka_status checkpoint_store_notes(parka_table *table, const tbl_state *state, const char *instant,
                                    const checkpoint_store_update *update, arena *a, const char **out,
                                    parka_error *err);
