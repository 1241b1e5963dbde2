#include <inttypes.h>
#include <stdio.h>

#include "check.h"
#include "column/keys/keymap.h"
#include "column/keys/repeats.h"

static void add_keys(key_hashes *set, bool as_text, int64_t first, size_t count, int64_t step) {
    col_array keys;
    CHECK_OK(col_init(test_mem, as_text ? &keymap_strings : &keymap_integers, &keys, &test_error));
    for (int64_t key = first; keys.length < count; key += step) {
        char text[32];
        (void)snprintf(text, sizeof text, "key %" PRId64, key);
        CHECK_OK(as_text ? col_append_value(&keys, span_of_text(text), &test_error)
                         : col_append_integer(&keys, key, &test_error));
    }
    key_hashes_add(set, &keys);
    col_clear(&keys);
}

/* Of the keys from 0 up to `count`, and then `copies` of `last`. */
static bool may_repeat(bool as_text, size_t count, int64_t last, size_t copies) {
    key_hashes set;
    bool found;
    CHECK_OK(key_hashes_init(test_mem, count + copies, &set, &test_error));
    add_keys(&set, as_text, 0, count, 1);
    add_keys(&set, as_text, last, copies, 0);
    CHECK_OK(key_hashes_may_repeat(&set, NULL, &found, &test_error));
    key_hashes_clear(&set);
    return found;
}

static void one_repeat_is_found_and_distinct_keys_pass(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t count = 1; count < 200000; count += count / 2 + 1) {
        bool as_text = test_random(&seed) % 2;
        assert_false(may_repeat(as_text, count, -1, 1));
        assert_true(may_repeat(as_text, count, (int64_t)(test_random(&seed) % count), 1));
    }
}

static void a_key_that_overfills_its_part_is_a_repeat(void **state) {
    (void)state;
    assert_true(may_repeat(true, 50000, -1, 50000));
    assert_false(may_repeat(true, 0, 0, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(one_repeat_is_found_and_distinct_keys_pass),
                                       TEST(a_key_that_overfills_its_part_is_a_repeat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
