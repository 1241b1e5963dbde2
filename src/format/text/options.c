#include "format/text/options.h"

#include "column/text/parse.h"
#include "format/text/types/column_types.h"

typedef struct {
    const char *word;
    int value;
} choice;

static const choice formats[] = {
    {"csv", TEXT_CSV},         {"tsv", TEXT_TSV}, {"jsonl", TEXT_JSON}, {"json", TEXT_JSON}, {"ndjson", TEXT_JSON},
    {"parquet", TEXT_PARQUET}, {NULL, 0}};
static const choice delimiters[] = {{"tab", '\t'}, {"\\t", '\t'},  {"comma", ','}, {"semicolon", ';'},
                                    {"pipe", '|'}, {"space", ' '}, {NULL, 0}};
static const choice decimals[] = {{".", '.'}, {",", ','}, {"point", '.'}, {"comma", ','}, {NULL, 0}};
static const choice orders[] = {{"dmy", TEXT_DAY_FIRST}, {"mdy", TEXT_MONTH_FIRST}, {"iso", TEXT_ISO_ONLY}, {NULL, 0}};

static const choice headers[] = {{"true", TEXT_HEADER_PRESENT}, {"false", TEXT_HEADER_ABSENT}, {NULL, 0}};

static int choose(const choice *choices, span word) {
    while (choices->word && !parse_is_word(word, choices->word)) choices++;
    return choices->value;
}

static void add_marker(text_options *options, size_t *count, span word) {
    options->markers_by_first_byte[word.at[0]] |= (uint16_t)(1U << *count);
    options->markers[(*count)++] = word;
}

static uint8_t delimiter_of(span value) {
    if (value.size != 1) return (uint8_t)choose(delimiters, value);
    return value.at[0] < 0x80 && !strchr("\"\r\n", value.at[0]) ? value.at[0] : 0;
}

/* Returns what the value should have been, or NULL if it will do, or "" if the key is unknown. */
static const char *set(text_options *out, size_t *num_markers, span key, span value) {
    int64_t lines;
    if (span_is(key, "format")) {
        out->format = choose(formats, value);
        return out->format ? NULL : "csv, tsv, jsonl or parquet";
    }
    if (span_is(key, "delimiter")) {
        out->delimiter = delimiter_of(value);
        return out->delimiter ? NULL : "one ASCII character, or tab";
    }
    if (span_is(key, "decimal")) {
        out->decimal = (uint8_t)choose(decimals, value);
        return out->decimal ? NULL : "'.' or ','";
    }
    if (span_is(key, "date-order")) {
        out->date_order = choose(orders, value);
        return out->date_order ? NULL : "dmy, mdy or iso";
    }
    if (span_is(key, "encoding")) {
        out->encoding = (const char *)value.at;
        return value.size && !memchr(value.at, '/', value.size) ? NULL : "a name such as windows-1252";
    }
    if (span_is(key, "header")) {
        out->header = choose(headers, value);
        return out->header ? NULL : "true or false";
    }
    if (span_is(key, "skip-lines")) {
        if (!parse_short_integer(value, &lines) || lines < 0) return "a number of lines";
        out->skip_lines = (uint64_t)lines;
        return NULL;
    }
    if (!span_is(key, "null")) return "";
    if (*num_markers == TEXT_MAX_MARKERS) return "given at most 16 times";
    if (value.size) add_marker(out, num_markers, value);
    out->sure_markers = ~0U;
    return NULL;
}

parka_status text_options_parse(arena *a, const parka_option *given, size_t count, text_options *out,
                                parka_error *err) {
    static const char *const usual_markers[] = {"\\N",  "NA",   "N/A",  "n/a",  "#N/A",
                                                "<NA>", "NULL", "null", "None", "NaT"};
    size_t num_markers = 0;
    *out = (text_options){0};
    for (size_t i = 0; i < count; i++) {
        if (!given[i].key || !given[i].value)
            return err_set(err, PARKA_BAD_INPUT, "a file option lacks its name or its value");
        char *key = arena_strdup(a, given[i].key), *value = arena_strdup(a, given[i].value);
        if (!key || !value) return err_memory(err);
        for (char *at = key; (at = strchr(at, '_'));) *at = '-';
        if (!strcmp(key, "column-types")) {
            TRY(text_parse_column_types(a, value, &out->declared, err));
            continue;
        }
        if (!strcmp(key, "column-names")) {
            TRY(text_split(a, value, &out->column_names, err));
            continue;
        }
        const char *wanted = set(out, &num_markers, span_of_text(key), span_of_text(value));
        if (wanted && *wanted)
            return err_set(err, PARKA_BAD_INPUT, "the file option %s must be %s, not '%s'", key, wanted, value);
        if (wanted) {
            return err_set(err, PARKA_BAD_INPUT,
                           "there is no file option '%s'; there are format, delimiter, null, date-order, decimal, "
                           "encoding, skip-lines, header, column-names and column-types",
                           given[i].key);
        }
    }
    if (out->column_names.count && !out->header) out->header = TEXT_HEADER_ABSENT;
    if (out->sure_markers) return PARKA_OK;
    for (size_t i = 0; i < COUNT_OF(usual_markers); i++) add_marker(out, &num_markers, span_of_text(usual_markers[i]));
    out->sure_markers = text_marker(out, span_of_text("\\N"));
    return PARKA_OK;
}
