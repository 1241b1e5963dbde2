/* Chooses each column's type from its facts. A column becomes something other than a string only if that loses nothing.
 * Where its own values can be read in two ways, the readings that the other columns need decide, and then the form of
 * its earlier files. Failing that, the user must choose. */
#include <inttypes.h>
#include <strings.h>

#include "column/cast/measure.h"
#include "column/text/forms.h"
#include "column/text/numeral.h"
#include "column/text/parse.h"
#include "format/text/types/shape.h"

typedef struct {
    shape_tree *tree;
    unsigned habits;       /* Readings that some column cannot do without. */
    unsigned grouping;     /* Readings in which some column surely has thousands separators. */
    bool quoted_nulls;     /* "" stands in a column that is not of strings. */
    bool unsurveyed;       /* The shape in hand is inside the JSON of a CSV cell. */
    bool table_had_commas; /* As the decimal mark of any column. */
} settler;

static const number_facts *numbers_of(const text_facts *facts, unsigned reading) {
    return reading == READ_COMMA ? &facts->comma : &facts->point;
}

/* "1,2" and "10.200.100.100" may be a list and an address. */
static bool is_surely_number(const settler *s, const text_facts *facts, unsigned reading) {
    unsigned traits = numbers_of(facts, reading)->traits;
    if (facts->typed) return true;
    if (!(facts->seen & SEEN_NUMBER)) return false;
    if (s->tree->options->decimal || traits & NUMBER_PROVEN) return true;
    if (traits & NUMBER_GROUPED) return s->grouping & (facts->doubt.size ? reading : facts->readings);
    if (reading == READ_POINT || facts->seen & SEEN_SEMICOLON_FILE) return true;
    return !(facts->seen & SEEN_COMMA_FILE) && !(s->habits & READ_POINT);
}

static void gather_habits(const settler *s, const text_shape *shape, settler *found) {
    const text_facts *facts = &shape->facts;
    unsigned only = facts->readings;
    if ((only == READ_POINT || only == READ_COMMA) && numbers_of(facts, only)->traits & NUMBER_MARK &&
        is_surely_number(s, facts, only)) {
        found->habits |= only;
        if (numbers_of(facts, only)->traits & NUMBER_PROVEN) found->grouping |= only;
    }
    if ((only == READ_DAY_FIRST || only == READ_MONTH_FIRST) && facts->seen & SEEN_ORDER) found->habits |= only;
    for (size_t i = 0; i < shape->num_members; i++) gather_habits(s, shape->members[i], found);
    if (shape->element) gather_habits(s, shape->element, found);
}

static parka_status refuse_doubt(const text_shape *shape, const char *choices, parka_error *err) {
    const text_doubt *doubt = &shape->facts.doubt;
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT, "%s, line %" PRIu64 ": column '%s': %s can be read in two ways; set the %s",
                   doubt->file, doubt->line, shape->path, parse_show((span){doubt->bytes, doubt->size}, shown),
                   choices);
}

static void infer_number(const number_facts *numbers, col_field *field) {
    unsigned traits = numbers->traits;
    if (!(traits & (NUMBER_REAL | NUMBER_PAST_INT64))) {
        field->kind = COL_INT64;
    } else if (traits & NUMBER_REAL && !(traits & NUMBER_PAST_DOUBLE)) {
        field->kind = COL_DOUBLE;
    } else if (!(traits & NUMBER_NOT_FINITE) && numbers->whole_digits + numbers->scale <= DECIMAL_MAX_DIGITS) {
        field->kind = COL_DECIMAL;
        field->precision = (int32_t)(numbers->whole_digits + numbers->scale); /* So that the scale can still grow. */
        field->scale = (int32_t)numbers->scale;
        field->width = 0;
    }
}

static col_values values_of(const number_facts *numbers) {
    return (col_values){.not_finite = numbers->traits & NUMBER_NOT_FINITE,
                        .past_double = numbers->traits & NUMBER_PAST_DOUBLE,
                        .past_int64 = numbers->traits & NUMBER_PAST_INT64,
                        .whole_digits = (int32_t)MIN(numbers->whole_digits, INT16_MAX),
                        .scale = (int32_t)MIN(numbers->least_scale, INT16_MAX)};
}

static bool is_among(text_list keys, const text_shape *shape) {
    for (size_t i = 0; i < keys.count; i++) {
        const char *own = strrchr(keys.at[i], '.'), *path = strrchr(shape->path, '.');
        bool is_member = own && path && !strncasecmp(keys.at[i], shape->path, (size_t)(path - shape->path) + 1);
        if (path ? is_member && col_name_mends_to(own + 1, shape->name)
                 : col_name_mends_to(keys.at[i], shape->name) || text_equal(keys.at[i], shape->original_name))
            return true;
    }
    return false;
}

static bool names_rows(const settler *s, const text_shape *shape) {
    return is_among(s->tree->options->key_fields, shape) || is_among(s->tree->options->partition_fields, shape);
}

static parka_status tell_form(const settler *s, const text_shape *shape, parka_error *err) {
    const text_doubt *doubt = &shape->facts.doubt;
    char shown[PARSE_SHOWN_SIZE];
    return notice_add(s->tree->options->notices, err,
                      "%s: column '%s': %s can be read in two ways, and was read as in earlier files: %s", doubt->file,
                      shape->path, parse_show((span){doubt->bytes, doubt->size}, shown), shape->stored_form);
}

/* For numbers that fit both readings. Leaves 0 if they stay text. */
static parka_status choose_decimal_mark(const settler *s, const text_shape *shape, unsigned *out, parka_error *err) {
    const text_facts *facts = &shape->facts;
    const text_options *options = s->tree->options;
    unsigned habit = options->is_excerpt ? 0 : s->habits & READ_NUMBERS;
    *out = options->decimal == ',' ? READ_COMMA : READ_POINT;
    if (options->decimal || !facts->doubt.size) return PARKA_OK;
    if (habit == READ_POINT || habit == READ_COMMA) {
        *out = habit;
        return PARKA_OK;
    }

    /* Programs, parka among them, write JSON and comma-separated files with a point, wherever they run. */
    bool may_be_local = facts->seen & SEEN_DELIMITED_FILE && !(facts->seen & SEEN_COMMA_FILE);
    if (may_be_local && text_equal(shape->stored_form, FORM_COMMA)) {
        *out = READ_COMMA;
        return tell_form(s, shape, err);
    }

    bool had_commas = shape->stored_form || (s->table_had_commas && (may_be_local || options->is_excerpt));
    if (!had_commas && !(facts->comma.traits & NUMBER_MARK) && !(facts->seen & SEEN_SEMICOLON_FILE)) return PARKA_OK;
    *out = 0;
    if (!facts->typed && facts->seen & SEEN_COMMA_FILE) return PARKA_OK;
    return refuse_doubt(shape, "file option decimal to '.' or ','", err);
}

static parka_status settle_number(const settler *s, text_shape *shape, unsigned reading, col_field *field,
                                  parka_error *err) {
    const text_facts *facts = &shape->facts;
    if (reading == READ_NUMBERS) TRY(choose_decimal_mark(s, shape, &reading, err));
    if (!reading) return PARKA_OK;
    shape->decimal_comma = reading == READ_COMMA;

    const number_facts *numbers = numbers_of(facts, reading);
    field->values = values_of(numbers);
    if (facts->typed) {
        if (facts->widens && !col_holds(field, &field->values)) infer_number(numbers, field);
        return PARKA_OK;
    }

    /* As numbers, the keys or partitions 1.1 and 1.10 would be one. */
    bool stays_text = numbers->traits & NUMBER_REAL && names_rows(s, shape);
    if (!stays_text && is_surely_number(s, facts, reading)) infer_number(numbers, field);
    return PARKA_OK;
}

/* For dates that fit both readings. */
static parka_status choose_date_order(const settler *s, const text_shape *shape, unsigned *out, parka_error *err) {
    const char *form = shape->stored_form;
    unsigned seen = shape->facts.seen, habit = s->tree->options->is_excerpt ? 0 : s->habits & READ_MOMENTS;
    bool are_dotted = !(seen & SEEN_ORDER), was_day_first = text_equal(form, FORM_DAY_FIRST);
    *out = READ_DAY_FIRST;
    if (are_dotted && (!(seen & SEEN_DOTTED_ORDER) || !form || was_day_first)) return PARKA_OK;
    if (habit == READ_DAY_FIRST || habit == READ_MONTH_FIRST) {
        *out = habit;
        return PARKA_OK;
    }

    bool was_month_first = !are_dotted && text_equal(form, FORM_MONTH_FIRST);
    if (!was_day_first && !was_month_first) return refuse_doubt(shape, "file option date-order to dmy or mdy", err);
    if (was_month_first) *out = READ_MONTH_FIRST;
    return tell_form(s, shape, err);
}

static parka_status settle_moment(const settler *s, text_shape *shape, unsigned reading, col_field *field,
                                  parka_error *err) {
    unsigned seen = shape->facts.seen;
    if (!shape->known && seen & SEEN_ZONE && seen & SEEN_NO_ZONE) return PARKA_OK;
    if (reading == READ_MOMENTS) TRY(choose_date_order(s, shape, &reading, err));
    shape->month_first = reading == READ_MONTH_FIRST;
    if (shape->known) return PARKA_OK;
    field->kind = seen & SEEN_TIME ? COL_TIMESTAMP : COL_DATE;
    field->unit = COL_MICROS;
    field->utc = seen & SEEN_ZONE;
    return PARKA_OK;
}

static const char *form_shown(const text_shape *shape, const col_field *field) {
    const text_facts *facts = &shape->facts;
    const char *form = NULL;
    if (col_is_bytes(field)) return NULL;
    if (facts->seen & SEEN_PUNCTUATION) form = shape->decimal_comma ? FORM_COMMA : FORM_POINT;

    /* Dates with dots are taken as day first if nothing shows otherwise, and that guess must not be stored as the
     * form. */
    bool shows_order = facts->seen & SEEN_ORDER || (facts->seen & SEEN_DOTTED_ORDER && facts->readings != READ_MOMENTS);
    if (shows_order) form = shape->month_first ? FORM_MONTH_FIRST : FORM_DAY_FIRST;
    return form;
}

static void guard_identifiers(const settler *s, text_shape *shape, const col_field *field) {
    const col_field *known = shape->known;
    bool is_whole = known && (known->kind == COL_INT32 || known->kind == COL_INT64 ||
                              (known->kind == COL_DECIMAL && !known->scale));
    if (!is_whole || field->duration) return;
    shape->refuses_exponents = known->in_key || (known->inferred && names_rows(s, shape));
}

/* Cutting a key could make two rows one, and cutting an ordering value could let the older row win. */
static parka_status allow_cutting(const settler *s, text_shape *shape, const col_field *field, parka_error *err) {
    const text_options *options = s->tree->options;
    bool has_unit = field->kind == COL_TIME || field->kind == COL_TIMESTAMP || field->duration;
    if (!has_unit || field->unit == COL_NANOS || !(shape->facts.seen & SEEN_NANOS)) return PARKA_OK;
    if (field->in_key || is_among(options->key_fields, shape) || is_among(options->ordering_fields, shape))
        return PARKA_OK;
    shape->cuts_nanos = true;
    return notice_add(options->notices, err, "column '%s' has digits below a microsecond, which were cut", shape->path);
}

static parka_status settle_scalar(settler *s, text_shape *shape, col_field *field, parka_error *err) {
    const text_facts *facts = &shape->facts;
    const text_options *options = s->tree->options;
    unsigned readings = facts->seen & SEEN_VALUE && !(facts->seen & (SEEN_OBJECT | SEEN_ARRAY)) ? facts->readings : 0;
    if (facts->dissenting_file) {
        return err_set(
            err, PARKA_BAD_INPUT, "%s and %s spell the %s of column '%s' in different ways; write them one by one",
            facts->proving_file, facts->dissenting_file, readings & READ_NUMBERS ? "numbers" : "dates", shape->path);
    }

    if (options->is_excerpt && facts->doubt.size && (readings || facts->typed))
        readings = facts->first_readings & (facts->seen & SEEN_NUMBER ? READ_NUMBERS : READ_MOMENTS);
    shape->iso_only = options->date_order == TEXT_ISO_ONLY;
    if (readings & READ_BOOL) field->kind = COL_BOOL;
    else if (readings & READ_NUMBERS) TRY(settle_number(s, shape, readings & READ_NUMBERS, field, err));
    else if (readings & READ_MOMENTS) TRY(settle_moment(s, shape, readings & READ_MOMENTS, field, err));

    field->text_form = form_shown(shape, field);
    guard_identifiers(s, shape, field);
    TRY(allow_cutting(s, shape, field, err));
    if (col_is_bytes(field)) return PARKA_OK;
    s->quoted_nulls |= (facts->seen & SEEN_QUOTED_EMPTY) != 0;
    return PARKA_OK;
}

static parka_status settle(settler *s, text_shape *shape, col_field *field, parka_error *err);

static parka_status settle_members(settler *s, text_shape *shape, bool all_known, col_field *field, parka_error *err) {
    if (all_known) TRY(shape_add_known(s->tree, shape, err));
    TRY(shape_settle_names(s->tree, shape, err));
    field->num_children = shape->num_members;
    TRY(ARENA_NEW(&s->tree->memory, field->children, shape->num_members + 1, err));
    for (size_t i = 0; i < shape->num_members; i++) TRY(settle(s, shape->members[i], &field->children[i], err));
    return PARKA_OK;
}

static parka_status settle_repeated(settler *s, text_shape *shape, col_field *field, parka_error *err) {
    col_field *inner;
    TRY(shape_need_element(s->tree, shape, err));
    TRY(ARENA_NEW(&s->tree->memory, inner, 3, err));
    field->children = inner;
    field->num_children = 1;
    if (field->kind == COL_LIST) return settle(s, shape->element, inner, err);
    inner[0] = (col_field){.name = "entries", .kind = COL_STRUCT, .num_children = 2, .children = inner + 1};
    inner[1] = shape->known ? shape->known->children->children[0] : (col_field){.name = "key", .kind = COL_STRING};
    if (!shape->known) shape->element->name = "value";
    return settle(s, shape->element, &inner[2], err);
}

/* JSON values of several sorts are kept as their text. Parquet cannot hold a struct without members. */
static col_kind container_kind(const text_shape *shape) {
    unsigned sorts = shape->facts.seen & (SEEN_VALUE | SEEN_OBJECT | SEEN_ARRAY);
    if (sorts == SEEN_OBJECT) return shape->num_members ? COL_STRUCT : COL_MAP;
    return sorts == SEEN_ARRAY ? COL_LIST : COL_STRING;
}

static parka_status settle_nested(settler *s, text_shape *shape, col_field *field, parka_error *err) {
    bool was_unsurveyed = s->unsurveyed;
    s->unsurveyed |= (shape->facts.seen & SEEN_VALUE) != 0;
    TRY(field->kind == COL_STRUCT ? settle_members(s, shape, true, field, err) : settle_repeated(s, shape, field, err));
    s->unsurveyed = was_unsurveyed;
    return PARKA_OK;
}

static parka_status settle(settler *s, text_shape *shape, col_field *field, parka_error *err) {
    *field = shape->known ? *shape->known : (col_field){.kind = container_kind(shape), .inferred = true};
    field->name = shape->name;
    field->original_name = shape->original_name;
    field->nullable = true;
    field->values = (col_values){0};
    TRY(col_is_nested(field) ? settle_nested(s, shape, field, err) : settle_scalar(s, shape, field, err));

    field->values.from_text = true;
    field->values.any = shape->facts.seen & (SEEN_VALUE | SEEN_OBJECT | SEEN_ARRAY | SEEN_TEXT);
    field->values.measured = !s->unsurveyed;
    return PARKA_OK;
}

/* NA may be Namibia, and None a name. Such a word is null among strings only if the file has every string in quotes. */
static unsigned string_markers(const settler *s, unsigned seen) {
    bool quotes_prove_it = seen & SEEN_QUOTING_FILE && !(seen & (SEEN_BARE | SEEN_EMPTY));
    return quotes_prove_it ? ~0U : s->tree->options->sure_markers;
}

/* In a file with quotes throughout, the other lines decided which words are null among strings, and an excerpt lacks
 * those lines. */
static parka_status check_excerpt_nulls(const settler *s, const text_shape *column, parka_error *err) {
    const text_options *options = s->tree->options;
    unsigned seen = column->facts.seen;
    bool nulls_are_stated = options->sure_markers == ~0U;
    if (nulls_are_stated || !(seen & SEEN_QUOTING_FILE) || seen & (SEEN_BARE | SEEN_EMPTY)) return PARKA_OK;

    bool has_word = column->facts.markers & ~options->sure_markers;
    if (!has_word && (s->quoted_nulls || !(seen & SEEN_QUOTED_EMPTY))) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "column '%s': without the rest of its file, %s could be text or null; set the file option null, "
                   "which may be empty",
                   column->path, has_word ? "a word such as NA" : "\"\"");
}

static bool had_decimal_commas(const col_field *field) {
    bool had = field->kind <= COL_DECIMAL && field->text_form && !col_has_form(field, FORM_POINT);
    for (size_t i = 0; !had && i < field->num_children; i++) had = had_decimal_commas(&field->children[i]);
    return had;
}

parka_status shape_settle(shape_tree *tree, bool all_known, col_field *schema, parka_error *err) {
    settler s = {.tree = tree, .table_had_commas = tree->root.known && had_decimal_commas(tree->root.known)};
    gather_habits(&(settler){.tree = tree}, &tree->root, &s);
    *schema = (col_field){.name = "", .kind = COL_STRUCT};
    TRY(settle_members(&s, &tree->root, all_known, schema, err));
    for (size_t i = 0; i < schema->num_children; i++) {
        text_shape *column = tree->root.members[i];
        col_field *field = &schema->children[i];
        unsigned seen = column->facts.seen;
        if (tree->options->is_excerpt && field->kind == COL_STRING) TRY(check_excerpt_nulls(&s, column, err));
        column->null_markers = field->kind == COL_STRING ? string_markers(&s, seen) : ~0U;
        column->quoted_null = s.quoted_nulls && !(seen & (SEEN_EMPTY | SEEN_BARE));

        bool has_empty_strings = seen & SEEN_QUOTED_EMPTY && (field->kind == COL_BINARY || !column->quoted_null);
        field->values.any |=
            col_is_bytes(field) && (has_empty_strings || column->facts.markers & ~column->null_markers);
    }
    return PARKA_OK;
}
