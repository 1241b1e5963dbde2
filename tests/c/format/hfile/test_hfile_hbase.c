/* Reads the HFiles that HBase wrote for Hudi's tests. They lie beside the repository, so a clone may lack them. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "numbered_hfile.h"
#include "sample.h"

#define PUBLIC_FOLDER "../../shared/public/hfiles/hudi_1_0_hbase_2_4_"
#define EXIT_SKIPPED 77 /* As CMakeLists.txt tells ctest. */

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

static bool has_public_files(void) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s../../../" PUBLIC_FOLDER "9_no_entry.hfile",
             (int)(strlen(__FILE__) - strlen("test_hfile_hbase.c")), __FILE__);
    return access(path, R_OK) == 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_files_that_hbase_wrote_are_read)};

    /* CI has the files, and fails without them. */
    if (!getenv("CI") && !has_public_files()) {
        puts("skipped: needs the test data in ../shared");
        return EXIT_SKIPPED;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
