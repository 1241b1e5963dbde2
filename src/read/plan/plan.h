/* A query, pinned to one state of the table and broken into independent tasks. */
#pragma once

#include "read/slice/selection.h"
#include "table/config/index_choice.h"

typedef struct {
    parka_query kind;
    const char *start, *end; /* Instant times, or NULL for the beginning and for now. */
    bool by_completion;
    const text_list *columns; /* NULL for all. */
    const char *filter;
    bool meta, deletes;
    const col_array *key_rows; /* For a lookup, a batch of the key columns. */
} read_query;

static inline bool query_is_ranged(parka_query kind) { return kind >= PARKA_INCREMENTAL; }

typedef enum {
    TASK_ROWS,      /* The selected rows of `after`. */
    TASK_REMOVED,   /* The keys of `before` that none of `afters` has. */
    TASK_UNSTAMPED, /* The rows that differ from `before` to `after` though no commit of the range stamped them. */
    TASK_INSERTED,  /* CDC: every row of `after`. */
    TASK_DELETED,   /* CDC: every row of `before`. */
    TASK_CHANGED,   /* CDC: from `logged` change files, or else by comparing the two. */
    TASK_REPLACED, /* The rows of `before` that stand in none of `afters`; with none, those that the new logs of `after`
                      name. */
} task_kind;

/* CDC: which of a file group's changes a task gives. */
typedef enum { GIVES_ALL, GIVES_DELETES, GIVES_OTHERS } task_changes;

typedef struct {
    task_kind kind;
    task_changes gives;
    view_slice before, after;
    const char *instant;
    const tl_write_stat *logged;
    const view_slice **afters;
    size_t num_afters;
    const keymap *only; /* Those of the selection's keys that an index places here; NULL for all of them. */
} scan_split;

enum { CDC_OP, CDC_TIME, CDC_BEFORE_IMAGE, CDC_AFTER_IMAGE, CDC_COLUMNS };

/* What the tasks make is `wide`. Where a filter could not go down to them, it is applied to that, and the result is
 * then cut down to `schema`. */
typedef struct {
    col_field wide, schema;
    col_set picked;       /* The columns of `wide` that are in `schema`. */
    col_set image_picked; /* CDC: the members of an image that are in `schema`. */
    col_set removed;      /* Those of the selection's columns that a removed key's row has. */
    expr *filter;         /* Bound to the full schema. It prunes partitions, and the selection may borrow it. */
    expr *wide_filter, *image_filter;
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
    keymap commits, wanted, wanted_exactly;
    buf task_keys; /* Pointers to the tasks' keymaps. */
    index_kind index_used;
    bool is_lookup;
    tbl_view view;
    buf tasks;
    size_t partitions_read, partitions_skipped, bases_skipped;
    size_t slices_skipped; /* By the metadata table's statistics. */
    bool listed_by_metadata;
} read_plan;

/* Retains `state`, which needs the archive if the query has a time. `out` must not move, and the caller clears it even
 * after a failure. The plan of a task's table state gets no tasks. */
parka_status plan_make(tbl_state *state, const read_query *query, read_plan *out, parka_error *err);
void plan_clear(read_plan *plan);

/* The same files as `whole`, less those that `filter` rules out. `whole` must outlive `out`, and the caller clears that
 * even after a failure. */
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
/* Every task is of the kind TASK_ROWS. */
parka_status plan_skip_slices(read_plan *plan, parka_error *err);
/* Whether the filter lets rows of the partition through. Asked in the order of the view, it counts each once. */
parka_status plan_allows(read_plan *plan, const view_group *group, bool *allowed, parka_error *err);
