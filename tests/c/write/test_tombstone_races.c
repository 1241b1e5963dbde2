/* A second handle commits after a write has judged its keys, and before that write commits. */
#include "table/config/index_choice.h"
#include "table/trips.h"

#define LOADED {1, 5, "oslo", 10, false}

typedef struct {
    parka_write_mode mode;
    trip row;
} one_write;

static parka_table *rival_table;
static one_write rival;

static void let_the_rival_commit(faulty_store *s) {
    s->before_upload = NULL;
    CHECK_OK(trips_write(rival_table, rival.mode, &rival.row, 1, NULL, &test_error));
}

/* The table has one row, and a tombstone at 4 for the key 8. */
static void start(trips_table *t, parka_table_type type, const char *index) {
    trips_create(t, type, false, 1);
    CHECK_OK(index_choice_remember(&t->table->env, &(tbl_index){.type = index}, &test_error));
    CHECK_OK(trips_write(t->table, PARKA_UPSERT, TRIPS(LOADED, {8, 4, "lima", 0, true}), NULL, &test_error));
    CHECK_OK(parka_table_open(t->folder, NULL, &rival_table, &test_error));
}

/* After the race a row of the key 7 arrives at 20, and one of 8 at 1. */
static void race_under(const char *index, one_write first, one_write second, const trip *rows, size_t count) {
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        trips_table t;
        uint64_t digest;
        start(&t, type, index);

        rival = first;
        t.store.before_upload = let_the_rival_commit;
        CHECK_OK(trips_write(t.table, second.mode, &second.row, 1, NULL, &test_error));
        assert_null(t.store.before_upload);

        CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({7, 20, "rome", 72, false}, {8, 1, "lima", 81, false}), NULL,
                             &test_error));
        CHECK_OK(trips_digest(t.table, NULL, &digest, &test_error));
        assert_int_equal(digest, trips_expected(rows, count));
        parka_table_free(rival_table);
        trips_destroy(&t);
    }
}

static void race(one_write first, one_write second, const trip *rows, size_t count) {
    race_under("GLOBAL_SIMPLE", first, second, rows, count);
    race_under("SIMPLE", first, second, rows, count);
}

static one_write put(int64_t id, int64_t ts) { return (one_write){PARKA_UPSERT, {id, ts, "rome", 70, false}}; }
static one_write delete_at(int64_t id, int64_t ts) { return (one_write){PARKA_UPSERT, {id, ts, "rome", 0, true}}; }

static void a_delete_meets_the_first_row_of_its_key(void **state) {
    (void)state;
    race(delete_at(7, 30), put(7, 25), TRIPS(LOADED));
    race(put(7, 25), delete_at(7, 30), TRIPS(LOADED));
    race(put(7, 35), delete_at(7, 30), TRIPS(LOADED, {7, 35, "rome", 70, false}));
    race(delete_at(7, 30), put(7, 35), TRIPS(LOADED, {7, 35, "rome", 70, false}));
}

static void the_greater_of_two_deletes_holds(void **state) {
    (void)state;
    race(delete_at(7, 30), delete_at(7, 10), TRIPS(LOADED));
    race(delete_at(7, 10), delete_at(7, 30), TRIPS(LOADED));
}

static void deletes_of_different_keys_both_hold(void **state) {
    (void)state;
    race(delete_at(7, 30), delete_at(9, 30), TRIPS(LOADED));
    race(delete_at(9, 30), delete_at(7, 30), TRIPS(LOADED));
}

static void an_overwrite_ends_only_what_committed_before_it(void **state) {
    (void)state;
    one_write overwrite = {PARKA_OVERWRITE, LOADED};
    race(overwrite, delete_at(7, 30), TRIPS(LOADED, {8, 1, "lima", 81, false}));
    race(delete_at(7, 30), overwrite, TRIPS(LOADED, {7, 20, "rome", 72, false}, {8, 1, "lima", 81, false}));
}

static void an_overwritten_partition_ends_only_what_committed_before_it(void **state) {
    (void)state;
    one_write overwrite = {PARKA_OVERWRITE_PARTITIONS, {6, 1, "rome", 60, false}};
    race_under("SIMPLE", overwrite, delete_at(7, 30), TRIPS(LOADED, overwrite.row));
    race_under("SIMPLE", delete_at(7, 30), overwrite, TRIPS(LOADED, overwrite.row, {7, 20, "rome", 72, false}));
}

static const store_ops *plain_ops;

/* A write first takes the lock to request its instant, when it has read the tombstones already. */
static parka_status erase_before_the_lock(store *s, const char *key, bool durably, store_lease **out,
                                          parka_error *err) {
    s->ops = plain_ops;
    CHECK_OK(parka_table_erase(rival_table, "id = 8", NULL, NULL, &test_error));
    return s->ops->acquire_lease(s, key, durably, out, err);
}

static void a_merge_brings_no_erased_tombstone_back(void **state) {
    (void)state;
    trips_table t;
    parka_commit commit;
    start(&t, PARKA_TABLE_COW, "GLOBAL_SIMPLE");
    store_ops hooked = *(plain_ops = t.store.base.ops);
    hooked.acquire_lease = erase_before_the_lock;
    t.store.base.ops = &hooked;

    CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({7, 30, "rome", 0, true}), NULL, &test_error));
    CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({8, 1, "lima", 81, false}), &commit, &test_error));
    assert_int_equal(commit.num_inserts, 1);
    parka_table_free(rival_table);
    trips_destroy(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_delete_meets_the_first_row_of_its_key),
                                       TEST(the_greater_of_two_deletes_holds),
                                       TEST(deletes_of_different_keys_both_hold),
                                       TEST(an_overwrite_ends_only_what_committed_before_it),
                                       TEST(an_overwritten_partition_ends_only_what_committed_before_it),
                                       TEST(a_merge_brings_no_erased_tombstone_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
