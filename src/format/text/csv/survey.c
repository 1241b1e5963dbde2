/* The first pass over CSV: gathers the facts of each column. */
#include "format/text/csv/strip.h"
#include "format/text/digits.h"
#include "format/text/types/local.h"

/* Returns what was seen. */
static inline unsigned survey_cell(const text_options *options, span cell, bool quoted, text_facts *facts) {
    if (!cell.size) return quoted ? SEEN_QUOTED_EMPTY : SEEN_EMPTY;
    span text = local_trim(cell);
    unsigned marker = text.size ? text_marker(options, text) : 0;
    if (marker) facts->markers |= marker;
    if (!text.size || marker) return quoted || text.size < cell.size ? SEEN_TEXT : 0;
    if (facts->readings) facts_note(facts, options, text, READ_ALL, text.at);
    return SEEN_VALUE | (quoted ? 0 : SEEN_BARE);
}

static void survey_column(const text_options *options, const uint8_t *bytes, const csv_cell *cells, size_t stride,
                          size_t rows, text_facts *facts) {
    const bool numeric = facts->readings & READ_NUMBERS;
    unsigned seen = 0;
    size_t most_digits = 0;
    for (size_t row = 0; row < rows; row++, cells += stride) {
        span text = csv_text(bytes, *cells);
        int64_t unused;
        size_t digits = numeric && !options->markers_by_first_byte[text.at[0]] ? digits_parse(text, &unused) : 0;
        most_digits = MAX(most_digits, digits);
        if (digits) seen |= csv_is_quoted(*cells) ? 0 : SEEN_BARE;
        else seen |= survey_cell(options, text, csv_is_quoted(*cells), facts);
    }
    facts->seen |= seen;
    facts_note_short_integers(facts, most_digits);
}

static parka_status check_unnamed(csv_strip *strip, size_t column, parka_error *err) {
    for (size_t row = 0; row < strip->rows; row++) {
        span text = local_trim(csv_text(strip->cursor.text, strip->cells[row * strip->file->num_cells + column]));
        char shown[PARSE_SHOWN_SIZE];
        if (!text.size) continue;
        strip->block->fault = text.at;
        return err_set(err, PARKA_BAD_INPUT,
                       "cell %zu holds %s, but the header gives it no name; if lines come before the header, set the "
                       "file option skip-lines",
                       column + 1, parse_show(text, shown));
    }
    return PARKA_OK;
}

static bool has_one_type(const text_facts *facts) {
    unsigned zones = SEEN_ZONE | SEEN_NO_ZONE;
    return facts->seen & SEEN_VALUE && facts->readings && (facts->seen & zones) != zones;
}

static bool has_digit(span text) {
    for (size_t i = 0; i < text.size; i++)
        if ((uint8_t)(text.at[i] - '0') < 10) return true;
    return false;
}

/* A line of units or types under the header has words, or nothing, in every column where the rows have numbers or
 * dates. */
static parka_status check_first_record(const csv_strip *strip, parka_error *err) {
    enum { LEAST_ROWS = 4 };
    const text_options *options = strip->file->tree->options;
    size_t width = strip->file->num_cells, typed = 0;
    span word = {0};
    char shown[PARSE_SHOWN_SIZE];
    for (size_t i = 0; i < width && strip->rows >= LEAST_ROWS; i++) {
        text_facts facts = strip->block->facts.at[i];
        span text = csv_text(strip->cursor.text, strip->cells[i]);
        survey_column(options, strip->cursor.text, strip->cells + width + i, width, strip->rows - 1, &facts);
        if (facts.typed || !has_one_type(&facts)) continue;
        if (has_digit(text)) return PARKA_OK;
        survey_column(options, strip->cursor.text, strip->cells + i, 0, 1, &facts);
        if (!has_one_type(&facts)) word = text;
        typed++;
    }
    if (!word.size || typed < 2) return PARKA_OK;
    strip->block->fault = word.at;
    return err_set(err, PARKA_BAD_INPUT, "%s stands where the rows have values; remove this second header line",
                   parse_show(word, shown));
}

/* The file's last record is kept out of the facts and left in `block->last_record`, for csv_merge to compare with all
 * the others. */
parka_status csv_survey(const text_file *file, text_block *block, parka_error *err) {
    const text_options *options = file->tree->options;
    size_t width = file->num_cells;
    csv_strip strip;
    for (size_t i = block->facts.count; i < width; i++) {
        size_t member = file->members[i];
        text_facts start = facts_start(member == COL_ABSENT ? NULL : file->tree->root.members[member]->known, options);
        VEC_PUSH(&block->facts, start);
    }
    TRY(VEC_STATUS(&block->facts, err));
    TRY(csv_strip_start(file, block, &strip, err));
    do {
        TRY(csv_strip_next(&strip, err));
        size_t rows = strip.rows;
        for (size_t i = 0; i < width; i++)
            if (file->members[i] == COL_ABSENT) TRY(check_unnamed(&strip, i, err));
        if (options->header != TEXT_HEADER_ABSENT && block->rows == rows &&
            block->end_offset - block->bytes.size == file->start)
            TRY(check_first_record(&strip, err));
        if (rows && block->last && strip.cursor.at >= strip.cursor.size) {
            rows--;
            VEC_APPEND(&block->last_record, strip.cells + rows * width, width);
        }
        for (size_t i = 0; i < width; i++) {
            text_facts *facts = &block->facts.at[i];
            survey_column(options, strip.cursor.text, strip.cells + i, width, rows, facts);
        }
    } while (strip.rows);
    return VEC_STATUS(&block->last_record, err);
}

/* A sum or half a date in the last line would otherwise pass as a row, and turn its column into strings. */
static parka_status check_last_cell(const text_block *block, const text_shape *column, const text_facts *after,
                                    span text, parka_error *err) {
    static const char *const sums[] = {"total", "totals", "total:", "grand total", "sum"};
    const text_facts *before = &column->facts;
    char shown[PARSE_SHOWN_SIZE];
    if (!has_one_type(before) || has_one_type(after)) return PARKA_OK;
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        if (!parse_is_word(text, sums[i])) continue;
        return err_set(err, PARKA_BAD_INPUT, "column '%s': %s starts a line of totals, which is not a row; remove it",
                       column->path, parse_show(text, shown));
    }
    bool at_end = text.at + text.size == block->bytes.data + block->bytes.size;
    if (!at_end || !(before->readings & READ_MOMENTS) || (uint8_t)(text.at[0] - '0') > 9) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "column '%s': %s is unlike the dates above it; the file seems to be cut off (if not, end the line)",
                   column->path, parse_show(text, shown));
}

parka_status csv_merge(text_file *file, text_block *block, parka_error *err) {
    for (size_t i = 0; i < file->num_cells; i++) {
        if (file->members[i] == COL_ABSENT) continue;
        text_shape *column = file->tree->root.members[file->members[i]];
        text_block_merge_facts(file, block, &column->facts, &block->facts.at[i]);
        if (!block->last_record.count) continue;
        const csv_cell *cell = &block->last_record.at[i];
        span text = csv_text(block->bytes.data, *cell);
        text_facts after = column->facts;
        survey_column(file->tree->options, block->bytes.data, cell, 0, 1, &after);
        parka_status rc = check_last_cell(block, column, &after, text, err);
        if (rc) return text_add_context(file, text_block_line(block, text.at), rc, err);
        text_block_merge_facts(file, block, &column->facts, &after);
    }
    return PARKA_OK;
}
