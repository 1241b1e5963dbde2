/* What a write to a table with a record index does under the lock. The linker passes every sort of the index's keys,
 * and every row that is encoded for it, through the counters here. */
#include "format/hfile/writer.h"
#include "metadata/slice/sorted_keys.h"
#include "sim/process.h"

#define ROWS 70000 /* More than are compared with another commit's keys under the lock. */
#define FEW 400    /* The rows of the other indexes, and the keys of the rival's commits. */

static struct {
    process writer, rival;
    unsigned rival_commits;
    const char *rival_before; /* Part of the key of the writer's call. */
    size_t under_lock, encoded, logs;
} seen;

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage)
parka_status __real_mdt_keys_sort(mdt_keys *keys, parka_error *err);
parka_status __wrap_mdt_keys_sort(mdt_keys *keys, parka_error *err);
parka_status __real_hfile_write_row(hfile_writer *writer, span key, span value, parka_error *err);
parka_status __wrap_hfile_write_row(hfile_writer *writer, span key, span value, parka_error *err);

parka_status __wrap_mdt_keys_sort(mdt_keys *keys, parka_error *err) {
    if (seen.writer.lock) seen.under_lock += keys->count;
    return __real_mdt_keys_sort(keys, err);
}

parka_status __wrap_hfile_write_row(hfile_writer *writer, span key, span value, parka_error *err) {
    seen.under_lock += seen.writer.lock != NULL;
    seen.encoded++;
    return __real_hfile_write_row(writer, key, value, err);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage)

#define RIVALS_OPTIONS 3 /* The last ones, which make it archive often. */
static const parka_option options[] = {
    {"hoodie.metadata.record.index.enable", "true"},
    {"hoodie.metadata.record.index.min.filegroup.count", "1"},
    {"hoodie.metadata.index.column.stats.enable", "true"},
    {"hoodie.keep.min.commits", "3"},
    {"hoodie.keep.max.commits", "4"},
    {"hoodie.metadata.compact.max.delta.commits", "2"},
};

static void count_logs(process *self, const char *key, span bytes) {
    (void)self;
    (void)bytes;
    seen.logs += strstr(key, "record_index/") && strstr(key, ".log.");
}

static void let_the_rival_commit(process *self, const char *key) {
    (void)self;
    for (; seen.rival_commits && strstr(key, seen.rival_before); seen.rival_commits--)
        CHECK_OK(trips_write(seen.rival.table, PARKA_UPSERT, TRIPS({-1, 1, "rome", 0, false}), NULL, &test_error));
}

static void write_rows(parka_write_mode mode, int64_t first, size_t expected_encoded) {
    static trip rows[ROWS];
    for (int64_t i = 0; i < ROWS; i++) rows[i] = (trip){first + i, 1, "oslo", i, false};
    seen.under_lock = seen.encoded = seen.logs = 0;
    CHECK_OK(trips_write(seen.writer.table, mode, rows, ROWS, NULL, &test_error));
    assert_in_range(seen.under_lock, 1, FEW);
    assert_in_range(seen.encoded, expected_encoded, expected_encoded + FEW);
}

static void start(disk *d, parka_table_type type, uint64_t memory_limit_bytes) {
    parka_open_options open = {
        .version = 1, .options = options, .num_options = COUNT_OF(options), .memory_limit_bytes = memory_limit_bytes};
    *d = disk_new(1);
    process_start(&seen.rival, d, &open);
    open.num_options -= RIVALS_OPTIONS;
    process_start(&seen.writer, d, &open);
    seen.writer.hooks = (process_hooks){.before_call = let_the_rival_commit, .created = count_logs};
    CHECK_OK(trips_define(seen.writer.table, type, false, &test_error));
}

static void end(disk *d) {
    assert_int_equal(process_stop(&seen.writer), 0);
    assert_int_equal(process_stop(&seen.rival), 0);
    disk_clear(d);
}

/* The first write is also the one that builds the index. */
static void keys_are_sorted_and_encoded_before_the_lock(void **state) {
    (void)state;
    disk d;
    start(&d, PARKA_TABLE_COW, 0);
    write_rows(PARKA_APPEND, 0, ROWS);
    assert_int_equal(seen.logs, 1);
    write_rows(PARKA_OVERWRITE, ROWS, ROWS);
    end(&d);
}

static void so_are_keys_that_do_not_fit_in_memory(void **state) {
    (void)state;
    disk d;
    start(&d, PARKA_TABLE_MOR, 1 << 20);
    write_rows(PARKA_UPSERT, 0, ROWS);
    assert_in_range(seen.logs, 2, 17);
    end(&d);
}

/* The writer gives the lock up again to compare its keys with the rival's. */
static void another_writers_commit_makes_none_be_sorted_twice(void **state) {
    (void)state;
    disk d;
    start(&d, PARKA_TABLE_MOR, 0);
    seen.rival_commits = 1;
    seen.rival_before = ".marker.";
    write_rows(PARKA_UPSERT, 0, ROWS);
    assert_int_equal(seen.rival_commits, 0);
    end(&d);
}

static void a_write_whose_state_was_archived_meanwhile_sorts_before_the_lock_too(void **state) {
    (void)state;
    disk d;
    start(&d, PARKA_TABLE_COW, 0);
    CHECK_OK(trips_write(seen.writer.table, PARKA_UPSERT, TRIPS({0, 0, "oslo", 0, false}), NULL, &test_error));
    seen.rival_commits = 8;
    seen.rival_before = ".hoodie/lock";
    write_rows(PARKA_UPSERT, 0, ROWS - 1);
    assert_true(disk_count(&d, ".hoodie/timeline/history/") > 0);
    end(&d);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(keys_are_sorted_and_encoded_before_the_lock),
                                       TEST(so_are_keys_that_do_not_fit_in_memory),
                                       TEST(another_writers_commit_makes_none_be_sorted_twice),
                                       TEST(a_write_whose_state_was_archived_meanwhile_sorts_before_the_lock_too)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
