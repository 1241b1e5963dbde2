/* The files are read twice. The first pass, the survey, looks at every file and settles the schema. The second reads
 * the files in order, each by a source of its own. The next file is opened early, so that the threads do not idle
 * between files. */
#include "input/files.h"

#include <stdio.h>

#include "column/batch.h"
#include "column/cast/measure.h"
#include "column/names.h"
#include "column/vector.h"
#include "format/parquet/reader.h"
#include "format/text/reader.h"
#include "input/common_type.h"
#include "input/folder_columns.h"
#include "input/list.h"
#include "input/parquet_source.h"
#include "input/watch.h"
#include "table/schema/schema.h"
#include "util/budget.h"

/* One input file, and what the survey found out about it. */
typedef struct {
    input_file file;
    text_format format;
    const text_file *text; /* NULL for Parquet. */
    uint64_t size;
    bool has_rows;
    col_source *source; /* NULL unless the file is being read. */
} input_part;

typedef struct {
    col_source source;
    arena memory;
    thread_pool *pool;
    text_options options;
    text_reader *texts;
    input_watch watch;
    const input_part *first_parquet;
    col_field parquet_schema, schema;
    folder_columns *folders; /* NULL unless folders give columns. */
    input_shared_scratch scratch;
    input_part *parts;
    size_t num_parts, current;
    uint64_t total_bytes, finished_bytes;
} files_source;

/* Damage in an input file is the input's fault, not the table's. The text readers name the file themselves. */
static parka_status add_context(const input_part *part, parka_status rc, parka_error *err) {
    parka_status code = rc == PARKA_CORRUPT ? PARKA_BAD_INPUT : rc;
    return rc && !part->text ? err_wrap(err, code, "%s", part->file.name) : rc;
}

static size_t budget_bytes(const files_source *self) {
    return budget_input_read_ahead(self->memory.mem) / MIN(self->num_parts, 2U);
}

/* A stray file is one that shares no column with the table. */
static parka_status refuse_stray(const input_part *part, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT,
                   "%s has none of the table's columns; if it lacks a header, set the file option header=false",
                   part->file.name);
}

/* The file's columns, under the names that the earlier files or the table have for them. */
static parka_status name_parquet_columns(files_source *self, const files_request *request, const col_field *own,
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

static parka_status survey_parquet(files_source *self, const files_request *request, input_part *part,
                                   parka_error *err) {
    pq_file *file;
    col_field schema;
    TRY(pq_file_open_input(self->memory.mem, part->file.input, &file, err));
    parka_status rc = name_parquet_columns(self, request, pq_file_schema(file), &schema, err);
    part->has_rows = pq_file_rows(file) > 0;
    pq_file_free(file);
    TRY(rc);

    if (self->first_parquet) return common_type(&self->memory, &self->parquet_schema, &schema, err);
    self->first_parquet = part;
    self->parquet_schema = schema;
    return PARKA_OK;
}

static bool overwrites(const files_request *request) {
    return request->write &&
           (request->write->mode == PARKA_OVERWRITE || request->write->mode == PARKA_OVERWRITE_PARTITIONS);
}

/* Decides whether an empty file is skipped, read or refused. A failed export leaves an empty file, so an overwrite
 * refuses one. Spark leaves empty files among its parts, so a folder may have some. `is_alone` says that no other file
 * would be left to read. */
static parka_status check_empty_file(const input_file *file, const files_request *request, bool is_alone,
                                     input_list *list, bool *out_skipped, parka_error *err) {
    if (overwrites(request) && (is_alone || !file->folder_bytes))
        return err_set(err, PARKA_BAD_INPUT, "%s is empty; to remove a table's rows, use delete", file->name);
    *out_skipped = !is_alone;
    return is_alone ? PARKA_OK : input_list_skip(list, file->name, "it is empty", err);
}

/* Refuses an overwrite by a file without rows, since a failed export may also leave just a header, or []. If other
 * files have rows, such a file is allowed where that is usual: in a folder, or among Parquet files. */
static parka_status check_has_rows(const files_source *self, parka_error *err) {
    bool any = false;
    for (size_t i = 0; i < self->num_parts; i++) any |= self->parts[i].has_rows;
    for (const input_part *part = self->parts; part < self->parts + self->num_parts; part++) {
        bool is_usual = any && (part->file.folder_bytes || !part->text);
        if (part->has_rows || is_usual) continue;
        return err_set(err, PARKA_BAD_INPUT, "%s is empty: it has no rows; to remove a table's rows, use delete",
                       part->file.name);
    }
    return PARKA_OK;
}

static parka_status add_part(files_source *self, const files_request *request, input_list *list, size_t index,
                             parka_error *err) {
    mem_pool *mem = self->memory.mem;
    input_file *listed = &list->files.at[index];
    input_part *part = &self->parts[self->num_parts++];
    *part = (input_part){.file = *listed};
    listed->input = NULL;
    TRY(input_file_open(mem, &part->file, err));
    TRY(input_file_identify(mem, &part->file, &self->options, &self->watch, &part->format, err));

    bool is_empty, skipped = false, is_alone = self->num_parts == 1 && index + 1 == list->files.count;
    TRY(input_is_blank(part->file.input, &is_empty, err));
    if (is_empty) TRY(check_empty_file(&part->file, request, is_alone, list, &skipped, err));
    if (skipped) {
        input_file_close(&self->parts[--self->num_parts].file);
        return PARKA_OK;
    }

    self->total_bytes += part->size = part->file.input->size;
    if (part->format == TEXT_PARQUET) TRY(add_context(part, survey_parquet(self, request, part, err), err));
    input_file_suspend(&part->file);
    return input_file_share_scratch(mem, &part->file, &self->scratch, err);
}

static parka_status list_files(const parka_input *input, const files_request *request, input_list *list,
                               parka_error *err) {
    for (size_t i = 0; i < request->num_files; i++) VEC_PUSH(&list->files, request->files[i]);
    for (size_t i = 0; i < input->num_paths; i++) TRY(input_list_add(list, input->paths[i], err));
    return VEC_STATUS(&list->files, err);
}

static parka_status add_parts(files_source *self, const parka_input *input, const files_request *request,
                              parka_error *err) {
    input_list list = {&self->memory, request->storage, request->notices, &self->scratch,
                       .files.mem = self->memory.mem};
    list.only_inspects = !request->write && input->num_paths == 1;
    parka_status rc = list_files(input, request, &list, err);
    input_file *files = list.files.at;
    size_t count = list.files.count;

    if (!rc) rc = ARENA_NEW(&self->memory, self->parts, count, err);
    for (size_t i = 0; !rc && i < count; i++) rc = add_part(self, request, &list, i, err);
    if (!rc) {
        for (size_t i = 0; i < self->num_parts && i < count; i++)
            files[i] = (input_file){self->parts[i].file.path, .folder_bytes = self->parts[i].file.folder_bytes};
        rc = folder_columns_find(&self->memory, files, self->num_parts, request->table_schema, &self->folders, err);
    }

    for (size_t i = 0; i < count; i++) input_file_close(&files[i]);
    VEC_CLEAR(&list.files);
    return rc;
}

/* A file that is still being written would be read only in part. */
static parka_status reopen(files_source *self, input_part *part, parka_error *err) {
    TRY(input_file_open(self->memory.mem, &part->file, err));
    if (part->file.input->size == part->size) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "%s changed while it was read", part->file.name);
}

/* Surveys the text files, and sets the schema. If there are Parquet files too, the text takes its types from them and
 * not from the table. */
static parka_status settle_schema(files_source *self, const col_field *table_schema, bool only_named,
                                  parka_error *err) {
    const col_field *known = self->first_parquet ? &self->parquet_schema : table_schema;
    bool any_header = false;
    if (self->first_parquet && self->options.declared.num_children)
        return err_set(err, PARKA_BAD_INPUT, "column-types is for text, and %s is Parquet",
                       self->first_parquet->file.name);

    self->schema = self->parquet_schema;
    for (input_part *part = self->parts; part < self->parts + self->num_parts; part++) {
        if (part->format == TEXT_PARQUET) continue;
        if (!self->texts) TRY(text_reader_new(self->memory.mem, self->pool, &self->options, known, &self->texts, err));
        TRY(reopen(self, part, err));
        TRY(text_survey(self->texts, input_watch_lend(&self->watch, part->file.input), part->file.name, part->format,
                        budget_bytes(self), &part->text, err));
        input_file_suspend(&part->file);

        if (known == table_schema && known && !only_named && text_is_stray(part->text)) return refuse_stray(part, err);
        part->has_rows = text_has_records(part->text);
        any_header |= text_has_header(part->text);
    }
    if (!self->texts) return PARKA_OK;

    bool adds_known = !any_header && !only_named && !self->options.needs_every_key;
    TRY(text_settle(self->texts, self->first_parquet || adds_known, &self->schema, err));
    for (size_t i = 0; self->first_parquet && i < self->schema.num_children; i++) {
        const char *name = self->schema.children[i].name;
        if (col_field_find(known, name) != COL_ABSENT) continue;
        return err_set(err, PARKA_BAD_INPUT, "%s lacks the column '%s', which another file has",
                       self->first_parquet->file.name, name);
    }
    return PARKA_OK;
}

/* Setting bad records aside is slower, so it is for input that has failed without it. */
static parka_status survey(files_source *self, const col_field *table_schema, bool only_named,
                           text_bad_records *bad_lines, parka_error *err) {
    parka_status rc = settle_schema(self, table_schema, only_named, err);
    self->options.bad_lines = bad_lines;
    if (rc != PARKA_BAD_INPUT || !bad_lines) return rc;

    text_reader_free(self->texts);
    self->texts = NULL;
    return settle_schema(self, table_schema, only_named, err);
}

static parka_status measure_part(files_source *self, input_part *part, col_field *columns, parka_error *err) {
    col_source *rows = NULL;
    TRY(reopen(self, part, err));
    parka_status rc =
        parquet_source_open(self->memory.mem, NULL, part->file.input, columns, budget_bytes(self), &rows, err);
    for (bool more = true; !rc && more && col_wants_measuring(columns);) {
        col_array batch = {0};
        rc = rows->next(rows, &batch, err);
        more = batch.length;
        if (!rc) col_measure(columns, &batch);
        col_clear(&batch);
    }
    col_source_free(rows);
    input_file_suspend(&part->file);
    return add_context(part, rc, err);
}

/* Some Parquet columns fit the table's type or not depending on their values, which must then be measured. Only those
 * columns are read, and only until the answer is known. Text needs none of this, since its survey saw the values. */
static parka_status measure_parquet(files_source *self, const files_request *request, parka_error *err) {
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

static parka_status start_part(files_source *self, size_t index, parka_error *err) {
    if (index >= self->num_parts || self->parts[index].source) return PARKA_OK;
    input_part *part = &self->parts[index];
    size_t budget = budget_bytes(self);
    TRY(reopen(self, part, err));
    io_input *input = part->file.input;
    if (part->text) return text_source_open(self->texts, part->text, input, &self->schema, budget, &part->source, err);
    return add_context(
        part, parquet_source_open(self->memory.mem, self->pool, input, &self->schema, budget, &part->source, err), err);
}

static void close_part(input_part *part) {
    col_source_free(part->source);
    part->source = NULL;
    input_file_close(&part->file);
}

static parka_status files_next(col_source *source, col_array *batch, parka_error *err) {
    files_source *self = (files_source *)source;
    for (; self->current < self->num_parts; self->current++) {
        input_part *part = &self->parts[self->current];
        TRY(start_part(self, self->current, err));
        TRY(start_part(self, self->current + 1, err));
        TRY(add_context(part, part->source->next(part->source, batch, err), err));
        if (batch->length)
            return self->folders ? folder_columns_fill(self->folders, part->file.path, batch, err) : PARKA_OK;
        col_clear(batch);
        close_part(part);
        self->finished_bytes += part->size;
    }
    return col_init(self->memory.mem, source->schema, batch, err);
}

static input_part *open_part(const files_source *self) {
    return self->current < self->num_parts && self->parts[self->current].source ? &self->parts[self->current] : NULL;
}

static void files_locate(col_source *source, size_t row, char *text, size_t size) {
    const input_part *part = open_part((files_source *)source);
    char place[64] = "";
    if (part) part->source->locate(part->source, row, place, sizeof place);
    snprintf(text, size, "%s%s%s", part ? part->file.name : "the input", part ? ", " : "", place);
}

static double files_fraction(col_source *source) {
    const files_source *self = (files_source *)source;
    const input_part *part = open_part(self);
    double bytes =
        (double)self->finished_bytes + (part ? (double)part->size * part->source->fraction(part->source) : 0);
    return self->total_bytes ? bytes / (double)self->total_bytes : 1;
}

static void files_free(col_source *source) {
    files_source *self = (files_source *)source;
    for (size_t i = 0; i < self->num_parts; i++) close_part(&self->parts[i]);
    text_reader_free(self->texts);
    input_shared_scratch_clear(&self->scratch);
    arena_clear(&self->memory);
    mem_free(self);
}

parka_status files_open(mem_pool *mem, thread_pool *pool, const parka_input *input, const files_request *request,
                        col_source **out, parka_error *err) {
    *out = NULL;
    if (!input || !(input->num_paths + request->num_files))
        return err_set(err, PARKA_BAD_INPUT, "no input file was given");
    files_source *self;
    parka_status rc;
    TRY(MEM_NEW(mem, self, 1, err));
    self->source = (col_source){&self->schema, files_next, files_locate, files_fraction, files_free, request->notices};
    self->memory.mem = mem;
    self->pool = pool;

    files_request with_lists = *request;
    TRY_DONE(vector_as_lists(&self->memory, request->table_schema, &with_lists.table_schema, err));
    request = &with_lists;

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
    self->options.needs_every_key = write && write->partial;
    self->options.delete_flag = DELETED_FLAG;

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
