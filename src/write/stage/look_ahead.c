#include "write/stage/look_ahead.h"

#include "column/cast/measure.h"
#include "column/names.h"
#include "column/spool.h"
#include "table/context.h"
#include "util/progress.h"

typedef struct {
    col_source source;
    col_source *stream;
    arena names;
    spill_area spill;
    spool earlier; /* The batches before `latest`. */
    spool_reader reader;
    col_array latest;
} buffered_source;

static parka_status buffered_next(col_source *source, col_array *batch, parka_error *err) {
    buffered_source *self = (buffered_source *)source;
    const col_array *rows = NULL;
    if (self->reader.from) TRY(spool_next(&self->reader, &rows, err));
    if (rows) {
        TRY(col_init(self->names.mem, source->schema, batch, err));
        return col_append_range(batch, rows, 0, rows->length, err);
    }

    if (self->reader.from) {
        spool_reader_clear(&self->reader);
        spool_clear(&self->earlier);
        self->reader.from = NULL;
    }
    if (!self->latest.field) return self->stream->next(self->stream, batch, err);
    *batch = col_move(&self->latest);
    return PARKA_OK;
}

static void buffered_locate(col_source *source, size_t row, char *text, size_t size) {
    col_source *stream = ((buffered_source *)source)->stream;
    stream->locate(stream, row, text, size);
}

static void buffered_free(col_source *source) {
    buffered_source *self = (buffered_source *)source;
    col_clear(&self->latest);
    spool_reader_clear(&self->reader);
    spool_clear(&self->earlier);
    spill_clear(&self->spill);
    col_source_free(self->stream);
    arena_clear(&self->names);
    mem_free(self);
}

static parka_status buffer_latest(buffered_source *self, parka_error *err) {
    self->source.locate = NULL; /* The stream knows only its latest batch. */
    TRY(spool_open_tail(&self->earlier, err));
    TRY(col_append_range(&self->earlier.tail, &self->latest, 0, self->latest.length, err));
    col_clear(&self->latest);
    return spool_settle(&self->earlier, err);
}

static parka_status read_ahead(buffered_source *self, col_field *schema, const parka_write_options *options,
                               parka_error *err) {
    progress_meter progress =
        progress_start(options->progress, options->progress_data, "reading", PROGRESS_WRITE_CANCELLED);
    progress.reported_ms = clock_steady_ms(); /* A short look is not worth a report. */
    for (;;) {
        TRY(self->stream->next(self->stream, &self->latest, err));
        col_measure(schema, &self->latest);
        if (!self->latest.length || !col_wants_measuring(schema)) return PARKA_OK;
        TRY(buffer_latest(self, err));
        TRY(progress_poll(&progress, err));
    }
}

parka_status look_ahead(const tbl_env *env, const col_field *stored, const parka_write_options *options,
                        const char *spill_folder, col_source **source, parka_error *err) {
    col_source *stream = *source;
    col_field *schema = (col_field *)stream->schema; /* Its batches point into it, so it is changed in place. */
    buffered_source *self;
    TRY(MEM_NEW(env->mem, self, 1, err));
    self->source = (col_source){schema, buffered_next, stream->locate ? buffered_locate : NULL,
                                NULL,   buffered_free, stream->notices};
    self->stream = stream;
    self->names.mem = env->mem;
    spill_init(&self->spill, env->mem, spill_folder, read_batch_bytes(env));
    self->spill.budget_bytes /= 2; /* The share of input that is read ahead. */
    self->earlier = (spool){.area = &self->spill, .schema = schema};
    *source = &self->source;

    TRY(col_bind_names(&self->names, stored, schema, err));
    if (options->executor) return PARKA_OK; /* The rows are elsewhere. */

    /* Keys to delete change no type. */
    if (options->mode != PARKA_DELETE_KEYS) col_plan_measuring(options->replace_schema ? NULL : stored, schema);
    schema->values.wanted = COL_WANTS_ANY;
    TRY(read_ahead(self, schema, options, err));
    col_end_measuring(schema);
    self->reader.from = &self->earlier;
    return spool_seal(&self->earlier, err);
}
