/* Finds a file's delimiter, and reads its header. */
#include <strings.h>

#include "column/text/numeral.h"
#include "format/text/csv/csv.h"
#include "format/text/encoding.h"
#include "format/text/types/local.h"
#include "util/vec.h"

#define SKIP_HINT "if lines come before the header, set the file option skip-lines"
enum { SAMPLE_RECORDS = 50 };

static const uint8_t candidates[] = {'\t', ',', ';', '|'};

typedef struct {
    text_file *file;
    span head;
    bool whole; /* The head is all of the file. */
    buf text, marks;
    VEC(csv_cell) cells;
    csv_cursor cursor;
    csv_record header;
} head_reader;

/* Starts on a fresh copy of the head's whole records, and takes the first that has a value. */
static parka_status take_header(head_reader *r, uint8_t delimiter, size_t room, parka_error *err) {
    r->file->delimiter = r->cursor.delimiter = delimiter;
    r->text.size = r->cells.count = 0;
    buf_put(&r->text, r->head.at, r->whole ? r->head.size : csv_cut(r->file, r->head));
    if (r->text.failed || !VEC_EXTEND(&r->cells, room)) return err_memory(err);
    r->text.data[r->text.size] = '\n';
    TRY(csv_cursor_start(&r->cursor, &r->text, &r->marks, err));
    for (r->header.filled = 0; !r->header.filled;) {
        if (r->cursor.at >= r->cursor.size) {
            r->cursor.at = 0;
            return err_set(err, PARKA_BAD_INPUT,
                           r->whole ? "there is no header: the file is empty"
                                    : "the header has no end; is a quote never closed?");
        }
        TRY(csv_take_record(&r->cursor, r->cells.at, room, &r->header, err));
    }
    return PARKA_OK;
}

typedef struct {
    size_t header_cells;
    bool steady;      /* Every record has as many cells as the header. */
    bool trailing;    /* Every record has one more, which is empty. */
    bool table_below; /* The last two records have the same number of cells, and more than one. */
} trial;

static parka_status try_delimiter(head_reader *r, uint8_t delimiter, trial *out, parka_error *err) {
    parka_status rc = take_header(r, delimiter, 0, err);
    *out = (trial){rc ? 0 : r->header.count, .steady = true, .trailing = true};
    size_t before = 0;
    for (size_t i = 0; !rc && i < SAMPLE_RECORDS && r->cursor.at < r->cursor.size; i++) {
        csv_record record;
        rc = csv_take_record(&r->cursor, NULL, 0, &record, err);
        if (!rc && !record.filled) continue;
        out->steady &= !rc && record.count == r->header.count;
        out->trailing &= !rc && record.count == r->header.count + 1 && record.filled < record.count;
        out->table_below = !rc && record.count > 1 && record.count == before;
        before = rc ? 0 : record.count;
    }
    out->trailing &= !out->steady;
    return rc == PARKA_BAD_INPUT ? PARKA_OK : rc;
}

static parka_status find_delimiter(head_reader *r, bool prefer_tabs, uint8_t *out, parka_error *err) {

    size_t best = 1, num_steady = 0;
    uint8_t below = 0, steady = 0;
    *out = prefer_tabs ? '\t' : ',';
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        trial t;
        TRY(try_delimiter(r, candidates[i], &t, err));
        if (t.header_cells > 1 && prefer_tabs && candidates[i] == '\t') return PARKA_OK;
        if (t.header_cells > 1 && t.steady) steady = candidates[i], num_steady++;
        if (t.header_cells > best) *out = candidates[i], best = t.header_cells;
        if (t.table_below && !t.trailing && !(prefer_tabs && candidates[i] == ',')) below = candidates[i];
    }
    r->cursor.at = 0;
    if (num_steady > 1)
        return err_set(err, PARKA_BAD_INPUT, "more than one delimiter fits the file; set the file option delimiter");
    if (steady) *out = steady;
    if (best > 1 || !below) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "this line has one cell, but '%s' divides the later ones; " SKIP_HINT ", or else delimiter",
                   below == '\t' ? "\\t" : (char[]){(char)below, 0});
}

/* Excel's way to state the delimiter. */
static uint8_t take_sep_line(head_reader *r) {
    span rest = r->head, stated;
    bool quoted = parse_take_byte(&rest, '"');
    if (!cur_take(&rest, 5, &stated) || !parse_is_word((span){stated.at, 4}, "sep=")) return 0;
    uint8_t delimiter = stated.at[4];
    if (delimiter >= 0x80 || strchr("\"\r\n", delimiter) || (quoted && !parse_take_byte(&rest, '"'))) return 0;
    while (parse_take_byte(&rest, delimiter)) continue;
    if (!local_take(&rest, "\r\n") && !parse_take_byte(&rest, '\n') && !parse_take_byte(&rest, '\r')) return 0;
    r->file->start += r->head.size - rest.size;
    r->file->first_line++;
    r->head = rest;
    return delimiter;
}

static parka_status skip_title(head_reader *r, uint8_t delimiter, parka_error *err) {
    span delimiters = delimiter ? (span){&delimiter, 1} : (span){candidates, sizeof candidates};
    size_t bytes;
    TRY(csv_measure_title(r->file, r->head, delimiters, &bytes, err));
    r->file->start += bytes;
    r->file->first_line += text_count_lines((span){r->head.at, bytes});
    r->head = (span){r->head.at + bytes, r->head.size - bytes};
    return PARKA_OK;
}

bool csv_looks_like_value(span text) {
    numeral number;
    local_moment local;
    local_number plain;
    if (local_number_normalize(text, ',', &plain) && numeral_scan((span){plain.bytes, plain.size}, &number))
        return true;
    return numeral_scan(text, &number) || parse_iso_moment(text, &local.moment) ||
           local_moment_parse(text, true, &local) || local_moment_parse(text, false, &local);
}

static parka_status name_cells(head_reader *r, csv_cursor below, parka_error *err) {
    text_file *file = r->file;
    const csv_cell *cells = r->cells.at;
    size_t count = file->num_cells = r->header.count, quoted = 0, spaced_before = 0, spaced_after = 0;
    span *names;
    TRY(ARENA_NEW(&file->tree->memory, names, count + 1, err));
    for (size_t i = 0; i < count; i++) {
        span name = csv_text(r->text.data, cells[i]);
        bool in_quotes = csv_is_quoted(cells[i]);
        quoted += in_quotes;
        spaced_before += i && r->head.at[cells[i].start - (in_quotes ? 2 : 0)] == ' ';
        spaced_after += i + 1 < count && !in_quotes && name.size && name.at[name.size - 1] == ' ';
        names[i] = local_trim(name);
    }
    TRY(csv_name_columns(file, names, below, err));

    file->padded = count > 1 && file->delimiter != ' ' && MAX(spaced_before, spaced_after) == count - 1;
    if (quoted == count && file->tree->options->header != TEXT_HEADER_ABSENT) file->seen |= SEEN_QUOTING_FILE;
    file->seen |= SEEN_DELIMITED_FILE;
    if (file->delimiter == ',') file->seen |= SEEN_COMMA_FILE;
    if (file->delimiter == ';') file->seen |= SEEN_SEMICOLON_FILE;
    return PARKA_OK;
}

static parka_status read_header(head_reader *r, bool prefer_tabs, parka_error *err) {
    text_file *file = r->file;
    uint8_t stated = take_sep_line(r), delimiter = file->tree->options->delimiter;
    if (!delimiter) delimiter = stated;
    bool has_header = file->tree->options->header != TEXT_HEADER_ABSENT;
    if (has_header && !file->tree->options->skip_lines) TRY(skip_title(r, delimiter, err));
    if (!delimiter) TRY(find_delimiter(r, prefer_tabs, &delimiter, err));
    trial chosen;
    TRY(try_delimiter(r, delimiter, &chosen, err));
    TRY(take_header(r, delimiter, chosen.header_cells, err));
    size_t end = MIN(r->cursor.at, r->cursor.size);
    if (end && end < r->head.size && r->head.at[end - 1] == '\r' && r->head.at[end] == '\n') end++;
    span line = {r->head.at + r->header.start, end - r->header.start};
    const uint8_t *fault;
    csv_cursor below = r->cursor;
    r->cursor.at = r->header.start;
    TRY(text_check_utf8(line, &fault, err));
    TRY(name_cells(r, below, err));
    if (!has_header) {
        file->header = span_of_text("");
        return PARKA_OK;
    }

    if (chosen.trailing) {
        file->members[file->num_cells] = COL_ABSENT;
        file->least_cells = ++file->num_cells;
    }
    while (line.at[line.size - 1] == '\n' || line.at[line.size - 1] == '\r') line.size--;
    file->header = (span){(const uint8_t *)arena_strndup(&file->tree->memory, line.at, line.size), line.size};
    file->start += end;
    file->first_line += text_count_lines((span){r->head.at, end});
    return file->header.at ? PARKA_OK : err_memory(err);
}

parka_status csv_open(text_file *file, span head, bool prefer_tabs, parka_error *err) {
    buf empty = {.mem = file->tree->memory.mem};
    head_reader r = {file, head, file->start + head.size == file->end, empty, empty, .cells.mem = empty.mem};
    file->syntax = &csv_syntax;
    parka_status rc = read_header(&r, prefer_tabs, err);
    if (rc) text_add_context(file, file->first_line + text_count_lines((span){r.head.at, r.cursor.at}), rc, err);
    buf_clear(&r.text);
    buf_clear(&r.marks);
    VEC_CLEAR(&r.cells);
    return rc;
}
