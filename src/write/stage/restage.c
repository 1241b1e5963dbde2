#include "write/stage/restage.h"

#include "column/cast/measure.h"
#include "write/partial_upsert.h"

typedef struct {
    col_source base;
    const staged_input *staged;
    col_field schema;
    col_set columns; /* Of a staged row. */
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
    if (!rows) return PARKA_OK;

    for (size_t i = 0; i < source->columns.count; i++)
        TRY(col_append_range(&batch->children[i], &rows->children[source->columns.at[i]], 0, rows->length, err));
    return col_commit_rows(batch, rows->length, NULL, err);
}

static void replay_free(col_source *self) { spool_reader_clear(&((replay *)self)->reader); }

parka_status restage_open(const staged_input *staged, col_source **out, parka_error *err) {
    replay *source;
    TRY(ARENA_NEW(&staged->target->a, source, 1, err));
    *source = (replay){.base = {.schema = &source->schema, .next = replay_next, .free = replay_free}, .staged = staged};

    /* The flag becomes the input's column of deletes, unless the table has a column of that name. */
    bool gives_flag = staged->has_flag && col_field_find(&staged->row, DELETED_FLAG) == COL_ABSENT;
    size_t count = staged->row.num_children - staged->has_flag + gives_flag;
    col_field given;
    TRY(col_set_init(&staged->target->a, count, &source->columns, err));
    for (size_t i = 0; i < count; i++) {
        if (!partial_upsert_lacks(staged, i)) source->columns.at[source->columns.count++] = i;
    }

    TRY(col_field_pick(&staged->target->a, &staged->row, &source->columns, 0, &given, err));
    TRY(col_field_copy(&staged->target->a, &given, &source->schema, err));
    if (gives_flag) source->schema.children[source->schema.num_children - 1].name = DELETED_FLAG;
    col_forget_values(&source->schema);
    *out = &source->base;
    return PARKA_OK;
}
