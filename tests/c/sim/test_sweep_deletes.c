/* Faults and crashes at every point of an erasure, and of the expiry of tombstones. */
#include "sim/sweep.h"

static const parka_option short_history[] = {{"hoodie.clean.automatic", "false"},
                                             {"hoodie.clean.policy", "KEEP_LATEST_COMMITS"},
                                             {"hoodie.clean.commits.retained", "2"}};
static const parka_option record_index[] = {{"hoodie.metadata.record.index.enable", "true"},
                                            {"hoodie.metadata.record.index.min.filegroup.count", "1"}};

static void write_first(sweep_subject *subject, const trip *rows, size_t count, parka_commit *out) {
    process p;
    process_start(&p, &subject->disk, &subject->options);
    CHECK_OK(trips_write(p.table, PARKA_UPSERT, rows, count, out, &test_error));
    assert_int_equal(process_stop(&p), 0);
}

/* An erasure that reports success has left a later one nothing to do. */
static parka_status erase(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)commit;
    char *report;
    TRY(parka_table_erase(table, self->argument, NULL, NULL, &test_error));
    TRY(parka_table_erase(table, "id IN (5, 9)", &(parka_erase_options){.version = 1, .dry_run = true}, &report,
                          &test_error));
    bool is_finished = strstr(report, "\"tombstones\":0,\"file_groups\":0,");
    parka_text_free(report);
    return is_finished ? PARKA_OK : err_set(&test_error, PARKA_CORRUPT, "the erasure left something");
}

static void sweep_erasure(parka_table_type type, bool with_metadata) {
    sweep_subject subject = {
        .name = with_metadata ? "erase with a record index" : "erase",
        .options = {.version = 1, .options = record_index, .num_options = with_metadata ? COUNT_OF(record_index) : 0},
        .run = erase,
        .argument = "fare IN (50, 51, 90)",
        .is_service = true,
        .goes_on_after_its_commit = true,
        .thinning = 2};
    sweep_load(&subject, type, 1);
    write_first(&subject, TRIPS({5, 1, "oslo", 50, false}, {9, 1, "oslo", 90, false}), NULL);
    write_first(&subject, TRIPS({5, 2, "lima", 51, false}, {9, 2, "oslo", 0, true}), NULL);
    subject.before = trips_expected(TRIPS(SWEEP_ROWS, {5, 2, "lima", 51, false}));
    sweep(&subject);
}

static void an_erasure_is_finished_by_the_next(void **state) {
    (void)state;
    sweep_erasure(PARKA_TABLE_COW, true);
    sweep_erasure(PARKA_TABLE_MOR, false);
}

static parka_status clean(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)self;
    (void)commit;
    return parka_table_service(table, &(parka_service_options){.version = 1, .service = PARKA_CLEAN}, NULL,
                               &test_error);
}

static void expiry_is_whole(void **state) {
    (void)state;
    sweep_subject subject = {
        .name = "expire",
        .options = {.version = 1, .options = short_history, .num_options = COUNT_OF(short_history)},
        .run = clean,
        .is_service = true};
    sweep_load(&subject, PARKA_TABLE_MOR, 1);
    write_first(&subject, TRIPS({8, 1, "oslo", 0, true}), NULL);
    write_first(&subject, TRIPS({9, 1, "oslo", 0, true}), &subject.kept);
    sweep(&subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(an_erasure_is_finished_by_the_next), TEST(expiry_is_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
