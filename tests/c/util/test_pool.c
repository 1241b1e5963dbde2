/* cmocka's checks are not thread-safe, so jobs only count, and the tests judge the counts. */
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "soak.h"
#include "util/pool.h"

#define FAN 6
#define LEAVES (FAN * FAN * FAN)

typedef struct {
    thread_pool *pool;
    atomic_int calls[LEAVES], running;
    size_t first_bad; /* This leaf and every later one fails. */
} tally;

typedef struct {
    tally *counts;
    size_t first, leaves;
} subtree;

static parka_status count_leaf(void *context, size_t index, parka_error *err) {
    tally *counts = context;
    counts->running++;
    counts->calls[index]++;
    mem_free(mem_alloc(test_mem, index));
    counts->running--;
    return index < counts->first_bad ? PARKA_OK : err_set(err, PARKA_IO, "leaf %zu.", index);
}

static parka_status descend(void *context, size_t index, parka_error *err) {
    const subtree *parent = context;
    subtree child = {parent->counts, parent->first + index * (parent->leaves / FAN), parent->leaves / FAN};
    if (child.leaves == 1) return count_leaf(child.counts, child.first, err);
    return pool_for(child.counts->pool, FAN, descend, &child, err);
}

static void with_every_pool(void (*check)(thread_pool *pool)) {
    static const unsigned THREADS[] = {1, 2, 7};
    check(NULL);
    for (size_t i = 0; i < COUNT_OF(THREADS); i++) {
        thread_pool *pool;
        CHECK_OK(pool_new(test_mem, THREADS[i], &pool, &test_error));
        assert_int_equal(pool_threads(pool), THREADS[i]);
        for (unsigned round = soak_count(20, 2000); round; round--) check(pool);
        pool_free(pool);
    }
}

static void check_nesting(thread_pool *pool) {
    tally counts = {.pool = pool, .first_bad = LEAVES};
    CHECK_OK(pool_for(pool, FAN, descend, &(subtree){&counts, 0, LEAVES}, &test_error));
    CHECK_OK(pool_for(pool, 0, count_leaf, &counts, &test_error));
    for (size_t i = 0; i < LEAVES; i++) assert_int_equal(counts.calls[i], 1);
}

static void check_failure(thread_pool *pool) {
    tally counts = {.pool = pool, .first_bad = 50};
    CHECK_FAILS(pool_for(pool, FAN, descend, &(subtree){&counts, 0, LEAVES}, &test_error), PARKA_IO, "leaf 50.");
    assert_int_equal(counts.running, 0);
    assert_int_equal(counts.calls[49], 1);

    tally flat = {.first_bad = 3};
    assert_int_equal(pool_for(pool, LEAVES, count_leaf, &flat, NULL), PARKA_IO);
    assert_int_equal(flat.calls[3 + pool_threads(pool)], 0); /* Each thread begins one failing call at most. */
}

static void check_cancel(thread_pool *pool) {
    tally dropped = {.first_bad = LEAVES}, kept = {.first_bad = LEAVES};
    pool_job first, second, unstarted = {0};
    int before = 0, after = 0;
    pool_start(pool, &first, LEAVES, count_leaf, &dropped);
    pool_start(pool, &second, LEAVES, count_leaf, &kept);
    pool_cancel(pool, &first);
    assert_int_equal(dropped.running, 0);
    for (size_t i = 0; i < LEAVES; i++) before += dropped.calls[i];
    CHECK_OK(pool_finish(pool, &second, &test_error));
    CHECK_OK(pool_finish(pool, &first, &test_error));
    pool_cancel(pool, &unstarted);
    CHECK_OK(pool_finish(pool, &unstarted, &test_error));
    for (size_t i = 0; i < LEAVES; i++) after += dropped.calls[i];
    assert_int_equal(after, before);
    assert_int_equal(kept.calls[LEAVES - 1], 1);
}

static void nested_jobs_make_every_call_once(void **state) {
    (void)state;
    with_every_pool(check_nesting);
}

static void the_lowest_failure_is_reported_and_stops_the_job(void **state) {
    (void)state;
    with_every_pool(check_failure);
}

static void a_cancelled_job_makes_no_more_calls(void **state) {
    (void)state;
    with_every_pool(check_cancel);
}

static parka_status wait_for_the_others(void *context, size_t index, parka_error *err) {
    (void)index;
    atomic_int *missing = context;
    --*missing;
    for (int waited_ms = 0; *missing && waited_ms < 30000; waited_ms++) usleep(1000);
    return *missing ? err_set(err, PARKA_IO, "the calls did not overlap") : PARKA_OK;
}

static void calls_overlap_and_a_forked_child_works_alone(void **state) {
    (void)state;
    thread_pool *pool;
    atomic_int missing = 3;
    int status;
    CHECK_OK(pool_new(test_mem, 3, &pool, &test_error));
    CHECK_OK(pool_for(pool, 3, wait_for_the_others, &missing, &test_error));
    pid_t child = fork();
    if (!child) {
        tally counts = {.first_bad = LEAVES};
        parka_status rc = pool_for(pool, LEAVES, count_leaf, &counts, NULL);
        pool_free(pool);
        _exit(rc || counts.calls[LEAVES - 1] != 1);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(nested_jobs_make_every_call_once),
        TEST(the_lowest_failure_is_reported_and_stops_the_job),
        TEST(a_cancelled_job_makes_no_more_calls),
        TEST(calls_overlap_and_a_forked_child_works_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
