/* Packed keys and their hash table tell apart all keys that differ, whatever their hashes. */
#include "check.h"
#include "column/keys/chains.h"
#include "column/keys/keymap.h"
#include "column/keys/packed.h"
#include "index/key_zones.h"

#define UUID "0123abcd-4567-89ef-f0e1-d2c3b4a59687"

static col_array one_text(span text) {
    col_array keys;
    CHECK_OK(col_init(test_mem, &keymap_strings, &keys, &test_error));
    CHECK_OK(col_append_value(&keys, text, &test_error));
    return keys;
}

static void a_packed_uuid_equals_no_text_that_differs_in_one_byte(void **state) {
    (void)state;
    col_array stored = one_text(span_of_text(UUID));
    packed_run run;
    uint32_t hash, other_hash;
    CHECK_OK(packed_make(&stored, &run, &hash, &test_error));
    assert_int_equal(run.form, PACKED_UUIDS);

    for (size_t at = 0; at < strlen(UUID); at++) {
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
            uint8_t text[] = UUID;
            bool is_same = text[at] == byte;
            text[at] = (uint8_t)byte;
            col_array other = one_text((span){text, strlen(UUID)});
            assert_int_equal(packed_equals(&run, 0, &other, 0), is_same);
            packed_hash_keys(&other, &other_hash);
            if (is_same) assert_int_equal(other_hash, hash);
            col_clear(&other);
        }
    }
    packed_clear(&run);
    col_clear(&stored);
}

static void integers_of_every_spread_come_back(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (unsigned bits = 0; bits <= 64; bits++) {
        col_array values, back;
        packed_run run;
        uint64_t least = bits == 64 ? 0 : (uint64_t)INT64_MIN + test_random(&seed) % 3;
        CHECK_OK(col_init(test_mem, &keymap_integers, &values, &test_error));
        CHECK_OK(col_init(test_mem, &keymap_integers, &back, &test_error));
        for (int i = 0; i < 50; i++) {
            uint64_t distance = bits ? test_random(&seed) >> (64 - bits) : 0;
            CHECK_OK(col_append_integer(&values, (int64_t)(least + distance), &test_error));
        }

        CHECK_OK(packed_make(&values, &run, NULL, &test_error));
        assert_int_equal(run.width, (bits + 7) / 8);
        for (size_t row = 0; row < values.length; row++) CHECK_OK(packed_append(&run, row, &back, &test_error));
        assert_memory_equal(back.values.data, values.values.data, values.values.size);
        packed_clear(&run);
        col_clear(&values);
        col_clear(&back);
    }
}

static void chains_give_every_row_of_a_hash_that_repeats(void **state) {
    (void)state;
    enum { DISTINCT = 300 };
    uint32_t wanted[DISTINCT];
    for (uint32_t i = 0; i < DISTINCT; i++) wanted[i] = i * 0x9E3779B1U;

    for (size_t rows = 0; rows < 5000; rows = 2 * rows + 1) {
        key_candidates found = {.mem = test_mem};
        key_chains chains;
        uint32_t *hashes = mem_alloc(test_mem, rows * sizeof *hashes);
        size_t right = 0;
        for (size_t row = 0; row < rows; row++) hashes[row] = wanted[row % DISTINCT];
        CHECK_OK(chains_make(test_mem, hashes, rows, &chains, &test_error));
        CHECK_OK(chains_find(&chains, wanted, DISTINCT, &found, &test_error));
        for (size_t i = 0; i < found.count; i++) right += found.at[i].row % DISTINCT == found.at[i].number;
        assert_int_equal(right, rows);
        VEC_CLEAR(&found);
        chains_clear(&chains);
    }
}

static void a_key_that_repeats_too_often_gives_no_file_of_zones(void **state) {
    (void)state;
    static const uint32_t hashes[256];
    for (size_t rows = 255; rows <= 256; rows++) {
        buf file = {.mem = test_mem};
        CHECK_OK(key_zones_format(1, hashes, rows, &file, &test_error));
        assert_int_equal(file.size > 0, rows == 255);
        buf_clear(&file);
    }
}

/* Files that earlier processes stored were made with these. */
static void hashes_stay_as_they_are(void **state) {
    (void)state;
    col_array keys = one_text(span_of_text(UUID)), integers;
    uint32_t hashes[3];
    CHECK_OK(col_append_value(&keys, span_of_text("oslo"), &test_error));
    CHECK_OK(col_init(test_mem, &keymap_integers, &integers, &test_error));
    CHECK_OK(col_append_integer(&integers, -7, &test_error));
    packed_hash_keys(&keys, hashes);
    packed_hash_keys(&integers, hashes + 2);
    assert_int_equal(hashes[0], 0x365D9D35);
    assert_int_equal(hashes[1], 0x0130AC04);
    assert_int_equal(hashes[2], 0xE4A49192);
    col_clear(&keys);
    col_clear(&integers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_packed_uuid_equals_no_text_that_differs_in_one_byte), TEST(integers_of_every_spread_come_back),
        TEST(chains_give_every_row_of_a_hash_that_repeats), TEST(a_key_that_repeats_too_often_gives_no_file_of_zones),
        TEST(hashes_stay_as_they_are)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
