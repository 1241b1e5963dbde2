/* Makes deletes and updates reach their key in every partition of a table that has no global index. A write to such a
 * table looks for a key only in the row's own partition. But a change event may delete a key without naming its
 * partition, or move it to another.
 *
 * So before each such row this adds a delete for each other partition that has the key, whether in the table or from an
 * earlier row of the input. It takes two passes over the input: the first collects the keys, and the second adds the
 * deletes. */
#pragma once

#include "column/source.h"
#include "ingest/sink.h"
#include "util/vec.h"

typedef struct partition_moves partition_moves;

/* Whether a key can be in a partition where the write would not look for it. */
parka_status partition_moves_are_needed(const ingest_sink *sink, bool *out, parka_error *err);

/* `schema` is that of every batch, and has the delete flag. `*out` stays NULL if the schema lacks a key or partition
 * field. The caller frees it even after a failure. */
parka_status partition_moves_new(const ingest_sink *sink, const col_field *schema, partition_moves **out,
                                 parka_error *err);
void partition_moves_free(partition_moves *moves);

typedef enum {
    ROLE_STAYS, /* An insert, or an update that is known to keep its partition. */
    ROLE_MOVES, /* An update whose key may have been in another partition. */
    ROLE_DELETES,
    ROLE_IGNORED, /* The write will reject the row. */
} move_role;

/* The first pass. `roles` has a move_role for each row. */
parka_status partition_moves_note(partition_moves *moves, const col_array *batch, const uint8_t *roles,
                                  parka_error *err);
/* Between the passes: reads the table's key and partition columns. */
parka_status partition_moves_find(partition_moves *moves, parka_error *err);
/* The second pass. Replaces `batch` by one with the deletes added. For each row of the result, appends to `origins` the
 * given row that it is, or that caused it. */
parka_status partition_moves_apply(partition_moves *moves, col_array *batch, const uint8_t *roles, vec_u32 *origins,
                                   parka_error *err);
