/* The proleptic Gregorian calendar. Years are counted from March, so that a leap day is the last of its year, in
 * cycles of 400 years. */
#include "column/text/parse.h"

enum { DAYS_PER_CYCLE = 146097, DAYS_TO_1970 = 719468 };

int64_t civil_to_days(civil_date date) {
    int64_t year = date.year - (date.month <= 2);
    int64_t cycle = (year >= 0 ? year : year - 399) / 400;
    uint32_t years = (uint32_t)(year - cycle * 400);
    uint32_t months = (uint32_t)(date.month > 2 ? date.month - 3 : date.month + 9);
    uint32_t days = years * 365 + years / 4 - years / 100 + (153 * months + 2) / 5;
    return cycle * DAYS_PER_CYCLE + days + date.day - 1 - DAYS_TO_1970;
}

civil_date civil_from_days(int64_t days) {
    days += DAYS_TO_1970;
    int64_t cycle = (days >= 0 ? days : days - (DAYS_PER_CYCLE - 1)) / DAYS_PER_CYCLE;
    int day = (int)(days - cycle * DAYS_PER_CYCLE);
    int years = (day - day / 1460 + day / 36524 - day / (DAYS_PER_CYCLE - 1)) / 365;
    day -= years * 365 + years / 4 - years / 100;
    int months = (5 * day + 2) / 153;
    int month = months < 10 ? months + 3 : months - 9;
    return (civil_date){cycle * 400 + years + (month <= 2), month, day - (153 * months + 2) / 5 + 1};
}

bool civil_is_valid(civil_date date) {
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12 || date.day < 1) return false;
    if (date.day <= lengths[date.month - 1]) return true;
    return date.month == 2 && date.day == 29 && date.year % 4 == 0 && (date.year % 100 || date.year % 400 == 0);
}

bool civil_is_ancient(const col_field *field, int64_t value) {
    static const int64_t per_second[] = {[COL_MILLIS] = 1000, [COL_MICROS] = 1000000, [COL_NANOS] = 1000000000};
    if (field->kind == COL_DATE) return value < CIVIL_FIRST_GREGORIAN_DAY;
    return field->kind == COL_TIMESTAMP && value < CIVIL_1900_S * per_second[field->unit];
}
