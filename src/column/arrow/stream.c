/* Arrow streams as sources, and sources as Arrow streams. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "column/arrow/layout.h"

#define MAX_BATCH_BYTES ((size_t)1 << 30)

typedef struct {
    col_source source;
    arena memory;
    struct ArrowArrayStream stream;
    col_field schema;
    arrow_layout layout;
    size_t batch_bytes;
    struct ArrowArray held; /* The producer's batch, of which `taken` rows have been handed on. */
    size_t taken;
    size_t guess_rows; /* Where the search for the next cut starts. */
    uint64_t rows_before, rows_through;
    bool ended;
} imported;

static void exported_release(struct ArrowArrayStream *stream);

static parka_status stream_failure(struct ArrowArrayStream *stream, int code, parka_error *err) {
    const char *text = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    parka_status rc = parka_stream_status(stream);
    if (!rc) rc = PARKA_BAD_INPUT;
    if (text && stream->release == exported_release) return err_set(err, rc, "%s", text);
    if (text && *text) return err_set(err, rc, "the input stream failed: %s", text);
    return err_set(err, rc, "the input stream failed with error %d", code);
}

static void drop_held(imported *self) {
    if (self->held.release) self->held.release(&self->held);
    self->held = (struct ArrowArray){0};
    self->taken = 0;
}

static parka_status fetch_rows(imported *self, parka_error *err) {
    while (!self->ended && self->taken == (size_t)self->held.length) {
        struct ArrowArray next = {0};
        drop_held(self);
        int code = self->stream.get_next(&self->stream, &next);
        if (code) return stream_failure(&self->stream, code, err);
        self->ended = !next.release;
        if (self->ended) break;
        self->held = next;
        parka_status rc = arrow_check(&self->layout, &self->held, err);
        if (rc) drop_held(self);
        TRY(rc);
    }
    return PARKA_OK;
}

static size_t choose_rows(imported *self) {
    size_t left = (size_t)self->held.length - self->taken;
    for (size_t count = MIN(left, self->guess_rows);; count = MIN(count / 2, self->guess_rows)) {
        uint64_t limit = self->batch_bytes + self->batch_bytes / 4;
        uint64_t bytes = arrow_measure(&self->layout, &self->held, self->taken, count, limit);
        self->guess_rows = MAX(1, count * self->batch_bytes / (MAX(bytes, count) + 1));
        if (bytes <= limit || count == 1) return count;
    }
}

static parka_status imported_next(col_source *source, col_array *batch, parka_error *err) {
    imported *self = (imported *)source;
    TRY(fetch_rows(self, err));
    TRY(col_init(self->memory.mem, &self->schema, batch, err));
    if (self->ended) return PARKA_OK;
    size_t count = choose_rows(self);
    parka_status rc = arrow_append(&self->layout, &self->held, self->taken, count, batch, err);
    if (rc) col_clear(batch);
    TRY(rc);
    self->taken += count;
    self->rows_before = self->rows_through;
    self->rows_through += count;
    if (self->taken == (size_t)self->held.length) drop_held(self);
    return PARKA_OK;
}

static void imported_locate(col_source *source, size_t row, char *text, size_t size) {
    (void)snprintf(text, size, "row %" PRIu64, ((imported *)source)->rows_before + row + 1);
}

static void imported_free(col_source *source) {
    imported *self = (imported *)source;
    drop_held(self);
    self->stream.release(&self->stream);
    arena_clear(&self->memory);
    mem_free(self);
}

parka_status col_source_import(mem_pool *mem, struct ArrowArrayStream *stream, size_t batch_bytes, col_source **out,
                               parka_error *err) {
    *out = NULL;
    if (!stream || !stream->release) return err_set(err, PARKA_BAD_INPUT, "the Arrow stream was already released");
    imported *self = mem_zalloc(mem, 1, sizeof *self);
    if (!self) {
        stream->release(stream);
        return err_memory(err);
    }
    self->source =
        (col_source){.schema = &self->schema, .next = imported_next, .locate = imported_locate, .free = imported_free};
    self->memory.mem = mem;
    self->stream = *stream;
    stream->release = NULL;
    self->guess_rows = self->batch_bytes = MAX(1, MIN(batch_bytes, MAX_BATCH_BYTES));

    struct ArrowSchema schema = {0};
    int code = self->stream.get_schema(&self->stream, &schema);
    parka_status rc = code ? stream_failure(&self->stream, code, err)
                           : arrow_layout_parse(&self->memory, &schema, &self->schema, &self->layout, err);
    if (!code && schema.release) schema.release(&schema);
    if (rc) imported_free(&self->source);
    else *out = &self->source;
    return rc;
}

typedef struct {
    mem_pool *mem;
    col_source *source;
    parka_error error;
    bool ended;
} exported;

static int finish_call(exported *self, parka_status rc) {
    self->error.code = rc;
    switch (rc) {
    case PARKA_OK: return 0;
    case PARKA_NO_MEMORY: return ENOMEM;
    case PARKA_UNSUPPORTED: return ENOSYS;
    case PARKA_BAD_INPUT:
    case PARKA_SCHEMA_MISMATCH: return EINVAL;
    default: return EIO;
    }
}

static int exported_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    exported *self = stream->private_data;
    parka_status rc = self->error.code;
    return finish_call(self, rc ? rc : col_schema_export(self->mem, self->source->schema, out, &self->error));
}

static int exported_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    exported *self = stream->private_data;
    col_array batch = {0};
    parka_status rc = self->error.code;
    *out = (struct ArrowArray){0};
    if (!rc && !self->ended) rc = self->source->next(self->source, &batch, &self->error);
    self->ended = !batch.length;
    if (!rc && batch.length) rc = col_array_export(&batch, out, &self->error);
    col_clear(&batch);
    return finish_call(self, rc);
}

static const char *exported_error(struct ArrowArrayStream *stream) {
    exported *self = stream->private_data;
    return self->error.code ? self->error.message : NULL;
}

static void exported_release(struct ArrowArrayStream *stream) {
    exported *self = stream->private_data;
    col_source_free(self->source);
    mem_free(self);
    stream->release = NULL;
}

parka_status col_source_export(mem_pool *mem, col_source *source, struct ArrowArrayStream *out, parka_error *err) {
    *out = (struct ArrowArrayStream){0};
    exported *self = mem_zalloc(mem, 1, sizeof *self);
    if (!self) {
        col_source_free(source);
        return err_memory(err);
    }
    self->mem = mem;
    self->source = source;
    *out = (struct ArrowArrayStream){exported_schema, exported_next, exported_error, exported_release, self};
    return PARKA_OK;
}

uint64_t col_stream_memory_limit(const struct ArrowArrayStream *stream) {
    return stream && stream->release == exported_release ? mem_limit(((const exported *)stream->private_data)->mem) : 0;
}

const char *parka_stream_original_name(const struct ArrowArrayStream *stream, size_t column) {
    if (!stream || stream->release != exported_release) return NULL;
    const col_source *source = ((const exported *)stream->private_data)->source;
    if (!source || column >= source->schema->num_children) return NULL;
    const col_field *field = &source->schema->children[column];
    return field->original_name ? field->original_name : field->name;
}

parka_status parka_stream_status(const struct ArrowArrayStream *stream) {
    if (!stream || stream->release != exported_release) return PARKA_BAD_INPUT;
    return ((const exported *)stream->private_data)->error.code;
}
