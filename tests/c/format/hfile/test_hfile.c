#include <stdio.h>
#include <unistd.h>

#include "format/hfile/reader.h"
#include "format/hfile/spec.h"
#include "format/hfile/writer.h"
#include "format/log/data.h"
#include "sample.h"
#include "soak.h"

#define PUBLIC_FOLDER "../../shared/public/hfiles/hudi_1_0_hbase_2_4_"
#define TEN_AS "aaaaaaaaaa"
#define LONG_START "hudi-key-" TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS "-"

/* Row n has the key <start><n, in nine digits><end>. */
typedef struct {
    const char *name, *start, *end;
    unsigned keys, copies;
} numbered_file;

static span numbered(char text[160], const char *start, unsigned number, const char *end) {
    snprintf(text, 160, "%s%09u%s", start, number, end);
    return span_of_text(text);
}

static void check_in_order(hfile_cursor *cursor, const numbered_file *shape) {
    char text[160];
    CHECK_OK(hfile_seek(cursor, (span){0}, &test_error));
    for (unsigned row = 0; row < shape->keys * shape->copies; row++) {
        assert_true(cursor->valid);
        check_bytes(cursor->key, numbered(text, shape->start, row / shape->copies, shape->end));
        if (row % shape->copies == 0)
            check_bytes(cursor->value, numbered(text, "hudi-value-", row / shape->copies, ""));
        CHECK_OK(hfile_next(cursor, &test_error));
    }
    assert_false(cursor->valid);
}

static void check_at_random(hfile_cursor *cursor, const numbered_file *shape) {
    char text[160];
    uint64_t seed = shape->keys;
    bool found;
    for (unsigned round = soak_count(100, 5000); round; round--) {
        unsigned number = (unsigned)(test_random(&seed) % (shape->keys + 2));
        CHECK_OK(hfile_find(cursor, numbered(text, shape->start, number, shape->end), &found, &test_error));
        assert_int_equal(found, number < shape->keys);
        if (found) check_bytes(cursor->value, numbered(text, "hudi-value-", number, ""));
        CHECK_OK(hfile_find(cursor, numbered(text, shape->start, number, "~"), &found, &test_error));
        assert_false(found);
        CHECK_OK(hfile_seek(cursor, span_of_text(text), &test_error));
        assert_int_equal(cursor->valid, number + 1 < shape->keys);
        if (cursor->valid) check_bytes(cursor->key, numbered(text, shape->start, number + 1, shape->end));
    }
}

static void check_numbered(span bytes, const numbered_file *shape) {
    hfile *file;
    CHECK_OK(hfile_open_span(test_mem, bytes, &file, &test_error));
    assert_int_equal(hfile_num_rows(file), shape->keys * shape->copies);
    hfile_cursor cursor = hfile_cursor_of(file);
    check_in_order(&cursor, shape);
    check_at_random(&cursor, shape);
    hfile_cursor_clear(&cursor);
    hfile_free(file);
}

static void the_files_that_hbase_wrote_are_read(void **state) {
    (void)state;
    static const numbered_file files[] = {
        {"13_16KB_GZ_20000_fake_first_key", "hudi-key-", "-abcdefghij", 20000, 1},
        {"13_1KB_GZ_10000_large_keys_deep_index", LONG_START, "", 10000, 1},
        {"13_1KB_GZ_20000_large_keys", LONG_START, "", 20000, 1},
        {"9_16KB_GZ_20000", "hudi-key-", "", 20000, 1},
        {"9_16KB_GZ_200_20_non_unique", "hudi-key-", "", 200, 21},
        {"9_16KB_NONE_5000", "hudi-key-", "", 5000, 1},
        {"9_512KB_GZ_20000", "hudi-key-", "", 20000, 1},
        {"9_64KB_NONE_5000", "hudi-key-", "", 5000, 1},
        {"9_no_entry", "hudi-key-", "", 0, 1},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char path[200];
        snprintf(path, sizeof path, PUBLIC_FOLDER "%s.hfile", files[i].name);
        check_numbered(sample_file(path), &files[i]);
    }
}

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

/* CI has the files of other engines, and fails without them. */
static bool has_public_files(void) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s../../../" PUBLIC_FOLDER "9_no_entry.hfile",
             (int)(strlen(__FILE__) - strlen("test_hfile.c")), __FILE__);
    return getenv("CI") || access(path, R_OK) == 0;
}

int main(void) {
    const struct CMUnitTest own[] = {
        TEST(what_is_written_is_read_back),
        TEST(keys_in_the_order_of_utf16_are_found),
        TEST(a_log_block_gets_its_key_column_from_the_rows),
        TEST(damage_and_lack_of_memory_are_errors),
    };
    const struct CMUnitTest public[] = {TEST(the_files_that_hbase_wrote_are_read)};
    return cmocka_run_group_tests(own, NULL, NULL) +
           (has_public_files() ? cmocka_run_group_tests(public, NULL, NULL) : 0);
}
