/* The other tests here are only as strict as this store is stingy. */
#include "sim/process.h"

static const parka_open_options defaults = PARKA_OPEN_OPTIONS_INIT;

static void upload(store *s, const char *key, bool finishes) {
    store_upload *up;
    CHECK_OK(s->ops->upload(s, key, &up, &test_error));
    CHECK_OK(up->output.write(&up->output, span_of_text("0123456789"), &test_error));
    if (finishes) CHECK_OK(up->finish(up, &test_error));
    up->free(up);
}

static disk disk_with_loose_ends(void) {
    static const char *const removed[] = {"a/earlier", "a/inner/loose", "b/loose", "a/durably"};
    disk d = disk_new(1);
    process p;
    store *s = &p.store;
    process_start(&p, &d, &defaults);
    for (size_t i = 0; i < COUNT_OF(removed); i++) CHECK_OK(s->ops->create(s, removed[i], (span){0}, &test_error));
    for (size_t i = 0; i < COUNT_OF(removed); i++)
        CHECK_OK(s->ops->remove(s, removed[i], text_ends(removed[i], "durably"), &test_error));
    upload(s, "finished", true);
    upload(s, "unfinished", false);
    for (int durably = 0; durably <= 1; durably++) {
        store_lease *lease;
        CHECK_OK(s->ops->acquire_lease(s, durably ? "heartbeat" : "lock", durably, &lease, &test_error));
        lease->abandon(lease);
    }
    assert_int_equal(process_stop(&p), 0);
    return d;
}

static void a_power_cut_keeps_only_what_was_promised(void **state) {
    (void)state;
    disk d = disk_with_loose_ends();
    assert_int_equal(disk_count(&d, ""), 4);
    disk_cut_power(&d, LOSE_ALL);
    assert_int_equal(disk_count(&d, ""), 4);
    assert_int_equal(disk_count(&d, "loose"), 2);
    assert_int_equal(disk_find(&d, "finished")->bytes.size, 10);
    assert_non_null(disk_find(&d, "heartbeat"));
    disk_clear(&d);
}

static void what_was_not_promised_may_go_either_way(void **state) {
    (void)state;
    enum { ROUNDS = 40 };
    disk d = disk_with_loose_ends();
    size_t cut = 0, locks = 0, undone = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        disk copy = disk_copy(&d);
        copy.seed = seed;
        disk_cut_power(&copy, LOSE_SOME);
        const disk_content *unfinished = disk_find(&copy, "unfinished");
        cut += unfinished && unfinished->bytes.size < 10;
        locks += disk_count(&copy, "lock");
        undone += disk_count(&copy, "b/loose");
        assert_null(disk_find(&copy, "a/earlier"));
        disk_clear(&copy);
    }
    assert_in_range(cut, 1, ROUNDS - 1);
    assert_in_range(locks, 1, ROUNDS - 1);
    assert_in_range(undone, 1, ROUNDS - 1);
    disk_clear(&d);
}

static void a_killed_process_changes_nothing_more_and_its_leases_are_dead(void **state) {
    (void)state;
    disk d = disk_new(1);
    process first, second;
    store_lease *held, *taken;
    lease_status status;
    process_start(&first, &d, &defaults);
    process_start(&second, &d, &defaults);
    CHECK_OK(memory_store_ops.acquire_lease(&first.store, "lock", false, &held, &test_error));
    CHECK_FAILS(memory_store_ops.acquire_lease(&second.store, "lock", false, &taken, &test_error), PARKA_EXISTS,
                "lock");
    process_arm(&first, FAULT_KILL, 1);
    CHECK_FAILS(memory_store_ops.create(&first.store, "late", (span){0}, &test_error), PARKA_IO, "planted");
    held->release(held);
    assert_int_equal(disk_count(&d, ""), 1);
    CHECK_OK(memory_store_ops.examine_lease(&second.store, "lock", &status, &test_error));
    assert_int_equal(status.owner, LEASE_DEAD);
    CHECK_OK(memory_store_ops.acquire_lease(&second.store, "lock", false, &taken, &test_error));
    taken->release(taken);
    assert_int_equal(process_stop(&first) + process_stop(&second), 0);
    disk_clear(&d);
}

static void a_file_left_open_is_a_leak(void **state) {
    (void)state;
    disk d = disk_with_loose_ends();
    process p;
    io_input *in;
    process_start(&p, &d, &defaults);
    CHECK_OK(memory_store_ops.open(&p.store, "finished", &in, &test_error));
    assert_int_not_equal(process_stop(&p), 0);
    io_close(in);
    disk_clear(&d);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_power_cut_keeps_only_what_was_promised), TEST(what_was_not_promised_may_go_either_way),
        TEST(a_killed_process_changes_nothing_more_and_its_leases_are_dead), TEST(a_file_left_open_is_a_leak)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
