#include "mirror/changes.h"

#include "mirror/layouts.h"
#include "table/context.h"

#define MOST_BATCH_ROWS ((size_t)32 << 10)

/* Where a layout has the definition's columns. */
typedef struct bound_layout {
    size_t *sent_at; /* For each of those, or COL_ABSENT for one that was added later. NULL until it is bound. */
    bool tells_identity;
} bound_layout;

/* One change, with its rows in `old_row` and `new_row`. */
typedef struct {
    pg_message_kind kind;
    bool deletes_old;
    const pg_value *identity; /* Of the row that it changes. */
    size_t size;
} row_change;

parka_status changes_give_up(const table_changes *changes, const char *reason, parka_error *err) {
    table_copy_again(changes->m, changes->table, "%s", reason);
    return err_set(err, PARKA_CANCELLED, "%s", reason);
}

parka_status changes_check_room(const table_changes *changes, size_t count, size_t key_bytes, parka_error *err) {
    if (count <= budget_mirror_keys(mirror_mem(changes->m)) / key_bytes) return PARKA_OK;
    return changes_give_up(changes, "more of its rows changed at once than the memory limit lets the mirror look up",
                           err);
}

static parka_status bind_layout(table_changes *c, const pg_layout *layout, pg_lsn commit_lsn, bound_layout *out,
                                parka_error *err) {
    const table_definition *d = c->table->definition;
    TRY(ARENA_NEW(&c->a, out->sent_at, d->names.count, err));
    if (!layout_bind(d, layout, commit_lsn, out->sent_at)) return changes_give_up(c, "its columns changed", err);

    out->tells_identity = true;
    for (size_t i = 0; i < d->identity.count; i++) {
        size_t at = out->sent_at[d->identity.at[i]];
        out->tells_identity &= at == COL_ABSENT || layout->at[at].is_identity;
    }
    return PARKA_OK;
}

static void arrange(const bound_layout *layout, size_t count, const pg_value *sent, pg_value *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = layout->sent_at[i] == COL_ABSENT ? (pg_value){.presence = PG_NULL} : sent[layout->sent_at[i]];
}

static bool keeps_identity(const table_changes *c) {
    const col_set *identity = &c->table->definition->identity;
    for (size_t i = 0; i < identity->count; i++) {
        const pg_value *old = &c->old_row[identity->at[i]], *now = &c->new_row[identity->at[i]];
        if (old->presence != now->presence || !span_equal(old->text, now->text)) return false;
    }
    return true;
}

static parka_status parse_change(table_changes *c, const pending_change *change, row_change *out, parka_error *err) {
    const table_definition *d = c->table->definition;
    const pg_layout *layout = &c->table->pending.layouts.at[change->layout];
    bound_layout *bound = &c->layouts[change->layout];
    pg_old_kind old_kind;
    if (!bound->sent_at) TRY(bind_layout(c, layout, change->transaction.commit_lsn, bound, err));
    TRY(pg_parse_change(change->kind, change->body, layout->count, &old_kind, c->sent_old, c->sent_new, err));
    if (change->kind != PG_INSERT && !bound->tells_identity)
        return changes_give_up(c, "its replica identity changed", err);

    if (old_kind) arrange(bound, d->names.count, c->sent_old, c->old_row);
    if (change->kind != PG_DELETE) arrange(bound, d->names.count, c->sent_new, c->new_row);

    /* The old row has the large values that the new one lacks, and an old key those of the key. */
    for (size_t i = 0; change->kind == PG_UPDATE && old_kind && i < d->names.count; i++) {
        if (c->new_row[i].presence == PG_UNCHANGED && c->old_row[i].presence == PG_PRESENT)
            c->new_row[i] = c->old_row[i];
    }

    *out = (row_change){change->kind, change->kind == PG_DELETE, old_kind ? c->old_row : c->new_row, change->body.size};
    if (change->kind == PG_UPDATE) out->deletes_old = !d->is_keyed || (old_kind && !keeps_identity(c));
    for (size_t i = 0; i < d->identity.count; i++) {
        size_t column = d->identity.at[i];
        bool lacks_new = change->kind != PG_DELETE && c->new_row[column].presence == PG_UNCHANGED;
        if (lacks_new || out->identity[column].presence == PG_UNCHANGED)
            return changes_give_up(c, "the server left a large key out of a change", err);
    }
    return PARKA_OK;
}

static parka_status survey_change(table_changes *c, const pending_change *change, parka_error *err) {
    c->count++;
    if (change->kind == PG_TRUNCATE) {
        if (change->spares_a_part) return changes_give_up(c, "some of its partitions were truncated", err);
        c->num_void = c->count;
        c->truncates = true;
        c->deletes = false;
        c->gap_columns.count = 0;
        return PARKA_OK;
    }

    row_change parsed;
    TRY(parse_change(c, change, &parsed, err));
    c->deletes |= parsed.deletes_old;
    for (size_t i = 0; change->kind != PG_DELETE && i < c->table->definition->names.count; i++) {
        if (c->new_row[i].presence == PG_UNCHANGED) col_set_add(&c->gap_columns, i);
    }
    return PARKA_OK;
}

parka_status changes_open(mirror *m, mirror_table *table, pg_lsn position, table_changes *out, parka_error *err) {
    const table_definition *d = table->definition;
    size_t count = d->names.count + d->num_gone;
    *out = (table_changes){
        m, table, d->schema, .a.mem = mirror_mem(m), .position = position, .scratch.mem = mirror_mem(m)};
    out->schema.children[out->schema.num_children++] = (col_field){.name = DELETED_FLAG, .kind = COL_BOOL};

    TRY(col_set_init(&out->a, count, &out->gap_columns, err));
    TRY(ARENA_NEW(&out->a, out->layouts, table->pending.layouts.count + 1, err));
    TRY(ARENA_NEW(&out->a, out->sent_old, 4 * count, err));
    out->sent_new = out->sent_old + count;
    out->old_row = out->sent_new + count;
    out->new_row = out->old_row + count;

    TRY(changes_rewind(out, err));
    for (bool found = true; found;) {
        pending_change change;
        TRY(pending_next(&out->reader, &change, &found, err));
        if (found) TRY(survey_change(out, &change, err));
    }
    return PARKA_OK;
}

void changes_close(table_changes *changes) {
    pending_close(&changes->reader);
    buf_clear(&changes->scratch);
    arena_clear(&changes->a);
}

parka_status changes_rewind(table_changes *c, parka_error *err) {
    pending_close(&c->reader);
    TRY(pending_open(&c->table->pending, c->table->copy.position, c->position, &c->reader, err));
    for (uint64_t i = 0; i < c->num_void; i++)
        TRY(pending_next(&c->reader, &(pending_change){.kind = PG_INSERT}, &(bool){false}, err));
    return PARKA_OK;
}

static int label_order(const void *text, const void *label) {
    return span_compare(*(const span *)text, span_of_text(*(const char *const *)label));
}

static parka_status append_value(table_changes *c, size_t column, const pg_value *value, col_array *rows,
                                 parka_error *err) {
    const table_definition *d = c->table->definition;
    if (value->presence != PG_PRESENT) return col_append_nulls(&rows->children[column], 1, err);

    /* A label may have been added, used and renamed since the catalog was last read. */
    const text_list *labels = &d->columns[column].sorted_labels;
    if (labels->count && !bsearch(&value->text, labels->at, labels->count, sizeof(char *), label_order))
        return changes_give_up(c, "a value of an enum was renamed", err);

    pg_outcome outcome = pg_append_text(&d->forms[column], value->text, &c->scratch, &rows->children[column]);
    if (outcome == PG_DECODED) return PARKA_OK;
    if (outcome == PG_MISFIT) TRY(table_keep_as_text(c->m, c->table, column, err));
    else TRY(table_bear_failure(c->m, c->table, pg_refuse_value(outcome, d->names.at[column], err), err));
    return err_set(err, PARKA_CANCELLED, "a value does not fit its column");
}

static parka_status finish_row(col_array *rows, uint8_t is_deleted, parka_error *err) {
    rows->length++;
    return pg_put_fixed(&rows->children[rows->num_children - 1], &is_deleted, 1) ? err_memory(err) : PARKA_OK;
}

static parka_status append_delete(table_changes *c, const pg_value *identity, col_array *rows, parka_error *err) {
    const table_definition *d = c->table->definition;
    for (size_t i = 0; i < d->identity.count; i++)
        TRY(append_value(c, d->identity.at[i], &identity[d->identity.at[i]], rows, err));
    for (size_t i = 0; i < d->names.count; i++) {
        if (rows->children[i].length == rows->length) TRY(col_append_nulls(&rows->children[i], 1, err));
    }
    return finish_row(rows, true, err);
}

static parka_status append_change(table_changes *c, const row_change *change, change_batch *out, parka_error *err) {
    col_array *rows = &out->rows;
    uint32_t origin = (uint32_t)rows->length;
    if (change->deletes_old) TRY(append_delete(c, change->identity, rows, err));
    if (change->kind == PG_DELETE) return PARKA_OK;

    for (uint32_t i = 0; i < c->table->definition->names.count; i++) {
        if (c->new_row[i].presence == PG_UNCHANGED)
            VEC_PUSH(&out->gaps, (value_gap){(uint32_t)rows->length, i, origin});
        TRY(append_value(c, i, &c->new_row[i], rows, err));
    }
    return finish_row(rows, false, err);
}

parka_status changes_next(table_changes *c, change_batch *out, parka_error *err) {
    size_t most_bytes = read_batch_bytes(&c->m->home->env), null_bytes = sizeof(col_decimal) * c->schema.num_children;
    out->gaps.mem = mirror_mem(c->m);
    TRY(col_init(out->gaps.mem, &c->schema, &out->rows, err));

    for (size_t bytes = 0; bytes < most_bytes && out->rows.length < MOST_BATCH_ROWS;) {
        pending_change change;
        row_change parsed;
        bool found;
        TRY(pending_next(&c->reader, &change, &found, err));
        if (!found) break;
        TRY(parse_change(c, &change, &parsed, err));
        TRY(append_change(c, &parsed, out, err));
        bytes += parsed.size + null_bytes;
    }
    return VEC_STATUS(&out->gaps, err);
}
