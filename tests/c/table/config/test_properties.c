#include "sample.h"
#include "table/config/config.h"

static void properties_are_read_as_java_reads_them(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    properties props = {.a = &a};
    const char *text = "#comment \\\n! another\r\n  a = x\\:y\\=z\nb:\\u00e9\\uD83D\\uDE00\xE9\nc d  e \nlong\\ "
                       "key=one \\\r\n   two\\tthree\nempty=\na2";
    CHECK_OK(props_parse(&props, span_of_text(text), &test_error));
    assert_int_equal(props.count, 6);
    assert_string_equal(props_get(&props, "a"), "x:y=z");
    assert_string_equal(props_get(&props, "b"), "é😀é");
    assert_string_equal(props_get(&props, "c"), "d  e ");
    assert_string_equal(props_get(&props, "long key"), "one two\tthree");
    assert_null(props_get(&props, "empty"));
    arena_clear(&a);
}

static void properties_are_written_in_ascii(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    properties props = {.a = &a};
    buf text = {.mem = test_mem};
    props_set(&props, "a key", " {\"x\":é😀}\n#");
    props_print(&props, &text);
    assert_string_equal(buf_text(&text), "#parka.crc32 b0899913 (delete this line if you edit the file)\n"
                                         "a\\ key=\\ {\"x\"\\:\\u00E9\\uD83D\\uDE00}\\u000A\\#\n");
    props_set(&props, PROP_NAME, "t");
    assert_int_equal(config_checksum(&props), 498511606); /* As Spark has it. */
    buf_clear(&text);
    arena_clear(&a);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(properties_are_read_as_java_reads_them),
                                       TEST(properties_are_written_in_ascii)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
