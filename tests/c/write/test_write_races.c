/* Writers that overlap: by threads, and step by step, with a second handle that commits in the middle of a write. */
#include <stdio.h>

#include "table/trips.h"

#define WRITERS 4
#define ROUNDS 12
#define WIDE_ROWS 6000 /* Enough for columns to be encoded on the pool. */

static struct {
    parka_table *table;
    parka_write_mode mode;
    const trip *rows;
    size_t count;
} rival;

/* A marker is made after the keys were located, and before the commit. */
static void let_the_rival_commit(faulty_store *s, const char *key) {
    if (!strstr(key, ".marker.")) return;
    s->before_create = NULL;
    CHECK_OK(trips_write(rival.table, rival.mode, rival.rows, rival.count, NULL, &test_error));
}

static void start_race(trips_table *t, parka_table_type type, parka_write_mode mode, const trip *rows, size_t count) {
    trips_create(t, type, false, 1);
    CHECK_OK(trips_write(t->table, PARKA_APPEND, TRIPS({1, 5, "oslo", 10, false}, {2, 5, "oslo", 20, false}), NULL,
                         &test_error));
    CHECK_OK(parka_table_open(t->folder, NULL, &rival.table, &test_error));
    rival.mode = mode;
    rival.rows = rows;
    rival.count = count;
    t->store.before_create = let_the_rival_commit;
}

static void end_race(trips_table *t, const trip *rows, size_t count) {
    uint64_t digest;
    assert_null(t->store.before_create);
    CHECK_OK(trips_digest(t->table, NULL, &digest, &test_error));
    assert_int_equal(digest, trips_expected(rows, count));
    parka_table_free(rival.table);
    trips_destroy(t);
}

static void the_loser_of_a_race_starts_again(void **state) {
    (void)state;
    trips_table t;
    parka_commit commit;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        start_race(&t, type, PARKA_UPSERT, TRIPS({1, 9, "oslo", 19, false}));
        CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({1, 7, "oslo", 17, false}, {2, 7, "oslo", 27, false}),
                             &commit, &test_error));
        assert_int_equal(commit.num_late, 1);
        end_race(&t, TRIPS({1, 9, "oslo", 19, false}, {2, 7, "oslo", 27, false}));

        start_race(&t, type, PARKA_UPSERT, TRIPS({3, 1, "rome", 31, false}));
        CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({3, 2, "rome", 32, false}), &commit, &test_error));
        assert_int_equal(commit.num_updates, 1);
        end_race(&t, TRIPS({1, 5, "oslo", 10, false}, {2, 5, "oslo", 20, false}, {3, 2, "rome", 32, false}));

        start_race(&t, type, PARKA_APPEND, TRIPS({3, 1, "rome", 31, false}));
        CHECK_FAILS(trips_write(t.table, PARKA_APPEND, TRIPS({3, 2, "rome", 32, false}), NULL, &test_error),
                    PARKA_BAD_INPUT, "already in the table");
        end_race(&t, TRIPS({1, 5, "oslo", 10, false}, {2, 5, "oslo", 20, false}, {3, 1, "rome", 31, false}));

        start_race(&t, type, PARKA_OVERWRITE_PARTITIONS, TRIPS({3, 1, "rome", 31, false}));
        CHECK_OK(trips_write(t.table, PARKA_OVERWRITE_PARTITIONS, TRIPS({4, 1, "rome", 41, false}), NULL, &test_error));
        end_race(&t, TRIPS({1, 5, "oslo", 10, false}, {2, 5, "oslo", 20, false}, {4, 1, "rome", 41, false}));

        start_race(&t, type, PARKA_OVERWRITE, TRIPS({3, 1, "rome", 31, false}));
        CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({1, 6, "oslo", 16, false}), NULL, &test_error));
        end_race(&t, TRIPS({1, 6, "oslo", 16, false}, {3, 1, "rome", 31, false}));

        start_race(&t, type, PARKA_UPSERT, TRIPS({1, 6, "oslo", 99, false}, {2, 6, "oslo", 1, false}));
        CHECK_OK(parka_table_delete(t.table, "fare >= 20", NULL, NULL, &test_error));
        end_race(&t, TRIPS({2, 6, "oslo", 1, false}));
    }
}

typedef struct {
    parka_table *table;
    int64_t number;
    parka_status rc;
    parka_error error;
} writer;

static void *write_rounds(void *self) {
    writer *w = self;
    for (int64_t round = 0; !w->rc && round < ROUNDS; round++) {
        int64_t stamp = round * WRITERS + w->number;
        uint64_t digest;
        w->rc = trips_write(w->table, PARKA_UPSERT,
                            TRIPS({0, stamp + 1, "oslo", stamp, false}, {WIDE_ROWS + stamp, 0, "rome", 0, false}), NULL,
                            &w->error);
        if (!w->rc)
            w->rc = trips_digest(w->table, &(parka_scan_options){.version = 1, .filter = "id < 9"}, &digest, &w->error);
    }
    return NULL;
}

static void threads_on_one_handle_lose_nothing(void **state) {
    (void)state;
    static trip rows[WIDE_ROWS + WRITERS * ROUNDS];
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        trips_table t;
        writer writers[WRITERS];
        pthread_t threads[WRITERS];
        uint64_t digest;
        trips_create(&t, type, true, 3);
        for (int64_t id = 0; id < (int64_t)COUNT_OF(rows); id++)
            rows[id] = (trip){id, 0, id < WIDE_ROWS / 2 ? "oslo" : "rome", 0, false};
        CHECK_OK(trips_write(t.table, PARKA_APPEND, rows, WIDE_ROWS, NULL, &test_error));
        for (int64_t i = 0; i < WRITERS; i++) {
            writers[i] = (writer){.table = t.table, .number = i};
            assert_int_equal(pthread_create(&threads[i], NULL, write_rounds, &writers[i]), 0);
        }
        for (size_t i = 0; i < WRITERS; i++) pthread_join(threads[i], NULL);
        for (size_t i = 0; i < WRITERS; i++) {
            test_error = writers[i].error;
            CHECK_OK(writers[i].rc);
        }
        rows[0] = (trip){0, WRITERS * ROUNDS, "oslo", WRITERS * ROUNDS - 1, false};
        CHECK_OK(trips_digest(t.table, NULL, &digest, &test_error));
        assert_int_equal(digest, trips_expected(rows, COUNT_OF(rows)));
        trips_destroy(&t);
    }
}

static int64_t clock_offset_ms;
static int64_t offset_now_ms(util_clock *self) {
    (void)self;
    return clock_system()->now_ms(clock_system()) + clock_offset_ms;
}

static void stall(faulty_store *s, const char *key) {
    (void)s;
    if (strstr(key, ".marker.")) clock_offset_ms += 121000;
}

static void a_stalled_writer_or_a_slow_clock_commits_nothing(void **state) {
    (void)state;
    trips_table t;
    util_clock clock = *clock_system();
    clock.now_ms = offset_now_ms;
    trips_create(&t, PARKA_TABLE_COW, false, 1);
    t.table->env.clock = &clock;
    CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({1, 1, "oslo", 1, false}), NULL, &test_error));
    size_t files = trips_count_files(&t);
    clock_offset_ms = -3600000;
    CHECK_FAILS(trips_write(t.table, PARKA_UPSERT, TRIPS({2, 1, "oslo", 1, false}), NULL, &test_error), PARKA_CONFLICT,
                "check the clock");
    clock_offset_ms = 0;
    t.store.before_create = stall;
    CHECK_FAILS(trips_write(t.table, PARKA_UPSERT, TRIPS({2, 1, "oslo", 1, false}), NULL, &test_error), PARKA_CONFLICT,
                "stalled");
    assert_int_equal(trips_count_files(&t), files);
    trips_destroy(&t);
}

/* A sleep as long as that between two looks at a turn counts as a wait, and takes no real time. */
static size_t long_attempts, rival_waits;

static void note_wait(util_clock *self, int64_t duration_us) {
    (void)self;
    if (duration_us < 50000) {
        clock_system()->sleep_us(clock_system(), duration_us);
        return;
    }
    rival_waits++;
    clock_offset_ms += 100;
}

static bool until_it_has_waited(void *user_data, const parka_progress *progress) {
    (void)user_data, (void)progress;
    return !rival_waits;
}

/* Each attempt takes six seconds, in which the rival tries to delete a row of the same file. */
static void race_a_long_attempt(faulty_store *s, const char *key) {
    (void)s;
    if (!strstr(key, ".marker.")) return;
    clock_offset_ms += 6000;
    parka_write_options options = {.version = 1, .progress = until_it_has_waited};
    parka_status rc = parka_table_delete(rival.table, long_attempts ? "id = 3" : "id = 2", &options, NULL, &test_error);
    if (long_attempts++) CHECK_FAILS(rc, PARKA_CANCELLED, "another writer's turn");
    else CHECK_OK(rc);
}

static void a_long_write_that_lost_gets_its_turn(void **state) {
    (void)state;
    trips_table t;
    util_clock clock = *clock_system();
    clock.now_ms = offset_now_ms;
    clock.sleep_us = note_wait;
    clock_offset_ms = 0;
    start_race(&t, PARKA_TABLE_COW, PARKA_UPSERT, NULL, 0);
    t.table->env.clock = rival.table->env.clock = &clock;
    CHECK_OK(trips_write(rival.table, PARKA_APPEND, TRIPS({3, 5, "oslo", 30, false}), NULL, &test_error));

    t.store.before_create = race_a_long_attempt;
    CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({1, 7, "oslo", 17, false}), NULL, &test_error));
    assert_int_equal(long_attempts, 2);
    t.store.before_create = NULL;

    CHECK_OK(parka_table_delete(rival.table, "id = 3", NULL, NULL, &test_error));
    assert_int_equal(rival_waits, 1);
    end_race(&t, TRIPS({1, 7, "oslo", 17, false}));
}

static char created[16][160];
static size_t num_created;

static void note_create(faulty_store *s, const char *key) {
    arena a = {.mem = test_mem};
    store_listing heartbeats;
    io_input *lock = NULL;
    CHECK_OK(s->inner->ops->list(s->inner, ".hoodie/.heartbeat", false, &a, &heartbeats, &test_error));
    bool locked = !s->inner->ops->open(s->inner, ".hoodie/lock", &lock, NULL);
    (void)snprintf(created[num_created++], sizeof *created, "%s%s%s", strrchr(key, '.'),
                   heartbeats.count ? " alive" : "", locked ? " locked" : "");
    io_close(lock);
    arena_clear(&a);
}

static void a_commit_follows_the_protocol(void **state) {
    (void)state;
    static const char *const expected[] = {".requested alive locked", ".inflight alive locked", ".CREATE alive",
                                           ".hoodie_partition_metadata alive locked", ".deltacommit alive locked"};
    trips_table t;
    trips_create(&t, PARKA_TABLE_MOR, false, 1);
    t.store.before_create = note_create;
    CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({1, 1, "oslo", 1, false}), NULL, &test_error));
    assert_int_equal(num_created, COUNT_OF(expected));
    for (size_t i = 0; i < num_created; i++) assert_string_equal(created[i], expected[i]);
    assert_int_equal(trips_count_files(&t), 6); /* The properties, three instant files, and two in the partition. */
    trips_destroy(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_loser_of_a_race_starts_again), TEST(threads_on_one_handle_lose_nothing),
                                       TEST(a_stalled_writer_or_a_slow_clock_commits_nothing),
                                       TEST(a_long_write_that_lost_gets_its_turn), TEST(a_commit_follows_the_protocol)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
