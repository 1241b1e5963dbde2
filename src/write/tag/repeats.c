/* All that a key's rows leave behind is the winner, and whether an unconditional delete came before it. So the winner
 * is kept, and the first such delete. */
#include "write/tag/repeats.h"

#include "write/tag/dedupe.h"

#define NO_ROW UINT64_MAX

parka_status repeats_have_few_keys(const staged_input *staged, const spool *rows, size_t most_keys, bool *out,
                                   parka_error *err) {
    spool_reader reader = {.from = rows};
    keymap seen = {.mem = staged->target->env->mem};
    const col_array *run;
    parka_status rc = PARKA_OK;
    while (!rc && keymap_count(&seen) <= most_keys && !(rc = spool_next(&reader, &run, err)) && run) {
        col_array keys = {0};
        rc = dedupe_keys_of(staged, run, &keys, err);
        if (!rc) rc = keymap_add(&seen, &keys, NULL, err);
        col_clear(&keys);
    }

    *out = keymap_count(&seen) <= most_keys;
    keymap_clear(&seen);
    spool_reader_clear(&reader);
    return rc;
}

/* Places in the spool. */
typedef struct {
    uint64_t winner, first_delete;
} kept_rows;

typedef struct {
    incoming_keys incoming; /* Holds the winners so far, and the rows since the losers were last dropped. */
    VEC(kept_rows) kept;    /* For each key. */
} thinner;

/* Leaves one row for each key, which has the key's number. */
static parka_status drop_losers(incoming_keys *incoming, parka_error *err) {
    uint32_t *winners = incoming->winners.at;
    size_t count = incoming->winners.count;
    buf flags = {.mem = incoming->flags.mem};
    for (size_t key = 0; key < count; key++) buf_put_byte(&flags, incoming->flags.data[winners[key]]);
    buf_clear(&incoming->flags);
    incoming->flags = flags;
    TRY(buf_status(&flags, err));

    parka_status rc = PARKA_OK;
    if (incoming->orders.length) {
        col_array all = col_move(&incoming->orders);
        rc = col_init(flags.mem, all.field, &incoming->orders, err);
        if (!rc) rc = col_append_taken(&incoming->orders, &all, winners, count, err);
        col_clear(&all);
    }
    for (uint32_t key = 0; key < count; key++) winners[key] = key;
    return rc;
}

static parka_status take_run(const staged_input *staged, thinner *self, const col_array *run, uint64_t first_place,
                             parka_error *err) {
    const uint8_t unconditional_delete = INCOMING_DELETE | INCOMING_UNORDERED;
    incoming_keys *incoming = &self->incoming;
    size_t first_row = incoming->flags.size;
    uint32_t *numbers = mem_alloc(self->kept.mem, run->length * sizeof *numbers);
    parka_status rc = numbers && VEC_RESERVE(&self->kept, run->length) ? PARKA_OK : err_memory(err);
    if (!rc) rc = dedupe_add_rows(staged, run, incoming, numbers, err);

    for (size_t i = 0; !rc && i < run->length; i++) {
        if (numbers[i] == self->kept.count) VEC_PUSH(&self->kept, (kept_rows){NO_ROW, NO_ROW});
        kept_rows *kept = &self->kept.at[numbers[i]];
        if (incoming->winners.at[numbers[i]] == first_row + i) kept->winner = first_place + i;
        if ((incoming->flags.data[first_row + i] & unconditional_delete) == unconditional_delete)
            kept->first_delete = MIN(kept->first_delete, first_place + i);
    }
    mem_free(numbers);
    return rc || incoming->flags.size < 2 * incoming->winners.count ? rc : drop_losers(incoming, err);
}

static parka_status copy_kept(const staged_input *staged, const thinner *self, const col_array *run,
                              uint64_t first_place, spool *out, parka_error *err) {
    col_array keys = {0};
    uint32_t *targets;
    TRY(MEM_NEW(self->kept.mem, targets, 2 * run->length, err));
    parka_status rc = dedupe_keys_of(staged, run, &keys, err);
    if (!rc) keymap_find(&self->incoming.keys, &keys, targets + run->length, targets); /* It finds every row. */

    for (size_t i = 0; !rc && i < run->length; i++) {
        kept_rows kept = self->kept.at[targets[i]];
        targets[i] = kept.winner == first_place + i || kept.first_delete == first_place + i ? 0 : KEY_ABSENT;
    }
    if (!rc) rc = spool_scatter(run, targets, &out, 1, err);
    col_clear(&keys);
    mem_free(targets);
    return rc;
}

parka_status repeats_thin_out(const staged_input *staged, const spool *rows, spool *out, size_t *out_late,
                              parka_error *err) {
    thinner self = {.kept.mem = staged->target->env->mem};
    spool_reader reader = {.from = rows};
    const col_array *run;
    parka_status rc;

    TRY_DONE(incoming_keys_init(staged, &self.incoming, err));
    for (uint64_t place = 0; !(rc = spool_next(&reader, &run, err)) && run; place += run->length) {
        TRY_DONE(take_run(staged, &self, run, place, err));
        TRY_DONE(progress_poll(&staged->target->progress, err));
    }
    *out_late = self.incoming.num_late;

    reader.next = 0;
    for (uint64_t place = 0; !rc && !(rc = spool_next(&reader, &run, err)) && run; place += run->length)
        TRY_DONE(copy_kept(staged, &self, run, place, out, err));
    if (!rc) rc = spool_seal(out, err);
done:
    spool_reader_clear(&reader);
    incoming_keys_clear(&self.incoming);
    VEC_CLEAR(&self.kept);
    return rc;
}
