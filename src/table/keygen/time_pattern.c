#include "table/keygen/time_pattern.h"

#include <stdlib.h>

#include "column/text/parse.h"

#define DAY_MS (SECONDS_PER_DAY * 1000)

typedef struct {
    const char *at;
    bool quoted;
} pattern_reader;

/* A run of one letter, or with a `count` of 0 one literal character. */
typedef struct {
    char letter;
    int count;
} pattern_token;

static bool next_token(pattern_reader *reader, pattern_token *out) {
    for (; reader->at[0] == '\'' && reader->at[1] != '\''; reader->at++) reader->quoted = !reader->quoted;
    if (!*reader->at) return false;
    reader->at += *reader->at == '\''; /* Two stand for one. */
    *out = (pattern_token){*reader->at++, 0};
    if (reader->quoted || (out->letter | 0x20) < 'a' || (out->letter | 0x20) > 'z') return true;
    for (out->count = 1; *reader->at == out->letter; reader->at++) out->count++;
    return true;
}

parka_status time_pattern_check(const char *pattern, bool parses, parka_error *err) {
    pattern_reader reader = {pattern, false};
    for (pattern_token token; next_token(&reader, &token);) {
        bool lacks_century = parses && token.count == 2;
        bool is_year = (token.letter | 0x20) == 'y' && token.count <= 4 && !lacks_century;
        bool is_fraction = token.letter == 'S' && token.count <= 9;
        bool is_two_digits = strchr("MdHhmsZ", token.letter) && token.count <= 2;
        if (!token.count || is_year || is_fraction || is_two_digits) continue;
        return err_set(err, PARKA_UNSUPPORTED, "'%.*s' in the key generator's date format %s is not supported",
                       token.count, reader.at - token.count, pattern);
    }
    return PARKA_OK;
}

static void print_token(pattern_token token, civil_date date, int ms_of_day, int32_t offset_s, buf *out) {
    int hour = ms_of_day / 3600000, minutes = abs(offset_s) / 60, fraction = ms_of_day % 1000;
    switch (token.letter) {
    case 'M': buf_printf(out, "%0*d", token.count, (int)date.month); break;
    case 'd': buf_printf(out, "%0*d", token.count, (int)date.day); break;
    case 'H': buf_printf(out, "%0*d", token.count, hour); break;
    case 'h': buf_printf(out, "%0*d", token.count, (hour + 11) % 12 + 1); break;
    case 'm': buf_printf(out, "%0*d", token.count, ms_of_day / 60000 % 60); break;
    case 's': buf_printf(out, "%0*d", token.count, ms_of_day / 1000 % 60); break;
    case 'S':
        for (int i = 0; i < token.count; i++, fraction = fraction % 100 * 10)
            buf_put_byte(out, (uint8_t)('0' + fraction / 100));
        break;
    case 'Z':
        buf_printf(out, "%c%02d%s%02d", offset_s < 0 ? '-' : '+', minutes / 60, token.count > 1 ? ":" : "",
                   minutes % 60);
        break;
    default: buf_printf(out, "%0*d", token.count, (int)(token.count == 2 ? date.year % 100 : date.year));
    }
}

void time_pattern_print(const char *pattern, int64_t epoch_ms, int32_t offset_s, buf *out) {
    int64_t wall_ms = epoch_ms + offset_s * INT64_C(1000), days = wall_ms / DAY_MS - (wall_ms % DAY_MS < 0);
    civil_date date = civil_from_days(days);
    pattern_reader reader = {pattern, false};
    for (pattern_token token; next_token(&reader, &token);) {
        if (token.count) print_token(token, date, (int)(wall_ms - days * DAY_MS), offset_s, out);
        else buf_put_byte(out, (uint8_t)token.letter);
    }
}

static bool take_offset(span *text, wall_time *out) {
    int hours, minutes = 0;
    out->has_offset = true;
    if (parse_take_byte(text, 'Z')) return true;
    bool west = parse_take_byte(text, '-');
    if ((!west && !parse_take_byte(text, '+')) || !parse_take_digits(text, 2, 2, &hours)) return false;
    if (!parse_take_digits(text, 2, 2, &minutes) && parse_take_byte(text, ':') &&
        !parse_take_digits(text, 2, 2, &minutes))
        return false;
    out->offset_s = (west ? -60 : 60) * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

static bool take_fraction(span *text, int most, int *out_ms) {
    size_t before = text->size;
    if (!parse_take_digits(text, 1, (size_t)most, out_ms)) return false;
    for (size_t digits = before - text->size; digits != 3; digits = digits < 3 ? digits + 1 : digits - 1)
        *out_ms = digits < 3 ? *out_ms * 10 : *out_ms / 10;
    return true;
}

bool time_pattern_parse(const char *pattern, span text, wall_time *out) {
    enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, CLOCK_HOUR, PARTS };
    static const char letters[] = "yMdHmsh";
    int part[PARTS] = {1970, 1, 1, 0, 0, 0, 12}, ms = 0;
    pattern_reader reader = {pattern, false};
    bool fits = true;
    *out = (wall_time){0};
    for (pattern_token token; fits && next_token(&reader, &token);) {
        const char *known = strchr(letters, token.letter);
        size_t index = known ? (size_t)(known - letters) : YEAR;
        if (!token.count) fits = parse_take_byte(&text, (uint8_t)token.letter);
        else if (token.letter == 'Z') fits = take_offset(&text, out);
        else if (token.letter == 'S') fits = take_fraction(&text, token.count, &ms);
        else fits = parse_take_digits(&text, 1, index == YEAR ? 4 : 2, &part[index]);
    }

    civil_date date = {part[YEAR], part[MONTH], part[DAY]};
    if (!fits || text.size || !part[YEAR] || !civil_is_valid(date) || part[HOUR] > 23 || part[MINUTE] > 59 ||
        part[SECOND] > 59 || !part[CLOCK_HOUR] || part[CLOCK_HOUR] > 12)
        return false;
    int64_t hours = part[HOUR] + part[CLOCK_HOUR] % 12;
    out->ms = civil_to_days(date) * DAY_MS + ((hours * 60 + part[MINUTE]) * 60 + part[SECOND]) * 1000 + ms;
    return true;
}
