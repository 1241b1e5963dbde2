/* Whether no key is stored twice in the table. Only then may a writer stop at the first place where it finds a key, or
 * a reader believe the record index, which has one place for each.
 *
 * Another engine's insert can repeat a key, and so can any write under an index that is not global. Such a commit does
 * not stay in sight, since any engine may archive it. So uniqueness has to be proven: by an empty table, an overwrite
 * or a build of the record index. Each commit of parka's carries the conclusion on in a note, and it holds until a
 * commit completes that may have repeated a key.
 *
 * A commit that may have left a secondary index behind raises the same doubt, which the same build ends. */
#pragma once

#include "table/state.h"

/* The requested time of the latest commit at the last build of the record index, which refuses a repeated key. */
#define PROP_KEYS_PROVEN "parka.keys.proven.unique.at"
/* Set from the drop of one of several secondary indexes, while they were in doubt, until the next build. */
#define PROP_HAD_SEVERAL_INDEXES "parka.had.several.secondary.indexes"

typedef enum {
    UNIQUENESS_PROVEN,
    UNIQUENESS_IN_DOUBT,
    UNIQUENESS_IN_ARCHIVE, /* Only commits that the state lacks can tell. */
} key_uniqueness;

/* Goes by the state alone. */
key_uniqueness uniqueness_of(const tbl_state *state);

/* Keeps any doubt about the secondary indexes in `props`, from which one of them is about to go. */
void uniqueness_outlive_drop(const tbl_state *state, properties *props);

/* For a reader, which looks whether there is an archive but does not read it. */
parka_status uniqueness_is_proven(const tbl_state *state, bool *out, parka_error *err);

/* The note for the write `instant`, which a global index guided, and which is about to complete after the commits of
 * `state`. The caller holds the lock. */
parka_status uniqueness_note(parka_table *table, const tbl_state *state, const char *instant, bool overwrites_table,
                             keys_note *out, parka_error *err);
