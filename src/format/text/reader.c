#include "format/text/reader.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "format/text/csv/csv.h"
#include "format/text/encoding.h"
#include "format/text/json/json.h"
#include "format/text/types/local.h"

#define HEAD_BYTES ((size_t)64 << 10)
#define MOST_HEAD_BYTES ((size_t)4 << 20)
enum { TAIL_BYTES = 4096, LEAST_HEAD_LINES = 4, END_OF_FILE_MARK = 0x1A };

struct text_reader {
    thread_pool *pool;
    shape_tree tree;
    text_file *files, **last_link;
    text_block lines; /* Stands for all that text_lines_add was given, and has no bytes. */
};

parka_status text_reader_new(mem_pool *mem, thread_pool *pool, const text_options *options, const col_field *known,
                             text_reader **out, parka_error *err) {
    TRY(MEM_NEW(mem, *out, 1, err));
    (*out)->pool = pool;
    (*out)->last_link = &(*out)->files;
    shape_tree_init(&(*out)->tree, mem, options, known);
    return PARKA_OK;
}

void text_reader_free(text_reader *reader) {
    if (!reader) return;
    text_block_clear(&reader->lines);
    arena_clear(&reader->tree.memory);
    mem_free(reader);
}

static bool is_white(uint8_t byte) { return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r'; }

static bool has_enough_lines(const text_file *file, span head) {
    local_take(&head, TEXT_BOM);
    while (head.size && is_white(head.at[0])) head = (span){head.at + 1, head.size - 1};
    return text_count_lines(head) >= 2 * file->tree->options->skip_lines + LEAST_HEAD_LINES;
}

/* Reads the first few lines, and more than are to be skipped. */
static parka_status read_head(const text_file *file, io_input *input, buf *head, parka_error *err) {
    size_t most = MIN(file->end, MOST_HEAD_BYTES);
    do {
        size_t had = head->size, more = MIN(MAX(had, HEAD_BYTES), most - had);
        if (!buf_extend(head, more)) return err_memory(err);
        TRY(io_read(input, had, head->data + had, more, err));
        head->data[head->size] = 0;
    } while (head->size < most && !has_enough_lines(file, buf_span(head)));
    return PARKA_OK;
}

static parka_status skip_lines(text_file *file, span *head, parka_error *err) {
    for (; file->first_line <= file->tree->options->skip_lines; file->first_line++) {
        while (!local_take(head, "\r\n") && !parse_take_byte(head, '\n') && !parse_take_byte(head, '\r')) {
            if (!head->size) return err_set(err, PARKA_BAD_INPUT, "%s: skip-lines is too large for it", file->name);
            *head = (span){head->at + 1, head->size - 1};
        }
    }
    return PARKA_OK;
}

static bool looks_like_json(span head) {
    uint8_t first[2] = {0};
    for (size_t i = 0, found = 0; i < head.size && found < sizeof first; i++)
        if (head.at[i] > ' ') first[found++] = head.at[i];
    if (first[0] == '{') return first[1] == '"' || first[1] == '}';
    return first[0] == '[' && first[1] && strchr("{[]\"-0123456789", first[1]); /* A header may be [id],[name]. */
}

/* Reads the last bytes into `tail`, and leaves out of the file any stretch of them that is only white space. */
static parka_status read_tail(text_file *file, io_input *input, uint8_t tail[TAIL_BYTES], size_t *out_size,
                              parka_error *err) {
    for (;; file->end -= TAIL_BYTES) {
        size_t white = 0, size = *out_size = MIN(file->end, (uint64_t)TAIL_BYTES);
        TRY(io_read(input, file->end - size, tail, size, err));
        while (white < size && is_white(tail[white])) white++;
        if (white < TAIL_BYTES || file->end - TAIL_BYTES < file->start) return PARKA_OK;
    }
}

static parka_status open_file(text_file *file, io_input *input, text_format format, buf *bytes, parka_error *err) {
    uint8_t tail[TAIL_BYTES];
    if (file->end) TRY(io_read(input, file->end - 1, tail, 1, err));
    if (file->end && tail[0] == END_OF_FILE_MARK) file->end--;
    TRY(read_head(file, input, bytes, err));
    span head = buf_span(bytes);
    while (local_take(&head, TEXT_BOM)) continue;
    TRY(skip_lines(file, &head, err));
    file->start = bytes->size - head.size;
    if (file->tree->options->format) format = file->tree->options->format;
    else if (looks_like_json(head)) format = TEXT_JSON;
    if (format != TEXT_JSON) return csv_open(file, head, format == TEXT_TSV, err);

    size_t tail_bytes;
    TRY(read_tail(file, input, tail, &tail_bytes, err));
    return json_open(file, head, (span){tail, tail_bytes}, err);
}

static parka_status add_file(text_reader *reader, const char *name, text_file **out, parka_error *err) {
    TRY(ARENA_NEW(&reader->tree.memory, *out, 1, err));
    **out = (text_file){.name = name, .tree = &reader->tree, .first_line = 1};
    *reader->last_link = *out;
    reader->last_link = &(*out)->next;
    return PARKA_OK;
}

parka_status text_survey(text_reader *reader, io_input *input, const char *name, text_format format,
                         size_t budget_bytes, const text_file **out, parka_error *err) {
    text_file *file;
    TRY(add_file(reader, name, &file, err));
    file->end = input->size;
    *out = file;

    buf head = {.mem = reader->tree.memory.mem};
    parka_status rc = open_file(file, input, format, &head, err);
    buf_clear(&head);
    text_blocks *blocks = NULL;
    if (!rc) rc = text_blocks_open(reader->pool, file, input, NULL, budget_bytes, &blocks, err);
    for (text_block *block; !rc && !(rc = text_blocks_next(blocks, &block, err)) && block;) {
        file->rows += block->rows;
        file->survey_rejected |= block->rejects.size > 0;
        rc = file->syntax->merge(file, block, err);
    }
    text_blocks_free(blocks);
    return rc;
}

parka_status text_lines_begin(text_reader *reader, const char *name, parka_error *err) {
    assert(!reader->files && reader->tree.options->date_order && reader->tree.options->decimal);
    text_file *file;
    TRY(add_file(reader, name, &file, err));
    file->syntax = &json_syntax;
    text_block_init(file, &reader->lines);
    return PARKA_OK;
}

parka_status text_lines_add(text_reader *reader, span line, parka_error *err) {
    reader->files->rows++;
    return json_survey_line(&reader->lines, line, err);
}

parka_status text_lines_end(text_reader *reader, size_t size_bytes, const text_file **out, parka_error *err) {
    text_file *file = reader->files;
    file->end = size_bytes;
    *out = file;
    reader->lines.first_line = file->first_line;
    return file->syntax->merge(file, &reader->lines, err);
}

bool text_has_header(const text_file *file) { return file->members; }

bool text_has_records(const text_file *file) { return file->rows || file->survey_rejected; }

bool text_is_stray(const text_file *file) { return file->rows && !file->names_stored_column; }

static parka_status check_header(const text_file *file, const col_field *schema, parka_error *err) {
    size_t named = 0;
    for (size_t i = 0; i < file->num_cells; i++) named += file->members[i] != COL_ABSENT;
    for (size_t member = 0; named < schema->num_children && member < schema->num_children; member++) {
        size_t cell = 0;
        while (cell < file->num_cells && file->members[cell] != member) cell++;
        if (cell < file->num_cells) continue;
        return err_set(err, PARKA_BAD_INPUT, "%s lacks the column '%s', which another file has", file->name,
                       schema->children[member].name);
    }
    return PARKA_OK;
}

static bool has_declared(const text_shape *shape, const col_field *column) {
    for (size_t i = 0; i < shape->num_members; i++) {
        if (has_declared(shape->members[i], column)) return true;
    }
    return shape->known == column || (shape->element && has_declared(shape->element, column));
}

static bool may_be_path(const char *name) { return strchr(name, '.') || text_ends(name, "[]"); }

/* JSON records may all leave a declared column out. It is added, unless its name could as well be a member's. */
static parka_status add_declared(text_reader *reader, parka_error *err) {
    shape_tree *tree = &reader->tree;
    for (size_t i = 0; i < tree->options->declared.num_children; i++) {
        const col_field *column = &tree->options->declared.children[i];
        span name = span_of_text(column->name);
        size_t member;
        if (!has_declared(&tree->root, column) && !may_be_path(column->name))
            TRY(shape_bind(tree, &tree->root, &name, 1, false, &member, err));
    }
    return PARKA_OK;
}

/* A CSV header that lacks a declared column shows that the user mistyped its name. */
static parka_status check_declared(const text_reader *reader, parka_error *err) {
    const shape_tree *tree = &reader->tree;
    for (size_t i = 0; i < tree->options->declared.num_children; i++) {
        const col_field *column = &tree->options->declared.children[i];
        if (has_declared(&tree->root, column) || (may_be_path(column->name) && !text_has_header(reader->files)))
            continue;
        return err_set(err, PARKA_BAD_INPUT, "column-types names '%s', but %s has no column of that name", column->name,
                       reader->files->name);
    }
    return PARKA_OK;
}

parka_status text_settle(text_reader *reader, bool all_known, col_field *schema, parka_error *err) {
    if (!text_has_header(reader->files)) TRY(add_declared(reader, err));
    TRY(shape_settle(&reader->tree, all_known, schema, err));
    TRY(check_declared(reader, err));
    if (!schema->num_children)
        return err_set(err, PARKA_BAD_INPUT, "%s is empty: it has no columns", reader->files->name);
    for (const text_file *file = reader->files; file; file = file->next)
        if (text_has_header(file)) TRY(check_header(file, schema, err));
    return PARKA_OK;
}

typedef struct {
    col_source source;
    const text_file *file;
    text_blocks *blocks;
    const text_block *latest;
    uint64_t offset;
} text_source;

static parka_status source_next(col_source *source, col_array *batch, parka_error *err) {
    text_source *self = (text_source *)source;
    text_block *block;
    self->latest = NULL;
    do TRY(text_blocks_next(self->blocks, &block, err));
    while (block && !block->rows);
    if (!block) return col_init(self->file->tree->memory.mem, source->schema, batch, err);
    self->latest = block;
    self->offset = block->end_offset;
    *batch = col_move(&block->batch);
    return PARKA_OK;
}

static void source_locate(col_source *source, size_t row, char *text, size_t size) {
    const text_block *block = ((text_source *)source)->latest;
    if (!block || row >= block->rows) {
        snprintf(text, size, "at its end");
        return;
    }
    const uint8_t *place = block->bytes.data + block->row_starts.at[row];
    snprintf(text, size, "line %" PRIu64, text_block_line(block, place));
}

static double source_fraction(col_source *source) {
    const text_source *self = (text_source *)source;
    return (double)self->offset / (double)MAX(self->file->end, 1U);
}

static void source_free(col_source *source) {
    text_blocks_free(((text_source *)source)->blocks);
    mem_free(source);
}

parka_status text_source_open(text_reader *reader, const text_file *file, io_input *input, const col_field *schema,
                              size_t budget_bytes, col_source **out, parka_error *err) {
    text_source *self;
    TRY(MEM_NEW(reader->tree.memory.mem, self, 1, err));
    *self = (text_source){{schema, source_next, source_locate, source_fraction, source_free, NULL}, .file = file};
    parka_status rc = text_blocks_open(reader->pool, file, input, schema, budget_bytes, &self->blocks, err);
    if (rc) source_free(&self->source);
    else *out = &self->source;
    return rc;
}
