/* libFuzzer's way in. PARKA_FUZZ_TARGET names the target, and without it the names are printed. PARKA_FUZZ_SEEDS names
 * a folder that gets the target's seeds first. */
#include <stdio.h>

#include "tables.h"

/* NOLINTBEGIN(misc-use-internal-linkage): libFuzzer calls them. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* NOLINTEND(misc-use-internal-linkage) */

static const fuzz_target *target;

static void write_seeds(const char *folder) {
    fuzz_seeds seeds = fuzz_seeds_of(target);
    for (size_t i = 0; i < seeds.spans.count; i++) {
        span seed = seeds.spans.at[i];
        FILE *file = fopen(arena_printf(&seeds.a, "%s/seed-%zu", folder, i), "we");
        if (!file || fwrite(seed.at, 1, seed.size, file) != seed.size || fclose(file)) abort();
    }
    fuzz_seeds_clear(&seeds);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    const char *name = getenv("PARKA_FUZZ_TARGET");
    for (size_t i = 0; fuzz_targets[i]; i++) {
        if (text_equal(name, fuzz_targets[i]->name)) target = fuzz_targets[i];
        if (!name) puts(fuzz_targets[i]->name);
    }
    if (name && !target) fprintf(stderr, "There is no target '%s'.\n", name);
    if (!target) exit(name ? 2 : 0);
    setenv("CMOCKA_TEST_ABORT", "1", true); /* So that a failed check is a crash, whose input is kept. */
    check_setup(NULL);
    fuzz_tables_load();
    const char *folder = getenv("PARKA_FUZZ_SEEDS");
    if (folder) write_seeds(folder);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_run(target, (span){data, size});
    return 0;
}
