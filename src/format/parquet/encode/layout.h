/* How a column's type is laid out in the files that we write.
 *   list:  <name> (LIST) { repeated group list { element } }
 *   map:   <name> (MAP)  { repeated group key_value { required key; value } } */
#pragma once

#include "format/parquet/decode/metadata.h"
#include "format/parquet/encode/thrift.h"

/* The leaves of top-level columns, in the file's order. They borrow the fields, and have no `path`. */
typedef struct {
    pq_leaf *leaves;
    size_t count;
} pq_layout;

parka_status pq_layout_make(arena *a, const col_field *columns, size_t count, pq_layout *out, parka_error *err);

/* Whether the pages of one leaf would mean the same under the other, given that their columns have one type. */
bool pq_leaves_alike(const pq_leaf *a, const pq_leaf *b);

/* Fields that `model`, which may be NULL, has under the same name and kind take over its kept annotations. */
void pq_put_schema(pq_struct *s, unsigned id, const col_field *schema, const pq_file *model);
void pq_put_path(pq_struct *s, unsigned id, const pq_leaf *leaf);
