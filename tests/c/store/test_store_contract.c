/* The promises of store.h, held against a local folder, or against the empty store that PARKA_TEST_STORE names. */
#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>

#include "check.h"
#include "store/store.h"
#include "table/lease.h"

#define MIB ((size_t)1 << 20)
#define RIVALS 8

static store *s;
static arena a;
static char scratch[64];

static void open_store(mem_pool *mem, const char *name) {
    const char *root = text_or(getenv("PARKA_TEST_STORE"), scratch);
    a = (arena){.mem = mem};
    CHECK_OK(store_new(mem, arena_printf(&a, "%s/%s", root, name), NULL, 0, &s, &test_error));
}

static void close_store(void) {
    store_free(s);
    arena_clear(&a);
}

static void check_holds(const char *key, span wanted) {
    buf found = {.mem = a.mem};
    CHECK_OK(store_read(s, key, &found, &test_error));
    assert_true(span_equal(buf_span(&found), wanted));
    buf_clear(&found);
}

static span random_bytes(size_t size) {
    uint64_t seed = size, *words = arena_alloc(&a, size / 8 + 1, 8);
    for (size_t i = 0; i <= size / 8; i++) words[i] = test_random(&seed);
    return (span){(const uint8_t *)words, size};
}

static parka_status upload(const char *key, span bytes) {
    store_upload *up;
    parka_status rc = PARKA_OK;
    TRY(s->ops->upload(s, key, &up, &test_error));
    for (span part; !rc && bytes.size && cur_take(&bytes, MIN(bytes.size, MIB + 7), &part);)
        rc = up->output.write(&up->output, part, &test_error);
    if (!rc) rc = up->finish(up, &test_error);
    up->free(up);
    return rc;
}

static void a_file_is_created_once_and_can_be_replaced_and_removed(void **state) {
    (void)state;
    io_input *in;
    open_store(test_mem, "life");
    assert_int_equal(s->ops->open(s, "a/file", &in, NULL), PARKA_NOT_FOUND);
    CHECK_OK(s->ops->create(s, "a/file", span_of_text("first"), &test_error));
    CHECK_FAILS(s->ops->create(s, "a/file", span_of_text("first"), &test_error), PARKA_EXISTS, "a/file");
    assert_int_equal(upload("a/file", span_of_text("second")), PARKA_EXISTS);
    check_holds("a/file", span_of_text("first"));
    CHECK_OK(s->ops->replace(s, "a/file", (span){0}, &test_error));
    check_holds("a/file", (span){0});
    CHECK_OK(s->ops->open(s, "a/file", &in, &test_error));
    assert_int_equal(in->size, 0);
    io_close(in);
    for (int again = 0; again < 2; again++) CHECK_OK(s->ops->remove(s, "a/file", true, &test_error));
    assert_int_equal(store_read(s, "a/file", &(buf){.mem = test_mem}, NULL), PARKA_NOT_FOUND);
    CHECK_FAILS(s->ops->create(s, "a/../../out", (span){0}, &test_error), PARKA_CORRUPT, "leaves the table");
    close_store();
}

static void any_name_comes_back_as_it_went_in(void **state) {
    (void)state;
    static const char *names[] = {"a b", "a+b",       "a%2Fb",       "100%",        "dt=2024", "q?x=1&y", "<&>\"'",
                                  "#1",  "tab\there", "zürich 東京", "~*:;,@$!(x)", ".hidden", "a",       "a-"};
    store_listing found;
    open_store(test_mem, "names x+y=%");
    CHECK_OK(s->ops->make_folder(s, ".hoodie", &test_error));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK_OK(s->ops->create(s, store_join(&a, names[i], names[i]), span_of_text(names[i]), &test_error));

    CHECK_OK(s->ops->list(s, "", false, &a, &found, &test_error));
    assert_int_equal(found.count, COUNT_OF(names) + 1);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        store_listing inner;
        assert_non_null(store_find(&found, names[i]));
        assert_true(store_find(&found, names[i])->is_folder);
        CHECK_OK(s->ops->list(s, names[i], true, &a, &inner, &test_error));
        assert_int_equal(inner.count, 1);
        assert_string_equal(inner.at->name, names[i]);
        assert_int_equal(inner.at->size, strlen(names[i]));
        check_holds(store_join(&a, names[i], names[i]), span_of_text(names[i]));
    }
    close_store();
}

static void a_listing_has_only_the_direct_children(void **state) {
    (void)state;
    static const char *const keys[] = {"in/file", "in/.file.crc", "in/deep/er/file", "inner/file"};
    store_listing found;
    open_store(test_mem, "listing");
    CHECK_OK(s->ops->make_folder(s, "in", &test_error));
    for (size_t i = 0; i < COUNT_OF(keys); i++) CHECK_OK(s->ops->create(s, keys[i], (span){0}, &test_error));
    CHECK_OK(s->ops->list(s, "in", false, &a, &found, &test_error));
    assert_int_equal(found.count, 2);
    assert_true(store_find(&found, "deep")->is_folder);
    assert_false(store_find(&found, "file")->is_folder);
    CHECK_OK(s->ops->list(s, "i", false, &a, &found, &test_error));
    assert_int_equal(found.count, 0);
    close_store();
}

typedef struct {
    io_input *in;
    span wanted;
} range_check;

static parka_status read_somewhere(void *self, size_t index, parka_error *err) {
    const range_check *c = self;
    uint64_t seed = index + 1, offset = test_random(&seed) % c->wanted.size;
    uint64_t size = test_random(&seed) % (index % 4 ? 5000 : 5 * MIB);
    size = MIN(size, c->wanted.size - offset);
    io_extent extents[] = {{offset + size / 2, size / 2}, {offset, size / 3}, {0, 10}};
    io_prefetched *lease = NULL;
    uint8_t *into = mem_alloc(a.mem, size);
    parka_status rc =
        c->in->prefetch && index % 3 ? c->in->prefetch(c->in, extents, COUNT_OF(extents), &lease, err) : PARKA_OK;
    if (!rc) rc = io_read(c->in, offset, into, size, err);
    if (!rc && memcmp(into, c->wanted.at + offset, size) != 0) rc = err_set(err, PARKA_CORRUPT, "wrong bytes");
    io_release(lease);
    mem_free(into);
    return rc;
}

static void a_large_file_goes_up_in_little_memory_and_any_range_comes_back(void **state) {
    (void)state;
    mem_pool *small = mem_pool_new(8 * MIB);
    thread_pool *pool;
    a = (arena){.mem = test_mem};
    range_check c = {.wanted = random_bytes(41 * MIB + 3)};
    arena data = a;
    open_store(small, "large");
    CHECK_OK(upload("file", c.wanted));
    assert_in_range(mem_peak_bytes(small), 0, 4 * MIB);
    assert_int_equal(upload("file", (span){c.wanted.at + 1, 9 * MIB}), PARKA_EXISTS);
    CHECK_OK(s->ops->open(s, "file", &c.in, &test_error));
    assert_int_equal(c.in->size, c.wanted.size);
    CHECK_OK(pool_new(test_mem, 6, &pool, &test_error));
    CHECK_OK(pool_for(pool, 60, read_somewhere, &c, &test_error));
    pool_free(pool);
    io_close(c.in);
    check_holds("file", c.wanted);
    close_store();
    assert_int_equal(mem_live_bytes(small), 0);
    mem_pool_release(small);
    arena_clear(&data);
}

static void uploads_at_the_edge_of_a_part_are_whole(void **state) {
    (void)state;
    open_store(test_mem, "edges");
    span bytes = random_bytes(8 * MIB + 1);
    const size_t sizes[] = {0, 1, 8 * MIB, 8 * MIB + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *key = arena_printf(&a, "%zu", sizes[i]);
        CHECK_OK(upload(key, (span){bytes.at, sizes[i]}));
        check_holds(key, (span){bytes.at, sizes[i]});
    }
    close_store();
}

typedef struct {
    const char *key;
    atomic_int winners;
    uint8_t winner;
} race;

static parka_status create_as_rival(void *self, size_t index, parka_error *err) {
    race *r = self;
    parka_status rc = s->ops->create(s, r->key, (span){&(uint8_t){(uint8_t)index}, 1}, err);
    if (!rc && !r->winners++) r->winner = (uint8_t)index;
    return rc == PARKA_EXISTS ? PARKA_OK : rc;
}

static void of_rivals_for_one_key_just_one_is_told_that_it_won(void **state) {
    (void)state;
    thread_pool *pool;
    open_store(test_mem, "race");
    CHECK_OK(pool_new(test_mem, RIVALS, &pool, &test_error));
    for (int round = 0; round < 8; round++) {
        race r = {.key = arena_printf(&a, "%d", round)};
        CHECK_OK(pool_for(pool, RIVALS, create_as_rival, &r, &test_error));
        assert_int_equal(r.winners, 1);
        check_holds(r.key, (span){&r.winner, 1});
    }
    pool_free(pool);
    close_store();
}

static void check_owner(int wanted) {
    lease_status status;
    CHECK_OK(s->ops->examine_lease(s, "beat", &status, &test_error));
    assert_int_equal(status.owner, wanted);
}

static void a_lease_has_one_owner_until_it_is_released_or_abandoned(void **state) {
    (void)state;
    store_lease *lease, *rival;
    open_store(test_mem, "claims");
    check_owner(LEASE_ABSENT);
    CHECK_OK(s->ops->acquire_lease(s, "beat", true, &lease, &test_error));
    assert_int_equal(s->ops->acquire_lease(s, "beat", true, &rival, NULL), PARKA_EXISTS);
    CHECK_OK(lease->renew(lease, &test_error));
    check_owner(LEASE_LIVE);
    lease->abandon(lease);
    check_owner(LEASE_DEAD);
    CHECK_OK(s->ops->acquire_lease(s, "beat", true, &rival, &test_error));
    rival->release(rival);
    check_owner(LEASE_ABSENT);
    CHECK_OK(s->ops->create(s, "beat", span_of_text("another engine's"), &test_error));
    check_owner(LEASE_UNKNOWN);
    assert_int_equal(s->ops->acquire_lease(s, "beat", true, &rival, NULL), PARKA_EXISTS);
    close_store();
}

/* The rest is of local stores alone, whose lock can be taken away. Each store stands for a process. */
static store *open_rival(void) {
    store *rival;
    CHECK_OK(store_new(a.mem, s->uri, NULL, 0, &rival, &test_error));
    return rival;
}

static void a_holder_whose_lock_was_evicted_can_change_nothing(void **state) {
    (void)state;
    store_lease *first, *second;
    lease_status seen;
    open_store(test_mem, "fence");
    if (!s->ops->evict) {
        close_store();
        return;
    }
    store *rival = open_rival();
    CHECK_OK(s->ops->lock(s, ".hoodie/lock", &first, &test_error));
    CHECK_OK(s->ops->create(s, ".hoodie/kept", span_of_text("first"), &test_error));
    CHECK_OK(rival->ops->examine_lease(rival, ".hoodie/lock", &seen, &test_error));
    assert_int_equal(rival->ops->evict(rival, ".hoodie/lock", seen.renewed_ms, 60000, NULL), PARKA_EXISTS);
    assert_int_equal(rival->ops->evict(rival, ".hoodie/lock", seen.renewed_ms - 1, 0, NULL), PARKA_EXISTS);
    CHECK_OK(s->ops->replace(s, ".hoodie/kept", span_of_text("still first"), &test_error));

    CHECK_OK(rival->ops->evict(rival, ".hoodie/lock", seen.renewed_ms, 0, &test_error));
    CHECK_OK(rival->ops->lock(rival, ".hoodie/lock", &second, &test_error));
    CHECK_FAILS(s->ops->create(s, ".hoodie/timeline/late", (span){0}, &test_error), PARKA_CONFLICT, "took over");
    CHECK_FAILS(s->ops->replace(s, ".hoodie/kept", (span){0}, &test_error), PARKA_CONFLICT, "took over");
    CHECK_FAILS(s->ops->remove(s, ".hoodie/kept", true, &test_error), PARKA_CONFLICT, "took over");
    assert_int_equal(first->renew(first, NULL), PARKA_CONFLICT);
    first->release(first);

    check_holds(".hoodie/kept", span_of_text("still first"));
    CHECK_OK(second->renew(second, &test_error));
    CHECK_OK(rival->ops->create(rival, ".hoodie/timeline/late", (span){0}, &test_error));
    second->release(second);
    store_free(rival);
    close_store();
}

static void a_lease_is_renewed_for_as_long_as_it_is_kept(void **state) {
    (void)state;
    store_lease *lease, *kept;
    lease_status first, later;
    open_store(test_mem, "lease");
    tbl_env env = {.mem = test_mem, .store = s, .clock = clock_system()};
    CHECK_OK(s->ops->acquire_lease(s, "beat", false, &lease, &test_error));
    CHECK_OK(s->ops->examine_lease(s, "beat", &first, &test_error));
    CHECK_OK(lease_keep(&env, lease, 0, (lease_terms){.renew_every_ms = 5}, &kept, &test_error));
    later = first;
    for (int looks = 0; !store_is_remote(s) && later.renewed_ms == first.renewed_ms; looks++) {
        assert_in_range(looks, 0, 10000);
        env.clock->sleep_us(env.clock, 5000);
        CHECK_OK(s->ops->examine_lease(s, "beat", &later, &test_error));
    }
    kept->release(kept);
    check_owner(LEASE_ABSENT);
    close_store();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_file_is_created_once_and_can_be_replaced_and_removed),
        TEST(any_name_comes_back_as_it_went_in),
        TEST(a_listing_has_only_the_direct_children),
        TEST(a_large_file_goes_up_in_little_memory_and_any_range_comes_back),
        TEST(uploads_at_the_edge_of_a_part_are_whole),
        TEST(of_rivals_for_one_key_just_one_is_told_that_it_won),
        TEST(a_lease_has_one_owner_until_it_is_released_or_abandoned),
        TEST(a_holder_whose_lock_was_evicted_can_change_nothing),
        TEST(a_lease_is_renewed_for_as_long_as_it_is_kept),
    };
    (void)snprintf(scratch, sizeof scratch, "/tmp/parka-store-XXXXXX");
    if (!mkdtemp(scratch)) return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS) || failures;
}
