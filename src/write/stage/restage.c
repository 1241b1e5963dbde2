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
    replay *source = (replay *)self;
    const col_array *rows = NULL;
    TRY(col_init(source->staged->target->env->mem, &source->schema, batch, err));
    if (source->reader.from) TRY(spool_next(&source->reader, &rows, err));
    while (!rows && source->next_input < source->staged->inputs.count) {
        spool_reader_clear(&source->reader);
        source->reader = (spool_reader){.from = &source->staged->inputs.at[source->next_input++]->input};
        TRY(spool_next(&source->reader, &rows, err));
    }
    return rows ? col_append_range(batch, rows, 0, rows->length, err) : PARKA_OK;
}

static void replay_free(col_source *self) { spool_reader_clear(&((replay *)self)->reader); }

parka_status restage_open(const staged_input *staged, col_source **out, parka_error *err) {
    replay *source;
    TRY(ARENA_NEW(&staged->target->a, source, 1, err));
    *source = (replay){.base = {.schema = &source->schema, .next = replay_next, .free = replay_free}, .staged = staged};
    TRY(col_field_copy(&staged->target->a, &staged->row, &source->schema, err));

    /* The flag becomes the input's column of deletes, unless the table has a column of that name. */
    if (staged->has_flag && col_field_find(&staged->row, DELETED_FLAG) != COL_ABSENT) source->schema.num_children--;
    else if (staged->has_flag) source->schema.children[source->schema.num_children - 1].name = DELETED_FLAG;
    col_forget_values(&source->schema);
    *out = &source->base;
    return PARKA_OK;
}
