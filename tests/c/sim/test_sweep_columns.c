/* Faults and crashes at every point of a change of columns. */
#include "sim/sweep.h"

static const parka_option statistics[] = {{"hoodie.metadata.index.column.stats.enable", "true"}};

static parka_status alter(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    return parka_table_alter_columns(table, self->argument, 2, NULL, commit, &test_error);
}

static uint64_t digest_after(sweep_subject *subject) {
    disk d = disk_copy(&subject->disk);
    process p;
    uint64_t digest;
    process_start(&p, &d, &subject->options);
    CHECK_OK(alter(subject, p.table, NULL));
    CHECK_OK(trips_digest(p.table, NULL, &digest, &test_error));
    assert_int_equal(process_stop(&p), 0);
    disk_clear(&d);
    return digest;
}

static void sweep_change(parka_table_type type, bool with_statistics) {
    static const parka_column_change changes[] = {{PARKA_COLUMN_RENAME, "fare", .new_name = "price"},
                                                  {PARKA_COLUMN_SET_TYPE, "price", .type = "decimal(9,2)"}};
    sweep_subject subject = {
        .name = with_statistics ? "alter with statistics" : "alter",
        .options = {.version = 1, .options = statistics, .num_options = with_statistics ? COUNT_OF(statistics) : 0},
        .run = alter,
        .argument = changes,
        .thinning = 2};
    sweep_load(&subject, type, 1);
    subject.after = digest_after(&subject);
    assert_int_not_equal(subject.after, subject.before);
    sweep(&subject);
}

static void a_change_of_columns_is_whole(void **state) {
    (void)state;
    sweep_change(PARKA_TABLE_COW, true);
    sweep_change(PARKA_TABLE_MOR, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_change_of_columns_is_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
