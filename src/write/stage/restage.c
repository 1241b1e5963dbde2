#include "write/stage/restage.h"

#include "column/measure.h"

typedef struct {
    col_source base;
    const write_job *job;
    col_field schema;
    size_t next_input;
    spool_reader reader;
} replay;

static parka_status replay_next(col_source *self, col_array *batch, parka_error *err) {
    replay *r = (replay *)self;
    const col_array *rows = NULL;
    TRY(col_init(r->job->env->mem, &r->schema, batch, err));
    if (r->reader.from) TRY(spool_next(&r->reader, &rows, err));
    while (!rows && r->next_input < job_count_inputs(r->job)) {
        spool_reader_clear(&r->reader);
        r->reader = (spool_reader){.from = &job_input(r->job, r->next_input++)->input};
        TRY(spool_next(&r->reader, &rows, err));
    }
    return rows ? col_append_range(batch, rows, 0, rows->length, err) : PARKA_OK;
}

static void replay_free(col_source *self) { spool_reader_clear(&((replay *)self)->reader); }

parka_status restage_open(write_job *job, col_source **out, parka_error *err) {
    replay *r;
    TRY(ARENA_NEW(&job->a, r, 1, err));
    *r = (replay){.base = {.schema = &r->schema, .next = replay_next, .free = replay_free}, .job = job};
    TRY(col_field_copy(&job->a, &job->staged, &r->schema, err));
    if (job->has_flag && col_field_find(&job->staged, DELETED_FLAG) != COL_ABSENT) r->schema.num_children--;
    else if (job->has_flag) r->schema.children[r->schema.num_children - 1].name = DELETED_FLAG;
    col_forget_values(&r->schema);
    *out = &r->base;
    return PARKA_OK;
}
