#include "metadata/records/expression.h"

#include "column/text/format.h"
#include "column/text/parse.h"
#include "metadata/records/stats_values.h"

/* Some 100,000 years, which Java's dates and timestamps can both hold. */
#define OPEN_DAYS INT64_C(36500000)
#define MICROS_PER_DAY INT64_C(86400000000)
/* From 1900 to 9999 all of Spark's calendars agree. */
#define FIRST_PLAIN_DAY (-25567)
#define LAST_PLAIN_DAY 2932896

static const col_field text_type = {.name = "", .kind = COL_STRING, .nullable = true};
static const col_field int_type = {.name = "", .kind = COL_INT32, .nullable = true};
static const col_field long_type = {.name = "", .kind = COL_INT64, .nullable = true};
static const col_field date_type = {.name = "", .kind = COL_DATE, .nullable = true};
static const col_field timestamp_type = {
    .name = "", .kind = COL_TIMESTAMP, .nullable = true, .utc = true, .unit = COL_MICROS};
static const col_field list_type = {.name = "", .kind = COL_LIST, .nullable = true};

/* One application of a function. */
typedef struct {
    const mdt_definition *index;
    span text;    /* The value, if the column has strings, */
    int64_t days; /* or if it has dates. */
    buf made_text;
    int64_t made_number;
} call;

/* Gives false unless the result is certain to be Spark's. */
typedef bool function_fn(call *c);

static bool is_named(const call *c, const char *name) { return !strcmp(c->index->function, name); }

static bool int_argument(const call *c, const char *name, int64_t *out) {
    const char *text = props_get(&c->index->arguments, name);
    return text && parse_short_integer(span_of_text(text), out) && *out >= INT32_MIN && *out <= INT32_MAX;
}

/* ---- Strings ---- */

static bool is_ascii(span text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.at[i] & 0x80) return false;
    }
    return true;
}

/* Beyond ASCII, Spark goes by the locale and by its Java's version of Unicode. */
static bool change_case(call *c) {
    uint8_t first = is_named(c, "upper") ? 'a' : 'A';
    for (size_t i = 0; i < c->text.size; i++) {
        uint8_t byte = c->text.at[i];
        buf_put_byte(&c->made_text, byte >= first && byte < first + 26 ? byte ^ 0x20 : byte);
    }
    return is_ascii(c->text);
}

static bool starts_character(uint8_t byte) { return (byte & 0xC0) != 0x80; }

static bool count_characters(call *c) {
    c->made_number = 0;
    for (size_t i = 0; i < c->text.size; i++) c->made_number += starts_character(c->text.at[i]);
    return text_is_utf8(c->text);
}

/* Positions count from 1, and from the end if they are negative. */
static bool substring(call *c) {
    int64_t position, length;
    if (!int_argument(c, "pos", &position) || !int_argument(c, "len", &length) || !count_characters(c)) return false;

    int64_t first = position < 0 ? c->made_number + position : MAX(position - 1, 0), character = -1;
    for (size_t i = 0; i < c->text.size; i++) {
        character += starts_character(c->text.at[i]);
        if (character >= first && character < first + length) buf_put_byte(&c->made_text, c->text.at[i]);
    }
    return true;
}

static bool trim(call *c) {
    const char *set = " ";
    for (size_t i = 0; i < c->index->arguments.count; i++) {
        if (!strcmp(c->index->arguments.at[i].key, "trimString")) set = c->index->arguments.at[i].value;
    }

    span trimmed = span_of_text(set);
    size_t first = 0, end = c->text.size;
    while (!is_named(c, "rtrim") && first < end && memchr(trimmed.at, c->text.at[first], trimmed.size)) first++;
    while (!is_named(c, "ltrim") && first < end && memchr(trimmed.at, c->text.at[end - 1], trimmed.size)) end--;
    if (first < end) buf_put(&c->made_text, c->text.at + first, end - first);
    return is_ascii(trimmed);
}

/* ---- Dates ---- */

static bool is_plain_day(int64_t days) { return days >= FIRST_PLAIN_DAY && days <= LAST_PLAIN_DAY; }

static bool part_of_date(call *c) {
    civil_date date = civil_from_days(c->days);
    if (is_named(c, "year")) c->made_number = date.year;
    else c->made_number = is_named(c, "month") ? date.month : date.day;
    return is_plain_day(c->days);
}

static bool shift_date(call *c) {
    int64_t days;
    if (!int_argument(c, "days", &days)) return false;
    c->made_number = is_named(c, "date_add") ? c->days + days : c->days - days;
    return is_plain_day(c->days) && is_plain_day(c->made_number);
}

/* ---- The functions ---- */

typedef struct {
    const char *name;
    const col_field *type; /* NULL for the column's own. */
    col_kind takes;        /* Spark first casts a column of any other type, and parka does not follow that. */
    function_fn *compute;
} function;

/* Follows ExpressionIndexSparkFunctions in Apache Hudi. */
static const function functions[] = {
    {"identity", .type = NULL},
    {"lower", &text_type, COL_STRING, change_case},
    {"upper", &text_type, COL_STRING, change_case},
    {"length", &int_type, COL_STRING, count_characters},
    {"substring", &text_type, COL_STRING, substring},
    {"trim", &text_type, COL_STRING, trim},
    {"ltrim", &text_type, COL_STRING, trim},
    {"rtrim", &text_type, COL_STRING, trim},
    {"year", &int_type, COL_DATE, part_of_date},
    {"month", &int_type, COL_DATE, part_of_date},
    {"day", &int_type, COL_DATE, part_of_date},
    {"date_add", &date_type, COL_DATE, shift_date},
    {"date_sub", &date_type, COL_DATE, shift_date},
    {"hour", .type = &int_type},
    {"date_format", .type = &text_type},
    {"from_unixtime", .type = &text_type},
    {"unix_timestamp", .type = &long_type},
    {"to_date", .type = &date_type},
    {"to_timestamp", .type = &timestamp_type},
    {"regexp_replace", .type = &text_type},
    {"regexp_extract", .type = &text_type},
    {"split", .type = &list_type},
};

static const function *function_of(const mdt_definition *index) {
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!strcmp(index->function, functions[i].name)) return &functions[i];
    }
    return NULL;
}

/* Hudi makes no statistics of a column as it is, and can make none of a list. */
bool mdt_expression_is_known(const mdt_definition *index) {
    const function *found = function_of(index);
    return index->has_blooms || (found && found->type && found->type != &list_type);
}

const col_field *mdt_expression_type(const mdt_definition *index, const col_field *column) {
    const function *found = function_of(index);
    if (!found || found->type == &list_type || (found->compute == substring && column->kind == COL_BINARY)) return NULL;
    return found->type ? found->type : column;
}

static parka_status apply(const function *f, call *c, const col_array *column, col_array *out, bool *is_exact,
                          parka_error *err) {
    for (size_t row = 0; row < column->length; row++) {
        if (col_is_null(column, row)) continue;
        if (f->takes == COL_STRING) c->text = col_bytes_at(column, row);
        else c->days = col_integer_at(column, row);

        c->made_text.size = 0;
        if (!(*is_exact = f->compute(c))) return PARKA_OK;
        TRY(buf_status(&c->made_text, err));
        TRY(f->type == &text_type ? col_append_value(out, buf_span(&c->made_text), err)
                                  : col_append_integer(out, c->made_number, err));
    }
    return PARKA_OK;
}

parka_status mdt_expression_apply(const mdt_definition *index, const col_array *column, col_array *out,
                                  bool *out_is_exact, parka_error *err) {
    const function *f = function_of(index);
    *out_is_exact = true;
    if (column->null_count == column->length) return PARKA_OK;
    if (!f->type) {
        return column->null_count ? col_append_selected(out, column, column->valid.data, err)
                                  : col_append_range(out, column, 0, column->length, err);
    }

    call c = {index, .made_text.mem = col_mem(out)};
    *out_is_exact = f->compute && f->takes == column->field->kind;
    parka_status rc = *out_is_exact ? apply(f, &c, column, out, out_is_exact, err) : PARKA_OK;
    buf_clear(&c.made_text);
    return rc;
}

mdt_stats mdt_expression_open_stats(const col_field *type, bool typed) {
    mdt_stats stats = mdt_stats_empty(type, typed);
    int64_t most = type->kind == COL_INT32 ? INT32_MAX : INT64_MAX;
    if (type->kind == COL_DATE) most = OPEN_DAYS;
    if (type->kind == COL_TIMESTAMP) most = OPEN_DAYS * MICROS_PER_DAY;

    stats.wrapper = type->kind == COL_TIMESTAMP && !typed ? MDT_TIMESTAMP : mdt_stats_wrapper(type, typed);
    stats.min = (mdt_bound){.integer = -most - 1};
    /* U+10FFFF is the last character, and is never assigned. */
    stats.max = (mdt_bound){.integer = most, .bytes = span_of_text("\xF4\x8F\xBF\xBF\xF4\x8F\xBF\xBF")};
    return stats;
}
