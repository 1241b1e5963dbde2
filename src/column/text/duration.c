#include "column/text/duration.h"

#include <inttypes.h>

#include "column/text/parse.h"

void duration_format(buf *out, int64_t ticks, col_unit unit) {
    uint64_t magnitude = ticks < 0 ? 0 - (uint64_t)ticks : (uint64_t)ticks;
    uint64_t per_second = (uint64_t)unit_per_second(unit);
    uint64_t nanos = magnitude % per_second * ((uint64_t)NANOS_PER_SECOND / per_second);
    uint64_t days = magnitude / per_second / SECONDS_PER_DAY, seconds = magnitude / per_second % SECONDS_PER_DAY;

    buf_put_text(out, ticks < 0 ? "-P" : "P");
    if (days) buf_printf(out, "%" PRIu64 "D", days);
    if (days && !seconds && !nanos) return;

    buf_put_byte(out, 'T');
    if (seconds / 3600) buf_printf(out, "%" PRIu64 "H", seconds / 3600);
    if (seconds / 60 % 60) buf_printf(out, "%" PRIu64 "M", seconds / 60 % 60);
    if (seconds && seconds % 60 == 0 && !nanos) return;

    int digits = 9;
    for (; nanos && nanos % 10 == 0; nanos /= 10) digits--;
    buf_printf(out, "%" PRIu64, seconds % 60);
    if (nanos) buf_printf(out, ".%0*" PRIu64, digits, nanos);
    buf_put_byte(out, 'S');
}

/* Adds a number that ends in `letter` to `nanos`, if `text` starts with one. Only seconds may have a fraction. */
static bool take_part(span *text, uint8_t letter, int64_t part_seconds, __int128 *nanos) {
    enum { MOST_DIGITS = 18 };
    span rest = *text;
    int64_t whole = 0, fraction = 0;
    int digit, count = 0;
    for (; count < MOST_DIGITS && parse_take_digits(&rest, 1, 1, &digit); count++) whole = whole * 10 + digit;
    if (letter == 'S' && parse_take_byte(&rest, '.')) {
        for (int64_t place = NANOS_PER_SECOND / 10; place && parse_take_digits(&rest, 1, 1, &digit); place /= 10)
            fraction += digit * place;
    }
    if (!count || !parse_take_byte(&rest, letter)) return false;

    *nanos += (__int128)whole * part_seconds * NANOS_PER_SECOND + fraction;
    *text = rest;
    return true;
}

bool duration_parse(span text, __int128 *out_nanos) {
    bool negative = parse_take_byte(&text, '-');
    if (!parse_take_byte(&text, 'P')) return false;

    __int128 nanos = 0;
    bool has_part = take_part(&text, 'W', 7 * SECONDS_PER_DAY, &nanos);
    has_part |= take_part(&text, 'D', SECONDS_PER_DAY, &nanos);
    if (parse_take_byte(&text, 'T')) {
        has_part = take_part(&text, 'H', 3600, &nanos);
        has_part |= take_part(&text, 'M', 60, &nanos);
        has_part |= take_part(&text, 'S', 1, &nanos);
    }
    *out_nanos = negative ? -nanos : nanos;
    return has_part && !text.size;
}
