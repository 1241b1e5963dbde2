#include "ingest/kafka/gaps.h"

#include "column/cast/cast.h"
#include "column/keys/sortable.h"
#include "read/slice/version.h"
#include "read/stream.h"

/* PostgreSQL stores values apart once their row passes 2 KB, the largest first. This allows for several in one row. */
#define LARGE_ARRAY_ELEMENTS 32

/* A version is a row of the batch, or past those one of the stored rows. */
typedef struct {
    const ingest_sink *sink;
    arena a;
    col_array *batch;
    gap_list *gaps;
    gap_row *rows;
    col_set columns;        /* Those with gaps. */
    col_array stored;       /* Sparse: those, and the key and ordering columns. */
    col_array keys, orders; /* Sortable, for each version. */
    buf keyless, unordered; /* A byte for each version: a part of its key, or of its ordering value, is null. */
    keymap numbering;
    uint32_t *numbers;  /* For each version, its key. */
    uint32_t *replaced; /* For each row, the live version that its key had before it. */
    uint8_t *has_won;   /* For each row, whether it stood for a while. */
    uint32_t *winners;  /* For each key, the version that stands at the end. */
} filler;

static bool has_plain_fields(const col_field *schema, text_list paths) {
    for (size_t i = 0; i < paths.count; i++) {
        const col_field *field = col_field_at_path(schema, paths.at[i], NULL);
        if (!field || col_is_nested(field) || field->kind == COL_NULL) return false;
    }
    return paths.count && paths.count <= KEYS_MAX_FIELDS;
}

static parka_status append_sortable(const col_array *batch, text_list paths, col_array *out, buf *nulls,
                                    parka_error *err) {
    const col_array *columns[KEYS_MAX_FIELDS];
    const col_field *fields[KEYS_MAX_FIELDS] = {0};
    size_t first = nulls->size;
    buf_fill(nulls, false, batch->length);
    TRY(buf_status(nulls, err));
    for (size_t i = 0; i < paths.count; i++) {
        columns[i] = col_at_path(batch, paths.at[i]);
        fields[i] = columns[i]->field;
        for (size_t row = 0; row < batch->length; row++) nulls->data[first + row] |= col_is_null(columns[i], row);
    }

    if (!out->field) TRY(col_init(nulls->mem, col_sortable_field(fields, paths.count), out, err));
    return col_append_sortable(out, columns, paths.count, err);
}

static parka_status add_versions(filler *f, const col_array *versions, parka_error *err) {
    if (!versions->length) return PARKA_OK;
    TRY(append_sortable(versions, f->sink->key_fields, &f->keys, &f->keyless, err));
    if (!has_plain_fields(f->batch->field, f->sink->ordering_fields)) return PARKA_OK;
    return append_sortable(versions, f->sink->ordering_fields, &f->orders, &f->unordered, err);
}

/* Gives the keys whose stored rows may be needed, in the table's types. */
static parka_status list_wanted(filler *f, col_array *out, parka_error *err) {
    const col_field *table = &f->sink->schema.user;
    col_field *key_columns;
    col_set columns;
    uint8_t *is_wanted;
    TRY(ARENA_NEW(&f->a, key_columns, 1, err));
    TRY(ARENA_NEW(&f->a, is_wanted, f->batch->length + MEM_SLACK, err));
    for (const row_gap *gap = f->gaps->at; gap < f->gaps->at + f->gaps->count; gap++) {
        uint32_t old = f->rows[gap->row].old_key_delete;
        is_wanted[gap->row] = !f->keyless.data[gap->row];
        if (old != NO_ROW) is_wanted[old] = !f->keyless.data[old];
    }

    TRY(col_set_init(&f->a, f->sink->key_fields.count, &columns, err));
    col_set_add_paths(&columns, table, f->sink->key_fields);
    TRY(col_field_pick(&f->a, table, &columns, 0, key_columns, err));
    TRY(col_init_sparse(f->a.mem, key_columns, col_count_marked(is_wanted, f->batch->length), out, err));
    for (size_t i = 0; i < key_columns->num_children; i++) {
        const col_array *given = &f->batch->children[col_field_find(f->batch->field, key_columns->children[i].name)];
        TRY(col_init(f->a.mem, given->field, &out->children[i], err));
        TRY(col_append_selected(&out->children[i], given, is_wanted, err));
        TRY(col_cast(&out->children[i], &key_columns->children[i], COL_CAST_INPUT, NULL, err));
    }
    return PARKA_OK;
}

/* Keeps those of the table's rows whose keys are in the batch. */
static parka_status add_stored(filler *f, const col_set *columns, col_array *found, parka_error *err) {
    const col_field *schema = f->batch->field;
    col_array rows, keys = {0};
    buf keep = {.mem = f->a.mem};
    parka_status rc = col_init_sparse(f->a.mem, schema, found->length, &rows, err);
    for (size_t i = 0; !rc && i < columns->count; i++) {
        col_array *column = &rows.children[columns->at[i]];
        *column = col_move(&found->children[i]);
        rc = col_cast(column, &schema->children[columns->at[i]], COL_CAST_STORED, NULL, err);
    }

    if (!rc) rc = append_sortable(&rows, f->sink->key_fields, &keys, &keep, err);
    if (!rc) rc = keymap_mark(&f->numbering, &keys, keep.data, err);
    if (!rc) rc = col_retain_sparse(&rows, keep.data, err);
    if (!rc) rc = add_versions(f, &rows, err);
    for (size_t i = 0; !rc && i < columns->count; i++)
        rc = col_append_range(&f->stored.children[columns->at[i]], &rows.children[columns->at[i]], 0, rows.length, err);
    f->stored.length += rows.length;
    col_clear(&rows);
    col_clear(&keys);
    buf_clear(&keep);
    return rc;
}

/* Chooses the columns to read, and makes room for their values. One that the table lacks stays out of `stored`. */
static parka_status choose_columns(filler *f, col_set *out, text_list *out_names, parka_error *err) {
    const col_field *schema = f->batch->field;
    TRY(col_set_init(&f->a, schema->num_children, out, err));
    col_set_add_paths(out, schema, f->sink->key_fields);
    col_set_add_paths(out, schema, f->sink->ordering_fields);
    for (size_t i = 0; i < f->columns.count; i++) {
        size_t column = f->columns.at[i];
        if (col_field_find(&f->sink->schema.user, schema->children[column].name) != COL_ABSENT)
            col_set_add(out, column);
    }

    TRY(ARENA_NEW(&f->a, out_names->at, out->count, err));
    for (out_names->count = 0; out_names->count < out->count; out_names->count++) {
        size_t column = out->at[out_names->count];
        out_names->at[out_names->count] = schema->children[column].name;
        TRY(col_init(f->a.mem, &schema->children[column], &f->stored.children[column], err));
    }
    return PARKA_OK;
}

static size_t stored_bytes(const filler *f) {
    size_t bytes = 0;
    for (size_t i = 0; i < f->columns.count; i++) {
        const col_array *column = &f->stored.children[f->columns.at[i]];
        if (column->field) bytes += col_size_bytes(column);
    }
    return bytes;
}

static parka_status read_stored(filler *f, parka_error *err) {
    col_set columns;
    text_list names;
    col_array wanted = {0};
    read_query query = {.kind = PARKA_SNAPSHOT, .columns = &names, .key_rows = &wanted};
    read_plan plan = {0};
    col_source *source = NULL;
    parka_status rc;
    TRY(choose_columns(f, &columns, &names, err));

    /* A key column that is about to widen has keys that cannot be asked for. */
    rc = list_wanted(f, &wanted, err);
    if (rc == PARKA_BAD_INPUT || rc == PARKA_SCHEMA_MISMATCH) query.key_rows = NULL;
    else if (rc || !wanted.length) goto done;

    TRY_DONE(plan_make(f->sink->state, &query, &plan, err));
    TRY_DONE(read_stream_open(&plan, NULL, NULL, NULL, &source, err));
    for (bool more = true; !rc && more;) {
        col_array found = {0};
        rc = source->next(source, &found, err);
        more = !rc && found.length;
        if (more) rc = add_stored(f, &columns, &found, err);
        col_clear(&found);
        f->gaps->is_too_large = !rc && stored_bytes(f) > f->gaps->most_stored_bytes;
        if (f->gaps->is_too_large) rc = err_set(err, PARKA_CANCELLED, "the values for the gaps are too large");
    }
done:
    col_source_free(source);
    plan_clear(&plan);
    col_clear(&wanted);
    return rc;
}

static key_version version_of(const filler *f, uint32_t version) {
    bool is_ordered = version != NO_ROW && f->orders.field && !f->unordered.data[version];
    return (key_version){is_ordered ? &f->orders : NULL, version};
}

/* Applies the rows one by one, as the write will. */
static parka_status trace_versions(filler *f, parka_error *err) {
    size_t count = f->batch->length;
    TRY(ARENA_NEW(&f->a, f->numbers, f->keys.length, err));
    TRY(keymap_add(&f->numbering, &f->keys, f->numbers, err));
    TRY(ARENA_NEW(&f->a, f->winners, keymap_count(&f->numbering), err));
    memset(f->winners, 0xFF, keymap_count(&f->numbering) * sizeof *f->winners);
    for (size_t version = count; version < f->keys.length; version++)
        f->winners[f->numbers[version]] = (uint32_t)version;

    for (uint32_t row = 0; row < count; row++) {
        uint32_t *winner = &f->winners[f->numbers[row]];
        if (f->keyless.data[row]) continue;
        bool is_live = *winner != NO_ROW && (*winner >= count || !f->rows[*winner].deletes);
        if (is_live) f->replaced[row] = *winner;
        f->has_won[row] = !f->rows[row].is_refused && version_wins(version_of(f, row), version_of(f, *winner));
        if (f->has_won[row]) *winner = row;
    }

    /* A new key that is live already was sent before, and has its values. */
    for (uint32_t row = 0; row < count; row++) {
        uint32_t old = f->rows[row].old_key_delete;
        if (old != NO_ROW && f->replaced[row] == NO_ROW) f->replaced[row] = f->replaced[old];
    }
    return PARKA_OK;
}

/* `sources` has, for each row that is not open, the version that holds its value. A change of key can lead forward, to
 * rows of another partition that are still open. */
static uint32_t find_source(const filler *f, const uint8_t *is_open, const uint32_t *sources, uint32_t row) {
    size_t count = f->batch->length;
    uint32_t version = f->replaced[row];
    for (size_t steps = 0; version < count && is_open[version]; steps++) {
        if (steps == count) return NO_ROW;
        version = f->replaced[version];
    }
    return version < count ? sources[version] : version;
}

static bool is_large_array(const col_array *values, uint32_t row) {
    const int32_t *offsets = col_offsets(values);
    return values->field->kind == COL_LIST && offsets[row + 1] - offsets[row] >= LARGE_ARRAY_ELEMENTS;
}

/* Gives each row the version that holds its value, or NO_ROW. */
static parka_status trace_column(filler *f, size_t column, uint8_t *is_open, uint32_t *sources, parka_error *err) {
    col_array *values = &f->batch->children[column], *stored = &f->stored.children[column];
    uint32_t count = (uint32_t)f->batch->length;
    if (stored->field) TRY(col_append_range(values, stored, 0, stored->length, err));
    col_clear(stored);
    for (uint32_t row = 0; row < count; row++) sources[row] = row;
    for (const row_gap *gap = f->gaps->at; gap < f->gaps->at + f->gaps->count; gap++) {
        if (gap->column == column) is_open[gap->row] = (uint8_t)gap->kind;
    }

    for (uint32_t row = 0; row < count; row++) {
        if (!is_open[row]) continue;
        uint32_t source = find_source(f, is_open, sources, row);
        /* A placeholder stands for a value, so a null is not what it stands for. */
        bool is_known = source < values->length && values->field->kind != COL_NULL && !col_is_null(values, source);
        gap_kind kind = is_open[row];
        bool is_sound = kind == GAP_PLACEHOLDER ? is_known : !is_known || !is_large_array(values, source);
        is_open[row] = GAP_NONE;
        if (kind == GAP_PLACEHOLDER || !is_sound) sources[row] = is_known ? source : NO_ROW;
        if (is_sound) continue;

        f->rows[row].unknown_kind = kind;
        f->rows[row].outcome = GAPS_UNKNOWN;
        f->rows[row].unknown_column = (uint32_t)column;
    }
    return PARKA_OK;
}

/* Only the version that stands will be stored. A copy of the value for each one before it could take any amount of
 * memory. Late rows stay if they can, to be counted. */
static void mark_superseded(const filler *f) {
    size_t count = f->batch->length;
    for (const row_gap *gap = f->gaps->at; f->winners && gap < f->gaps->at + f->gaps->count; gap++) {
        gap_row *row = &f->rows[gap->row];
        uint32_t winner = f->winners[f->numbers[gap->row]];
        if (f->keyless.data[gap->row] || row->is_refused || winner == gap->row || winner == NO_ROW) continue;

        bool winner_is_whole = winner >= count || f->rows[winner].outcome == GAPS_FILLED;
        if (winner_is_whole && (f->has_won[gap->row] || row->outcome == GAPS_UNKNOWN)) row->outcome = GAPS_SUPERSEDED;
    }
}

static parka_status take_values(const filler *f, size_t column, uint32_t *sources, parka_error *err) {
    for (uint32_t row = 0; row < f->batch->length; row++) {
        if (f->rows[row].outcome != GAPS_FILLED) sources[row] = row;
    }

    col_array *values = &f->batch->children[column], given = col_move(values);
    parka_status rc = col_init(f->a.mem, given.field, values, err);
    if (!rc) rc = col_append_taken(values, &given, sources, f->batch->length, err);
    col_clear(&given);
    return rc;
}

static parka_status fill(filler *f, parka_error *err) {
    const col_field *schema = f->batch->field;
    size_t count = f->batch->length;
    uint8_t *is_open;
    uint32_t *sources;
    TRY(col_set_init(&f->a, schema->num_children, &f->columns, err));
    for (size_t i = 0; i < f->gaps->count; i++) col_set_add(&f->columns, f->gaps->at[i].column);
    TRY(ARENA_NEW(&f->a, is_open, count, err));
    TRY(ARENA_NEW(&f->a, f->has_won, count, err));
    TRY(ARENA_NEW(&f->a, sources, count * f->columns.count, err));
    TRY(ARENA_NEW(&f->a, f->replaced, count, err));
    memset(f->replaced, 0xFF, count * sizeof *f->replaced);
    TRY(col_init_sparse(f->a.mem, schema, 0, &f->stored, err));

    if (has_plain_fields(schema, f->sink->key_fields)) {
        TRY(add_versions(f, f->batch, err));
        TRY(keymap_add(&f->numbering, &f->keys, NULL, err));
        if (f->sink->state) TRY(read_stored(f, err));
        TRY(trace_versions(f, err));
    }

    for (size_t i = 0; i < f->columns.count; i++)
        TRY(trace_column(f, f->columns.at[i], is_open, sources + i * count, err));
    mark_superseded(f);
    for (size_t i = 0; i < f->columns.count; i++) TRY(take_values(f, f->columns.at[i], sources + i * count, err));
    return PARKA_OK;
}

parka_status gaps_fill(const ingest_sink *sink, col_array *batch, gap_list *gaps, parka_error *err) {
    mem_pool *mem = sink->a.mem;
    filler f = {sink,
                .a.mem = mem,
                .batch = batch,
                .gaps = gaps,
                .rows = gaps->rows,
                .keyless.mem = mem,
                .unordered.mem = mem,
                .numbering.mem = mem};
    parka_status rc = gaps->count ? fill(&f, err) : PARKA_OK;
    col_clear(&f.stored);
    col_clear(&f.keys);
    col_clear(&f.orders);
    buf_clear(&f.keyless);
    buf_clear(&f.unordered);
    keymap_clear(&f.numbering);
    arena_clear(&f.a);
    return rc;
}
