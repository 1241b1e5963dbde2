/* An ingest under failing allocations and storage, and with damaged messages. Kafka's side needs no broker here: the
 * tests hand the batch its messages. */
#include <sys/stat.h>

#include "column/field_equality.h"
#include "column/text/format.h"
#include "ingest/folder/source.h"
#include "ingest/kafka/batch.h"
#include "ingest/retry.h"
#include "soak.h"
#include "table/trips.h"

typedef struct {
    trips_table trips;
    char landing[128], quarantine[128];
    parka_ingest_options options;
    ingest_sink sink;
} fixture;

static void land(const fixture *f, const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", f->landing, name);
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && !fclose(file));
}

static void fixture_open(fixture *f) {
    *f =
        (fixture){.options = {.version = 1, .once = true, .on_error = PARKA_ON_ERROR_QUARANTINE, .format = "debezium"}};
    trips_create(&f->trips, PARKA_TABLE_MOR, false, 1);
    snprintf(f->landing, sizeof f->landing, "%s/.hoodie/landing", f->trips.folder);
    snprintf(f->quarantine, sizeof f->quarantine, "%s_quarantine", f->trips.folder);
    f->options.quarantine_uri = f->quarantine;
    f->options.topic = "trips";
    CHECK_OK(trips_write(f->trips.table, PARKA_UPSERT, TRIPS({1, 1, "oslo", 10, false}, {2, 1, "oslo", 20, false}),
                         NULL, &test_error));
}

static void fixture_close(fixture *f) {
    char inside[160]; /* So that it goes with the table's folder. */
    snprintf(inside, sizeof inside, "%s/quarantine", f->trips.folder);
    (void)rename(f->quarantine, inside);
    trips_destroy(&f->trips);
}

static parka_status open_sink(fixture *f, const char *source) {
    static const parka_open_options defaults = PARKA_OPEN_OPTIONS_INIT;
    TRY(sink_init(f->trips.table, &defaults, &f->options, source, &f->sink, &test_error));
    TRY(sink_load_checkpoint(&f->sink, &test_error));
    return sink_recover(&f->sink, &test_error);
}

static void count_rows(void *context, const col_array *batch) { *(size_t *)context += batch->length; }

static size_t count_quarantined(const fixture *f) {
    parka_table *table;
    size_t count = 0;
    if (parka_table_open(f->quarantine, NULL, &table, NULL)) return 0;
    CHECK_OK(trips_scan(table, NULL, count_rows, &count, &test_error));
    parka_table_free(table);
    return count;
}

static parka_status ingest_folder(fixture *f) {
    f->options.folder = f->landing;
    f->options.format = NULL;
    if (!mkdir(f->landing, 0700)) {
        land(f, "a.csv", "id,ts,city,fare\n1,2,rome,11\nx,2,rome,0\n,2,rome,0\n");
        land(f, "b.jsonl",
             "{\"id\":3,\"ts\":2,\"city\":\"rome\",\"fare\":30}\n{\"id\n"
             "{\"id\":2,\"city\":\"oslo\",\"_hoodie_is_deleted\":true}\n");
        land(f, "c.parquet", "PAR1");
    }
    parka_status rc = open_sink(f, FOLDER_SOURCE);
    if (!rc) rc = folder_source_run(&f->sink, &test_error);
    sink_close(&f->sink);
    return rc;
}

/* The fare of trip 3 is bad until the retry reads it with a decimal comma, by when its file has moved. */
static parka_status ingest_and_retry(fixture *f) {
    char from[256], to[256];
    snprintf(from, sizeof from, "%s/city=rome", f->landing);
    if (!mkdir(f->landing, 0700) && !mkdir(from, 0700)) {
        land(f, "city=rome/a.csv", "id,ts,fare\n3,2,\"30,0\"\n1,2,11\n1,2,\"12,0\"\nx,2,0\n,2,0\n");
        land(f, "b.jsonl", "{\"id\n{\"id\":2,\"city\":\"oslo\",\"_hoodie_is_deleted\":true}\n");
    }
    f->options.topic = NULL;
    f->options.file_options = &(parka_option){"decimal", "."};
    f->options.num_file_options = 1;
    TRY(ingest_folder(f));

    snprintf(from, sizeof from, "%s/city=rome/a.csv", f->landing);
    snprintf(to, sizeof to, "%s/moved.csv", f->landing);
    (void)rename(from, to);
    f->options.file_options = &(parka_option){"decimal", ","};
    parka_status rc = open_sink(f, FOLDER_SOURCE);
    if (!rc) rc = retry_run(&f->sink, &test_error);
    if (!rc) rc = folder_source_run(&f->sink, &test_error);
    sink_close(&f->sink);
    return rc;
}

#define SCHEMA                                                                                                         \
    "\"schema\":{\"fields\":[{\"field\":\"after\",\"fields\":[{\"field\":\"fare\",\"type\":\"bytes\","                 \
    "\"name\":\"org.apache.kafka.connect.data.Decimal\",\"parameters\":{\"scale\":\"0\"}},{\"field\":\"ts\","          \
    "\"name\":\"io.debezium.time.Date\"}]}]}"

static const char *const messages[][2] = {
    {NULL, "{" SCHEMA ",\"payload\":{\"op\":\"u\",\"after\":{\"id\":1,\"ts\":2,\"city\":\"rome\",\"fare\":\"Cw==\"}}}"},
    {"{\"\\u0069d\":2}", NULL},
    {NULL, "{\"op\":\"c\",\"after\":{\"id\":3,\"ts\":2,\n\"city\":\"rome\",\"fare\":30}}"},
    {NULL, "{\"op\":\"u\",\"before\":{\"city\":\"rome\"},\"after\":{\"id\":3,\"city\":\"lima\",\"junk\":1}}"},
    {"x", "null"},
    {"9", "{\"op\":\"d\",\"before\":{\"id\":9}}"},
    {NULL, "{\"op\n"},
    {NULL, "{" SCHEMA ",\"payload\":{\"op\":\"r\",\"after\":{\"day\":7}}}"},
    {NULL, "{\"op\":\"u\",\"after\":{\"id\":3,\"ts\":2,\"city\":\"__debezium_unavailable_value\",\"fare\":30}}"},
};

static span span_or_null(const char *text) { return text ? span_of_text(text) : (span){0}; }

static parka_status commit_batch(fixture *f, kafka_batch *batch) {
    bool committed;
    batch->load.position = "trips,0:1";
    return sink_commit(&f->sink, &batch->load, &committed, &test_error);
}

/* Every id is that of this change event. */
static parka_status answer_as_registry(const http_settings *settings, const http_request *request, http_reply *reply,
                                       parka_error *err) {
    static const char schema[] =
        "{'type':'record','name':'Envelope','fields':[{'name':'op','type':'string'},{'name':'after','type':"
        "{'type':'record','name':'Value','fields':[{'name':'id','type':'int'},{'name':'ts','type':'int'},"
        "{'name':'city','type':'string'},{'name':'fare','type':'int'}]}}]}";
    (void)settings, (void)request;
    reply->status = 200;
    buf_put_text(&reply->body, "{\"schema\":\"");
    for (const char *c = schema; *c; c++) buf_printf(&reply->body, *c == '\'' ? "\\\"" : "%c", *c);
    buf_put_text(&reply->body, "\"}");
    return buf_status(&reply->body, err);
}

static parka_status ingest_messages(fixture *f) {
    static const uint8_t in_avro[] = {0, 0, 0, 0, 1, 2, 'u', 2, 4, 8, 'r', 'o', 'm', 'e', 22};
    kafka_batch batch = {0};
    f->options.schema_registry = "http://lake:secret@127.0.0.1";
    parka_status rc = open_sink(f, "kafka:trips");
    if (!rc) rc = kafka_batch_init(&f->sink, &batch, &test_error);
    for (size_t i = 0; !rc && i < COUNT_OF(messages); i++) {
        kafka_event event = {KAFKA_MESSAGE, 0, (int64_t)i, span_or_null(messages[i][0]),
                             .value = span_or_null(messages[i][1])};
        rc = kafka_batch_add(&batch, &event, &test_error);
    }
    batch.reader.registry.send = answer_as_registry;
    if (!rc)
        rc = kafka_batch_add(&batch, &(kafka_event){KAFKA_MESSAGE, 1, .value = {in_avro, sizeof in_avro}}, &test_error);
    if (!rc && !f->sink.position) rc = commit_batch(f, &batch);
    kafka_batch_clear(&batch);
    sink_close(&f->sink);
    return rc;
}

/* The bad messages leave the early survey standing. */
static parka_status ingest_plain_messages(fixture *f) {
    static const char *const plain[][2] = {
        {NULL, "{\"id\":1,\"ts\":2,\"city\":\"rome\",\"fare\":11}"},
        {"2", NULL},
        {NULL, "{\"id\": 3, \"ts\": 2,\n\"city\": \"rome\", \"fare\": 30}"},
        {NULL, "{\"id\":4,\"ts\":2,\"city\":\"rome\",\"fare\":\"x\"}"},
        {NULL, "{\"ts\":2,\"city\":\"rome\",\"fare\":1}"},
        {NULL, "[1]"},
        {NULL, "{\"city\":\"\xFF\"}"},
    };
    kafka_batch batch = {0};
    f->options.format = "json";
    parka_status rc = open_sink(f, "kafka:trips");
    if (!rc) rc = kafka_batch_init(&f->sink, &batch, &test_error);
    for (size_t i = 0; !rc && i < COUNT_OF(plain); i++) {
        kafka_event event = {KAFKA_MESSAGE, 0, (int64_t)i, span_or_null(plain[i][0]),
                             .value = span_or_null(plain[i][1])};
        rc = kafka_batch_add(&batch, &event, &test_error);
    }
    assert_true(rc || batch.survey.reader);
    if (!rc && !f->sink.position) rc = commit_batch(f, &batch);
    kafka_batch_clear(&batch);
    sink_close(&f->sink);
    return rc;
}

typedef enum { FAIL_ALLOCATION, FAIL_CALL, FAIL_CALL_THAT_LANDS, FAIL_FOR_GOOD } fault;

/* Whatever fails, a second run leaves each record in its table, and a good one is never taken for bad. */
static bool survives(parka_status (*ingest)(fixture *), fault kind, unsigned nth) {
    fixture f;
    uint64_t digest;
    fixture_open(&f);
    mem_pool *mem = f.trips.table->env.mem;
    faulty_store *s = &f.trips.store;
    if (kind == FAIL_ALLOCATION) mem_fail_nth(mem, nth);
    else s->fail_at = s->calls + nth;
    s->lands = kind == FAIL_CALL_THAT_LANDS;
    s->keeps_failing = kind == FAIL_FOR_GOOD;
    parka_status rc = ingest(&f);
    bool fired = kind == FAIL_ALLOCATION ? mem_fault_fired(mem) : faulty_store_fired(s);
    if (rc && rc != PARKA_COMMIT_UNKNOWN)
        check_status(rc, kind == FAIL_ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO, "", __FILE__, __LINE__);
    assert_true(fired || !rc);
    mem_fail_nth(mem, 0);
    s->fail_at = 0;
    CHECK_OK(ingest(&f));
    CHECK_OK(trips_digest(f.trips.table, NULL, &digest, &test_error));
    assert_int_equal(digest, trips_expected(TRIPS({1, 2, "rome", 11, false}, {3, 2, "rome", 30, false})));
    assert_int_equal(count_quarantined(&f), 4);
    fixture_close(&f);
    return fired;
}

static void sweep_faults(parka_status (*ingest)(fixture *)) {
    for (fault kind = FAIL_ALLOCATION; kind <= FAIL_FOR_GOOD; kind++) {
        unsigned nth = 1, step = soak_count(SLOWDOWN * (kind == FAIL_ALLOCATION ? 29UL : 3UL), 1);
        while (survives(ingest, kind, nth + kind % step)) nth += step;
        assert_true(nth > 20);
    }
}

static void a_record_is_retried_once_whatever_fails(void **state) {
    (void)state;
    sweep_faults(ingest_and_retry);
}

static void a_folder_is_ingested_once_whatever_fails(void **state) {
    (void)state;
    sweep_faults(ingest_folder);
}

static void messages_are_ingested_once_whatever_fails(void **state) {
    (void)state;
    sweep_faults(ingest_messages);
}

static void plain_messages_are_ingested_once_whatever_fails(void **state) {
    (void)state;
    sweep_faults(ingest_plain_messages);
}

static void put_random_message(uint64_t *seed, size_t first_value, buf *out) {
    static const char *const names[] = {"fare", "city", "new", "New one", "n\\u0065w2", "a_name_of_some_length"};
    static const char *const values[] = {"1",
                                         "-20",
                                         "null",
                                         "1.50",
                                         "1e3",
                                         "12345678901234567890",
                                         "\"2024-01-02\"",
                                         "\"2024-01-02T03:04:05Z\"",
                                         "true",
                                         "\"x\"",
                                         "\"7\"",
                                         "\"\\n\"",
                                         "[1, 2.5]",
                                         "{\"a\":1,\"b\":[]}",
                                         "{\"c\": \"x\"}"};
    out->size = 0;
    buf_put_text(out, "{\"id\":3");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = values[(first_value + 4 * i + test_random(seed) % 2) % COUNT_OF(values)];
        if (test_random(seed) % 4) buf_printf(out, ",%*s\"%s\":%s", (int)(test_random(seed) % 3), "", names[i], value);
    }
    buf_put_text(out, test_random(seed) % 8 ? "}" : "\n}");
}

/* Makes one pass. Prints its rows and what it measured of each column. */
static void print_pass(fixture *f, kafka_batch *batch, const col_field *known, arena *a, col_field *schema, buf *out) {
    col_source *source = NULL;
    quarantine_forget(&f->sink.bad);
    CHECK_OK(batch->load.open(&batch->load, known, &source, &test_error));
    CHECK_OK(col_field_copy(a, source->schema, schema, &test_error));
    for (const col_field *column = schema->children; column < schema->children + schema->num_children; column++)
        buf_printf(out, "%d %d %d;", column->values.any, column->values.whole_digits, column->values.scale);

    for (bool more = true; more;) {
        col_array rows = {0};
        CHECK_OK(source->next(source, &rows, &test_error));
        more = rows.length;
        for (size_t row = 0; row < rows.length; row++) format_plain(out, &rows, row);
        col_clear(&rows);
    }
    buf_printf(out, "%zu", f->sink.bad.rows.length);
    col_source_free(source);
}

/* Only a batch's first pass has the early survey, and only if the table still has the columns that it went by. */
static void the_early_survey_changes_no_type_and_no_row(void **state) {
    (void)state;
    fixture f;
    kafka_batch batch;
    fixture_open(&f);
    f.options.format = "json";
    CHECK_OK(open_sink(&f, "kafka:trips"));
    CHECK_OK(kafka_batch_init(&f.sink, &batch, &test_error));

    for (uint64_t round = 0, seed = 1; round < soak_count(150, 20000); round++) {
        arena a = {.mem = test_mem};
        buf text = {.mem = test_mem}, early = text, late = text;
        kafka_batch_reset(&batch);
        for (int64_t i = 0; i <= (int64_t)(round % 7); i++) {
            put_random_message(&seed, round, &text);
            CHECK_OK(
                kafka_batch_add(&batch, &(kafka_event){KAFKA_MESSAGE, 0, i, .value = buf_span(&text)}, &test_error));
        }
        assert_non_null(batch.survey.reader);

        col_field known, first, second;
        bool has_changed = round % 4 == 3;
        CHECK_OK(col_field_copy(&a, &f.sink.schema.user, &known, &test_error));
        known.children[col_field_find(&known, "fare")].inferred ^= has_changed;
        print_pass(&f, &batch, &known, &a, &first, &early);
        assert_int_equal(batch.survey.known.num_children == 0, has_changed);
        print_pass(&f, &batch, &known, &a, &second, &late);
        assert_true(col_field_equals(&first, &second));
        assert_string_equal(buf_text(&early), buf_text(&late));

        buf_clear(&text);
        buf_clear(&early);
        buf_clear(&late);
        arena_clear(&a);
    }
    kafka_batch_clear(&batch);
    sink_close(&f.sink);
    fixture_close(&f);
}

static span damaged(const char *text, uint64_t *seed, buf *into) {
    static const char letters[] = "{}[]\",:\\\n\r -0e.nu\xC3\xFF";
    if (!text) return (span){0};
    into->size = 0;
    buf_put_text(into, text);
    for (uint64_t edits = test_random(seed) % 3; edits; edits--)
        into->data[test_random(seed) % into->size] = (uint8_t)letters[test_random(seed) % sizeof letters];
    if (test_random(seed) % 8 == 0) into->size = test_random(seed) % into->size;
    return buf_span(into);
}

static void no_damaged_message_stops_an_ingest_that_quarantines(void **state) {
    (void)state;
    enum { MESSAGES = 1000 };
    buf key = {.mem = test_mem}, value = key;
    for (uint64_t round = 0, seed = 1; round < soak_count(10, 400); round++) {
        fixture f;
        kafka_batch batch;
        fixture_open(&f);
        f.options.format = round % 2 ? "json" : "debezium";
        CHECK_OK(open_sink(&f, "kafka:trips"));
        CHECK_OK(kafka_batch_init(&f.sink, &batch, &test_error));
        for (int64_t i = 0; i < MESSAGES; i++) {
            const char *const *message = messages[test_random(&seed) % COUNT_OF(messages)];
            const char *text = round % 2 && message[1]
                                   ? "{\"id\":3,\"ts\":2,\"city\":\"rome\",\"fare\":30,\"o\":{\"a\":[1]}}"
                                   : message[1];
            CHECK_OK(kafka_batch_add(&batch,
                                     &(kafka_event){KAFKA_MESSAGE, 0, i, damaged(message[0], &seed, &key),
                                                    .value = damaged(text, &seed, &value)},
                                     &test_error));
        }
        CHECK_OK(commit_batch(&f, &batch));
        assert_in_range(f.sink.totals.num_quarantined, MESSAGES / 10, MESSAGES - MESSAGES / 10);
        assert_int_equal(count_quarantined(&f), f.sink.totals.num_quarantined);
        kafka_batch_clear(&batch);
        sink_close(&f.sink);
        fixture_close(&f);
    }
    buf_clear(&key);
    buf_clear(&value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_folder_is_ingested_once_whatever_fails),    TEST(a_record_is_retried_once_whatever_fails),
        TEST(messages_are_ingested_once_whatever_fails),   TEST(plain_messages_are_ingested_once_whatever_fails),
        TEST(the_early_survey_changes_no_type_and_no_row), TEST(no_damaged_message_stops_an_ingest_that_quarantines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
