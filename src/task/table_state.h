/* What a task carries of its table, so that a worker reads no timeline and lists no partition: the properties, one
 * schema, the instants without their files, and the task's own slices. No view can be made from such a state. */
#pragma once

#include "table/files/view.h"
#include "table/schema/schema.h"
#include "util/encoding/wire.h"

/* `schema` is the table's at `as_of`, and what schema_load will give on the other side. */
parka_status task_table_state_pack(const tbl_state *state, const tbl_schema *schema, tl_as_of as_of, buf *out,
                                   parka_error *err);
/* Fills a state that has its environment and its arena, which is the reader's. */
parka_status task_table_state_unpack(wire_reader *r, tbl_state *state, parka_error *err);

/* The slice has passed view_check_slice, or is zeroed. It arrives in a file group that has only its files. */
void task_pack_slice(const tbl_state *state, const view_slice *slice, buf *out);
void task_unpack_slice(wire_reader *r, tbl_state *state, view_slice *out);

void task_pack_stat(const tl_write_stat *stat, buf *out);
void task_unpack_stat(wire_reader *r, tl_write_stat *out);
