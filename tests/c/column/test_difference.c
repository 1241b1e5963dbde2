/* The difference between two sets of rows. */
#include "column/difference.h"

#include "column/arrow/arrow.h"
#include "table/trips.h"

#define MANY_ROWS 40000 /* They need several shards within SMALL_MEMORY. */
#define SMALL_MEMORY (1 << 20)
#define BATCH_BYTES (64 << 10)

typedef struct {
    uint64_t removed, added;
} sides;

static col_source *open_rows(mem_pool *mem, const trip *rows, size_t count) {
    struct ArrowArrayStream stream;
    col_source *source;
    CHECK_OK(trips_stream(rows, count, &stream, &test_error));
    CHECK_OK(col_source_import(mem, &stream, BATCH_BYTES, &source, &test_error));
    return source;
}

/* The key, if `num_key` is 1, is the id. */
static sides compare(const trip *before, size_t num_before, const trip *after, size_t num_after, size_t num_key) {
    mem_pool *mem = mem_pool_new(SMALL_MEMORY);
    col_source *old_rows = open_rows(mem, before, num_before), *new_rows = open_rows(mem, after, num_after);
    spill_area spill;
    spill_init(&spill, mem, NULL, BATCH_BYTES);

    row_difference difference = {.spill = &spill, .schema = new_rows->schema, .key = {num_key, (size_t[]){0}}};
    CHECK_OK(difference_compute(&difference, old_rows, new_rows, &test_error));
    sides found = {difference.removed.rows, difference.added.rows};

    difference_clear(&difference);
    spill_clear(&spill);
    col_source_free(old_rows);
    col_source_free(new_rows);
    mem_pool_release(mem);
    return found;
}

static void a_key_brings_all_its_rows(void **state) {
    (void)state;
    const trip before[] = {{1, 1, "oslo", 1, false}, {1, 1, "oslo", 2, false}, {2, 1, "oslo", 1, false}};
    const trip after[] = {{2, 1, "oslo", 1, false}, {1, 1, "oslo", 1, false}};
    sides plain = compare(before, 3, after, 2, 0), keyed = compare(before, 3, after, 2, 1);
    assert_true(plain.removed == 1 && plain.added == 0);
    assert_true(keyed.removed == 2 && keyed.added == 1);
}

static void shards_find_the_same_rows(void **state) {
    (void)state;
    static trip before[MANY_ROWS], after[MANY_ROWS];
    for (int64_t i = 0; i < MANY_ROWS; i++) {
        before[i] = after[MANY_ROWS - 1 - i] = (trip){i, 1, "oslo", 0, false};
        if (i % 1000 == 0) before[i].fare = 1;
    }
    for (size_t num_key = 0; num_key < 2; num_key++) {
        sides found = compare(before, MANY_ROWS, after + 1, MANY_ROWS - 1, num_key);
        assert_true(found.removed == MANY_ROWS / 1000 + 1 && found.added == MANY_ROWS / 1000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_key_brings_all_its_rows), TEST(shards_find_the_same_rows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
