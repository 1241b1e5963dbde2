#include "format/text/csv/strip.h"

#include "format/text/encoding.h"
#include "format/text/types/local.h"

enum { STRIP_CELLS = 4096, LEAST_STRIP_ROWS = 16 };

const text_syntax csv_syntax = {csv_cut, csv_survey, csv_fill, csv_merge, .edits_text = true};

parka_status csv_strip_start(const text_file *file, text_block *block, csv_strip *out, parka_error *err) {
    *out = (csv_strip){file,
                       block,
                       {.delimiter = file->delimiter, .padded = file->padded},
                       .most_rows = MAX(STRIP_CELLS / file->num_cells, (size_t)LEAST_STRIP_ROWS)};
    block->cells.size = 0;
    out->cells = buf_extend(&block->cells, out->most_rows * file->num_cells * sizeof(csv_cell));
    return out->cells ? csv_cursor_start(&out->cursor, &block->bytes, &block->marks, err) : err_memory(err);
}

/* Files that were joined end to end keep their headers, and their byte-order marks. */
static bool skip_repeated_header(csv_strip *strip) {
    csv_cursor *cursor = &strip->cursor;
    span rest = {cursor->text + cursor->at, cursor->size + 1 - cursor->at}, header = strip->file->header, line;
    if ((rest.at[0] != header.at[0] && rest.at[0] != (uint8_t)*TEXT_BOM) || strip->file->least_cells < 2) return false;
    local_take(&rest, TEXT_BOM);
    if (!cur_take(&rest, header.size, &line) || !span_equal(line, header)) return false;
    if (!parse_take_byte(&rest, '\n') && !parse_take_byte(&rest, '\r')) return false;
    cursor->at = (size_t)(rest.at - cursor->text);
    return true;
}

static parka_status refuse_count(const csv_strip *strip, const csv_record *record, parka_error *err) {
    const text_file *file = strip->file;
    const char *hint = "";
    if (record->count > file->num_cells)
        hint = "; put a cell that holds the delimiter in quotes, and if lines come "
               "before the header, set the file option skip-lines";
    else if (strip->block->last && strip->cursor.at > strip->cursor.size) hint = "; the file seems to be cut off";
    else if (record->count == 1) hint = "; if this line is a note and no row, remove it";
    return err_set(err, PARKA_BAD_INPUT, "there %s %zu cell%s instead of %zu%s", record->count == 1 ? "is" : "are",
                   record->count, record->count == 1 ? "" : "s", file->num_cells, hint);
}

parka_status csv_strip_next(csv_strip *strip, parka_error *err) {
    csv_cursor *cursor = &strip->cursor;
    text_block *block = strip->block;
    size_t width = strip->file->num_cells;
    for (strip->rows = 0; strip->rows < strip->most_rows && cursor->at < cursor->size;) {
        csv_cell *cells = strip->cells + strip->rows * width;
        csv_record record;
        if (skip_repeated_header(strip)) continue;
        parka_status rc = csv_take_record(cursor, cells, width, &record, err);
        block->fault = cursor->text + (rc ? cursor->at : record.start);
        TRY(rc);
        if (!record.filled) continue;
        if (record.count < strip->file->least_cells || record.count > width) return refuse_count(strip, &record, err);
        for (size_t i = record.count; i < width; i++) cells[i] = (csv_cell){(uint32_t)record.start, 0};
        VEC_PUSH(&block->row_starts, (uint32_t)record.start);
        strip->rows++;
    }
    block->rows += strip->rows;
    return PARKA_OK;
}
