/* Splits records into cells. A bitmap of every delimiter and line end is made first, so that a plain cell costs one bit
 * scan, whatever its length. */
#include "column/text/parse.h"
#include "format/text/csv/csv.h"
#include "util/cpu.h"

void csv_mark_scalar(const uint8_t *text, size_t words, uint8_t delimiter, uint64_t *marks) {
    for (size_t word = 0; word < words; word++, text += 64) {
        uint8_t found[64];
        uint64_t bits = 0, eight;
        for (size_t i = 0; i < 64; i++) found[i] = (text[i] == delimiter) | (text[i] == '\n') | (text[i] == '\r');
        for (size_t i = 0; i < 64; i += 8) {
            memcpy(&eight, found + i, sizeof eight);
            bits |= (eight * 0x0102040810204080U) >> 56 << i;
        }
        marks[word] = bits;
    }
}

parka_status csv_cursor_start(csv_cursor *cursor, buf *text, buf *marks, parka_error *err) {
    size_t words = text->size / 64 + 1;
    marks->size = 0;
    uint64_t *bits = buf_extend(marks, words * sizeof *bits);
    if (!bits) return err_memory(err);
    void (*mark)(const uint8_t *, size_t, uint8_t, uint64_t *) = csv_mark_scalar;
#if CPU_HAVE_AVX2
    if (cpu_has_avx2()) mark = csv_mark_avx2;
#endif
    mark(text->data, words, cursor->delimiter, bits);
    *cursor = (csv_cursor){text->data, text->size, 0, bits, cursor->delimiter, cursor->padded};
    return PARKA_OK;
}

static bool is_line_end(uint8_t byte) { return byte == '\n' || byte == '\r'; }

static size_t skip_spaces(const csv_cursor *c, size_t at) {
    while (c->text[at] == ' ' && c->delimiter != ' ') at++;
    return at;
}

/* The bytes that fall free become spaces, so that lines can still be counted. Returns the new size. */
static size_t undouble_quotes(uint8_t *text, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i += text[i] == '"' ? 2 : 1) text[kept++] = text[i];
    memset(text + kept, ' ', size - kept);
    return kept;
}

/* The first quote from `at` on that is not doubled, or NULL. */
static inline const uint8_t *closing_quote(const uint8_t *at, const uint8_t *stop, bool *doubled) {
    for (;; *doubled = true) {
        const uint8_t *quote = memchr(at, '"', (size_t)(stop - at));
        if (!quote || quote + 1 == stop || quote[1] != '"') return quote;
        at = quote + 2;
    }
}

static parka_status take_quoted(csv_cursor *c, size_t open, csv_cell *cell, size_t *end, parka_error *err) {
    uint8_t *first = c->text + open + 1;
    bool doubled = false;
    const uint8_t *close = closing_quote(first, c->text + c->size, &doubled);
    c->at = open;
    if (!close) return err_set(err, PARKA_BAD_INPUT, "a quote is never closed; the file may be cut off");
    size_t size = (size_t)(close - first);
    *end = skip_spaces(c, open + size + 2);
    if (c->text[*end] != c->delimiter && !is_line_end(c->text[*end])) {
        char shown[PARSE_SHOWN_SIZE];
        return err_set(err, PARKA_BAD_INPUT,
                       "text follows the closing quote in %s; a quote inside quotes must be written twice",
                       parse_show((span){first - 1, *end + 1 - open}, shown));
    }
    if (doubled) size = undouble_quotes(first, size);
    *cell = (csv_cell){(uint32_t)open + 1, (uint32_t)size << 1 | 1};
    return PARKA_OK;
}

/* For a cell that starts with a quote or a space, and for any in a padded file. `*end` comes in as the next mark. */
static parka_status take_unusual(csv_cursor *c, size_t start, csv_cell *cell, size_t *end, bool *filled,
                                 parka_error *err) {
    size_t first = skip_spaces(c, start), stop = *end;
    *filled = first < stop;
    if (c->text[first] == '"') return take_quoted(c, first, cell, end, err);
    if (c->padded) start = first;
    while (c->padded && stop > start && c->text[stop - 1] == ' ') stop--;
    *cell = (csv_cell){(uint32_t)start, (uint32_t)(stop - start) << 1};
    return PARKA_OK;
}

parka_status csv_take_record(csv_cursor *cursor, csv_cell *cells, size_t room, csv_record *out, parka_error *err) {
    const uint8_t *text = cursor->text, delimiter = cursor->delimiter;
    const uint64_t *marks = cursor->marks;
    const uint8_t usual_from = cursor->padded ? 0xFF : '"' + 1;
    size_t start = out->start = cursor->at, count = 0, filled = 0, word = start / 64, end;
    uint64_t bits = marks[word] & ~UINT64_C(0) << start % 64;
    do {
        while (!bits) bits = marks[++word];
        end = word * 64 + (size_t)__builtin_ctzll(bits);
        csv_cell cell = {(uint32_t)start, (uint32_t)(end - start) << 1};
        bool has_text = end > start;
        if (text[start] < usual_from && has_text) {
            csv_cell unusual;
            size_t unusual_end = end;
            bool unusual_has_text;
            TRY(take_unusual(cursor, start, &unusual, &unusual_end, &unusual_has_text, err));
            cell = unusual, end = unusual_end, has_text = unusual_has_text;
            word = end / 64;
            bits = marks[word] & ~UINT64_C(0) << end % 64;
        }
        bits &= bits - 1;
        if (count < room) cells[count] = cell;
        count++;
        filled = has_text ? count : filled;
        start = end + 1;
    } while (text[end] == delimiter);
    cursor->at = start + (text[end] == '\r' && start < cursor->size && text[start] == '\n');
    out->count = count;
    out->filled = filled;
    return PARKA_OK;
}

static bool opens_cell(const uint8_t *start, const uint8_t *quote, uint8_t delimiter) {
    while (quote > start && quote[-1] == ' ' && delimiter != ' ') quote--;
    return quote == start || quote[-1] == delimiter || is_line_end(quote[-1]);
}

/* Goes from quote to quote, and looks for line ends only in the stretches between cells that reach past `from`. */
static size_t cut_after(span text, uint8_t delimiter, const uint8_t *from) {
    const uint8_t *at = text.at, *stop = text.at + text.size, *cut = text.at;
    while (at < stop) {
        const uint8_t *quote = memchr(at, '"', (size_t)(stop - at)), *back = quote ? quote : stop;
        if (back > from) {
            while (back > at && !is_line_end(back[-1])) back--;
            if (back > at) cut = back;
        }
        if (!quote) break;
        at = quote + 1;
        if (!opens_cell(text.at, quote, delimiter)) continue;
        quote = closing_quote(at, stop, &(bool){false});
        at = quote ? quote + 1 : stop;
    }
    return (size_t)(cut - text.at);
}

size_t csv_cut(const text_file *file, span text) {
    size_t whole = cut_after(text, file->delimiter, text.at + text.size - text.size / 16);
    return whole ? whole : cut_after(text, file->delimiter, text.at);
}
