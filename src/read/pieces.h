/* Work that holds rows of a slice in memory is tried whole, and if they do not fit, in pieces by the hash of the key.
 * Each piece reads the files again, so a tight limit costs time and never the answer. */
#pragma once

#include "read/context.h"

/* Does the work for the keys of `context->piece`. It leaves nothing behind if it fails. */
typedef parka_status piece_fn(void *self, const read_context *context, parka_error *err);

/* Succeeds with each key in exactly one call that succeeded. */
parka_status pieces_run(const read_context *context, piece_fn *work, void *self, parka_error *err);

bool piece_is_whole(const read_context *context);
/* Unmarks the keys of other pieces. */
void piece_narrow(const read_context *context, const col_array *keys, uint8_t *marks);

/* Fails the piece, so that it is split, if it holds too much after `done` of `total` like steps. */
parka_status piece_check_room(const read_context *context, const col_array *held, size_t done, size_t total,
                              parka_error *err);
