/* For a table whose key is unique only in its partition, where a write looks nowhere else. Makes deletes and moves
 * reach their key in every partition: before each such row goes a delete for each other partition that has the key, in
 * the table or by an earlier row. */
#pragma once

#include "column/source.h"
#include "ingest/sink.h"

typedef struct rehomer rehomer;

/* Whether a key can be in a partition where the write would not look for it. */
parka_status rehome_is_needed(const ingest_sink *sink, bool *out, parka_error *err);

/* `schema` is that of every batch, and has the delete flag. The caller frees `out` even after a failure. */
parka_status rehome_new(const ingest_sink *sink, const col_field *schema, rehomer **out, parka_error *err);
void rehome_free(rehomer *r);

typedef enum { REHOME_STAYS, REHOME_MOVES, REHOME_DELETES, REHOME_IGNORED } rehome_role;

/* The first pass. `roles` has a byte for each row. */
parka_status rehome_note(rehomer *r, const col_array *batch, const uint8_t *roles, parka_error *err);
/* Between the passes: reads the table's key and partition columns. */
parka_status rehome_find(rehomer *r, parka_error *err);
/* The second pass. Replaces `batch`, and appends to `origins` a uint32 for each row: the given row that caused it. */
parka_status rehome_apply(rehomer *r, col_array *batch, const uint8_t *roles, buf *origins, parka_error *err);
