/* Times wherever they are formatted, and the other values that are read from text. An input is a text, a line end and a
 * key generator's pattern. */
#include "column/text/format.h"
#include "format/text/types/local.h"
#include "format/text/types/type_text.h"
#include "fuzz.h"
#include "net/xml.h"
#include "table/keygen/time_pattern.h"
#include "table/timeline/time/instant_time.h"

/* What is accepted must come back the same from its own format. */
static bool parse_as(const col_field *field, span text) {
    col_array values;
    buf formatted = {.mem = test_mem};
    CHECK_OK(col_init(test_mem, field, &values, &test_error));
    bool parsed = fuzz_ok(col_parse_value(&values, text, &test_error));
    if (parsed) {
        format_plain(&formatted, &values, 0);
        CHECK_OK(col_parse_value(&values, buf_span(&formatted), &test_error));
        assert_int_equal(col_rows_compare(&values, 0, &values, 1), 0);
    }
    buf_clear(&formatted);
    col_clear(&values);
    return parsed;
}

static bool parse_by_pattern(const char *pattern, span text) {
    wall_time time;
    buf printed = {.mem = test_mem};
    bool parsed =
        *pattern && fuzz_ok(time_pattern_check(pattern, true, &test_error)) && time_pattern_parse(pattern, text, &time);
    if (parsed) time_pattern_print(pattern, time.ms, time.offset_s, &printed);
    buf_clear(&printed);
    return parsed;
}

static bool run(span input) {
    static const col_field types[] = {{"a", .kind = COL_DATE},
                                      {"b", .kind = COL_TIME, .unit = COL_MILLIS},
                                      {"c", .kind = COL_TIME, .unit = COL_NANOS},
                                      {"d", .kind = COL_TIMESTAMP, .unit = COL_MILLIS},
                                      {"e", .kind = COL_TIMESTAMP, .utc = true, .unit = COL_MICROS},
                                      {"f", .kind = COL_TIMESTAMP, .utc = true, .unit = COL_NANOS},
                                      {"g", .kind = COL_INT64},
                                      {"h", .kind = COL_FLOAT},
                                      {"i", .kind = COL_DOUBLE},
                                      {"j", .kind = COL_DECIMAL, .precision = 38, .scale = 10},
                                      {"k", .kind = COL_INT64, .duration = true, .unit = COL_MICROS},
                                      {"l", .kind = COL_FIXED, .width = 16, .uuid = true}};
    arena a = {.mem = test_mem};
    const char *text = fuzz_take_text(&a, &input, '\n');
    span bytes = span_of_text(text);
    bool parsed = parse_by_pattern(fuzz_take_text(&a, &input, 0), bytes);
    for (size_t i = 0; i < COUNT_OF(types); i++) parsed |= parse_as(&types[i], bytes);
    for (int other = 0; other < 2; other++) {
        tl_zone zone = {.offset_s = other * -34200};
        tl_time time;
        local_moment moment;
        int64_t epoch_ms;
        uint64_t size;
        if (fuzz_ok(tl_time_parse(text, zone, other, &time, &test_error))) {
            assert_true(!strcmp(time.text, "0") || tl_time_to_epoch(time.text, zone, &epoch_ms));
            parsed = true;
        }
        parsed |= local_moment_parse(bytes, other, &moment);
        parsed |= fuzz_ok(parka_parse_size(text, &size, &test_error));
    }
    parsed |= xml_parse_time(text);
    parsed |= fuzz_ok(text_parse_type(&a, bytes, &(col_field){0}, &test_error));
    arena_clear(&a);
    return parsed;
}

static void seed(fuzz_seeds *out) {
    static const char *const texts[] = {
        "20250214100000000",
        "20250214100000000_20250214100001000",
        "1739527200.25",
        "earliest",
        "2025-02-14",
        "2025-02-14T10:00:00.123456789+05:30",
        "-0001-12-31 23:59:59 UTC",
        "23:59:59.999",
        "14.02.2025 10:00",
        "2/14/25 3:04:05 PM",
        "Fri, 24 May 2013 00:00:00 GMT",
        "{\"source\":\"t\",\"from\":null,\"to\":\"20250214100000000\"}",
        "-1.25e-7",
        "1.5GiB",
        "struct<a: list<decimal(9,2)>, b: map<string, bigint>>",
        "-P1W2DT3H4M5.000006S",
        "{0190DE80-0000-4bbc-a80e-efda686b910f}",
        "2025/02/14 at 10:00:00.5+0100%0ayyyy/MM/dd 'at' hh:mm:ss.SSSZ",
    };
    fuzz_add_texts(out, texts, COUNT_OF(texts));
}

const fuzz_target fuzz_time = {"time", run, seed, 5000};
