/* Work that holds rows of a slice in memory is tried whole, and if they do not fit, in pieces by the hash of the key.
 * What the pieces read is then dealt once into piles in a scratch file, and each piece draws its own. If they are few,
 * each looks given keys up in the files instead. */
#pragma once

#include "table/context.h"

/* Does the work for the keys of `context->piece`. It leaves nothing behind if it fails. */
typedef parka_status piece_fn(void *self, const read_context *context, parka_error *err);

/* Succeeds with each key in exactly one call that succeeded. */
parka_status pieces_run(const read_context *context, piece_fn *work, void *self, parka_error *err);

/* Does the work whole, or sets `*fits` to false where pieces_run would split it. */
parka_status pieces_try_whole(const read_context *context, piece_fn *work, void *self, bool *fits, parka_error *err);

bool piece_is_whole(const read_context *context);
/* Whether there are so few pieces that each had better look its keys up in the files than have every row dealt. */
bool piece_is_one_of_few(const read_context *context);

/* Fails the piece, so that it is split, if it holds too much after `done` of `total` like steps. */
parka_status piece_check_room(const read_context *context, const col_array *held, size_t done, size_t total,
                              parka_error *err);

typedef struct piece_deck piece_deck;

typedef struct {
    span name; /* Sources of one name have the same rows. */
    const col_field *schema;
    parka_status (*deal_all)(void *self, piece_deck *deck, parka_error *err); /* By calls of piece_deal. */
    parka_status (*take)(void *self, const col_array *rows, parka_error *err);
    void *self;
    const col_array *held; /* What `take` adds to. */
} piece_source;

/* Gives `take` the source's rows of a piece that is not whole, pile by pile. */
parka_status piece_draw(const read_context *context, const piece_source *source, parka_error *err);
parka_status piece_deal(piece_deck *deck, const col_array *rows, const col_array *keys, parka_error *err);
