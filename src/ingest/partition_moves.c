#include "ingest/partition_moves.h"

#include <assert.h>

#include "column/cast/cast.h"
#include "column/keys/sortable.h"
#include "index/lookup.h"
#include "read/stream.h"

#define NO_LOCATION UINT32_MAX

/* A location is a partition that has a key. Each key's locations form a linked list, latest first. */
struct partition_moves {
    const ingest_sink *sink;
    arena a;
    col_set columns;     /* Those that hold the key and partition fields. */
    size_t flag;         /* The position of the delete flag. */
    keymap keys;         /* Of the rows that move or delete. */
    vec_u32 latest;      /* For each key, its latest location. */
    col_array locations; /* Each is stored as the row that would delete the key there. */
    vec_u32 earlier;     /* For each location, the same key's location before it. */

    /* Of the current batch. */
    col_array sortable;
    buf is_wanted;         /* A byte for each row. */
    vec_u32 rows, numbers; /* Only reserved, for match_keys to fill. */
};

parka_status partition_moves_are_needed(const ingest_sink *sink, bool *out, parka_error *err) {
    const properties *options = &sink->table->options;
    tbl_index index;
    *out = index_key_spans_partitions(sink->key_fields, sink->partition_fields);
    if (!*out) return PARKA_OK;

    if (sink->state) {
        TRY(index_settle(options, &sink->state->config, &index, err));
        *out = !index.global;
    } else { /* A new table gets a global index unless the options choose another. */
        TRY(index_choice_settle(options, &(tbl_config){.props = *options}, &index, err));
        *out = index.type && !index.global;
    }
    return PARKA_OK;
}

static bool has_plain_fields(const col_field *schema, text_list paths) {
    for (size_t i = 0; i < paths.count; i++) {
        const col_field *field = col_field_at_path(schema, paths.at[i], NULL);
        if (!field || col_is_nested(field)) return false;
    }
    return paths.count <= KEYS_MAX_FIELDS;
}

parka_status partition_moves_new(const ingest_sink *sink, const col_field *schema, partition_moves **out,
                                 parka_error *err) {
    mem_pool *mem = sink->a.mem;
    /* No table can be made of such rows, and the attempt will say why. */
    if (!has_plain_fields(schema, sink->key_fields) || !has_plain_fields(schema, sink->partition_fields))
        return PARKA_OK;

    TRY(MEM_NEW(mem, *out, 1, err));
    partition_moves *moves = *out;
    *moves = (partition_moves){sink, .a.mem = mem, .flag = col_field_find(schema, DELETED_FLAG), .keys.mem = mem};
    moves->latest = moves->earlier = moves->rows = moves->numbers = (vec_u32){.mem = mem};
    moves->is_wanted.mem = mem;

    TRY(col_set_init(&moves->a, schema->num_children, &moves->columns, err));
    col_set_add_paths(&moves->columns, schema, sink->key_fields);
    col_set_add_paths(&moves->columns, schema, sink->partition_fields);
    return col_init(mem, schema, &moves->locations, err);
}

void partition_moves_free(partition_moves *moves) {
    if (!moves) return;
    vec_u32 *arrays[] = {&moves->latest, &moves->earlier, &moves->rows, &moves->numbers};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) VEC_CLEAR(arrays[i]);
    buf_clear(&moves->is_wanted);
    keymap_clear(&moves->keys);
    col_clear(&moves->locations);
    col_clear(&moves->sortable);
    arena_clear(&moves->a);
    mem_free(moves);
}

static parka_status take_keys(partition_moves *moves, const col_array *batch, parka_error *err) {
    text_list paths = moves->sink->key_fields;
    const col_array *columns[KEYS_MAX_FIELDS];
    const col_field *fields[KEYS_MAX_FIELDS] = {0};
    for (size_t i = 0; i < paths.count; i++) fields[i] = (columns[i] = col_at_path(batch, paths.at[i]))->field;
    col_clear(&moves->sortable);
    TRY(col_init(moves->a.mem, col_sortable_field(fields, paths.count), &moves->sortable, err));
    return col_append_sortable(&moves->sortable, columns, paths.count, err);
}

/* Finds the rows whose keys the first pass collected. Puts them into `rows`, and their keys' numbers into `numbers`. */
static parka_status match_keys(partition_moves *moves, const col_array *batch, size_t *out_count, parka_error *err) {
    *out_count = 0;
    if (!keymap_count(&moves->keys) || !batch->length) return PARKA_OK;
    TRY(take_keys(moves, batch, err));
    if (!VEC_RESERVE(&moves->rows, batch->length + 1) || !VEC_RESERVE(&moves->numbers, batch->length + 1))
        return err_memory(err);
    *out_count = keymap_find(&moves->keys, &moves->sortable, moves->rows.at, moves->numbers.at);
    return PARKA_OK;
}

static bool needs_locations(uint8_t role) { return role == ROLE_MOVES || role == ROLE_DELETES; }

parka_status partition_moves_note(partition_moves *moves, const col_array *batch, const uint8_t *roles,
                                  parka_error *err) {
    TRY(take_keys(moves, batch, err));
    if (!buf_reserve(&moves->is_wanted, batch->length)) return err_memory(err);
    for (size_t row = 0; row < batch->length; row++) moves->is_wanted.data[row] = needs_locations(roles[row]);
    TRY(col_retain(&moves->sortable, moves->is_wanted.data, err));
    if (moves->sortable.length) TRY(keymap_add(&moves->keys, &moves->sortable, NULL, err));

    while (moves->latest.count < keymap_count(&moves->keys) && !moves->latest.failed)
        VEC_PUSH(&moves->latest, NO_LOCATION);
    return VEC_STATUS(&moves->latest, err);
}

static bool agree_on(text_list paths, const col_array *a, size_t a_row, const col_array *b, size_t b_row) {
    for (size_t i = 0; i < paths.count; i++) {
        if (!col_rows_equal(col_at_path(a, paths.at[i]), a_row, col_at_path(b, paths.at[i]), b_row)) return false;
    }
    return true;
}

/* Adds the row's partition to its key's locations, unless it is among them. `batch` has at least the key and partition
 * columns, each in its place in the schema. */
static parka_status add_location(partition_moves *moves, const col_array *batch, size_t row, uint32_t key,
                                 parka_error *err) {
    assert(key < moves->latest.count);
    uint32_t *latest = &moves->latest.at[key];
    for (uint32_t location = *latest; location != NO_LOCATION; location = moves->earlier.at[location]) {
        if (agree_on(moves->sink->partition_fields, &moves->locations, location, batch, row) &&
            agree_on(moves->sink->key_fields, &moves->locations, location, batch, row))
            return PARKA_OK;
    }

    for (size_t i = 0; i < moves->locations.num_children; i++) {
        col_array *column = &moves->locations.children[i];
        if (i == moves->flag) TRY(col_append_value(column, (span){&(uint8_t){true}, 1}, err));
        else if (col_set_has(&moves->columns, i)) TRY(col_append_range(column, &batch->children[i], row, 1, err));
        else TRY(col_append_nulls(column, 1, err));
    }

    VEC_PUSH(&moves->earlier, *latest);
    *latest = (uint32_t)moves->locations.length;
    TRY(VEC_STATUS(&moves->earlier, err));
    return col_append_nested(&moves->locations, err);
}

static parka_status take_stored(partition_moves *moves, col_array *stored, parka_error *err) {
    const col_field *schema = moves->locations.field;
    col_array batch;
    size_t count = 0;
    parka_status rc = col_init_sparse(moves->a.mem, schema, stored->length, &batch, err);
    for (size_t i = 0; !rc && i < moves->columns.count; i++) {
        size_t column = moves->columns.at[i];
        batch.children[column] = col_move(&stored->children[i]);
        rc = col_cast(&batch.children[column], &schema->children[column], COL_CAST_STORED, NULL, err);
    }

    if (!rc) rc = match_keys(moves, &batch, &count, err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = add_location(moves, &batch, moves->rows.at[i], moves->numbers.at[i], err);
    col_clear(&batch);
    return rc;
}

parka_status partition_moves_find(partition_moves *moves, parka_error *err) {
    text_list names = {.count = moves->columns.count};
    if (!moves->sink->state || !keymap_count(&moves->keys)) return PARKA_OK;

    TRY(ARENA_NEW(&moves->a, names.at, names.count, err));
    for (size_t i = 0; i < names.count; i++) names.at[i] = moves->locations.field->children[moves->columns.at[i]].name;

    read_plan plan;
    col_source *stored = NULL;
    parka_status rc =
        plan_make(moves->sink->state, &(read_query){.kind = PARKA_SNAPSHOT, .columns = &names}, &plan, err);
    if (!rc) rc = read_stream_open(&plan, NULL, NULL, NULL, &stored, err);
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = stored->next(stored, &batch, err);
        more = !rc && batch.length;
        if (more) rc = take_stored(moves, &batch, err);
        col_clear(&batch);
    }
    col_source_free(stored);
    plan_clear(&plan);
    return rc;
}

static parka_status copy_rows(const col_array *batch, size_t *copied, size_t end, col_array *out, vec_u32 *origins,
                              parka_error *err) {
    TRY(col_append_range(out, batch, *copied, end - *copied, err));
    for (; *copied < end; ++*copied) VEC_PUSH(origins, (uint32_t)*copied);
    return VEC_STATUS(origins, err);
}

static parka_status interleave(partition_moves *moves, const col_array *batch, const uint8_t *roles, col_array *out,
                               vec_u32 *origins, parka_error *err) {
    size_t count, copied = 0;
    TRY(match_keys(moves, batch, &count, err));
    for (size_t i = 0; i < count; i++) {
        uint32_t row = moves->rows.at[i], key = moves->numbers.at[i];
        uint32_t location = needs_locations(roles[row]) ? moves->latest.at[key] : NO_LOCATION;
        for (; location != NO_LOCATION; location = moves->earlier.at[location]) {
            /* The key map treats a null in a key as zero, so two keys may share a number. */
            if (!agree_on(moves->sink->key_fields, &moves->locations, location, batch, row)) continue;
            if (agree_on(moves->sink->partition_fields, &moves->locations, location, batch, row)) continue;
            TRY(copy_rows(batch, &copied, row, out, origins, err));
            TRY(col_append_range(out, &moves->locations, location, 1, err));
            VEC_PUSH(origins, row);
        }
        if (roles[row] == ROLE_STAYS || roles[row] == ROLE_MOVES) TRY(add_location(moves, batch, row, key, err));
    }
    return copy_rows(batch, &copied, batch->length, out, origins, err);
}

parka_status partition_moves_apply(partition_moves *moves, col_array *batch, const uint8_t *roles, vec_u32 *origins,
                                   parka_error *err) {
    col_array made;
    TRY(col_init(moves->a.mem, moves->locations.field, &made, err));
    parka_status rc = interleave(moves, batch, roles, &made, origins, err);
    col_clear(batch);
    *batch = made;
    return rc;
}
