/* Faults and crashes at every point of each write and query. */
#include "sim/sweep.h"

#define MANY_ROWS 12000 /* More than a quarter of SMALL_MEMORY, and than one run of a spool. */
#define SMALL_MEMORY (1 << 20)
#define ROWS_OF_SHARDS 100 /* Their changes take twice the eighth of TINY_MEMORY that a comparison may hold. */
#define TINY_MEMORY (64 << 10)

typedef struct {
    parka_write_mode mode;
    const trip *rows;
    size_t count;
} write_call;

static parka_status write_rows(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    const write_call *call = self->argument;
    return trips_write(table, call->mode, call->rows, call->count, commit, &test_error);
}

static parka_status write_only_changes(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    const write_call *call = self->argument;
    struct ArrowArrayStream stream;
    parka_input input = PARKA_INPUT_INIT;
    parka_write_options options = PARKA_WRITE_OPTIONS_INIT;
    input.stream = &stream;
    options.mode = call->mode;
    options.only_changes = true;
    TRY(trips_stream(call->rows, call->count, &stream, &test_error));
    return parka_table_write(table, &input, &options, commit, &test_error);
}

static parka_status delete_where(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    return parka_table_delete(table, self->argument, NULL, commit, &test_error);
}

static parka_status drop_partition(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    return parka_table_drop_partitions(table, (const char *[]){self->argument}, 1, commit, &test_error);
}

static void sweep_both_types(sweep_subject subject, const trip *after, size_t count) {
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        sweep_load(&subject, type, 1);
        subject.after = trips_expected(after, count);
        sweep(&subject);
    }
}

#define WRITE(label, mode, ...)                                                                                        \
    (sweep_subject) {                                                                                                  \
        .name = (label), .run = write_rows, .argument = &(write_call) { (mode), TRIPS(__VA_ARGS__) }                   \
    }

static void an_upsert_is_whole(void **state) {
    (void)state;
    sweep_both_types(
        WRITE("upsert", PARKA_UPSERT, {1, 7, "oslo", 12, false}, {2, 7, "oslo", 0, true}, {3, 7, "rome", 31, false},
              {4, 1, "rome", 0, false}, {5, 1, "lima", 50, false}),
        TRIPS({1, 7, "oslo", 12, false}, {3, 7, "rome", 31, false}, SWEEP_ROME_ROWS, {5, 1, "lima", 50, false}));
}

static void an_append_is_whole(void **state) {
    (void)state;
    sweep_both_types(WRITE("append", PARKA_APPEND, {3, 1, "rome", 32, false}, {6, 1, "oslo", 60, false}),
                     TRIPS(SWEEP_ROWS, {3, 1, "rome", 32, false}, {6, 1, "oslo", 60, false}));
}

static void an_overwrite_is_whole(void **state) {
    (void)state;
    sweep_both_types(WRITE("overwrite", PARKA_OVERWRITE, {7, 1, "oslo", 70, false}), TRIPS({7, 1, "oslo", 70, false}));
    sweep_both_types(WRITE("overwrite partitions", PARKA_OVERWRITE_PARTITIONS, {7, 1, "oslo", 70, false}),
                     TRIPS({7, 1, "oslo", 70, false}, SWEEP_ROME_ROWS));
}

static void an_overwrite_of_only_changes_is_whole(void **state) {
    (void)state;
    static const trip rows[] = {{1, 6, "oslo", 11, false}, {2, 1, "rome", 21, false}, {7, 1, "oslo", 70, false}};
    sweep_subject subject = {.name = "only changes",
                             .run = write_only_changes,
                             .argument = &(write_call){PARKA_OVERWRITE, rows, COUNT_OF(rows)}};
    sweep_both_types(subject, rows, COUNT_OF(rows));
}

static void a_delete_is_whole(void **state) {
    (void)state;
    sweep_both_types(WRITE("delete keys", PARKA_DELETE_KEYS, {4, 9, "rome", 0, false}), TRIPS(SWEEP_OSLO_ROWS));
    sweep_both_types((sweep_subject){.name = "delete", .run = delete_where, .argument = "fare > 20"},
                     TRIPS(SWEEP_OSLO_ROWS));
    sweep_both_types((sweep_subject){.name = "drop", .run = drop_partition, .argument = "oslo"},
                     TRIPS(SWEEP_ROME_ROWS));
}

static void a_write_larger_than_memory_is_whole(void **state) {
    (void)state;
    static trip rows[MANY_ROWS + 3] = {[MANY_ROWS] = SWEEP_ROWS};
    for (int64_t i = 0; i < MANY_ROWS; i++) rows[i] = (trip){100 + i, 1, i % 64 ? "oslo" : "lima", 0, false};
    for (parka_write_mode mode = PARKA_UPSERT; mode <= PARKA_APPEND; mode++) {
        sweep_subject subject = {.name = mode == PARKA_APPEND ? "streamed append" : "spilling upsert",
                                 .options.memory_limit_bytes = SMALL_MEMORY,
                                 .run = write_rows,
                                 .argument = &(write_call){mode, rows, MANY_ROWS},
                                 .without_cdc = true,
                                 .thinning = 10};
        sweep_both_types(subject, rows, COUNT_OF(rows));
    }
}

static void changes_larger_than_memory_are_whole(void **state) {
    (void)state;
    static trip rows[ROWS_OF_SHARDS + 3] = {[ROWS_OF_SHARDS] = SWEEP_ROWS};
    for (int64_t i = 0; i < ROWS_OF_SHARDS; i++) rows[i] = (trip){100 + i, 1, "oslo", 0, false};
    sweep_subject subject = {.name = "change file in pieces",
                             .options.memory_limit_bytes = TINY_MEMORY,
                             .run = write_rows,
                             .argument = &(write_call){PARKA_UPSERT, rows, ROWS_OF_SHARDS}};
    sweep_load(&subject, PARKA_TABLE_COW, 1);
    subject.after = trips_expected(rows, COUNT_OF(rows));
    sweep(&subject);
}

static void sweep_query(process *p, const parka_scan_options *options, fault_kind fault) {
    uint64_t expected, found;
    CHECK_OK(trips_digest(p->table, options, &expected, &test_error));
    assert_int_not_equal(expected, 0);
    for (unsigned long nth = 1, fired = true; fired; nth++) {
        process_arm(p, fault, nth);
        parka_status rc = trips_digest(p->table, options, &found, &test_error);
        fired = process_disarm(p);
        if (rc) assert_int_equal(rc, fault == FAULT_ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO);
        else assert_int_equal(found, expected);
    }
}

static void a_query_fails_or_is_whole(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        sweep_subject subject = {.name = "queries"};
        process p;
        sweep_load(&subject, type, 1);
        process_start(&p, &subject.disk, &subject.options);
        parka_scan_options queries[] = {
            {.version = 1, .filter = "fare > 10 AND city <> 'lima'", .meta = true},
            {.version = 1, .query = PARKA_INCREMENTAL, .start = subject.kept.requested_time, .deletes = true},
            {.version = 1, .query = PARKA_CDC},
            {.version = 1, .query = PARKA_CDC, .meta = true, .filter = "fare > 10"},
        };
        for (size_t i = 0; i < 2 * COUNT_OF(queries); i++)
            sweep_query(&p, &queries[i / 2], i % 2 ? FAULT_CALL : FAULT_ALLOCATION);
        assert_int_equal(process_stop(&p), 0);
        disk_clear(&subject.disk);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(an_upsert_is_whole),
                                       TEST(an_append_is_whole),
                                       TEST(an_overwrite_is_whole),
                                       TEST(an_overwrite_of_only_changes_is_whole),
                                       TEST(a_delete_is_whole),
                                       TEST(a_write_larger_than_memory_is_whole),
                                       TEST(changes_larger_than_memory_are_whole),
                                       TEST(a_query_fails_or_is_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
