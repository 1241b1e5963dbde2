/* What goes into reports and messages: JSON of names that are not UTF-8, and the nearest name. */
#include "check.h"
#include "util/encoding/json.h"
#include "util/message/nearest.h"

static void stray_bytes_become_question_marks(void **state) {
    (void)state;
    buf text = {.mem = test_mem};
    json_t *json = json_with_member(json_object(), "caf\xE9", json_of_text("\xC3\xA9 \xFF\xFE \"cut\xE2\x82"));
    json = json_with_member(json, "a", json_of_texts((text_list){2, (const char *[]){"x", NULL}}));
    json = json_with_member(json, "n", json_of_count(-1));
    CHECK_OK(json_print_new(json, &text, &test_error));
    assert_string_equal(buf_text(&text), "{\"caf?\":\"\xC3\xA9 ?? \\\"cut?"
                                         "?\",\"a\":[\"x\",null],\"n\":null}");
    buf_clear(&text);
}

static void a_value_that_was_not_allocated_fails_the_whole_report(void **state) {
    (void)state;
    buf text = {.mem = test_mem};
    json_t *list = json_with_item(json_with_item(json_array(), NULL), json_integer(1));
    json_t *json = json_with_member(json_with_member(json_object(), "list", list), "after", json_integer(2));
    assert_int_equal(json_print_new(json, &text, &test_error), PARKA_NO_MEMORY);
}

static void the_nearest_name_takes_the_fewest_edits(void **state) {
    (void)state;
    assert_int_equal(text_distance("kitten", "sitting"), 3);
    assert_int_equal(text_distance("Fare", "frae"), 1);
    assert_int_equal(text_distance("", "id"), 2);

    text_nearest best = {.typed = "ctiy"};
    const char *names[] = {"fare", NULL, "city", "ctir"};
    for (size_t i = 0; i < COUNT_OF(names); i++) text_nearest_offer(&best, names[i]);
    assert_string_equal(best.name, "city");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(stray_bytes_become_question_marks),
                                       TEST(a_value_that_was_not_allocated_fails_the_whole_report),
                                       TEST(the_nearest_name_takes_the_fewest_edits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
