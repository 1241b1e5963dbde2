/* The health checks under faults, with threads, and when cancelled. */
#include "health/finding.h"
#include "table/trips.h"

typedef parka_status check_fn(parka_table *table, char **out, parka_error *err);

static parka_status verify(parka_table *table, char **out, parka_error *err) {
    return parka_table_verify(table, NULL, out, err);
}

/* With an orphan file, so that there is a finding to allocate. */
static void load(trips_table *t, unsigned threads) {
    store *s;
    trips_create(t, PARKA_TABLE_MOR, true, threads);
    for (int64_t ts = 1; ts <= 2; ts++) {
        CHECK_OK(
            trips_write(t->table, PARKA_UPSERT,
                        TRIPS({1, ts, "oslo", 10, false}, {2, ts, "oslo", 20, ts == 2}, {3, ts, "rome", 30, false}),
                        NULL, &test_error));
    }
    s = t->table->env.store;
    CHECK_OK(s->ops->create(s, "oslo/stray_0-0-0_99990101000000000.parquet", span_of_text("x"), &test_error));
}

static void sweep(trips_table *t, check_fn *check, bool allocations, const char *words) {
    mem_pool *mem = t->table->env.mem;
    char *whole;
    CHECK_OK(check(t->table, &whole, &test_error));
    assert_non_null(strstr(whole, words));
    uint64_t live_bytes = mem_live_bytes(mem);
    for (unsigned long nth = 1, fired = true; fired; nth++) {
        char *text = NULL;
        if (allocations) mem_fail_nth(mem, nth);
        else t->store.fail_at = t->store.calls + nth;
        parka_status rc = check(t->table, &text, &test_error);
        fired = allocations ? mem_fault_fired(mem) : faulty_store_fired(&t->store);
        mem_fail_nth(mem, t->store.fail_at = 0);
        if (rc) assert_int_equal(rc, allocations ? PARKA_NO_MEMORY : PARKA_IO);
        else assert_string_equal(text, whole);
        parka_text_free(text);
    }
    assert_int_equal(mem_live_bytes(mem), live_bytes);
    parka_text_free(whole);
}

static void a_fault_is_an_error_and_never_a_finding(void **state) {
    (void)state;
    trips_table t;
    load(&t, 1);
    for (int allocations = 0; allocations < 2; allocations++) {
        sweep(&t, parka_table_doctor, allocations, "orphan_files");
        sweep(&t, parka_table_report, allocations, "orphan_files");
        sweep(&t, parka_table_describe, allocations, "history_bytes");
        sweep(&t, verify, allocations, "\"rows\":2,\"findings\":[]");
    }
    trips_destroy(&t);
}

static void only_a_plain_clean_takes_orphans(void **state) {
    (void)state;
    parka_service_options options = {.version = 1, .service = PARKA_MAINTAIN, .orphans = true};
    trips_table t;
    load(&t, 1);
    CHECK_FAILS(parka_table_service(t.table, &options, NULL, &test_error), PARKA_BAD_INPUT, "belongs to another");
    options.service = PARKA_CLEAN;
    options.retain_commits = 1;
    CHECK_FAILS(parka_table_service(t.table, &options, NULL, &test_error), PARKA_BAD_INPUT, "cannot go with");
    trips_destroy(&t);
}

static bool refuse(void *calls, const parka_progress *progress) {
    assert_non_null(progress->phase);
    ++*(int *)calls;
    return false;
}

static void verification_runs_on_threads_and_can_be_cancelled(void **state) {
    (void)state;
    int calls = 0;
    parka_verify_options options = {.version = 1, .progress = refuse, .progress_data = &calls};
    trips_table t;
    char *text;
    load(&t, 4);
    CHECK_OK(verify(t.table, &text, &test_error));
    assert_non_null(strstr(text, "\"rows\":2,"));
    parka_text_free(text);
    CHECK_FAILS(parka_table_verify(t.table, &options, &text, &test_error), PARKA_CANCELLED, "cancelled");
    assert_int_equal(calls, 1);
    trips_destroy(&t);
}

static void figures_read_well(void **state) {
    (void)state;
    assert_string_equal(figure_of_count(1, "file").text, "1 file");
    assert_string_equal(figure_of_count(1002003, "file").text, "1,002,003 files");
    assert_string_equal(figure_of_count(UINT64_MAX, NULL).text, "18,446,744,073,709,551,615");
    assert_string_equal(figure_of_size(1023).text, "1023 B");
    assert_string_equal(figure_of_size(3 << 19).text, "1.5 MiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_fault_is_an_error_and_never_a_finding),
                                       TEST(verification_runs_on_threads_and_can_be_cancelled),
                                       TEST(only_a_plain_clean_takes_orphans), TEST(figures_read_well)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
