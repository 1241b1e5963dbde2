/* Where the records of a JSON file start and end. */
#include "format/text/encoding.h"
#include "format/text/json_scan.h"
#include "format/text/local.h"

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

static const text_syntax json_syntax = {json_cut, json_survey, json_fill, json_merge};

static bool is_white(uint8_t byte) { return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r'; }

parka_status json_open(text_file *file, span head, span tail, parka_error *err) {
    json_cursor c = {head.at, head.at + head.size, .multiline = true};
    int first = json_peek(&c);
    span record = {c.at, (size_t)(c.end - c.at)};
    size_t size = cut_objects(record, true);
    bool lone_brace = first == '{' && record.size > 1 && cut_lines((span){c.at, 2});
    file->syntax = &json_syntax;
    file->multiline = first == '[' || lone_brace || cut_lines((span){c.at, size});
    if (first != '[') return PARKA_OK;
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
        buf_put_le32(&block->row_starts, (uint32_t)(c.at - bytes));
        parka_status rc = *c.at == '{' ? take(&c, file, block) : json_expected(&c, "a record, which starts with '{',");
        block->fault = c.at;
        TRY(rc);
    }
}
