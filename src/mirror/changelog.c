#include "mirror/changelog.h"

#include <strings.h>

#include "mirror/selection.h"
#include "mirror/target.h"
#include "table/context.h"

enum { OPERATION, COMMIT_LSN, SEQUENCE, LSN, COMMIT_TIME, XID, BEFORE, AFTER, NUM_COLUMNS };

static col_field entry_members[] = {{.name = "key", .kind = COL_STRING},
                                    {.name = "value", .kind = COL_STRING, .nullable = true}};
static col_field entry = {.name = "entries", .kind = COL_STRUCT, .num_children = 2, .children = entry_members};
static col_field columns[NUM_COLUMNS] = {
    [OPERATION] = {.name = "op", .kind = COL_STRING, .nullable = true},
    [COMMIT_LSN] = {.name = "commit_lsn", .kind = COL_INT64, .nullable = true},
    [SEQUENCE] = {.name = "seq", .kind = COL_INT64, .nullable = true},
    [LSN] = {.name = "lsn", .kind = COL_INT64, .nullable = true},
    [COMMIT_TIME] = {.name = "commit_time", .kind = COL_TIMESTAMP, .nullable = true, .utc = true, .unit = COL_MICROS},
    [XID] = {.name = "xid", .kind = COL_INT64, .nullable = true},
    [BEFORE] = {.name = "before", .kind = COL_MAP, .nullable = true, .num_children = 1, .children = &entry},
    [AFTER] = {.name = "after", .kind = COL_MAP, .nullable = true, .num_children = 1, .children = &entry},
};
static const col_field schema = {.name = "", .kind = COL_STRUCT, .num_children = NUM_COLUMNS, .children = columns};

typedef struct {
    col_source source;
    mirror *m;
    mirror_table *table;
    pending_reader reader;
    VEC(pg_value) values; /* Scratch, for the old and the new row. */
    arena a;
    bool **is_hidden;  /* For each layout and each of its columns. NULL until a change has that layout. */
    bool marks_copy;   /* A row has yet to say that the table was copied. */
    pg_lsn commit_lsn; /* Of the latest change. */
    int64_t sequence;
    uint64_t count;
} changelog_rows;

static parka_status find_hidden(changelog_rows *log, uint32_t number, parka_error *err) {
    const pending_changes *pending = &log->table->pending;
    if (!log->is_hidden) TRY(ARENA_NEW(&log->a, log->is_hidden, pending->layouts.count, err));
    if (log->is_hidden[number]) return PARKA_OK;

    const pg_layout *layout = &pending->layouts.at[number];
    TRY(ARENA_NEW(&log->a, log->is_hidden[number], layout->count + 1, err));
    for (size_t i = 0; i < layout->count; i++)
        log->is_hidden[number][i] =
            selection_hides_sent(&log->m->state, &log->m->catalog, log->table, layout->at[i].name);
    return PARKA_OK;
}

/* The values that were not sent are left out: those outside an old key, and the large ones that did not change. */
static parka_status append_values(const changelog_rows *log, uint32_t layout_number, const pg_value *values,
                                  bool only_identity, col_array *map, parka_error *err) {
    const pg_layout *layout = &log->table->pending.layouts.at[layout_number];
    pg_form text = pg_text_form(&log->m->catalog);
    col_array *entries = map->children;
    for (size_t i = 0; i < layout->count; i++) {
        if (log->is_hidden[layout_number][i]) continue;
        if (values[i].presence == PG_UNCHANGED || (only_identity && !layout->at[i].is_identity)) continue;
        pg_outcome outcome = pg_put_string(&text, span_of_text(layout->at[i].name), &entries->children[0]);
        if (!outcome && values[i].presence == PG_NULL) outcome = pg_put_null(&entries->children[1]);
        else if (!outcome) outcome = pg_put_string(&text, values[i].text, &entries->children[1]);
        if (outcome) return pg_refuse_value(outcome, layout->at[i].name, err);
        entries->length++;
    }
    return col_append_nested(map, err);
}

static parka_status append_rows_of(changelog_rows *log, const pending_change *change, col_array *rows,
                                   parka_error *err) {
    const pg_layout *layout = &log->table->pending.layouts.at[change->layout];
    if (!VEC_RESERVE(&log->values, 2 * layout->count)) return err_memory(err);
    pg_value *old_row = log->values.at, *new_row = old_row + layout->count;
    pg_old_kind old_kind;
    TRY(pg_parse_change(change->kind, change->body, layout->count, &old_kind, old_row, new_row, err));
    TRY(find_hidden(log, change->layout, err));

    if (old_kind)
        TRY(append_values(log, change->layout, old_row, old_kind == PG_OLD_KEY, &rows->children[BEFORE], err));
    return change->kind == PG_DELETE ? PARKA_OK
                                     : append_values(log, change->layout, new_row, false, &rows->children[AFTER], err);
}

static parka_status finish_row(col_array *rows, const char *operation, pg_lsn commit_lsn, int64_t sequence, pg_lsn lsn,
                               parka_error *err) {
    TRY(col_append_value(&rows->children[OPERATION], span_of_text(operation), err));
    TRY(col_append_integer(&rows->children[COMMIT_LSN], (int64_t)commit_lsn, err));
    TRY(col_append_integer(&rows->children[SEQUENCE], sequence, err));
    TRY(col_append_integer(&rows->children[LSN], (int64_t)lsn, err));
    rows->length++;
    for (size_t i = 0; i < NUM_COLUMNS; i++)
        TRY(col_append_nulls(&rows->children[i], rows->length - rows->children[i].length, err));
    return PARKA_OK;
}

static const char *operation_name(const pending_change *change) {
    switch (change->kind) {
    case PG_INSERT: return "insert";
    case PG_UPDATE: return "update";
    case PG_DELETE: return "delete";
    default: return change->spares_a_part ? "truncate_partition" : "truncate";
    }
}

static parka_status append_change(changelog_rows *log, const pending_change *change, col_array *rows,
                                  parka_error *err) {
    const pg_transaction *transaction = &change->transaction;
    log->sequence = transaction->commit_lsn == log->commit_lsn ? log->sequence + 1 : 1;
    log->commit_lsn = transaction->commit_lsn;
    log->count++;

    if (change->kind != PG_TRUNCATE) TRY(append_rows_of(log, change, rows, err));
    TRY(col_append_integer(&rows->children[COMMIT_TIME], transaction->time_us, err));
    TRY(col_append_integer(&rows->children[XID], transaction->xid, err));
    return finish_row(rows, operation_name(change), transaction->commit_lsn, log->sequence, change->lsn, err);
}

static parka_status changelog_next(col_source *source, col_array *rows, parka_error *err) {
    changelog_rows *log = (changelog_rows *)source;
    size_t most_bytes = read_batch_bytes(&log->m->home->env);
    TRY(col_init(mirror_mem(log->m), &schema, rows, err));

    /* A changelog that begins later than the copy starts from the table as it is then. */
    pg_lsn whole_at = MAX(log->table->copied_at, log->m->state.position);
    if (log->marks_copy) TRY(finish_row(rows, "copy", whole_at, 0, whole_at, err));
    log->marks_copy = false;

    for (bool found = true; found && col_size_bytes(rows) < most_bytes;) {
        pending_change change;
        TRY(pending_next(&log->reader, &change, &found, err));
        if (found) TRY(append_change(log, &change, rows, err));
    }
    return PARKA_OK;
}

/* The user may trim a changelog, so other writers' commits are no fault here. */
static parka_status check_changelog(mirror *m, mirror_table *table, const target_look *look, parka_error *err) {
    const char *folder = table->changelog.folder;
    bool is_taken = look->latest && !look->stored.source;
    for (size_t i = 0; i < m->state.tables.count; i++)
        is_taken |= !strcasecmp(m->state.tables.at[i]->copy.folder, folder);
    if (is_taken)
        return err_set(err, PARKA_BAD_INPUT, "its changelog would be %s/%s, which is another table", m->lake, folder);
    if (look->position < table->changelog.position)
        return err_set(err, PARKA_BAD_INPUT, "its changelog was removed, or restored to before %s",
                       pg_lsn_format(table->changelog.position).text);
    return PARKA_OK;
}

static bool owes_mark(const mirror_table *table, pg_lsn position) {
    return table->phase == TABLE_MIRRORED && table->changelog.position < table->copied_at &&
           table->copied_at <= position;
}

static parka_status append(changelog_rows *log, pg_lsn position, target_look *look, parka_error *err) {
    mirror *m = log->m;
    mirror_table *table = log->table;
    mirror_target *target = &table->changelog;
    TRY(target_look_at(m, target, look, err));
    TRY(check_changelog(m, table, look, err));
    target->position = look->position; /* It is further after a kill. */
    log->marks_copy = owes_mark(table, position);

    bool has_changes;
    TRY(pending_open(&table->pending, target->position, position, &log->reader, err));
    TRY(pending_next(&log->reader, &(pending_change){.kind = PG_INSERT}, &has_changes, err));
    pending_close(&log->reader);

    if (has_changes || log->marks_copy) {
        target_write write = {
            .rows = &log->source, .mode = PARKA_APPEND, .position = position, .num_records = &log->count};
        if (!look->state) TRY(target_create(m, target, &schema, &(col_set){0}, look, err));
        TRY(pending_open(&table->pending, target->position, position, &log->reader, err));
        TRY(target_commit(m, table, target, look, &write, err));
    }
    target_note_commit(target, look);
    return PARKA_OK;
}

parka_status changelog_append(mirror *m, mirror_table *table, pg_lsn position, parka_error *err) {
    bool has_work = !pending_is_empty(&table->pending) || owes_mark(table, position);
    if (!m->state.keeps_changelog || !has_work || table->phase == TABLE_STOPPED) return PARKA_OK;

    changelog_rows log = {
        {.schema = &schema, .next = changelog_next}, m, table, .values.mem = mirror_mem(m), .a.mem = mirror_mem(m)};
    target_look look = {0};
    parka_status rc = append(&log, position, &look, err);
    target_look_clear(&look);
    pending_close(&log.reader);
    VEC_CLEAR(&log.values);
    arena_clear(&log.a);
    return table_bear_failure(m, table, rc, err);
}
