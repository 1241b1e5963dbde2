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

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_delete_that_meets_a_dead_writer_spares_a_row_that_no_longer_matches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
