/* What a mirror keeps of itself, in one file of the lake: its slot, its options, and what it knows of each table.
 *
 * A position is an LSN, and stands for the source transactions whose commits start before it. Each table stores its own
 * position in its commits, and that decides which changes it takes. This file adds what no table can know: how far the
 * tables without changes have come, and what each table had reached, by which a restore is noticed. The file is written
 * after the tables' commits, and before the server is told that it may forget anything. */
#pragma once

#include "mirror/definition.h"
#include "mirror/pending.h"
#include "service/follow_up.h"

/* The folder of the lake that has the file, and the lock that lets one process at a time write it. */
#define MIRROR_FOLDER ".mirror"

typedef enum {
    TABLE_COPYING, /* It has to be copied, for the first time or again. */
    TABLE_MIRRORED,
    TABLE_SKIPPED,    /* It has never been copied, and cannot be published as it is. */
    TABLE_BLOCKED,    /* It goes on by itself once something is mended in the server. */
    TABLE_STOPPED,    /* It goes on only after a resync. */
    TABLE_DROPPED,    /* The source has no such table any more. */
    TABLE_UNSELECTED, /* The options no longer choose it. */
    TABLE_PHASES,
} table_phase;

extern const char *const table_phase_names[TABLE_PHASES];

/* A Hudi table that the mirror writes: a copy, or a changelog. */
typedef struct {
    const char *folder;                  /* In the lake. */
    pg_lsn position;                     /* Of its latest commit; 0 if none counts. */
    char commit[2 * PARKA_INSTANT_SIZE]; /* The latest that was examined, as "<requested>_<completion>"; or empty. */

    /* These are not stored. */
    parka_table *handle; /* NULL while closed. */
    uint64_t last_use;
    follow_up services;
} mirror_target;

typedef struct {
    const char *schema, *name;
    const char *label; /* "schema.name" */
    table_phase phase;
    char *reason; /* For a phase other than TABLE_MIRRORED, why and what mends it. */
    mirror_target copy, changelog;

    uint64_t copy_id;      /* Drawn when the table has to be copied. The commits of that copy bear it. */
    storage_marks storage; /* As last seen with `copy.position`. They can move on without a commit. */
    json_t *text_columns;  /* With `is_keyless`, as in table_choices. */
    bool is_keyless;
    bool may_send_excluded; /* Changes may yet come from before the publication left a column out. */
    bool was_resynced;      /* The user has agreed to replace what is there. */
    bool is_being_removed;  /* Its folder is being emptied for a table with another key. */
    pg_lsn dropped_at;      /* Until this position, a table that was dropped may still have changes to come. */

    /* These are not stored. */
    table_definition *definition; /* NULL if it takes no changes. */
    pg_lsn copied_at;
    bool has_other_columns; /* The copy has yet to follow a change of the definition's. */
    bool is_published, is_in_catalog;
    int64_t copy_after_ms; /* By clock_steady_ms, after a copy that had to be put off. */
    pending_changes pending;
    parka_job *job;
} mirror_table;

static inline bool table_has_copy(const mirror_table *table) { return *table->copy.commit; }
static inline bool table_has_failed(const mirror_table *table) {
    return table->phase == TABLE_BLOCKED || table->phase == TABLE_STOPPED;
}
static inline void table_forget_choices(mirror_table *table) {
    json_object_clear(table->text_columns);
    table->is_keyless = false;
}
/* A table that went before it was copied leaves no trace. */
static inline bool table_is_forgotten(const mirror_table *table) {
    return table->phase >= TABLE_DROPPED && !table_has_copy(table) && !table->is_being_removed;
}

typedef struct {
    arena a;
    uint64_t id;
    char slot[32]; /* The name of the replication slot, and of the publication. */

    const char *source;   /* Names the cluster and the database by their ids. NULL until the first start. */
    const char *database; /* Its name. */
    uint64_t slot_id;     /* Drawn for each slot that is made. */
    pg_lsn position;      /* Every mirrored table has come at least so far. 0 while there is no slot. */
    pg_transaction last;  /* The last before `position` that changed a published table; zeroed if none has. */

    const char *included, *excluded, *publish, *catalog; /* The options. Each may be empty. */
    bool keeps_changelog;
    json_t *exclusions; /* What each pattern of `excluded` has excluded (selection.c). */

    bool is_running;     /* It was started to run until it is stopped, and has not said that it ended. */
    const char *failure; /* What ended the last run, or NULL. */
    json_t *snapshot;    /* As parka_mirror_snapshot gives it, or NULL. */

    VEC(mirror_table *) tables;
    buf stored; /* The file, as it was last read or written. */
} mirror_state;

/* `home` is a handle on MIRROR_FOLDER. PARKA_NOT_FOUND if the lake has no mirror. The caller clears `out` even after a
 * failure. */
parka_status mirror_state_load(const tbl_env *home, mirror_state *out, parka_error *err);
parka_status mirror_state_new(const tbl_env *home, mirror_state *out, parka_error *err);
/* Writes nothing if nothing has changed. The caller holds the lock. */
parka_status mirror_state_save(const tbl_env *home, mirror_state *state, parka_error *err);
parka_status mirror_state_remove(const tbl_env *home, parka_error *err);
void mirror_state_clear(mirror_state *state); /* Accepts a zeroed one. */

mirror_table *mirror_state_find(const mirror_state *state, const char *schema, const char *name); /* Or NULL. */
/* Adds a table as TABLE_UNSELECTED, with a folder that no other has. */
parka_status mirror_state_add(mirror_state *state, const char *schema, const char *name, mirror_table **out,
                              parka_error *err);
/* Takes each table's latest commit as the snapshot, if all of them are at the state's position. */
parka_status mirror_state_take_snapshot(mirror_state *state, parka_error *err);
/* A transaction's time in ISO 8601, or null. */
json_t *json_of_commit_time(const pg_transaction *transaction);
