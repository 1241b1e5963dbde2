#include "table/timeline/time/instant_time.h"

#include <stdio.h>
#include <time.h>

#include "column/text/parse.h"
#include "table/checkpoint/checkpoint.h"
#include "util/text.h"

#define LAST_EPOCH_MS INT64_C(253402300799999) /* The end of the year 9999. */

tl_time tl_time_of_epoch(int64_t epoch_ms, tl_zone zone) {
    epoch_ms = MIN(MAX(epoch_ms, 0), LAST_EPOCH_MS);
    if (zone.named) zone.offset_s = zone_offset_at(zone.named, epoch_ms);
    time_t seconds = MIN(MAX(epoch_ms / 1000 + zone.offset_s, 0), LAST_EPOCH_MS / 1000);
    struct tm parts;
    tl_time time;
    if (!zone.local) {
        gmtime_r(&seconds, &parts);
    } else {
        tzset();
        localtime_r(&seconds, &parts);
    }
    size_t size = strftime(time.text, sizeof time.text, "%Y%m%d%H%M%S", &parts);
    (void)snprintf(time.text + size, sizeof time.text - size, "%03u", (unsigned)(epoch_ms % 1000));
    return time;
}

bool tl_time_to_epoch(const char *time, tl_zone zone, int64_t *out_ms) {
    span in = span_of_text(time);
    int part[7] = {0};
    if ((in.size != 14 && in.size != 17) || text_digits(time) != in.size) return false;
    for (size_t i = 0; i < COUNT_OF(part); i++) parse_take_digits(&in, 0, i == 0 || i == 6 ? 4 : 2, &part[i]);
    struct tm parts = {.tm_year = part[0] - 1900,
                       .tm_mon = part[1] - 1,
                       .tm_mday = part[2],
                       .tm_hour = part[3],
                       .tm_min = part[4],
                       .tm_sec = part[5],
                       .tm_isdst = -1};
    if (zone.named) zone_offset_of_wall(zone.named, timegm(&parts) * INT64_C(1000), &zone.offset_s);
    *out_ms = (zone.local ? mktime(&parts) : timegm(&parts) - zone.offset_s) * INT64_C(1000) + part[6];
    return true;
}

static bool is_date(const char *yyyymmdd) {
    int number = (int)strtol(yyyymmdd, NULL, 10);
    return civil_is_valid((civil_date){number / 10000, number / 100 % 100, number % 100});
}

/* Tells the forms apart by their length: a date, an instant in seconds or milliseconds, or epoch seconds or
 * milliseconds. */
static bool parse_digits(const char *text, size_t size, tl_zone zone, tl_time *out) {
    if (strspn(text, "0") == size) *out = (tl_time){"0"};
    else if ((size == 8 && is_date(text)) || size == 14 || size == 17)
        (void)snprintf(out->text, 18, "%.*s000000000", (int)size, text);
    else if (size == 9 || size == 10) *out = tl_time_of_epoch(strtoll(text, NULL, 10) * 1000, zone);
    else if (size == 12 || size == 13) *out = tl_time_of_epoch(strtoll(text, NULL, 10), zone);
    else return false;
    return true;
}

static bool parse_fractional_epoch(const char *text, size_t whole_digits, tl_zone zone, tl_time *out) {
    const char *fraction = text + whole_digits + 1;
    size_t digits = text_digits(fraction);
    int64_t epoch_ms = strtoll(text, NULL, 10);
    for (size_t i = 0; i < 3; i++) epoch_ms = epoch_ms * 10 + (i < digits ? fraction[i] - '0' : 0);
    *out = tl_time_of_epoch(epoch_ms, zone);
    return digits && !fraction[digits];
}

static parka_status parse_time(const char *text, tl_zone zone, bool completion, tl_time *out, parka_error *err) {
    const char *time = text_equal(text, "earliest") ? "0" : text;
    size_t digits = text_digits(time);
    if (digits && time[digits] == '_') { /* A commit. */
        if (completion) time += digits + 1;
        digits = text_digits(time);
        if (digits && parse_digits(time, digits, zone, out)) return PARKA_OK;
    }

    if (digits && !time[digits] && parse_digits(time, digits, zone, out)) return PARKA_OK;
    if ((digits == 9 || digits == 10) && time[digits] == '.' && parse_fractional_epoch(time, digits, zone, out))
        return PARKA_OK;
    parse_moment moment;
    if (parse_iso_moment(span_of_text(text), &moment)) {
        /* Without a zone it is the table's wall clock already, which converting as UTC leaves alone. */
        col_decimal epoch_ms = parse_moment_nanos(&moment) / 1000000;
        *out = tl_time_of_epoch((int64_t)MIN(MAX(epoch_ms, 0), LAST_EPOCH_MS), moment.has_zone ? zone : TL_UTC);
        return PARKA_OK;
    }
    return err_set(
        err, PARKA_BAD_INPUT,
        "'%s' is not a time: give an instant (20250214100000000), a date, ISO 8601, or epoch seconds or milliseconds",
        text);
}

parka_status tl_time_parse(const char *text, tl_zone zone, bool completion, tl_time *out, parka_error *err) {
    checkpoint range = {.to = text};
    parka_status rc = checkpoint_is_well_formed(text) ? checkpoint_parse(text, &range, err) : PARKA_OK;
    if (!rc) rc = parse_time(range.to, zone, completion, out, err);
    checkpoint_clear(&range);
    return rc;
}
