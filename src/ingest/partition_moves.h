/* For a table whose key is unique only in its partition, where a write looks nowhere else. Makes deletes and moves
 * reach their key in every partition: before each such row goes a delete for each other partition that has the key, in
 * the table or by an earlier row. */
#pragma once

#include "column/source.h"
#include "ingest/sink.h"

typedef struct partition_moves partition_moves;

/* Whether a key can be in a partition where the write would not look for it. */
parka_status partition_moves_are_needed(const ingest_sink *sink, bool *out, parka_error *err);

/* `schema` is that of every batch, and has the delete flag. The caller frees `out` even after a failure. */
parka_status partition_moves_new(const ingest_sink *sink, const col_field *schema, partition_moves **out,
                                 parka_error *err);
void partition_moves_free(partition_moves *r);

typedef enum { ROLE_STAYS, ROLE_MOVES, ROLE_DELETES, ROLE_IGNORED } move_role;

/* The first pass. `roles` has a byte for each row. */
parka_status partition_moves_note(partition_moves *r, const col_array *batch, const uint8_t *roles, parka_error *err);
/* Between the passes: reads the table's key and partition columns. */
parka_status partition_moves_find(partition_moves *r, parka_error *err);
/* The second pass. Replaces `batch`, and appends to `origins` a uint32 for each row: the given row that caused it. */
parka_status partition_moves_apply(partition_moves *r, col_array *batch, const uint8_t *roles, buf *origins,
                                   parka_error *err);
