/* Every file is surveyed first, which settles the schema. They are then read in order, each by a source of its own,
 * and the next one is opened early so that the threads do not idle between files. */
#include "input/files.h"

#include <stdio.h>

#include "column/batch.h"
#include "column/cast/measure.h"
#include "column/names.h"
#include "format/parquet/reader.h"
#include "format/text/reader.h"
#include "input/common_type.h"
#include "input/folder_columns.h"
#include "input/list.h"
#include "input/parquet_source.h"
#include "input/watch.h"
#include "util/budget.h"

typedef struct {
    input_file file;
    text_format format;
    const text_file *text;
    uint64_t size;
    bool has_rows;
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
    folder_columns *folders; /* NULL unless folders give columns. */
    input_shelf shelf;
    part *parts;
    size_t num_parts, current;
    uint64_t total_bytes, finished_bytes;
} file_list;

/* Damage in an input file is the input's fault, not the table's. The text readers name the file themselves. */
static parka_status add_context(const part *at, parka_status rc, parka_error *err) {
    parka_status code = rc == PARKA_CORRUPT ? PARKA_BAD_INPUT : rc;
    return rc && !at->text ? err_wrap(err, code, "%s", at->file.name) : rc;
}

static size_t budget_bytes(const file_list *self) {
    return budget_input_read_ahead(self->memory.mem) / MIN(self->num_parts, 2U);
}

static parka_status refuse_stray(const part *at, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT,
                   "%s has none of the table's columns; if it lacks a header, set the file option header=false",
                   at->file.name);
}

/* The file's columns, under the names that the earlier files or the table have for them. */
static parka_status name_parquet_columns(file_list *self, const files_request *request, const col_field *own,
                                         col_field *out, parka_error *err) {
    const col_field *table = request->table_schema;
    TRY(col_field_copy(&self->memory, own, out, err));
    out->num_children = 0;
    for (size_t i = 0; i < own->num_children; i++) {
        const char *name = own->children[i].name;
        bool is_wanted =
            (table && col_field_find(table, name) != COL_ABSENT) || text_list_has(request->key_fields, name);
        if (is_wanted || !col_is_pandas_index(name)) out->children[out->num_children++] = out->children[i];
    }
    col_mark_inferred(out);
    return col_bind_names(&self->memory, self->first_parquet ? &self->parquet_schema : table, out, err);
}

static parka_status survey_parquet(file_list *self, const files_request *request, part *at, parka_error *err) {
    pq_file *file;
    col_field schema;
    TRY(pq_file_open_input(self->memory.mem, at->file.input, &file, err));
    parka_status rc = name_parquet_columns(self, request, pq_file_schema(file), &schema, err);
    at->has_rows = pq_file_rows(file) > 0;
    pq_file_free(file);
    TRY(rc);

    if (self->first_parquet) return common_type(&self->memory, &self->parquet_schema, &schema, err);
    self->first_parquet = at;
    self->parquet_schema = schema;
    return PARKA_OK;
}

static bool overwrites(const files_request *request) {
    return request->write &&
           (request->write->mode == PARKA_OVERWRITE || request->write->mode == PARKA_OVERWRITE_PARTITIONS);
}

/* A failed export leaves an empty file, so an overwrite refuses one. Spark leaves them among its parts, so a folder may
 * have some. `is_alone` says that no other file would be left to read. */
static parka_status judge_empty(const input_file *file, const files_request *request, bool is_alone, input_list *list,
                                bool *out_skipped, parka_error *err) {
    if (overwrites(request) && (is_alone || !file->folder_bytes))
        return err_set(err, PARKA_BAD_INPUT, "%s is empty; to remove a table's rows, use delete", file->name);
    *out_skipped = !is_alone;
    return is_alone ? PARKA_OK : input_list_skip(list, file->name, "it is empty", err);
}

/* A failed export may also leave a header, or []. Parts without rows are usual in a folder and among Parquet files. */
static parka_status check_has_rows(const file_list *self, parka_error *err) {
    bool any = false;
    for (size_t i = 0; i < self->num_parts; i++) any |= self->parts[i].has_rows;
    for (const part *at = self->parts; at < self->parts + self->num_parts; at++) {
        if (at->has_rows || (any && (at->file.folder_bytes || !at->text))) continue;
        return err_set(err, PARKA_BAD_INPUT, "%s is empty: it has no rows; to remove a table's rows, use delete",
                       at->file.name);
    }
    return PARKA_OK;
}

static parka_status add_part(file_list *self, const files_request *request, input_list *list, size_t index,
                             parka_error *err) {
    mem_pool *mem = self->memory.mem;
    input_file *listed = &BUF_ITEMS(&list->files, input_file)[index];
    part *at = &self->parts[self->num_parts++];
    *at = (part){.file = *listed};
    listed->input = NULL;
    TRY(input_file_open(mem, &at->file, err));
    TRY(input_file_identify(mem, &at->file, &self->options, &self->watch, &at->format, err));

    bool is_empty, skipped = false, is_alone = self->num_parts == 1 && index + 1 == BUF_COUNT(&list->files, input_file);
    TRY(input_is_blank(at->file.input, &is_empty, err));
    if (is_empty) TRY(judge_empty(&at->file, request, is_alone, list, &skipped, err));
    if (skipped) {
        input_file_close(&self->parts[--self->num_parts].file);
        return PARKA_OK;
    }

    self->total_bytes += at->size = at->file.input->size;
    if (at->format == TEXT_PARQUET) TRY(add_context(at, survey_parquet(self, request, at, err), err));
    input_file_rest(&at->file);
    return input_file_shelve(mem, &at->file, &self->shelf, err);
}

static parka_status list_files(const parka_input *input, const files_request *request, input_list *list,
                               parka_error *err) {
    for (size_t i = 0; i < request->num_files; i++) BUF_PUSH(&list->files, request->files[i]);
    for (size_t i = 0; i < input->num_paths; i++) TRY(input_list_add(list, input->paths[i], err));
    return buf_status(&list->files, err);
}

static parka_status add_parts(file_list *self, const parka_input *input, const files_request *request,
                              parka_error *err) {
    input_list list = {&self->memory, request->storage, request->notices, &self->shelf, .files.mem = self->memory.mem};
    list.only_inspects = !request->write && input->num_paths == 1;
    parka_status rc = list_files(input, request, &list, err);
    input_file *files = BUF_ITEMS(&list.files, input_file);
    size_t count = BUF_COUNT(&list.files, input_file);

    if (!rc) rc = ARENA_NEW(&self->memory, self->parts, count, err);
    for (size_t i = 0; !rc && i < count; i++) rc = add_part(self, request, &list, i, err);
    if (!rc) {
        for (size_t i = 0; i < self->num_parts; i++)
            files[i] = (input_file){self->parts[i].file.path, .folder_bytes = self->parts[i].file.folder_bytes};
        rc = folder_columns_find(&self->memory, files, self->num_parts, request->table_schema, &self->folders, err);
    }

    for (size_t i = 0; i < count; i++) input_file_close(&files[i]);
    buf_clear(&list.files);
    return rc;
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
        if (known == table_schema && known && !only_named && text_is_stray(at->text)) return refuse_stray(at, err);
        at->has_rows = text_has_records(at->text);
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

/* Setting bad records aside is slower, so it is for input that has failed without it. */
static parka_status survey(file_list *self, const col_field *table_schema, bool only_named, text_bad_records *bad_lines,
                           parka_error *err) {
    parka_status rc = settle_schema(self, table_schema, only_named, err);
    self->options.bad_lines = bad_lines;
    if (rc != PARKA_BAD_INPUT || !bad_lines) return rc;

    text_reader_free(self->texts);
    self->texts = NULL;
    return settle_schema(self, table_schema, only_named, err);
}

static parka_status measure_part(file_list *self, part *at, col_field *columns, parka_error *err) {
    col_source *rows = NULL;
    TRY(reopen(self, at, err));
    parka_status rc =
        parquet_source_open(self->memory.mem, NULL, at->file.input, columns, budget_bytes(self), &rows, err);
    for (bool more = true; !rc && more && col_wants_measuring(columns);) {
        col_array batch = {0};
        rc = rows->next(rows, &batch, err);
        more = batch.length;
        if (!rc) col_measure(columns, &batch);
        col_clear(&batch);
    }
    col_source_free(rows);
    input_file_rest(&at->file);
    return add_context(at, rc, err);
}

/* Text has had its survey. Of Parquet, just the columns in doubt are read, and only until the doubt is gone. */
static parka_status measure_parquet(file_list *self, const files_request *request, parka_error *err) {
    const col_field *table = request->table_schema;
    bool replaces = request->write && request->write->replace_schema, is_stray = table && !request->only_named;
    for (size_t i = 0; is_stray && i < self->schema.num_children; i++)
        is_stray = col_field_find(table, self->schema.children[i].name) == COL_ABSENT;
    if (is_stray)
        return err_set(err, PARKA_BAD_INPUT, "%s has none of the table's columns", self->first_parquet->file.name);
    if (self->texts) col_forget_values(&self->schema); /* The survey saw only some of the rows. */
    if (self->texts || (request->only_named && !replaces)) return PARKA_OK;

    col_set in_doubt;
    col_field picked;
    col_plan_measuring(replaces ? NULL : table, &self->schema);
    TRY(col_set_init(&self->memory, self->schema.num_children, &in_doubt, err));
    for (size_t i = 0; i < self->schema.num_children; i++) {
        if (col_wants_measuring(&self->schema.children[i])) in_doubt.at[in_doubt.count++] = i;
    }
    TRY(col_field_pick(&self->memory, &self->schema, &in_doubt, 0, &picked, err));
    for (size_t i = 0; i < self->num_parts && col_wants_measuring(&picked); i++)
        TRY(measure_part(self, &self->parts[i], &picked, err));

    col_end_measuring(&picked);
    for (size_t i = 0; i < in_doubt.count; i++) self->schema.children[in_doubt.at[i]] = picked.children[i];
    return PARKA_OK;
}

static parka_status start_part(file_list *self, size_t index, parka_error *err) {
    if (index >= self->num_parts || self->parts[index].source) return PARKA_OK;
    part *at = &self->parts[index];
    size_t budget = budget_bytes(self);
    TRY(reopen(self, at, err));
    io_input *input = at->file.input;
    if (at->text) return text_source_open(self->texts, at->text, input, &self->schema, budget, &at->source, err);
    return add_context(
        at, parquet_source_open(self->memory.mem, self->pool, input, &self->schema, budget, &at->source, err), err);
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
        TRY(add_context(at, at->source->next(at->source, batch, err), err));
        if (batch->length)
            return self->folders ? folder_columns_fill(self->folders, at->file.path, batch, err) : PARKA_OK;
        col_clear(batch);
        close_part(at);
        self->finished_bytes += at->size;
    }
    return col_init(self->memory.mem, source->schema, batch, err);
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
    input_shelf_clear(&self->shelf);
    arena_clear(&self->memory);
    mem_free(self);
}

parka_status files_open(mem_pool *mem, thread_pool *pool, const parka_input *input, const files_request *request,
                        col_source **out, parka_error *err) {
    *out = NULL;
    if (!input || !(input->num_paths + request->num_files))
        return err_set(err, PARKA_BAD_INPUT, "no input file was given");
    file_list *self;
    parka_status rc;
    TRY(MEM_NEW(mem, self, 1, err));
    self->source = (col_source){&self->schema, files_next, files_locate, files_fraction, files_free, request->notices};
    self->memory.mem = mem;
    self->pool = pool;
    const parka_write_options *write = request->write;
    if (write)
        self->watch.progress =
            progress_start(write->progress, write->progress_data, "reading", PROGRESS_WRITE_CANCELLED);
    TRY_DONE(text_options_parse(&self->memory, input->file_options, input->num_file_options, &self->options, err));
    self->options.notices = request->notices;
    self->options.key_fields = request->key_fields;
    self->options.partition_fields = request->partition_fields;
    self->options.ordering_fields = request->ordering_fields;
    self->options.is_excerpt = request->is_excerpt;
    TRY_DONE(add_parts(self, input, request, err));
    if (self->folders) TRY_DONE(folder_columns_take_types(self->folders, &self->options.declared, err));
    TRY_DONE(survey(self, request->table_schema, request->only_named, request->bad_lines, err));
    if (overwrites(request) && request->table_schema) TRY_DONE(check_has_rows(self, err));
    if (self->first_parquet) TRY_DONE(measure_parquet(self, request, err));
    if (self->folders)
        TRY_DONE(folder_columns_settle(self->folders, &self->schema, request->notices, &self->source.schema, err));
    if (self->folders)
        TRY_DONE(col_bind_names(&self->memory, request->table_schema, (col_field *)self->source.schema, err));
    *out = &self->source;
done:
    if (rc) files_free(&self->source);
    return rc;
}
