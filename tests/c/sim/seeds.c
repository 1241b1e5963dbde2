#include "sim/seeds.h"

#include "util/text.h"

#include "check.h"
#include "soak.h"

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

void run_seeds(sim_options options, uint64_t count) {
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

void choose_tests(void) {
    if (getenv("PARKA_SEED")) cmocka_set_test_filter("every_seed_*");
    if (getenv("PARKA_TEST")) cmocka_set_test_filter(getenv("PARKA_TEST"));
}
