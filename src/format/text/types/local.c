#include "format/text/types/local.h"

static size_t copy_digits(span *text, local_number *out) {
    size_t count = 0;
    for (; count < text->size && (uint8_t)(text->at[count] - '0') < 10; count++)
        out->bytes[out->size++] = text->at[count];
    *text = (span){text->at + count, text->size - count};
    return count;
}

static const char *group_separator(span text, uint8_t mark) {
    static const char *const separators[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
    for (size_t i = 0; text.size && text.at[0] != mark && i < COUNT_OF(separators); i++)
        if (local_take(&text, separators[i])) return separators[i];
    return NULL;
}

bool local_number_normalize(span text, uint8_t mark, local_number *out) {
    if (text.size > sizeof out->bytes) return false;
    out->size = 0;
    if (local_take(&text, "\u2212") || parse_take_byte(&text, '-')) out->bytes[out->size++] = '-';
    else if (parse_take_byte(&text, '+')) out->bytes[out->size++] = '+';
    size_t leading = copy_digits(&text, out);
    const char *separator = group_separator(text, mark);
    out->grouped = separator;
    if (separator && (!leading || leading > 3 || out->bytes[out->size - leading] == '0')) return false;
    while (separator && local_take(&text, separator))
        if (copy_digits(&text, out) != 3) return false;
    if (parse_take_byte(&text, mark)) out->bytes[out->size++] = '.';
    if (text.size && memchr(text.at, '.', text.size)) return false;
    if (text.size) memcpy(out->bytes + out->size, text.at, text.size);
    out->size += text.size;
    return true;
}

/* A number of so many digits, or with none a month's name. */
typedef struct {
    int value;
    size_t digits;
} date_part;

static bool take_part(span *text, date_part *out) {
    static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                         "july",    "august",   "september", "october", "november", "december"};
    size_t before = text->size, letters = 0;
    bool numeric = parse_take_digits(text, 1, 4, &out->value);
    out->digits = before - text->size;
    if (numeric) return out->digits != 3;
    while (letters < text->size && (uint8_t)((text->at[letters] | 0x20) - 'a') < 26) letters++;
    for (size_t month = 0; letters >= 3 && month < COUNT_OF(months); month++) {
        size_t same = 0;
        while (same < letters && (text->at[same] | 0x20) == months[month][same]) same++;
        if (same < letters || (letters > 4 && months[month][same])) continue;
        out->value = (int)month + 1;
        *text = (span){text->at + letters, text->size - letters};
        return true;
    }
    return false;
}

static uint8_t take_separator(span *text) {
    if (local_take(text, ", ") || local_take(text, ". ")) return ' ';
    for (const char *each = "/-. "; *each; each++)
        if (parse_take_byte(text, (uint8_t)*each)) return (uint8_t)*each;
    return 0;
}

static bool take_date(span *text, bool day_first, local_moment *out) {
    date_part a, b, c;
    uint8_t first, second;
    if (!take_part(text, &a) || !(first = take_separator(text)) || !take_part(text, &b) ||
        !(second = take_separator(text)) || !take_part(text, &c))
        return false;
    bool named = !a.digits || !b.digits;
    if (first != second || (first == ' ' && !named) || b.digits == 4 || (!a.digits && !b.digits)) return false;
    civil_date date = {a.value, b.value, c.value};
    if (a.digits == 4) {
        if (first == '.' || !c.digits || c.digits == 4) return false; /* 2024.1.2 is more often a version. */
    } else {
        if (c.digits != 4) return false;
        if (named) day_first = a.digits;
        date = (civil_date){c.value, day_first ? b.value : a.value, day_first ? a.value : b.value};
        out->order_matters = !named && a.value != b.value;
        out->dotted = first == '.';
    }
    if (!civil_is_valid(date)) return false;
    out->moment.days = civil_to_days(date);
    return true;
}

static bool take_half_of_day(span *text, int64_t *nanos) {
    const int64_t hour = 3600 * NANOS_PER_SECOND;
    span rest = *text, word;
    if (!parse_take_byte(&rest, ' ')) local_take(&rest, "\u202F");
    if (!cur_take(&rest, 2, &word) || (!parse_is_word(word, "am") && !parse_is_word(word, "pm"))) return true;
    if (*nanos < hour || *nanos >= 13 * hour) return false;
    *nanos = *nanos % (12 * hour) + (parse_is_word(word, "pm") ? 12 * hour : 0);
    *text = rest;
    return true;
}

bool local_moment_parse(span text, bool day_first, local_moment *out) {
    *out = (local_moment){0};
    if (!take_date(&text, day_first, out)) return false;
    if (!text.size) return true;
    out->moment.has_time = true;
    if (!local_take(&text, ", ") && !parse_take_byte(&text, ' ') && !parse_take_byte(&text, 'T')) return false;
    return parse_take_time(&text, &out->moment.nanos) && take_half_of_day(&text, &out->moment.nanos) &&
           parse_zone(text, &out->moment);
}

span local_find_nanos(span text) {
    enum { MICRO_DIGITS = 6 };
    for (size_t mark = 0; mark < text.size; mark++) {
        if (text.at[mark] != '.' && text.at[mark] != ',') continue;
        size_t first = mark + 1 + MICRO_DIGITS, end = mark + 1;
        while (end < text.size && (uint8_t)(text.at[end] - '0') < 10) end++;
        if (end > first) return (span){text.at + first, end - first};
    }
    return (span){0};
}
