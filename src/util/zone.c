/* A zone file (RFC 8536) lists the moments at which the offset changed, and ends with a POSIX rule for later years:
 *   header | data with 32-bit times | header | times i64 | their types u8 | types: offset i32, 2 bytes | ... | rule */
#include "util/zone.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ZONE_FOLDER "/usr/share/zoneinfo"
#define MOST_FILE_BYTES (16 << 10)
#define DAY_S INT64_C(86400)

/* The `week`th `weekday` of a month, where week 5 is the last. */
typedef struct {
    long month, week, weekday;
    int32_t second;
} yearly_change;

struct time_zone {
    size_t count;
    span times, kinds, types;
    const char *rule; /* NULL for a fixed offset. */
    int32_t standard_s, summer_s;
    yearly_change to_summer, to_standard; /* Unless the month is 0. */
};

static int32_t take_duration(const char **text) {
    char *end;
    int32_t sign = **text == '-' ? -1 : 1;
    long seconds = MIN(labs(strtol(*text, &end, 10)), 1000) * 3600;
    for (long unit = 60; unit && *end == ':'; unit /= 60) seconds += strtol(end + 1, &end, 10) % 60 * unit;
    *text = end;
    return sign * (int32_t)seconds;
}

static void skip_name(const char **text) {
    *text += **text == '<' ? strcspn(*text, ">") : strcspn(*text, "+-0123456789,");
    *text += **text == '>';
}

static bool take_change(const char **text, yearly_change *out) {
    long *parts[] = {&out->month, &out->week, &out->weekday};
    if (!text_starts(*text, ",M")) return false;
    ++*text;
    for (size_t i = 0; i < COUNT_OF(parts) && **text; i++) {
        char *end;
        *parts[i] = strtol(*text + 1, &end, 10);
        *text = end;
    }
    out->second = 7200;
    if (**text != '/') return true;
    ++*text;
    out->second = take_duration(text);
    return true;
}

/* Such as CET-1CEST,M3.5.0,M10.5.0/3. Its offsets count westward. */
static bool parse_rule(const char *text, time_zone *zone) {
    zone->rule = text;
    skip_name(&text);
    zone->standard_s = -take_duration(&text);
    if (!*text) return true;
    skip_name(&text);
    zone->summer_s = *text == ',' ? zone->standard_s + 3600 : -take_duration(&text);
    return take_change(&text, &zone->to_summer) && take_change(&text, &zone->to_standard);
}

static bool take_data(span *in, uint64_t time_bytes, time_zone *zone) {
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, TIMES, TYPES, CHARACTERS, COUNTS };
    uint32_t count[COUNTS];
    span skipped;
    if (!cur_take(in, 20, &skipped) || memcmp(skipped.at, "TZif", 4) != 0) return false;
    for (size_t i = 0; i < COUNTS; i++) {
        if (!cur_be32(in, &count[i])) return false;
    }
    zone->count = count[TIMES];
    bool whole =
        count[TYPES] && cur_take(in, time_bytes * count[TIMES], &zone->times) &&
        cur_take(in, count[TIMES], &zone->kinds) && cur_take(in, UINT64_C(6) * count[TYPES], &zone->types) &&
        cur_take(in, (time_bytes + 4) * count[LEAPS] + count[CHARACTERS] + count[UT_FLAGS] + count[STANDARD_FLAGS],
                 &skipped);
    for (size_t i = 0; whole && i < zone->count; i++) whole = zone->kinds.at[i] < count[TYPES];
    return whole;
}

static bool read_zone_file(const char *path, uint8_t *bytes, time_zone *zone) {
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    span in = {bytes, fread(bytes, 1, MOST_FILE_BYTES, file)};
    if (fclose(file) || !in.size || bytes[in.size - 1] != '\n') return false;
    bytes[in.size - 1] = 0;
    return take_data(&in, 4, zone) && take_data(&in, 8, zone) && in.size > 2 &&
           parse_rule((const char *)in.at + 1, zone);
}

/* As Java reads it: GMT+8, GMT+08:00 or GMT+0800. */
static bool parse_fixed(const char *name, time_zone *zone) {
    if (text_equal(name, "UTC") || text_equal(name, "GMT")) return true;
    if (!text_starts(name, "GMT+") && !text_starts(name, "GMT-")) return false;
    const char *offset = name + strlen("GMT");
    size_t digits = text_digits(offset + 1);
    if (digits == 3 || digits == 4) {
        long number = strtol(offset, NULL, 10);
        zone->standard_s = (int32_t)(number / 100 * 3600 + number % 100 * 60);
        return !offset[1 + digits];
    }
    zone->standard_s = take_duration(&offset);
    return digits && digits < 3 && !*offset;
}

parka_status zone_load(arena *a, const char *name, const time_zone **out, parka_error *err) {
    time_zone *zone;
    uint8_t *bytes;
    TRY(ARENA_NEW(a, zone, 1, err));
    *out = zone;
    if (parse_fixed(name, zone)) return PARKA_OK;
    const char *path = arena_printf(a, "%s/%s", text_or(getenv("TZDIR"), ZONE_FOLDER), name);
    TRY(path ? ARENA_NEW(a, bytes, MOST_FILE_BYTES, err) : err_memory(err));
    if (!strchr(name, '.') && read_zone_file(path, bytes, zone)) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED, "the time zone '%s' is not among the system's zone files (tzdata)", name);
}

parka_status zone_list(arena *a, text_list *out, parka_error *err) {
    const char *path = arena_printf(a, "%s/zone1970.tab", text_or(getenv("TZDIR"), ZONE_FOLDER));
    if (!path) return err_memory(err);
    FILE *file = fopen(path, "re");
    buf names = {.mem = a->mem};
    char line[512], name[128];
    while (file && fgets(line, sizeof line, file)) { /* Countries, coordinates and the name. */
        if (*line != '#' && sscanf(line, "%*s %*s %127s", name) == 1) buf_printf(&names, "%s,", name);
    }
    if (file) (void)fclose(file);

    const char *text = buf_text(&names);
    parka_status rc = names.failed ? err_memory(err) : text_split(a, text, out, err);
    buf_clear(&names);
    return rc;
}

parka_status zone_own_name(arena *a, const char **out, parka_error *err) {
    char target[256] = "";
    const char *name = getenv("TZ");
    if (!name && readlink("/etc/localtime", target, sizeof target - 1) > 0) name = target;
    name = text_or(name, "");
    const char *folder = strstr(name, "zoneinfo/");
    name = folder ? folder + strlen("zoneinfo/") : name + (*name == ':');

    /* In TZ, GMT+8 lies west of Greenwich, and to Java east. */
    const time_zone *zone;
    parka_status rc = text_starts(name, "GMT") ? PARKA_UNSUPPORTED : zone_load(a, name, &zone, err);
    *out = NULL;
    if (rc) return rc == PARKA_UNSUPPORTED ? PARKA_OK : rc;
    return (*out = arena_strdup(a, name)) ? PARKA_OK : err_memory(err);
}

bool zone_has_abbreviation(const time_zone *zone, const char *abbreviation) {
    const char *text = text_or(zone->rule, "");
    for (int names = 0; names < 2; names++) {
        const char *name = text;
        skip_name(&text);
        if (span_is((span){(const uint8_t *)name, (size_t)(text - name)}, abbreviation)) return true;
        take_duration(&text);
    }
    return false;
}

static int64_t change_in_year(const yearly_change *change, int year) {
    struct tm first = {.tm_year = year, .tm_mon = (int)change->month - 1, .tm_mday = 1}, next = first;
    next.tm_mon++;
    int64_t start = timegm(&first);
    int64_t day = start + ((change->weekday + 7 - first.tm_wday) % 7 + 7 * (change->week - 1)) * DAY_S;
    return (day < timegm(&next) ? day : day - 7 * DAY_S) + change->second;
}

static int32_t offset_by_rule(const time_zone *zone, time_t second) {
    struct tm parts;
    if (!zone->to_summer.month || !gmtime_r(&second, &parts)) return zone->standard_s;
    int64_t begins = change_in_year(&zone->to_summer, parts.tm_year) - zone->standard_s;
    int64_t ends = change_in_year(&zone->to_standard, parts.tm_year) - zone->summer_s;
    bool summer = begins < ends ? second >= begins && second < ends : second >= begins || second < ends;
    return summer ? zone->summer_s : zone->standard_s;
}

int32_t zone_offset_at(const time_zone *zone, int64_t epoch_ms) {
    time_t second = epoch_ms / 1000 - (epoch_ms % 1000 < 0);
    struct tm parts;
    if (!zone) {
        tzset();
        return localtime_r(&second, &parts) ? (int32_t)parts.tm_gmtoff : 0;
    }
    size_t passed = 0;
    for (size_t high = zone->count; passed < high;) {
        size_t middle = (passed + high) / 2;
        uint64_t time = 0;
        cur_be64(&(span){zone->times.at + 8 * middle, 8}, &time);
        if ((int64_t)time <= second) passed = middle + 1;
        else high = middle;
    }
    if (passed == zone->count) return offset_by_rule(zone, second);
    uint32_t offset = 0;
    cur_be32(&(span){zone->types.at + (passed ? (size_t)6 * zone->kinds.at[passed - 1] : 0), 4}, &offset);
    return (int32_t)offset;
}

bool zone_offset_of_wall(const time_zone *zone, int64_t wall_ms, int32_t *out_s) {
    for (int64_t days = -1; days <= 1; days += 2) {
        *out_s = zone_offset_at(zone, wall_ms + days * DAY_S * 1000);
        if (zone_offset_at(zone, wall_ms - *out_s * INT64_C(1000)) == *out_s) return true;
    }
    return false;
}
