/* Lengths of time, and the times that count back from now, which the library does not know. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli.h"

/* Of the first `length` characters of `text`. */
static int64_t duration_ms(const char *text, size_t length) {
    static const struct {
        const char *letters, *plural;
        double ms;
    } units[] = {{"ms", "milliseconds", 1}, {"s", "seconds", 1e3},  {"m", "minutes", 60e3},
                 {"h", "hours", 3600e3},    {"d", "days", 86400e3}, {"w", "weeks", 604800e3}};
    char *unit, word[16];
    double amount = strtod(text, &unit);
    unit += strspn(unit, " ");
    if (unit >= text + length) return 0;
    snprintf(word, sizeof word, "%.*s", (int)(text + length - unit), unit);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        const char *plural = units[i].plural;
        bool absolute = strlen(word) + 1 >= strlen(plural) && !strncmp(word, plural, strlen(word));
        double ms = amount * units[i].ms;
        if ((absolute || !strcmp(word, units[i].letters)) && ms >= 1 && ms < 1e15) return (int64_t)ms;
    }
    return 0;
}

int64_t parse_interval_ms(const char *text) { return duration_ms(text, strlen(text)); }

/* Negative if `text` does not count back from now. */
static int64_t age_ms(const char *text) {
    const char *last_word = strrchr(text, ' ');
    if (!strcmp(text, "now")) return 0;
    if (!strcmp(text, "yesterday")) return parse_interval_ms("1d");
    int64_t ms = last_word && !strcmp(last_word, " ago") ? duration_ms(text, (size_t)(last_word - text)) : 0;
    return ms ? ms : -1;
}

const char *absolute_time(const char *text, figure *room) {
    int64_t age = text ? age_ms(text) : -1;
    if (age < 0) return text;
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t then_ms = now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000 - age;
    if (then_ms <= 0) return "0";
    gmtime_r(&(time_t){then_ms / 1000}, &parts);
    size_t size = strftime(room->text, sizeof room->text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(room->text + size, sizeof room->text - size, ".%03dZ", (int)(then_ms % 1000));
    return room->text;
}
