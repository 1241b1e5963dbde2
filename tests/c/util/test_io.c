#include <unistd.h>

#include "sample.h"
#include "util/io.h"

static void numbers_have_their_wire_form_and_reads_stop_at_the_end(void **state) {
    (void)state;
    buf b = {.mem = test_mem};
    buf_put_be32(&b, 0x01020304);
    buf_put_be64(&b, 5);
    buf_put_varint(&b, 300);
    buf_put_zigzag(&b, INT64_MIN);
    check_bytes(buf_span(&b), sample_bytes("%01%02%03%04%00%00%00%00%00%00%00%05%ac%02%ff%ff%ff%ff%ff%ff%ff%ff%ff%01"));
    for (size_t size = 0; size <= b.size; size++) {
        span in = {b.data, size}, part;
        uint32_t narrow = 0;
        uint64_t wide = 0, count = 0;
        int64_t least = 0;
        bool whole =
            cur_be32(&in, &narrow) && cur_be64(&in, &wide) && cur_varint(&in, &count) && cur_zigzag(&in, &least);
        assert_int_equal(whole, size == b.size);
        assert_true(!whole || (narrow == 0x01020304 && wide == 5 && count == 300 && least == INT64_MIN));
        assert_false(cur_take(&in, UINT64_MAX, &part));
    }
    buf_clear(&b);
}

static void check_input(io_input *in) {
    char text[4] = "";
    buf all = {.mem = test_mem};
    CHECK_OK(io_read(in, 3, text, 3, &test_error));
    assert_string_equal(text, "def");
    CHECK_OK(io_read_all(in, &all, &test_error));
    assert_string_equal(buf_text(&all), "abcdef");
    CHECK_FAILS(io_read(in, 4, text, 3, &test_error), PARKA_CORRUPT, "past the end");
    CHECK_FAILS(io_read(in, UINT64_MAX, text, 2, &test_error), PARKA_CORRUPT, "past the end");
    buf_clear(&all);
}

static void spans_and_files_are_read_within_their_bounds(void **state) {
    (void)state;
    io_input *in;
    int fd;
    CHECK_OK(io_open_span(test_mem, span_of_text("abcdef"), &in, &test_error));
    check_input(in);
    io_close(in);

    CHECK_OK(io_scratch_file(NULL, &fd, &test_error));
    CHECK_OK(io_write_fd(fd, span_of_text("abcdef"), "scratch", &test_error));
    CHECK_OK(io_open_fd(test_mem, fd, "scratch", &in, &test_error));
    check_input(in);
    assert_int_equal(ftruncate(fd, 2), 0);
    CHECK_FAILS(io_read(in, 0, (char[3]){0}, 3, &test_error), PARKA_IO, "scratch became shorter");
    io_close(in);
}

static void failures_name_the_path(void **state) {
    (void)state;
    io_input *in;
    int fd;
    CHECK_FAILS(io_open_path(test_mem, "no/such/file", &in, &test_error), PARKA_NOT_FOUND, "cannot open no/such/file");
    CHECK_FAILS(io_open_path(test_mem, ".", &in, &test_error), PARKA_IO, ". is a folder");
    CHECK_FAILS(io_scratch_file("no/such/folder", &fd, &test_error), PARKA_IO, "no/such/folder");
}

static void a_message_keeps_its_cause_however_deep_it_was_found(void **state) {
    (void)state;
    err_describe(&test_error, PARKA_CORRUPT, "the cause");
    CHECK_FAILS(err_wrap(&test_error, PARKA_IO, "file %d", 1), PARKA_IO, "file 1: the cause");
    for (int depth = 0; depth < 200; depth++) err_prefix(&test_error, PARKA_IO, "level %d", depth);
    assert_memory_equal(test_error.message, "level 199: ...", 14);
    assert_non_null(strstr(test_error.message, "file 1: the cause"));
    assert_int_equal(test_error.code, PARKA_IO);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(numbers_have_their_wire_form_and_reads_stop_at_the_end),
        TEST(spans_and_files_are_read_within_their_bounds),
        TEST(failures_name_the_path),
        TEST(a_message_keeps_its_cause_however_deep_it_was_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
