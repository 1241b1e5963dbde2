#include "input/folder_columns.h"

#include <limits.h>
#include <strings.h>

#include "column/batch.h"
#include "column/names.h"
#include "column/text/parse.h"
#include "table/keygen/partition_path.h"
#include "util/vec.h"

typedef struct {
    const char *label;       /* The name as the folders have it. */
    const col_field *stated; /* The user's or the table's type, or NULL. */
    bool is_declared;        /* `stated` is the user's. */
    const char *lacking;     /* A file that lies in no such folder, or NULL. */
    const char *odd_number;  /* A file whose value is not a number as parka prints it, or NULL. */
    col_values digits;       /* How many digits the values that are such numbers have. */
    bool has_value, all_integers, all_dates, all_booleans;
    size_t position; /* In the schema of whole rows. */
    bool in_files;   /* The files have this column too. */
} folder_column;

typedef VEC(folder_column) folder_column_list;

struct folder_columns {
    arena *a;
    notice_list *notices;
    folder_column *at;
    size_t count;
    col_field schema;
};

typedef struct {
    span whole, label, value; /* Still escaped. */
} segment;

/* Steps to the next folder of the form name=value. */
static bool next_segment(const char **rest, segment *out) {
    for (const char *slash; (slash = strchr(*rest, '/'));) {
        const uint8_t *start = (const uint8_t *)*rest;
        size_t size = (size_t)(slash - *rest), label = strcspn(*rest, "=/");
        *rest = slash + 1;
        if (!label || label == size) continue;
        *out = (segment){{start, size}, {start, label}, {start + label + 1, size - label - 1}};
        return true;
    }
    return false;
}

bool folder_columns_differ(const char *path, const char *other) {
    for (segment own, theirs; next_segment(&path, &own);) {
        bool found = false;
        for (const char *rest = other; !found && next_segment(&rest, &theirs);)
            found = span_equal(own.whole, theirs.whole);
        if (!found) return true;
    }
    return false;
}

typedef struct {
    char bytes[PATH_MAX + MEM_SLACK];
} plain_text;

/* Hive, Spark and Arrow all write %XX, and a plus is a plus. A NUL follows the result. */
static span unescape(span text, plain_text *into) {
    size_t size = 0;
    for (size_t i = 0; i < text.size && size < PATH_MAX - 1; i++) {
        bool escaped = text.at[i] == '%' && i + 2 < text.size && parse_hex_digit(text.at[i + 1]) >= 0 &&
                       parse_hex_digit(text.at[i + 2]) >= 0;
        int byte = escaped ? parse_hex_digit(text.at[i + 1]) * 16 + parse_hex_digit(text.at[i + 2]) : text.at[i];
        into->bytes[size++] = (char)byte;
        i += escaped ? 2 : 0;
    }
    memset(into->bytes + size, 0, MEM_SLACK);
    return (span){(const uint8_t *)into->bytes, size};
}

/* Finds the column's value in the deepest folder of `path` that names it, and says whether there is one. `out->at` is
 * NULL if the value is null. */
static bool find_value(const folder_column *column, const char *path, plain_text *into, span *out) {
    span found = {0};
    for (segment each; next_segment(&path, &each);) {
        unescape(each.label, into);
        if (!strcasecmp(into->bytes, column->label)) found = each.value;
    }
    *out = !found.at || span_is(found, DEFAULT_PARTITION) ? (span){0} : unescape(found, into);
    return found.at;
}

static const col_field *child_for(const col_field *parent, const folder_column *column) {
    size_t found = parent ? col_field_named(parent, column->label) : COL_ABSENT;
    return found == COL_ABSENT ? NULL : &parent->children[found];
}

static parka_status note_label(arena *a, const char *label, bool may_be_new, const col_field *table,
                               folder_column_list *columns, parka_error *err) {
    for (size_t i = 0; i < columns->count; i++) {
        if (!strcasecmp(columns->at[i].label, label)) return PARKA_OK;
    }

    folder_column column = {arena_strdup(a, label), .all_integers = true, .all_dates = true, .all_booleans = true};
    if (!column.label) return err_memory(err);
    column.stated = child_for(table, &column);
    if (column.stated || may_be_new) VEC_PUSH(columns, column);
    return VEC_STATUS(columns, err);
}

/* A value counts as an integer only if it would be printed the same way again, so month=01 stays text. */
static bool is_plain_integer(span text) {
    int64_t value;
    char again[24];
    return parse_short_integer(text, &value) &&
           span_equal(text, (span){(const uint8_t *)again, format_integer(again, value)});
}

/* By the same rule 10.5 is a fraction and 10.50 is not. It may have no more digits than a double keeps. */
static bool is_plain_fraction(span text) {
    enum { MOST_BYTES = 16 };
    const char *start = (const char *)text.at + (text.at[0] == '-');
    size_t whole = text_digits(start);
    if (text.size > MOST_BYTES || !whole || (whole > 1 && start[0] == '0') || start[whole] != '.') return false;
    const char *end = start + whole + 1 + text_digits(start + whole + 1);
    return !*end && end[-1] != '0' && end[-1] != '.';
}

static void note_digits(col_values *digits, span number) {
    enum { DOUBLE_DIGITS = 15 };
    size_t sign = number.at[0] == '-', whole = text_digits((const char *)number.at + sign);
    size_t scale = sign + whole < number.size ? number.size - sign - whole - 1 : 0;
    digits->measured = digits->from_text = digits->any = true;
    digits->past_double |= whole > DOUBLE_DIGITS;
    digits->whole_digits = MAX(digits->whole_digits, (int32_t)whole);
    digits->scale = MAX(digits->scale, (int32_t)scale);
}

static void note_value(folder_column *column, const char *path) {
    plain_text space;
    span value;
    parse_moment moment;
    if (!find_value(column, path, &space, &value)) column->lacking = path;
    if (!value.at) return;

    column->has_value = true;
    column->all_integers &= is_plain_integer(value);
    if (is_plain_integer(value) || is_plain_fraction(value)) note_digits(&column->digits, value);
    else if (value.size) column->odd_number = path;
    column->all_dates &= value.size == strlen("2024-01-31") && parse_iso_moment(value, &moment);
    column->all_booleans &= span_is(value, "true") || span_is(value, "false");
}

static parka_status note_labels(arena *a, const input_file *file, const col_field *table, folder_column_list *columns,
                                parka_error *err) {
    const char *rest = file->path;
    for (segment each; next_segment(&rest, &each);) {
        plain_text label;
        bool is_below = file->folder_bytes && (const char *)each.whole.at >= file->path + file->folder_bytes;
        if (!text_is_utf8(unescape(each.label, &label))) {
            if (!is_below) continue;
            return err_set(err, PARKA_BAD_INPUT, "%s: the name of its folder is not UTF-8", file->path);
        }
        TRY(note_label(a, label.bytes, is_below, table, columns, err));
    }
    return PARKA_OK;
}

parka_status folder_columns_find(arena *a, const input_file *files, size_t count, const col_field *table,
                                 folder_columns **out, parka_error *err) {
    folder_column_list found = {.mem = a->mem};
    parka_status rc = PARKA_OK;
    *out = NULL;
    for (size_t i = 0; !rc && i < count; i++) rc = note_labels(a, &files[i], table, &found, err);
    if (rc || !found.count) {
        VEC_CLEAR(&found);
        return rc;
    }

    folder_columns columns = {.a = a};
    TRY(VEC_ADOPT(&found, a, &columns.at, &columns.count, err));
    for (folder_column *column = columns.at; column < columns.at + columns.count; column++) {
        for (size_t i = 0; i < count; i++) note_value(column, files[i].path);
    }

    TRY(ARENA_NEW(a, *out, 1, err));
    **out = columns;
    return PARKA_OK;
}

parka_status folder_columns_take_types(folder_columns *columns, col_field *declared, parka_error *err) {
    col_field rest = *declared;
    TRY(ARENA_NEW(columns->a, rest.children, declared->num_children + 1, err));
    rest.num_children = 0;
    for (size_t i = 0; i < declared->num_children; i++) {
        const col_field *type = &declared->children[i];
        bool taken = false;
        for (folder_column *column = columns->at; column < columns->at + columns->count; column++) {
            if (col_field_named(declared, column->label) != i) continue;
            column->stated = type;
            taken = column->is_declared = true;
        }
        if (!taken) rest.children[rest.num_children++] = *type;
    }
    *declared = rest;
    return PARKA_OK;
}

static bool has_inferred_number(const folder_column *column) {
    const col_field *stated = column->stated;
    return stated && stated->inferred && !stated->untyped && (stated->kind == COL_INT64 || stated->kind == COL_DOUBLE);
}

static col_field choose_type(const folder_column *column) {
    if (has_inferred_number(column) && !column->all_integers)
        return (col_field){.name = column->stated->name, .kind = COL_DOUBLE, .inferred = true};
    if (column->stated && column->stated->kind != COL_NULL && !column->stated->untyped) return *column->stated;

    col_field field = {.name = column->label, .kind = COL_STRING, .inferred = true};
    if (!column->has_value) field.kind = COL_NULL;
    else if (column->all_integers) field.kind = COL_INT64;
    else if (column->all_dates) field.kind = COL_DATE;
    else if (column->all_booleans) field.kind = COL_BOOL;
    return field;
}

/* Gives the column its place and its type in the schema of whole rows. `own` is the files' schema. */
static parka_status place_column(folder_columns *columns, folder_column *column, const col_field *own,
                                 parka_error *err) {
    col_field *schema = &columns->schema;
    const col_field *same = child_for(own, column);
    column->in_files = same && same->kind != COL_NULL;
    column->position = same ? (size_t)(same - own->children) : schema->num_children++;

    if (!same && column->lacking) {
        return err_set(err, PARKA_BAD_INPUT, "%s lacks the column '%s', which other files have from their folders",
                       column->lacking, column->label);
    }
    if (column->in_files && column->is_declared && !col_same_type(same, column->stated)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "column-types names '%s', which both the files and their folders have; create the table first",
                       column->label);
    }

    bool would_round =
        column->digits.past_double && (!column->all_integers || (column->stated && column->stated->kind == COL_DOUBLE));
    if (!column->in_files && has_inferred_number(column) && (column->odd_number || would_round)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "%s: its folder's value of '%s' would not stay as it is in that column of numbers; if it is a "
                       "number all the same, give the column's type in column-types",
                       text_or(column->odd_number, "a file"), column->label);
    }

    col_field *field = &schema->children[column->position];
    if (!column->in_files) *field = choose_type(column);
    field->nullable = true;
    bool may_widen = !column->in_files && has_inferred_number(column);
    field->values = may_widen ? column->digits : (col_values){0}; /* Those of the files say nothing of the folders. */
    if (column->in_files || !col_is_nested(field)) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "a folder's name cannot fill the nested column '%s'", field->name);
}

parka_status folder_columns_settle(folder_columns *columns, const col_field *own, notice_list *notices,
                                   const col_field **out, parka_error *err) {
    col_field *schema = &columns->schema;
    *schema = *own;
    columns->notices = notices;
    TRY(ARENA_NEW(columns->a, schema->children, own->num_children + columns->count, err));
    for (size_t i = 0; i < own->num_children; i++) schema->children[i] = own->children[i];

    for (size_t i = 0; i < columns->count; i++) TRY(place_column(columns, &columns->at[i], own, err));
    *out = schema;
    return PARKA_OK;
}

/* Appends the one value that the file's folder gives. */
static parka_status parse_folder(const folder_column *column, const char *path, col_array *out, parka_error *err) {
    plain_text space;
    span text;
    find_value(column, path, &space, &text);
    if (!text.at || (!text.size && !col_is_bytes(out->field))) return col_append_nulls(out, 1, err);

    parka_status rc =
        text_is_utf8(text) ? col_parse_value(out, text, err) : err_set(err, PARKA_BAD_INPUT, "it is not UTF-8");
    return rc == PARKA_BAD_INPUT ? err_wrap(err, rc, "%s: its folder's value of '%s'", path, column->label) : rc;
}

static parka_status repeat(const col_array *value, size_t rows, col_array *out, parka_error *err) {
    return col_is_null(value, 0) ? col_append_nulls(out, rows, err)
                                 : col_append_repeated(out, col_value_at(value, 0), rows, err);
}

static parka_status report_difference(const folder_columns *columns, const col_array *value, const col_array *own,
                                      parka_error *err) {
    for (size_t row = 0; own->null_count < own->length && row < own->length; row++) {
        if (col_is_null(own, row) || col_rows_equal(own, row, value, 0)) continue;
        return notice_add(columns->notices, err, "some rows have another '%s' than their folder, and keep their own",
                          own->field->name);
    }
    return PARKA_OK;
}

static parka_status fill_nulls(const col_array *value, const col_array *own, col_array *out, parka_error *err) {
    for (size_t start = 0, end; start < own->length; start = end) {
        bool is_null = col_is_null(own, start);
        for (end = start + 1; end < own->length && col_is_null(own, end) == is_null;) end++;
        TRY(is_null ? repeat(value, end - start, out, err) : col_append_range(out, own, start, end - start, err));
    }
    return PARKA_OK;
}

/* Builds one column for a batch. `own` is the file's column of that name, or NULL. `out` is left empty if `own` can be
 * used as it is. */
static parka_status fill_column(const folder_columns *columns, const folder_column *column, const char *path,
                                size_t rows, col_array *own, col_array *out, parka_error *err) {
    const col_field *field = &columns->schema.children[column->position];
    bool is_needed = !own || own->null_count;
    col_array value;
    if (col_is_nested(field)) return PARKA_OK;
    TRY(col_init(columns->a->mem, field, &value, err));

    parka_status rc = parse_folder(column, path, &value, err);
    bool has_value = !rc && !col_is_null(&value, 0);
    if (rc == PARKA_BAD_INPUT && !is_needed) rc = PARKA_OK;
    if (!rc && own && has_value) rc = report_difference(columns, &value, own, err);

    if (!rc && (!own || (has_value && is_needed))) {
        rc = col_init(columns->a->mem, field, out, err);
        if (!rc) rc = own ? fill_nulls(&value, own, out, err) : repeat(&value, rows, out, err);
    }
    col_clear(&value);
    return rc;
}

parka_status folder_columns_fill(const folder_columns *columns, const char *path, col_array *batch, parka_error *err) {
    col_array whole;
    TRY(col_init_sparse(columns->a->mem, &columns->schema, batch->length, &whole, err));

    parka_status rc = PARKA_OK;
    for (const folder_column *column = columns->at; !rc && column < columns->at + columns->count; column++) {
        col_array *own = column->in_files ? &batch->children[column->position] : NULL;
        col_clear(&whole.children[column->position]); /* Two labels may come to one name. */
        rc = fill_column(columns, column, path, batch->length, own, &whole.children[column->position], err);
    }

    for (size_t i = 0; !rc && i < batch->num_children; i++) {
        if (whole.children[i].field) continue;
        whole.children[i] = col_move(&batch->children[i]);
        col_relabel(&whole.children[i], &columns->schema.children[i]);
    }

    col_clear(batch);
    *batch = whole;
    return rc;
}
