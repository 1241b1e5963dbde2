/* The task interface from C: a driver whose workers are threads, and one whose allocations and storage fail. */
#include "soak.h"
#include "table/trips.h"

#define PARTS 2

typedef struct {
    const trip *rows[PARTS];
    size_t counts[PARTS];
} input_parts;

typedef struct {
    const input_parts *input;
    parka_tasks *tasks;
    pthread_t thread;
    parka_status rc;
    parka_error error;
} worker;

static const parka_open_options one_thread = {.version = 1, .threads = 1};
static const trip stored[] = {{1, 5, "oslo", 10, false}, {2, 5, "oslo", 20, false}, {3, 5, "rome", 30, false}};
static const trip early[] = {{1, 6, "oslo", 11, false}, {4, 1, "bern", 40, false}, {3, 4, "rome", 0, false}};
static const trip later[] = {{1, 6, "oslo", 12, false}, {2, 9, "oslo", 0, true}};
static const trip merged[] = {{1, 6, "oslo", 12, false}, {3, 5, "rome", 30, false}, {4, 1, "bern", 40, false}};
static const input_parts change = {{early, later}, {COUNT_OF(early), COUNT_OF(later)}};

static parka_status run_all(void *input, parka_tasks *tasks, parka_error *err) {
    const input_parts *parts = input;
    for (size_t i = 0; i < parka_tasks_count(tasks); i++) {
        const parka_task *task = parka_tasks_at(tasks, i);
        struct ArrowArrayStream rows;
        void *result;
        size_t size;
        if (task->part >= 0) TRY(trips_stream(parts->rows[task->part], parts->counts[task->part], &rows, err));
        TRY(parka_task_run(task->data, task->size, &one_thread, task->part >= 0 ? &rows : NULL, &result, &size, err));
        parka_status rc = parka_tasks_report(tasks, result, size, err);
        parka_result_free(result);
        if (rc) return rc;
    }
    return PARKA_OK;
}

static void *work(void *self) {
    worker *w = self;
    w->rc = run_all((void *)w->input, w->tasks, &w->error);
    return NULL;
}

static parka_status run_all_twice_at_once(void *input, parka_tasks *tasks, parka_error *err) {
    worker rival = {input, tasks, .rc = PARKA_OK};
    assert_int_equal(pthread_create(&rival.thread, NULL, work, &rival), 0);
    parka_status rc = run_all(input, tasks, err);
    pthread_join(rival.thread, NULL);
    return rival.rc ? err_set(err, rival.rc, "%s", rival.error.message) : rc;
}

static parka_executor executor_of(parka_status (*run)(void *, parka_tasks *, parka_error *)) {
    return (parka_executor){.version = 1, .run = run, .user_data = (void *)&change, .num_parts = PARTS, .workers = 2};
}

static parka_status write_by(parka_table *table, const parka_executor *executor, parka_write_mode mode, size_t rows,
                             parka_commit *out) {
    struct ArrowArrayStream declared;
    CHECK_OK(trips_stream(stored, rows, &declared, &test_error));
    return parka_table_write(table, &(parka_input){.version = 1, .stream = &declared},
                             &(parka_write_options){.version = 1, .mode = mode, .executor = executor}, out,
                             &test_error);
}

static void start(trips_table *t, parka_table_type type) {
    trips_create(t, type, true, 1);
    CHECK_OK(trips_write(t->table, PARKA_APPEND, stored, COUNT_OF(stored), NULL, &test_error));
}

static uint64_t digest(trips_table *t) {
    uint64_t sum;
    CHECK_OK(trips_digest(t->table, NULL, &sum, &test_error));
    return sum;
}

static int64_t count_rows_by_tasks(parka_table *table, parka_query query) {
    parka_scan *whole, *part;
    parka_tasks *tasks;
    int64_t rows = 0;
    CHECK_OK(parka_scan_new(table, &(parka_scan_options){.version = 1, .query = query}, &whole, &test_error));
    CHECK_OK(parka_scan_split(whole, 2, &tasks, &test_error));
    parka_scan_free(whole);
    for (size_t i = 0; i < parka_tasks_count(tasks); i++) {
        const parka_task *task = parka_tasks_at(tasks, i);
        struct ArrowArrayStream stream;
        struct ArrowArray batch;
        CHECK_OK(parka_task_scan(task->data, task->size, &one_thread, &part, &test_error));
        CHECK_OK(parka_scan_stream(part, &stream, &test_error));
        parka_scan_free(part);
        for (; !stream.get_next(&stream, &batch) && batch.release; batch.release(&batch)) rows += batch.length;
        stream.release(&stream);
    }
    assert_null(parka_tasks_at(tasks, 2));
    parka_tasks_free(tasks);
    return rows;
}

static void tasks_that_run_twice_at_once_leave_the_files_of_one_run(void **state) {
    (void)state;
    static const parka_service services[] = {PARKA_COMPACT, PARKA_CLUSTER};
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        size_t files[2];
        for (size_t twice = 0; twice < 2; twice++) {
            parka_executor executor = executor_of(twice ? run_all_twice_at_once : run_all);
            parka_commit commit;
            trips_table t;
            start(&t, type);
            CHECK_OK(write_by(t.table, &executor, PARKA_UPSERT, 0, &commit));
            assert_true(commit.num_inserts == 1 && commit.num_updates == 1 && commit.num_deletes == 1);
            assert_int_equal(commit.num_late, 1);
            assert_int_equal(count_rows_by_tasks(t.table, PARKA_SNAPSHOT), COUNT_OF(merged));
            assert_int_equal(count_rows_by_tasks(t.table, PARKA_CDC), COUNT_OF(stored) + 3);
            for (size_t i = 0; i < COUNT_OF(services); i++) {
                parka_service_options options = {1, services[i], .sort_by = i ? "fare" : NULL, .executor = &executor};
                CHECK_OK(parka_table_service(t.table, &options, NULL, &test_error));
            }
            assert_int_equal(digest(&t), trips_expected(merged, COUNT_OF(merged)));
            files[twice] = trips_count_files(&t);
            trips_destroy(&t);
        }
        assert_int_equal(files[0], files[1]);
    }
}

/* The table is as before or as after, and the next write goes through. */
static bool write_with_fault(bool of_memory, uint64_t task_bytes, unsigned long nth) {
    parka_executor executor = executor_of(run_all);
    executor.task_bytes = task_bytes;
    trips_table t;
    start(&t, PARKA_TABLE_MOR);
    if (of_memory) mem_fail_nth(t.table->env.mem, nth);
    else t.store.fail_at = t.store.calls + nth;
    parka_status rc = write_by(t.table, &executor, PARKA_UPSERT, 0, NULL);
    bool fired = of_memory ? mem_fault_fired(t.table->env.mem) : faulty_store_fired(&t.store);
    mem_fail_nth(t.table->env.mem, 0);
    t.store.fail_at = 0;
    bool is_planted = of_memory ? rc == PARKA_NO_MEMORY : rc == PARKA_IO || rc == PARKA_COMMIT_UNKNOWN;
    assert_true(!rc || (fired && is_planted));
    assert_int_equal(digest(&t),
                     rc ? trips_expected(stored, COUNT_OF(stored)) : trips_expected(merged, COUNT_OF(merged)));
    CHECK_OK(trips_write(t.table, PARKA_UPSERT, merged, 1, NULL, &test_error));
    trips_destroy(&t);
    return fired;
}

static void a_fault_in_the_driver_loses_and_leaks_nothing(void **state) {
    (void)state;
    static const uint64_t task_bytes[] = {0, 100}; /* The second makes shards, for which keys are exchanged. */
    for (size_t i = 0; i < 2 * COUNT_OF(task_bytes); i++) {
        bool of_memory = i % 2;
        unsigned long nth = 1;
        while (write_with_fault(of_memory, task_bytes[i / 2], nth)) nth += soak_count(of_memory ? 7 : 3, 1);
        assert_true(nth > 20);
    }
}

static void keys_are_deleted_by_tasks(void **state) {
    (void)state;
    parka_executor executor = executor_of(run_all_twice_at_once);
    parka_commit commit;
    trips_table t;
    start(&t, PARKA_TABLE_MOR);
    executor.num_parts = 1;
    CHECK_OK(write_by(t.table, &executor, PARKA_DELETE_KEYS, 0, &commit));
    assert_int_equal(commit.num_deletes, 2);
    assert_int_equal(digest(&t), trips_expected(&stored[1], 1));
    trips_destroy(&t);
}

static void what_cannot_be_tasks_is_refused(void **state) {
    (void)state;
    parka_executor executor = executor_of(run_all), idle = executor_of(NULL);
    trips_table t;
    start(&t, PARKA_TABLE_COW);
    CHECK_FAILS(write_by(t.table, &executor, PARKA_UPSERT, 1, NULL), PARKA_BAD_INPUT, "only a schema");
    CHECK_FAILS(write_by(t.table, &idle, PARKA_UPSERT, 0, NULL), PARKA_BAD_INPUT, "run");
    parka_write_options options = {.version = 1, .executor = &executor};
    CHECK_FAILS(parka_table_delete(t.table, "id = 1", &options, NULL, &test_error), PARKA_UNSUPPORTED, "by filter");
    trips_destroy(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(tasks_that_run_twice_at_once_leave_the_files_of_one_run),
        TEST(a_fault_in_the_driver_loses_and_leaks_nothing),
        TEST(keys_are_deleted_by_tasks),
        TEST(what_cannot_be_tasks_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
