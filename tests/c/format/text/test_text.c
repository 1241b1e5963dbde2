#include "check.h"
#include "column/text/format.h"
#include "format/text/csv/csv.h"
#include "format/text/print/print.h"
#include "util/cpu.h"

static void each_kernel_marks_delimiters_and_line_ends(void **state) {
    (void)state;
    enum { WORDS = 64 };
    uint8_t text[64 * WORDS + 1];
    uint64_t seed = 3, expected[WORDS] = {0}, marks[WORDS];
    for (size_t i = 0; i < 64 * WORDS; i++) {
        uint8_t byte = text[i + 1] = (uint8_t)(i % 2 ? test_random(&seed) : (uint8_t)";,\r\n"[test_random(&seed) % 4]);
        expected[i / 64] |= (uint64_t)(byte == ';' || byte == '\r' || byte == '\n') << i % 64;
    }
    csv_mark_scalar(text + 1, WORDS, ';', marks);
    assert_memory_equal(marks, expected, sizeof marks);
#if CPU_HAVE_AVX2
    if (!cpu_has_avx2()) return;
    memset(marks, 0, sizeof marks);
    csv_mark_avx2(text + 1, WORDS, ';', marks);
    assert_memory_equal(marks, expected, sizeof marks);
#endif
}

static void a_narrow_table_cuts_text_and_names_what_it_hides(void **state) {
    (void)state;
    static col_field fields[] = {{.name = "id", .kind = COL_INT64},
                                 {.name = "note", .kind = COL_STRING},
                                 {.name = "big", .kind = COL_INT64},
                                 {.name = "more", .kind = COL_STRING}};
    static const col_field schema = {.kind = COL_STRUCT, .num_children = COUNT_OF(fields), .children = fields};
    static const char *const row[] = {"1", "a long note about 東京 and Zürich", "1234567890123", "x"};
    buf text = {.mem = test_mem};
    io_buf_output output = io_output_to_buf(&text);
    text_printer *printer;
    col_array batch;
    CHECK_OK(col_init(test_mem, &schema, &batch, &test_error));
    for (size_t i = 0; i < COUNT_OF(row); i++)
        CHECK_OK(col_parse_value(&batch.children[i], span_of_text(row[i]), &test_error));
    CHECK_OK(print_table_open(test_mem, &schema, 26, &output.output, &printer, &test_error));
    CHECK_OK(printer->add(printer, &batch, 1, &test_error));
    CHECK_OK(printer->finish(printer, &test_error));
    assert_string_equal(buf_text(&text), "id  note\n"
                                         "--  ----------------------\n"
                                         " 1  a long note about 東…\n"
                                         "(2 more columns: big, more)\n");
    printer->free(printer);
    col_clear(&batch);
    buf_clear(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(each_kernel_marks_delimiters_and_line_ends),
                                       TEST(a_narrow_table_cuts_text_and_names_what_it_hides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
