#include "format/parquet/decode/calendar.h"

#include "column/text/parse.h"
#include "util/text.h"
#include "util/zone.h"

#define DAY_S INT64_C(86400)
#define JULIAN_MARCH_OF_YEAR_0 (-719470) /* In days since 1970. */
#define DAYS_PER_JULIAN_CYCLE 1461
#define JANUARY_2100_MS INT64_C(4103654400000)
#define HALF_YEAR_MS (182 * DAY_S * 1000)

struct pq_legacy_calendar {
    const time_zone *zone;    /* The writer's; NULL for the process's own, which Spark too assumes if none is named. */
    const char *unknown_zone; /* The writer's name for a zone that we could not load, or NULL. */
    int32_t standard_offset_s;
};

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/* The Gregorian day with the same year, month and day. A leap day that it lacks becomes the first of March. */
static int64_t rebase_day(int64_t day) {
    if (day >= CIVIL_FIRST_GREGORIAN_DAY) return day;
    int64_t since_march = day - JULIAN_MARCH_OF_YEAR_0;
    int64_t cycles = floor_divide(since_march, DAYS_PER_JULIAN_CYCLE);
    int64_t day_of_cycle = since_march - cycles * DAYS_PER_JULIAN_CYCLE;
    int64_t years = MIN(day_of_cycle / 365, 3);
    return civil_to_days((civil_date){cycles * 4 + years, 3, 1}) + day_of_cycle - years * 365;
}

/* How many seconds later the same wall clock reading is. Before 1900 Java's old TimeZone knows only the zone's present
 * standard offset, while java.time has the offset of the day, which is usually local mean time. */
static int64_t rebase_shift_s(const pq_legacy_calendar *calendar, int64_t second) {
    int64_t wall_s = second + calendar->standard_offset_s;
    int64_t day = floor_divide(wall_s, DAY_S);
    wall_s += (rebase_day(day) - day) * DAY_S;

    int32_t offset_s;
    bool was_skipped = !zone_offset_of_wall(calendar->zone, wall_s * 1000, &offset_s);
    if (was_skipped) offset_s = zone_offset_at(calendar->zone, (wall_s - DAY_S) * 1000);
    return wall_s - offset_s - second;
}

static parka_status rebase_timestamps(const pq_leaf *leaf, int64_t *values, size_t count, parka_error *err) {
    const pq_legacy_calendar *calendar = leaf->legacy_calendar;
    int64_t per_second = leaf->field->unit == COL_MILLIS ? 1000 : 1000000;
    for (size_t i = 0; i < count; i++) {
        if (values[i] >= CIVIL_1900_S * per_second) continue;
        if (calendar->unknown_zone) {
            return err_set(err, PARKA_UNSUPPORTED,
                           "it has timestamps before 1900 in Spark's legacy calendar, and their time zone '%.100s' is "
                           "not among the system's zone files (tzdata)",
                           calendar->unknown_zone);
        }
        values[i] += rebase_shift_s(calendar, floor_divide(values[i], per_second)) * per_second;
    }
    return PARKA_OK;
}

parka_status pq_calendar_rebase(const pq_leaf *leaf, void *values, size_t count, parka_error *err) {
    if (leaf->field->kind == COL_TIMESTAMP) return rebase_timestamps(leaf, values, count, err);
    int32_t *days = values;
    for (size_t i = 0; i < count; i++) days[i] = (int32_t)rebase_day(days[i]);
    return PARKA_OK;
}

bool pq_bound_is_ancient(const pq_leaf *leaf, span bound) {
    int32_t day;
    int64_t time;
    if (leaf->field->kind == COL_DATE) return cur_read(&bound, &day, sizeof day) && civil_is_ancient(leaf->field, day);
    return cur_read(&bound, &time, sizeof time) && civil_is_ancient(leaf->field, time);
}

/* ---- What the footer says ---- */

/* `at` is NULL if there is no such entry. */
static span footer_value(const pq_file *file, const char *key) {
    for (size_t i = 0; i < file->num_entries; i++) {
        if (span_is(file->entries[i].key, key)) return file->entries[i].value;
    }
    return (span){0};
}

static bool is_in_legacy_calendar(const pq_file *file, const pq_leaf *leaf) {
    const col_field *field = leaf->field;
    bool is_instant = field->kind == COL_TIMESTAMP && field->utc && field->unit != COL_NANOS;
    span version = footer_value(file, PQ_SPARK_VERSION_KEY);
    if (!version.at || (field->kind != COL_DATE && !is_instant)) return false;

    /* Spark compares the versions as text too. */
    bool is_int96 = leaf->type == PQ_INT96;
    const char *first_proleptic = is_int96 ? "3.1.0" : PQ_SPARK_FIRST_PROLEPTIC_VERSION;
    const char *mark = is_int96 ? PQ_SPARK_KEY_PREFIX "legacyINT96" : PQ_SPARK_KEY_PREFIX "legacyDateTime";
    io_extent unused;
    return span_compare(version, span_of_text(first_proleptic)) < 0 || pq_file_metadata_extent(file, mark, &unused);
}

/* Most legacy files hold only recent values. They then need no rebasing, and their pages can be copied. */
static bool may_hold_ancient_values(const pq_file *file, size_t leaf) {
    const pq_leaf *own = &file->leaves[leaf];
    for (size_t group = 0; group < file->num_groups; group++) {
        const pq_stored_chunk *chunk = &file->groups[group].chunks[leaf];
        const pq_raw_statistics *s = &chunk->statistics;
        if (s->null_count == (int64_t)chunk->num_values) continue;
        if (!pq_bounds_trusted(own, s) || s->min.size != own->width || pq_bound_is_ancient(own, s->min)) return true;
    }
    return false;
}

/* Java also names a fixed offset as Z, +05:30 or UTC+05:30. */
static const char *zone_name_of(arena *a, const char *java_name) {
    if (text_equal(java_name, "Z")) return "UTC";
    const char *offset = text_starts(java_name, "UTC") ? java_name + strlen("UTC") : java_name;
    return *offset == '+' || *offset == '-' ? arena_printf(a, "GMT%s", offset) : java_name;
}

static parka_status load_calendar(pq_file *file, pq_legacy_calendar **out, parka_error *err) {
    TRY(ARENA_NEW(&file->arena, *out, 1, err));
    pq_legacy_calendar *calendar = *out;
    const char *java_name = (const char *)footer_value(file, PQ_SPARK_KEY_PREFIX "timeZone").at;
    if (java_name) {
        const char *name = zone_name_of(&file->arena, java_name);
        parka_status rc = name ? zone_load(&file->arena, name, &calendar->zone, NULL) : PARKA_NO_MEMORY;
        if (rc == PARKA_NO_MEMORY) return err_memory(err);
        if (rc) {
            calendar->unknown_zone = java_name; /* Which matters only if an early timestamp turns up. */
            return PARKA_OK;
        }
    }

    /* To Java, summer time is always ahead, also in Ireland and south of the equator. */
    int32_t january_s = zone_offset_at(calendar->zone, JANUARY_2100_MS);
    int32_t july_s = zone_offset_at(calendar->zone, JANUARY_2100_MS + HALF_YEAR_MS);
    calendar->standard_offset_s = MIN(january_s, july_s);
    return PARKA_OK;
}

parka_status pq_calendar_detect(pq_file *file, parka_error *err) {
    pq_legacy_calendar *calendar = NULL;
    for (size_t i = 0; i < file->num_leaves; i++) {
        pq_leaf *leaf = &file->leaves[i];
        if (!is_in_legacy_calendar(file, leaf) || !may_hold_ancient_values(file, i)) continue;
        if (!calendar) TRY(load_calendar(file, &calendar, err));
        leaf->legacy_calendar = calendar;
        if (leaf->conversion == PQ_AS_STORED) leaf->conversion = PQ_REBASE_ONLY;
    }
    return PARKA_OK;
}
