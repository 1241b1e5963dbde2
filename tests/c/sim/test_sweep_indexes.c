/* Faults and crashes at every point of a write and a lookup under each index. */
#include "sim/sweep.h"

static const parka_option INDEXES[] = {
    {"hoodie.bucket.index.num.buckets", "2"},
    {"hoodie.index.type", "GLOBAL_SIMPLE"},
    {"hoodie.index.type", "RECORD_INDEX"},
};

static sweep_subject subject_with(const parka_option *index) {
    return (sweep_subject){.name = index->value, .options = {.options = index, .num_options = 1}, .thinning = 3};
}

static parka_status upsert(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    return trips_write(table, PARKA_UPSERT,
                       TRIPS({1, 7, self->argument, 12, false}, {2, 7, "oslo", 0, true}, {4, 1, "rome", 0, false},
                             {5, 1, "lima", 50, false}, {6, 1, "rome", 60, false}),
                       commit, &test_error);
}

static void an_upsert_is_whole(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(INDEXES); i++) {
        const char *city = i ? "rome" : "oslo"; /* Under a global index the row moves. */
        sweep_subject subject = subject_with(&INDEXES[i]);
        subject.run = upsert;
        subject.argument = city;
        sweep_load(&subject, PARKA_TABLE_MOR, 1);
        subject.after = trips_expected(
            TRIPS({1, 7, city, 12, false}, SWEEP_ROME_ROWS, {5, 1, "lima", 50, false}, {6, 1, "rome", 60, false}));
        sweep(&subject);
    }
}

/* The delete names another partition value than the row before it, though the two share a folder. */
static parka_status upsert_aliases(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    (void)self;
    return trips_write(table, PARKA_UPSERT, TRIPS({7, 1, "", 70, false}, {7, 2, "__HIVE_DEFAULT_PARTITION__", 0, true}),
                       commit, &test_error);
}

static void an_upsert_of_aliases_is_whole(void **state) {
    (void)state;
    sweep_subject subject = subject_with(&(parka_option){"hoodie.index.type", "SIMPLE"});
    subject.run = upsert_aliases;
    sweep_load(&subject, PARKA_TABLE_COW, 1);
    subject.after = trips_expected(TRIPS(SWEEP_ROWS, {7, 1, "", 70, false}));
    sweep(&subject);
}

static parka_status count_found(parka_table *table, uint64_t *out) {
    parka_scan *scan;
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    TRY(parka_table_lookup_text(table, (const char *[]){"1", "4", "9"}, 3, NULL, &scan, &test_error));
    parka_status rc = parka_scan_stream(scan, &stream, &test_error);
    parka_scan_free(scan);
    if (rc) return rc;
    for (*out = 0; !(rc = stream.get_next(&stream, &batch) ? parka_stream_status(&stream) : PARKA_OK) && batch.release;
         batch.release(&batch))
        *out += (uint64_t)batch.length;
    stream.release(&stream);
    return rc;
}

static void sweep_lookup(process *p, fault_kind fault, bool by_filter) {
    parka_scan_options filtered = {.version = 1, .filter = "id IN (4, 9)"};
    for (unsigned long nth = 1, fired = true; fired; nth++) {
        uint64_t found = 0;
        process_arm(p, fault, nth);
        parka_status rc =
            by_filter ? trips_digest(p->table, &filtered, &found, &test_error) : count_found(p->table, &found);
        fired = process_disarm(p);
        if (rc) assert_int_equal(rc, fault == FAULT_ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO);
        else assert_int_equal(found, by_filter ? trips_expected(TRIPS(SWEEP_ROME_ROWS)) : 2);
    }
}

static void a_lookup_fails_or_is_whole(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(INDEXES); i++) {
        sweep_subject subject = subject_with(&INDEXES[i]);
        process p;
        sweep_load(&subject, PARKA_TABLE_MOR, 1);
        process_start(&p, &subject.disk, &subject.options);
        for (int round = 0; round < 4; round++) sweep_lookup(&p, round % 2 ? FAULT_CALL : FAULT_ALLOCATION, round / 2);
        assert_int_equal(process_stop(&p), 0);
        disk_clear(&subject.disk);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(an_upsert_is_whole), TEST(an_upsert_of_aliases_is_whole),
                                       TEST(a_lookup_fails_or_is_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
