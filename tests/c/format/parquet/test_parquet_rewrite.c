#include <stdio.h>

#include "format/parquet/decode/metadata.h"
#include "format/parquet/encode/edits.h"
#include "format/parquet/written_column.h"
#include "soak.h"

#define MAX_ROWS 6000

static const col_field text_field = {.name = "c", .kind = COL_STRING, .nullable = true};
static const col_field int_field = {.name = "c", .kind = COL_INT32};
static const pq_write_options hundreds = {.codec = PQ_SNAPPY, .page_bytes = 1 << 16, .page_rows = 100};

/* The model of a column: for each row, which row of a pool of values it holds. */
typedef struct {
    col_array pool;
    uint32_t picks[MAX_ROWS];
    size_t count;
    uint32_t rows[MAX_ROWS], sources[MAX_ROWS];
} model;

static col_array model_values(const model *m) {
    col_array values;
    CHECK_OK(col_init(test_mem, m->pool.field, &values, &test_error));
    CHECK_OK(col_append_taken(&values, &m->pool, m->picks, m->count, &test_error));
    return values;
}

static written_file model_write(model *m, size_t count, const pq_write_options *options) {
    for (m->count = 0; m->count < count; m->count++) m->picks[m->count] = (uint32_t)m->count;
    col_array values = model_values(m);
    written_file file = written_encode(options, &values);
    col_clear(&values);
    return file;
}

static void model_check(const model *m, const written_file *file) {
    col_array values = model_values(m);
    written_check(file, &values);
    col_clear(&values);
}

/* Makes the first `count` of the model's edits and the appends, in the file and in the model, and compares the two. */
static pq_rewrite_counts model_edit(model *m, written_file *file, const pq_write_options *options, size_t count,
                                    size_t append_first, size_t append_count) {
    pq_edits edits = {count, m->rows, m->sources, &m->pool, append_first, append_count, NULL};
    pq_rewrite_counts counts = written_rewrite(file, options, m->pool.field, &edits);
    for (size_t i = 0; i < count; i++) m->picks[m->rows[i]] = m->sources[i];
    size_t kept = 0;
    for (size_t i = 0; i < m->count; i++) {
        if (m->picks[i] != PQ_EDIT_DELETE) m->picks[kept++] = m->picks[i];
    }
    for (size_t i = 0; i < append_count; i++) m->picks[kept++] = (uint32_t)(append_first + i);
    m->count = kept;
    model_check(m, file);
    return counts;
}

static size_t random_edits(model *m, uint64_t *seed) {
    static const size_t gaps[] = {1, 3, 100, 2000, 100000};
    size_t gap = gaps[test_random(seed) % COUNT_OF(gaps)];
    uint64_t kinds = test_random(seed) % 7 + 1; /* A bit each for deletes, equal values and other values. */
    size_t count = 0;
    size_t end = test_random(seed) % 2 ? m->count : test_random(seed) % (m->count + 1);
    for (size_t row = test_random(seed) % gap; row < end; row += 1 + test_random(seed) % gap) {
        uint64_t kind = test_random(seed) % 3;
        if (!(kinds >> kind & 1)) continue;
        uint32_t choices[] = {PQ_EDIT_DELETE, m->picks[row], (uint32_t)(test_random(seed) % m->pool.length)};
        m->rows[count] = (uint32_t)row;
        m->sources[count++] = choices[kind];
    }
    return count;
}

static void random_edits_follow_a_plain_model(void **state) {
    (void)state;
    static const pq_codec codecs[] = {PQ_SNAPPY, PQ_SNAPPY, PQ_SNAPPY, PQ_UNCOMPRESSED, PQ_ZSTD, PQ_LZ4_RAW, PQ_GZIP};
    static const size_t appends[] = {0, 0, 0, 1, 7, 300};
    uint64_t copied = 0;
    for (uint64_t round = 0; round < soak_count(250, 10000); round++) {
        uint64_t seed = round;
        arena a = {.mem = test_mem};
        const col_field *field = written_random_field(&a, &seed);
        model m = {.pool = written_random_values(field, 2500, &seed)};
        col_array others = written_random_values(field, 500, &seed);
        CHECK_OK(col_append_range(&m.pool, &others, 0, others.length, &test_error));
        pq_write_options options = {codecs[round % COUNT_OF(codecs)], (size_t)300 << round % 9, (size_t)60 << round % 5,
                                    .portable = round % 4 == 1, .codec_by_data = round % COUNT_OF(codecs) < 2};
        written_file file = model_write(&m, 1 + test_random(&seed) % 2500, &options);
        model_check(&m, &file);
        for (size_t step = 0; step < 8 && m.count; step++) {
            options.portable |= round % 4 == 2 && step == 4;
            size_t count = random_edits(&m, &seed);
            size_t append = appends[test_random(&seed) % COUNT_OF(appends)];
            copied += model_edit(&m, &file, &options, count, test_random(&seed) % 2700, append).pages_copied;
        }
        written_close(&file);
        col_clear(&others);
        col_clear(&m.pool);
        arena_clear(&a);
    }
    assert_true(copied > 10000);
}

/* Hexadecimal text of any length, with nulls. From row 2500 on it repeats itself, which Huffman coding cannot use. */
static col_array hex_strings(uint64_t *seed) {
    col_array values;
    CHECK_OK(col_init(test_mem, &text_field, &values, &test_error));
    for (uint64_t row = 0, nulls_in_8 = test_random(seed) % 3; row < 3000; row++) {
        char text[64];
        size_t size = row < 2500 ? 16 + test_random(seed) % 24 : sizeof text;
        for (size_t i = 0; i < size; i++) text[i] = "0123456789abcdef"[(row < 2500 ? test_random(seed) : i) % 16];
        CHECK_OK(test_random(seed) % 8 < nulls_in_8
                     ? col_append_nulls(&values, 1, &test_error)
                     : col_append_value(&values, (span){(uint8_t *)text, size}, &test_error));
    }
    return values;
}

static void huffman_coded_pages_are_copied_and_edited(void **state) {
    (void)state;
    uint64_t copied = 0;
    for (uint64_t round = 0; round < soak_count(30, 2000); round++) {
        uint64_t seed = round;
        model m = {.pool = hex_strings(&seed)};
        pq_write_options options = {PQ_SNAPPY, 8000, 1000, .portable = round % 2, .codec_by_data = true};
        written_file file = model_write(&m, 2000 + test_random(&seed) % 1000, &options);
        assert_int_equal(file.file->groups->chunks->codec, PQ_ZSTD);
        for (size_t step = 0; step < 6 && m.count; step++) {
            size_t count = random_edits(&m, &seed);
            copied += model_edit(&m, &file, &options, count, test_random(&seed) % 2700, step % 3 * 150).pages_copied;
        }
        written_close(&file);
        col_clear(&m.pool);
    }
    assert_true(copied > 500);
}

/* Row n holds n, modulo `distinct`. */
static col_array counting(const col_field *field, size_t rows, size_t distinct) {
    col_array values;
    CHECK_OK(col_init(test_mem, field, &values, &test_error));
    for (size_t i = 0; i < rows; i++) {
        char text[24];
        (void)snprintf(text, sizeof text, "%zu", i % distinct);
        CHECK_OK(col_is_bytes(field) ? col_append_value(&values, span_of_text(text), &test_error)
                                     : col_append_integer(&values, (int64_t)(i % distinct), &test_error));
    }
    return values;
}

static void assert_pages(pq_rewrite_counts counts, uint64_t copied, uint64_t encoded) {
    assert_int_equal(counts.pages_copied, copied);
    assert_int_equal(counts.pages_encoded, encoded);
}

static void only_pages_that_change_are_encoded(void **state) {
    (void)state;
    for (size_t i = 0; i < 4; i++) {
        model m = {.pool = counting(i % 2 ? &text_field : &int_field, 2000, i / 2 ? 7 : 2000)};
        written_file file = model_write(&m, 1000, &hundreds);
        assert_pages(model_edit(&m, &file, &hundreds, 0, 0, 0), 10, 0);
        for (uint32_t k = 0; k < 20; k++) m.rows[k] = m.sources[k] = k * 50;
        assert_pages(model_edit(&m, &file, &hundreds, 20, 0, 0), 10, 0);
        m.sources[3] = 1500;
        assert_pages(model_edit(&m, &file, &hundreds, 20, 0, 0), 9, 1);
        m.sources[19] = PQ_EDIT_DELETE;
        assert_pages(model_edit(&m, &file, &hundreds, 20, 0, 0), 9, 1);
        assert_pages(model_edit(&m, &file, &hundreds, 0, 1000, 150), 10, 2);
        for (uint32_t k = 0; k < 100; k++) {
            m.rows[k] = 200 + k;
            m.sources[k] = PQ_EDIT_DELETE;
        }
        assert_pages(model_edit(&m, &file, &hundreds, 100, 0, 0), 11, 0);
        written_close(&file);
        col_clear(&m.pool);
    }
}

static void a_changed_member_leaves_the_others_pages_alone(void **state) {
    (void)state;
    col_field members[] = {{.name = "a", .kind = COL_INT32}, {.name = "b", .kind = COL_INT32}};
    col_field field = {.name = "c", .kind = COL_STRUCT, .num_children = 2, .children = members};
    model m = {.rows = {3}, .sources = {10}};
    CHECK_OK(col_init(test_mem, &field, &m.pool, &test_error));
    for (int64_t i = 0; i < 500; i++) {
        CHECK_OK(col_append_integer(&m.pool.children[0], i, &test_error));
        CHECK_OK(col_append_integer(&m.pool.children[1], i % 7, &test_error));
        CHECK_OK(col_append_nested(&m.pool, &test_error));
    }
    written_file file = model_write(&m, 500, &hundreds);
    assert_pages(model_edit(&m, &file, &hundreds, 1, 0, 0), 9, 1);
    written_close(&file);
    col_clear(&m.pool);
}

static void a_value_leaves_the_dictionary_and_other_pages_stay(void **state) {
    (void)state;
    model m = {.pool = counting(&text_field, 1000, 1000), .count = 1000};
    for (uint32_t row = 0; row < 1000; row++) m.picks[row] = row % 7;
    m.picks[150] = 500;
    m.picks[350] = 501;
    m.picks[950] = 502;
    col_array values = model_values(&m);
    written_file file = written_encode(&hundreds, &values);

    m.rows[0] = 150; /* The value that replaces it takes over its code. */
    m.sources[0] = 600;
    assert_pages(model_edit(&m, &file, &hundreds, 1, 0, 0), 9, 1);
    m.rows[0] = 350; /* The last entry does, and so its one page changes too. */
    m.sources[0] = PQ_EDIT_DELETE;
    assert_pages(model_edit(&m, &file, &hundreds, 1, 0, 0), 8, 2);

    written_close(&file);
    col_clear(&values);
    col_clear(&m.pool);
}

static bool uses(const written_file *file, pq_encoding encoding) {
    return file->file->groups->chunks->encodings >> encoding & 1;
}

static void a_trickle_fills_pages_and_earns_a_dictionary(void **state) {
    (void)state;
    model m = {.pool = counting(&text_field, 500, 2)};
    written_file file = model_write(&m, 1, &hundreds);
    assert_false(uses(&file, PQ_RLE_DICTIONARY));
    while (m.count < 500) assert_int_equal(model_edit(&m, &file, &hundreds, 0, m.count, 1).pages_encoded, 1);
    assert_int_equal(written_pages(&file), 10);
    assert_true(uses(&file, PQ_RLE_DICTIONARY));
    written_close(&file);
    col_clear(&m.pool);
}

static void a_dictionary_that_keeps_growing_is_given_up(void **state) {
    (void)state;
    model m = {.pool = counting(&text_field, 1000, 1000), .count = 1000};
    pq_chunk *chunk;
    CHECK_OK(pq_chunk_constant(test_mem, &hundreds, &text_field, span_of_text("0"), 1000, &chunk, &test_error));
    written_file file = written_open(&text_field, chunk);
    model_check(&m, &file);
    for (uint32_t step = 0; step < 10; step++) {
        for (uint32_t k = 0; k < 90; k++) m.rows[k] = m.sources[k] = k * 10 + step;
        model_edit(&m, &file, &hundreds, 90, 0, 0);
        assert_int_equal(uses(&file, PQ_RLE_DICTIONARY), step < 5);
    }
    written_close(&file);
    col_clear(&m.pool);
}

static void a_column_of_nulls_gets_its_encoding_from_its_first_values(void **state) {
    (void)state;
    model m = {.pool = counting(&text_field, 0, 1)};
    col_array values = counting(&text_field, 200, 2);
    CHECK_OK(col_append_nulls(&m.pool, 1000, &test_error));
    CHECK_OK(col_append_range(&m.pool, &values, 0, values.length, &test_error));
    written_file file = model_write(&m, 1000, &hundreds);
    for (uint32_t k = 0; k < 200; k++) m.rows[k] = m.sources[k] = k;
    assert_pages(model_edit(&m, &file, &hundreds, 200, 0, 1), 10, 1);
    for (uint32_t k = 0; k < 200; k++) m.sources[k] += 1000;
    model_edit(&m, &file, &hundreds, 200, 0, 0);
    assert_true(uses(&file, PQ_RLE_DICTIONARY));
    written_close(&file);
    col_clear(&values);
    col_clear(&m.pool);
}

static void other_codecs_types_and_layouts_are_encoded_anew(void **state) {
    (void)state;
    static const col_field targets[] = {{.name = "c", .kind = COL_INT32},
                                        {.name = "c", .kind = COL_INT64},
                                        {.name = "c", .kind = COL_STRING},
                                        {.name = "c", .kind = COL_INT32, .nullable = true}};
    col_array stored = counting(&int_field, 300, 300);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        pq_write_options options = hundreds;
        if (!i) options.codec = PQ_GZIP;
        written_file file = written_encode(&options, &stored);
        col_array wanted = counting(&targets[i], 301, 400);
        pq_edits edits = {.values = &wanted, .append_first = 300, .append_count = 1};
        assert_pages(written_rewrite(&file, &hundreds, &targets[i], &edits), 0, 4);
        written_check(&file, &wanted);
        written_close(&file);
        col_clear(&wanted);
    }
    col_clear(&stored);
}

/* Long strings: a few in the first half, which earn a dictionary, and then so many that it fills up. */
static col_array long_strings(const col_field *field, size_t rows) {
    col_array values;
    CHECK_OK(col_init(test_mem, field, &values, &test_error));
    for (size_t row = 0; row < rows; row++) {
        char text[3000];
        int size = snprintf(text, sizeof text, "%2500zu", row < rows / 2 ? row % 3 : row);
        CHECK_OK(col_append_value(values.children ? values.children : &values, (span){(uint8_t *)text, (size_t)size},
                                  &test_error));
        if (values.children) CHECK_OK(col_append_nested(&values, &test_error));
    }
    return values;
}

static void a_column_too_large_to_decode_is_encoded_in_batches(void **state) {
    (void)state;
    col_field element = text_field;
    const col_field fields[] = {text_field, {.name = "c", .kind = COL_LIST, .num_children = 1, .children = &element}};
    for (uint64_t round = 0; round < soak_count(6, 200); round++) {
        uint64_t seed = round;
        const col_field *field = &fields[round % 2];
        model m = {.pool = long_strings(field, 4000)};
        written_file old = model_write(&m, 4000, &(pq_write_options){PQ_UNCOMPRESSED, 1 << 16, 100, .portable = false});
        pq_edits edits = {random_edits(&m, &seed), m.rows, m.sources, &m.pool, 3900, round % 3, NULL};
        col_array before = model_values(&m), wanted;
        CHECK_OK(col_init(test_mem, field, &wanted, &test_error));
        CHECK_OK(pq_edits_apply(&edits, &before, 0, &wanted, &test_error));

        mem_pool *tight = mem_pool_new(1 << 20);
        pq_chunk *chunk;
        CHECK_OK(pq_chunk_rewrite(tight, &hundreds, field, old.file, 0, 0, &edits, &chunk, NULL, &test_error));
        assert_true(mem_peak_bytes(tight) < 2 * col_size_bytes(&before)); /* Whole, it would be held twice. */
        written_file file = written_open(field, chunk);
        written_check(&file, &wanted);
        if (!round) assert_true(uses(&file, PQ_RLE_DICTIONARY) && uses(&file, PQ_DELTA_BYTE_ARRAY));

        mem_pool_release(tight);
        written_close(&file);
        written_close(&old);
        col_clear(&wanted);
        col_clear(&before);
        col_clear(&m.pool);
    }
}

static void an_absent_column_is_all_nulls(void **state) {
    (void)state;
    col_array values = counting(&text_field, 300, 300);
    written_file old = written_encode(&hundreds, &values);
    pq_edits edits = {2, (uint32_t[]){0, 299}, (uint32_t[]){PQ_EDIT_DELETE, 7}, &values, 8, 1, NULL};
    pq_chunk *chunk;
    CHECK_OK(
        pq_chunk_rewrite(test_mem, &hundreds, &text_field, old.file, 0, COL_ABSENT, &edits, &chunk, NULL, &test_error));
    written_file file = written_open(&text_field, chunk);
    col_array wanted = counting(&text_field, 0, 1);
    CHECK_OK(col_append_nulls(&wanted, 298, &test_error));
    CHECK_OK(col_append_range(&wanted, &values, 7, 2, &test_error));
    written_check(&file, &wanted);
    written_close(&file);
    written_close(&old);
    col_clear(&wanted);
    col_clear(&values);
}

static parka_status try_rewrite(const written_file *file, const col_field *field, const pq_edits *edits) {
    pq_chunk *chunk;
    parka_status rc = pq_chunk_rewrite(test_mem, &hundreds, field, file->file, 0, 0, edits, &chunk, NULL, &test_error);
    assert_int_equal(!chunk, rc != PARKA_OK);
    pq_chunk_free(chunk);
    return rc;
}

static void bad_edits_and_damaged_pages_are_refused(void **state) {
    (void)state;
    for (size_t distinct = 3; distinct <= 300; distinct *= 100) {
        col_array values = counting(&int_field, 300, distinct);
        written_file file = written_encode(&hundreds, &values);
        CHECK_OK(col_append_nulls(&values, 1, &test_error));
        const pq_edits wrong[] = {{2, (uint32_t[]){5, 5}, (uint32_t[]){0, 0}, &values, 0, 0, NULL},
                                  {1, (uint32_t[]){300}, (uint32_t[]){0}, &values, 0, 0, NULL},
                                  {1, (uint32_t[]){0}, (uint32_t[]){301}, &values, 0, 0, NULL},
                                  {0, NULL, NULL, &values, 300, 2, NULL}};
        for (size_t i = 0; i < COUNT_OF(wrong); i++) {
            CHECK_FAILS(try_rewrite(&file, &int_field, &wrong[i]), PARKA_BAD_INPUT, "edits are out of");
        }
        pq_edits null = {1, (uint32_t[]){0}, (uint32_t[]){300}, &values, 0, 0, NULL};
        CHECK_FAILS(try_rewrite(&file, &int_field, &null), PARKA_BAD_INPUT, "'c' may not be null");
        const io_extent *pages = &file.file->groups->chunks->pages;
        file.bytes.data[pages->offset + pages->size - 1] ^= 1;
        CHECK_FAILS(try_rewrite(&file, &int_field, &(pq_edits){0}), PARKA_CORRUPT, "column 'c'");
        written_close(&file);
        col_clear(&values);
    }
}

static void every_failed_allocation_is_reported(void **state) {
    (void)state;
    for (uint64_t round = 0; round < soak_count(25, 300); round++) {
        uint64_t seed = round;
        arena a = {.mem = test_mem};
        const col_field *field = written_random_field(&a, &seed);
        model m = {.pool = written_random_values(field, 400, &seed)};
        written_file file = model_write(&m, round % 5 ? 230 : 10, &hundreds);
        pq_edits edits = {2, (uint32_t[]){1, 9}, (uint32_t[]){399, PQ_EDIT_DELETE}, &m.pool, 300, 5, NULL};
        bool fired = true;
        for (uint64_t nth = 1; fired; nth++) {
            mem_fail_nth(test_mem, nth);
            parka_status rc = try_rewrite(&file, field, &edits);
            fired = mem_fault_fired(test_mem);
            mem_fail_nth(test_mem, 0);
            assert_int_equal(rc, fired ? PARKA_NO_MEMORY : PARKA_OK);
        }
        written_close(&file);
        col_clear(&m.pool);
        arena_clear(&a);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(random_edits_follow_a_plain_model),
        TEST(only_pages_that_change_are_encoded),
        TEST(a_changed_member_leaves_the_others_pages_alone),
        TEST(a_value_leaves_the_dictionary_and_other_pages_stay),
        TEST(a_trickle_fills_pages_and_earns_a_dictionary),
        TEST(a_dictionary_that_keeps_growing_is_given_up),
        TEST(a_column_of_nulls_gets_its_encoding_from_its_first_values),
        TEST(huffman_coded_pages_are_copied_and_edited),
        TEST(other_codecs_types_and_layouts_are_encoded_anew),
        TEST(a_column_too_large_to_decode_is_encoded_in_batches),
        TEST(an_absent_column_is_all_nulls),
        TEST(bad_edits_and_damaged_pages_are_refused),
        TEST(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
