/* What a write asks of its input files, and `parka.read_files` cannot show. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "column/text/format.h"
#include "format/parquet/writer.h"
#include "input/files.h"
#include "soak.h"

static col_field element = {.name = "element", .kind = COL_DATE};
static col_field pair[] = {{.name = "key", .kind = COL_STRING}, {.name = "value", .kind = COL_INT32}};
static col_field entries = {.name = "entries", .kind = COL_STRUCT, .num_children = 2, .children = pair};
static col_field members[] = {{.name = "x", .kind = COL_FLOAT}, {.name = "y", .kind = COL_STRING}};
static col_field columns[] = {
    {.name = "Order_ID", .kind = COL_INT32},
    {.name = "zip", .kind = COL_STRING},
    {.name = "price", .kind = COL_DECIMAL, .precision = 9, .scale = 2},
    {.name = "at", .kind = COL_TIMESTAMP, .unit = COL_MILLIS, .utc = true},
    {.name = "ok", .kind = COL_BOOL},
    {.name = "raw", .kind = COL_BINARY},
    {.name = "days", .kind = COL_LIST, .num_children = 1, .children = &element},
    {.name = "counts", .kind = COL_MAP, .num_children = 1, .children = &entries},
    {.name = "point", .kind = COL_STRUCT, .num_children = 2, .children = members},
};
static const col_field table = {.kind = COL_STRUCT, .num_children = COUNT_OF(columns), .children = columns};

#define ALL_CSV                                                                                                        \
    "order id,ZIP,price,at,ok,raw,days,counts,point,new\n"                                                             \
    "007,123,\"1,234.5\",13/01/2024 1:02 PM,yes,00ff,\"[\"\"2024-01-02\"\"]\",\"{\"\"a "                               \
    "b\"\":1}\",\"{\"\"x\"\":1}\",1\r\n"                                                                               \
    "2.0,NA,NA,,,\"\",,,,\n"
#define ALL_JSON                                                                                                       \
    "{\"order_id\":\"1\",\"zip\":1.50,\"counts\":{\"\\u00e9\":1},\"point\":{\"z\":[1],\"X\":0.1},\"price\":\"\"}\n"    \
    "{\"days\":[null],\"_hoodie_is_deleted\":1}\n"

typedef struct {
    int fd;
    char path[32];
    thread_pool *pool;
    col_source *source;
} opened;

static parka_status open_bytes(mem_pool *mem, span bytes, const col_field *schema, bool only_named, opened *out) {
    *out = (opened){.fd = memfd_create("input", 0)};
    CHECK_OK(io_write_fd(out->fd, bytes, "the input", &test_error));
    snprintf(out->path, sizeof out->path, "/dev/fd/%d", out->fd);
    parka_input input = {.version = 1, .paths = (const char *[]){out->path}, .num_paths = 1};
    TRY(pool_new(mem, 3, &out->pool, &test_error));
    return files_open(mem, out->pool, &input, &(files_request){.table_schema = schema, .only_named = only_named},
                      &out->source, &test_error);
}

static void close_opened(opened *file) {
    col_source_free(file->source);
    pool_free(file->pool);
    close(file->fd);
}

/* Leaves the rows in `text` as JSON, with single quotes for the eye. */
static parka_status read_bytes(span bytes, const col_field *schema, bool only_named, buf *text) {
    opened file;
    parka_status rc = open_bytes(test_mem, bytes, schema, only_named, &file);
    for (bool more = !rc; more;) {
        col_array batch = {0};
        rc = file.source->next(file.source, &batch, &test_error);
        more = !rc && batch.length;
        for (size_t row = 0; more && text && row < batch.length; row++) format_json(text, &batch, row);
        for (size_t i = 0; more && i < batch.num_children; i++)
            assert_int_equal(batch.children[i].length, batch.length);
        col_clear(&batch);
    }
    for (size_t i = 0; text && i < text->size; i++)
        if (text->data[i] == '"') text->data[i] = '\'';
    close_opened(&file);
    return rc;
}

static void check_rows(const char *content, bool only_named, const char *expected) {
    buf text = {.mem = test_mem};
    CHECK_OK(read_bytes(span_of_text(content), &table, only_named, &text));
    assert_string_equal(buf_text(&text), expected);
    buf_clear(&text);
}

static void text_takes_the_tables_names_and_types(void **state) {
    (void)state;
    check_rows(ALL_CSV, false,
               "{'Order_ID':7,'zip':'123','price':1234.50,'at':'2024-01-13T13:02:00Z','ok':true,'raw':'00ff',"
               "'days':['2024-01-02'],'counts':{'a b':1},'point':{'x':1.0,'y':null},'new':1}"
               "{'Order_ID':2,'zip':'NA','price':null,'at':null,'ok':null,'raw':'','days':null,'counts':null,"
               "'point':null,'new':null}");
    check_rows(ALL_JSON, true,
               "{'Order_ID':1,'zip':'1.50','counts':{'é':1},'point':{'z':[1],'x':0.1,'y':null},'price':null,"
               "'days':null,'_hoodie_is_deleted':null}"
               "{'Order_ID':null,'zip':null,'counts':null,'point':null,'price':null,'days':[null],"
               "'_hoodie_is_deleted':true}");
}

static void only_json_may_leave_columns_out(void **state) {
    (void)state;
    check_rows("zip\n1\n", false, "{'zip':'1'}");
    check_rows("{\"ok\":false}", false,
               "{'ok':false,'Order_ID':null,'zip':null,'price':null,'at':null,'raw':null,'days':null,'counts':null,"
               "'point':null}");
}

static void values_that_the_table_cannot_hold_are_located(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"order_id\n1\n\n3000000000\n", "line 4: column 'Order_ID': '3000000000' is not a valid int32"},
        {"zip,price\n\"a\"\"\n\"\"b\",1.0005\n", "line 3: column 'price': '1.0005'"},
        {"zip;price\na;1,5\nb;2.5\n", "line 3: column 'price', which is read with a decimal comma: '2.5'"},
        {"zip,price\na,\"1,000\"\n", "line 2: column 'price': '1,000' can be read in two ways"},
        {"at\n13/01/2024\n01/13/2024\n", "line 3: column 'at', which is read day first"},
        {"point\n\"{\"\"z\"\":1}\"\n", "line 2: column 'point': the key 'z' is not one of its members"},
        {"days\n[] x\n", "line 2: column 'days': bad JSON"},
        {"{}\n{\"point\":{\"x\":\"far\"}}", "line 2: column 'point.x': 'far' is not a valid float"},
        {"{\"at\":1700000000}", "column 'at': the JSON value '1700000000' is not a valid timestamp"},
        {"{\"days\":{}}", "is not a valid list<date>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_FAILS(read_bytes(span_of_text(cases[i][0]), &table, false, NULL), PARKA_BAD_INPUT, cases[i][1]);
}

static void put_parquet(buf *out, int64_t rows) {
    static col_field n = {.name = "n", .kind = COL_INT64};
    static const col_field schema = {.kind = COL_STRUCT, .num_children = 1, .children = &n};
    io_buf_output output = io_output_to_buf(out);
    pq_write_options options = pq_write_defaults();
    pq_writer *writer;
    col_array batch;
    CHECK_OK(col_init(test_mem, &schema, &batch, &test_error));
    CHECK_OK(pq_writer_open(test_mem, &schema, &output.output, &writer, &test_error));
    for (int64_t row = 1; row <= rows; row++) {
        CHECK_OK(col_append_integer(batch.children, row, &test_error));
        batch.length++;
        if (row % (rows / 4)) continue;
        CHECK_OK(pq_writer_add_batch(writer, &options, NULL, &batch, &test_error));
        col_reset(&batch);
    }
    CHECK_OK(pq_writer_finish(writer, NULL, 0, &test_error));
    pq_writer_free(writer);
    col_clear(&batch);
}

/* Each row's first value is its own line or number. */
static void check_stream(buf *bytes, const char *unit, size_t rows) {
    enum { LIMIT_BYTES = 8 << 20 };
    mem_pool *mem = mem_pool_new(LIMIT_BYTES);
    opened file;
    double fraction = 0;
    CHECK_OK(open_bytes(mem, buf_span(bytes), NULL, false, &file));
    while (rows) {
        col_array batch = {0};
        char place[100], expected[100];
        CHECK_OK(file.source->next(file.source, &batch, &test_error));
        assert_in_range(batch.length, 1, rows);
        size_t row = batch.length / 2;
        file.source->locate(file.source, row, place, sizeof place);
        snprintf(expected, sizeof expected, "%s, %s %d", file.path, unit, (int)col_integer_at(batch.children, row));
        assert_string_equal(place, expected);
        assert_true(file.source->fraction(file.source) > fraction);
        fraction = file.source->fraction(file.source);
        rows -= batch.length;
        col_clear(&batch);
    }
    assert_true(fraction > 0.99 && fraction <= 1);
    assert_in_range(mem_peak_bytes(mem), 1, LIMIT_BYTES / 4);
    close_opened(&file);
    mem_pool_release(mem);
    buf_clear(bytes);
}

static void rows_stream_inside_the_limit_and_know_their_place(void **state) {
    (void)state;
    enum { ROWS = 200000 };
    buf bytes = {.mem = test_mem};
    buf_put_text(&bytes, "sep=,\r\nn,text,a,b,c,d\r\n");
    for (int row = 0; row < ROWS; row++) buf_printf(&bytes, "%d,\"one\r\n\"\"two\",,,,\r\n\r\n", 3 + 3 * row);
    check_stream(&bytes, "line", ROWS);
    for (int row = 0; row < ROWS; row++) buf_printf(&bytes, "{\"n\":%d,\"k%d\":1}\n\n", 1 + 2 * row, row % 50);
    check_stream(&bytes, "line", ROWS);
    put_parquet(&bytes, 2 * ROWS);
    check_stream(&bytes, "row", 2 * ROWS);
}

static void an_endless_record_is_refused_before_memory_runs_out(void **state) {
    (void)state;
    mem_pool *mem = mem_pool_new(1 << 20);
    buf bytes = {.mem = test_mem};
    opened file;
    buf_put_text(&bytes, "a,b\n1,2\n3,\"");
    buf_fill(&bytes, '\n', 20 << 20);
    CHECK_FAILS(open_bytes(mem, buf_span(&bytes), NULL, false, &file), PARKA_BAD_INPUT, "line 3: the record");
    close_opened(&file);
    mem_pool_release(mem);
    buf_clear(&bytes);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    buf parquet = {.mem = test_mem};
    put_parquet(&parquet, 8);
    span inputs[] = {span_of_text(ALL_CSV),
                     span_of_text(ALL_JSON),
                     {(const uint8_t *)"\xFF\xFEo\0k\0\n\0t\0", 10},
                     buf_span(&parquet)};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        bool fired = true;
        for (uint64_t nth = 1; fired; nth++) {
            mem_fail_nth(test_mem, nth);
            parka_status rc = read_bytes(inputs[i], inputs[i].at == parquet.data ? NULL : &table, false, NULL);
            fired = mem_fault_fired(test_mem);
            assert_int_equal(rc, fired ? PARKA_NO_MEMORY : PARKA_OK);
        }
        mem_fail_nth(test_mem, 0);
    }
    buf_clear(&parquet);
}

static void damaged_text_is_read_or_refused(void **state) {
    (void)state;
    static const char *const samples[] = {ALL_CSV, ALL_JSON, "sep=;\n a; \"b\" \n1.234,5; 2 Jan 2024\n",
                                          "[\n{\"a\": [{\"b\": \"\\ud83d\\ude00\"}, {}]},\n{\"a\": []}\n]\n"};
    static const char likely[] = "\"\",,;\t\r\n\n {}[]:\\0-.e\x1A\xEF";
    uint64_t seed = 1;
    size_t refused = 0, rounds = soak_count(6000 / SLOWDOWN, 200000);
    for (size_t round = 0; round < rounds; round++) {
        char text[512];
        size_t size = (size_t)snprintf(text, sizeof text, "%s", samples[round % COUNT_OF(samples)]);
        for (uint64_t edits = 1 + test_random(&seed) % 3; edits && size; edits--) {
            size_t at = test_random(&seed) % size, gone = 1 + test_random(&seed) % (size - at);
            if (test_random(&seed) % 3) text[at] = likely[test_random(&seed) % sizeof likely];
            else memmove(text + at, text + at + gone, (size -= gone) - at);
        }
        buf rows = {.mem = test_mem};
        parka_status rc = read_bytes((span){(uint8_t *)text, size}, round & 4 ? &table : NULL, false, &rows);
        if (rc) CHECK_FAILS(rc, PARKA_BAD_INPUT, "/dev/fd/");
        assert_true(text_is_utf8(buf_span(&rows)));
        refused += rc != PARKA_OK;
        buf_clear(&rows);
    }
    assert_in_range(refused, rounds / 20, rounds - rounds / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(text_takes_the_tables_names_and_types),
        TEST(only_json_may_leave_columns_out),
        TEST(values_that_the_table_cannot_hold_are_located),
        TEST(rows_stream_inside_the_limit_and_know_their_place),
        TEST(an_endless_record_is_refused_before_memory_runs_out),
        TEST(any_allocation_may_fail),
        TEST(damaged_text_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
