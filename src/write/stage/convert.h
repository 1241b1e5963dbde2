/* Turns input batches into staged rows: the table's columns and types, checked row by row. */
#pragma once

#include "write/staged_input.h"

typedef struct {
    staged_input *staged;
    col_source *source;
    size_t *origins;    /* For each staged column, the input's, or COL_ABSENT. */
    size_t flag_origin; /* The input's column that marks deletes, or COL_ABSENT. */
    bool by_meta;
} stager;

/* Settles the write's schemas from the input's. With `by_meta` the input is a scan of the table itself, whose meta
 * columns say where each row is. */
parka_status stage_bind(staged_input *staged, col_source *source, bool by_meta, stager *out, parka_error *err);

/* PARKA_SCHEMA_MISMATCH, unless whole rows may come without this column of the table, which `input` lacks. */
parka_status stage_check_missing(const tbl_settings *settings, const col_field *column, const col_field *input,
                                 parka_error *err);

/* Moves the columns of the source's latest batch into `out`, which the caller clears even after a failure. */
parka_status stage_convert(const stager *self, col_array *batch, col_array *out, parka_error *err);

/* If `rc` is about a bad row, adds to the message where in the input that row was. Returns `rc`. */
parka_status stage_add_context(const stager *self, size_t row, parka_status rc, parka_error *err);

/* A byte for each staged row, set for a delete, or NULL if the input marks none. */
static inline const uint8_t *staged_flags(const staged_input *staged, const col_array *rows) {
    return staged->has_flag ? rows->children[staged->row.num_children - 1].values.data : NULL;
}
