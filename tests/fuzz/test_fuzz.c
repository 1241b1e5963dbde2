/* Runs each target on the inputs in kept/<target>, which once broke something, on its seeds, and on seeded mutations.
 */
#include <glob.h>

#include "soak.h"
#include "tables.h"

#define SOAK_FACTOR 50

static void mutate(buf *input, span other, uint64_t *seed) {
    static const uint8_t EDGES[] = {0, 1, 2, 0x7F, 0x80, 0xFF, '0', '9', '"', '\n'};
    uint64_t choice = test_random(seed);
    size_t at = test_random(seed) % input->size, size = MIN(1 + (choice >> 8) % 16, input->size - at);
    size_t from = test_random(seed) % other.size;
    uint8_t *place = input->data + at;
    switch (choice % 8) {
    case 0: *place = (uint8_t)(choice >> 8); break;
    case 1: *place = EDGES[(choice >> 8) % sizeof EDGES]; break;
    case 2: *place += (choice >> 8) % 2 ? 1 : 255; break;
    case 3: memset(place, 0xFF, size); break;
    case 4: memcpy(place, other.at + from, MIN(size, other.size - from)); break;
    case 5:
        memmove(place, place + size, input->size - at - size);
        input->size = MAX(input->size - size, 1);
        break;
    default: *place ^= (uint8_t)(1 << (choice >> 8) % 8);
    }
}

static void run_kept(const fuzz_target *target, arena *a) {
    const char *tests = arena_strndup(a, __FILE__, strlen(__FILE__) - strlen("fuzz/test_fuzz.c"));
    glob_t kept;
    if (glob(arena_printf(a, "%sfuzz/kept/%s/*", tests, target->name), 0, NULL, &kept)) return;
    for (size_t i = 0; i < kept.gl_pathc; i++) {
        print_message("%s\n", kept.gl_pathv[i] + strlen(tests));
        fuzz_run(target, sample_file(kept.gl_pathv[i] + strlen(tests)));
    }
    globfree(&kept);
}

static void target_survives(void **state) {
    const fuzz_target *target = *state;
    fuzz_seeds seeds = fuzz_seeds_of(target);
    const span *at = seeds.spans.at;
    size_t count = seeds.spans.count, accepted = 0, refused = 0;
    buf input = {.mem = test_mem};
    uint64_t seed = 1;
    run_kept(target, &seeds.a);
    for (size_t i = 0; i < count; i++) accepted += fuzz_run(target, at[i]);
    print_message("%zu of %zu seeds are accepted\n", accepted, count);
    assert_true(accepted > count / 2); /* Or mutations would get nowhere. */
    for (unsigned round = target->quick_rounds * soak_count(1, SOAK_FACTOR); count && round; round--) {
        input.size = 0;
        buf_put_span(&input, at[round % count]);
        for (unsigned left = 1 + test_random(&seed) % 3; left; left--)
            mutate(&input, at[test_random(&seed) % count], &seed);
        refused += !fuzz_run(target, buf_span(&input));
    }
    assert_true(refused > 0);
    buf_clear(&input);
    fuzz_seeds_clear(&seeds);
}

int main(void) {
    int failed = check_setup(NULL);
    fuzz_tables_load();
    for (size_t i = 0; fuzz_targets[i]; i++) {
        const struct CMUnitTest tests[] = {
            {fuzz_targets[i]->name, target_survives, NULL, NULL, (void *)fuzz_targets[i]}};
        failed |= cmocka_run_group_tests(tests, NULL, NULL);
    }
    fuzz_tables_clear();
    return failed | check_teardown(NULL);
}
