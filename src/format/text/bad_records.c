#include "format/text/bad_records.h"

#include "format/text/encoding.h"

/* The head of an entry in `block->rejects`. The record follows it, and then the reason with its NUL. */
typedef struct {
    size_t lines_before, record_bytes, reason_bytes;
} reject_head;

typedef struct {
    const text_file *file;
    const col_field *schema;
    text_block *block;
    text_block trial;
} bad_record_finder;

static void forget_work(text_block *block) {
    shape_tree *tree = &block->tree;
    col_clear(&block->batch);
    VEC_RESET(&block->facts);
    VEC_RESET(&block->last_record);
    block->scratch.size = 0;
    arena_clear(&tree->memory);
    shape_tree_init(tree, tree->memory.mem, tree->options, tree->root.known);
}

/* A boundary between records, near the middle if there is one there; or 0. */
static size_t find_boundary(const text_file *file, span text) {
    for (size_t tail = text.size / 2; tail; tail /= 2) {
        size_t cut = file->syntax->cut(file, (span){text.at, text.size - tail});
        if (cut && text.at[cut - 1] == '\r' && text.at[cut] == '\n') cut++;
        if (cut) return cut < text.size ? cut : 0;
    }
    return 0;
}

static bool is_line_end(uint8_t byte) { return byte == '\n' || byte == '\r'; }

static void take_out(const bad_record_finder *s, size_t start, size_t size, size_t lines_before, const char *reason) {
    uint8_t *first = s->block->bytes.data + start, *at = first, *end = first + size;
    while (s->file->multiline && at < end && (*at <= ' ' || *at == ',')) at++;
    while (at < end && is_line_end(end[-1])) end--;
    reject_head head = {lines_before + text_count_lines((span){first, (size_t)(at - first)}), (size_t)(end - at),
                        strlen(reason) + 1};
    buf_put(&s->block->rejects, &head, sizeof head);
    buf_put(&s->block->rejects, at, head.record_bytes);
    buf_put(&s->block->rejects, reason, head.reason_bytes);
    for (; at < end; at++) *at = is_line_end(*at) ? *at : ' ';
}

static parka_status find_in_part(bad_record_finder *s, size_t start, size_t size, size_t lines_before,
                                 parka_error *err) {
    span text = {s->block->bytes.data + start, size};
    s->trial.bytes.size = 0;
    buf_put_span(&s->trial.bytes, text);
    TRY(buf_status(&s->trial.bytes, err));
    parka_status rc = text_block_work(s->file, s->schema, &s->trial, err);
    forget_work(&s->trial);
    if (rc != PARKA_BAD_INPUT) return rc;
    size_t cut = find_boundary(s->file, text);
    if (!cut) {
        take_out(s, start, size, lines_before, err->message);
        return buf_status(&s->block->rejects, err);
    }
    TRY(find_in_part(s, start, cut, lines_before, err));
    return find_in_part(s, start + cut, size - cut, lines_before + text_count_lines((span){text.at, cut}), err);
}

static parka_status find_bad_records(const text_file *file, const col_field *schema, text_block *block,
                                     parka_error *err) {
    bad_record_finder s = {file, schema, block, .trial.last = false};
    text_block_init(file, &s.trial);
    parka_status rc = find_in_part(&s, 0, block->bytes.size, 0, err);
    text_block_clear(&s.trial);
    return rc;
}

parka_status bad_records_work(const text_file *file, const col_field *schema, text_block *block, parka_error *err) {
    buf untouched = {.mem = block->bytes.mem};
    block->rejects.size = 0;
    block->fault = block->bytes.data;
    if (schema && file->survey_rejected) TRY(find_bad_records(file, NULL, block, err));
    if (file->syntax->edits_text) buf_put_span(&untouched, buf_span(&block->bytes));
    parka_status rc = untouched.failed ? err_memory(err) : text_block_work(file, schema, block, err);
    if (rc == PARKA_BAD_INPUT) {
        if (untouched.size) memcpy(block->bytes.data, untouched.data, untouched.size);
        forget_work(block);
        rc = find_bad_records(file, schema, block, err);
        if (!rc) rc = text_block_work(file, schema, block, err);
    }
    buf_clear(&untouched);
    return rc;
}

parka_status bad_records_report(const text_file *file, const text_block *block, parka_error *err) {
    text_bad_records *bad_lines = file->tree->options->bad_lines;
    span rest = buf_span(&block->rejects), record, reason;
    reject_head head;
    if (rest.size) bad_lines->header = file->header;
    while (cur_read(&rest, &head, sizeof head) && cur_take(&rest, head.record_bytes, &record) &&
           cur_take(&rest, head.reason_bytes, &reason))
        TRY(bad_lines->reject(bad_lines, file->name, block->first_line + head.lines_before, record,
                              (const char *)reason.at, err));
    return PARKA_OK;
}
