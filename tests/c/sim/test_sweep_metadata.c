/* Faults and crashes at every point of what changes a metadata table. Each trial ends with an audit, which compares it
 * with the files and keys. */
#include "sim/sweep.h"

#define THINNING 3

static const parka_option every_index[] = {
    {"hoodie.compact.inline", "false"},
    {"hoodie.clean.automatic", "false"},
    {"hoodie.archive.automatic", "false"},
    {"hoodie.keep.min.commits", "2"},
    {"hoodie.keep.max.commits", "3"},
    {"hoodie.metadata.compact.max.delta.commits", "100"},
    {"hoodie.metadata.record.index.min.filegroup.count", "2"},
    {"hoodie.metadata.index.column.stats.enable", "true"},
    {"hoodie.metadata.record.index.enable", "true"},
};
static const parka_open_options indexed = {.version = 1, .options = every_index, .num_options = COUNT_OF(every_index)};
static const parka_open_options plain = {
    .version = 1, .options = every_index, .num_options = COUNT_OF(every_index) - 2};

#define FOR_EACH_TYPE(type) for (parka_table_type type = PARKA_TABLE_COW; (type) <= PARKA_TABLE_MOR; (type)++)

/* An update, a delete, and an insert in a new partition. */
static parka_status change_rows(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)self;
    return trips_write(table, PARKA_UPSERT,
                       TRIPS({4, 9, "rome", 41, false}, {2, 9, "oslo", 0, true}, {5, 9, "lima", 50, false}), commit,
                       &test_error);
}

static uint64_t changed_rows(void) {
    return trips_expected(TRIPS({1, 6, "oslo", 11, false}, {4, 9, "rome", 41, false}, {5, 9, "lima", 50, false}));
}

static parka_status serve(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)commit;
    return parka_table_service(table, self->argument, NULL, &test_error);
}

static sweep_subject service_subject(const char *name, parka_service_options *service, const char *evidence) {
    service->version = 1;
    return (sweep_subject){.name = name,
                           .options = indexed,
                           .run = serve,
                           .argument = service,
                           .is_service = true,
                           .evidence = evidence,
                           .thinning = THINNING};
}

/* Changes the rows unless it is given a service to run. */
static parka_commit prepare(sweep_subject *subject, const parka_service_options *service) {
    process p;
    parka_commit commit = {0};
    process_start(&p, &subject->disk, &subject->options);
    CHECK_OK(service ? parka_table_service(p.table, service, NULL, &test_error)
                     : change_rows(subject, p.table, &commit));
    assert_int_equal(process_stop(&p), 0);
    return commit;
}

static void a_write_is_whole(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        sweep_subject subject = {.name = "upsert", .options = indexed, .run = change_rows, .thinning = THINNING};
        sweep_load(&subject, type, 1);
        subject.after = changed_rows();
        sweep(&subject);
    }
}

static parka_status replace_rows(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)self;
    return trips_write(table, PARKA_UPSERT,
                       TRIPS({1, 9, "oslo", 0, true}, {2, 9, "oslo", 0, true}, {5, 9, "lima", 50, false}), commit,
                       &test_error);
}

/* With no memory to speak of, each deleted key ends a log of the record index. */
static void a_write_of_several_logs_to_a_file_group_is_whole(void **state) {
    (void)state;
    sweep_subject subject = {.name = "small logs", .options = indexed, .run = replace_rows, .thinning = THINNING};
    sweep_load(&subject, PARKA_TABLE_MOR, 1);
    subject.options.memory_limit_bytes = 512;
    subject.after = trips_expected(TRIPS(SWEEP_ROME_ROWS, {5, 9, "lima", 50, false}));

    process p;
    disk copy = disk_copy(&subject.disk);
    process_start(&p, &copy, &subject.options);
    CHECK_OK(replace_rows(&subject, p.table, NULL));
    assert_int_equal(process_stop(&p), 0);
    assert_true(disk_count(&copy, ".log.2_") > 0);
    disk_clear(&copy);
    sweep(&subject);
}

static void clustering_is_whole(void **state) {
    (void)state;
    sweep_subject subject =
        service_subject("cluster", &(parka_service_options){.service = PARKA_CLUSTER, .sort_by = "fare"}, NULL);
    sweep_load(&subject, PARKA_TABLE_MOR, 1);
    sweep(&subject);
}

static void cleaning_is_whole(void **state) {
    (void)state;
    sweep_subject subject =
        service_subject("clean", &(parka_service_options){.service = PARKA_CLEAN, .retain_commits = 1}, "oslo/");
    sweep_load(&subject, PARKA_TABLE_COW, 2);
    subject.kept = prepare(&subject, NULL);
    subject.before = subject.after = changed_rows();
    sweep(&subject);
}

/* The two before it leave a slice to clean, and instants to archive. */
static void its_own_compaction_is_whole(void **state) {
    (void)state;
    parka_service_options archive = {.service = PARKA_ARCHIVE};
    sweep_subject subject = service_subject("compact metadata", &archive, NULL);
    sweep_load(&subject, PARKA_TABLE_COW, 2);
    for (int i = 0; i < 2; i++) {
        prepare(&subject, &archive);
        subject.kept = prepare(&subject, NULL);
    }
    subject.before = subject.after = changed_rows();
    sweep(&subject);
}

static void a_restore_is_whole(void **state) {
    (void)state;
    for (int folded = 0; folded < 2; folded++) {
        parka_service_options options = {.service = PARKA_RESTORE};
        sweep_subject subject = service_subject(folded ? "restore past a compaction" : "restore", &options, "lima/");
        sweep_load(&subject, folded ? PARKA_TABLE_COW : PARKA_TABLE_MOR, 1);
        options.timestamp = subject.kept.requested_time;
        prepare(&subject, NULL);
        if (folded) prepare(&subject, &(parka_service_options){.version = 1, .service = PARKA_ARCHIVE});
        subject.before = changed_rows();
        sweep(&subject);
    }
}

static void building_is_whole(void **state) {
    (void)state;
    for (int again = 0; again < 2; again++) {
        parka_service_options options = {.service = PARKA_BUILD_INDEX, .indexes = "column_stats,record_index"};
        sweep_subject subject = service_subject(again ? "build again" : "build", &options, NULL);
        subject.options = again ? indexed : plain;
        sweep_load(&subject, PARKA_TABLE_MOR, 1);
        sweep(&subject);
    }
}

static void dropping_is_whole(void **state) {
    (void)state;
    for (int all = 0; all < 2; all++) {
        parka_service_options options = {.service = PARKA_DROP_INDEX, .indexes = all ? NULL : "record_index"};
        sweep_subject subject = service_subject(all ? "drop all" : "drop one", &options, NULL);
        sweep_load(&subject, PARKA_TABLE_COW, 1);
        subject.options = plain;
        sweep(&subject);
    }
}

static parka_service_options by_fare(void) {
    parka_service_options options = PARKA_SERVICE_OPTIONS_INIT;
    options.service = PARKA_CREATE_INDEX;
    options.indexes = "by_fare";
    options.column = "fare";
    return options;
}

/* A retry may find that the first try has done its work. */
static parka_status serve_once(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    parka_status rc = serve(self, table, commit);
    bool is_done = strstr(test_error.message, "already has the index") || strstr(test_error.message, "has no index");
    return rc == PARKA_BAD_INPUT && is_done ? PARKA_OK : rc;
}

static void a_secondary_index_comes_and_goes_whole(void **state) {
    (void)state;
    for (int drops = 0; drops < 2; drops++) {
        parka_service_options create = by_fare(),
                              drop = {.version = 1, .service = PARKA_DROP_INDEX, .indexes = "by_fare"};
        sweep_subject subject = {.name = drops ? "drop secondary" : "create secondary",
                                 .options = plain,
                                 .run = serve_once,
                                 .argument = drops ? &drop : &create,
                                 .is_service = true,
                                 .thinning = THINNING};
        sweep_load(&subject, PARKA_TABLE_MOR, 1);
        if (drops) prepare(&subject, &create);
        sweep(&subject);
    }
}

static void a_write_keeps_every_kind_of_index_whole(void **state) {
    (void)state;
    parka_service_options create = by_fare();
    FOR_EACH_TYPE(type) {
        sweep_subject subject = {.name = "indexed upsert", .options = plain, .run = change_rows, .thinning = THINNING};
        sweep_load(&subject, type, 1);
        prepare(&subject,
                &(parka_service_options){.version = 1, .service = PARKA_BUILD_INDEX, .indexes = "bloom_filters"});
        prepare(&subject, &create);
        subject.after = changed_rows();
        sweep(&subject);
    }
}

/* The write gives the index a new partition. */
static void a_write_keeps_a_partitioned_record_index_whole(void **state) {
    (void)state;
    static const parka_option options[] = {{"hoodie.index.type", "RECORD_LEVEL_INDEX"}};
    sweep_subject subject = {.name = "partitioned",
                             .options = {.version = 1, .options = options, .num_options = 1},
                             .run = change_rows,
                             .thinning = THINNING};
    sweep_load(&subject, PARKA_TABLE_MOR, 1);
    subject.after = changed_rows();
    sweep(&subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_write_is_whole),
                                       TEST(clustering_is_whole),
                                       TEST(cleaning_is_whole),
                                       TEST(its_own_compaction_is_whole),
                                       TEST(a_restore_is_whole),
                                       TEST(building_is_whole),
                                       TEST(dropping_is_whole),
                                       TEST(a_write_of_several_logs_to_a_file_group_is_whole),
                                       TEST(a_secondary_index_comes_and_goes_whole),
                                       TEST(a_write_keeps_every_kind_of_index_whole),
                                       TEST(a_write_keeps_a_partitioned_record_index_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
