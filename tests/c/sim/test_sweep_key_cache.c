/* Faults and crashes at every point at which the caches of keys are made or used. */
#include "index/key_cache.h"
#include "sim/sweep.h"
#include "table/file_cache.h"

static const parka_option ALWAYS = {"parka.key.cache", "always"};
static const parka_scan_options BY_KEYS = {.version = 1, .filter = "id IN (1, 4, 9)"};

static sweep_subject loaded_subject(const char *name, bool has_caches) {
    sweep_subject subject = {.name = name, .thinning = 3};
    parka_open_options options = {.options = &ALWAYS, .num_options = 1};
    sweep_load(&subject, PARKA_TABLE_MOR, 1);
    subject.options = options;
    assert_int_equal(disk_count(&subject.disk, KEY_CACHE_FOLDER), 0);
    if (!has_caches) return subject;

    /* Late rows are searched for, and change nothing. */
    process p;
    parka_commit commit;
    process_start(&p, &subject.disk, &options);
    CHECK_OK(trips_write(p.table, PARKA_UPSERT, TRIPS({1, 1, "oslo", 1, false}, {4, 1, "rome", 1, false}), &commit,
                         &test_error));
    assert_int_equal(process_stop(&p), 0);
    assert_int_equal(disk_count(&subject.disk, KEY_CACHE_FOLDER), 2);
    return subject;
}

/* With an argument a lookup comes first, so that the write keeps the keys in memory. */
static parka_status upsert(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    uint64_t digest;
    if (self->argument) TRY(trips_digest(table, &BY_KEYS, &digest, &test_error));
    return trips_write(
        table, PARKA_UPSERT,
        TRIPS({1, 7, "oslo", 12, false}, {2, 7, "oslo", 0, true}, {4, 1, "rome", 0, false}, {6, 1, "rome", 60, false}),
        commit, &test_error);
}

static void an_upsert_is_whole(void **state) {
    (void)state;
    static const char *const names[] = {"storing the cache", "reading the cache", "keeping the keys"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        sweep_subject subject = loaded_subject(names[i], i == 1);
        subject.run = upsert;
        subject.argument = i == 2 ? &BY_KEYS : NULL;
        subject.after = trips_expected(TRIPS({1, 7, "oslo", 12, false}, SWEEP_ROME_ROWS, {6, 1, "rome", 60, false}));
        sweep(&subject);
    }
}

static void assert_lookup_is_right(parka_table *table, parka_status allowed) {
    uint64_t digest;
    parka_status rc = trips_digest(table, &BY_KEYS, &digest, &test_error);
    if (rc) assert_int_equal(rc, allowed);
    else assert_int_equal(digest, trips_expected(TRIPS({1, 6, "oslo", 11, false}, SWEEP_ROME_ROWS)));
}

/* The first lookup reads the cache on storage, the second fills the handle's, and the third uses that. Whatever a
 * failure leaves in the handle must serve the next lookups, and must not hold on to its reservation. */
static void sweep_lookup(sweep_subject *subject, fault_kind fault, unsigned earlier_lookups) {
    for (unsigned long nth = 1, fired = true; fired; nth++) {
        process p;
        process_start(&p, &subject->disk, &subject->options);
        for (unsigned i = 0; i < earlier_lookups; i++) assert_lookup_is_right(p.table, PARKA_OK);

        process_arm(&p, fault, nth);
        assert_lookup_is_right(p.table, fault == FAULT_ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO);
        fired = process_disarm(&p);
        for (int i = 0; i < 2; i++) assert_lookup_is_right(p.table, PARKA_OK);

        assert_int_not_equal(file_cache_bytes(p.table->env.files), 0);
        file_cache_drop_all(p.table->env.files);
        assert_int_equal(file_cache_bytes(p.table->env.files), 0);
        assert_int_equal(process_stop(&p), 0);
    }
}

static void a_lookup_fails_or_is_whole(void **state) {
    (void)state;
    sweep_subject subject = loaded_subject("a lookup", true);
    for (unsigned round = 0; round < 6; round++)
        sweep_lookup(&subject, round % 2 ? FAULT_CALL : FAULT_ALLOCATION, round / 2);
    disk_clear(&subject.disk);
}

static unsigned caches_created;

/* Stands for an erasure that removed the base file and the cache just before this file appeared. */
static void remove_base_file(process *p, const char *key, span bytes) {
    (void)bytes;
    if (!text_starts(key, KEY_CACHE_FOLDER "/")) return;
    caches_created++;
    for (disk_file *file = disk_begin(p->disk); file < disk_end(p->disk); file++)
        file->removed |= text_starts(file->key, "oslo/") && text_starts(strrchr(key, '/'), strrchr(file->key, '/'));
}

static void a_cache_that_is_stored_after_its_base_file_went_is_removed(void **state) {
    (void)state;
    sweep_subject subject = loaded_subject("a late cache", false);
    process p;
    parka_commit commit;
    process_start(&p, &subject.disk, &subject.options);
    p.hooks.created = remove_base_file;
    (void)trips_write(p.table, PARKA_UPSERT, TRIPS({1, 7, "oslo", 12, false}), &commit, NULL);
    assert_int_equal(caches_created, 1);
    assert_int_equal(disk_count(&subject.disk, KEY_CACHE_FOLDER), 0);
    assert_int_equal(process_stop(&p), 0);
    disk_clear(&subject.disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(an_upsert_is_whole), TEST(a_lookup_fails_or_is_whole),
                                       TEST(a_cache_that_is_stored_after_its_base_file_went_is_removed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
