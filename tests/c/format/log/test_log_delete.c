#include <stdlib.h>

#include "format/log/delete.h"
#include "sample.h"

/* Version 3 as fastavro writes it with Hudi's schema: the key "b" in the partition "x". */
#define AVRO(value) "%03%02%02%02b%02%02x" value "%00"
#define PAIR "%18%02%04%06%0a%0e%02x%00"

/* Versions 1 and 2 as Hudi 1.2.0's SerializationUtils writes them. The keys are k0, k1 and so on. */
#define MODEL "org.apache.hudi.common.model."
#define KRYO(size, value)                                                                                              \
    "%02%01%00[L" MODEL "DeleteRecord%bb%01" size "%01%01" MODEL "DeleteRecor%e4%01%01%02" MODEL                       \
    "HoodieKe%f9%01%01par%f4%01k%b0" value
#define THEN(digit, value) "%01%01%01%01%02%01%05%01k%b" digit value
#define KRYO_DECIMALS                                                                                                  \
    KRYO("%04", "%01%03java.math.BigDecima%ec%01%03%fb%1e%04") THEN("1", "%01%03%07") THEN("2", "%01%03%01%02%01%03")
#define KRYO_KEYS                                                                                                      \
    "%01%01%00[L" MODEL "HoodieKey%bb%01%06%01%01" MODEL                                                               \
    "HoodieKe%f9%01%01par%f4%01%82a%01%01%01%01%81%04%01%01%01%04"                                                     \
    "%01agai%ee%01%01%01%00%01%85%c3%a9%e2%82%ac%ed%a0%bd%ed%b8%80%01%01%08"

static const col_field KEY = {.name = "key", .kind = COL_STRING};

/* The first byte of `input` is the version, and the rest the entries. */
static parka_status read_deletes(span input, const col_field *type, const char *wanted_keys, const char *wanted) {
    size_t size = input.size - 1;
    uint8_t *content = malloc(size + 8);
    if (!content) abort();
    memcpy(content, (uint8_t[]){0, 0, 0, input.at[0], 0, 0, (uint8_t)(size >> 8), (uint8_t)size}, 8);
    memcpy(content + 8, input.at + 1, size);
    col_array keys = {0}, ordering = {0};
    parka_status rc;
    TRY_DONE(col_init(test_mem, &KEY, &keys, &test_error));
    TRY_DONE(col_init(test_mem, type, &ordering, &test_error));
    TRY_DONE(log_deletes_read(&(log_block){LOG_DELETE, .content = {content, size + 8}}, &keys, &ordering, &test_error));
    assert_int_equal(keys.length, ordering.length);
    check_layout(&ordering);
    if (wanted_keys) CHECK_ROWS(&keys, wanted_keys);
    if (wanted) CHECK_ROWS(ordering.num_children == 1 ? ordering.children : &ordering, wanted);
done:
    col_clear(&keys);
    col_clear(&ordering);
    free(content);
    return rc;
}

static parka_status read_any(span input) {
    static const col_field *type;
    if (!type) type = sample_type("struct<a: decimal(9,2)>");
    return read_deletes(input, type, NULL, NULL);
}

static void ordering_values_are_fitted_to_the_table(void **state) {
    (void)state;
    static const char *const CASES[][3] = {
        {AVRO("%00"), "struct<a: int64>", "[null]"},
        {AVRO("%02%01"), "struct<a: boolean>", "[true]"},
        {AVRO("%04%00"), "struct<a: int32>", "[null]"},
        {AVRO("%04%0d"), "struct<a: int64>", "[-7]"},
        {AVRO("%04%0d"), "struct<a: date>", "['1969-12-25']"},
        {AVRO("%04%0d"), "struct<a: double>", "[-7.0]"},
        {AVRO("%04%0d"), "struct<a: string>", "[null]"},
        {AVRO("%06%00"), "struct<a: int64>", "[0]"},
        {AVRO("%06%02"), "struct<a: timestamp[ms]>", "['1970-01-01T00:00:00.001']"},
        {AVRO("%06%80%80%80%80%80@"), "struct<a: int32>", "[null]"},
        {AVRO("%08%00%00%c0%3f"), "struct<a: float>", "[1.5]"},
        {AVRO("%08%33%33%33%3f"), "struct<a: double>", "[0.7]"}, /* As a stored row's 0.7f is promoted. */
        {AVRO("%08%00%00%80%ce"), "struct<a: double>", "[-1073741820.0]"},
        {AVRO("%0a%00%00%00%00%00%00%02%c0"), "struct<a: double>", "[-2.25]"},
        {AVRO("%0c%04%00%ff"), "struct<a: binary>", "['00ff']"},
        {AVRO("%0e%08late"), "struct<a: string>", "['late']"},
        {AVRO("%10%98%b4%02"), "struct<a: date>", "['2024-01-02']"},
        {AVRO("%12%0e%d3%97P%f4N%c0%00"), "struct<a: decimal(9,2)>", "[-12.50]"},
        {AVRO("%14%c0%a1%c4%de%1b"), "struct<a: time[ms]>", "['01:02:03.004']"},
        {AVRO("%16%f0%81%81%82%83%89%85%06"), "struct<a: timestamp[ms, UTC]>", "['2023-11-14T22:13:20.123Z']"},
        {AVRO(PAIR), "struct<a: int64, b: string>", "[{'a':5,'b':'x'}]"},
        {AVRO(PAIR), "struct<a: int64>", "[null]"},
        {AVRO("%06%02"), "struct<a: int64, b: string>", "[null]"},
        {AVRO("%18%02%04%04%00%18%98%b4%02%00"), "struct<a: int32, b: date>", "[{'a':0,'b':'2024-01-02'}]"},
        {AVRO("%18%00"), "struct<a: int32, b: date>", "[null]"},
        {KRYO("%04", "%02%00") THEN("1", "%02%0d") THEN("2", "%00"), "struct<a: int32>", "[null,-7,null]"},
        {KRYO("%03", "%09%00") THEN("1", "%09%ff%ff%ff%ff%ff%ff%ff%ff%ff"), "struct<a: int64>",
         "[0,-9223372036854775808]"},
        {KRYO("%02", "%04?%c0%00%00"), "struct<a: float>", "[1.5]"},
        {KRYO("%02", "%0a%c0%02%00%00%00%00%00%00"), "struct<a: double>", "[-2.25]"},
        {KRYO("%02", "%05%01"), "struct<a: boolean>", "[true]"},
        {KRYO("%03", "%08%ff%fd") THEN("1", "%06%fc"), "struct<a: int32>", "[-3,-4]"},
        {KRYO("%04", "%03%01lat%e5") THEN("1", "%03%07") THEN("2", "%03%05"), "struct<a: string>",
         "['late','late','part']"},
        {KRYO("%02", ".%01%03ab"), "struct<a: string>", "['ab']"},
        {KRYO_DECIMALS, "struct<a: decimal(9,2)>", "[-12.50,-12.50,100.00]"},
        {KRYO("%02", "%01%03java.sql.Dat%e5%01%80%c0%f0%b7%e3/"), "struct<a: date>", "['2022-01-08']"},
        {KRYO("%02", "%01%03java.time.LocalDat%e5%01%e8%0f%01%02"), "struct<a: date>", "['2024-01-02']"},
        {KRYO("%02", "%01%03java.sql.Timestam%f0%01%fb%d0%95%ff%bc1"), "struct<a: timestamp[us]>",
         "['2023-11-14T22:13:20.123']"},
        {KRYO("%02", "%01%03java.time.Instan%f4%01%80%e2%cf%aa%06%80%94%ef:"), "struct<a: timestamp[us]>",
         "['2023-11-14T22:13:20.123456']"},
        {KRYO("%04", "%09%0a") "%01%01%01%01%02%04%09%0c%01%01%03", "struct<a: int64>", "[5,6,5]"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        CHECK_OK(read_deletes(sample_bytes(CASES[i][0]), sample_type(CASES[i][1]), NULL, CASES[i][2]));
        sweep_damage(read_any, sample_bytes(CASES[i][0]));
    }
}

static void kryo_keys_follow_back_references_and_surrogates(void **state) {
    (void)state;
    const col_field *type = sample_type("struct<a: int64>");
    CHECK_OK(read_deletes(sample_bytes(KRYO_KEYS), type,
                          "['a','part','again','\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80','again']",
                          "[null,null,null,null,null]"));
    CHECK_OK(read_deletes(sample_bytes(KRYO_DECIMALS), type, "['k0','k1','k2']", NULL));
    CHECK_OK(read_deletes(sample_bytes("%02%01%00[L" MODEL "DeleteRecord%bb%01%01"), type, "[]", "[]"));

    buf input = {.mem = test_mem}, wanted = {.mem = test_mem};
    buf_put_span(&input,
                 sample_bytes("%01%01%00[L" MODEL "HoodieKey%bb%01%02%01%01" MODEL "HoodieKe%f9%01%00%01%c7%01"));
    buf_printf(&input, "%070d", 7);
    buf_printf(&wanted, "['%070d']", 7);
    CHECK_OK(read_deletes(buf_span(&input), type, buf_text(&wanted), NULL));
    buf_clear(&input);
    buf_clear(&wanted);
}

static void what_cannot_be_read_is_an_error(void **state) {
    (void)state;
    CHECK_FAILS(read_any(sample_bytes("%04%00")), PARKA_UNSUPPORTED, "delete block version 4");
    CHECK_FAILS(read_any(sample_bytes(KRYO("%02", "%01%03java.util.UUI%c4%01%04%02"))), PARKA_UNSUPPORTED,
                "java.util.UUID");
    CHECK_FAILS(read_any(sample_bytes("%03%02%00%00%00%00")), PARKA_CORRUPT, "entries are damaged");
    CHECK_FAILS(read_any(sample_bytes(AVRO("%00") "%00")), PARKA_CORRUPT, "entries are damaged");
    sweep_damage(read_any, sample_bytes(KRYO_KEYS));
    sweep_allocations(read_any, sample_bytes(KRYO_DECIMALS));
    sweep_allocations(read_any, sample_bytes(AVRO(PAIR)));
}

static void values_are_written_only_as_spark_can_compare_them(void **state) {
    (void)state;
    static const struct {
        const char *type, *row, *bytes;
        bool kept;
    } CASES[] = {
        {"struct<a: int64>", "[{'a':0}]", AVRO("%06%00"), true},
        {"struct<a: int64>", "[null]", AVRO("%04%00"), true},
        {"struct<a: date>", "[{'a':'1969-12-25'}]", AVRO("%04%0d"), true},
        {"struct<a: timestamp[us]>", "[{'a':'1970-01-01T00:00:00.000001'}]", AVRO("%06%02"), true},
        {"struct<a: boolean>", "[{'a':true}]", AVRO("%02%01"), true},
        {"struct<a: float>", "[{'a':1.5}]", AVRO("%08%00%00%c0%3f"), true},
        {"struct<a: double>", "[{'a':-2.25}]", AVRO("%0a%00%00%00%00%00%00%02%c0"), true},
        {"struct<a: decimal(17,2)>", "[{'a':-12.5}]", AVRO("%12%0e%d3%97P%f4N%c0%00"), true},
        {"struct<a: int64, b: string>", "[{'a':5,'b':'x'}]", AVRO(PAIR), true},
        {"struct<a: int64, b: string>", "[{'a':5}]", AVRO("%04%00"), true},
        {"struct<a: decimal(18,2)>", "[{'a':1}]", AVRO("%04%00"), false},
        {"struct<a: int64, b: binary>", "[{'a':5,'b':'00'}]", AVRO("%04%00"), false},
        {"struct<>", "[{}]", AVRO("%04%00"), false},
    };
    col_array keys = sample_column("string", "['b']");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        col_array ordering = sample_column(CASES[i].type, CASES[i].row);
        buf file = {.mem = test_mem};
        log_block block;
        span wanted = sample_bytes(CASES[i].bytes + strlen("%03"));
        assert_int_equal(log_deletes_keep_ordering(ordering.field), CASES[i].kept);
        CHECK_OK(log_deletes_write("t1", span_of_text("{}"), "x", &keys, &ordering, &file, &test_error));
        CHECK_OK(log_block_next(buf_span(&file), &(uint64_t){0}, &block, &test_error));
        assert_true(block.type == LOG_DELETE && span_is(block.header[LOG_KEY_INSTANT], "t1"));
        assert_memory_equal(block.content.at, ((uint8_t[]){0, 0, 0, 3, 0, 0, 0, (uint8_t)wanted.size}), 8);
        check_bytes((span){block.content.at + 8, block.content.size - 8}, wanted);
        buf_clear(&file);
        col_clear(&ordering);
    }
    col_clear(&keys);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ordering_values_are_fitted_to_the_table),
        TEST(kryo_keys_follow_back_references_and_surrogates),
        TEST(what_cannot_be_read_is_an_error),
        TEST(values_are_written_only_as_spark_can_compare_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
