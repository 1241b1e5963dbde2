/* Properties that hold for any Parquet file, tried on those of tests/data/parquet or of the folder given.
 * That a plain read is right is judged by pyarrow, in tests/python/test_parquet_read.py. */
#include <glob.h>
#include <math.h>

#include "format/parquet/stored_parquet.h"
#include "soak.h"

static const char *folder;
static uint64_t seed = 1;

static size_t below(size_t limit) { return limit ? test_random(&seed) % limit : 0; }

static void for_each_file(const char *names, void (*check)(stored_parquet *)) {
    const char *here = __FILE__;
    buf pattern = {.mem = test_mem};
    glob_t found;
    if (folder) buf_printf(&pattern, "%s/*.parquet", folder);
    else buf_printf(&pattern, "%.*s/../../../data/parquet/%s", (int)(strrchr(here, '/') - here), here, names);
    assert_int_equal(glob(buf_text(&pattern), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        stored_parquet stored = {.bytes.mem = test_mem};
        io_input *input;
        CHECK_OK(io_open_path(test_mem, found.gl_pathv[i], &input, &test_error));
        CHECK_OK(io_read_all(input, &stored.bytes, &test_error));
        io_close(input);
        CHECK_OK(stored_open(&stored));
        check(&stored);
        stored_clear(&stored);
    }
    globfree(&found);
    buf_clear(&pattern);
}

typedef void column_check(const stored_parquet *stored, size_t group, size_t column, const col_array *whole);

static void for_each_column(const stored_parquet *stored, column_check *check) {
    for (size_t group = 0; group < pq_file_groups(stored->file); group++) {
        for (size_t column = 0; column < pq_file_schema(stored->file)->num_children; column++) {
            col_array whole;
            CHECK_OK(stored_read(stored, group, column, NULL, &whole));
            assert_int_equal(whole.length, pq_row_group_rows(stored->file, group));
            check(stored, group, column, &whole);
            col_clear(&whole);
        }
    }
}

/* Buffer for buffer, so that what lies under nulls counts too. */
static void assert_identical(const col_array *a, const col_array *b) {
    assert_int_equal(a->length, b->length);
    assert_int_equal(a->null_count, b->null_count);
    assert_true(span_equal(buf_span(&a->valid), buf_span(&b->valid)));
    assert_true(span_equal(buf_span(&a->values), buf_span(&b->values)));
    assert_true(span_equal(buf_span(&a->offsets), buf_span(&b->offsets)));
    for (size_t i = 0; i < a->num_children; i++) assert_identical(&a->children[i], &b->children[i]);
}

/* Skips, reads and reads under a mask, in steps of any length. `keep` is left marking the rows that were asked for. */
static parka_status read_at_random(const pq_file *file, size_t group, size_t column, uint8_t *keep, col_array *out) {
    static const size_t kept_in_1000[] = {0, 1, 10, 500, 950, 1000};
    size_t rows = pq_row_group_rows(file, group);
    size_t longest = 1 + (rows >> below(6));
    pq_column *reader;
    parka_status rc = pq_column_open(file, group, column, &reader, &test_error);
    for (size_t done = 0, step; !rc && done < rows; done += step) {
        size_t share = kept_in_1000[below(COUNT_OF(kept_in_1000))];
        bool masked = share % 1000 || below(2);
        step = below(longest + 1);
        step = MIN(step, rows - done);
        for (size_t i = done; i < done + step; i++) keep[i] = below(1000) < share;
        if (!masked && !share) rc = pq_column_skip(reader, step, &test_error);
        else rc = pq_column_read(reader, step, masked ? keep + done : NULL, out, &test_error);
    }
    pq_column_free(reader);
    return rc;
}

static void check_selections(const stored_parquet *stored, size_t group, size_t column, const col_array *whole) {
    uint8_t *keep = mem_alloc(test_mem, whole->length);
    for (unsigned round = 0; round < soak_count(25, 300); round++) {
        col_array got;
        col_array expected;
        CHECK_OK(col_init(test_mem, whole->field, &got, &test_error));
        CHECK_OK(col_init(test_mem, whole->field, &expected, &test_error));
        CHECK_OK(read_at_random(stored->file, group, column, keep, &got));
        CHECK_OK(col_append_selected(&expected, whole, keep, &test_error));
        assert_identical(&got, &expected);
        col_clear(&got);
        col_clear(&expected);
    }
    mem_free(keep);
}

static void check_file_selections(stored_parquet *stored) { for_each_column(stored, check_selections); }

static void skips_and_masks_give_the_rows_of_a_plain_read(void **state) {
    (void)state;
    for_each_file("*.parquet", check_file_selections);
}

static size_t bounded_zones, page_zones;

static bool is_nan_at(const col_array *values, size_t row) {
    if (values->field->kind == COL_FLOAT) return isnan(COL_VALUES(values, float)[row]);
    return values->field->kind == COL_DOUBLE && isnan(COL_VALUES(values, double)[row]);
}

static void check_zone(const pq_zones *zones, size_t zone, const col_array *whole) {
    const uint64_t *first_rows = zones->first_rows.at;
    bool bounded = !col_is_null(&zones->min, zone);
    int64_t nulls = 0;
    for (size_t row = first_rows[zone]; row < first_rows[zone + 1]; row++) {
        nulls += col_is_null(whole, row);
        if (!bounded || col_is_null(whole, row) || is_nan_at(whole, row)) continue;
        assert_true(col_rows_compare(&zones->min, zone, whole, row) <= 0);
        assert_true(col_rows_compare(&zones->max, zone, whole, row) >= 0);
    }
    int64_t promised = zones->null_counts.at[zone];
    assert_true(promised == nulls || promised == -1);
    /* pyarrow states both for every flat column. */
    if (!folder && !col_is_nested(whole->field)) {
        assert_int_equal(promised, nulls);
        assert_int_equal(bounded, (uint64_t)nulls < first_rows[zone + 1] - first_rows[zone]);
    }
    bounded_zones += bounded;
}

static void check_zones(const stored_parquet *stored, size_t group, size_t column, const col_array *whole) {
    for (int pages = 0; pages < 2; pages++) {
        pq_zones zones;
        CHECK_OK(pq_column_zones(stored->file, group, column, pages, &zones, &test_error));
        assert_true(zones.count == 1 || (pages && !col_is_nested(whole->field)));
        assert_int_equal(zones.first_rows.at[0], 0);
        assert_int_equal(zones.first_rows.at[zones.count], whole->length);
        for (size_t zone = 0; zone < zones.count; zone++) check_zone(&zones, zone, whole);
        page_zones += zones.count - 1;
        pq_zones_clear(&zones);
    }
}

static void check_file_zones(stored_parquet *stored) { for_each_column(stored, check_zones); }

static void zones_hold_for_their_rows(void **state) {
    (void)state;
    for_each_file("*.parquet", check_file_zones);
    assert_true(bounded_zones > 100 && page_zones > 50);
}

static parka_status use_column(const pq_file *file, size_t group, size_t column) {
    pq_zones zones = {0};
    col_array got = {0};
    parka_status rc;
    uint8_t *keep;
    TRY(MEM_NEW(test_mem, keep, pq_row_group_rows(file, group), &test_error));
    TRY_DONE(pq_column_zones(file, group, column, below(2), &zones, &test_error));
    TRY_DONE(col_init(test_mem, &pq_file_schema(file)->children[column], &got, &test_error));
    TRY_DONE(read_at_random(file, group, column, keep, &got));
    assert_int_equal(got.length, col_count_marked(keep, pq_row_group_rows(file, group)));
    /* Copying follows every offset, so that the sanitizer sees one that is wrong. */
    for (size_t i = 0; i < got.length; i++) keep[i] = i > 0;
    rc = col_retain(&got, keep, &test_error);
done:
    pq_zones_clear(&zones);
    col_clear(&got);
    mem_free(keep);
    return rc;
}

static parka_status use_file(stored_parquet *stored) {
    TRY(stored_open(stored));
    for (size_t group = 0; group < pq_file_groups(stored->file); group++) {
        for (size_t column = 0; column < pq_file_schema(stored->file)->num_children; column++) {
            TRY(use_column(stored->file, group, column));
        }
    }
    return PARKA_OK;
}

static void damage(buf *bytes) {
    static const uint8_t edges[] = {0, 1, 0x7F, 0x80, 0xFF};
    size_t at = below(bytes->size);
    size_t run = MIN(5, bytes->size - at);
    switch (below(5)) {
    case 0: bytes->data[at] ^= (uint8_t)(1U << below(8)); break;
    case 1: bytes->data[at] = edges[below(COUNT_OF(edges))]; break;
    case 2: bytes->data[at] += below(2) ? 2 : 254; break;
    case 3: memset(bytes->data + at, 0xFF, 1 + below(run)); break;
    default: bytes->data[at] = (uint8_t)below(256);
    }
}

static void check_damage(stored_parquet *stored) {
    stored_parquet copy = {.bytes.mem = test_mem};
    unsigned refused = 0;
    for (unsigned round = 0; round < soak_count(1500, 50000); round++) {
        copy.bytes.size = 0;
        buf_put_span(&copy.bytes, buf_span(&stored->bytes));
        for (size_t left = 1 + below(3); left; left--) damage(&copy.bytes);
        parka_status rc = use_file(&copy);
        if (rc && rc != PARKA_UNSUPPORTED) CHECK_FAILS(rc, PARKA_CORRUPT, "");
        refused += rc != PARKA_OK;
    }
    assert_true(refused > 0);
    assert_true(mem_peak_bytes(test_mem) < (uint64_t)64 << 20);
    stored_clear(&copy);
}

static void damage_is_reported_and_costs_little_memory(void **state) {
    (void)state;
    for_each_file("small_*.parquet", check_damage);
}

static void check_allocations(stored_parquet *stored) {
    for (uint64_t nth = 1;; nth++) {
        seed = 1;
        mem_fail_nth(test_mem, nth);
        parka_status rc = use_file(stored);
        bool fired = mem_fault_fired(test_mem);
        mem_fail_nth(test_mem, 0);
        assert_int_equal(rc, fired ? PARKA_NO_MEMORY : PARKA_OK);
        if (!fired) return;
    }
}

static void every_failed_allocation_is_reported(void **state) {
    (void)state;
    for_each_file("small_*.parquet", check_allocations);
}

int main(int argc, char **argv) {
    folder = argc > 1 ? argv[1] : NULL;
    const struct CMUnitTest tests[] = {
        TEST(skips_and_masks_give_the_rows_of_a_plain_read),
        TEST(zones_hold_for_their_rows),
        TEST(damage_is_reported_and_costs_little_memory),
        TEST(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
