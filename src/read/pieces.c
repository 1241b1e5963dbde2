#include "read/pieces.h"

#define ALL_HASHES (UINT64_C(1) << 32)
#define BYTES_PER_ROW 64                /* Of the hash table and lists that find a row's partner. */
#define LEAST_HASHES (ALL_HASHES / 128) /* A limit that is far too small is exceeded instead. */

struct key_piece {
    uint64_t first, size; /* Of hashes. */
    uint64_t split;       /* Into how many, once it has proved too large. */
};

static parka_status run_piece(read_context context, struct key_piece piece, piece_fn *work, void *self,
                              parka_error *err) {
    context.piece = &piece;
    parka_status rc = work(self, &context, err);
    if (!piece.split) return rc;
    for (uint64_t i = 0; i < piece.split; i++) {
        uint64_t start = piece.size * i / piece.split, end = piece.size * (i + 1) / piece.split;
        TRY(run_piece(context, (struct key_piece){piece.first + start, end - start, 0}, work, self, err));
    }
    return PARKA_OK;
}

parka_status pieces_run(const read_context *context, piece_fn *work, void *self, parka_error *err) {
    return run_piece(*context, (struct key_piece){.size = ALL_HASHES}, work, self, err);
}

bool piece_is_whole(const read_context *context) { return !context->piece || context->piece->size == ALL_HASHES; }

void piece_narrow(const read_context *context, const col_array *keys, uint8_t *marks) {
    for (size_t row = 0; !piece_is_whole(context) && row < keys->length; row++)
        marks[row] &= (keymap_spread(keys, row) & (ALL_HASHES - 1)) - context->piece->first < context->piece->size;
}

parka_status piece_check_room(const read_context *context, const col_array *held, size_t done, size_t total,
                              parka_error *err) {
    struct key_piece *piece = context->piece;
    uint64_t bytes = col_size_bytes(held) + held->length * BYTES_PER_ROW, room = read_room_bytes(context->env) / 2;
    if (!piece || piece->size < 2 * LEAST_HASHES || held->length < 2 || bytes <= room) return PARKA_OK;
    uint64_t enough = MIN(bytes * 5 / 4 / room, held->length) * total / done + 1;
    piece->split = MIN(enough, piece->size / LEAST_HASHES);
    return err_memory(err);
}
