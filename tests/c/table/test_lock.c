/* Taking over the lock of another machine, whose owner only the lease can tell about. */
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "table/lock.h"
#include "table/trips.h"

#define TAKERS 6
#define DAY_S 86400

static void leave_lock(const trips_table *t, time_t renewed_s) {
    char path[256];
    snprintf(path, sizeof path, "%s/" LOCK_FILE, t->folder);
    FILE *file = fopen(path, "w");
    assert_true(file && fputs("parka-lease elsewhere\nanother-boot\n", file) >= 0 && !fclose(file));
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{renewed_s, 0}, {renewed_s, 0}}, 0), 0);
}

static tbl_env env_of(const trips_table *t, util_clock *clock) {
    tbl_env env = {.mem = test_mem, .clock = clock};
    CHECK_OK(store_new_local(test_mem, t->folder, &env.store, &test_error));
    return env;
}

static void skip_sleep(util_clock *self, int64_t duration_us) { (void)self, (void)duration_us; }

static void a_lease_that_is_dated_in_the_future_ends_once_it_was_seen_to_stand_still(void **state) {
    (void)state;
    trips_table t;
    store_lease *lock;
    util_clock hasty = *clock_system();
    hasty.sleep_us = skip_sleep;
    trips_create(&t, PARKA_TABLE_COW, false, 1);
    tbl_env env = env_of(&t, &hasty);
    leave_lock(&t, time(NULL) + DAY_S);

    CHECK_FAILS(tbl_lock(&env, (wait_policy){.wait_ms = LOCK_LEASE_MS - 1000}, &lock, &test_error), PARKA_CONFLICT,
                "has been held");
    CHECK_OK(tbl_lock(&env, (wait_policy){.wait_ms = LOCK_LEASE_MS + 1000}, &lock, &test_error));
    lock->release(lock);
    store_free(env.store);
    trips_destroy(&t);
}

typedef struct {
    tbl_env env;
    atomic_int holders;
} contest;

/* A taker that removed a later holder's lock would show as two holders, or as a holder that has lost its fence. */
static parka_status take_and_use(void *self, size_t index, parka_error *err) {
    (void)index;
    contest *c = self;
    store *s = c->env.store;
    store_lease *lock;
    TRY(tbl_lock(&c->env, (wait_policy){.wait_ms = 60000}, &lock, err));
    parka_status rc = c->holders++ ? err_set(err, PARKA_CORRUPT, "two hold the lock") : PARKA_OK;
    if (!rc) rc = s->ops->create(s, ".hoodie/mine", (span){0}, err);
    if (!rc) rc = lock->renew(lock, err);
    if (!rc) rc = s->ops->remove(s, ".hoodie/mine", false, err);
    c->holders--;
    lock->release(lock);
    return rc;
}

static void takers_of_one_expired_lease_hold_the_lock_in_turn(void **state) {
    (void)state;
    trips_table t;
    thread_pool *pool;
    trips_create(&t, PARKA_TABLE_COW, false, 1);
    contest c = {.env = env_of(&t, clock_system())};
    CHECK_OK(pool_new(test_mem, TAKERS, &pool, &test_error));
    for (int round = 0; round < 40; round++) {
        leave_lock(&t, time(NULL) - DAY_S);
        CHECK_OK(pool_for(pool, TAKERS, take_and_use, &c, &test_error));
    }
    pool_free(pool);
    store_free(c.env.store);
    trips_destroy(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_lease_that_is_dated_in_the_future_ends_once_it_was_seen_to_stand_still),
                                       TEST(takers_of_one_expired_lease_hold_the_lock_in_turn)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
