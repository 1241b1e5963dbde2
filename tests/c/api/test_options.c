/* Structs from an older parka.h. Each lies just before a page that cannot be read, so reading too far is a crash. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/options.h"
#include "check.h"

/* As release 0.1.0 declared them. */
typedef struct {
    uint32_t version;
    struct ArrowArrayStream *stream;
    const char *const *paths;
    size_t num_paths;
    const parka_option *file_options;
    size_t num_file_options;
} first_input;

typedef struct {
    uint32_t version;
    parka_format format;
    const char *path;
    int64_t limit;
    const char *compression;
    uint32_t width;
    bool no_header, escape_formulas;
} first_export_options;

static const void *before_a_wall(const void *bytes, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED && !mprotect(pages + page, page, PROT_NONE));
    return memcpy(pages + page - size, bytes, size);
}

static void a_program_of_the_first_release_still_copies_a_file(void **state) {
    (void)state;
    char from[] = "/tmp/parka-options-XXXXXX.csv", to[sizeof from + 4], copied[32] = "";
    int fd = mkstemps(from, 4);
    assert_int_equal(write(fd, "id\n1\n2\n", 7), 7);
    close(fd);
    (void)snprintf(to, sizeof to, "%s.csv", from);

    first_input input = {.version = 1, .paths = (const char *[]){from}, .num_paths = 1};
    first_export_options output = {.version = 1, .format = PARKA_FORMAT_CSV, .path = to, .limit = 1};
    struct ArrowArrayStream rows;
    CHECK_OK(parka_files_read(before_a_wall(&input, sizeof input), NULL, &rows, &test_error));
    CHECK_OK(parka_export(&rows, before_a_wall(&output, sizeof output), NULL, &test_error));

    FILE *file = fopen(to, "re");
    if (!file) abort(); /* The linter does not know that cmocka's checks end the test. */
    assert_int_equal(fread(copied, 1, sizeof copied - 1, file), 5);
    assert_string_equal(copied, "id\n1\n");
    assert_int_equal(fclose(file) | unlink(from) | unlink(to), 0);
}

static void later_fields_take_their_defaults(void **state) {
    (void)state;
    parka_ingest_options given = {.version = 1, .user_data = &given, .retry_quarantine = true}, taken;
    memset(&taken, 0xFF, sizeof taken);
    CHECK_OK(api_read_options(&given, &taken, &test_error));
    assert_ptr_equal(taken.user_data, &given);
    assert_false(taken.retry_quarantine);
    assert_null(taken.unavailable_value);

    parka_export_options defaults;
    CHECK_OK(api_read_options(NULL, &defaults, &test_error));
    assert_true(defaults.limit == -1);
}

static void an_unknown_version_is_refused_before_more_is_read(void **state) {
    (void)state;
    parka_scan_options taken, newest = PARKA_SCAN_OPTIONS_INIT;
    const uint32_t versions[] = {0, newest.version + 1};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const void *given = before_a_wall(&versions[i], sizeof versions[i]);
        assert_int_equal(api_read_options(given, &taken, &test_error), PARKA_BAD_INPUT);
        assert_non_null(strstr(test_error.message, "parka_scan_options has the unknown version"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_program_of_the_first_release_still_copies_a_file),
                                       TEST(later_fields_take_their_defaults),
                                       TEST(an_unknown_version_is_refused_before_more_is_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
