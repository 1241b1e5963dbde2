/* The simulation with one further feature at a time. */
#include "sim/seeds.h"

#include "check.h"
#include "soak.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_seed_keeps_to_the_model_while_the_settings_change),
                                       TEST(every_seed_keeps_to_the_model_with_partial_upserts),
                                       TEST(every_seed_keeps_to_the_model_without_blocking),
                                       TEST(every_seed_keeps_to_the_model_with_a_secondary_index),
                                       TEST(every_seed_keeps_to_the_model_while_columns_change),
                                       TEST(every_seed_keeps_to_its_constraints)};
    choose_tests();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
