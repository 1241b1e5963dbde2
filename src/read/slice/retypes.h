/* A reader converts a value straight from its file's type to the table's. After several changes of a column's type that
 * may not be what the changes in order made of it, and an overwrite may give a column any type at all. A change of
 * columns checks only the files that are live, so whoever reads others, or widens a type, checks them here. */
#pragma once

#include "table/context.h"
#include "util/vec.h"

typedef struct {
    tbl_schema before, after;
    const tl_instant *commit; /* NULL if the change is yet to be made. */
    bool is_overwrite;
} retype_step;

typedef VEC(retype_step) retype_steps;

/* Whether a field that both schemas have is of another type in `after`. */
parka_status retypes_any(const retype_step *step, arena *a, bool *out, parka_error *err);

/* Adds the commits after `from`, and up to `to`, that may have changed a type. */
parka_status retypes_list(const read_context *context, tl_as_of from, tl_as_of to, arena *a, retype_steps *out,
                          parka_error *err);

/* PARKA_UNSUPPORTED if a file of the slice would be misread in one of the `columns`, which may be NULL for all. */
parka_status retypes_check_slice(const read_context *context, const retype_steps *steps, const view_slice *slice,
                                 const col_set *columns, parka_error *err);
