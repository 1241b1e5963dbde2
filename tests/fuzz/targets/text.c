/* CSV and JSON files, and Kafka's messages. The first byte of an input picks options. */
#include "column/text/format.h"
#include "format/text/bad_records.h"
#include "format/text/reader.h"
#include "fuzz.h"
#include "input/folder_columns.h"

enum {
    KNOWN_TYPES = 1,
    SETS_BAD_ASIDE = 2,
    DECIMAL_COMMA = 4,
    MONTH_FIRST = 8,
    SKIP_LINE = 16,
    MESSAGE = 32,
    DEBEZIUM = 64
};
enum { FOLDERS = 128 };
#define BUDGET_BYTES ((size_t)32 << 10) /* Makes blocks of 4 KB. */
#define MOST_FILE_BYTES ((uint64_t)1 << 20)

static parka_status drop_record(text_bad_records *self, const char *name, uint64_t line, span record,
                                const char *reason, parka_error *err) {
    (void)self, (void)name, (void)record, (void)err;
    assert_true(line && *reason);
    return PARKA_OK;
}

static bool drain(col_source *source) {
    for (bool more = true; more;) {
        col_array batch = {0};
        char place[64];
        bool read = fuzz_ok(source->next(source, &batch, &test_error));
        more = read && batch.length;
        if (more) {
            fuzz_use_array(&batch);
            source->locate(source, batch.length - 1, place, sizeof place);
        }
        col_clear(&batch);
        if (!read) return false;
    }
    return true;
}

static bool read_text(io_input *in, text_format format, const text_options *options, const col_field *known) {
    text_reader *reader;
    const text_file *file;
    col_field schema;
    col_source *source = NULL;
    CHECK_OK(text_reader_new(test_mem, NULL, options, known, &reader, &test_error));
    bool read = fuzz_ok(text_survey(reader, in, "input", format, BUDGET_BYTES, &file, &test_error)) &&
                fuzz_ok(text_settle(reader, false, &schema, &test_error)) &&
                fuzz_ok(text_source_open(reader, file, in, &schema, BUDGET_BYTES, &source, &test_error)) &&
                drain(source);
    col_source_free(source);
    text_reader_free(reader);
    return read;
}

static bool read_file(span input, uint8_t choice, const char *path) {
    static text_bad_records bad_lines = {.reject = drop_record};
    arena a = {.mem = test_mem};
    input_file file = {path, path, .spooled = true};
    input_watch watch = {0};
    text_options options;
    text_format format;
    bool read = false;
    CHECK_OK(text_options_parse(&a, NULL, 0, &options, &test_error));
    if (choice & SETS_BAD_ASIDE) options.bad_lines = &bad_lines;
    if (choice & DECIMAL_COMMA) options.decimal = ',';
    if (choice & MONTH_FIRST) options.date_order = TEXT_MONTH_FIRST;
    options.skip_lines = (choice & SKIP_LINE) != 0;
    const col_field *known = choice & KNOWN_TYPES ? fuzz_rows()->field : NULL;
    CHECK_OK(io_open_span(test_mem, input, &file.input, &test_error));
    if (fuzz_ok(input_file_identify(test_mem, &file, &options, &watch, &format, &test_error)) &&
        format != TEXT_PARQUET && file.input->size <= MOST_FILE_BYTES) {
        read = read_text(file.input, format, &options, known);
    }
    input_file_close(&file);
    arena_clear(&a);
    return read;
}

/* A key, a line end, and a value. */
static bool read_message(span input, bool debezium) {
    return fuzz_read_message(debezium ? "debezium" : "json", (span){0}, input);
}

/* The path of a file, whose folders give columns. */
static bool read_path(span input, uint8_t choice) {
    static const col_field no_columns = {.name = "", .kind = COL_STRUCT};
    arena a = {.mem = test_mem};
    input_file file = {arena_strndup(&a, input.at, input.size), .folder_bytes = 1};
    const col_field *schema, *known = choice & KNOWN_TYPES ? fuzz_rows()->field : NULL;
    folder_columns *columns;
    col_array batch = {.length = 2};
    bool read = fuzz_ok(folder_columns_find(&a, &file, 1, known, &columns, &test_error)) && columns &&
                fuzz_ok(folder_columns_settle(columns, &no_columns, NULL, &schema, &test_error)) &&
                fuzz_ok(folder_columns_fill(columns, file.path, &batch, &test_error));
    if (read) fuzz_use_array(&batch);
    col_clear(&batch);
    arena_clear(&a);
    return read;
}

static bool run_csv(span input) {
    uint8_t choice = fuzz_take_byte(&input);
    if (choice & FOLDERS) return read_path(input, choice);
    return read_file(input, choice, choice & MESSAGE ? "a.tsv" : "a.csv");
}

static bool run_json(span input) {
    uint8_t choice = fuzz_take_byte(&input);
    return choice & MESSAGE ? read_message(input, choice & DEBEZIUM) : read_file(input, choice, "a.jsonl");
}

static void add_with_options(fuzz_seeds *seeds, span bytes) {
    for (int choice = 0; choice <= (KNOWN_TYPES | SETS_BAD_ASIDE); choice++)
        fuzz_add(seeds, FUZZ_HEAD((uint8_t)choice), bytes);
}

static void seed_csv(fuzz_seeds *out) {
    static const char *const texts[] = {
        "%00sep=;%0d%0aday;m;s%0d%0a31.01.2024;1.234,50;\"a;\"\"b\"\"%0d%0ac\"%0d%0a01.02.2024;-3,1;NA%0d%0a",
        "%08%ef%bb%bfA title%0a%0aid | when | share%0a007 | 1/2/2024 3:04 PM | 1e-3%0a008 | 12/31/24 | Inf%0a%1a",
        "%20a%09b%0a\\N%09caf%e9%0a2024-01-02T03:04:05+01:00%09TRUE%0a",
        "%80/city=a%252Fb/n=-7/x=__HIVE_DEFAULT_PARTITION__/a.csv",
        "%81/l=10/day=2024-01-02/s=/a.csv",
        "%00%ff%fea%00,%00b%00%0a%001%00,%00%e9%00%0a%00",
        "%00%1f%8b%08%00%00%00%00%00%00%03%01%04%00%fb%ffa%0a1%0a%ff%cb%8f%28%04%00%00%00",
        "%00%28%b5%2f%fd%20%04%21%00%00a%0a1%0a",
    };
    const col_array *rows = fuzz_rows();
    buf text = {.mem = test_mem};
    size_t flat = 0;
    while (!col_is_nested(rows->children[flat].field)) flat++;
    fuzz_add_texts(out, texts, COUNT_OF(texts));
    for (size_t i = 0; i < flat; i++)
        buf_printf(&text, "%s%c", rows->field->children[i].name, i + 1 < flat ? ',' : '\n');
    for (size_t row = 0; row < 150; row++) {
        for (size_t i = 0; i < flat; i++) {
            const char *quote = rows->children[i].field->kind == COL_STRING ? "\"" : "";
            buf_put_text(&text, quote);
            format_plain(&text, &rows->children[i], row % rows->length);
            buf_printf(&text, "%s%c", quote, i + 1 < flat ? ',' : '\n');
        }
        if (row == rows->length) add_with_options(out, buf_span(&text));
    }
    fuzz_add(out, FUZZ_HEAD(SETS_BAD_ASIDE), buf_span(&text));
    buf_clear(&text);
}

static void seed_json(fuzz_seeds *out) {
    const char *const texts[] = {
        sample_json("%00[{'a': 'x\\ud83d\\ude00\\n', 'b': [[1], [2.5e3]]},%0a {'A': null, 'c': {'d': '2024-01-02'}}]"),
        sample_json("%02{%0a  'id': 1,%0a  'id2': 18446744073709551616%0a}%0a{'id': 'x'%0a{'id': 3}%0a"),
        sample_json("%207%0a{'l': 7, 's': 'x'}"),
        sample_json("%20{'l': 7}%0a"),
        sample_json("%60{'l': 7}%0a{'op': 'u', 'before': {'l': 7, 'r': {'n': 1}}, 'after': {'l': 7, 'r': {'n': 2}}}"),
        sample_json(
            "%60%0a{'schema': {'type': 'struct', 'fields': [{'field': 'after', 'type': 'struct', 'fields': ["
            "{'field': 'm', 'type': 'bytes', 'name': 'org.apache.kafka.connect.data.Decimal', 'parameters': "
            "{'scale': '2', 'connect.decimal.precision': '9'}}, {'field': 'day', 'type': 'int32', 'name': "
            "'io.debezium.time.Date'}, {'field': 'ts', 'type': 'int64', 'name': 'io.debezium.time.MicroTimestamp'}"
            "]}]}, 'payload': {'op': 'c', 'after': {'l': 1, 'm': 'BOI=', 'day': 19000, 'ts': 1700000000000000}}}"),
    };
    const col_array *rows = fuzz_rows();
    buf text = {.mem = test_mem};
    fuzz_add_texts(out, texts, COUNT_OF(texts));
    for (size_t row = 0; row < 45; row++) {
        format_json(&text, rows, row % rows->length);
        buf_put_byte(&text, '\n');
        if (row == rows->length) add_with_options(out, buf_span(&text));
    }
    fuzz_add(out, FUZZ_HEAD(SETS_BAD_ASIDE), buf_span(&text));
    buf_clear(&text);
}

const fuzz_target fuzz_csv = {"csv", run_csv, seed_csv, 1000};
const fuzz_target fuzz_json = {"json", run_json, seed_json, 1000};
