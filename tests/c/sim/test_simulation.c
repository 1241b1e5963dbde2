/* PARKA_SEED=n replays one seed, and prints all that it does. PARKA_FIRST_SEED=n tries other seeds than usual.
 * PARKA_TEST=pattern runs only the tests of that name. */
#include <stdio.h>

#include "datafile/closing_writer.h"
#include "service/retain/retention.h"
#include "sim/simulation.h"
#include "table/files/archived.h"
#include "table/files/replay.h"
#include "write/conflict.h"

#include "check.h"
#include "soak.h"

#define SEEDS_TO_NOTICE 200

static enum { NOTHING, CONFLICT_CHECK, RETENTION, ARCHIVED_TIMES, CLOSING_FILES } switched_off;

/* The linker sends the engine's calls here; see CMakeLists.txt. */
// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage)
__typeof__(conflict_check_commits) __real_conflict_check_commits;
__typeof__(retention_unneeded) __real_retention_unneeded;
__typeof__(retention_needs_commit) __real_retention_needs_commit;
__typeof__(closing_files_write) __real_closing_files_write;
__typeof__(view_date_archived_files) __real_view_date_archived_files;
__typeof__(view_replay_archive) __real_view_replay_archive;

parka_status __wrap_conflict_check_commits(write_plan *plan, const tl_timeline *seen, const tbl_state *fresh,
                                           const tbl_pending *pending, key_suspects *out_suspects, parka_error *err) {
    if (switched_off == CONFLICT_CHECK) return PARKA_OK;
    return __real_conflict_check_commits(plan, seen, fresh, pending, out_suspects, err);
}

/* With a horizon at the end of time, only the latest snapshot is needed. */
parka_status __wrap_retention_unneeded(const tbl_view *view, const tbl_retention *retention, const char *horizon,
                                       arena *a, file_listing *out, parka_error *err) {
    return __real_retention_unneeded(view, retention, switched_off == RETENTION ? "9" : horizon, a, out, err);
}

parka_status __wrap_closing_files_write(write_target *target, parka_error *err) {
    return switched_off == CLOSING_FILES ? PARKA_OK : __real_closing_files_write(target, err);
}

parka_status __wrap_retention_needs_commit(const tbl_state *state, const tl_instant *instant, arena *a, bool *out,
                                           parka_error *err) {
    *out = false;
    return switched_off == CLOSING_FILES ? PARKA_OK : __real_retention_needs_commit(state, instant, a, out, err);
}

parka_status __wrap_view_date_archived_files(const tbl_view *view, view_file *files, bool for_history, arena *a,
                                             parka_error *err) {
    return switched_off == ARCHIVED_TIMES ? PARKA_OK
                                          : __real_view_date_archived_files(view, files, for_history, a, err);
}

parka_status __wrap_view_replay_archive(const tbl_state *state, const tl_instant *from, view_cache earlier,
                                        const tl_instant *start, arena *a, view_cache *out, parka_error *err) {
    return switched_off == ARCHIVED_TIMES ? PARKA_OK
                                          : __real_view_replay_archive(state, from, earlier, start, a, out, err);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, misc-use-internal-linkage)

/* The shorter runs are for one feature each, and leave the rare events to the others. */
static bool is_expected(sim_options options, size_t event) {
    if (options.alters || event == SIM_ALTERATION) return options.alters && event == SIM_ALTERATION;
    if (options.secondary || event == SIM_INDEXED_READ) return options.secondary && event == SIM_INDEXED_READ;
    if (options.changes_columns || event == SIM_COLUMN_CHANGE)
        return options.changes_columns && event == SIM_COLUMN_CHANGE;
    if (options.constrains || event == SIM_CONSTRAINT || event == SIM_REFUSED_ROW)
        return options.constrains && (event == SIM_CONSTRAINT || event == SIM_REFUSED_ROW);
    switch (event) {
    case SIM_COMPACTION: return true;
    case SIM_LOG_COMPACTION: return !options.old_table;
    case SIM_METADATA_COMPACTION: return options.metadata;
    case SIM_PARTIAL_LOG: return options.partial_upserts;
    case SIM_SHARED_FILE_GROUP: return options.non_blocking;
    default: return !options.partial_upserts && !options.non_blocking;
    }
}

static void run_seeds(sim_options options, uint64_t count) {
    const char *chosen = getenv("PARKA_SEED");
    uint64_t first = strtoull(text_or(chosen, text_or(getenv("PARKA_FIRST_SEED"), "0")), NULL, 10);
    if ((options.verbose = chosen)) count = 1;
    unsigned long events[SIM_EVENTS] = {0}, failures = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        sim_report report = simulate(seed, options);
        if (*report.violation) print_error("PARKA_SEED=%llu: %s\n", (unsigned long long)seed, report.violation);
        failures += *report.violation != 0;
        for (size_t i = 0; i < SIM_EVENTS; i++) events[i] += report.events[i];
    }
    assert_int_equal(failures, 0);

    /* The few seeds of a sanitizer's run can miss a rare event by chance. */
    for (size_t i = 0; !chosen && SLOWDOWN == 1 && i < SIM_EVENTS; i++) {
        if (is_expected(options, i) && events[i] < count / 20) fail_msg("event %zu came only %lu times", i, events[i]);
    }
}

static void every_seed_keeps_to_the_model(void **state) {
    (void)state;
    run_seeds((sim_options){0}, soak_count(300 / SLOWDOWN, 10000));
}

static void every_seed_keeps_to_the_model_in_version_6(void **state) {
    (void)state;
    run_seeds((sim_options){.old_table = true}, soak_count(100 / SLOWDOWN, 3000));
}

static void every_seed_keeps_to_the_model_with_a_metadata_table(void **state) {
    (void)state;
    run_seeds((sim_options){.metadata = true}, soak_count(100 / SLOWDOWN, 3000));
    run_seeds((sim_options){.metadata = true, .old_table = true}, soak_count(39 / SLOWDOWN, 1000));
}

static void every_seed_keeps_to_the_model_while_the_settings_change(void **state) {
    (void)state;
    run_seeds((sim_options){.alters = true}, soak_count(40 / SLOWDOWN, 2000));
    run_seeds((sim_options){.alters = true, .metadata = true, .old_table = true}, soak_count(19 / SLOWDOWN, 700));
}

static void every_seed_keeps_to_the_model_with_partial_upserts(void **state) {
    (void)state;
    run_seeds((sim_options){.partial_upserts = true}, soak_count(60 / SLOWDOWN, 2000));
}

static void every_seed_keeps_to_the_model_without_blocking(void **state) {
    (void)state;
    run_seeds((sim_options){.non_blocking = true, .partial_upserts = true}, soak_count(60 / SLOWDOWN, 2000));
    run_seeds((sim_options){.non_blocking = true, .metadata = true}, soak_count(18 / SLOWDOWN, 500));
}

static void every_seed_keeps_to_the_model_with_a_secondary_index(void **state) {
    (void)state;
    sim_options options = {.metadata = true, .secondary = true};
    run_seeds(options, soak_count(24 / SLOWDOWN, 1500));
    options.partial_upserts = true;
    run_seeds(options, soak_count(18 / SLOWDOWN, 500));
}

static void every_seed_keeps_to_the_model_while_columns_change(void **state) {
    (void)state;
    run_seeds((sim_options){.changes_columns = true}, soak_count(40 / SLOWDOWN, 3000));
    run_seeds((sim_options){.changes_columns = true, .metadata = true}, soak_count(20 / SLOWDOWN, 1000));
    run_seeds((sim_options){.changes_columns = true, .old_table = true}, soak_count(20 / SLOWDOWN, 1000));
}

static void every_seed_keeps_to_its_constraints(void **state) {
    (void)state;
    run_seeds((sim_options){.constrains = true, .partial_upserts = true}, soak_count(20 / SLOWDOWN, 1000));
    run_seeds((sim_options){.constrains = true}, soak_count(40 / SLOWDOWN, 2000));
}

/* A delete by filter, and a clustering, whose files are cleaned while they are paused. A change to the order of storage
 * calls gives these seeds other stories. */
static void work_that_wakes_after_its_files_are_cleaned_keeps_to_the_model(void **state) {
    (void)state;
    sim_report deleting = simulate(138, (sim_options){.metadata = true});
    sim_report clustering = simulate(2330, (sim_options){.old_table = true});
    assert_string_equal(deleting.violation, "");
    assert_string_equal(clustering.violation, "");
}

static void a_seed_replays_call_for_call(void **state) {
    (void)state;
    uint64_t earlier = 0;
    for (uint64_t seed = 0; seed < 10; seed++) {
        uint64_t trace = simulate(seed, (sim_options){0}).trace;
        assert_int_equal(simulate(seed, (sim_options){0}).trace, trace);
        assert_int_not_equal(trace, earlier);
        earlier = trace;
    }
}

static bool some_seed_reports(sim_options options, const char *words) {
    bool noticed = false;
    for (uint64_t seed = 0; !noticed && seed < SEEDS_TO_NOTICE; seed++) {
        sim_report report = simulate(seed, options);
        noticed = strstr(report.violation, words);
    }
    switched_off = NOTHING;
    return noticed;
}

static void it_notices_writers_that_skip_the_conflict_check(void **state) {
    (void)state;
    switched_off = CONFLICT_CHECK;
    assert_true(some_seed_reports((sim_options){0}, "rows that the model forbids"));
}

static void it_notices_files_that_are_not_synced(void **state) {
    (void)state;
    assert_true(some_seed_reports((sim_options){.ignores_sync = true}, "after a power cut"));
}

static void it_notices_a_cleaner_that_deletes_what_is_still_needed(void **state) {
    (void)state;
    switched_off = RETENTION;
    assert_true(some_seed_reports((sim_options){0}, "the history that this query needs was cleaned"));
}

static void it_notices_a_view_that_forgets_when_an_archived_commit_completed(void **state) {
    (void)state;
    switched_off = ARCHIVED_TIMES;
    assert_true(some_seed_reports((sim_options){.piles_up_logs = true}, "a cache changed rows"));
}

static void it_notices_replaced_files_that_archival_leaves_open(void **state) {
    (void)state;
    switched_off = CLOSING_FILES;
    assert_true(some_seed_reports((sim_options){.replaces_often = true}, "other engines read the replaced file group"));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_seed_keeps_to_the_model),
                                       TEST(every_seed_keeps_to_the_model_in_version_6),
                                       TEST(every_seed_keeps_to_the_model_with_a_metadata_table),
                                       TEST(every_seed_keeps_to_the_model_with_partial_upserts),
                                       TEST(every_seed_keeps_to_the_model_without_blocking),
                                       TEST(every_seed_keeps_to_the_model_with_a_secondary_index),
                                       TEST(every_seed_keeps_to_the_model_while_columns_change),
                                       TEST(work_that_wakes_after_its_files_are_cleaned_keeps_to_the_model),
                                       TEST(every_seed_keeps_to_the_model_while_the_settings_change),
                                       TEST(every_seed_keeps_to_its_constraints),
                                       TEST(a_seed_replays_call_for_call),
                                       TEST(it_notices_writers_that_skip_the_conflict_check),
                                       TEST(it_notices_files_that_are_not_synced),
                                       TEST(it_notices_replaced_files_that_archival_leaves_open),
                                       TEST(it_notices_a_view_that_forgets_when_an_archived_commit_completed),
                                       TEST(it_notices_a_cleaner_that_deletes_what_is_still_needed)};
    if (getenv("PARKA_SEED")) cmocka_set_test_filter("every_seed_*");
    if (getenv("PARKA_TEST")) cmocka_set_test_filter(getenv("PARKA_TEST"));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
