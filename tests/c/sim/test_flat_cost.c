/* What an operation costs, in storage calls and bytes, does not follow the table's history or its size. Each one runs
 * in a new process, which has learnt nothing from the last. */
#include <stdio.h>

#include "sim/process.h"
#include "table/files/cache.h"

#include "soak.h"

#define OPTIONS(...)                                                                                                   \
    {.version = 1,                                                                                                     \
     .options = (const parka_option[]){__VA_ARGS__},                                                                   \
     .num_options = sizeof((parka_option[]){__VA_ARGS__}) / sizeof(parka_option)}
#define FOR_EACH_TYPE(type) for (parka_table_type type = PARKA_TABLE_COW; (type) <= PARKA_TABLE_MOR; (type)++)
#define DAY_US (INT64_C(86400) * 1000000)
#define SAMPLES 44 /* Four archivals. */

typedef struct {
    uint64_t calls, bytes, archive_bytes, cache_bytes, names, partition_listings;
} cost;

static disk storage;
static process subject;
static const parka_open_options defaults = PARKA_OPEN_OPTIONS_INIT;
static cost spent;
static int64_t commits;

static void count_call(process *p, const char *key) {
    (void)p, (void)key;
    spent.calls++;
}

static void count_read(process *p, const char *key, size_t bytes) {
    (void)p;
    spent.bytes += bytes;
    spent.archive_bytes += strstr(key, "/history/") || strstr(key, "/archived/") ? bytes : 0;
    spent.cache_bytes += text_equal(key, VIEW_CACHE_FILE) ? bytes : 0;
}

static void count_listing(process *p, const char *folder, size_t entries) {
    (void)p;
    spent.names += entries;
    /* A write looks into a partition that it starts. */
    spent.partition_listings += !text_starts(folder, ".hoodie") && !text_starts(folder, "new");
}

static void create(parka_table_type type, const parka_open_options *options) {
    storage = disk_new(1);
    commits = 0;
    process_start(&subject, &storage, options);
    CHECK_OK(trips_define(subject.table, type, false, &test_error));
}

static void destroy(void) {
    assert_int_equal(process_stop(&subject), 0);
    disk_clear(&storage);
}

static void start_counting(void) {
    assert_int_equal(process_stop(&subject), 0);
    process_start(&subject, &storage, &defaults);
    subject.hooks = (process_hooks){.before_call = count_call, .read = count_read, .listed = count_listing};
    spent = (cost){0};
}

static parka_commit write_trip(parka_write_mode mode, int64_t id, const char *city) {
    parka_commit commit;
    commits++;
    storage.now_us += 1000000;
    CHECK_OK(trips_write(subject.table, mode, TRIPS({id, commits, city, commits, false}), &commit, &test_error));
    CHECK_OK((parka_status)commit.service_status);
    return commit;
}

static void update(void) { write_trip(PARKA_UPSERT, 1, "oslo"); }

static void replace_or_update(void) {
    if (commits % 11 == 3) write_trip(PARKA_OVERWRITE_PARTITIONS, 2, "rome");
    else update();
    if (commits % 11 != 7) return;
    parka_service_options sort = {.version = 1, .service = PARKA_CLUSTER, .sort_by = "fare"};
    CHECK_OK(parka_table_service(subject.table, &sort, NULL, &test_error));
}

/* The sum over some writes, once the table has that many commits. */
static cost cost_after(int64_t count, void (*write)(void)) {
    cost sum = {0};
    while (commits < count) write();
    for (int i = 0; i < SAMPLES; i++) {
        start_counting();
        write();
        sum.calls += spent.calls;
        sum.bytes += spent.bytes;
        sum.archive_bytes += spent.archive_bytes;
        sum.names += spent.names;
    }
    return sum;
}

static void assert_flat(uint64_t early, uint64_t late) { assert_in_range(late, 1, early + early / 4); }

static void overwrites_and_clusterings_leave_a_commit_as_cheap_as_it_was(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        create(type, &defaults);
        cost early = cost_after(125, replace_or_update);
        cost late = cost_after((int64_t)soak_count(530, 10000), replace_or_update);
        assert_flat(early.calls, late.calls);
        assert_flat(early.bytes - early.archive_bytes, late.bytes - late.archive_bytes);
        assert_flat(early.names, late.names);
        assert_int_equal(disk_count(&storage, ".clean"), 0);
        destroy();
    }
}

static void a_policy_of_commits_reads_only_the_end_of_the_archive(void **state) {
    (void)state;
    const parka_open_options versions[] = {
        OPTIONS({"hoodie.clean.commits.retained", "50"}),
        OPTIONS({"hoodie.clean.commits.retained", "50"}, {"hoodie.table.version", "6"})};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        create(PARKA_TABLE_COW, &versions[i]);
        cost early = cost_after(110, update), late = cost_after((int64_t)soak_count(440, 2200), update);
        assert_flat(early.calls, late.calls);
        assert_in_range(late.archive_bytes, 1, 3 * early.archive_bytes / 2);
        assert_in_range(disk_count(&storage, "oslo/"), 51, 52); /* With the partition's metadata. */
        destroy();
    }
}

static void count_row(void *count, const col_array *batch) { *(size_t *)count += batch->length; }

static cost cost_of_last_changes(int64_t count) {
    char start[2 * PARKA_INSTANT_SIZE];
    size_t changes = 0;
    while (commits < count - 101) update();
    parka_commit from = write_trip(PARKA_UPSERT, 1, "oslo");
    (void)snprintf(start, sizeof start, "%s_%s", from.requested_time, from.completion_time);
    while (commits < count) update();

    start_counting();
    parka_scan_options query = {.version = 1, .query = PARKA_CDC, .start = start};
    CHECK_OK(trips_scan(subject.table, &query, count_row, &changes, &test_error));
    assert_int_equal(changes, 100);
    return spent;
}

static void a_query_of_the_last_commits_reads_only_the_end_of_the_archive(void **state) {
    (void)state;
    FOR_EACH_TYPE(type) {
        create(type, &defaults);
        int64_t count = (int64_t)soak_count(1000, 10000);
        cost late = cost_of_last_changes(count);
        assert_int_equal(late.partition_listings, 0);

        /* For the whole archive, which a query from the start has to read. */
        start_counting();
        CHECK_OK(trips_digest(subject.table, &(parka_scan_options){.version = 1, .end = "2025-02-14T10:00:02"},
                              &(uint64_t){0}, &test_error));
        assert_in_range(late.archive_bytes, 1, spent.archive_bytes * 400 / (uint64_t)count);
        destroy();
    }
}

/* One row in each of so many partitions, which are named p0 and so on. */
static void load_partitions(size_t count) {
    arena a = {.mem = test_mem};
    trip *rows = arena_alloc(&a, count, sizeof *rows);
    for (size_t i = 0; i < count; i++) rows[i] = (trip){(int64_t)i, 0, arena_printf(&a, "p%zu", i), 1, false};
    CHECK_OK(trips_write(subject.table, PARKA_APPEND, rows, count, NULL, &test_error));
    arena_clear(&a);
}

static void append_to_new_partition(void) {
    char city[32];
    (void)snprintf(city, sizeof city, "new%d", (int)commits);
    write_trip(PARKA_APPEND, 10000 + commits, city);
}

static void an_old_table_lists_only_the_partitions_that_have_something_to_clean(void **state) {
    (void)state;
    create(PARKA_TABLE_COW, &defaults);
    load_partitions(50);
    while (commits < 40) append_to_new_partition();
    for (int day = 8; day < 30; day += 3) {
        storage.now_us += (day == 8 ? 8 : 3) * DAY_US;
        start_counting();
        append_to_new_partition();
        assert_int_equal(spent.partition_listings, 0);
    }

    write_trip(PARKA_UPSERT, 7, "p7");
    storage.now_us += 8 * DAY_US;
    assert_int_equal(disk_count(&storage, "p7/"), 3);
    start_counting();
    append_to_new_partition();
    assert_int_equal(disk_count(&storage, "p7/"), 2);
    assert_int_equal(spent.partition_listings, 2); /* A look, and the plan under the lock. */

    storage.now_us += DAY_US;
    start_counting();
    append_to_new_partition();
    assert_int_equal(spent.partition_listings, 0);
    destroy();
}

static uint64_t cache_bytes_of_a_commit(size_t partitions) {
    create(PARKA_TABLE_COW, &(parka_open_options)OPTIONS({"hoodie.index.type", "SIMPLE"}));
    load_partitions(partitions);
    while (commits < 33) write_trip(PARKA_UPSERT, 1, "p1");
    start_counting();
    write_trip(PARKA_UPSERT, 1, "p1");
    destroy();
    return spent.cache_bytes;
}

static void a_commit_reads_only_its_part_of_the_cached_view(void **state) {
    (void)state;
    assert_flat(cache_bytes_of_a_commit(500), cache_bytes_of_a_commit(2500));
}

static void a_bound_in_bytes_lists_the_table_only_when_it_is_passed(void **state) {
    (void)state;
    uint64_t listing_writes = 0;
    create(PARKA_TABLE_COW, &(parka_open_options)OPTIONS({"parka.clean.bytes.retained", "200KB"}));
    while (commits < 40) update();
    while (commits < 200) {
        start_counting();
        update();
        listing_writes += spent.partition_listings > 0;
    }
    assert_in_range(listing_writes, 5, 25);
    destroy();
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(overwrites_and_clusterings_leave_a_commit_as_cheap_as_it_was),
                                       TEST(a_policy_of_commits_reads_only_the_end_of_the_archive),
                                       TEST(a_query_of_the_last_commits_reads_only_the_end_of_the_archive),
                                       TEST(an_old_table_lists_only_the_partitions_that_have_something_to_clean),
                                       TEST(a_commit_reads_only_its_part_of_the_cached_view),
                                       TEST(a_bound_in_bytes_lists_the_table_only_when_it_is_passed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
