/* Orders of events that the simulation found, fixed here so that they do not depend on its seeds. */
#include "sim/sweep.h"

static process rival;

/* The delete has run its filter when it first looks for dead writers. */
static void update_and_die(process *p, const char *key) {
    if (strcmp(key, ".hoodie/.heartbeat") != 0) return;
    p->hooks.before_call = NULL;
    store_claim *heartbeat;
    CHECK_OK(trips_write(rival.table, PARKA_UPSERT, TRIPS({4, 6, "rome", 1, false}), NULL, &test_error));
    CHECK_OK(
        memory_store_ops.claim(&rival.store, ".hoodie/.heartbeat/20250214090000000", true, &heartbeat, &test_error));
    heartbeat->abandon(heartbeat);
}

static void a_delete_that_meets_a_dead_writer_spares_a_row_that_no_longer_matches(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        sweep_subject subject = {.name = "delete"};
        process deleter;
        uint64_t found;
        sweep_load(&subject, type, 1);
        process_start(&deleter, &subject.disk, &subject.options);
        process_start(&rival, &subject.disk, &subject.options);
        deleter.hooks.before_call = update_and_die;
        CHECK_OK(parka_table_delete(deleter.table, "fare > 20", NULL, NULL, &test_error));
        CHECK_OK(trips_digest(deleter.table, NULL, &found, &test_error));
        assert_int_equal(found, trips_expected(TRIPS(SWEEP_OSLO_ROWS, {4, 6, "rome", 1, false})));
        assert_int_equal(process_stop(&deleter) + process_stop(&rival), 0);
        disk_clear(&subject.disk);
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
    sweep_subject subject = {.name = "overwrite"};
    process writer;
    tbl_state *after;
    sweep_load(&subject, PARKA_TABLE_MOR, 1);
    process_start(&writer, &subject.disk, &subject.options);
    process_start(&rival, &subject.disk, &subject.options);
    writer.hooks.before_call = compact_meanwhile;
    CHECK_OK(trips_write(writer.table, PARKA_OVERWRITE, TRIPS({7, 1, "oslo", 70, false}), NULL, &test_error));
    CHECK_OK(tbl_state_load(writer.table, false, &after, &test_error));
    const tl_instant *last = &after->timeline.at[after->timeline.count - 1];
    assert_string_equal(last[-1].action, "commit");
    assert_string_equal(last->action, "replacecommit");
    tbl_state_release(after);
    assert_int_equal(process_stop(&writer) + process_stop(&rival), 0);
    disk_clear(&subject.disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_delete_that_meets_a_dead_writer_spares_a_row_that_no_longer_matches),
                                       TEST(an_overwrite_takes_an_instant_after_a_compaction_of_its_groups)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
