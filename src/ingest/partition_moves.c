#include "ingest/partition_moves.h"

#include "column/cast/cast.h"
#include "column/keys/sortable.h"
#include "index/lookup.h"
#include "read/stream.h"

#define NO_HOME UINT32_MAX

struct partition_moves {
    const ingest_sink *sink;
    arena a;
    col_set columns; /* Those that hold the key and partition fields. */
    size_t flag;
    keymap keys;     /* Of the rows that move or delete. */
    buf latest;      /* For each key a uint32: its latest home. */
    col_array homes; /* Each is the row that deletes a key from a partition. */
    buf earlier;     /* For each home a uint32: the one before it. */
    /* Of the batch in hand. */
    col_array sortable;
    buf rows, numbers;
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
    buf empty = {.mem = sink->a.mem};
    /* No table can be made of such rows, and the attempt will say why. */
    if (!has_plain_fields(schema, sink->key_fields) || !has_plain_fields(schema, sink->partition_fields))
        return PARKA_OK;
    TRY(MEM_NEW(empty.mem, *out, 1, err));
    partition_moves *r = *out;
    *r = (partition_moves){sink, .a.mem = empty.mem, .flag = col_field_find(schema, DELETED_FLAG),
                           .keys.mem = empty.mem};
    r->latest = r->earlier = r->rows = r->numbers = empty;
    TRY(col_set_init(&r->a, schema->num_children, &r->columns, err));
    col_set_add_paths(&r->columns, schema, sink->key_fields);
    col_set_add_paths(&r->columns, schema, sink->partition_fields);
    return col_init(empty.mem, schema, &r->homes, err);
}

void partition_moves_free(partition_moves *r) {
    if (!r) return;
    buf *buffers[] = {&r->latest, &r->earlier, &r->rows, &r->numbers};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    keymap_clear(&r->keys);
    col_clear(&r->homes);
    col_clear(&r->sortable);
    arena_clear(&r->a);
    mem_free(r);
}

static parka_status take_keys(partition_moves *r, const col_array *batch, parka_error *err) {
    text_list paths = r->sink->key_fields;
    const col_array *columns[KEYS_MAX_FIELDS];
    const col_field *fields[KEYS_MAX_FIELDS] = {0};
    for (size_t i = 0; i < paths.count; i++) fields[i] = (columns[i] = col_at_path(batch, paths.at[i]))->field;
    col_clear(&r->sortable);
    TRY(col_init(r->a.mem, col_sortable_field(fields, paths.count), &r->sortable, err));
    return col_append_sortable(&r->sortable, columns, paths.count, err);
}

/* Lists, in `rows` and `numbers`, the rows whose keys were noted. */
static parka_status match_keys(partition_moves *r, const col_array *batch, size_t *out_count, parka_error *err) {
    size_t bytes = (batch->length + 1) * sizeof(uint32_t);
    *out_count = 0;
    if (!keymap_count(&r->keys) || !batch->length) return PARKA_OK;
    TRY(take_keys(r, batch, err));
    if (!buf_reserve(&r->rows, bytes) || !buf_reserve(&r->numbers, bytes)) return err_memory(err);
    *out_count = keymap_find(&r->keys, &r->sortable, BUF_ITEMS(&r->rows, uint32_t), BUF_ITEMS(&r->numbers, uint32_t));
    return PARKA_OK;
}

static bool seeks_homes(uint8_t role) { return role == ROLE_MOVES || role == ROLE_DELETES; }

parka_status partition_moves_note(partition_moves *r, const col_array *batch, const uint8_t *roles, parka_error *err) {
    TRY(take_keys(r, batch, err));
    if (!buf_reserve(&r->rows, batch->length)) return err_memory(err);
    for (size_t row = 0; row < batch->length; row++) r->rows.data[row] = seeks_homes(roles[row]);
    TRY(col_retain(&r->sortable, r->rows.data, err));
    if (r->sortable.length) TRY(keymap_add(&r->keys, &r->sortable, NULL, err));
    buf_fill(&r->latest, 0xFF, keymap_count(&r->keys) * sizeof(uint32_t) - r->latest.size);
    return buf_status(&r->latest, err);
}

static bool agree_on(text_list paths, const col_array *a, size_t a_row, const col_array *b, size_t b_row) {
    for (size_t i = 0; i < paths.count; i++) {
        if (!col_rows_equal(col_at_path(a, paths.at[i]), a_row, col_at_path(b, paths.at[i]), b_row)) return false;
    }
    return true;
}

/* `batch` has at least the key and partition columns, each in its place in the schema. */
static parka_status add_home(partition_moves *r, const col_array *batch, size_t row, uint32_t key, parka_error *err) {
    uint32_t *latest = &BUF_ITEMS(&r->latest, uint32_t)[key];
    for (uint32_t home = *latest; home != NO_HOME; home = BUF_ITEMS(&r->earlier, uint32_t)[home]) {
        if (agree_on(r->sink->partition_fields, &r->homes, home, batch, row) &&
            agree_on(r->sink->key_fields, &r->homes, home, batch, row))
            return PARKA_OK;
    }
    for (size_t i = 0; i < r->homes.num_children; i++) {
        col_array *column = &r->homes.children[i];
        if (i == r->flag) TRY(col_append_value(column, (span){&(uint8_t){true}, 1}, err));
        else if (col_set_has(&r->columns, i)) TRY(col_append_range(column, &batch->children[i], row, 1, err));
        else TRY(col_append_nulls(column, 1, err));
    }
    buf_put_le32(&r->earlier, *latest);
    *latest = (uint32_t)r->homes.length;
    TRY(buf_status(&r->earlier, err));
    return col_append_nested(&r->homes, err);
}

static parka_status take_stored(partition_moves *r, col_array *stored, parka_error *err) {
    const col_field *schema = r->homes.field;
    col_array batch;
    size_t count = 0;
    parka_status rc = col_init_sparse(r->a.mem, schema, stored->length, &batch, err);
    for (size_t i = 0; !rc && i < r->columns.count; i++) {
        size_t column = r->columns.at[i];
        batch.children[column] = col_move(&stored->children[i]);
        rc = col_cast(&batch.children[column], &schema->children[column], COL_CAST_STORED, NULL, err);
    }
    if (!rc) rc = match_keys(r, &batch, &count, err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = add_home(r, &batch, BUF_ITEMS(&r->rows, uint32_t)[i], BUF_ITEMS(&r->numbers, uint32_t)[i], err);
    col_clear(&batch);
    return rc;
}

parka_status partition_moves_find(partition_moves *r, parka_error *err) {
    text_list names = {.count = r->columns.count};
    if (!r->sink->state || !keymap_count(&r->keys)) return PARKA_OK;
    TRY(ARENA_NEW(&r->a, names.at, names.count, err));
    for (size_t i = 0; i < names.count; i++) names.at[i] = r->homes.field->children[r->columns.at[i]].name;
    read_plan plan;
    col_source *stored = NULL;
    parka_status rc = plan_make(r->sink->state, &(read_query){.kind = PARKA_SNAPSHOT, .columns = &names}, &plan, err);
    if (!rc) rc = read_stream_open(&plan, NULL, NULL, NULL, &stored, err);
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = stored->next(stored, &batch, err);
        more = !rc && batch.length;
        if (more) rc = take_stored(r, &batch, err);
        col_clear(&batch);
    }
    col_source_free(stored);
    plan_clear(&plan);
    return rc;
}

static parka_status copy_rows(const col_array *batch, size_t *copied, size_t end, col_array *out, buf *origins,
                              parka_error *err) {
    TRY(col_append_range(out, batch, *copied, end - *copied, err));
    for (; *copied < end; ++*copied) buf_put_le32(origins, (uint32_t)*copied);
    return buf_status(origins, err);
}

static parka_status interleave(partition_moves *r, const col_array *batch, const uint8_t *roles, col_array *out,
                               buf *origins, parka_error *err) {
    size_t count, copied = 0;
    TRY(match_keys(r, batch, &count, err));
    for (size_t i = 0; i < count; i++) {
        uint32_t row = BUF_ITEMS(&r->rows, uint32_t)[i], key = BUF_ITEMS(&r->numbers, uint32_t)[i];
        uint32_t home = seeks_homes(roles[row]) ? BUF_ITEMS(&r->latest, uint32_t)[key] : NO_HOME;
        for (; home != NO_HOME; home = BUF_ITEMS(&r->earlier, uint32_t)[home]) {
            /* The map takes a null in a key for zero. */
            if (!agree_on(r->sink->key_fields, &r->homes, home, batch, row)) continue;
            if (agree_on(r->sink->partition_fields, &r->homes, home, batch, row)) continue;
            TRY(copy_rows(batch, &copied, row, out, origins, err));
            TRY(col_append_range(out, &r->homes, home, 1, err));
            buf_put_le32(origins, row);
        }
        if (roles[row] == ROLE_STAYS || roles[row] == ROLE_MOVES) TRY(add_home(r, batch, row, key, err));
    }
    return copy_rows(batch, &copied, batch->length, out, origins, err);
}

parka_status partition_moves_apply(partition_moves *r, col_array *batch, const uint8_t *roles, buf *origins,
                                   parka_error *err) {
    col_array made;
    TRY(col_init(r->a.mem, r->homes.field, &made, err));
    parka_status rc = interleave(r, batch, roles, &made, origins, err);
    col_clear(batch);
    *batch = made;
    return rc;
}
