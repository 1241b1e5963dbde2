/* Every file is surveyed first, which settles the schema. They are then read in order, each by a source of its own,
 * and the next one is opened early so that the threads do not idle between files. */
#include "ingest/files.h"

#include <stdio.h>

#include "format/parquet/reader.h"
#include "format/text/reader.h"
#include "ingest/common_type.h"
#include "ingest/input_file.h"
#include "ingest/parquet_source.h"
#include "ingest/watch.h"

typedef struct {
    input_file file;
    text_format format;
    const text_file *text;
    uint64_t size;
    col_source *source;
} part;

typedef struct {
    col_source source;
    arena memory;
    thread_pool *pool;
    text_options options;
    text_reader *texts;
    input_watch watch;
    const part *first_parquet;
    col_field parquet_schema, schema;
    part *parts;
    size_t num_parts, current;
    uint64_t total_bytes, finished_bytes;
} file_list;

/* Damage in an input file is the input's fault, not the table's. The text readers name the file themselves. */
static parka_status blame(const part *at, parka_status rc, parka_error *err) {
    parka_status code = rc == PARKA_CORRUPT ? PARKA_BAD_INPUT : rc;
    return rc && !at->text ? err_wrap(err, code, "%s", at->file.name) : rc;
}

static size_t budget_bytes(const file_list *self) { return mem_limit(self->memory.mem) / 8 / MIN(self->num_parts, 2U); }

static parka_status survey_parquet(file_list *self, const part *at, parka_error *err) {
    pq_file *file;
    TRY(pq_file_open_input(self->memory.mem, at->file.input, &file, err));
    const col_field *schema = pq_file_schema(file);
    parka_status rc = self->first_parquet ? common_type(&self->memory, &self->parquet_schema, schema, err)
                                          : col_field_copy(&self->memory, schema, &self->parquet_schema, err);
    if (!self->first_parquet) self->first_parquet = at;
    pq_file_free(file);
    return rc;
}

static parka_status add_part(file_list *self, const char *path, store_options storage, parka_error *err) {
    part *at = &self->parts[self->num_parts++];
    if (!path) return err_set(err, PARKA_BAD_INPUT, "the path of an input file is NULL");
    for (const part *earlier = self->parts; !strcmp(path, "-") && earlier < at; earlier++)
        if (!strcmp(earlier->file.path, "-")) return err_set(err, PARKA_BAD_INPUT, "standard input is named twice");
    at->file.storage_options = storage;
    at->file.path = arena_strdup(&self->memory, path);
    if (!at->file.path) return err_memory(err);
    TRY(input_file_open(self->memory.mem, &at->file, err));
    TRY(input_file_identify(self->memory.mem, &at->file, &self->options, &self->watch, &at->format, err));
    self->total_bytes += at->size = at->file.input->size;
    if (at->format == TEXT_PARQUET) TRY(blame(at, survey_parquet(self, at, err), err));
    input_file_rest(&at->file);
    return PARKA_OK;
}

/* A file that is still being written would be read only in part. */
static parka_status reopen(file_list *self, part *at, parka_error *err) {
    TRY(input_file_open(self->memory.mem, &at->file, err));
    if (at->file.input->size == at->size) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "%s changed while it was read", at->file.name);
}

/* Text that comes with Parquet takes its types from there. */
static parka_status settle_schema(file_list *self, const col_field *table_schema, bool only_named, parka_error *err) {
    const col_field *known = self->first_parquet ? &self->parquet_schema : table_schema;
    bool any_header = false;
    if (self->first_parquet && self->options.declared.num_children)
        return err_set(err, PARKA_BAD_INPUT, "column-types is for text, and %s is Parquet",
                       self->first_parquet->file.name);
    self->schema = self->parquet_schema;
    for (part *at = self->parts; at < self->parts + self->num_parts; at++) {
        if (at->format == TEXT_PARQUET) continue;
        if (!self->texts) TRY(text_reader_new(self->memory.mem, self->pool, &self->options, known, &self->texts, err));
        TRY(reopen(self, at, err));
        TRY(text_survey(self->texts, input_watch_lend(&self->watch, at->file.input), at->file.name, at->format,
                        budget_bytes(self), &at->text, err));
        input_file_rest(&at->file);
        any_header |= text_has_header(at->text);
    }
    if (!self->texts) return PARKA_OK;
    TRY(text_settle(self->texts, self->first_parquet || (!any_header && !only_named), &self->schema, err));
    for (size_t i = 0; self->first_parquet && i < self->schema.num_children; i++) {
        const char *name = self->schema.children[i].name;
        if (col_field_find(known, name) != COL_ABSENT) continue;
        return err_set(err, PARKA_BAD_INPUT, "%s lacks the column '%s', which another file has",
                       self->first_parquet->file.name, name);
    }
    return PARKA_OK;
}

static parka_status mend_encodings(file_list *self, bool *out_any, parka_error *err) {
    for (part *at = self->parts; at < self->parts + self->num_parts; at++) {
        bool mended;
        if (at->format == TEXT_PARQUET) continue;
        TRY(reopen(self, at, err));
        TRY(input_file_mend(self->memory.mem, &at->file, &self->watch, &mended, err));
        self->total_bytes += at->file.input->size - at->size;
        at->size = at->file.input->size;
        *out_any |= mended;
        input_file_rest(&at->file);
    }
    return PARKA_OK;
}

static parka_status survey_again(file_list *self, const col_field *table_schema, bool only_named, parka_error *err) {
    text_reader_free(self->texts);
    self->texts = NULL;
    return settle_schema(self, table_schema, only_named, err);
}

/* The sieve comes last, or it would take the records of another encoding for bad ones. */
static parka_status survey(file_list *self, const col_field *table_schema, bool only_named, text_sieve *sieve,
                           parka_error *err) {
    parka_status rc = settle_schema(self, table_schema, only_named, err);
    bool mended = false;
    if (rc == PARKA_BAD_INPUT && !self->options.encoding) TRY(mend_encodings(self, &mended, err));
    if (mended) rc = survey_again(self, table_schema, only_named, err);
    self->options.sieve = sieve;
    return rc == PARKA_BAD_INPUT && sieve ? survey_again(self, table_schema, only_named, err) : rc;
}

static parka_status start_part(file_list *self, size_t index, parka_error *err) {
    if (index >= self->num_parts || self->parts[index].source) return PARKA_OK;
    part *at = &self->parts[index];
    size_t budget = budget_bytes(self);
    TRY(reopen(self, at, err));
    io_input *input = at->file.input;
    if (at->text) return text_source_open(self->texts, at->text, input, &self->schema, budget, &at->source, err);
    return blame(at, parquet_source_open(self->memory.mem, self->pool, input, &self->schema, budget, &at->source, err),
                 err);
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
    text_reader_free(self->texts);
    arena_clear(&self->memory);
    mem_free(self);
}

parka_status files_open(mem_pool *mem, thread_pool *pool, const parka_input *input, const files_request *request,
                        col_source **out, parka_error *err) {
    *out = NULL;
    if (!input || !input->num_paths) return err_set(err, PARKA_BAD_INPUT, "no input file was given");
    file_list *self;
    parka_status rc;
    TRY(MEM_NEW(mem, self, 1, err));
    self->source = (col_source){&self->schema, files_next, files_locate, files_fraction, files_free, request->notices};
    self->memory.mem = mem;
    self->pool = pool;
    self->watch.progress = request->write ? request->write->progress : NULL;
    self->watch.progress_data = request->write ? request->write->progress_data : NULL;
    TRY_DONE(ARENA_NEW(&self->memory, self->parts, input->num_paths, err));
    TRY_DONE(text_options_parse(&self->memory, input->file_options, input->num_file_options, &self->options, err));
    self->options.notices = request->notices;
    for (size_t i = 0; i < input->num_paths; i++) TRY_DONE(add_part(self, input->paths[i], request->storage, err));
    TRY_DONE(survey(self, request->table_schema, request->only_named, request->sieve, err));
    *out = &self->source;
done:
    if (rc) files_free(&self->source);
    return rc;
}
