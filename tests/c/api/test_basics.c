#include "check.h"

static void sizes_count_in_powers_of_1024(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"0", 0}, {"12B", 12}, {"2k", 2048}, {"512MB", 512 << 20}, {"1.5 GiB", 3 << 29}, {"0.1kb", 102}};
    static const char *const wrong[] = {"", "MB", "-1", "1e3", "1.2.3", "5 apples", "1MBs"};
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CHECK_OK(parka_parse_size(sizes[i].text, &bytes, &test_error));
        assert_int_equal(bytes, sizes[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        CHECK_FAILS(parka_parse_size(wrong[i], &bytes, &test_error), PARKA_BAD_INPUT, "is not a size");
    CHECK_FAILS(parka_parse_size("9000PB", &bytes, &test_error), PARKA_BAD_INPUT, "too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(sizes_count_in_powers_of_1024)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
