/* The second side is held in memory, in a hash table by key, and the first is streamed past it. If the second side is
 * too large for that, both are split by the hash, and each shard is compared by itself. */
#include "column/difference.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "column/cast/cast.h"
#include "column/keys/keymap.h"
#include "util/budget.h"

#define SHARD_BITS 6
#define NUM_SHARDS (1 << SHARD_BITS)
#define MOST_SPLITS 3
#define BYTES_PER_ROW 48 /* Of the hash table and the lists in held_rows. */
#define LEAST_ROOM_BYTES ((uint64_t)1 << 20)
#define MOST_ROOM_BYTES ((uint64_t)1 << 30)

/* One side: the caller's source, or a shard of it. */
typedef struct {
    col_source *source;
    col_array batch;
    spool_reader shard;
} side;

/* The second side's rows. Those with one hash are a bucket. */
typedef struct {
    col_array rows;
    keymap buckets;
    uint32_t *bucket_of;  /* For each row. */
    uint32_t *first;      /* For each bucket, its first row that has no match yet, or KEY_ABSENT. */
    uint32_t *next;       /* For each such row, the next of its bucket. */
    uint8_t *is_matched;  /* For each row. */
    uint8_t *has_removal; /* For each bucket. */
} held_rows;

static void side_clear(side *self) {
    col_clear(&self->batch);
    spool_reader_clear(&self->shard);
}

/* Lends the next rows, or gives NULL at the end. */
static parka_status side_next(const row_difference *difference, side *self, const col_array **out, parka_error *err) {
    if (difference->progress) TRY(progress_poll(difference->progress, err));
    if (!self->source) return spool_next(&self->shard, out, err);

    col_clear(&self->batch);
    TRY(self->source->next(self->source, &self->batch, err));
    *out = self->batch.length ? &self->batch : NULL;
    if (!*out || col_same_type(self->batch.field, difference->schema)) return PARKA_OK;
    col_cut_nanoseconds(&self->batch, difference->schema, NULL, 0);
    return col_cast(&self->batch, difference->schema, COL_CAST_PADDED, NULL, err);
}

/* ---- Hashes ---- */

static uint64_t hash_value(const col_array *column, size_t row, uint64_t hash) {
    if (col_is_null(column, row)) return hash * 31 + 1;
    if (!col_is_nested(column->field)) {
        span value = col_value_at(column, row);
        return XXH3_64bits_withSeed(value.at, value.size, hash);
    }

    if (column->field->kind == COL_STRUCT) {
        for (size_t i = 0; i < column->num_children; i++) hash = hash_value(&column->children[i], row, hash);
        return hash;
    }
    for (int32_t i = col_offsets(column)[row]; i < col_offsets(column)[row + 1]; i++)
        hash = hash_value(column->children, (size_t)i, hash);
    return hash * 31 + 2;
}

/* Gives a new array with the hash of each row's key, or without a key of the whole row. */
static parka_status hash_rows(const row_difference *difference, const col_array *rows, col_array *out,
                              parka_error *err) {
    const col_set *key = &difference->key;
    TRY(col_init(difference->spill->mem, &keymap_integers, out, err));
    if (!buf_extend(&out->values, rows->length * sizeof(uint64_t))) return err_memory(err);

    uint64_t *hashes = COL_VALUES(out, uint64_t);
    memset(hashes, 0, rows->length * sizeof *hashes);
    for (size_t i = 0; i < (key->count ? key->count : rows->num_children); i++) {
        const col_array *column = &rows->children[key->count ? key->at[i] : i];
        for (size_t row = 0; row < rows->length; row++) hashes[row] = hash_value(column, row, hashes[row]);
    }
    return col_commit_rows(out, rows->length, NULL, err);
}

/* ---- Comparing in memory ---- */

static parka_status append_marked(spool *to, const col_array *rows, const uint8_t *marks, parka_error *err) {
    if (!memchr(marks, 1, rows->length)) return PARKA_OK;
    TRY(spool_open_tail(to, err));
    TRY(col_append_selected(&to->tail, rows, marks, err));
    return spool_settle(to, err);
}

static parka_status index_rows(const row_difference *difference, held_rows *held, arena *a, parka_error *err) {
    size_t count = held->rows.length;
    col_array hashes = {0};
    TRY(ARENA_NEW(a, held->bucket_of, count + 1, err));
    TRY(ARENA_NEW(a, held->first, count + 1, err));
    TRY(ARENA_NEW(a, held->next, count + 1, err));
    TRY(ARENA_NEW(a, held->is_matched, count + 1, err));
    TRY(ARENA_NEW(a, held->has_removal, count + 1, err));
    if (!count) return PARKA_OK;

    parka_status rc = hash_rows(difference, &held->rows, &hashes, err);
    if (!rc) rc = keymap_add(&held->buckets, &hashes, held->bucket_of, err);
    col_clear(&hashes);
    if (rc) return rc;

    memset(held->first, 0xFF, count * sizeof *held->first);
    for (uint32_t row = 0; row < count; row++) {
        held->next[row] = held->first[held->bucket_of[row]];
        held->first[held->bucket_of[row]] = row;
    }
    return PARKA_OK;
}

/* Finds an equal row, and takes it out of its bucket, so that it matches only once. */
static bool take_match(held_rows *held, uint32_t bucket, const col_array *rows, size_t row) {
    for (uint32_t *link = &held->first[bucket]; *link != KEY_ABSENT; link = &held->next[*link]) {
        if (!col_rows_equal(&held->rows, *link, rows, row)) continue;
        held->is_matched[*link] = 1;
        *link = held->next[*link];
        return true;
    }
    held->has_removal[bucket] = 1;
    return false;
}

static parka_status match_batch(row_difference *difference, held_rows *held, const col_array *rows, parka_error *err) {
    col_array hashes = {0};
    uint8_t *is_removed;
    parka_status rc;
    TRY(MEM_NEW(difference->spill->mem, is_removed, rows->length + MEM_SLACK, err));
    TRY_DONE(hash_rows(difference, rows, &hashes, err));

    for (size_t row = 0; row < rows->length; row++) {
        uint32_t bucket = held->rows.length ? keymap_find_one(&held->buckets, &hashes, row) : KEY_ABSENT;
        is_removed[row] = bucket == KEY_ABSENT || !take_match(held, bucket, rows, row);
    }
    rc = append_marked(&difference->removed, rows, is_removed, err);
done:
    col_clear(&hashes);
    mem_free(is_removed);
    return rc;
}

/* In slices, so that no run of the result is much larger than a batch. */
static parka_status append_chosen(spool *to, const col_array *rows, const uint32_t *chosen, size_t count,
                                  parka_error *err) {
    size_t row_bytes = col_size_bytes(rows) / MAX(rows->length, 1) + 1;
    size_t step = MIN(to->area->run_bytes / row_bytes + 1, SPOOL_RUN_ROWS);
    for (size_t first = 0; first < count; first += step) {
        TRY(spool_open_tail(to, err));
        TRY(col_append_taken(&to->tail, rows, chosen + first, MIN(step, count - first), err));
        TRY(spool_settle(to, err));
    }
    return PARKA_OK;
}

/* A row that found its match counts on both sides after all, if another row of its key did not. */
static parka_status give_unmatched(row_difference *difference, const held_rows *held, parka_error *err) {
    uint32_t *added = held->next, *removed = held->bucket_of; /* Neither is written ahead of where it is read. */
    size_t num_added = 0, num_removed = 0;
    for (uint32_t row = 0; row < held->rows.length; row++) {
        uint32_t bucket = held->bucket_of[row];
        bool key_changed = difference->key.count && (held->has_removal[bucket] || held->first[bucket] != KEY_ABSENT);
        if (key_changed || !held->is_matched[row]) added[num_added++] = row;
        if (key_changed && held->is_matched[row]) removed[num_removed++] = row;
    }

    TRY(append_chosen(&difference->removed, &held->rows, removed, num_removed, err));
    return append_chosen(&difference->added, &held->rows, added, num_added, err);
}

static parka_status compare_held(row_difference *difference, side *before, held_rows *held, parka_error *err) {
    arena a = {.mem = difference->spill->mem};
    const col_array *rows;
    parka_status rc = index_rows(difference, held, &a, err);
    while (!rc && !(rc = side_next(difference, before, &rows, err)) && rows)
        rc = match_batch(difference, held, rows, err);
    if (!rc) rc = give_unmatched(difference, held, err);
    arena_clear(&a);
    return rc;
}

/* ---- Splitting ---- */

/* Where rows go that cannot be compared yet: to one of NUM_SHARDS spools, or at MOST_SPLITS all to one. */
typedef struct {
    spool *spools[NUM_SHARDS];
    unsigned depth;
} scatterer;

static parka_status scatter_rows(const row_difference *difference, const scatterer *to, const col_array *rows,
                                 parka_error *err) {
    col_array hashes = {0};
    uint32_t *shards;
    parka_status rc;
    TRY(MEM_NEW(difference->spill->mem, shards, rows->length + 1, err));
    TRY_DONE(hash_rows(difference, rows, &hashes, err));

    for (size_t row = 0; row < rows->length; row++)
        shards[row] = COL_VALUES(&hashes, uint64_t)[row] >> to->depth * SHARD_BITS & (NUM_SHARDS - 1);
    rc = spool_scatter(rows, shards, to->spools, NUM_SHARDS, err);
done:
    col_clear(&hashes);
    mem_free(shards);
    return rc;
}

static parka_status scatter_rest(const row_difference *difference, const scatterer *to, side *from, parka_error *err) {
    const col_array *rows;
    parka_status rc = PARKA_OK;
    while (!rc && !(rc = side_next(difference, from, &rows, err)) && rows) rc = scatter_rows(difference, to, rows, err);
    for (size_t i = 0; !rc && i < NUM_SHARDS; i++) rc = spool_spill(to->spools[i], err);
    return rc;
}

static parka_status compare_sides(row_difference *difference, side *before, side *after, unsigned depth,
                                  parka_error *err);

/* `held` and `pending` are the rows of `after` that have been read. A shard that is still too large after MOST_SPLITS
 * has one row very many times. All its rows then count as removed and added, which is true, if not the least. */
static parka_status compare_shards(row_difference *difference, side *before, side *after, col_array *held,
                                   const col_array *pending, unsigned depth, parka_error *err) {
    scatterer old_rows = {.depth = depth}, new_rows = {.depth = depth};
    spool *shards;
    parka_status rc;
    TRY(MEM_NEW(difference->spill->mem, shards, 2 * NUM_SHARDS, err));
    for (size_t i = 0; i < NUM_SHARDS; i++) {
        shards[2 * i] = shards[2 * i + 1] = (spool){.area = difference->spill, .schema = difference->schema};
        old_rows.spools[i] = depth < MOST_SPLITS ? &shards[2 * i] : &difference->removed;
        new_rows.spools[i] = depth < MOST_SPLITS ? &shards[2 * i + 1] : &difference->added;
    }

    TRY_DONE(scatter_rows(difference, &new_rows, held, err));
    col_clear(held);
    TRY_DONE(scatter_rows(difference, &new_rows, pending, err));
    TRY_DONE(scatter_rest(difference, &new_rows, after, err));
    TRY_DONE(scatter_rest(difference, &old_rows, before, err));

    for (size_t i = 0; !rc && depth < MOST_SPLITS && i < NUM_SHARDS; i++) {
        side old_shard = {.shard.from = old_rows.spools[i]}, new_shard = {.shard.from = new_rows.spools[i]};
        rc = compare_sides(difference, &old_shard, &new_shard, depth + 1, err);
        side_clear(&old_shard);
        side_clear(&new_shard);
    }
done:
    for (size_t i = 0; i < (size_t)2 * NUM_SHARDS; i++) spool_clear(&shards[i]);
    mem_free(shards);
    return rc;
}

static uint64_t weigh(const col_array *rows) { return col_size_bytes(rows) + rows->length * BYTES_PER_ROW; }

static parka_status compare_sides(row_difference *difference, side *before, side *after, unsigned depth,
                                  parka_error *err) {
    mem_pool *mem = difference->spill->mem;
    uint64_t room_bytes = MIN(MAX(budget_compared_rows(mem), LEAST_ROOM_BYTES), MOST_ROOM_BYTES);
    held_rows held = {.buckets.mem = mem};
    const col_array *rows;
    parka_status rc;
    TRY(col_init(mem, difference->schema, &held.rows, err));

    while (!(rc = side_next(difference, after, &rows, err)) && rows) {
        if (held.rows.length && weigh(&held.rows) + weigh(rows) > room_bytes) break;
        TRY_DONE(col_append_range(&held.rows, rows, 0, rows->length, err));
    }
    if (rc) goto done;
    rc = rows ? compare_shards(difference, before, after, &held.rows, rows, depth, err)
              : compare_held(difference, before, &held, err);
done:
    keymap_clear(&held.buckets);
    col_clear(&held.rows);
    return rc;
}

parka_status difference_compute(row_difference *difference, col_source *before, col_source *after, parka_error *err) {
    side old_rows = {.source = before}, new_rows = {.source = after};
    difference->removed = difference->added = (spool){.area = difference->spill, .schema = difference->schema};
    parka_status rc = compare_sides(difference, &old_rows, &new_rows, 0, err);
    side_clear(&old_rows);
    side_clear(&new_rows);

    if (!rc) rc = spool_shelve(&difference->removed, err);
    return rc ? rc : spool_shelve(&difference->added, err);
}

void difference_clear(row_difference *difference) {
    spool_clear(&difference->removed);
    spool_clear(&difference->added);
}

/* ---- The result as a source ---- */

typedef struct {
    col_source base;
    const row_difference *difference;
    const col_set *shown;
    col_field schema;
    spool_reader reader;
} result_source;

static parka_status result_next(col_source *source, col_array *batch, parka_error *err) {
    result_source *self = (result_source *)source;
    const col_array *rows;
    TRY(col_init(self->difference->spill->mem, &self->schema, batch, err));
    TRY(spool_next(&self->reader, &rows, err));
    if (!rows && self->reader.from == &self->difference->removed) {
        spool_reader_clear(&self->reader);
        self->reader = (spool_reader){.from = &self->difference->added};
        TRY(spool_next(&self->reader, &rows, err));
    }
    if (!rows) return PARKA_OK;

    uint8_t is_removed = self->reader.from == &self->difference->removed;
    for (size_t i = 0; i < rows->num_children; i++) {
        bool is_hidden = is_removed && self->shown && !col_set_has(self->shown, i);
        TRY(is_hidden ? col_append_nulls(&batch->children[i], rows->length, err)
                      : col_append_range(&batch->children[i], &rows->children[i], 0, rows->length, err));
    }
    TRY(col_append_repeated(&batch->children[rows->num_children], (span){&is_removed, 1}, rows->length, err));
    return col_commit_rows(batch, rows->length, NULL, err);
}

static void result_free(col_source *source) { spool_reader_clear(&((result_source *)source)->reader); }

parka_status difference_open(const row_difference *difference, const char *flag, const col_set *shown, arena *a,
                             col_source **out, parka_error *err) {
    size_t count = difference->schema->num_children;
    result_source *self;
    col_field *columns;
    TRY(ARENA_NEW(a, self, 1, err));
    TRY(ARENA_NEW(a, columns, count + 1, err));
    for (size_t i = 0; i < count; i++) TRY(col_field_copy(a, &difference->schema->children[i], &columns[i], err));
    columns[count] = (col_field){.name = flag, .kind = COL_BOOL, .nullable = true};

    *self = (result_source){.base = {.schema = &self->schema, .next = result_next, .free = result_free},
                            .difference = difference,
                            .shown = shown,
                            .schema = {.name = "", .kind = COL_STRUCT, .num_children = count + 1, .children = columns},
                            .reader.from = &difference->removed};
    *out = &self->base;
    return PARKA_OK;
}
