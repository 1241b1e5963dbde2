#include "format/avro/rows.h"
#include "sample.h"

static const char SCHEMA[] =
    "{'type':'record','name':'r','fields':["
    "{'name':'e','type':{'type':'enum','name':'suit','symbols':['CLUB','HEART']}},"
    "{'name':'n','type':['int','null']},{'name':'u','type':['long']},{'name':'z','type':'null'},"
    "{'name':'f','type':['null',{'type':'fixed','name':'two','size':2}]},"
    "{'name':'d','type':{'type':'bytes','logicalType':'decimal','precision':30,'scale':2}},"
    "{'name':'t','type':{'type':'int','logicalType':'time-millis'}},"
    "{'name':'m','type':['null',{'type':'map','values':{'type':'array','items':['null','two']}}]},"
    "{'name':'b','type':'boolean'}]}";

/* Two records, written by fastavro. */
static const char RECORDS[] =
    "%00%00%00*%02%00%ff%ff%ff%ff%0f%00%ff%ff%ff%ff%ff%ff%ff%ff%ff%01%02ab%04%ff%7f%f8%bb%c6%03%02%04%02k%04%02cd%00%00"
    "%00%00%00%01%00%00%00%1c%00%02%00%fe%ff%ff%ff%ff%ff%ff%ff%ff%01%00%14%02%9dB%b6NvqBD%e6%00%00%00";

#define ONE(type) "{'type':'record','name':'r','fields':[{'name':'a','type':" type "}]}"

static const avro_schema *parse(const char *json) {
    static arena kept;
    const avro_schema *schema = NULL;
    if (!kept.mem) kept.mem = mem_pool_new(1 << 20);
    CHECK_OK(avro_schema_parse(&kept, span_of_text(sample_json(json)), &schema, &test_error));
    return schema;
}

static parka_status decode(const char *schema, const char *type, span in, size_t count, const char *rows) {
    col_array batch = sample_column(type, "[]");
    parka_status rc = avro_rows_decode(parse(schema), &in, count, &batch, &test_error);
    if (!rc) CHECK_ROWS(&batch, rows);
    col_clear(&batch);
    return rc;
}

static parka_status decode_and_encode(span in, size_t count, buf *out) {
    static const avro_schema *schema;
    arena a = {.mem = test_mem};
    col_field field;
    col_array batch = {0};
    parka_status rc;
    if (!schema) schema = parse(SCHEMA);
    TRY_DONE(avro_schema_to_field(&a, schema, &field, &test_error));
    TRY_DONE(col_init(test_mem, &field, &batch, &test_error));
    TRY_DONE(avro_rows_decode(schema, &in, count, &batch, &test_error));
    check_layout(&batch);
    rc = avro_rows_encode(schema, &batch, out, &test_error);
done:
    col_clear(&batch);
    arena_clear(&a);
    return rc;
}

static parka_status there_and_back(span in) {
    buf out = {.mem = test_mem};
    parka_status rc = decode_and_encode(in, 2, &out);
    buf_clear(&out);
    return rc;
}

static void any_columns_are_read_in_any_order(void **state) {
    (void)state;
    span in = sample_bytes(RECORDS);
    CHECK_OK(decode(SCHEMA, "struct<m: map<string, list<fixed(2)>>, e: string, d: decimal(30,2), z: null>", in, 2,
                    "[{'m':{'k':['6364',null],'':[]},'e':'HEART','d':-1.29,'z':null},"
                    "{'m':null,'e':'CLUB','d':123456789012345678901.50,'z':null}]"));
    CHECK_OK(decode(SCHEMA, "struct<n: int32, u: int64, f: fixed(2), b: boolean>", in, 2,
                    "[{'n':-2147483648,'u':-9223372036854775808,'f':'6162','b':true},"
                    "{'n':null,'u':9223372036854775807,'f':null,'b':false}]"));
    CHECK_OK(decode(SCHEMA, "struct<t: time[ms]>", in, 1, "[{'t':'01:02:03.004'}]"));
    CHECK_OK(decode(SCHEMA, "struct<>", in, 2, "[{},{}]"));
    CHECK_FAILS(decode(SCHEMA, "struct<n: int64>", in, 2, ""), PARKA_SCHEMA_MISMATCH, "column 'n' is int64");
    CHECK_FAILS(decode(SCHEMA, "struct<q: int64>", in, 2, ""), PARKA_SCHEMA_MISMATCH, "column 'q' is not in");
}

static void many_runs_encode_to_the_bytes_they_came_from(void **state) {
    (void)state;
    buf in = {.mem = test_mem}, out = {.mem = test_mem};
    span two = sample_bytes(RECORDS);
    for (int i = 0; i < 333; i++) buf_put_span(&in, two);
    CHECK_OK(decode_and_encode(buf_span(&in), 666, &out));
    check_bytes(buf_span(&out), buf_span(&in));
    buf_clear(&in);
    buf_clear(&out);
}

static void arrays_may_come_in_blocks_with_sizes(void **state) {
    (void)state;
    CHECK_OK(decode(ONE("{'type':'array','items':'int'}"), "struct<a: list<int32>>",
                    sample_bytes("%00%00%00%07%03%04%02%04%02%06%00"), 1, "[{'a':[1,2,3]}]"));
}

static void impossible_values_are_errors(void **state) {
    (void)state;
    static const char *const CASES[][4] = {
        {ONE("'int'"), "struct<a: int32>", "%00%00%00%05%80%80%80%80%10", "column 'a': an Avro int"},
        {ONE("'int'"), "struct<a: int32>", "%00%00%00%02%02%02", "longer than its fields"},
        {ONE("'int'"), "struct<a: int32>", "%00%00%00%02%02", "record is cut short"},
        {ONE("'boolean'"), "struct<a: boolean>", "%00%00%00%01%02", "Avro boolean"},
        {ONE("['null','int']"), "struct<a: int32>", "%00%00%00%01%04", "Avro union"},
        {ONE("'string'"), "struct<a: string>", "%00%00%00%02%04abc", "Avro string"},
        {ONE("{'type':'array','items':'int'}"), "struct<a: list<int32>>", "%00%00%00%04%fe%ff%7f%00", "Avro array"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        CHECK_FAILS(decode(CASES[i][0], CASES[i][1], sample_bytes(CASES[i][2]), 1, ""), PARKA_CORRUPT, CASES[i][3]);
}

static void values_that_the_schema_lacks_are_not_written(void **state) {
    (void)state;
    static const char *const CASES[][4] = {
        {ONE("'int'"), "struct<a: int32>", "[{'a':null}]", "column 'a' has a null"},
        {ONE("{'type':'enum','name':'e','symbols':['X']}"), "struct<a: string>", "[{'a':'Y'}]", "not a symbol"},
        {ONE("{'type':'fixed','name':'f','size':1,'logicalType':'decimal','precision':3}"), "struct<a: decimal(3,0)>",
         "[{'a':128}]", "too large"},
    };
    buf out = {.mem = test_mem};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        col_array batch = sample_column(CASES[i][1], CASES[i][2]);
        CHECK_FAILS(avro_rows_encode(parse(CASES[i][0]), &batch, &out, &test_error), PARKA_BAD_INPUT, CASES[i][3]);
        CHECK_FAILS(avro_rows_encode(parse(SCHEMA), &batch, &out, &test_error), PARKA_SCHEMA_MISMATCH, "Avro schema");
        col_clear(&batch);
    }
    buf_clear(&out);
}

static void damage_and_lack_of_memory_are_errors(void **state) {
    (void)state;
    sweep_allocations(there_and_back, sample_bytes(RECORDS));
    sweep_damage(there_and_back, sample_bytes(RECORDS));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(any_columns_are_read_in_any_order),
        TEST(many_runs_encode_to_the_bytes_they_came_from),
        TEST(arrays_may_come_in_blocks_with_sizes),
        TEST(impossible_values_are_errors),
        TEST(values_that_the_schema_lacks_are_not_written),
        TEST(damage_and_lack_of_memory_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
