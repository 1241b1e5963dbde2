#include "read/slice/shards.h"

#include "column/spool.h"

#define PILES 128 /* A piece has at least one, so a limit that is far too small is exceeded instead. */
#define FEW_PIECES 8
#define BYTES_PER_ROW 64 /* Of the hash table and lists that find a row's partner. */

struct piece_deck {
    piece_deck *next;
    span name;
    col_field schema;
    spool piles[PILES];
};

typedef struct {
    arena a;
    spill_area spill;
    piece_deck *decks;
} deck_box;

struct key_piece {
    deck_box *box;
    size_t first, size; /* Of piles. */
    size_t split;       /* Into how many, once it has proved too large. */
};

static parka_status run_piece(read_context context, struct key_piece piece, piece_fn *work, void *self,
                              parka_error *err) {
    context.piece = &piece;
    parka_status rc = work(self, &context, err);
    if (!piece.split) return rc;
    for (size_t i = 0; i < piece.split; i++) {
        size_t start = piece.size * i / piece.split, end = piece.size * (i + 1) / piece.split;
        TRY(run_piece(context, (struct key_piece){piece.box, piece.first + start, end - start, 0}, work, self, err));
    }
    return PARKA_OK;
}

parka_status pieces_run(const read_context *context, piece_fn *work, void *self, parka_error *err) {
    const tbl_env *env = context->env;
    deck_box box = {.a.mem = env->mem};
    spill_init(&box.spill, env->mem, env->spill_folder, read_batch_bytes(env));
    box.spill.budget_bytes = (int64_t)(read_room_bytes(env) / 4);
    parka_status rc = run_piece(*context, (struct key_piece){.box = &box, .size = PILES}, work, self, err);
    for (piece_deck *deck = box.decks; deck; deck = deck->next) {
        for (size_t i = 0; i < PILES; i++) spool_clear(&deck->piles[i]);
    }
    spill_clear(&box.spill);
    arena_clear(&box.a);
    return rc;
}

parka_status pieces_try_whole(const read_context *context, piece_fn *work, void *self, bool *fits, parka_error *err) {
    struct key_piece piece = {.size = PILES};
    read_context whole = *context;
    whole.piece = &piece;
    parka_status rc = work(self, &whole, err);
    *fits = !piece.split;
    return *fits ? rc : PARKA_OK;
}

bool piece_is_whole(const read_context *context) { return !context->piece || context->piece->size == PILES; }

bool piece_is_one_of_few(const read_context *context) { return context->piece->size >= PILES / FEW_PIECES; }

parka_status piece_check_room(const read_context *context, const col_array *held, size_t done, size_t total,
                              parka_error *err) {
    struct key_piece *piece = context->piece;
    if (!piece || piece->size < 2 || held->length < 2) return PARKA_OK;
    uint64_t bytes = col_size_bytes(held) + held->length * BYTES_PER_ROW, room = read_room_bytes(context->env) / 2;
    if (bytes <= room) return PARKA_OK;
    uint64_t enough = MIN(bytes * 5 / 4 / room, held->length) * total / done + 1;
    piece->split = (size_t)MIN(enough, piece->size);
    return err_memory(err);
}

parka_status piece_deal(piece_deck *deck, const col_array *rows, const col_array *keys, parka_error *err) {
    spool *piles[PILES];
    uint32_t *numbers;
    TRY(MEM_NEW(col_mem(rows), numbers, rows->length + 1, err));
    for (size_t row = 0; row < rows->length; row++) numbers[row] = (uint32_t)(keymap_spread(keys, row) % PILES);
    for (size_t i = 0; i < PILES; i++) piles[i] = &deck->piles[i];
    parka_status rc = spool_deal(rows, numbers, piles, PILES, err);
    mem_free(numbers);
    return rc;
}

static parka_status find_deck(deck_box *box, const piece_source *source, piece_deck **out, parka_error *err) {
    piece_deck *deck = box->decks;
    while (deck && !span_equal(deck->name, source->name)) deck = deck->next;
    if ((*out = deck)) return PARKA_OK;
    uint8_t *name;
    TRY(ARENA_NEW(&box->a, deck, 1, err));
    TRY(ARENA_NEW(&box->a, name, source->name.size, err));
    TRY(col_field_copy(&box->a, source->schema, &deck->schema, err));
    deck->name = (span){memcpy(name, source->name.at, source->name.size), source->name.size};
    for (size_t i = 0; i < PILES; i++) deck->piles[i] = (spool){.area = &box->spill, .schema = &deck->schema};
    deck->next = box->decks;
    box->decks = *out = deck;
    TRY(source->deal_all(source->self, deck, err));
    for (size_t i = 0; i < PILES; i++) TRY(spool_spill(&deck->piles[i], err));
    return PARKA_OK;
}

parka_status piece_draw(const read_context *context, const piece_source *source, parka_error *err) {
    const struct key_piece *piece = context->piece;
    piece_deck *deck;
    parka_status rc = find_deck(piece->box, source, &deck, err);
    for (size_t i = 0; !rc && i < piece->size; i++) {
        spool_reader reader = {.from = &deck->piles[piece->first + i]};
        const col_array *rows;
        while (!(rc = spool_next(&reader, &rows, err)) && rows && !(rc = source->take(source->self, rows, err))) {
        }
        spool_reader_clear(&reader);
        if (!rc) rc = piece_check_room(context, source->held, i + 1, piece->size, err);
    }
    return rc;
}
