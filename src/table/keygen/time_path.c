#include "table/keygen/time_path.h"

#include <stdio.h>
#include <strings.h>

#include "column/text/parse.h"
#include "table/keygen/time_pattern.h"

#define MILLISECOND_NS INT64_C(1000000)
#define MOST_MS INT64_C(253402214400000)  /* A day before the year 10000. */
#define LEAST_MS INT64_C(-62135510400000) /* A day into the year 1. */

/* Reads a setting of the key generator, under its present name or its old one. */
static const char *setting(const properties *props, const char *name) {
    char key[128], old_key[128];
    (void)snprintf(key, sizeof key, TIME_PATH_PREFIX "%s", name);
    (void)snprintf(old_key, sizeof old_key, TIME_PATH_OLD_PREFIX "%s", name);
    return text_or(props_get(props, key), props_get(props, old_key));
}

static parka_status require(const properties *props, const char *name, const char **out, parka_error *err) {
    if ((*out = setting(props, name))) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "the table's partition paths are times, but it does not record how they are made; give the options "
                   "that Spark was given, starting with " TIME_PATH_PREFIX "%s",
                   name);
}

static int64_t unit_named(const char *name) {
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"NANOSECONDS", 1},
                 {"MICROSECONDS", 1000},
                 {"MILLISECONDS", MILLISECOND_NS},
                 {"SECONDS", NANOS_PER_SECOND},
                 {"MINUTES", 60 * NANOS_PER_SECOND},
                 {"HOURS", 3600 * NANOS_PER_SECOND},
                 {"DAYS", SECONDS_PER_DAY * NANOS_PER_SECOND}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!strcasecmp(name, units[i].name)) return units[i].ns;
    }
    return 0;
}

static parka_status load_input(const properties *props, time_path *out, parka_error *err) {
    const char *type, *patterns;
    TRY(require(props, "timestamp.type", &type, err));
    out->takes_text = text_equal(type, "DATE_STRING") || text_equal(type, "MIXED");
    if (text_starts(type, "EPOCH")) out->unit_ns = unit_named(type + strlen("EPOCH"));
    if (text_equal(type, "UNIX_TIMESTAMP")) out->unit_ns = NANOS_PER_SECOND;
    if (text_equal(type, "SCALAR"))
        out->unit_ns = unit_named(text_or(setting(props, "timestamp.scalar.time.unit"), "SECONDS"));
    if (out->unit_ns) return PARKA_OK;
    if (!out->takes_text)
        return err_set(err, PARKA_UNSUPPORTED, "the timestamp type %s, or its unit, is not supported", type);
    const char *delimiter = text_or(setting(props, "input.dateformat.list.delimiter.regex"), ",");
    if (!text_equal(delimiter, ","))
        return err_set(err, PARKA_UNSUPPORTED, "input date formats that are separated by '%s' are not supported",
                       delimiter);
    TRY(require(props, "input.dateformat", &patterns, err));
    TRY(text_split(props->a, patterns, &out->input_patterns, err));
    for (size_t i = 0; i < out->input_patterns.count; i++)
        TRY(time_pattern_check(out->input_patterns.at[i], true, err));
    return PARKA_OK;
}

static parka_status load_zone(const properties *props, const char *name, const time_zone **out, parka_error *err) {
    const char *zone = text_or(setting(props, "timezone"), setting(props, name));
    return zone ? zone_load(props->a, zone, out, err) : PARKA_OK;
}

parka_status time_path_load(const properties *props, time_path *out, parka_error *err) {
    const char *parser = props_get(props, "hoodie.keygen.datetime.parser.class");
    *out = (time_path){0};
    if (parser && !text_starts(parser, "org.apache.hudi."))
        return err_set(err, PARKA_UNSUPPORTED, "the custom Java date parser %s is not supported", parser);
    TRY(load_input(props, out, err));
    TRY(require(props, "output.dateformat", &out->output_pattern, err));
    TRY(time_pattern_check(out->output_pattern, false, err));
    TRY(load_zone(props, "input.timezone", &out->input_zone, err));
    return load_zone(props, "output.timezone", &out->output_zone, err);
}

static parka_status refuse(const col_array *column, size_t row, const char *why, parka_error *err) {
    buf value = {.mem = col_mem(column)};
    char shown[PARSE_SHOWN_SIZE];
    format_java(&value, column, row);
    parse_show(buf_span(&value), shown);
    buf_clear(&value);
    return err_set(err, PARKA_BAD_INPUT, "column '%s' has the value %s, which gives no partition: %s",
                   column->field->name, shown, why);
}

/* Java drops the fraction. */
static bool whole_number_at(const col_array *column, size_t row, col_decimal *out) {
    const col_field *field = column->field;
    if (col_is_integer(field)) {
        *out = col_integer_at(column, row);
    } else if (field->kind == COL_DECIMAL) {
        memcpy(out, col_value_at(column, row).at, sizeof *out);
        for (int32_t i = 0; i < field->scale; i++) *out /= 10;
    } else if (field->kind == COL_DOUBLE || field->kind == COL_FLOAT) {
        double value =
            field->kind == COL_FLOAT ? (double)COL_VALUES(column, float)[row] : COL_VALUES(column, double)[row];
        if (!(value > -9e18 && value < 9e18)) return false;
        *out = (int64_t)value;
    } else {
        return false;
    }
    return *out >= INT64_MIN && *out <= INT64_MAX;
}

/* Without an output zone, a text keeps the zone that it was read in. */
static parka_status print_text(const time_path *format, const col_array *column, size_t row, buf *out,
                               parka_error *err) {
    wall_time parsed;
    size_t i = 0;
    if (column->field->kind != COL_STRING) return refuse(column, row, "the key generator takes text", err);
    while (i < format->input_patterns.count &&
           !time_pattern_parse(format->input_patterns.at[i], col_bytes_at(column, row), &parsed))
        i++;
    if (i == format->input_patterns.count)
        return refuse(column, row, "it fits no input date format of the key generator", err);
    int32_t offset_s = parsed.offset_s;
    if (!parsed.has_offset && !zone_offset_of_wall(format->input_zone, parsed.ms, &offset_s))
        return refuse(column, row, "the clocks of its zone skipped that time", err);
    int64_t epoch_ms = parsed.ms - offset_s * INT64_C(1000);
    const time_zone *zone = format->output_zone ? format->output_zone : format->input_zone;
    time_pattern_print(format->output_pattern, epoch_ms, zone ? zone_offset_at(zone, epoch_ms) : offset_s, out);
    return PARKA_OK;
}

/* Hudi prints the start of 1970 in the first input format, and reads that back. */
static parka_status print_null_text(const time_path *format, const col_array *column, buf *out, parka_error *err) {
    const time_zone *zone = format->input_zone ? format->input_zone : format->output_zone;
    const col_field field = {.name = column->field->name, .kind = COL_STRING};
    col_array text;
    TRY(col_init(out->mem, &field, &text, err));
    time_pattern_print(format->input_patterns.at[0], 1, zone ? zone_offset_at(zone, 1) : 0, &text.values);
    buf_put_le32(&text.offsets, (uint32_t)text.values.size);
    parka_status rc = col_commit_rows(&text, 1, NULL, err);
    if (!rc) rc = print_text(format, &text, 0, out, err);
    col_clear(&text);
    return rc;
}

parka_status time_path_format(const time_path *format, const col_array *column, size_t row, buf *out,
                              parka_error *err) {
    col_decimal number = 1; /* What Hudi takes for null. */
    bool null = col_is_null(column, row);
    if (format->takes_text)
        return null ? print_null_text(format, column, out, err) : print_text(format, column, row, out, err);
    if (!null && !whole_number_at(column, row, &number))
        return refuse(column, row, "the key generator takes a number", err);
    col_decimal epoch_ms = number * format->unit_ns / MILLISECOND_NS;
    if (epoch_ms < LEAST_MS || epoch_ms > MOST_MS)
        return refuse(column, row, "in the key generator's unit it is not within the years 1 to 9999", err);
    time_pattern_print(format->output_pattern, (int64_t)epoch_ms,
                       zone_offset_at(format->output_zone, (int64_t)epoch_ms), out);
    return PARKA_OK;
}
