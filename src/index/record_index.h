/* Looks keys up in the metadata table's global record index, which names the file group of every live key. */
#pragma once

#include "column/keys/keymap.h"
#include "table/state.h"

typedef struct {
    /* False if the table has no such index, or none that answers for this very state. Nothing else is then set, and the
     * caller has to probe the files. */
    bool answered;
    tl_file_group_ids file_groups; /* Those that hold any of the keys. */
    uint32_t *file_group_of;       /* For each key its place in `file_groups`, or KEY_ABSENT if no row has it. */
} record_locations;

/* Whether the properties list the index, in its global form. Keys are then unique across partitions, and every write
 * must keep them so. */
bool record_index_is_listed(const tbl_config *config);

/* `record_keys` is a string array without nulls, formatted as stored, in any order and with repeats. Reads only the
 * blocks that could hold them. The result lives in `a`. */
parka_status record_index_find(const tbl_state *state, const col_array *record_keys, arena *a, record_locations *out,
                               parka_error *err);
