/* Fails the nth allocation or storage call of each write and query, for every n. */
#include "table/trips.h"

typedef enum { ALLOCATION, CALL_ONCE, CALL_LANDS, CALL_FOR_GOOD, FAULT_KINDS } fault_kind;
typedef enum { UPSERT, APPEND, OVERWRITE, DELETE_WHERE, DROP, OPERATIONS } operation;

#define OSLO_ROWS                                                                                                      \
    {1, 6, "oslo", 11, false}, { 2, 5, "oslo", 20, false }
#define ROME_ROWS {4, 5, "rome", 40, false}

static void load(trips_table *t, parka_table_type type, parka_commit *first) {
    trips_create(t, type, true, 1);
    CHECK_OK(
        trips_write(t->table, PARKA_APPEND,
                    TRIPS({1, 5, "oslo", 10, false}, {2, 5, "oslo", 20, false}, {3, 5, "rome", 30, false}, ROME_ROWS),
                    first, &test_error));
    CHECK_OK(trips_write(t->table, PARKA_UPSERT, TRIPS({1, 6, "oslo", 11, false}, {3, 6, "rome", 0, true}), NULL,
                         &test_error));
}

static parka_status run(parka_table *table, operation op, uint64_t *expected) {
    switch (op) {
    case UPSERT:
        *expected = trips_expected(
            TRIPS({1, 7, "oslo", 12, false}, {3, 7, "rome", 31, false}, ROME_ROWS, {5, 1, "lima", 50, false}));
        return trips_write(table, PARKA_UPSERT,
                           TRIPS({1, 7, "oslo", 12, false}, {2, 7, "oslo", 0, true}, {3, 7, "rome", 31, false},
                                 {4, 1, "rome", 0, false}, {5, 1, "lima", 50, false}),
                           NULL, &test_error);
    case APPEND:
        *expected = trips_expected(TRIPS(OSLO_ROWS, ROME_ROWS, {3, 1, "rome", 32, false}, {6, 1, "oslo", 60, false}));
        return trips_write(table, PARKA_APPEND, TRIPS({3, 1, "rome", 32, false}, {6, 1, "oslo", 60, false}), NULL,
                           &test_error);
    case OVERWRITE:
        *expected = trips_expected(TRIPS({7, 1, "oslo", 70, false}));
        return trips_write(table, PARKA_OVERWRITE, TRIPS({7, 1, "oslo", 70, false}), NULL, &test_error);
    case DELETE_WHERE:
        *expected = trips_expected(TRIPS(OSLO_ROWS));
        return parka_table_delete(table, "fare > 20", NULL, NULL, &test_error);
    default:
        *expected = trips_expected(TRIPS(ROME_ROWS));
        return parka_table_drop_partitions(table, (const char *[]){"oslo"}, 1, NULL, &test_error);
    }
}

static void arm(trips_table *t, fault_kind kind, unsigned long nth) {
    mem_fail_nth(t->table->env.mem, kind == ALLOCATION ? nth : 0);
    t->store.calls = 0;
    t->store.fail_at = kind == ALLOCATION ? 0 : nth;
    t->store.lands = kind == CALL_LANDS;
    t->store.keeps_failing = kind == CALL_FOR_GOOD;
}

static bool disarm(trips_table *t, fault_kind kind) {
    bool fired = kind == ALLOCATION ? mem_fault_fired(t->table->env.mem) : faulty_store_fired(&t->store);
    arm(t, kind, 0);
    return fired;
}

static uint64_t snapshot(const trips_table *t) {
    uint64_t digest;
    CHECK_OK(trips_digest(t->table, NULL, &digest, &test_error));
    return digest;
}

/* A failed write leaves the old table, so the next fault can be tried on it. */
static void sweep_write(parka_table_type type, operation op, fault_kind kind) {
    uint64_t before = trips_expected(TRIPS(OSLO_ROWS, ROME_ROWS)), after;
    unsigned long failures = 0;
    trips_table t;
    load(&t, type, NULL);
    for (unsigned long nth = 1, fired = true; fired; nth++) {
        size_t files = trips_count_files(&t);
        arm(&t, kind, nth);
        parka_status rc = run(t.table, op, &after);
        bool in_doubt = rc && strstr(test_error.message, "may have been published");
        fired = disarm(&t, kind);
        if (rc) assert_int_equal(rc, kind == ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO);
        failures += rc != PARKA_OK;
        uint64_t found = snapshot(&t);
        if (in_doubt) assert_true(found == before || found == after);
        else assert_int_equal(found, rc ? before : after);
        if (rc && !in_doubt && kind != CALL_FOR_GOOD) assert_int_equal(trips_count_files(&t), files);
        if (found == before && kind != CALL_FOR_GOOD) continue;
        if (found == before) CHECK_OK(run(t.table, op, &after));
        assert_int_equal(snapshot(&t), after);
        trips_destroy(&t);
        load(&t, type, NULL);
    }
    assert_true(failures > 10);
    trips_destroy(&t);
}

static void a_failed_write_leaves_the_table_as_it_was(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        for (operation op = 0; op < OPERATIONS; op++) {
            for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) sweep_write(type, op, kind);
        }
    }
}

static void sweep_query(trips_table *t, const parka_scan_options *options, fault_kind kind) {
    uint64_t expected, found;
    CHECK_OK(trips_digest(t->table, options, &expected, &test_error));
    assert_int_not_equal(expected, 0);
    for (unsigned long nth = 1, fired = true; fired; nth++) {
        arm(t, kind, nth);
        parka_status rc = trips_digest(t->table, options, &found, &test_error);
        fired = disarm(t, kind);
        if (rc) assert_int_equal(rc, kind == ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO);
        else assert_int_equal(found, expected);
    }
}

static void a_query_fails_or_is_whole(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        trips_table t;
        parka_commit first;
        load(&t, type, &first);
        parka_scan_options queries[] = {
            {.version = 1, .filter = "fare > 10 AND city <> 'lima'", .meta = true},
            {.version = 1, .query = PARKA_INCREMENTAL, .start = first.completion_time, .deletes = true},
            {.version = 1, .query = PARKA_CDC},
            {.version = 1, .query = PARKA_CDC, .meta = true, .filter = "fare > 10"},
        };
        for (size_t i = 0; i < 2 * COUNT_OF(queries); i++)
            sweep_query(&t, &queries[i / 2], i % 2 ? CALL_ONCE : ALLOCATION);
        trips_destroy(&t);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_failed_write_leaves_the_table_as_it_was),
                                       TEST(a_query_fails_or_is_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
