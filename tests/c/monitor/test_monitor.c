/* A monitor of many tables, which several threads report to while another reads it. */
#include <math.h>
#include <pthread.h>

#include "monitor/retry.h"
#include "table/trips.h"

enum { NUM_TABLES = 50, NUM_THREADS = 3 };

static bool shows(parka_monitor *monitor, const char *lines) {
    char *page;
    assert_int_equal(parka_monitor_metrics(monitor, &page, NULL), PARKA_OK);
    bool is_found = strstr(page, lines);
    parka_text_free(page);
    return is_found;
}

static void *commit_to_each_table(void *job) {
    for (int i = 0; i < NUM_TABLES; i++) {
        char name[32];
        parka_job *table;
        snprintf(name, sizeof name, "public.t%d", i);
        if (!parka_job_table(job, name, &table, NULL))
            parka_job_committed(table, &(parka_commit){.num_inserts = i, .num_late = -1}, (uint64_t)i, 0, 0.25);
    }
    return NULL;
}

static void each_table_has_its_own_counts_and_health(void **state) {
    (void)state;
    parka_monitor *monitor;
    parka_job *job, *table;
    pthread_t threads[NUM_THREADS];
    assert_int_equal(parka_monitor_new("127.0.0.1:0", &monitor, NULL), PARKA_OK);
    assert_int_equal(parka_monitor_job(monitor, "shop", &job, NULL), PARKA_OK);
    for (int i = 0; i < NUM_THREADS; i++) assert_false(pthread_create(&threads[i], NULL, commit_to_each_table, job));
    assert_true(shows(monitor, "parka_healthy{name=\"shop\"} 1\n"));
    for (int i = 0; i < NUM_THREADS; i++) pthread_join(threads[i], NULL);

    assert_true(shows(monitor, "parka_rows_total{name=\"shop\",table=\"public.t7\",operation=\"insert\"} 21\n"));
    assert_true(shows(monitor, "parka_late_records_total{name=\"shop\",table=\"public.t7\"} 0\n"));
    assert_true(shows(monitor, "{name=\"shop\",table=\"public.t7\",le=\"0.1\"} 0\n"));
    assert_true(shows(monitor, "{name=\"shop\",table=\"public.t7\",le=\"0.3\"} 3\n"));
    assert_true(shows(monitor, "_seconds_sum{name=\"shop\",table=\"public.t7\"} 0.75\n"));

    assert_int_equal(parka_job_table(job, "public.t7", &table, NULL), PARKA_OK);
    parka_job_stopped(table);
    assert_false(parka_monitor_is_healthy(monitor));
    assert_true(shows(monitor, "parka_healthy{name=\"shop\",table=\"public.t8\"} 1\n"));
    assert_int_equal(parka_job_table(job, "public.t7", &table, NULL), PARKA_OK);
    assert_true(parka_monitor_is_healthy(monitor));

    parka_job_set(job, PARKA_RETAINED_WAL_BYTES, 123456789010.0);
    assert_true(shows(monitor, "parka_retained_wal_bytes{name=\"shop\"} 123456789010\n"));
    parka_job_set(job, PARKA_RETAINED_WAL_BYTES, NAN);
    assert_false(shows(monitor, "parka_retained_wal_bytes"));
    parka_monitor_free(monitor);
}

static void pauses_double_up_to_half_a_minute(void **state) {
    (void)state;
    static const int64_t first_ms[] = {1000, 2000, 4000, 8000, 16000};
    backoff pauses = {0};
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(backoff_next_ms(&pauses), i < COUNT_OF(first_ms) ? first_ms[i] : 30000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_table_has_its_own_counts_and_health),
        cmocka_unit_test(pauses_double_up_to_half_a_minute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
