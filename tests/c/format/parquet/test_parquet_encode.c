#include <math.h>
#include <stdio.h>

#include "format/parquet/decode/metadata.h"
#include "format/parquet/encode/kernels.h"
#include "format/parquet/stored_parquet.h"
#include "format/parquet/written_column.h"

#define MOST (PQ_DELTA_BLOCK + 1)
#define ROOM (MOST + MEM_SLACK)

static uint64_t random_bits(uint64_t *seed, unsigned width) { return width ? test_random(seed) >> (64 - width) : 0; }

static void packing_matches_bit_by_bit(void **state) {
    (void)state;
    const pq_encode_kernels *variants[] = {&pq_encode_scalar, pq_encode_kernels_pick()};
    uint64_t seed = 1;
    for (unsigned width = 0; width <= 32; width++) {
        for (size_t groups = 0; groups < 6; groups++) {
            uint32_t values[ROOM];
            uint8_t wanted[ROOM] = {0};
            for (size_t i = 0; i < ROOM; i++) values[i] = (uint32_t)random_bits(&seed, width);
            for (size_t bit = 0; bit < groups * 8 * width; bit++) {
                wanted[bit / 8] |= (uint8_t)((values[1 + bit / width] >> bit % width & 1) << bit % 8);
            }
            for (size_t v = 0; v < COUNT_OF(variants); v++) {
                uint8_t got[ROOM];
                variants[v]->pack(values + 1, groups, width, got + groups);
                assert_memory_equal(got + groups, wanted, groups * width);
            }
        }
    }
}

static void vector_kernels_match_their_scalar_twins(void **state) {
    (void)state;
    const pq_encode_kernels *twins[] = {&pq_encode_scalar, pq_encode_kernels_pick()};
    if (twins[0] == twins[1]) skip();
    uint64_t seed = 2;
    for (size_t round = 0; round < 65 * PQ_DELTA_BLOCK; round++) {
        size_t count = 1 + round % PQ_DELTA_BLOCK;
        uint64_t wide[ROOM];
        uint32_t narrow[ROOM];
        for (size_t i = 0; i < ROOM; i++) {
            wide[i] = i && test_random(&seed) % (1 + round % 29) ? wide[i - 1] : random_bits(&seed, round % 65);
            narrow[i] = (uint32_t)wide[i];
        }
        struct {
            size_t run, length;
            pq_range ranges[2];
            int64_t least[2];
            uint64_t wide[PQ_DELTA_BLOCK];
            uint32_t narrow[PQ_DELTA_BLOCK];
            uint8_t widths[2][PQ_MINIBLOCKS];
        } got[2];
        for (size_t t = 0; t < 2; t++) {
            got[t].run = twins[t]->find_run(narrow, count, 8 << round % 3);
            got[t].length = twins[t]->run_length(narrow, count);
            got[t].ranges[0] = twins[t]->range32((const int32_t *)narrow, count);
            got[t].ranges[1] = twins[t]->range64((const int64_t *)wide, count);
            got[t].least[0] = twins[t]->steps32(narrow, count, got[t].narrow, got[t].widths[0]);
            got[t].least[1] = twins[t]->steps64(wide, count, got[t].wide, got[t].widths[1]);
        }
        assert_memory_equal(&got[0], &got[1], sizeof got[0]);
    }
}

static const pq_stored_chunk *stored(const written_file *file) { return file->file->groups->chunks; }

/* Writes and checks `values`, which it frees. */
static written_file write_checked(col_array *values) {
    pq_write_options options = pq_write_defaults();
    written_file file = written_encode(&options, values);
    written_check(&file, values);
    col_clear(values);
    return file;
}

static void encodings_suit_the_values(void **state) {
    (void)state;
    enum { RISING, FEW, SCATTERED };
    static const struct {
        col_kind kind;
        int style;
        pq_encoding wanted;
    } cases[] = {{COL_INT64, RISING, PQ_DELTA_BINARY_PACKED},
                 {COL_INT64, FEW, PQ_RLE_DICTIONARY},
                 {COL_INT64, SCATTERED, PQ_PLAIN},
                 {COL_STRING, RISING, PQ_DELTA_BYTE_ARRAY},
                 {COL_STRING, FEW, PQ_RLE_DICTIONARY},
                 {COL_STRING, SCATTERED, PQ_DELTA_LENGTH_BYTE_ARRAY},
                 {COL_DOUBLE, FEW, PQ_RLE_DICTIONARY},
                 {COL_DOUBLE, RISING, PQ_PLAIN}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        col_field field = {.name = "c", .kind = cases[c].kind};
        col_array values;
        CHECK_OK(col_init(test_mem, &field, &values, &test_error));
        for (uint64_t i = 0, seed = 3; i < 50000; i++) {
            uint64_t pick = test_random(&seed) % 3000;
            uint64_t number = cases[c].style == RISING ? i * 3 : test_random(cases[c].style == FEW ? &pick : &seed);
            char text[24];
            (void)snprintf(text, sizeof text, "%llu", (unsigned long long)number);
            span value = col_is_bytes(&field) ? span_of_text(text) : (span){(const uint8_t *)&number, 8};
            CHECK_OK(col_append_value(&values, value, &test_error));
        }
        written_file file = write_checked(&values);
        uint32_t beside = cases[c].wanted == PQ_RLE_DICTIONARY ? 1U << PQ_PLAIN : 0;
        assert_int_equal(stored(&file)->encodings, 1U << cases[c].wanted | 1U << PQ_RLE | beside);
        written_close(&file);
    }
}

static void a_dictionary_that_the_sample_misjudged_is_dropped(void **state) {
    (void)state;
    col_field field = {.name = "c", .kind = COL_BINARY};
    col_array values;
    CHECK_OK(col_init(test_mem, &field, &values, &test_error));
    /* Four values in 100,000 hold all the bytes. */
    for (uint8_t i = 0; i < 4; i++) {
        CHECK_OK(col_append_repeated(&values, span_of_text("x"), 25000, &test_error));
        buf_fill(&values.values, i, 1 << 20);
        CHECK_OK(col_append_value(&values, (span){0}, &test_error));
    }
    written_file file = write_checked(&values);
    assert_false(stored(&file)->encodings >> PQ_RLE_DICTIONARY & 1);
    written_close(&file);
}

static void assert_bounds(col_kind kind, const span *values, size_t count, span min, span max) {
    col_field field = {.name = "c", .kind = kind};
    col_array array;
    CHECK_OK(col_init(test_mem, &field, &array, &test_error));
    for (size_t i = 0; i < count; i++) CHECK_OK(col_append_value(&array, values[i], &test_error));
    written_file file = write_checked(&array);
    assert_true(span_equal(stored(&file)->statistics.min, min));
    assert_true(span_equal(stored(&file)->statistics.max, max));
    written_close(&file);
}

#define REAL(x) ((span){(const uint8_t *)&(double){x}, sizeof(double)})
#define SINGLE(x) ((span){(const uint8_t *)&(float){x}, sizeof(float)})

static void zeros_take_both_signs_and_nan_leaves_no_bounds(void **state) {
    (void)state;
    assert_bounds(COL_DOUBLE, &REAL(0.0), 1, REAL(-0.0), REAL(0.0));
    assert_bounds(COL_FLOAT, &SINGLE(-0.0F), 1, SINGLE(-0.0F), SINGLE(0.0F));
    assert_bounds(COL_DOUBLE, (span[]){REAL(INFINITY), REAL(-INFINITY)}, 2, REAL(-INFINITY), REAL(INFINITY));
    assert_bounds(COL_DOUBLE, (span[]){REAL(1), REAL(NAN)}, 2, (span){0}, (span){0});
    assert_bounds(COL_FLOAT, (span[]){SINGLE(-NAN), SINGLE(1)}, 2, (span){0}, (span){0});
}

#define SIXTY_THREE "abcdefghiabcdefghiabcdefghiabcdefghiabcdefghiabcdefghiabcdefghi"

static void long_bounds_are_cut_after_whole_characters(void **state) {
    (void)state;
    static const struct {
        col_kind kind;
        const char *value, *min, *max;
    } cases[] = {{COL_STRING, SIXTY_THREE "a", SIXTY_THREE "a", SIXTY_THREE "a"},
                 {COL_STRING, SIXTY_THREE "az", SIXTY_THREE "a", SIXTY_THREE "b"},
                 {COL_STRING, SIXTY_THREE "éz", SIXTY_THREE "é", SIXTY_THREE "ê"},
                 {COL_STRING, SIXTY_THREE "\177ÿaz", SIXTY_THREE "\177", SIXTY_THREE "\177ÿb"},
                 {COL_BINARY, SIXTY_THREE "\377\177z", SIXTY_THREE "\377", SIXTY_THREE "\377\200"},
                 {COL_BINARY, SIXTY_THREE "\377\377\377", SIXTY_THREE "\377", SIXTY_THREE "\377\377\377"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        span value = span_of_text(cases[i].value);
        assert_bounds(cases[i].kind, &value, 1, span_of_text(cases[i].min), span_of_text(cases[i].max));
    }
}

static void a_constant_chunk_does_not_grow_with_its_rows(void **state) {
    (void)state;
    col_field field = {.name = "c", .kind = COL_STRING, .nullable = true};
    pq_write_options options = pq_write_defaults();
    pq_chunk *chunk;
    CHECK_OK(pq_chunk_constant(test_mem, &options, &field, span_of_text("2026"), 1 << 30, &chunk, &test_error));
    written_file file = written_open(&field, chunk);
    assert_int_equal(pq_file_rows(file.file), 1 << 30);
    assert_true(stored(&file)->pages.size < 128 && mem_peak_bytes(test_mem) < 1 << 20);
    written_close(&file);
}

static void the_footer_keeps_keys_and_values(void **state) {
    (void)state;
    col_field column = {.name = "c", .kind = COL_INT32};
    col_field schema = {.name = "", .kind = COL_STRUCT, .num_children = 1, .children = &column};
    const pq_key_value entries[] = {{"first", span_of_text("one")}, {"second", span_of_text(SIXTY_THREE)}};
    stored_parquet file = {.bytes.mem = test_mem};
    io_buf_output output = io_output_to_buf(&file.bytes);
    pq_writer *writer;
    CHECK_OK(pq_writer_open(test_mem, &schema, &output.output, &writer, &test_error));
    CHECK_OK(pq_writer_finish(writer, entries, COUNT_OF(entries), &test_error));
    pq_writer_free(writer);
    CHECK_OK(stored_open(&file));
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        buf value = {.mem = test_mem};
        bool found;
        CHECK_OK(pq_file_metadata(file.file, entries[i].key, &value, &found, &test_error));
        assert_string_equal(buf_text(&value), entries[i].value.at);
        buf_clear(&value);
    }
    stored_clear(&file);
}

static void what_cannot_be_written_is_refused(void **state) {
    (void)state;
    pq_write_options options = pq_write_defaults();
    CHECK_FAILS(pq_codec_parse("brotli", &options.codec, &test_error), PARKA_BAD_INPUT, "'brotli'");
    col_field element = {.name = "e", .kind = COL_INT32};
    col_field columns[] = {{.name = "list", .kind = COL_LIST, .num_children = 1, .children = &element},
                           {.name = "empty", .kind = COL_STRUCT}};
    col_field schema = {.name = "", .kind = COL_STRUCT, .num_children = 2, .children = columns};
    buf bytes = {.mem = test_mem};
    io_buf_output output = io_output_to_buf(&bytes);
    pq_writer *writer;
    CHECK_FAILS(pq_writer_open(test_mem, &schema, &output.output, &writer, &test_error), PARKA_UNSUPPORTED, "'empty'");
    schema.num_children = 1;
    CHECK_OK(pq_writer_open(test_mem, &schema, &output.output, &writer, &test_error));
    col_array batch;
    CHECK_OK(col_init(test_mem, &schema, &batch, &test_error));
    CHECK_OK(col_append_nulls(batch.children->children, 1, &test_error));
    CHECK_OK(col_append_nested(batch.children, &test_error));
    CHECK_FAILS(pq_writer_add_batch(writer, &options, NULL, &batch, &test_error), PARKA_BAD_INPUT, "'e' may not be");
    pq_chunk *chunk;
    element.nullable = true;
    CHECK_OK(pq_chunk_encode(test_mem, &options, &element, batch.children->children, &chunk, &test_error));
    CHECK_FAILS(pq_writer_add_row_group(writer, &chunk, &test_error), PARKA_BAD_INPUT, "column 'list'");
    pq_chunk_free(chunk);
    pq_writer_free(writer);
    col_clear(&batch);
    buf_clear(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(packing_matches_bit_by_bit),
        TEST(vector_kernels_match_their_scalar_twins),
        TEST(encodings_suit_the_values),
        TEST(a_dictionary_that_the_sample_misjudged_is_dropped),
        TEST(zeros_take_both_signs_and_nan_leaves_no_bounds),
        TEST(long_bounds_are_cut_after_whole_characters),
        TEST(a_constant_chunk_does_not_grow_with_its_rows),
        TEST(the_footer_keeps_keys_and_values),
        TEST(what_cannot_be_written_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
