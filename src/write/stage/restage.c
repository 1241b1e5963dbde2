#include "write/stage/restage.h"

#include "column/cast/measure.h"

typedef struct {
    col_source base;
    const staged_input *staged;
    col_field schema;
    size_t next_input;
    spool_reader reader;
} replay;

static parka_status replay_next(col_source *self, col_array *batch, parka_error *err) {
    replay *r = (replay *)self;
    const col_array *rows = NULL;
    TRY(col_init(r->staged->target->env->mem, &r->schema, batch, err));
    if (r->reader.from) TRY(spool_next(&r->reader, &rows, err));
    while (!rows && r->next_input < r->staged->inputs.count) {
        spool_reader_clear(&r->reader);
        r->reader = (spool_reader){.from = &r->staged->inputs.at[r->next_input++]->input};
        TRY(spool_next(&r->reader, &rows, err));
    }
    return rows ? col_append_range(batch, rows, 0, rows->length, err) : PARKA_OK;
}

static void replay_free(col_source *self) { spool_reader_clear(&((replay *)self)->reader); }

parka_status restage_open(const staged_input *staged, col_source **out, parka_error *err) {
    replay *r;
    TRY(ARENA_NEW(&staged->target->a, r, 1, err));
    *r = (replay){.base = {.schema = &r->schema, .next = replay_next, .free = replay_free}, .staged = staged};
    TRY(col_field_copy(&staged->target->a, &staged->row, &r->schema, err));
    if (staged->has_flag && col_field_find(&staged->row, DELETED_FLAG) != COL_ABSENT) r->schema.num_children--;
    else if (staged->has_flag) r->schema.children[r->schema.num_children - 1].name = DELETED_FLAG;
    col_forget_values(&r->schema);
    *out = &r->base;
    return PARKA_OK;
}
