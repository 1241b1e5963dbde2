/* The columns of a CSV file: by its header, or by the options if it has none. */
#include "format/text/csv/csv.h"
#include "format/text/types/local.h"

enum { SAMPLE_RECORDS = 50, FIRST_YEAR = 1800, LAST_YEAR = 2200 };

/* A year or a date, as the columns of a series are called. */
static bool is_period(span text) {
    int64_t year;
    local_moment local;
    if (parse_short_integer(text, &year)) return year >= FIRST_YEAR && year <= LAST_YEAR;
    bool is_moment = parse_iso_moment(text, &local.moment) || local_moment_parse(text, true, &local) ||
                     local_moment_parse(text, false, &local);
    return is_moment && !local.moment.has_time;
}

/* Tells a header of years or dates, as above a time series, from a first row of data. In a file with no header, the
 * rows below have years or dates in the same cells. In a series they have other values there, though some of those may
 * look like years. */
static parka_status heads_a_series(const text_file *file, const span *names, csv_cursor below, bool *out,
                                   parka_error *err) {
    size_t width = file->num_cells, periods = 0, cells_below = 0, periods_below = 0;
    csv_cell *cells;
    TRY(ARENA_NEW(&file->tree->memory, cells, width + 1, err));
    for (size_t i = 0; i < width; i++) periods += is_period(names[i]);

    csv_record record;
    for (size_t row = 0; periods && row < SAMPLE_RECORDS && below.at < below.size; row++) {
        if (csv_take_record(&below, cells, width, &record, NULL)) break; /* The survey will say what is wrong. */
        for (size_t i = 0; i < MIN(record.count, width); i++) {
            span text = local_trim(csv_text(below.text, cells[i]));
            if (!text.size || !is_period(names[i])) continue;
            cells_below++;
            periods_below += is_period(text);
        }
    }
    *out = cells_below && (!periods_below || (periods > 1 && 2 * periods_below < cells_below));
    return PARKA_OK;
}

static parka_status check_is_header(const text_file *file, const span *names, csv_cursor below, parka_error *err) {
    const text_shape *root = &file->tree->root;
    bool is_series;
    TRY(heads_a_series(file, names, below, &is_series, err));
    for (size_t i = 0; i < file->num_cells; i++) {
        size_t member = file->members[i];
        if (member == COL_ABSENT || shape_is_stored(root, member) || root->members[member]->known) continue;
        if (!csv_looks_like_value(names[i]) || (is_series && is_period(names[i]))) continue;
        char shown[PARSE_SHOWN_SIZE];
        return err_set(err, PARKA_BAD_INPUT,
                       "%s is a value, not a column's name; if the file has no header, set the file option "
                       "column-names or header=false; if this is its header, header=true; and if lines come before "
                       "the header, skip-lines",
                       parse_show(names[i], shown));
    }
    return PARKA_OK;
}

/* Without names the cells are the table's columns in their order, or else are numbered as Spark numbers them. */
static parka_status name_by_options(const text_file *file, span *names, parka_error *err) {
    const text_list *given = &file->tree->options->column_names;
    const col_field *table = file->tree->root.known;
    size_t count = given->count || !table ? given->count : table->num_children;
    if (count && count != file->num_cells) {
        return err_set(err, PARKA_BAD_INPUT, "the line has %zu cells, but %s %zu columns%s", file->num_cells,
                       given->count ? "column-names has" : "the table has", count,
                       given->count ? "" : "; name the cells with the file option column-names");
    }

    for (size_t i = 0; i < file->num_cells; i++) {
        const char *name = given->count ? given->at[i]
                           : count      ? text_or(table->children[i].original_name, table->children[i].name)
                                        : arena_printf(&file->tree->memory, "_c%zu", i);
        if (!name) return err_memory(err);
        names[i] = span_of_text(name);
    }
    return PARKA_OK;
}

/* A cell with no name has no column. */
static parka_status bind_names(text_file *file, const span *names, parka_error *err) {
    shape_tree *tree = file->tree;
    span *named;
    size_t *members, count = 0;
    TRY(ARENA_NEW(&tree->memory, named, file->num_cells + 1, err));
    TRY(ARENA_NEW(&tree->memory, members, file->num_cells + 1, err));
    TRY(ARENA_NEW(&tree->memory, file->members, file->num_cells + 1, err));
    for (size_t i = 0; i < file->num_cells; i++) {
        if (names[i].size) named[count++] = names[i];
    }
    TRY(shape_bind(tree, &tree->root, named, count, true, members, err));

    for (size_t i = 0; i < file->num_cells; i++) {
        file->members[i] = names[i].size ? *members++ : COL_ABSENT;
        if (!names[i].size) continue;
        file->least_cells = i + 1;
        file->names_stored_column |= shape_is_stored(&tree->root, file->members[i]);
    }
    return PARKA_OK;
}

parka_status csv_name_columns(text_file *file, span *first_cells, csv_cursor below, parka_error *err) {
    const text_options *options = file->tree->options;
    for (size_t i = 0; i < file->num_cells; i++) {
        if (first_cells[i].size && memchr(first_cells[i].at, 0, first_cells[i].size))
            return err_set(err, PARKA_BAD_INPUT, "this is not a text or Parquet file");
    }

    if (options->header == TEXT_HEADER_ABSENT || options->column_names.count)
        TRY(name_by_options(file, first_cells, err));
    if (!first_cells[0].size) first_cells[0] = span_of_text("_c0"); /* The row names of pandas and R. */
    TRY(bind_names(file, first_cells, err));
    return options->header ? PARKA_OK : check_is_header(file, first_cells, below, err);
}
