/* Faults and crashes at every point of a change of the table's settings, its type and its version. */
#include "sim/sweep.h"

#include "metadata/layout.h"

#define THINNING 11

typedef struct {
    const char *name;
    parka_table_type type;
    const char *version;
    bool has_indexes, can_date_files;
    parka_option change;
    const char *stored_key; /* If the change is stored under another. */
} story;

/* Gives PARKA_CORRUPT if the call succeeded and the table is not as asked. */
static parka_status change(const sweep_subject *self, parka_table *table, parka_commit *commit) {
    const story *told = self->argument;
    process *p = (process *)table->env.store;
    (void)commit;
    if (told->can_date_files) process_date_files(p);
    TRY(parka_table_set_properties(table, &told->change, 1, NULL, &test_error));

    tbl_state *state;
    TRY(tbl_state_load(table, false, &state, &test_error));
    const char *stored = props_get(&state->config.props, text_or(told->stored_key, told->change.key));
    bool is_right = text_equal(stored, told->change.value) && !mdt_listed(&state->config) != told->has_indexes;
    for (size_t i = 0; !state->config.mor && i < state->timeline.count; i++)
        is_right &= state->timeline.at[i].action != ACTION_DELTA_COMMIT;
    tbl_state_release(state);
    return is_right ? PARKA_OK : err_set(&test_error, PARKA_CORRUPT, "the table is not as it was asked to be");
}

/* The table has logs, and archived commits. Its options are stored, and the swept handle has none. */
static void sweep_story(const story *told) {
    const parka_option options[] = {
        {"hoodie.table.version", told->version},
        {"hoodie.compact.inline", "false"},
        {"hoodie.clean.automatic", "false"},
        {"hoodie.keep.min.commits", "2"},
        {"hoodie.keep.max.commits", "3"},
        {"hoodie.metadata.compact.max.delta.commits", "2"},
        {"hoodie.metadata.record.index.min.filegroup.count", "1"},
        {"hoodie.metadata.index.column.stats.enable", told->has_indexes ? "true" : "false"},
        {"hoodie.metadata.record.index.enable", told->has_indexes ? "true" : "false"},
    };
    sweep_subject subject = {.name = told->name,
                             .options = {.version = 1, .options = options, .num_options = COUNT_OF(options)},
                             .run = change,
                             .argument = told,
                             .without_cdc = true,
                             .is_service = true,
                             .thinning = told->has_indexes ? 3 * THINNING : THINNING};
    sweep_load(&subject, told->type, 4);
    assert_true(disk_count(&subject.disk, "/history/") + disk_count(&subject.disk, "/archived/") > 0);
    subject.options.num_options = 0;
    sweep(&subject);
}

static void a_change_of_options_is_whole(void **state) {
    (void)state;
    sweep_story(&(story){"retention", PARKA_TABLE_COW, "6", .change = {"hoodie.clean.commits.retained", "50"},
                         .stored_key = "hoodie.cleaner.commits.retained"});
    sweep_story(&(story){"cdc", PARKA_TABLE_MOR, "9", .change = {"hoodie.table.cdc.enabled", "true"}});
}

static void a_change_of_type_is_whole(void **state) {
    (void)state;
    sweep_story(&(story){"to mor", PARKA_TABLE_COW, "9", .change = {"hoodie.table.type", "MERGE_ON_READ"}});
    sweep_story(&(story){"to cow", PARKA_TABLE_MOR, "9", .change = {"hoodie.table.type", "COPY_ON_WRITE"}});
    sweep_story(&(story){"to cow in 6", PARKA_TABLE_MOR, "6", .can_date_files = true,
                         .change = {"hoodie.table.type", "COPY_ON_WRITE"}});
}

static void an_upgrade_is_whole(void **state) {
    (void)state;
    sweep_story(&(story){"6 to 9", PARKA_TABLE_MOR, "6", .change = {"hoodie.table.version", "9"}});
    sweep_story(&(story){"6 to 8", PARKA_TABLE_COW, "6", true, .change = {"hoodie.table.version", "8"}});
    sweep_story(&(story){"8 to 9", PARKA_TABLE_MOR, "8", true, .change = {"hoodie.table.version", "9"}});
}

static void a_downgrade_is_whole(void **state) {
    (void)state;
    sweep_story(
        &(story){"9 to 6", PARKA_TABLE_MOR, "9", .can_date_files = true, .change = {"hoodie.table.version", "6"}});
    sweep_story(&(story){"8 to 6, as on S3", PARKA_TABLE_MOR, "8", true, .change = {"hoodie.table.version", "6"}});
    sweep_story(&(story){"9 to 8", PARKA_TABLE_COW, "9", true, .change = {"hoodie.table.version", "8"}});
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_change_of_options_is_whole), TEST(a_change_of_type_is_whole),
                                       TEST(an_upgrade_is_whole), TEST(a_downgrade_is_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
