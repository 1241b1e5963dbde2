/* A schema registry's answer, and a Kafka message that is read by it. No socket is opened. */
#include "fuzz.h"
#include "ingest/decode/avro_message.h"
#include "ingest/kafka/early_survey.h"

static span registry_answer;

static parka_status answer_request(const http_settings *settings, const http_request *request, http_reply *reply,
                                   parka_error *err) {
    (void)settings, (void)request;
    reply->status = 200;
    reply->body.size = 0;
    buf_put_span(&reply->body, registry_answer);
    return buf_status(&reply->body, err);
}

static bool decode_datum(message_reader *reader, uint32_t layout, span datum) {
    static const col_field flag = {.name = DELETED_FLAG, .kind = COL_BOOL, .nullable = true};
    arena a = {.mem = test_mem};
    col_field schema;
    col_array rows = {0};
    bool read = fuzz_ok(columns_widen(&a, &reader->declared,
                                      &(col_field){"", COL_STRUCT, .num_children = 1, .children = (col_field *)&flag},
                                      &schema, &test_error)) &&
                fuzz_ok(col_init(test_mem, &schema, &rows, &test_error)) &&
                fuzz_ok(avro_append_rows(reader, avro_layout_at(reader, layout), datum, 1, &rows, &test_error));
    if (read) fuzz_use_array(&rows);
    col_clear(&rows);
    arena_clear(&a);
    return read;
}

/* A message that the early survey takes must be one that message_read passes unchanged. */
static void check_early_survey(span message, bool was_read, span line) {
    static const col_field no_columns = {.name = "", .kind = COL_STRUCT};
    const text_options options = {.format = TEXT_JSON, .decimal = '.', .date_order = TEXT_ISO_ONLY};
    early_survey survey = {0};
    buf lines = {.mem = test_mem};
    bool is_taken = false;
    CHECK_OK(early_survey_start(&survey, test_mem, NULL, &options, &no_columns, "input", &test_error));
    CHECK_OK(early_survey_take_message(&survey, message, &lines, &is_taken, &test_error));
    assert_true(!is_taken || (was_read && span_equal(buf_span(&lines), line)));

    early_survey_drop(&survey);
    buf_clear(&lines);
}

bool fuzz_read_message(const char *format, span answer, span input) {
    parka_ingest_options options = {.format = format, .schema_registry = answer.size ? "http://127.0.0.1" : NULL};
    ingest_sink sink = {.options = &options,
                        .a.mem = test_mem,
                        .notices = NOTICE_LIST_INIT(test_mem),
                        .key_fields = {1, (const char *[]){"l"}},
                        .partition_fields = {1, (const char *[]){"r.n"}},
                        .ordering_fields = {2, (const char *[]){"_event_lsn", "_event_seq"}}};
    message_reader reader;
    message_facts facts;
    buf line = {.mem = test_mem}, datum = line;
    span key = fuzz_take_until(&input, '\n');
    CHECK_OK(message_reader_init(&sink, &(col_field){.name = "", .kind = COL_STRUCT}, &reader, &test_error));
    registry_answer = answer;
    reader.registry.send = answer_request;

    message_request request = {key, input.size ? input : (span){0}, false, &line, &datum};
    bool read = fuzz_ok(message_read(&reader, &request, &facts, &test_error));
    if (read && line.size) assert_null(memchr(line.data, '\n', line.size));
    if (reader.format == FORMAT_JSON) check_early_survey(input, read, buf_span(&line));
    if (read && facts.layout) read = decode_datum(&reader, facts.layout, buf_span(&datum));

    message_reader_clear(&reader);
    notice_deliver(&sink.notices, NULL, NULL);
    buf_clear(&line);
    buf_clear(&datum);
    return read;
}

static bool run(span input) {
    const char *format = fuzz_take_byte(&input) & 1 ? "debezium" : "avro";
    span answer = fuzz_take_until(&input, '\n');
    return answer.size && fuzz_read_message(format, answer, input);
}

/* The schemas are JSON inside a string of JSON. */
#define Q(text) "\\\"" text "\\\""
#define FIELD(name, type) "{" Q("name") ":" Q(name) "," Q("type") ":" type "}"
#define RECORD(name, fields) "{" Q("type") ":" Q("record") "," Q("name") ":" Q(name) "," Q("fields") ":[" fields "]}"
#define NAMED(type, name) "{" Q("type") ":" Q(type) "," Q("connect.name") ":" Q(name) "}"
#define OPTIONAL(type) "[" Q("null") "," type "]"
#define ROW                                                                                                            \
    RECORD("Value",                                                                                                    \
           FIELD("l", Q("long")) "," FIELD("t", NAMED("long", "io.debezium.time.NanoTimestamp")) "," FIELD(            \
               "d",                                                                                                    \
               NAMED("bytes", "org.apache.kafka.connect.data.Decimal")) "," FIELD("a",                                 \
                                                                                  "{" Q("type") ":" Q("array") "," Q(  \
                                                                                      "items") ":" Q("string") "}"))
#define ENVELOPE                                                                                                       \
    RECORD("Envelope", FIELD("before", OPTIONAL(ROW)) "," FIELD("after", OPTIONAL(Q("Value"))) "," FIELD(              \
                           "source", RECORD("Source", FIELD("lsn", Q("long")))) "," FIELD("op", Q("string")))
#define ANSWER(schema) "{\"schema\":\"" schema "\"}%0a"
#define FRAME "%00%00%00%00%01"
#define DATUM "%02%04%02%7f%02%02x%00"

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        "%00" ANSWER(ROW) "%0a" FRAME DATUM,
        "%00" ANSWER(Q("long")) FRAME "%02%0a",
        "%01" ANSWER(ENVELOPE) "%0a" FRAME "%02" DATUM "%02" DATUM "%08%02u",
        "%01" ANSWER(ENVELOPE) "%0a" FRAME "%02" DATUM "%00%08%02d",
        "%01" ANSWER(ENVELOPE) "%0a" FRAME "%00%02%02%04%02%7f%02%38__debezium_unavailable_value%00%08%02c",
        "%00{\"schema\":\"" ROW "\",\"references\":[{\"subject\":\"a/b\",\"version\":1}]}%0a%0a" FRAME DATUM,
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
}

const fuzz_target fuzz_registry = {"registry", run, seed, 1500};
