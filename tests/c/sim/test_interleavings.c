/* Orders of events that the simulation found, fixed here so that they do not depend on its seeds. */
#include "sim/sweep.h"
#include "table/state.h"
#include "table/timeline/archive/read.h"

static sweep_subject subject;
static process writer, rival;

/* The rival acts from the hook, in the middle of the writer's operation. */
static void start_race(parka_table_type type, const parka_open_options *options,
                       void (*hook)(process *, const char *)) {
    subject = (sweep_subject){.name = "race", .options = *options};
    sweep_load(&subject, type, 1);
    process_start(&writer, &subject.disk, options);
    process_start(&rival, &subject.disk, options);
    writer.hooks.before_call = hook;
}

static void end_race(void) {
    assert_null(writer.hooks.before_call);
    assert_int_equal(process_stop(&writer) + process_stop(&rival), 0);
    disk_clear(&subject.disk);
}

static const parka_open_options defaults = PARKA_OPEN_OPTIONS_INIT;

/* The delete has run its filter when it first looks for dead writers. */
static void update_and_die(process *p, const char *key) {
    if (strcmp(key, ".hoodie/.heartbeat") != 0) return;
    p->hooks.before_call = NULL;
    store_lease *heartbeat;
    CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 6, "rome", 1, false}), NULL, &test_error));
    CHECK_OK(memory_store_ops.acquire_lease(&rival.store, ".hoodie/.heartbeat/20250214090000000", true, &heartbeat,
                                            &test_error));
    heartbeat->abandon(heartbeat);
}

static void a_delete_that_meets_a_dead_writer_spares_a_row_that_no_longer_matches(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        uint64_t found;
        start_race(type, &defaults, update_and_die);
        CHECK_OK(parka_table_delete(writer.table, "fare > 20", NULL, NULL, &test_error));
        CHECK_OK(trips_digest(writer.table, NULL, &found, &test_error));
        assert_int_equal(found, trips_expected(TRIPS(SWEEP_OSLO_ROWS, {4, 6, "rome", 1, false})));
        end_race();
    }
}

static void compact_meanwhile(process *p, const char *key) {
    if (!strstr(key, ".marker.")) return;
    p->hooks.before_call = NULL;
    CHECK_OK(parka_table_service(rival.table, &(parka_service_options){.version = 1, .service = PARKA_COMPACT}, NULL,
                                 &test_error));
}

/* Else archival could take the overwrite and leave the compaction, whose files would then be live again. */
static void an_overwrite_takes_an_instant_after_a_compaction_of_its_groups(void **state) {
    (void)state;
    tbl_state *after;
    start_race(PARKA_TABLE_MOR, &defaults, compact_meanwhile);
    CHECK_OK(trips_write(writer.table, PARKA_OVERWRITE, TRIPS({7, 1, "oslo", 70, false}), NULL, &test_error));
    CHECK_OK(tbl_state_load(writer.table, false, &after, &test_error));
    const tl_instant *last = &after->timeline.at[after->timeline.count - 1];
    assert_int_equal(last[-1].action, ACTION_COMMIT);
    assert_int_equal(last->action, ACTION_REPLACE_COMMIT);
    tbl_state_release(after);
    end_race();
}

static void compact_with(const process *p, bool schedule_only) {
    parka_service_options options = {.version = 1, .service = PARKA_COMPACT, .schedule_only = schedule_only};
    CHECK_OK(parka_table_service(p->table, &options, NULL, &test_error));
}

static void compact_twice_meanwhile(process *p, const char *key) {
    if (!strstr(key, ".marker.")) return;
    p->hooks.before_call = NULL;
    compact_with(&rival, false);
    compact_with(&rival, false);
}

/* The deleted key 3 comes back in a new base file, which the second compaction's would hide. */
static void a_write_that_allowed_for_one_compaction_gives_way_to_the_next(void **state) {
    (void)state;
    uint64_t found;
    start_race(PARKA_TABLE_MOR, &defaults, compact_twice_meanwhile);
    compact_with(&rival, true);
    CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 6, "rome", 41, false}), NULL, &test_error));
    CHECK_OK(trips_write(writer.table, PARKA_UPSERT, TRIPS({3, 7, "rome", 31, false}), NULL, &test_error));
    CHECK_OK(trips_digest(writer.table, NULL, &found, &test_error));
    assert_int_equal(found,
                     trips_expected(TRIPS(SWEEP_OSLO_ROWS, {3, 7, "rome", 31, false}, {4, 6, "rome", 41, false})));
    end_race();
}

static void compact_and_add_the_key_meanwhile(process *p, const char *key) {
    if (!strstr(key, ".marker.")) return;
    p->hooks.before_call = NULL;
    compact_with(&rival, false);
    CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({3, 8, "rome", 32, false}), NULL, &test_error));
}

/* The compaction drops the deleted key 3 from its group, so the rival is free to put it in another. */
static void a_key_that_comes_back_conflicts_with_its_insert_elsewhere(void **state) {
    (void)state;
    const parka_option option = {"hoodie.parquet.small.file.limit", "0"};
    const parka_open_options no_packing = {.version = 1, .options = &option, .num_options = 1};
    uint64_t found;
    start_race(PARKA_TABLE_MOR, &no_packing, compact_and_add_the_key_meanwhile);
    CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 6, "rome", 41, false}), NULL, &test_error));
    compact_with(&rival, true);
    CHECK_OK(trips_write(writer.table, PARKA_UPSERT, TRIPS({3, 7, "rome", 31, false}), NULL, &test_error));
    CHECK_OK(trips_digest(writer.table, NULL, &found, &test_error));
    assert_int_equal(found,
                     trips_expected(TRIPS(SWEEP_OSLO_ROWS, {3, 8, "rome", 32, false}, {4, 6, "rome", 41, false})));
    end_race();
}

static void commit_many_times(process *p, const char *key) {
    if (!strstr(key, ".marker.")) return;
    p->hooks.before_call = NULL;
    for (int64_t fare = 0; fare < 6; fare++)
        CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 6, "rome", fare, false}), NULL, &test_error));
}

/* Else a reader of changes that has seen the slow commit would skip the next. */
static void a_commit_completes_after_a_slow_one_though_the_clock_steps_back(void **state) {
    (void)state;
    const parka_option options[] = {{"hoodie.keep.min.commits", "2"}, {"hoodie.keep.max.commits", "3"}};
    const parka_open_options short_history = {.version = 1, .options = options, .num_options = COUNT_OF(options)};
    parka_commit slow, next;
    start_race(PARKA_TABLE_COW, &short_history, commit_many_times);
    CHECK_OK(trips_write(writer.table, PARKA_UPSERT, TRIPS({1, 7, "oslo", 12, false}), &slow, &test_error));
    subject.disk.now_us -= 1000000;
    CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 7, "rome", 9, false}), &next, &test_error));
    assert_true(strcmp(next.requested_time, slow.completion_time) > 0);
    end_race();
}

static void archive_meanwhile(process *p, const char *key) {
    uint64_t found;
    if (strcmp(key, ".hoodie/lock") != 0 || disk_count(p->disk, "rome/") > disk_count(p->disk, "rome/.hoodie")) return;
    p->hooks.before_call = NULL;
    CHECK_OK(parka_table_service(rival.table, &(parka_service_options){.version = 1, .service = PARKA_ARCHIVE}, NULL,
                                 &test_error));
    CHECK_OK(trips_digest(rival.table, NULL, &found, &test_error));
    assert_int_equal(found, trips_expected(TRIPS(SWEEP_OSLO_ROWS)));
}

/* The clean has deleted the dropped partition's files, and the metadata table still lists them. */
static void a_replacing_commit_is_not_archived_until_its_clean_completes(void **state) {
    (void)state;
    const parka_option options[] = {{"hoodie.keep.min.commits", "2"},
                                    {"hoodie.keep.max.commits", "3"},
                                    {"hoodie.archive.automatic", "false"},
                                    {"hoodie.metadata.enable", "true"},
                                    {"hoodie.metadata.compact.max.delta.commits", "1"}};
    start_race(PARKA_TABLE_COW,
               &(parka_open_options){.version = 1, .options = options, .num_options = COUNT_OF(options)},
               archive_meanwhile);
    CHECK_OK(parka_table_drop_partitions(rival.table, (const char *[]){"rome"}, 1, NULL, &test_error));
    for (int i = 0; i < 4; i++)
        CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS(SWEEP_OSLO_ROWS), NULL, &test_error));
    parka_service_options clean = {.version = 1, .service = PARKA_CLEAN, .retain_commits = 1};
    CHECK_OK(parka_table_service(writer.table, &clean, NULL, &test_error));
    end_race();
}

static void compact_and_archive_meanwhile(process *p, const char *key) {
    static bool has_read_rows;
    has_read_rows |= text_starts(key, "oslo/");
    if (!has_read_rows || strcmp(key, ".hoodie/lock") != 0) return;
    p->hooks.before_call = NULL;
    compact_with(&rival, false);
    for (int64_t fare = 41; fare <= 46; fare++)
        CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 6, "rome", fare, false}), NULL, &test_error));
    CHECK_OK(parka_table_service(rival.table, &(parka_service_options){.version = 1, .service = PARKA_ARCHIVE}, NULL,
                                 &test_error));
}

/* In version 6 a log's name says which slice it joins, and only the compaction's plan tells the writer. */
static void a_log_follows_a_compaction_whose_plan_was_archived_meanwhile(void **state) {
    (void)state;
    const parka_option options[] = {{"hoodie.table.version", "6"},
                                    {"hoodie.keep.min.commits", "2"},
                                    {"hoodie.keep.max.commits", "3"},
                                    {"hoodie.compact.inline", "false"}};
    uint64_t found;
    start_race(PARKA_TABLE_MOR,
               &(parka_open_options){.version = 1, .options = options, .num_options = COUNT_OF(options)},
               compact_and_archive_meanwhile);
    compact_with(&rival, true);
    CHECK_OK(trips_write(writer.table, PARKA_UPSERT, TRIPS({1, 7, "oslo", 12, false}), NULL, &test_error));
    CHECK_OK(trips_digest(writer.table, NULL, &found, &test_error));
    assert_int_equal(
        found, trips_expected(TRIPS({1, 7, "oslo", 12, false}, {2, 5, "oslo", 20, false}, {4, 6, "rome", 46, false})));
    end_race();
}

static parka_commit restore_target;

static void restore_meanwhile(process *p, const char *key) {
    if (!strstr(key, ".commits_.archive")) return;
    p->hooks.before_call = NULL;
    parka_service_options restore = {
        .version = 1, .service = PARKA_RESTORE, .timestamp = restore_target.requested_time};
    CHECK_OK(parka_table_service(rival.table, &restore, NULL, &test_error));
}

static void the_archive_is_listed_again_after_a_restore_replaces_a_file(void **state) {
    (void)state;
    const parka_option options[] = {
        {"hoodie.table.version", "6"}, {"hoodie.keep.min.commits", "2"}, {"hoodie.keep.max.commits", "3"}};
    start_race(PARKA_TABLE_COW,
               &(parka_open_options){.version = 1, .options = options, .num_options = COUNT_OF(options)},
               restore_meanwhile);
    CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS(SWEEP_ROME_ROWS), &restore_target, &test_error));
    for (int64_t fare = 41; fare <= 48; fare++)
        CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 6, "rome", fare, false}), NULL, &test_error));

    arena a = {.mem = writer.table->env.mem};
    tbl_config config;
    tl_timeline archived;
    CHECK_OK(config_load(&writer.table->env, &a, &config, &test_error));
    CHECK_OK(tl_archive_load(&writer.table->env, &config, true, NULL, &a, &archived, &test_error));
    assert_true(archived.count > 0);
    assert_true(strcmp(archived.at[archived.count - 1].requested, restore_target.requested_time) < 0);
    tl_clear(&archived);
    arena_clear(&a);
    end_race();
}

static store_lease *lingering;

static void hold_the_same_heartbeat(process *p, const char *key) {
    if (!strstr(key, ".heartbeat/")) return;
    p->hooks.before_call = NULL;
    CHECK_OK(memory_store_ops.acquire_lease(&rival.store, key, true, &lingering, &test_error));
}

static void a_write_passes_over_the_instant_of_one_that_is_still_failing(void **state) {
    (void)state;
    start_race(PARKA_TABLE_COW, &defaults, hold_the_same_heartbeat);
    CHECK_OK(trips_write(writer.table, PARKA_UPSERT, TRIPS({1, 7, "oslo", 12, false}), NULL, &test_error));
    lingering->release(lingering);
    end_race();
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_delete_that_meets_a_dead_writer_spares_a_row_that_no_longer_matches),
                                       TEST(an_overwrite_takes_an_instant_after_a_compaction_of_its_groups),
                                       TEST(a_write_that_allowed_for_one_compaction_gives_way_to_the_next),
                                       TEST(a_key_that_comes_back_conflicts_with_its_insert_elsewhere),
                                       TEST(a_replacing_commit_is_not_archived_until_its_clean_completes),
                                       TEST(a_log_follows_a_compaction_whose_plan_was_archived_meanwhile),
                                       TEST(the_archive_is_listed_again_after_a_restore_replaces_a_file),
                                       TEST(a_write_passes_over_the_instant_of_one_that_is_still_failing),
                                       TEST(a_commit_completes_after_a_slow_one_though_the_clock_steps_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
