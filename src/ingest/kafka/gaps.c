#include "ingest/kafka/gaps.h"

#include "column/cast/cast.h"
#include "column/keys/sortable.h"
#include "read/slice/version.h"
#include "read/stream.h"

/* PostgreSQL moves values out of a row once the row passes 2 KB, the largest first. This bound is low enough for a row
 * with several such arrays. */
#define LARGE_ARRAY_ELEMENTS 32

/* Versions are numbered: first the rows of the batch, and after them the rows that were read from the table. */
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
    uint8_t *has_won;   /* For each row, whether it won when it was applied. */
    uint32_t *winners;  /* For each key, the version that wins in the end. */
} gap_filler;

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

static parka_status add_versions(gap_filler *filler, const col_array *versions, parka_error *err) {
    if (!versions->length) return PARKA_OK;
    TRY(append_sortable(versions, filler->sink->key_fields, &filler->keys, &filler->keyless, err));
    if (!has_plain_fields(filler->batch->field, filler->sink->ordering_fields)) return PARKA_OK;
    return append_sortable(versions, filler->sink->ordering_fields, &filler->orders, &filler->unordered, err);
}

/* Gives the keys whose stored rows may be needed, in the table's types. */
static parka_status list_wanted(gap_filler *filler, col_array *out, parka_error *err) {
    const col_field *table = &filler->sink->schema.user;
    col_field *key_columns;
    col_set columns;
    uint8_t *is_wanted;
    TRY(ARENA_NEW(&filler->a, key_columns, 1, err));
    TRY(ARENA_NEW(&filler->a, is_wanted, filler->batch->length + MEM_SLACK, err));
    for (const row_gap *gap = filler->gaps->at; gap < filler->gaps->at + filler->gaps->count; gap++) {
        uint32_t old = filler->rows[gap->row].old_key_delete;
        is_wanted[gap->row] = !filler->keyless.data[gap->row];
        if (old != NO_ROW) is_wanted[old] = !filler->keyless.data[old];
    }

    TRY(col_set_init(&filler->a, filler->sink->key_fields.count, &columns, err));
    col_set_add_paths(&columns, table, filler->sink->key_fields);
    TRY(col_field_pick(&filler->a, table, &columns, 0, key_columns, err));
    TRY(col_init_sparse(filler->a.mem, key_columns, col_count_marked(is_wanted, filler->batch->length), out, err));
    for (size_t i = 0; i < key_columns->num_children; i++) {
        const col_array *given =
            &filler->batch->children[col_field_find(filler->batch->field, key_columns->children[i].name)];
        TRY(col_init(filler->a.mem, given->field, &out->children[i], err));
        TRY(col_append_selected(&out->children[i], given, is_wanted, err));
        TRY(col_cast(&out->children[i], &key_columns->children[i], COL_CAST_INPUT, NULL, err));
    }
    return PARKA_OK;
}

/* Adds those of the table's rows whose keys are in the batch as versions. */
static parka_status add_stored(gap_filler *filler, const col_set *columns, col_array *found, parka_error *err) {
    const col_field *schema = filler->batch->field;
    col_array rows, keys = {0};
    buf keep = {.mem = filler->a.mem};
    parka_status rc = col_init_sparse(filler->a.mem, schema, found->length, &rows, err);
    for (size_t i = 0; !rc && i < columns->count; i++) {
        col_array *column = &rows.children[columns->at[i]];
        *column = col_move(&found->children[i]);
        rc = col_cast(column, &schema->children[columns->at[i]], COL_CAST_STORED, NULL, err);
    }

    if (!rc) rc = append_sortable(&rows, filler->sink->key_fields, &keys, &keep, err);
    if (!rc) rc = keymap_mark(&filler->numbering, &keys, keep.data, err);
    if (!rc) rc = col_retain_sparse(&rows, keep.data, err);
    if (!rc) rc = add_versions(filler, &rows, err);
    for (size_t i = 0; !rc && i < columns->count; i++)
        rc = col_append_range(&filler->stored.children[columns->at[i]], &rows.children[columns->at[i]], 0, rows.length,
                              err);
    filler->stored.length += rows.length;
    col_clear(&rows);
    col_clear(&keys);
    buf_clear(&keep);
    return rc;
}

/* Chooses the columns to read, and makes room for their values. One that the table lacks stays out of `stored`. */
static parka_status choose_columns(gap_filler *filler, col_set *out, text_list *out_names, parka_error *err) {
    const col_field *schema = filler->batch->field;
    TRY(col_set_init(&filler->a, schema->num_children, out, err));
    col_set_add_paths(out, schema, filler->sink->key_fields);
    col_set_add_paths(out, schema, filler->sink->ordering_fields);
    for (size_t i = 0; i < filler->columns.count; i++) {
        size_t column = filler->columns.at[i];
        if (col_field_find(&filler->sink->schema.user, schema->children[column].name) != COL_ABSENT)
            col_set_add(out, column);
    }

    TRY(ARENA_NEW(&filler->a, out_names->at, out->count, err));
    for (out_names->count = 0; out_names->count < out->count; out_names->count++) {
        size_t column = out->at[out_names->count];
        out_names->at[out_names->count] = schema->children[column].name;
        TRY(col_init(filler->a.mem, &schema->children[column], &filler->stored.children[column], err));
    }
    return PARKA_OK;
}

static size_t stored_bytes(const gap_filler *filler) {
    size_t bytes = 0;
    for (size_t i = 0; i < filler->columns.count; i++) {
        const col_array *column = &filler->stored.children[filler->columns.at[i]];
        if (column->field) bytes += col_size_bytes(column);
    }
    return bytes;
}

static parka_status read_stored(gap_filler *filler, parka_error *err) {
    col_set columns;
    text_list names;
    col_array wanted = {0};
    read_query query = {.kind = PARKA_SNAPSHOT, .columns = &names, .key_rows = &wanted};
    read_plan plan = {0};
    col_source *source = NULL;
    parka_status rc;
    TRY(choose_columns(filler, &columns, &names, err));

    /* If a key column is about to be widened, some keys do not fit the table's type. Then the whole table is read. */
    rc = list_wanted(filler, &wanted, err);
    if (rc == PARKA_BAD_INPUT || rc == PARKA_SCHEMA_MISMATCH) query.key_rows = NULL;
    else if (rc || !wanted.length) goto done;

    TRY_DONE(plan_make(filler->sink->state, &query, &plan, err));
    TRY_DONE(read_stream_open(&plan, NULL, NULL, NULL, &source, err));
    for (bool more = true; !rc && more;) {
        col_array found = {0};
        rc = source->next(source, &found, err);
        more = !rc && found.length;
        if (more) rc = add_stored(filler, &columns, &found, err);
        col_clear(&found);
        filler->gaps->is_too_large = !rc && stored_bytes(filler) > filler->gaps->most_stored_bytes;
        if (filler->gaps->is_too_large) rc = err_set(err, PARKA_CANCELLED, "the values for the gaps are too large");
    }
done:
    col_source_free(source);
    plan_clear(&plan);
    col_clear(&wanted);
    return rc;
}

static key_version version_of(const gap_filler *filler, uint32_t version) {
    bool is_ordered = version != NO_ROW && filler->orders.field && !filler->unordered.data[version];
    return (key_version){is_ordered ? &filler->orders : NULL, version};
}

/* Applies the rows one by one, as the write will, to find which version each replaces. */
static parka_status trace_versions(gap_filler *filler, parka_error *err) {
    size_t count = filler->batch->length;
    TRY(ARENA_NEW(&filler->a, filler->numbers, filler->keys.length, err));
    TRY(keymap_add(&filler->numbering, &filler->keys, filler->numbers, err));
    TRY(ARENA_NEW(&filler->a, filler->winners, keymap_count(&filler->numbering), err));
    memset(filler->winners, 0xFF, keymap_count(&filler->numbering) * sizeof *filler->winners);
    for (size_t version = count; version < filler->keys.length; version++)
        filler->winners[filler->numbers[version]] = (uint32_t)version;

    for (uint32_t row = 0; row < count; row++) {
        uint32_t *winner = &filler->winners[filler->numbers[row]];
        if (filler->keyless.data[row]) continue;
        bool is_live = *winner != NO_ROW && (*winner >= count || !filler->rows[*winner].deletes);
        if (is_live) filler->replaced[row] = *winner;
        filler->has_won[row] =
            !filler->rows[row].is_refused && version_wins(version_of(filler, row), version_of(filler, *winner));
        if (filler->has_won[row]) *winner = row;
    }

    /* A row with a changed key replaces the version of its old key. If the new key is live already, the change was sent
     * before, and that version has the values. */
    for (uint32_t row = 0; row < count; row++) {
        uint32_t old = filler->rows[row].old_key_delete;
        if (old != NO_ROW && filler->replaced[row] == NO_ROW) filler->replaced[row] = filler->replaced[old];
    }
    return PARKA_OK;
}

/* Follows the versions that the row replaces until one has a value, or gives NO_ROW. `is_open` marks the rows whose
 * gaps are not filled yet, and `sources` has the version that holds each other row's value. A change of key can lead
 * forward, to open rows of another partition, and so in a circle. */
static uint32_t find_source(const gap_filler *filler, const uint8_t *is_open, const uint32_t *sources, uint32_t row) {
    size_t count = filler->batch->length;
    uint32_t version = filler->replaced[row];
    for (size_t steps = 0; version < count && is_open[version]; steps++) {
        if (steps == count) return NO_ROW;
        version = filler->replaced[version];
    }
    return version < count ? sources[version] : version;
}

static bool is_large_array(const col_array *values, uint32_t row) {
    const int32_t *offsets = col_offsets(values);
    return values->field->kind == COL_LIST && offsets[row + 1] - offsets[row] >= LARGE_ARRAY_ELEMENTS;
}

/* Sets `sources` for one column: for each row the version that holds its value, or NO_ROW. The stored versions' values
 * are appended to the column for that. */
static parka_status trace_column(gap_filler *filler, size_t column, uint8_t *is_open, uint32_t *sources,
                                 parka_error *err) {
    col_array *values = &filler->batch->children[column], *stored = &filler->stored.children[column];
    uint32_t count = (uint32_t)filler->batch->length;
    if (stored->field) TRY(col_append_range(values, stored, 0, stored->length, err));
    col_clear(stored);
    for (uint32_t row = 0; row < count; row++) sources[row] = row;
    for (const row_gap *gap = filler->gaps->at; gap < filler->gaps->at + filler->gaps->count; gap++) {
        if (gap->column == column) is_open[gap->row] = (uint8_t)gap->kind;
    }

    for (uint32_t row = 0; row < count; row++) {
        if (!is_open[row]) continue;
        uint32_t source = find_source(filler, is_open, sources, row);
        /* A placeholder stands for a value, so a null is not what it stands for. */
        bool is_known = source < values->length && values->field->kind != COL_NULL && !col_is_null(values, source);
        gap_kind kind = is_open[row];
        bool is_sound = kind == GAP_PLACEHOLDER ? is_known : !is_known || !is_large_array(values, source);
        is_open[row] = GAP_NONE;
        if (kind == GAP_PLACEHOLDER || !is_sound) sources[row] = is_known ? source : NO_ROW;
        if (is_sound) continue;

        filler->rows[row].unknown_kind = kind;
        filler->rows[row].outcome = GAPS_UNKNOWN;
        filler->rows[row].unknown_column = (uint32_t)column;
    }
    return PARKA_OK;
}

/* Drops the rows with gaps that a later version replaces. Only the winner will be stored, and a copy of a large value
 * for each version before it could take any amount of memory. Late rows stay if they can, so that the write counts
 * them. */
static void mark_superseded(const gap_filler *filler) {
    size_t count = filler->batch->length;
    for (const row_gap *gap = filler->gaps->at; filler->winners && gap < filler->gaps->at + filler->gaps->count;
         gap++) {
        gap_row *row = &filler->rows[gap->row];
        uint32_t winner = filler->winners[filler->numbers[gap->row]];
        if (filler->keyless.data[gap->row] || row->is_refused || winner == gap->row || winner == NO_ROW) continue;

        bool winner_is_whole = winner >= count || filler->rows[winner].outcome == GAPS_FILLED;
        if (winner_is_whole && (filler->has_won[gap->row] || row->outcome == GAPS_UNKNOWN))
            row->outcome = GAPS_SUPERSEDED;
    }
}

static parka_status take_values(const gap_filler *filler, size_t column, uint32_t *sources, parka_error *err) {
    for (uint32_t row = 0; row < filler->batch->length; row++) {
        if (filler->rows[row].outcome != GAPS_FILLED) sources[row] = row;
    }

    col_array *values = &filler->batch->children[column], given = col_move(values);
    parka_status rc = col_init(filler->a.mem, given.field, values, err);
    if (!rc) rc = col_append_taken(values, &given, sources, filler->batch->length, err);
    col_clear(&given);
    return rc;
}

static parka_status fill(gap_filler *filler, parka_error *err) {
    const col_field *schema = filler->batch->field;
    size_t count = filler->batch->length;
    uint8_t *is_open;
    uint32_t *sources;
    TRY(col_set_init(&filler->a, schema->num_children, &filler->columns, err));
    for (size_t i = 0; i < filler->gaps->count; i++) col_set_add(&filler->columns, filler->gaps->at[i].column);
    TRY(ARENA_NEW(&filler->a, is_open, count, err));
    TRY(ARENA_NEW(&filler->a, filler->has_won, count, err));
    TRY(ARENA_NEW(&filler->a, sources, count * filler->columns.count, err));
    TRY(ARENA_NEW(&filler->a, filler->replaced, count, err));
    memset(filler->replaced, 0xFF, count * sizeof *filler->replaced);
    TRY(col_init_sparse(filler->a.mem, schema, 0, &filler->stored, err));

    if (has_plain_fields(schema, filler->sink->key_fields)) {
        TRY(add_versions(filler, filler->batch, err));
        TRY(keymap_add(&filler->numbering, &filler->keys, NULL, err));
        if (filler->sink->state) TRY(read_stored(filler, err));
        TRY(trace_versions(filler, err));
    }

    for (size_t i = 0; i < filler->columns.count; i++)
        TRY(trace_column(filler, filler->columns.at[i], is_open, sources + i * count, err));
    mark_superseded(filler);
    for (size_t i = 0; i < filler->columns.count; i++)
        TRY(take_values(filler, filler->columns.at[i], sources + i * count, err));
    return PARKA_OK;
}

parka_status gaps_fill(const ingest_sink *sink, col_array *batch, gap_list *gaps, parka_error *err) {
    mem_pool *mem = sink->a.mem;
    gap_filler filler = {sink,
                         .a.mem = mem,
                         .batch = batch,
                         .gaps = gaps,
                         .rows = gaps->rows,
                         .keyless.mem = mem,
                         .unordered.mem = mem,
                         .numbering.mem = mem};
    parka_status rc = gaps->count ? fill(&filler, err) : PARKA_OK;
    col_clear(&filler.stored);
    col_clear(&filler.keys);
    col_clear(&filler.orders);
    buf_clear(&filler.keyless);
    buf_clear(&filler.unordered);
    keymap_clear(&filler.numbering);
    arena_clear(&filler.a);
    return rc;
}
