/* Every file is surveyed first, which settles the schema. They are then read in order, each by a source of its own,
 * and the next one is opened early so that the threads do not idle between files. */
#include "ingest/files.h"

#include <stdio.h>

#include "format/parquet/reader.h"
#include "ingest/input_file.h"
#include "ingest/parquet_source.h"

typedef struct {
    input_file file;
    uint64_t size;
    col_source *source;
} part;

typedef struct {
    col_source source;
    arena memory;
    thread_pool *pool;
    col_field schema;
    part *parts;
    size_t num_parts, current;
    uint64_t total_bytes, finished_bytes;
} file_list;

/* Damage in an input file is the input's fault, not the table's. */
static parka_status blame(const part *at, parka_status rc, parka_error *err) {
    parka_status code = rc == PARKA_CORRUPT ? PARKA_BAD_INPUT : rc;
    return rc ? err_wrap(err, code, "%s", at->file.name) : PARKA_OK;
}

static parka_status survey(file_list *self, part *at, parka_error *err) {
    pq_file *file;
    TRY(input_file_open(self->memory.mem, &at->file, err));
    self->total_bytes += at->size = at->file.input->size;
    TRY(blame(at, pq_file_open(self->memory.mem, at->file.input, &file, err), err));
    parka_status rc = at == self->parts ? col_field_copy(&self->memory, pq_file_schema(file), &self->schema, err) : 0;
    if (pq_file_schema(file)->num_children != self->schema.num_children)
        rc = err_set(err, PARKA_BAD_INPUT, "%s has other columns than %s", at->file.name, self->parts->file.name);
    pq_file_free(file);
    input_file_rest(&at->file);
    return rc;
}

static parka_status start_part(file_list *self, size_t index, parka_error *err) {
    if (index >= self->num_parts || self->parts[index].source) return PARKA_OK;
    part *at = &self->parts[index];
    mem_pool *mem = self->memory.mem;
    size_t budget_bytes = mem_limit(mem) / 8 / MIN(self->num_parts, 2U);
    TRY(input_file_open(mem, &at->file, err));
    return blame(
        at, parquet_source_open(mem, self->pool, at->file.input, &self->schema, budget_bytes, &at->source, err), err);
}

static void close_part(part *at) {
    col_source_free(at->source);
    at->source = NULL;
    input_file_close(&at->file);
}

static parka_status files_next(col_source *source, col_array *batch, parka_error *err) {
    file_list *self = (file_list *)source;
    for (; self->current < self->num_parts; self->current++) {
        part *at = &self->parts[self->current];
        TRY(start_part(self, self->current, err));
        TRY(start_part(self, self->current + 1, err));
        TRY(blame(at, at->source->next(at->source, batch, err), err));
        if (batch->length) return PARKA_OK;
        col_clear(batch);
        close_part(at);
        self->finished_bytes += at->size;
    }
    return col_init(self->memory.mem, &self->schema, batch, err);
}

static part *open_part(const file_list *self) {
    return self->current < self->num_parts && self->parts[self->current].source ? &self->parts[self->current] : NULL;
}

static void files_locate(col_source *source, size_t row, char *text, size_t size) {
    const part *at = open_part((file_list *)source);
    char place[64] = "";
    if (at) at->source->locate(at->source, row, place, sizeof place);
    snprintf(text, size, "%s%s%s", at ? at->file.name : "the input", at ? ", " : "", place);
}

static double files_fraction(col_source *source) {
    const file_list *self = (file_list *)source;
    const part *at = open_part(self);
    double bytes = (double)self->finished_bytes + (at ? (double)at->size * at->source->fraction(at->source) : 0);
    return self->total_bytes ? bytes / (double)self->total_bytes : 1;
}

static void files_free(col_source *source) {
    file_list *self = (file_list *)source;
    for (size_t i = 0; i < self->num_parts; i++) close_part(&self->parts[i]);
    arena_clear(&self->memory);
    mem_free(self);
}

parka_status files_open(mem_pool *mem, thread_pool *pool, const parka_input *input, const col_field *table_schema,
                        bool only_named, col_source **out, parka_error *err) {
    (void)table_schema, (void)only_named;
    *out = NULL;
    if (!input || !input->num_paths) return err_set(err, PARKA_BAD_INPUT, "no input file was given");
    file_list *self;
    parka_status rc;
    TRY(MEM_NEW(mem, self, 1, err));
    self->source = (col_source){&self->schema, files_next, files_locate, files_fraction, files_free};
    self->memory.mem = mem;
    self->pool = pool;
    TRY_DONE(ARENA_NEW(&self->memory, self->parts, input->num_paths, err));
    for (size_t i = 0; i < input->num_paths; i++) {
        part *at = &self->parts[self->num_parts++];
        at->file.path = arena_strdup(&self->memory, input->paths[i]);
        TRY_DONE(at->file.path ? survey(self, at, err) : err_memory(err));
    }
    *out = &self->source;
done:
    if (rc) files_free(&self->source);
    return rc;
}
