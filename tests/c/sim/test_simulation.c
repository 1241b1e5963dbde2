/* The simulation of writes and services, and the proof that it notices a missing safeguard. */
#include "datafile/closing_writer.h"
#include "service/retain/retention.h"
#include "sim/seeds.h"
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

/* A delete by filter, and a clustering, whose files are cleaned while they are paused. A change to the order of storage
 * calls gives these seeds other stories. */
static void work_that_wakes_after_its_files_are_cleaned_keeps_to_the_model(void **state) {
    (void)state;
    sim_report deleting = simulate(138, (sim_options){.metadata = true});
    sim_report clustering = simulate(2330, (sim_options){.old_table = true});
    assert_string_equal(deleting.violation, "");
    assert_string_equal(clustering.violation, "");
}

/* A writer lists the timeline, and reads the archive only after a restore has taken a commit back out of it. */
static void a_commit_that_a_restore_revives_is_never_missed(void **state) {
    (void)state;
    sim_report report = simulate(5647, (sim_options){0});
    assert_string_equal(report.violation, "");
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
                                       TEST(work_that_wakes_after_its_files_are_cleaned_keeps_to_the_model),
                                       TEST(a_commit_that_a_restore_revives_is_never_missed),
                                       TEST(a_seed_replays_call_for_call),
                                       TEST(it_notices_writers_that_skip_the_conflict_check),
                                       TEST(it_notices_files_that_are_not_synced),
                                       TEST(it_notices_replaced_files_that_archival_leaves_open),
                                       TEST(it_notices_a_view_that_forgets_when_an_archived_commit_completed),
                                       TEST(it_notices_a_cleaner_that_deletes_what_is_still_needed)};
    choose_tests();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
