/* Where the records of a JSON file start and end. */
#include "format/text/encoding.h"
#include "format/text/json/scan.h"
#include "format/text/types/local.h"

static size_t cut_lines(span text) {
    while (text.size && text.at[text.size - 1] != '\n' && text.at[text.size - 1] != '\r') text.size--;
    return text.size;
}

/* After the last brace that closes a record, or with `first` the first. */
static size_t cut_objects(span text, bool first) {
    size_t whole = 0;
    ptrdiff_t depth = 0;
    for (size_t i = 0; i < text.size && !(first && whole); i++) {
        uint8_t byte = text.at[i];
        if (byte == '"') {
            for (i++; i < text.size && text.at[i] != '"' && text.at[i] != '\n';) i += text.at[i] == '\\' ? 2 : 1;
        } else if (byte == '{') {
            depth++;
        } else if (byte == '}' && --depth <= 0) {
            whole = i + 1;
        }
    }
    return whole;
}

static size_t json_cut(const text_file *file, span text) {
    return file->multiline ? cut_objects(text, false) : cut_lines(text);
}

const text_syntax json_syntax = {json_cut, json_survey, json_fill, json_merge, .edits_text = false};

static bool is_white(uint8_t byte) { return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r'; }

/* Whether some record at the front of the file goes over a line's end. Only valid text counts, since a line of JSON
 * Lines that was cut off must stay one bad record. The first record may run on past the head. */
static parka_status spans_lines(const text_file *file, span head, bool *out, parka_error *err) {
    enum { MOST_RECORDS = 16 };
    bool is_whole = file->start + head.size >= file->end;
    size_t size = is_whole ? head.size : cut_lines(head); /* No token holds a line's end. */
    buf scratch = {.mem = file->tree->memory.mem};
    parka_error fault;
    json_cursor c = {head.at, head.at + size, true, &scratch, &fault};
    *out = !is_whole && json_peek(&c) == JSON_END;

    for (size_t i = 0; !*out && i < MOST_RECORDS && json_peek(&c) == '{'; i++) {
        const uint8_t *start = c.at;
        bool is_valid = !json_skip_value(&c, 0);
        *out = is_valid ? cut_lines((span){start, (size_t)(c.at - start)}) > 0 : !i && !is_whole && c.at == c.end;
        if (!is_valid) break;
    }
    parka_status rc = buf_status(&scratch, err);
    buf_clear(&scratch);
    return rc;
}

parka_status json_open(text_file *file, span head, span tail, parka_error *err) {
    json_cursor c = {head.at, head.at + head.size, .multiline = true};
    int first = json_peek(&c);
    span record = {c.at, (size_t)(c.end - c.at)};
    size_t size = cut_objects(record, true);
    bool lone_brace = first == '{' && record.size > 1 && cut_lines((span){c.at, 2});
    file->syntax = &json_syntax;
    file->multiline = first == '[' || lone_brace || cut_lines((span){c.at, size});
    if (first != '[') return file->multiline ? PARKA_OK : spans_lines(file, head, &file->multiline, err);

    span opening = {head.at, (size_t)(c.at + 1 - head.at)};
    file->start += opening.size;
    file->first_line += text_count_lines(opening);
    for (; tail.size && is_white(tail.at[tail.size - 1]); tail.size--) file->end--;
    if (!tail.size || tail.at[tail.size - 1] != ']')
        return err_set(err, PARKA_BAD_INPUT, "%s: the JSON is cut off: its array is never closed", file->name);
    file->end--;
    return PARKA_OK;
}

parka_status json_each_record(const text_file *file, text_block *block, json_record_fn *take, parka_error *err) {
    const uint8_t *bytes = block->bytes.data;
    json_cursor c = {bytes, bytes + block->bytes.size, file->multiline, &block->scratch, err};
    for (;; block->rows++) {
        while (c.at < c.end && (is_white(*c.at) || *c.at == ',')) c.at++;
        if (c.at == c.end) return PARKA_OK;
        span rest = {c.at, (size_t)(c.end - c.at)};
        if (local_take(&rest, TEXT_BOM "{")) c.at = rest.at - 1; /* Of files that were joined end to end. */
        VEC_PUSH(&block->row_starts, (uint32_t)(c.at - bytes));
        parka_status rc = *c.at == '{' ? take(&c, file, block) : json_expected(&c, "a record, which starts with '{',");
        block->fault = c.at;
        TRY(rc);
    }
}
