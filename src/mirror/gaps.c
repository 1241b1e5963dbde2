#include "mirror/gaps.h"

#include <unistd.h>

#include "column/pack.h"
#include "mirror/row_hash.h"
#include "mirror/stored_rows.h"

#define SCRATCH_NAME "the scratch file"
#define BYTES_PER_KEY 160 /* Of its hash, its slot in the map and its values in a lookup, with room to grow. */

/* A packed column of one value in the scratch file. It is empty for a null, and for a key that has no row. */
typedef struct {
    uint64_t offset, size;
} value_place;

/* Rows are numbered through all the batches. */
typedef struct {
    uint64_t last_change; /* The last row that has this key. */
    uint64_t last_need;   /* The last row with a gap that this key fills. */
} key_use;

typedef struct {
    col_source source;
    table_changes *changes;
    const table_definition *definition;
    const col_set *columns; /* That have gaps. */
    arena a;

    keymap keys; /* The hashes of the identities that gaps need. */
    VEC(key_use) uses;
    value_place *places; /* For each key, one for each of `columns`. */
    value_place *row_places;

    int fd;
    uint64_t file_size;
    buf packed;
    col_array *single; /* Scratch, for each of `columns`. */

    /* The batch in hand. */
    change_batch batch;
    col_array hashes;
    uint64_t first_row;
    size_t row, gap;
} gap_filler;

/* ---- The scratch file ---- */

static parka_status store_value(gap_filler *f, size_t slot, const col_array *column, size_t row, value_place *out,
                                parka_error *err) {
    *out = (value_place){0};
    if (col_is_null(column, row)) return PARKA_OK;

    col_reset(&f->single[slot]);
    TRY(col_append_range(&f->single[slot], column, row, 1, err));
    f->packed.size = 0;
    col_pack(&f->single[slot], &f->packed);
    TRY(buf_status(&f->packed, err));

    *out = (value_place){f->file_size, f->packed.size};
    f->file_size += f->packed.size;
    return io_write_fd(f->fd, buf_span(&f->packed), SCRATCH_NAME, err);
}

static parka_status take_packed(void *rest, void *into, size_t size, parka_error *err) {
    return cur_read(rest, into, size) ? PARKA_OK : err_set(err, PARKA_IO, SCRATCH_NAME " is damaged");
}

static parka_status append_stored(gap_filler *f, size_t slot, value_place place, col_array *column, parka_error *err) {
    f->packed.size = 0;
    void *into = buf_extend(&f->packed, place.size);
    if (!into) return err_memory(err);
    TRY(io_read_fd(f->fd, place.offset, into, place.size, SCRATCH_NAME, err));

    span rest = buf_span(&f->packed);
    col_reset(&f->single[slot]);
    TRY(col_unpack(take_packed, &rest, &f->single[slot], err));
    return col_append_range(column, &f->single[slot], 0, 1, err);
}

/* ---- Finding the values ---- */

static parka_status next_batch(gap_filler *f, parka_error *err) {
    f->first_row += f->batch.rows.length;
    f->row = f->gap = 0;
    change_batch_clear(&f->batch);
    col_clear(&f->hashes);
    TRY(changes_next(f->changes, &f->batch, err));
    return row_hash_batch(f->definition, &f->definition->identity, &f->batch.rows, &f->hashes, err);
}

static parka_status note_need(gap_filler *f, const value_gap *gap, col_array *one_hash, col_array *key_rows,
                              parka_error *err) {
    uint32_t key;
    col_reset(one_hash);
    TRY(col_append_range(one_hash, &f->hashes, gap->origin, 1, err));
    TRY(keymap_add(&f->keys, one_hash, &key, err));

    if (key == f->uses.count) {
        VEC_PUSH(&f->uses, (key_use){0});
        TRY(VEC_STATUS(&f->uses, err));
        const col_set *identity = &f->definition->identity;
        for (size_t i = 0; i < identity->count; i++)
            TRY(col_append_range(&key_rows->children[i], &f->batch.rows.children[identity->at[i]], gap->origin, 1,
                                 err));
        key_rows->length++;
    }
    f->uses.at[key].last_need = f->first_row + gap->row;
    return PARKA_OK;
}

static parka_status list_needs(gap_filler *f, col_array *key_rows, parka_error *err) {
    size_t key_bytes = BYTES_PER_KEY + f->columns->count * sizeof(value_place);
    col_array one_hash;
    parka_status rc;
    TRY(col_init(f->a.mem, &keymap_strings, &one_hash, err));

    while (!(rc = next_batch(f, err)) && f->batch.rows.length) {
        for (size_t i = 0; i < f->batch.gaps.count; i++)
            TRY_DONE(note_need(f, &f->batch.gaps.at[i], &one_hash, key_rows, err));
        size_t count = f->uses.count;
        if (!count) continue;
        TRY_DONE(changes_check_room(f->changes, count, key_bytes + 3 * col_size_bytes(key_rows) / count, err));

        for (size_t row = 0; row < f->hashes.length; row++) {
            uint32_t key = keymap_find_one(&f->keys, &f->hashes, row);
            if (key != KEY_ABSENT) f->uses.at[key].last_change = f->first_row + row;
        }
    }
done:
    col_clear(&one_hash);
    return rc;
}

static parka_status keep_stored_values(void *self, const col_array *rows, parka_error *err) {
    gap_filler *f = self;
    col_array hashes = {0};
    parka_status rc = row_hash_batch(f->definition, &f->definition->identity, rows, &hashes, err);
    for (size_t slot = 0; !rc && slot < f->columns->count; slot++) {
        const col_array *column = row_hash_column(f->definition, f->columns->at[slot], rows);
        for (size_t row = 0; !rc && row < rows->length; row++) {
            uint32_t key = keymap_find_one(&f->keys, &hashes, row);
            if (key != KEY_ABSENT)
                rc = store_value(f, slot, column, row, &f->places[key * f->columns->count + slot], err);
        }
    }
    col_clear(&hashes);
    return rc;
}

static parka_status find_values(gap_filler *f, tbl_state *state, parka_error *err) {
    const table_definition *d = f->definition;
    size_t count = f->columns->count;
    col_field key_columns;
    col_array key_rows;
    parka_status rc;
    TRY(ARENA_NEW(&f->a, f->single, count, err));
    TRY(ARENA_NEW(&f->a, f->row_places, count, err));
    for (size_t i = 0; i < count; i++)
        TRY(col_init(f->a.mem, &d->schema.children[f->columns->at[i]], &f->single[i], err));
    TRY(io_scratch_file(state->env->spill_folder, &f->fd, err));
    TRY(col_field_pick(&f->a, &d->schema, &d->identity, 0, &key_columns, err));

    TRY(col_init(f->a.mem, &key_columns, &key_rows, err));
    TRY_DONE(list_needs(f, &key_rows, err));
    TRY_DONE(ARENA_NEW(&f->a, f->places, f->uses.count * count, err));
    read_query query = {.kind = PARKA_SNAPSHOT, .key_rows = d->is_keyed ? &key_rows : NULL};
    if (!f->changes->truncates)
        TRY_DONE(stored_rows_read(state, d, query, f->columns, false, keep_stored_values, f, err));

    f->first_row = 0;
    rc = changes_rewind(f->changes, err);
done:
    col_clear(&key_rows);
    return rc;
}

/* ---- Filling ---- */

static size_t slot_of(const gap_filler *f, size_t column) {
    size_t slot = 0;
    while (f->columns->at[slot] != column) slot++;
    return slot;
}

/* Fills `row_places` for the current row. It is empty where the row has its own value. */
static parka_status find_row_places(gap_filler *f, parka_error *err) {
    size_t count = f->columns->count;
    memset(f->row_places, 0, count * sizeof *f->row_places);
    for (; f->gap < f->batch.gaps.count && f->batch.gaps.at[f->gap].row == f->row; f->gap++) {
        const value_gap *gap = &f->batch.gaps.at[f->gap];
        size_t slot = slot_of(f, gap->column);
        f->row_places[slot] = f->places[keymap_find_one(&f->keys, &f->hashes, gap->origin) * count + slot];
        if (!f->row_places[slot].size)
            return changes_give_up(f->changes, "its copy lacks a value that an update left unchanged", err);
    }
    return PARKA_OK;
}

static parka_status remember_values(gap_filler *f, uint32_t key, parka_error *err) {
    for (size_t slot = 0; slot < f->columns->count; slot++) {
        value_place *place = &f->places[key * f->columns->count + slot];
        if (f->row_places[slot].size) *place = f->row_places[slot];
        else TRY(store_value(f, slot, &f->batch.rows.children[f->columns->at[slot]], f->row, place, err));
    }
    return PARKA_OK;
}

static parka_status fill_row(gap_filler *f, col_array *out, size_t *bytes, parka_error *err) {
    const col_array *rows = &f->batch.rows;
    uint64_t number = f->first_row + f->row;
    uint32_t key = changes_deleted(rows)[f->row] ? KEY_ABSENT : keymap_find_one(&f->keys, &f->hashes, f->row);
    TRY(find_row_places(f, err));
    if (key != KEY_ABSENT && f->uses.at[key].last_need > number) TRY(remember_values(f, key, err));

    /* A row that is updated over and over would otherwise bring its large value each time. */
    if (key != KEY_ABSENT && f->definition->is_keyed && f->uses.at[key].last_change > number) return PARKA_OK;

    for (size_t slot = 0; slot < f->columns->count; slot++) {
        value_place place = f->row_places[slot];
        if (place.size) TRY(append_stored(f, slot, place, &out->children[f->columns->at[slot]], err));
        *bytes += place.size;
    }
    for (size_t i = 0; i < rows->num_children; i++) {
        if (out->children[i].length == out->length)
            TRY(col_append_range(&out->children[i], &rows->children[i], f->row, 1, err));
    }
    out->length++;
    return PARKA_OK;
}

static parka_status filler_next(col_source *source, col_array *out, parka_error *err) {
    gap_filler *f = (gap_filler *)source;
    if (!f->columns->count) {
        parka_status rc = changes_next(f->changes, &f->batch, err);
        *out = col_move(&f->batch.rows);
        return rc;
    }

    size_t bytes = 0, most_bytes = read_batch_bytes(&f->changes->m->home->env);
    TRY(col_init(f->a.mem, source->schema, out, err));
    while (!out->length) {
        if (f->row == f->batch.rows.length) TRY(next_batch(f, err));
        if (!f->batch.rows.length) break;
        for (; f->row < f->batch.rows.length && bytes < most_bytes; f->row++) TRY(fill_row(f, out, &bytes, err));
    }
    return PARKA_OK;
}

static void filler_free(col_source *source) {
    gap_filler *f = (gap_filler *)source;
    for (size_t i = 0; f->single && i < f->columns->count; i++) col_clear(&f->single[i]);
    if (f->fd >= 0) close(f->fd);
    change_batch_clear(&f->batch);
    col_clear(&f->hashes);
    keymap_clear(&f->keys);
    VEC_CLEAR(&f->uses);
    buf_clear(&f->packed);
    arena_clear(&f->a);
    mem_free(f);
}

parka_status gaps_open(table_changes *changes, tbl_state *state, col_source **out, parka_error *err) {
    mem_pool *mem = mirror_mem(changes->m);
    gap_filler *f;
    *out = NULL;
    TRY(MEM_NEW(mem, f, 1, err));
    *f = (gap_filler){.source = {.schema = &changes->schema, .next = filler_next, .free = filler_free},
                      .changes = changes,
                      .definition = changes->table->definition,
                      .columns = &changes->gap_columns,
                      .fd = -1};
    f->a.mem = f->keys.mem = f->uses.mem = f->packed.mem = mem;

    parka_status rc = changes_rewind(changes, err);
    if (!rc && f->columns->count) rc = find_values(f, state, err);
    if (rc) filler_free(&f->source);
    else *out = &f->source;
    return rc;
}
