/* The key map and sortable values, against plain loops. */
#include "column/keys/keybits.h"
#include "column/keys/sortable.h"
#include "column/text/format.h"
#include "sample.h"

#define UNIVERSE 5000

static col_array random_keys(const col_field *type, uint64_t *seed, size_t count, size_t *drawn) {
    col_array keys;
    CHECK_OK(col_init(test_mem, type, &keys, &test_error));
    for (size_t row = 0; row < count; row++) {
        char text[24];
        drawn[row] = test_random(seed) % UNIVERSE;
        int64_t value = ((int64_t)drawn[row] - UNIVERSE / 2) * (INT64_C(1) << 40);
        span formatted = {(const uint8_t *)text, value ? format_integer(text, value) : 0};
        CHECK_OK(type == &keymap_integers ? col_append_integer(&keys, value, &test_error)
                                          : col_append_value(&keys, formatted, &test_error));
    }
    return keys;
}

static void check_map(const col_field *type, uint64_t seed) {
    static uint32_t model[UNIVERSE], numbers[UNIVERSE], rows[UNIVERSE];
    static size_t drawn[UNIVERSE];
    keymap map = {.mem = test_mem};
    uint32_t known = 0;
    memset(model, 0xFF, sizeof model);
    for (size_t count = 0; count < UNIVERSE; count = 3 * count + 1) {
        col_array keys = random_keys(type, &seed, count, drawn);
        size_t found = keymap_find(&map, &keys, rows, numbers), hits = 0;
        for (size_t row = 0; row < count; row++) {
            assert_int_equal(keymap_find_one(&map, &keys, row), model[drawn[row]]);
            if (model[drawn[row]] == KEY_ABSENT) continue;
            assert_int_equal(rows[hits], row);
            assert_int_equal(numbers[hits++], model[drawn[row]]);
        }
        assert_int_equal(found, hits);
        CHECK_OK(keymap_add(&map, &keys, numbers, &test_error));
        for (size_t row = 0; row < count; row++) {
            if (model[drawn[row]] == KEY_ABSENT) model[drawn[row]] = known++;
            assert_int_equal(numbers[row], model[drawn[row]]);
        }
        assert_int_equal(keymap_count(&map), known);
        col_clear(&keys);
    }
    keymap_clear(&map);
}

static void keys_are_numbered_by_first_arrival(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 4; seed++) check_map(seed % 2 ? &keymap_integers : &keymap_strings, seed);
}

/* Keys that lie close, that lap the ring, and that are alike in their low bits. */
static void the_ring_of_bits_finds_what_the_map_does(void **state) {
    (void)state;
    static uint32_t rows[2][UNIVERSE], numbers[2][UNIVERSE];
    const int64_t strides[] = {1, 7919, INT64_C(1) << 16, INT64_C(1) << 40, INT64_MAX / UNIVERSE};
    for (const int64_t *stride = strides; stride < strides + COUNT_OF(strides); stride++) {
        col_array stored, wanted;
        keymap map = {.mem = test_mem};
        keybits bits = {0};
        CHECK_OK(col_init(test_mem, &keymap_integers, &stored, &test_error));
        CHECK_OK(col_init(test_mem, &keymap_integers, &wanted, &test_error));
        for (int64_t i = -UNIVERSE / 2; i < UNIVERSE / 2; i++) {
            CHECK_OK(col_append_integer(&stored, i * *stride, &test_error));
            if (i % 100 == 0) CHECK_OK(col_append_integer(&wanted, i * *stride, &test_error));
        }
        CHECK_OK(keymap_add(&map, &wanted, NULL, &test_error));
        CHECK_OK(keybits_make(&map, UNIVERSE, &bits, &test_error));
        assert_non_null(bits.words);

        /* More searches for the same keys use the ring that is there. A ring that was made anew would lack this bit. */
        size_t spare = 0;
        while (bits.words[spare] >> 63) spare++;
        bits.words[spare] |= UINT64_C(1) << 63;
        CHECK_OK(keybits_make(&map, 100 * (uint64_t)UNIVERSE, &bits, &test_error));
        assert_true(bits.words[spare] >> 63);

        assert_int_equal(keybits_find(&bits, &map, &stored, rows[0], numbers[0]), wanted.length);
        assert_int_equal(keymap_find(&map, &stored, rows[1], numbers[1]), wanted.length);
        assert_memory_equal(rows[0], rows[1], wanted.length * sizeof **rows);
        assert_memory_equal(numbers[0], numbers[1], wanted.length * sizeof **numbers);
        keybits_clear(&bits);
        keymap_clear(&map);
        col_clear(&stored);
        col_clear(&wanted);
    }
}

static void check_rising(const char *type, const char *rows) {
    col_array batch = sample_column(type, rows), values;
    const col_array *columns[4];
    const col_field *fields[4] = {0};
    for (size_t i = 0; i < batch.num_children; i++) fields[i] = (columns[i] = &batch.children[i])->field;
    CHECK_OK(col_init(test_mem, col_sortable_field(fields, batch.num_children), &values, &test_error));
    CHECK_OK(col_append_sortable(&values, columns, batch.num_children, &test_error));
    for (size_t i = 0; i < values.length; i++) {
        for (size_t j = 0; j < values.length; j++) assert_int_equal(col_sortable_less(&values, i, &values, j), i < j);
    }
    col_clear(&values);
    col_clear(&batch);
}

static void sortable_values_keep_the_order_of_their_parts(void **state) {
    (void)state;
    check_rising("struct<a: double>",
                 "[{'a':'-Infinity'},{'a':-2.5},{'a':'-0.0'},{'a':0.0},{'a':1e-300},{'a':'Infinity'},{'a':'NaN'}]");
    check_rising("struct<a: decimal(38,0)>",
                 "[{'a':'-99999999999999999999999'},{'a':'-1'},{'a':'0'},{'a':'18446744073709551616'}]");
    check_rising("struct<a: int32, b: boolean>",
                 "[{'a':-7,'b':true},{'a':0,'b':false},{'a':0,'b':true},{'a':256,'b':false}]");
    check_rising(
        "struct<a: binary, b: int64>",
        "[{'a':'','b':9},{'a':'00','b':-1},{'a':'0000','b':-9},{'a':'01','b':0},{'a':'01','b':1},{'a':'0100','b':0}]");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(keys_are_numbered_by_first_arrival),
                                       TEST(the_ring_of_bits_finds_what_the_map_does),
                                       TEST(sortable_values_keep_the_order_of_their_parts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
