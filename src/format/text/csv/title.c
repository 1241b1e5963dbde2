/* Finds title lines above a CSV header, so that they can be skipped. Skipping a line that is no title would lose a row.
 * So the first line must fail as a header, a later line must show that it is one, and the lines above that must not
 * read as a table of their own. */
#include "column/text/parse.h"
#include "format/text/csv/csv.h"
#include "format/text/encoding.h"
#include "format/text/types/local.h"
#include <inttypes.h>

enum { MOST_TITLE_LINES = 20, SAMPLE_LINES = 50, SAMPLE_CELLS = 64 };

typedef struct {
    csv_record record;
    bool after_blank;
    csv_cell cells[SAMPLE_CELLS];
} sample_line;

typedef struct {
    text_file *file;
    buf text, marks, name;
    size_t count;
    sample_line lines[SAMPLE_LINES];
} sample;

static parka_status take_sample(sample *s, span head, uint8_t delimiter, parka_error *err) {
    csv_cursor cursor = {.delimiter = s->file->delimiter = delimiter};
    bool whole = s->file->start + head.size == s->file->end, blank = false;
    s->text.size = s->count = 0;
    buf_put(&s->text, head.at, whole ? head.size : csv_cut(s->file, head));
    TRY(buf_status(&s->text, err));
    s->text.data[s->text.size] = '\n';
    TRY(csv_cursor_start(&cursor, &s->text, &s->marks, err));
    while (s->count < SAMPLE_LINES && cursor.at < cursor.size) {
        sample_line *line = &s->lines[s->count];
        if (csv_take_record(&cursor, line->cells, SAMPLE_CELLS, &line->record, NULL)) break;
        line->after_blank = blank;
        blank = !line->record.filled;
        s->count += !blank;
    }
    return PARKA_OK;
}

static span cell_text(const sample *s, size_t line, size_t cell) {
    return local_trim(csv_text(s->text.data, s->lines[line].cells[cell]));
}

static size_t count_misfits(const sample *s, size_t header) {
    size_t width = s->lines[header].record.filled, misfits = 0;
    for (size_t i = header + 1; i < s->count; i++)
        misfits += s->lines[i].record.filled > width || s->lines[i].record.count < width;
    return misfits;
}

static bool covers_later_lines(const sample *s, size_t header) {
    return s->lines[header].record.filled > 1 && !count_misfits(s, header);
}

/* A bad row must be refused as that, and not make the title pass for a header. */
static bool covers_most_later_lines(const sample *s, size_t header) {
    return s->lines[header].record.filled > 1 && 3 * count_misfits(s, header) < s->count - header;
}

static bool has_values_below(const sample *s, size_t header, size_t cell) {
    size_t values = 0;
    for (size_t i = header + 1; i < s->count; i++) {
        span text = cell_text(s, i, cell);
        if (!text.size || text_marker(s->file->tree->options, text)) continue;
        if (!csv_looks_like_value(text)) return false;
        values++;
    }
    return values;
}

static bool is_known_column(sample *s, span as_written) {
    const col_field *known = s->file->tree->root.known;
    s->name.size = 0;
    buf_put_span(&s->name, as_written);
    return known && col_field_named(known, buf_text(&s->name)) != COL_ABSENT;
}

static bool shows_it_is_a_header(sample *s, size_t line) {
    bool shown = s->lines[line].after_blank;
    for (size_t cell = 0; cell < MIN(s->lines[line].record.filled, (size_t)SAMPLE_CELLS); cell++) {
        span name = cell_text(s, line, cell);
        if (!name.size) continue;
        if (csv_looks_like_value(name) || text_marker(s->file->tree->options, name)) return false;
        shown |= has_values_below(s, line, cell) || is_known_column(s, name);
    }
    return shown;
}

/* 0 if there is no title. A line that is one cell short of the next may be a header above rows with names, as R writes.
 */
static size_t count_title_lines(sample *s) {
    size_t widest = 0;
    for (size_t line = 1; line < MIN(s->count, (size_t)MOST_TITLE_LINES + 1); line++) {
        const sample_line *header = &s->lines[line];
        widest = MAX(widest, s->lines[line - 1].record.filled);
        size_t margin = widest == 1 || header->after_blank ? 1 : 2;
        if (widest + margin <= header->record.filled && covers_most_later_lines(s, line))
            return shows_it_is_a_header(s, line) ? line : 0;
    }
    return 0;
}

static bool is_comment(const sample *s, size_t line) { return s->text.data[s->lines[line].record.start] == '#'; }

static bool is_one_word(span text) { return !memchr(text.at, ' ', text.size); }

/* Whether `line` could be a header, or a row, with the next line as a row below it. */
static bool could_start_table(sample *s, size_t line, bool may_be_one_column) {
    enum { MOST_PROSE_LINES = 3 };
    const csv_record *upper = &s->lines[line].record, *lower = &s->lines[line + 1].record;
    if (is_comment(s, line) && is_comment(s, line + 1)) return false;
    if (upper->filled > 1) return lower->count >= upper->filled && lower->filled <= upper->count;

    /* A table of one column differs from a title only in that it is no prose. */
    size_t run = 1;
    while (line + run < s->count && s->lines[line + run].record.filled == 1 && !s->lines[line + run].after_blank) run++;
    if (run == 1 || !may_be_one_column) return false;
    span name = cell_text(s, line, 0), value = cell_text(s, line + 1, 0);
    if (run > MOST_PROSE_LINES || is_known_column(s, name)) return true;
    if (is_one_word(name)) return run > 2 || is_one_word(value) || csv_looks_like_value(value);
    return run > 2 && is_one_word(value) && is_one_word(cell_text(s, line + 2, 0));
}

/* Each delimiter is tried, since the first table need not have that of the second. */
static parka_status judge_title(sample *s, span title, span delimiters, uint8_t chosen, parka_error *err) {
    const text_file *file = s->file;
    uint64_t lines = text_count_lines(title);
    for (size_t i = 0; i < delimiters.size; i++) {
        TRY(take_sample(s, title, delimiters.at[i], err));
        for (size_t line = 0; line + 1 < s->count; line++) {
            if (!could_start_table(s, line, delimiters.at[i] == chosen)) continue;
            return err_set(err, PARKA_BAD_INPUT,
                           "the lines above the header in line %" PRIu64
                           " could be a table of their own; split the file, or to pass over them set the file option "
                           "skip-lines to %" PRIu64,
                           file->first_line + lines, file->first_line + lines - 1);
        }
    }
    TRY(buf_status(&s->name, err));

    char shown[PARSE_SHOWN_SIZE];
    span first = {title.at + s->lines[0].record.start, 0};
    while (first.at[first.size] != '\n' && first.at[first.size] != '\r') first.size++;
    return notice_add(file->tree->options->notices, err,
                      "%s: the header is in line %" PRIu64 "; the title above it, from %s on, was skipped", file->name,
                      file->first_line + lines, parse_show(first, shown));
}

/* Whether the supposed title, and all below it, could be a single column whose later values contain the delimiter, as
 * "Oslo, Norway" does. A blank line above the header outweighs one sign of that. */
static bool could_be_one_column(sample *s, size_t header) {
    const sample_line *line = &s->lines[header];
    size_t cells = MIN(line->record.filled, (size_t)SAMPLE_CELLS);
    for (size_t i = 0; i < header; i++) {
        if (s->lines[i].record.count > 1 || is_comment(s, i)) return false;
    }

    span name = cell_text(s, 0, 0);
    bool is_prose = true;
    for (size_t cell = 0; cell < cells; cell++) {
        if (is_known_column(s, cell_text(s, header, cell))) return false;
        is_prose &= !cell || s->text.data[line->cells[cell].start] == ' ';
    }
    bool is_lower_case = name.size && name.at[0] >= 'a' && name.at[0] <= 'z';
    bool is_like_a_name = is_lower_case || (header > 1 && is_one_word(name));
    return is_known_column(s, name) || is_prose + is_like_a_name > line->after_blank;
}

static parka_status refuse_one_column(const text_file *file, span title, parka_error *err) {
    uint64_t header = file->first_line + text_count_lines(title);
    return err_set(
        err, PARKA_BAD_INPUT,
        "the lines above line %" PRIu64 " could be a table of one column that goes on below; if so, set the "
        "file option delimiter to a character that it lacks; if they are a title, set skip-lines to %" PRIu64,
        header, header - 1);
}

static parka_status measure(sample *s, span head, span delimiters, size_t *out_bytes, parka_error *err) {
    size_t widest = 0;
    uint8_t chosen = 0;
    bool is_in_doubt = false;
    for (size_t i = 0; i < delimiters.size; i++) {
        TRY(take_sample(s, head, delimiters.at[i], err));
        if (s->count && covers_later_lines(s, 0)) {
            *out_bytes = 0;
            break;
        }
        size_t lines = count_title_lines(s);
        if (!lines || s->lines[lines].record.filled <= widest) continue;
        widest = s->lines[lines].record.filled;
        chosen = delimiters.at[i];
        is_in_doubt = could_be_one_column(s, lines);
        *out_bytes = s->lines[lines].record.start;
    }
    if (*out_bytes && is_in_doubt) return refuse_one_column(s->file, (span){head.at, *out_bytes}, err);
    return *out_bytes ? judge_title(s, (span){head.at, *out_bytes}, delimiters, chosen, err)
                      : buf_status(&s->name, err);
}

parka_status csv_measure_title(text_file *file, span head, span delimiters, size_t *out_bytes, parka_error *err) {
    mem_pool *mem = file->tree->memory.mem;
    sample *s;
    *out_bytes = 0;
    TRY(MEM_NEW(mem, s, 1, err));
    s->file = file;
    s->text.mem = s->marks.mem = s->name.mem = mem;
    parka_status rc = measure(s, head, delimiters, out_bytes, err);
    buf_clear(&s->text);
    buf_clear(&s->marks);
    buf_clear(&s->name);
    mem_free(s);
    return rc;
}
