/* Faults and crashes at every point of publishing. After each, the views show the old rows or the new, and a recovery
 * brings them up to date. */
#include "sim/sweep.h"

static const parka_option published[] = {
    {"parka.publish", "iceberg,delta"}, {"hoodie.compact.inline", "false"}, {"hoodie.clean.automatic", "false"}};

static sweep_subject loaded(const char *name, parka_table_type type, bool is_published) {
    sweep_subject subject = {.name = name, .without_cdc = true, .thinning = 2, .reads_views = is_published};
    subject.options = (parka_open_options){
        .version = 1, .options = published + !is_published, .num_options = COUNT_OF(published) - !is_published};
    sweep_load(&subject, type, 2);
    return subject;
}

static parka_status raise_fares(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)self;
    return trips_write(table, PARKA_UPSERT, TRIPS({1, 9, "oslo", 12, false}, {4, 9, "rome", 41, false}), commit,
                       &test_error);
}

static uint64_t raised_fares(void) {
    return trips_expected(TRIPS({1, 9, "oslo", 12, false}, {2, 5, "oslo", 20, false}, {4, 9, "rome", 41, false}));
}

static parka_commit raise_fares_first(sweep_subject *subject) {
    process p;
    parka_commit commit;
    process_start(&p, &subject->disk, &subject->options);
    CHECK_OK(raise_fares(subject, p.table, &commit));
    assert_int_equal(process_stop(&p), 0);
    subject->before = raised_fares();
    return commit;
}

static parka_status serve(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)commit;
    return parka_table_service(table, self->argument, NULL, &test_error);
}

static parka_status publish(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)commit;
    return parka_table_publish(table, self->argument, &test_error);
}

static void the_views_follow_a_write(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        sweep_subject subject = loaded("write", type, true);
        subject.run = raise_fares;
        subject.after = raised_fares();
        sweep(&subject);
    }
}

static void a_clean_keeps_what_the_views_name(void **state) {
    (void)state;
    sweep_subject subject = loaded("clean", PARKA_TABLE_MOR, true);
    subject.kept = raise_fares_first(&subject);
    subject.after = subject.before;
    subject.is_service = true;
    subject.run = serve;
    subject.argument = &(parka_service_options){.version = 1, .service = PARKA_CLEAN, .retain_commits = 1};
    sweep(&subject);
}

static void the_views_follow_a_restore(void **state) {
    (void)state;
    sweep_subject subject = loaded("restore", PARKA_TABLE_COW, true);
    raise_fares_first(&subject);
    subject.reads_views = false; /* The discarded files are gone before the views can follow. */
    subject.is_service = true;
    subject.run = serve;
    subject.argument =
        &(parka_service_options){.version = 1, .service = PARKA_RESTORE, .timestamp = subject.kept.requested_time};
    sweep(&subject);
}

static void publishing_begins_and_ends_whole(void **state) {
    (void)state;
    for (int drops = 0; drops < 2; drops++) {
        sweep_subject subject = loaded(drops ? "drop" : "publish", PARKA_TABLE_MOR, drops);
        parka_publish_options options = {.version = 1, .formats = drops ? NULL : "iceberg,delta", .drop = drops};
        subject.reads_views = false;
        subject.is_service = true;
        subject.run = publish;
        subject.argument = &options;
        subject.evidence = "version-hint.text";
        sweep(&subject);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_views_follow_a_write), TEST(a_clean_keeps_what_the_views_name),
                                       TEST(the_views_follow_a_restore), TEST(publishing_begins_and_ends_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
