#include "api/spark_options.h"

#include <strings.h>

#include "util/message/nearest.h"
#include "util/text.h"

enum { QUERY_TYPE, FORMAT, BEGIN, END, AS_OF, SCHEMA_ON_READ, METADATA, NAMES };

/* The last two change no rows: parka always follows renames, and finds the same files either way. */
static const char *const names[NAMES] = {
    "hoodie.datasource.query.type",
    "hoodie.datasource.query.incremental.format",
    "hoodie.datasource.read.begin.instanttime",
    "hoodie.datasource.read.end.instanttime",
    "as.of.instant",
    "hoodie.schema.on.read.enable",
    "hoodie.metadata.enable",
};

static parka_status take_option(const parka_option *option, const char **values, parka_error *err) {
    if (!option->key || !option->value) return err_set(err, PARKA_BAD_INPUT, "a read option has no name or no value");

    text_nearest nearest = {.typed = option->key};
    for (size_t i = 0; i < NAMES; i++) {
        if (!strcasecmp(option->key, names[i])) {
            values[i] = option->value;
            return PARKA_OK;
        }
        text_nearest_offer(&nearest, names[i]);
    }
    return err_set(err, PARKA_BAD_INPUT, "unknown read option '%s'; the nearest is '%s'", option->key, nearest.name);
}

static parka_status pick_query(const char *const *values, parka_query *out, parka_error *err) {
    const char *type = text_or(values[QUERY_TYPE], "snapshot"), *format = text_or(values[FORMAT], "latest_state");
    bool cdc = !strcasecmp(format, "cdc");
    if (!cdc && strcasecmp(format, "latest_state") != 0)
        return err_set(err, PARKA_BAD_INPUT, "%s is latest_state or cdc, not '%s'", names[FORMAT], format);
    if (!strcasecmp(type, "snapshot")) *out = PARKA_SNAPSHOT;
    else if (!strcasecmp(type, "read_optimized")) *out = PARKA_READ_OPTIMIZED;
    else if (!strcasecmp(type, "incremental")) *out = cdc ? PARKA_CDC : PARKA_INCREMENTAL;
    else
        return err_set(err, PARKA_BAD_INPUT, "%s is snapshot, read_optimized or incremental, not '%s'",
                       names[QUERY_TYPE], type);
    return PARKA_OK;
}

parka_status api_apply_spark_options(parka_scan_options *options, parka_error *err) {
    const char *values[NAMES] = {0};
    for (size_t i = 0; i < options->num_spark_options; i++) TRY(take_option(&options->spark_options[i], values, err));
    TRY(pick_query(values, &options->query, err));
    bool ranged = options->query == PARKA_INCREMENTAL || options->query == PARKA_CDC;
    if (ranged && values[AS_OF])
        return err_set(err, PARKA_BAD_INPUT, "an incremental query ends at %s, not at %s", names[END], names[AS_OF]);
    if (!ranged && (values[BEGIN] || values[END])) {
        return err_set(err, PARKA_BAD_INPUT, "%s needs %s=incremental", names[values[BEGIN] ? BEGIN : END],
                       names[QUERY_TYPE]);
    }

    options->start = values[BEGIN];
    options->end = values[ranged ? END : AS_OF];
    options->clock = options->query == PARKA_CDC ? PARKA_CLOCK_REQUESTED : PARKA_CLOCK_DEFAULT;
    return PARKA_OK;
}
