#include "ingest/new_columns.h"

#include <assert.h>

#include "column/batch.h"

struct new_columns {
    arena a;
    col_source *source;
    uint8_t *included, *is_new; /* For each of the source's columns. */
    uint64_t *values;           /* For each of them, how many values it has in rows that were not rejected. */
    uint64_t rows;
    size_t count; /* Of the source's columns. */
    col_field schema;
    col_array latest; /* The source's latest batch, without the columns that were handed on. */
    col_array whole;  /* What new_columns_reject lends. */
    bool peeked;      /* `latest` has been read, and not yet handed on. */
};

static parka_status read_batch(new_columns *self, parka_error *err) {
    col_clear(&self->latest);
    TRY(self->source->next(self->source, &self->latest, err));
    self->rows += self->latest.length;
    for (size_t i = 0; self->latest.length && i < self->count; i++) {
        const col_array *column = &self->latest.children[i];
        if (column->field->kind != COL_NULL) self->values[i] += column->length - column->null_count;
    }
    return PARKA_OK;
}

static void mark_new(new_columns *self, const column_plan *plan) {
    const col_field *given = self->source->schema;
    for (size_t i = 0; i < self->count; i++) {
        const col_field *column = &given->children[i];
        bool is_stored = plan->table && col_field_find(plan->table, column->name) != COL_ABSENT;
        bool has_guessed_type = column->inferred && column->values.from_text && column->values.any;
        self->is_new[i] = has_guessed_type && !is_stored;
    }
    for (size_t i = 0, top; i < plan->needed.count; i++) {
        if (col_field_at_path(given, plan->needed.at[i], &top)) self->is_new[top] = false;
    }
}

static parka_status make_schema(new_columns *self, const col_field *table, parka_error *err) {
    const col_field *given = self->source->schema;
    size_t stored = table ? table->num_children : 0;
    col_field *schema = &self->schema;
    *schema = (col_field){.name = "", .kind = COL_STRUCT};
    TRY(ARENA_NEW(&self->a, schema->children, self->count + stored + 1, err));
    for (size_t i = 0; i < self->count; i++) {
        if (self->included[i]) schema->children[schema->num_children++] = given->children[i];
    }
    for (size_t i = 0; i < stored; i++) {
        const col_field *column = &table->children[i];
        if (column->nullable && col_field_find(given, column->name) == COL_ABSENT)
            schema->children[schema->num_children++] = *column;
    }
    return PARKA_OK;
}

parka_status new_columns_open(col_source *source, const column_plan *plan, new_columns **out, parka_error *err) {
    TRY(MEM_NEW(plan->included->mem, *out, 1, err));
    new_columns *self = *out;
    size_t count = source->schema->num_children;
    *self = (new_columns){.a.mem = plan->included->mem, .source = source, .count = count, .peeked = true};
    self->whole = (col_array){.field = source->schema, .num_children = count};
    TRY(ARENA_NEW(&self->a, self->is_new, count + 1, err));
    TRY(ARENA_NEW(&self->a, self->values, count + 1, err));
    TRY(ARENA_NEW(&self->a, self->whole.children, count + 1, err));

    mark_new(self, plan);
    TRY(read_batch(self, err));

    bool guesses = plan->included->size != count;
    plan->included->size = 0;
    if (!(self->included = buf_extend(plan->included, count))) return err_memory(err);
    for (size_t i = 0; i < count; i++)
        self->included[i] = !self->is_new[i] || (guesses ? self->values[i] : self->included[i]);
    return make_schema(self, plan->table, err);
}

void new_columns_free(new_columns *columns) {
    if (!columns) return;
    col_clear(&columns->latest);
    arena_clear(&columns->a);
    mem_free(columns);
}

const col_field *new_columns_schema(const new_columns *columns) { return &columns->schema; }
uint64_t new_columns_rows(const new_columns *columns) { return columns->rows; }

parka_status new_columns_next(new_columns *columns, col_array *batch, parka_error *err) {
    if (!columns->peeked) TRY(read_batch(columns, err));
    columns->peeked = false;

    size_t rows = columns->latest.length, at = 0;
    TRY(col_init_sparse(columns->a.mem, &columns->schema, rows, batch, err));
    for (size_t i = 0; rows && i < columns->count; i++) {
        if (columns->included[i]) batch->children[at++] = col_move(&columns->latest.children[i]);
    }
    for (; at < batch->num_children; at++) {
        TRY(col_init(columns->a.mem, &columns->schema.children[at], &batch->children[at], err));
        TRY(col_append_nulls(&batch->children[at], rows, err));
    }
    return PARKA_OK;
}

const col_array *new_columns_reject(new_columns *columns, const col_array *batch, size_t row) {
    assert(columns->rows > 0);
    columns->rows--;
    columns->whole.length = batch->length;
    for (size_t i = 0, at = 0; i < columns->count; i++) {
        const col_array *column = columns->included[i] ? &batch->children[at++] : &columns->latest.children[i];
        columns->whole.children[i] = *column;
        columns->values[i] -= column->field->kind != COL_NULL && !col_is_null(column, row);
    }
    return &columns->whole;
}

bool new_columns_confirm(new_columns *columns) {
    bool right = true;
    for (size_t i = 0; i < columns->count; i++) {
        bool wanted = !columns->is_new[i] || columns->values[i];
        right &= wanted == columns->included[i];
        columns->included[i] = wanted;
    }
    return right;
}
