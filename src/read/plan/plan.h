/* Plans a query. A plan is pinned to one state of the table, and divides the work into splits. A split covers one
 * file group, and can be read on any thread or in another process, whatever becomes of the others
 * (read/split_reader.h). */
#pragma once

#include "read/slice/selection.h"
#include "table/config/index_choice.h"
#include "util/vec.h"

typedef struct {
    parka_query kind;
    const char *start, *end;   /* Instant times, or NULL for the beginning and for now. */
    bool by_completion;        /* Whether those are completion times, or else requested times. */
    const text_list *columns;  /* NULL for all. */
    const char *filter;        /* As text, or NULL. */
    bool meta, deletes;        /* Whether to give the meta columns, and a row for each deleted key. */
    bool in_latest_schema;     /* Rather than in that of `end`. */
    const col_array *key_rows; /* For a lookup, a batch of the key columns. */
} read_query;

static inline bool query_is_ranged(parka_query kind) { return kind >= PARKA_INCREMENTAL; }

/* Which rows a split gives. Those that compare slices are explained in read/changes/diff.h. */
typedef enum {
    SPLIT_ROWS,      /* The selected rows of `after`. */
    SPLIT_REMOVED,   /* The keys of `before` that none of `afters` has. */
    SPLIT_UNSTAMPED, /* The rows that differ from `before` to `after`, but have no commit time of the range. */
    SPLIT_INSERTED,  /* CDC: every row of `after`. */
    SPLIT_DELETED,   /* CDC: every row of `before`. */
    SPLIT_CHANGED,   /* CDC: from `logged` change files, or else by comparing the two. */
    SPLIT_REPLACED,  /* The rows of `before` that none of `afters` has unchanged. */
} split_kind;

/* CDC: which of a file group's changes a split gives. When rows move between partitions, the deletes have to come
 * before the other changes, so the file group gets two splits. */
typedef enum { GIVES_ALL, GIVES_DELETES, GIVES_OTHERS } split_changes;

typedef struct {
    split_kind kind;
    split_changes gives;
    view_slice before, after;    /* The file group's slice at the start of the range or commit, and at its end. */
    const char *instant;         /* CDC: the commit's requested time. */
    const tl_write_stat *logged; /* CDC: the stat that lists the commit's change files, or NULL. */

    /* The slices in which the keys of `before` may be at the end, starting with the same file group's. A
     * SPLIT_REPLACED without any gives every row whose key is in the new logs of `after`. */
    const view_slice **afters;
    size_t num_afters;
    const keymap *only; /* Those of the selection's keys that an index places here; NULL for all of them. */
} scan_split;

enum { CDC_OP, CDC_TIME, CDC_BEFORE_IMAGE, CDC_AFTER_IMAGE, CDC_COLUMNS };

/* The columns of a query's result. Splits first make batches of type `wide`, which may have columns that only the
 * filter needs. A filter that could not be pushed down to the files is applied to those batches, which are then cut
 * down to `schema`. */
typedef struct {
    col_field wide, schema;
    col_set picked;       /* The columns of `wide` that are in `schema`. */
    col_set image_picked; /* CDC: the members of an image that are in `schema`. */
    col_set removed;      /* Those of the selection's columns that a removed key's row has. */
    expr *filter;         /* Bound to the full schema. It prunes partitions, and the selection may borrow it. */
    expr *wide_filter, *image_filter; /* Applied late: to a `wide` batch, or to either CDC image. May be NULL. */
} read_shape;

typedef struct {
    tbl_state *state;
    arena a;
    read_query query;
    tbl_schema schema;
    tbl_keys keys;
    read_context context;
    read_selection selection;
    read_shape shape;
    keymap commits, wanted, wanted_exactly; /* What the selection's keymaps point to. */
    VEC(keymap *) split_keys;               /* The splits' `only`, to be freed. */
    index_kind index_used;
    const char *secondary_index; /* The one that gave the selection's keys, or NULL. */
    const char *passed_over;     /* Why none did, if the filter has one's column. */
    bool is_lookup;
    tbl_view view;
    VEC(scan_split) splits;

    /* For explaining the query. */
    size_t partitions_read, partitions_skipped, bases_skipped;
    size_t slices_skipped; /* By the metadata table's statistics. */
    bool listed_by_metadata;
} read_plan;

/* Retains `state`, which needs the archive if the query has a time. `out` must not move, and the caller clears it
 * even after a failure. In a worker, whose state is only a task's part of the table, the plan starts without splits. */
parka_status plan_make(tbl_state *state, const read_query *query, read_plan *out, parka_error *err);
void plan_clear(read_plan *plan);

/* Plans the files of `whole`, less those that `filter` rules out. `whole` must outlive `out`, which the caller
 * clears even after a failure. */
parka_status plan_narrow(const read_plan *whole, const text_list *columns, const char *filter, read_plan *out,
                         parka_error *err);
/* Roughly how many rows the plan's files hold. Opens none of them. */
uint64_t plan_estimate_rows(const read_plan *plan);

/* Lets through only the rows that these instants wrote. Sorts them. */
parka_status plan_select_commits(read_plan *plan, text_list instants, parka_error *err);
/* Copies into `a` what the query points to. */
parka_status plan_keep_query(arena *a, read_query *query, parka_error *err);

/* The steps of plan_make. */
parka_status plan_shape(read_plan *plan, const read_query *query, parka_error *err);
parka_status plan_incremental(read_plan *plan, parka_error *err);
parka_status plan_replaced(read_plan *plan, parka_error *err);
parka_status plan_cdc(read_plan *plan, parka_error *err);
/* If the filter lets only some values of a column pass, and a secondary index has those, sets the selection's keys to
 * those of their rows. The plan has its view, and no splits yet. */
parka_status plan_ask_secondary_index(read_plan *plan, parka_error *err);
/* Drops the splits that statistics rule out. All must be of the kind SPLIT_ROWS. */
parka_status plan_skip_slices(read_plan *plan, parka_error *err);
/* Sets `*allowed` to whether the filter lets rows of the file group's partition through. Call it for every file
 * group in the view's order, with the same variable: it decides and counts only at the first of each partition. */
parka_status plan_allows(read_plan *plan, const view_file_group *file_group, bool *allowed, parka_error *err);
