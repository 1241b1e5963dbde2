#include "sample.h"
#include "table/timeline/time/writer_zone.h"

#define MINUTE_MS INT64_C(60000)
#define CLOCKS_GO_BACK_MS INT64_C(1762074000000) /* In Los Angeles on 2 November 2025, from 02:00 to 01:00. */

/* Spark goes by the wall clock alone, so each of our times has to sort before all that the clock will yet show. */
static void an_hour_that_comes_twice_is_not_used_up(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    tl_zone zone = {0};
    CHECK_OK(zone_load(&a, "America/Los_Angeles", &zone.named, &test_error));

    tl_time latest = {""};
    for (int64_t minute = -150; minute < 90; minute++) {
        int64_t now_ms = CLOCKS_GO_BACK_MS + minute * MINUTE_MS + 500;
        tl_time drawn = writer_zone_now(zone, now_ms, latest.text);
        assert_true(strcmp(drawn.text, latest.text) > 0);
        assert_true(strcmp(drawn.text, tl_time_of_epoch(MAX(now_ms + 1, CLOCKS_GO_BACK_MS), zone).text) < 0);
        if (minute < -60 || minute >= 0) assert_string_equal(drawn.text, tl_time_of_epoch(now_ms, zone).text);
        latest = drawn;
    }
    assert_string_equal(latest.text, "20251102022900500");
    arena_clear(&a);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(an_hour_that_comes_twice_is_not_used_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
