/* Drops and replacements under faults and crashes, and in the middle of other processes' queries and writes. */
#include "column/arrow/arrow.h"
#include "service/define/replace.h"
#include "sim/audit.h"
#include "sim/sweep.h"
#include "soak.h"
#include "table/create.h"

#define NEW_ROWS                                                                                                       \
    {7, 1, "lima", 70, false}, { 8, 1, "oslo", 80, false }
#define LATE_ROW {9, 9, "oslo", 90, false}
#define STRAY "oslo/notes.txt"
#define NO_TABLE 1 /* In place of a digest. */

typedef enum { DROP, REPLACE_BY_COMMIT, REPLACE_BY_SUCCESSOR, ENDINGS } ending;

static const parka_open_options no_options = {.version = 1};
static const parka_option new_constraint = {"parka.constraint.new", "fare >= 70"};

static parka_status replace(parka_table *table, parka_table_type type) {
    struct ArrowArrayStream stream;
    replace_request request = {.options = PARKA_WRITE_OPTIONS_INIT, .may_replace = true, .purges = true};
    parka_layout layout = {1, "id", "ts", "city", type, .cdc = false};
    TRY(tbl_add_layout(table, &layout, &test_error));
    props_set(&table->options, new_constraint.key, new_constraint.value);
    TRY(props_status(&table->options, &test_error));

    CHECK_OK(trips_stream(TRIPS(NEW_ROWS), &stream, &test_error));
    CHECK_OK(col_source_import(test_mem, &stream, 1 << 20, &request.rows, &test_error));
    parka_status rc = replace_table(table, &request, &(parka_commit){0}, &test_error);
    col_source_free(request.rows);
    return rc;
}

static parka_status end_table(parka_table *table, ending kind) {
    if (kind == DROP) return parka_table_drop(table, &(parka_drop_options){1, .purge = true}, NULL, &test_error);
    return replace(table, kind == REPLACE_BY_COMMIT ? PARKA_TABLE_MOR : PARKA_TABLE_COW);
}

static uint64_t old_rows(void) { return trips_expected(TRIPS(SWEEP_ROWS)); }
static uint64_t new_rows(ending kind) { return kind == DROP ? NO_TABLE : trips_expected(TRIPS(NEW_ROWS)); }

static disk load(void) {
    sweep_subject subject = {.name = "ending", .options = no_options, .without_cdc = true};
    process p;
    sweep_load(&subject, PARKA_TABLE_MOR, 2);
    disk_put(&subject.disk, STRAY, span_of_text("mine"))->durable = true;
    process_start(&p, &subject.disk, &no_options);
    CHECK_OK(parka_table_add_constraint(p.table, "old", "fare < 50 OR id = 9", NULL, &test_error));
    assert_int_equal(process_stop(&p), 0);
    return subject.disk;
}

/* A new process finds the old rows under the old constraint, or the new under the new. It then tidies up. */
static uint64_t check_whole(disk *d, ending kind) {
    process p;
    uint64_t found;
    char *outline = NULL;
    process_start(&p, d, &no_options);
    parka_status rc = trips_digest(p.table, NULL, &found, &test_error);
    if (rc == PARKA_NOT_FOUND) found = NO_TABLE;
    else CHECK_OK(rc);
    assert_true(found == old_rows() || found == new_rows(kind));
    assert_non_null(disk_find(d, STRAY));

    if (found == NO_TABLE) {
        /* This disk has no folders whose removal could keep a power cut from bringing old markers back. */
        size_t revived = d->power_cuts ? disk_count(d, ".hoodie/.temp/") + disk_count(d, ".hoodie/.heartbeat/") : 0;
        assert_int_equal(disk_count(d, "") - disk_count(d, ".hoodie/lock") - revived, 1);
    } else {
        CHECK_OK(parka_table_outline(p.table, &outline, &test_error));
        assert_non_null(strstr(outline, found == old_rows() ? "\"constraints\":{\"old\":\"fare < 50 OR id = 9\"}"
                                                            : "\"constraints\":{\"new\":\"fare >= 70\"}"));
        CHECK_OK(parka_table_service(p.table, &(parka_service_options){.version = 1}, NULL, &test_error));
        disk_remove(d, STRAY, true);
        CHECK_OK(audit_files(&p, &test_error));
    }
    parka_text_free(outline);
    assert_int_equal(process_stop(&p), 0);
    return found;
}

/* Gives false once the ending is over before the fault is due. */
static bool try_fault(const disk *loaded, ending kind, fault_kind fault, unsigned long nth) {
    disk d = disk_copy(loaded);
    process p;
    process_start(&p, &d, &no_options);
    process_arm(&p, fault, nth);
    parka_status rc = end_table(p.table, kind);
    bool fired = process_disarm(&p);
    assert_int_equal(process_stop(&p), 0);
    if (!fired) CHECK_OK(rc);
    if (fault == FAULT_KILL && nth % 3) disk_cut_power(&d, nth % 3 == 1 ? LOSE_ALL : LOSE_SOME);

    /* The process that finishes it may die too. */
    if (fault == FAULT_KILL && nth % 2) {
        process_start(&p, &d, &no_options);
        process_arm(&p, FAULT_KILL, 1 + disk_random(&d, 60));
        (void)trips_digest(p.table, NULL, &(uint64_t){0}, &test_error);
        assert_int_equal(process_stop(&p), 0);
        disk_cut_power(&d, LOSE_SOME);
    }

    uint64_t found = check_whole(&d, kind);
    if (!rc) assert_true(found == new_rows(kind));
    if (rc && rc != PARKA_COMMIT_UNKNOWN && kind != DROP && fault != FAULT_KILL) assert_true(found == old_rows());
    disk_clear(&d);
    return fired;
}

static void an_ending_is_whole_whatever_fails(void **state) {
    (void)state;
    disk loaded = load();
    for (ending kind = 0; kind < ENDINGS; kind++) {
        for (fault_kind fault = 0; fault < FAULT_KINDS; fault++) {
            unsigned long step = soak_count((fault == FAULT_ALLOCATION ? 37 : 5) * SLOWDOWN, 1);
            for (unsigned long nth = 1 + disk_random(&loaded, step); try_fault(&loaded, kind, fault, nth);) nth += step;
        }
    }
    disk_clear(&loaded);
}

/* A process that is overtaken: before its nth call, another ends the table from start to finish. */
typedef struct {
    process process; /* First, so that the hook finds the rest. */
    ending kind;
    unsigned long nth;
    bool has_tried, has_ended;
} overtaken;

static void overtake(process *p, const char *key) {
    static const parka_option impatient = {"hoodie.write.lock.wait_time_ms", "50"};
    overtaken *self = (overtaken *)p;
    process other;
    (void)key;
    if (self->has_tried || p->calls < self->nth) return;

    self->has_tried = true;
    process_start(&other, p->disk, &(parka_open_options){.version = 1, .options = &impatient, .num_options = 1});
    parka_status rc = end_table(other.table, self->kind);
    if (rc != PARKA_CONFLICT) CHECK_OK(rc);
    self->has_ended = !rc;
    assert_int_equal(process_stop(&other), 0);
}

static void judge_query(overtaken *self) {
    uint64_t found;
    parka_status rc = trips_digest(self->process.table, NULL, &found, &test_error);
    if (!rc) assert_true(found == old_rows() || found == new_rows(self->kind));
    else assert_true(self->has_ended && self->kind != REPLACE_BY_COMMIT);
}

/* The row is in the table that stands at the end if, and only if, the write says so and came after the ending. */
static void judge_write(overtaken *self) {
    parka_error err;
    uint64_t found = NO_TABLE;
    parka_status rc = trips_write(self->process.table, PARKA_UPSERT, TRIPS(LATE_ROW), NULL, &err);
    self->process.hooks.before_call = NULL;

    parka_status read = trips_digest(self->process.table, NULL, &found, &test_error);
    uint64_t row = trips_expected(TRIPS(LATE_ROW));
    if (!self->has_ended) assert_true(!rc && !read && found == old_rows() + row);
    else if (self->kind == DROP) assert_int_equal(read, PARKA_NOT_FOUND);
    else assert_true(!read && (found == new_rows(self->kind) || (!rc && found == new_rows(self->kind) + row)));
    if (self->has_ended && self->kind == DROP) assert_int_equal(disk_count(self->process.disk, "oslo/"), 1);
}

static void others_see_the_old_table_or_the_new(void **state) {
    (void)state;
    disk loaded = load();
    for (unsigned round = 0; round < 4 * ENDINGS; round++) {
        bool writes = round & 1, is_warm = round & 2, has_tried = true;
        for (unsigned long nth = 0; has_tried; nth += writes ? soak_count(3 * SLOWDOWN, 1) : 1) {
            disk d = disk_copy(&loaded);
            overtaken self = {.kind = (ending)(round / 4), .nth = nth};
            process_start(&self.process, &d, &no_options);
            if (is_warm) CHECK_OK(trips_digest(self.process.table, NULL, &(uint64_t){0}, &test_error));
            self.process.calls = 0;
            self.process.hooks.before_call = overtake;

            (writes ? judge_write : judge_query)(&self);
            has_tried = self.has_tried;
            assert_int_equal(process_stop(&self.process), 0);
            disk_clear(&d);
        }
    }
    disk_clear(&loaded);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(an_ending_is_whole_whatever_fails),
                                       TEST(others_see_the_old_table_or_the_new)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
