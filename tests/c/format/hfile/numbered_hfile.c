#include "numbered_hfile.h"

#include <stdio.h>

#include "format/hfile/reader.h"
#include "sample.h"
#include "soak.h"

span numbered(char text[160], const char *start, unsigned number, const char *end) {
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

void check_numbered(span bytes, const numbered_file *shape) {
    hfile *file;
    CHECK_OK(hfile_open_span(test_mem, bytes, &file, &test_error));
    assert_int_equal(hfile_num_rows(file), shape->keys * shape->copies);
    hfile_cursor cursor = hfile_cursor_of(file);
    check_in_order(&cursor, shape);
    check_at_random(&cursor, shape);
    hfile_cursor_clear(&cursor);
    hfile_free(file);
}
