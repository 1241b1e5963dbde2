/* Old layouts, doubtful statistics and particular faults, in files laid out byte by byte. */
#include "column/text/format.h"
#include "format/parquet/crafted_parquet.h"

#define ONE "\1\0\0\0"
#define TWO "\2\0\0\0"
#define THREE "\3\0\0\0"
#define MINUS_ONE "\xFF\xFF\xFF\xFF"
/* Levels of one bit, as a version 1 page stores them: a size, then one packed run of eight. */
#define LEVELS(bits) TWO "\3" bits

/* Gives the marked rows as JSON, or the error. */
static void assert_reads(const crafted_file *file, const char *keep, parka_status status, const char *expected) {
    stored_parquet stored = {0};
    col_array rows = {0};
    buf text = {.mem = test_mem};
    parka_status rc = crafted_open(file, &stored);
    if (!rc) rc = stored_read(&stored, 0, 0, (const uint8_t *)keep, &rows);
    CHECK_FAILS(rc, status, status ? expected : "");
    for (size_t row = 0; !rc && row < rows.length; row++) {
        if (row) buf_put_byte(&text, ' ');
        format_json(&text, &rows, row);
    }
    if (!rc) assert_string_equal(buf_text(&text), expected);
    buf_clear(&text);
    col_clear(&rows);
    stored_clear(&stored);
}

static void lists_follow_the_rules_for_old_layouts(void **state) {
    (void)state;
    const crafted_node list = {"a", PQ_REQUIRED, AS_LIST};
    const crafted_node x = {"x", PQ_REQUIRED, 0};
    const crafted_node repeated_x = {"x", PQ_REPEATED, 0};
    const struct {
        crafted_node path[5];
        const char *type;
    } cases[] = {
        {{repeated_x}, "list<int32>"},
        {{{"a", PQ_REPEATED, 0}, x}, "list<struct<x: int32>>"},
        {{list, repeated_x}, "list<int32>"},
        {{list, {"bag", PQ_REPEATED, 0}, x}, "list<int32>"},
        {{list, {"array", PQ_REPEATED, 0}, x}, "list<struct<x: int32>>"},
        {{list, {"a_tuple", PQ_REPEATED, 0}, x}, "list<struct<x: int32>>"},
        {{list, {"b_tuple", PQ_REPEATED, 0}, x}, "list<int32>"},
        {{list, {"array", PQ_REPEATED, AS_LIST}, repeated_x}, "list<list<int32>>"},
        {{list, {"bag", PQ_REPEATED, 0}, repeated_x}, "list<struct<x: list<int32>>>"},
        {{list, {"array", PQ_REPEATED, AS_MAP}, {"key_value", PQ_REPEATED, 0}, x}, "list<list<int32>>"},
    };
    stored_parquet stored = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char type[COL_TYPE_TEXT_SIZE];
        crafted_file file = {.type = PQ_INT32};
        memcpy(file.path, cases[i].path, sizeof file.path);
        CHECK_OK(crafted_open(&file, &stored));
        assert_string_equal(col_type_text(pq_file_schema(stored.file)->children, type), cases[i].type);
    }
    CHECK_FAILS(crafted_open(&(crafted_file){.path = {list, x}}, &stored), PARKA_CORRUPT, "malformed at 'a.x'");
    stored_clear(&stored);
}

static void bit_packed_levels_start_at_the_high_bit(void **state) {
    (void)state;
    crafted_file file = {.path = {{"s", PQ_OPTIONAL, 0}, {"x", PQ_OPTIONAL, 0}},
                         .type = PQ_INT32,
                         .pages = {{5, BYTES("\x92\x40" ONE TWO), PQ_PLAIN, 0}}, /* 10 01 00 10, 01 */
                         .rows = 5,
                         .bit_packed_levels = true};
    assert_reads(&file, NULL, PARKA_OK, "{\"x\":1} {\"x\":null} null {\"x\":2} {\"x\":null}");
    file.pages[0].body = BYTES("\xD2\x40" ONE TWO);
    assert_reads(&file, NULL, PARKA_CORRUPT, "levels");
}

static void a_row_may_span_pages(void **state) {
    (void)state;
    crafted_file file = {.path = {{"x", PQ_REPEATED, 0}},
                         .type = PQ_INT32,
                         .pages = {{2, BYTES(LEVELS("\0") LEVELS("\2") ONE), PQ_PLAIN, 0},
                                   {1, BYTES(LEVELS("\1") LEVELS("\1") TWO), PQ_PLAIN, 0},
                                   {2, BYTES(LEVELS("\1") LEVELS("\3") THREE ONE), PQ_PLAIN, 0}},
                         .rows = 3};
    assert_reads(&file, NULL, PARKA_OK, "[] [1,2,3] [1]");
    assert_reads(&file, "\0\1\0", PARKA_OK, "[1,2,3]");
    assert_reads(&file, "\0\0\1", PARKA_OK, "[1]");
    file.rows = 2;
    assert_reads(&file, NULL, PARKA_CORRUPT, "more rows");
    file.rows = 4;
    assert_reads(&file, NULL, PARKA_CORRUPT, "pages end");
    file.rows = 3;
    file.pages[0].body = BYTES(LEVELS("\0") LEVELS("\1") ONE); /* The list that goes on is empty. */
    assert_reads(&file, NULL, PARKA_CORRUPT, "levels");
}

static void pages_without_a_wanted_row_are_not_opened(void **state) {
    (void)state;
    crafted_file flat = {
        .path = {{"x", PQ_REQUIRED, 0}},
        .type = PQ_INT32,
        .pages = {{1, BYTES(ONE), PQ_PLAIN, 0}, {1, BYTES("?"), PQ_RLE, 1}, {1, BYTES(TWO), PQ_PLAIN, 2}},
        .rows = 3};
    assert_reads(&flat, "\1\0\1", PARKA_OK, "1 2");
    assert_reads(&flat, NULL, PARKA_CORRUPT, "column 'x', page at byte");
    crafted_file nested = {
        .path = {{"x", PQ_REPEATED, 0}},
        .type = PQ_INT32,
        .pages = {{2, BYTES("?"), PQ_PLAIN, 0}, {2, BYTES(LEVELS("\2") LEVELS("\3") ONE TWO), PQ_PLAIN, 1}},
        .rows = 2,
        .offset_index = true};
    assert_reads(&nested, "\0\1", PARKA_OK, "[1,2]");
    assert_reads(&nested, NULL, PARKA_CORRUPT, "levels");
}

static void an_offset_index_must_agree_with_the_page_it_leads_to(void **state) {
    (void)state;
    enum { FAR = 5000 };
    static const char keep[FAR + 2] = {[FAR + 1] = 1};
    crafted_file file = {.path = {{"x", PQ_REQUIRED, 0}},
                         .type = PQ_INT32,
                         .pages = {{FAR, BYTES("?"), PQ_PLAIN, 0}, {2, BYTES(ONE TWO), PQ_PLAIN, FAR}},
                         .rows = FAR + 2,
                         .offset_index = true};
    assert_reads(&file, keep, PARKA_OK, "2");
    file.pages[1].first_row++;
    assert_reads(&file, keep, PARKA_CORRUPT, "offset index");
}

static void deltas_of_int32_may_be_33_bits_wide(void **state) {
    (void)state;
    /* From INT32_MAX, with a least delta of 1 - 2^32: add 0, then 2^33 - 2. */
    const char body[] = "\x80\1\4\3\xFE\xFF\xFF\xFF\x0F"
                        "\xFD\xFF\xFF\xFF\x1F\x21\0\0\0"
                        "\0\0\0\0\xFC\xFF\xFF\xFF\3";
    crafted_file file = {.path = {{"x", PQ_REQUIRED, 0}},
                         .type = PQ_INT32,
                         .pages = {{3, BYTES(body), PQ_DELTA_BINARY_PACKED, 0}},
                         .rows = 3};
    assert_reads(&file, NULL, PARKA_OK, "2147483647 -2147483648 2147483647");
}

static void what_is_unsupported_is_named(void **state) {
    (void)state;
    crafted_file file = {.path = {{"x", PQ_REQUIRED, 0}}, .codec = PQ_LZO};
    assert_reads(&file, NULL, PARKA_UNSUPPORTED, "column 'x': LZO");
    file.path[0].converted = AS_INTERVAL;
    assert_reads(&file, NULL, PARKA_CORRUPT, "impossible type");
    file.encrypted = true;
    assert_reads(&file, NULL, PARKA_UNSUPPORTED, "encryption");

    stored_parquet stored = {.bytes.mem = test_mem};
    buf_put_text(&stored.bytes, "PARE, a footer, PARE");
    CHECK_FAILS(stored_open(&stored), PARKA_UNSUPPORTED, "encryption");
    for (stored.bytes.size--; stored.bytes.size > 4; stored.bytes.size--) {
        CHECK_FAILS(stored_open(&stored), PARKA_CORRUPT, "not a Parquet file");
    }
    stored_clear(&stored);
}

static bool has_bounds(crafted_file file, pq_type type, unsigned converted, span min, span max) {
    stored_parquet stored = {0};
    pq_zones zones;
    file.path[0] = (crafted_node){"x", PQ_OPTIONAL, converted};
    file.type = type;
    file.rows = 2;
    file.min = min;
    file.max = max;
    CHECK_OK(crafted_open(&file, &stored));
    CHECK_OK(pq_column_zones(stored.file, 0, 0, true, &zones, &test_error));
    assert_int_equal(zones.null_counts.at[0], -1);
    assert_int_equal(zones.min.null_count, zones.max.null_count);
    bool known = !zones.min.null_count;
    pq_zones_clear(&zones);
    stored_clear(&stored);
    return known;
}

static void doubtful_statistics_are_unknown(void **state) {
    (void)state;
    const crafted_file modern = {.type_ordered = true};
    const crafted_file writers[] = {modern, {.type_ordered = false}, {.type_ordered = true, .old_statistics = true}};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        assert_true(has_bounds(writers[i], PQ_INT32, 0, BYTES(MINUS_ONE), BYTES(ONE)));
        assert_int_equal(has_bounds(writers[i], PQ_INT32, AS_UINT32, BYTES(ONE), BYTES(TWO)), i == 0);
        assert_int_equal(has_bounds(writers[i], PQ_BYTE_ARRAY, AS_UTF8, BYTES(""), BYTES("b")), i == 0);
        assert_int_equal(has_bounds(writers[i], PQ_BYTE_ARRAY, AS_DECIMAL, BYTES("\xFF"), BYTES("\1\0")), i == 0);
    }
    const crafted_file old_cpp = {.type_ordered = true, .created_by = "parquet-cpp version 1.5.1-SNAPSHOT"};
    assert_false(has_bounds(old_cpp, PQ_BYTE_ARRAY, AS_DECIMAL, BYTES("\1"), BYTES("\2")));
    assert_false(has_bounds(modern, PQ_INT32, 0, BYTES(TWO), BYTES(ONE)));
    assert_false(has_bounds(modern, PQ_INT32, 0, BYTES("\1"), BYTES(TWO)));
    assert_false(has_bounds(modern, PQ_INT96, 0, BYTES(ONE ONE ONE), BYTES(TWO TWO TWO)));
    assert_true(has_bounds(modern, PQ_FLOAT, 0, BYTES(ONE), BYTES(TWO)));
    assert_false(has_bounds(modern, PQ_FLOAT, 0, BYTES(ONE), BYTES("\0\0\xC0\x7F")));
}

static void a_large_footer_value_is_read_only_when_asked_for(void **state) {
    (void)state;
    stored_parquet stored = {0};
    buf value = {.mem = test_mem};
    for (size_t size = 1; size < 3000000; size += size / 3 + 1) {
        buf got = {.mem = test_mem};
        bool found;
        while (value.size < size) buf_put_le32(&value, (uint32_t)value.size);
        crafted_file file = {.path = {{"x", PQ_REQUIRED, 0}}, .large_value = buf_span(&value), .type_ordered = true};
        CHECK_OK(crafted_open(&file, &stored));
        assert_true(stored.bytes_read <= 64 << 10);
        CHECK_OK(pq_file_metadata(stored.file, "larg", &got, &found, &test_error));
        assert_false(found);
        CHECK_OK(pq_file_metadata(stored.file, "large", &got, &found, &test_error));
        assert_true(found && got.size == value.size);
        assert_memory_equal(got.data, value.data, value.size);
        buf_clear(&got);
    }
    buf_clear(&value);
    stored_clear(&stored);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(lists_follow_the_rules_for_old_layouts),
        TEST(bit_packed_levels_start_at_the_high_bit),
        TEST(a_row_may_span_pages),
        TEST(pages_without_a_wanted_row_are_not_opened),
        TEST(an_offset_index_must_agree_with_the_page_it_leads_to),
        TEST(deltas_of_int32_may_be_33_bits_wide),
        TEST(what_is_unsupported_is_named),
        TEST(doubtful_statistics_are_unknown),
        TEST(a_large_footer_value_is_read_only_when_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
