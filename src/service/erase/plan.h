/* What an erasure has to remove from one state of the table.
 *
 *    subject    a key of which some stored version matches the filter
 *    survivor   a subject whose live row does not match
 *    namesake   the same key in a partition where it is no subject
 *    stray      a data file that no commit owns
 *
 * A file has to go if it has a matching row, or any row or delete of a subject that does not survive. Where a key is
 * unique only in its partition, "key" here means the key in one partition. */
#pragma once

#include "read/slice/selection.h"
#include "service/erase/subjects.h"
#include "service/run.h"
#include "util/progress.h"
#include "util/vec.h"

#define ERASE_CANCELLED "the erasure was cancelled"

typedef VEC(const char *) erase_sentences; /* For the report. The texts are in an arena. */
typedef VEC(uint32_t) erase_key_numbers;   /* Of subjects, in `erase_subjects.keys`. */

typedef struct {
    const view_file *file;
    const view_file_group *file_group; /* NULL for a stray, which no commit owns. */
    bool is_live;                      /* It is in the latest slice of its file group. */
    bool goes;                         /* The erasure has to remove it. */
    bool is_spared;                    /* It would go, but it is somebody's copy. */
    bool may_hold_residue; /* Its dictionaries or bounds may have values of rows that were deleted earlier. */
    bool has_rows, has_partial_rows, has_deletes; /* Of a log. */
} erase_file;

typedef struct {
    size_t first_file, num_files; /* Its stretch of the plan's `files`. */
    bool is_renewed;              /* It needs a new base file, since a file of its latest slice goes. */
    uint64_t matches;             /* How many of its live rows match. */
} erase_file_group;

typedef struct {
    service_run *run;
    erase_subjects *subjects; /* The erasure's, which outlives the plan. */
    arena a;
    tbl_state *state; /* With the archive. */
    tbl_schema schema;
    tbl_keys keys;
    read_context context;
    bool has_keys, keys_are_table_wide;
    expr *filter;
    read_selection selection; /* The filter, and the key columns. */

    tbl_view view;
    view_slice *live;              /* For each file group of the view. */
    erase_file_group *file_groups; /* Likewise. */
    size_t num_files;
    erase_file *files; /* In the view's order, and then the strays. */

    pthread_mutex_t lock; /* Guards `subjects`, `survivors` and `namesakes` while they grow. */
    erase_key_set survivors;
    erase_key_set namesakes; /* Subject keys in partitions where they are neither subject nor live. */

    progress_meter progress;
} erase_plan;

/* Reads the table, and adds to `subjects`. PARKA_CONFLICT or PARKA_HISTORY_CLEANED if a service took a live file
 * meanwhile. `out` must not move, and the caller clears it even after a failure. */
parka_status erase_plan_make(service_run *run, const char *filter, erase_subjects *subjects, erase_plan *out,
                             parka_error *err);
void erase_plan_clear(erase_plan *plan);

/* ---- search.c ---- */

/* Adds the keys of matching rows to the subjects, and marks the files that have such rows. */
parka_status erase_find_matches(erase_plan *plan, erase_file *file, parka_error *err);
/* The same for the merged rows of a slice, which under partial updates may match where none of their parts does. */
parka_status erase_find_merged_matches(erase_plan *plan, const view_slice *slice, parka_error *err);
/* Adds the keys that a filter on nothing but the key names, of which a tombstone may be all that is left. */
parka_status erase_find_named_keys(erase_plan *plan, parka_error *err);
/* Counts the live rows of a file group that match, and notes the subjects among the others as survivors. */
parka_status erase_find_survivors(erase_plan *plan, size_t file_group, parka_error *err);
/* Marks the file if it has a subject key that does not survive, and notes its namesakes. */
parka_status erase_find_keys(erase_plan *plan, erase_file *file, parka_error *err);
/* Appends the number of each subject that the file has. */
parka_status erase_list_keys(erase_plan *plan, erase_file *file, erase_key_numbers *out, parka_error *err);

static inline uint64_t erase_place_of(const erase_plan *plan, const char *partition) {
    return plan->keys_are_table_wide ? TOMBSTONE_ANY_PLACE : tombstone_place_of(partition);
}

/* ---- moves.c ---- */

/* Makes subjects of the namesakes that are the same row before or after a move, and gives whether there were any. */
parka_status erase_follow_moves(erase_plan *plan, bool *out_found, parka_error *err);

/* ---- history.c ---- */

/* The commits whose snapshots need a file that goes, by their requested times. */
parka_status erase_ended_commits(const erase_plan *plan, arena *a, text_list *out, parka_error *err);
/* The requested time from which no snapshot needs a file that goes, or "". No live file may be among those. */
const char *erase_whole_from(const erase_plan *plan);

/* Appends a sentence, in `a`, for each hold and savepoint of `now` that keeps a file that has to go. */
parka_status erase_find_keepers(const erase_plan *plan, const tbl_state *now, arena *a, erase_sentences *sentences,
                                parka_error *err);
/* The same for each pending instant that the erasure would have to wait for, and that may never finish. */
parka_status erase_find_stalled(const erase_plan *plan, arena *a, erase_sentences *sentences, parka_error *err);
/* Whether the pending instant may have copied erased rows, or may yet need a file that goes. */
parka_status erase_meets_pending(const erase_plan *plan, const tl_instant *pending, arena *a, bool *out,
                                 parka_error *err);
parka_status erase_is_still_pending(const erase_plan *plan, const tl_instant *pending, bool *out, parka_error *err);

/* ---- tombstones.c ---- */

/* Counts the subjects that have tombstones, also in files that only a restore would use. With `strike`, it removes
 * those tombstones, and the caller must have the lock. */
parka_status erase_tombstones(const tbl_state *state, const erase_subjects *subjects, bool strike, uint64_t *out_keys,
                              parka_error *err);
