/* A fault or a kill at every point of a repair. The rows are never wrong meanwhile, and running it again finishes it.
 */
#include "sim/audit.h"
#include "sim/sweep.h"
#include "soak.h"

#define YEAR_US (INT64_C(365) * 86400 * 1000000)
#define CALL_STRIDE 7
#define ALLOCATION_STRIDE 97

static parka_status repair(const process *p, parka_service service) {
    return parka_table_service(p->table, &(parka_service_options){.version = 1, .service = service}, NULL, &test_error);
}

static void check_digest(const process *p, uint64_t expected, bool may_be_unreadable) {
    uint64_t found;
    parka_status rc = trips_digest(p->table, NULL, &found, &test_error);
    if (rc && may_be_unreadable) return;
    CHECK_OK(rc);
    assert_int_equal(found, expected);
}

/* Gives false once the repair ends before the fault is due. */
static bool try_fault(const sweep_subject *subject, parka_service service, fault_kind fault, unsigned long nth) {
    disk d = disk_copy(&subject->disk);
    process p;
    process_start(&p, &d, &subject->options);
    process_arm(&p, fault, nth);
    parka_status rc = repair(&p, service);
    bool fired = process_disarm(&p);
    if (!fired) CHECK_OK(rc);
    assert_int_equal(process_stop(&p), 0);

    process_start(&p, &d, &subject->options);
    check_digest(&p, subject->after, service == PARKA_REPAIR_MISSING);
    CHECK_OK(repair(&p, service));
    check_digest(&p, subject->after, false);
    CHECK_OK(trips_write(p.table, PARKA_UPSERT, TRIPS(SWEEP_ROME_ROWS), NULL, &test_error));
    CHECK_OK(repair(&p, PARKA_MAINTAIN));
    CHECK_OK(audit_files(&p, &test_error));
    assert_int_equal(process_stop(&p), 0);
    disk_clear(&d);
    return fired;
}

static void sweep_repair(sweep_subject *subject, parka_service service) {
    for (fault_kind fault = 0; fault < FAULT_KINDS; fault++) {
        unsigned long step = soak_count(fault == FAULT_ALLOCATION ? ALLOCATION_STRIDE : CALL_STRIDE, 1);
        for (unsigned long nth = 1 + disk_random(&subject->disk, step); try_fault(subject, service, fault, nth);)
            nth += step;
    }
    disk_clear(&subject->disk);
}

static sweep_subject loaded(const char *name, parka_table_type type) {
    static const parka_option with_indexes = {"hoodie.metadata.enable", "true"};
    sweep_subject subject = {.name = name, .options = {1, &with_indexes, type == PARKA_TABLE_MOR}};
    sweep_load(&subject, type, 1);
    return subject;
}

static void add_trip(sweep_subject *subject) {
    process p;
    process_start(&p, &subject->disk, &subject->options);
    CHECK_OK(trips_write(p.table, PARKA_UPSERT, TRIPS({7, 9, "oslo", 70, false}), &subject->kept, &test_error));
    assert_int_equal(process_stop(&p), 0);
}

static void a_repair_of_the_future_keeps_the_rows_throughout(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        sweep_subject subject = loaded("future", type);
        subject.disk.now_us += YEAR_US;
        add_trip(&subject);
        subject.disk.now_us -= YEAR_US;
        subject.after = trips_expected(TRIPS(SWEEP_ROWS, {7, 9, "oslo", 70, false}));
        sweep_repair(&subject, PARKA_REPAIR_FUTURE);
    }
}

static void a_repair_of_missing_files_gives_no_wrong_row(void **state) {
    (void)state;
    for (parka_table_type type = PARKA_TABLE_COW; type <= PARKA_TABLE_MOR; type++) {
        sweep_subject subject = loaded("missing", type);
        add_trip(&subject);
        for (const disk_file *file = disk_begin(&subject.disk); file < disk_end(&subject.disk); file++) {
            bool is_data = text_starts(file->key, "oslo/") && !text_ends(file->key, ".cdc");
            if (!is_data || !strstr(file->key, subject.kept.requested_time)) continue;
            char *key = mem_strdup(test_mem, file->key);
            disk_remove(&subject.disk, key, true);
            mem_free(key);
            break;
        }
        sweep_repair(&subject, PARKA_REPAIR_MISSING);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_repair_of_the_future_keeps_the_rows_throughout),
                                       TEST(a_repair_of_missing_files_gives_no_wrong_row)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
