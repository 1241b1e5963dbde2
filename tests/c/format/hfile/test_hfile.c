#include "format/hfile/reader.h"
#include "format/hfile/spec.h"
#include "format/hfile/writer.h"
#include "format/log/data.h"
#include "numbered_hfile.h"
#include "sample.h"

static parka_status write_numbered(hfile_options options, unsigned keys, buf *out) {
    io_buf_output sink = io_output_to_buf(out);
    char key[160], value[160];
    hfile_writer *writer;
    parka_status rc;
    TRY(hfile_writer_new(test_mem, &sink.output, options, &writer, &test_error));
    for (unsigned i = 0; i < keys; i++)
        TRY_DONE(hfile_write_row(writer, numbered(key, LONG_START, i, TEN_AS), numbered(value, "hudi-value-", i, ""),
                                 &test_error));
    TRY_DONE(hfile_write_info(writer, "schema", span_of_text("\"bytes\""), &test_error));
    rc = hfile_writer_finish(writer, NULL, &test_error);
done:
    hfile_writer_free(writer);
    return rc;
}

static void what_is_written_is_read_back(void **state) {
    (void)state;
    static const unsigned counts[] = {0, 1, 3000};
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        buf bytes = {.mem = test_mem};
        hfile *file;
        span schema;
        CHECK_OK(write_numbered((hfile_options){.gzip = i % 2, .block_bytes = 1000}, counts[i / 2], &bytes));
        check_numbered(buf_span(&bytes), &(numbered_file){"", LONG_START, TEN_AS, counts[i / 2], 1});
        CHECK_OK(hfile_open_span(test_mem, buf_span(&bytes), &file, &test_error));
        assert_true(hfile_info(file, "schema", &schema) && span_is(schema, "\"bytes\""));
        hfile_free(file);
        buf_clear(&bytes);
    }
}

/* Each row's value is an Avro record of an empty string and the row's number. */
static void write_keys(const char *const *keys, size_t count, buf *out) {
    io_buf_output sink = io_output_to_buf(out);
    hfile_writer *writer;
    CHECK_OK(hfile_writer_new(test_mem, &sink.output, (hfile_options){0}, &writer, &test_error));
    for (size_t i = 0; i < count; i++)
        CHECK_OK(
            hfile_write_row(writer, span_of_text(keys[i]), (span){(uint8_t[]){0, (uint8_t)(2 * i)}, 2}, &test_error));
    CHECK_FAILS(hfile_write_row(writer, span_of_text(keys[0]), (span){0}, &test_error), PARKA_BAD_INPUT,
                "out of order");
    CHECK_OK(hfile_writer_finish(writer, NULL, &test_error));
    hfile_writer_free(writer);
}

static void keys_in_the_order_of_utf16_are_found(void **state) {
    (void)state;
    static const char *const keys[] = {"a", "\xEF\xBD\x9E!", "\xF0\x9F\x98\x80"};
    buf bytes = {.mem = test_mem};
    hfile *file;
    bool found;
    write_keys(keys, COUNT_OF(keys), &bytes);
    for (size_t i = 0, swapped = 0; swapped < 2; i++) { /* The first of each is in its cell. */
        if (memcmp(bytes.data + i, keys[1 + swapped], 4) == 0) memcpy(bytes.data + i, keys[2 - swapped++], 4);
    }
    bytes.data[HFILE_MAGIC_BYTES + 16] = HFILE_NO_CHECKSUM;
    CHECK_OK(hfile_open_span(test_mem, buf_span(&bytes), &file, &test_error));
    hfile_cursor cursor = hfile_cursor_of(file);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        CHECK_OK(hfile_find(&cursor, span_of_text(keys[i]), &found, &test_error));
        assert_true(found);
        assert_int_equal(cursor.value.at[1] / 2, i ? 3 - i : 0);
    }
    hfile_cursor_clear(&cursor);
    hfile_free(file);
    buf_clear(&bytes);
}

static void a_log_block_gets_its_key_column_from_the_rows(void **state) {
    (void)state;
    const char *schema =
        "{'type':'record','name':'r','fields':[{'name':'key','type':'string'},{'name':'n','type':'int'}]}";
    buf bytes = {.mem = test_mem};
    col_array columns[2];
    log_data *data;
    write_keys((const char *[]){"a", "bc"}, 2, &bytes);
    log_block block = {LOG_HFILE, .header[LOG_KEY_SCHEMA] = span_of_text(sample_json(schema)),
                       .content = buf_span(&bytes)};
    CHECK_OK(log_data_open(test_mem, &block, &data, &test_error));
    CHECK_OK(log_data_read(data, (size_t[]){0, 1}, 2, NULL, columns, &test_error));
    CHECK_ROWS(&columns[0], "['a','bc']");
    CHECK_ROWS(&columns[1], "[0,1]");
    col_clear(&columns[0]);
    col_clear(&columns[1]);
    log_data_free(data);
    buf_clear(&bytes);
}

static parka_status read_everything(span bytes) {
    hfile *file;
    TRY(hfile_open_span(test_mem, bytes, &file, &test_error));
    hfile_cursor cursor = hfile_cursor_of(file);
    parka_status rc = hfile_seek(&cursor, (span){0}, &test_error);
    while (!rc && cursor.valid) rc = hfile_next(&cursor, &test_error);
    hfile_cursor_clear(&cursor);
    hfile_free(file);
    return rc;
}

static parka_status write_some(span unused) {
    (void)unused;
    buf bytes = {.mem = test_mem};
    parka_status rc = write_numbered((hfile_options){.gzip = true, .block_bytes = 1000}, 20, &bytes);
    buf_clear(&bytes);
    return rc;
}

static void damage_and_lack_of_memory_are_errors(void **state) {
    (void)state;
    sweep_allocations(write_some, (span){0});
    for (int gzip = 0; gzip < 2; gzip++) {
        static uint8_t copy[16 << 10]; /* The sweeps want an empty pool. */
        buf bytes = {.mem = test_mem};
        CHECK_OK(write_numbered((hfile_options){.gzip = gzip, .block_bytes = 400}, 20, &bytes));
        span file = {memcpy(copy, bytes.data, MIN(bytes.size, sizeof copy)), MIN(bytes.size, sizeof copy)};
        buf_clear(&bytes);
        sweep_allocations(read_everything, file);
        sweep_damage(read_everything, file);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(what_is_written_is_read_back),
        TEST(keys_in_the_order_of_utf16_are_found),
        TEST(a_log_block_gets_its_key_column_from_the_rows),
        TEST(damage_and_lack_of_memory_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
