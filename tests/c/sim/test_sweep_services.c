/* Faults and crashes at every point of each table service. */
#include "sim/sweep.h"

#define OPTIONS(...)                                                                                                   \
    {.version = 1,                                                                                                     \
     .options = (const parka_option[]){__VA_ARGS__},                                                                   \
     .num_options = sizeof((parka_option[]){__VA_ARGS__}) / sizeof(parka_option)}
#define BY_HAND                                                                                                        \
    {"hoodie.compact.inline", "false"}, {"hoodie.clean.automatic", "false"}, {"hoodie.archive.automatic", "false"}
#define SHORT_HISTORY                                                                                                  \
    {"hoodie.clean.policy", "KEEP_LATEST_COMMITS"}, {"hoodie.clean.commits.retained", "3"},                            \
        {"hoodie.keep.min.commits", "4"}, {"hoodie.keep.max.commits", "5"}

static const parka_open_options by_hand = OPTIONS(BY_HAND);

static parka_status serve(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)commit;
    parka_status rc = parka_table_service(table, self->argument, NULL, &test_error);
    bool was_dropped = rc == PARKA_BAD_INPUT && strstr(test_error.message, "has no savepoint");
    return was_dropped ? PARKA_OK : rc;
}

static sweep_subject subject_of(const char *name, parka_service_options *service, const char *evidence) {
    service->version = 1;
    return (sweep_subject){
        .name = name, .options = by_hand, .run = serve, .argument = service, .is_service = true, .evidence = evidence};
}

static void serve_first(sweep_subject *subject, parka_service service) {
    process p;
    process_start(&p, &subject->disk, &subject->options);
    CHECK_OK(
        parka_table_service(p.table, &(parka_service_options){.version = 1, .service = service}, NULL, &test_error));
    assert_int_equal(process_stop(&p), 0);
}

static parka_status raise_fares(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)self;
    return trips_write(table, PARKA_UPSERT, TRIPS({4, 9, "rome", 41, false}, {5, 9, "lima", 50, false}), commit,
                       &test_error);
}

static uint64_t raised_fares(void) {
    return trips_expected(TRIPS(SWEEP_OSLO_ROWS, {4, 9, "rome", 41, false}, {5, 9, "lima", 50, false}));
}

/* The writer is killed as it is about to publish. */
static void die_at_commit(process *p, const char *key) {
    if (text_ends(key, "commit") && !disk_find(p->disk, key)) process_arm(p, FAULT_KILL, 1);
}

static parka_commit write_first(sweep_subject *subject, bool dies) {
    process p;
    parka_commit commit = {0};
    process_start(&p, &subject->disk, &subject->options);
    if (dies) p.hooks.before_call = die_at_commit;
    assert_int_equal(raise_fares(subject, p.table, &commit), dies ? PARKA_COMMIT_UNKNOWN : PARKA_OK);
    assert_int_equal(process_stop(&p), 0);
    return commit;
}

#define FOR_EACH_TYPE(type) for (parka_table_type type = PARKA_TABLE_COW; (type) <= PARKA_TABLE_MOR; (type)++)

static void compaction_is_whole(void **state) {
    (void)state;
    sweep_subject subject = subject_of("compact", &(parka_service_options){.service = PARKA_COMPACT}, ".parquet");
    sweep_load(&subject, PARKA_TABLE_MOR, 2);
    sweep(&subject);
}

static void log_compaction_is_whole(void **state) {
    (void)state;
    sweep_subject subject =
        subject_of("compact logs", &(parka_service_options){.service = PARKA_COMPACT_LOGS}, ".log.");
    sweep_load(&subject, PARKA_TABLE_MOR, 3);
    sweep(&subject);
}

static void clustering_is_whole(void **state) {
    (void)state;
    const parka_open_options no_packing = OPTIONS(BY_HAND, {"hoodie.parquet.small.file.limit", "0"});
    FOR_EACH_TYPE(type) {
        sweep_subject subject =
            subject_of("cluster", &(parka_service_options){.service = PARKA_CLUSTER}, "replacecommit");
        subject.options = no_packing;
        sweep_load(&subject, type, 2);
        subject.options = by_hand;
        sweep(&subject);
    }
}

static void cleaning_is_whole(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        sweep_subject subject =
            subject_of("clean", &(parka_service_options){.service = PARKA_CLEAN, .retain_commits = 1}, "oslo/");
        sweep_load(&subject, type, 3);
        if (type == PARKA_TABLE_MOR) serve_first(&subject, PARKA_COMPACT);
        subject.kept = write_first(&subject, false);
        subject.before = subject.after = raised_fares();
        sweep(&subject);
    }
}

static void archival_is_whole(void **state) {
    (void)state;
    const parka_open_options options = OPTIONS(BY_HAND, SHORT_HISTORY);
    FOR_EACH_TYPE(type) {
        sweep_subject subject = subject_of("archive", &(parka_service_options){.service = PARKA_ARCHIVE}, "commit.req");
        subject.options = options;
        sweep_load(&subject, type, 5);
        serve_first(&subject, type == PARKA_TABLE_MOR ? PARKA_COMPACT : PARKA_ARCHIVE);
        for (int i = 0; i < 5; i++) write_first(&subject, false);
        subject.before = subject.after = raised_fares();
        sweep(&subject);
    }
}

static const parka_open_options version_6 = OPTIONS(BY_HAND, SHORT_HISTORY, {"hoodie.table.version", "6"});

static void archival_is_whole_in_version_6(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        sweep_subject subject =
            subject_of("archive version 6", &(parka_service_options){.service = PARKA_ARCHIVE}, "commit.req");
        subject.options = version_6;
        subject.thinning = 3;
        sweep_load(&subject, type, 4);
        serve_first(&subject, type == PARKA_TABLE_MOR ? PARKA_COMPACT : PARKA_ARCHIVE);
        for (int i = 0; i < 4; i++) write_first(&subject, false);
        subject.before = subject.after = raised_fares();
        sweep(&subject);
    }
}

/* The target lies inside the archive's first file, and the second file goes whole. */
static void a_restore_to_an_archived_commit_is_whole_in_version_6(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        parka_service_options options = {.service = PARKA_RESTORE};
        sweep_subject subject = subject_of("restore version 6", &options, ".commits_.archive");
        subject.options = version_6;
        subject.thinning = 3;
        sweep_load(&subject, type, 1);
        options.timestamp = subject.kept.requested_time;
        for (int i = 0; i < 5; i++) {
            write_first(&subject, false);
            if (i >= 3) serve_first(&subject, PARKA_ARCHIVE);
        }
        subject.before = raised_fares();
        sweep(&subject);
    }
}

static void savepoints_are_whole(void **state) {
    (void)state;
    for (parka_service service = PARKA_SAVEPOINT; service <= PARKA_DROP_SAVEPOINT; service++) {
        parka_service_options options = {.service = service};
        sweep_subject subject =
            subject_of(service == PARKA_SAVEPOINT ? "save" : "drop savepoint", &options, ".savepoint");
        sweep_load(&subject, PARKA_TABLE_COW, 1);
        options.timestamp = subject.kept.requested_time;
        if (service == PARKA_DROP_SAVEPOINT) serve_first(&subject, PARKA_SAVEPOINT);
        sweep(&subject);
    }
}

static void a_restore_is_whole(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        parka_service_options options = {.service = PARKA_RESTORE};
        sweep_subject subject = subject_of("restore", &options, "lima/");
        process p;
        sweep_load(&subject, type, 1);
        options.timestamp = subject.kept.requested_time;
        process_start(&p, &subject.disk, &subject.options);
        CHECK_OK(trips_write(p.table, PARKA_UPSERT, TRIPS({4, 8, "rome", 49, false}), NULL, &test_error));
        assert_int_equal(process_stop(&p), 0);
        write_first(&subject, false);
        subject.before = raised_fares();
        sweep(&subject);
    }
}

static void a_rollback_is_whole(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        parka_service_options options = {.service = PARKA_ROLLBACK};
        sweep_subject subject = subject_of("roll back a dead write", &options, "rome/");
        sweep_load(&subject, type, 1);
        write_first(&subject, true);
        sweep(&subject);

        subject.name = "roll back a commit";
        sweep_load(&subject, type, 1);
        parka_commit latest = write_first(&subject, false);
        options.timestamp = latest.requested_time;
        subject.before = raised_fares();
        sweep(&subject);
    }
}

static void a_write_outlives_the_services_that_follow_it(void **state) {
    (void)state;
    const parka_open_options inline_services =
        OPTIONS(SHORT_HISTORY, {"hoodie.compact.inline", "true"}, {"hoodie.compact.inline.max.delta.commits", "2"});
    FOR_EACH_TYPE(type) {
        sweep_subject subject = {.name = "inline services", .options = by_hand, .run = raise_fares, .thinning = 2};
        sweep_load(&subject, type, 6);
        subject.options = inline_services;
        subject.after = raised_fares();
        sweep(&subject);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(compaction_is_whole),
                                       TEST(log_compaction_is_whole),
                                       TEST(clustering_is_whole),
                                       TEST(cleaning_is_whole),
                                       TEST(archival_is_whole),
                                       TEST(archival_is_whole_in_version_6),
                                       TEST(a_restore_to_an_archived_commit_is_whole_in_version_6),
                                       TEST(savepoints_are_whole),
                                       TEST(a_restore_is_whole),
                                       TEST(a_rollback_is_whole),
                                       TEST(a_write_outlives_the_services_that_follow_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
