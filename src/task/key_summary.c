#include "task/key_summary.h"

#include "column/keys/sortable.h"
#include "task/shuffle.h"
#include "write/tag/dedupe.h"

#define KEYS_PER_WORD 4 /* One key in 200 then passes that is not there. */

static const col_field word_column = {.name = "word", .kind = COL_INT64};
static const col_field word_row = {
    .name = "", .kind = COL_STRUCT, .num_children = 1, .children = (col_field *)&word_column};

static size_t word_of(uint64_t hash, size_t num_words) { return (size_t)((hash >> 32) * num_words >> 32); }

static uint64_t bits_of(uint64_t hash) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 24; shift += 6) bits |= UINT64_C(1) << (hash >> shift & 63);
    return bits;
}

/* `bounds` is zeroed, or has two rows. */
static parka_status widen_bounds(col_array *bounds, const col_array *keys, parka_error *err) {
    size_t least = 0, greatest = 0;
    for (size_t row = 1; row < keys->length; row++) {
        if (col_sortable_less(keys, row, keys, least)) least = row;
        if (col_sortable_less(keys, greatest, keys, row)) greatest = row;
    }
    bool is_lower = !bounds->length || col_sortable_less(keys, least, bounds, 0);
    bool is_higher = !bounds->length || col_sortable_less(bounds, 1, keys, greatest);

    col_array old = col_move(bounds);
    parka_status rc = col_init(col_mem(keys), keys->field, bounds, err);
    if (!rc) rc = col_append_range(bounds, is_lower ? keys : &old, is_lower ? least : 0, 1, err);
    if (!rc) rc = col_append_range(bounds, is_higher ? keys : &old, is_higher ? greatest : 1, 1, err);
    col_clear(&old);
    return rc;
}

void key_summary_open(const staged_input *staged, spool out[SUMMARY_SPOOLS]) {
    out[SUMMARY_FILTER] = (spool){.area = &staged->target->spill, .schema = &word_row};
    out[SUMMARY_BOUNDS] = (spool){.area = &staged->target->spill, .schema = &staged->key_row};
}

static parka_status add_run(const staged_input *staged, const col_array *run, col_array *words, col_array *bounds,
                            parka_error *err) {
    col_array keys = {0};
    parka_status rc = dedupe_keys_of(staged, run, &keys, err);
    for (size_t row = 0; !rc && row < keys.length; row++) {
        uint64_t hash = key_split_hash(&keys, row);
        COL_VALUES(words, uint64_t)[word_of(hash, words->length)] |= bits_of(hash);
    }
    if (!rc) rc = widen_bounds(bounds, &keys, err);
    col_clear(&keys);
    return rc;
}

/* The tail's one column has its rows already. */
static parka_status seal(spool *s, parka_error *err) {
    TRY(col_commit_rows(&s->tail, s->tail.children->length, NULL, err));
    return spool_seal(s, err);
}

parka_status key_summary_make(const staged_input *staged, const spool *rows, uint64_t most_bytes,
                              spool out[SUMMARY_SPOOLS], parka_error *err) {
    size_t num_words = (size_t)MIN(MIN(rows->rows / KEYS_PER_WORD, most_bytes / sizeof(uint64_t)), INT32_MAX) + 1;
    spool_reader reader = {.from = rows};
    col_array bounds = {0};
    const col_array *run;
    parka_status rc;
    if (!rows->rows) return PARKA_OK;

    for (size_t i = 0; i < SUMMARY_SPOOLS; i++) TRY(spool_open_tail(&out[i], err));
    col_array *words = out[SUMMARY_FILTER].tail.children;
    buf_fill(&words->values, 0, num_words * sizeof(uint64_t));
    TRY(col_commit_rows(words, num_words, NULL, err));
    while (!(rc = spool_next(&reader, &run, err)) && run) TRY_DONE(add_run(staged, run, words, &bounds, err));

    if (!rc) rc = col_append_range(out[SUMMARY_BOUNDS].tail.children, &bounds, 0, bounds.length, err);
    for (size_t i = 0; !rc && i < SUMMARY_SPOOLS; i++) rc = seal(&out[i], err);
done:
    spool_reader_clear(&reader);
    col_clear(&bounds);
    return rc;
}

parka_status key_summaries_add(key_summaries *all, const spool summary[SUMMARY_SPOOLS], parka_error *err) {
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < SUMMARY_SPOOLS; i++) {
        spool_reader reader = {.from = &summary[i]};
        const col_array *run;
        while (!rc && !(rc = spool_next(&reader, &run, err)) && run) {
            if (i == SUMMARY_BOUNDS) rc = widen_bounds(&all->bounds, run->children, err);
            else VEC_APPEND(&all->words, COL_VALUES(run->children, uint64_t), run->length);
        }
        spool_reader_clear(&reader);
    }

    VEC_PUSH(&all->ends, all->words.count);
    return !rc && (all->words.failed || all->ends.failed) ? err_memory(err) : rc;
}

void key_summaries_mark(const key_summaries *all, const col_array *keys, uint8_t *marks) {
    key_split split = shuffle_key_split((uint32_t)all->ends.count);
    for (size_t row = 0; row < keys->length; row++) {
        size_t shard = key_split_range(split, keys, row), first = shard ? all->ends.at[shard - 1] : 0;
        size_t num_words = all->ends.at[shard] - first;
        uint64_t hash = key_split_hash(keys, row), bits = bits_of(hash);
        marks[row] = num_words && (all->words.at[first + word_of(hash, num_words)] & bits) == bits;
    }
}

void key_summaries_clear(key_summaries *all) {
    VEC_CLEAR(&all->words);
    VEC_CLEAR(&all->ends);
    col_clear(&all->bounds);
}
