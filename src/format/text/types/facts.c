#include "format/text/types/facts.h"

#include "column/cast/measure.h"
#include "column/text/numeral.h"
#include "format/text/types/local.h"

text_facts facts_start(const col_field *known, const text_options *options) {
    unsigned readings = known ? 0 : READ_ALL;
    if (known && known->kind >= COL_INT32 && known->kind <= COL_DECIMAL) readings = READ_NUMBERS;
    if (known && known->kind >= COL_DATE && known->kind <= COL_TIMESTAMP) readings = READ_MOMENTS;
    if (options->date_order == TEXT_DAY_FIRST) readings &= ~(unsigned)READ_MONTH_FIRST;
    if (options->date_order == TEXT_MONTH_FIRST) readings &= ~(unsigned)READ_DAY_FIRST;
    return (text_facts){.typed = known,
                        .widens = known && known->inferred && col_may_widen(known),
                        .keeps_identifiers = !known || known->inferred || known->in_key,
                        .first_readings = readings,
                        .readings = readings};
}

static void merge_numbers(number_facts *into, const number_facts *from) {
    into->traits |= from->traits;
    into->whole_digits = MAX(into->whole_digits, from->whole_digits);
    into->scale = MAX(into->scale, from->scale);
    into->least_scale = MAX(into->least_scale, from->least_scale);
}

void facts_merge(text_facts *into, const text_facts *from) {
    if (!into->typed || into->readings & from->readings) into->readings &= from->readings;
    into->seen |= from->seen;
    into->markers |= from->markers;
    merge_numbers(&into->point, &from->point);
    merge_numbers(&into->comma, &from->comma);
    if (!into->doubt.size) into->doubt = from->doubt;
}

void facts_note_short_integers(text_facts *facts, size_t most_digits) {
    if (!most_digits) return;
    facts->readings &= facts->typed ? READ_ALL : READ_NUMBERS;
    facts->seen |= SEEN_VALUE | SEEN_NUMBER;
    merge_numbers(&facts->point, &(number_facts){.whole_digits = (int64_t)most_digits});
    merge_numbers(&facts->comma, &(number_facts){.whole_digits = (int64_t)most_digits});
}

bool facts_is_identifier(span text) {
    bool has_plus = parse_take_byte(&text, '+');
    if (!has_plus) parse_take_byte(&text, '-');
    if (!text.size || (uint8_t)(text.at[0] - '0') > 9) return false;
    if (text.size > 1 && text.at[0] == '0' && (uint8_t)(text.at[1] - '0') <= 9) return true;
    return has_plus && !memchr(text.at, '.', text.size) && !memchr(text.at, ',', text.size);
}

static int64_t least_scale_of(const numeral *number) {
    size_t fraction = number->fraction.size;
    while (fraction && number->fraction.at[fraction - 1] == '0') fraction--;
    return (int64_t)fraction - number->exponent;
}

static unsigned traits_of(const numeral *number, bool grouped, unsigned before) {
    unsigned traits = number->has_point ? NUMBER_REAL | NUMBER_MARK : 0;
    col_decimal value;
    if (number->has_exponent) traits |= NUMBER_REAL;
    if (grouped) traits |= NUMBER_GROUPED | (number->has_point ? NUMBER_PROVEN : 0);
    if (!(before & NUMBER_PAST_DOUBLE) && !numeral_survives_double(number)) traits |= NUMBER_PAST_DOUBLE;
    if ((int64_t)number->whole.size + number->exponent > 18 &&
        (numeral_floor(number, 0, &value) || value != (int64_t)value))
        traits |= NUMBER_PAST_INT64;
    return traits;
}

static bool note_number(text_facts *facts, span text, uint8_t mark, bool local) {
    number_facts *numbers = mark == '.' ? &facts->point : &facts->comma;
    numeral number;
    local_number reformatted;
    double unused;
    reformatted.grouped = false;
    if (mark != '.' || !numeral_scan(text, &number)) {
        if (parse_non_finite(text, &unused)) {
            numbers->traits |= NUMBER_REAL | NUMBER_NOT_FINITE;
            return true;
        }
        if (!local || !local_number_normalize(text, mark, &reformatted) ||
            !numeral_scan((span){reformatted.bytes, reformatted.size}, &number))
            return false;
    }
    if (facts->keeps_identifiers && facts_is_identifier(text)) return false;
    facts->seen |= SEEN_NUMBER;
    unsigned settled = facts->typed && !facts->widens ? NUMBER_PAST_DOUBLE : numbers->traits;
    merge_numbers(numbers, &(number_facts){.traits = traits_of(&number, reformatted.grouped, settled),
                                           .whole_digits = (int64_t)number.whole.size + number.exponent,
                                           .scale = (int64_t)number.fraction.size - number.exponent,
                                           .least_scale = least_scale_of(&number)});
    return true;
}

/* A table holds microseconds, so in a new column finer times stay text. */
static bool note_moment(text_facts *facts, const parse_moment *moment) {
    facts->seen |= (moment->has_time ? SEEN_TIME : 0) | (moment->has_zone ? SEEN_ZONE : SEEN_NO_ZONE);
    if (moment->nanos % 1000) facts->seen |= SEEN_NANOS;
    return facts->typed || moment->nanos % 1000 == 0;
}

/* A far-off year makes the likes of 1-2-3456 a part number. 9999 is the usual "never". */
static bool is_likely_year(int64_t days) {
    int64_t year = civil_from_days(days).year;
    return (year >= 1800 && year <= 2200) || year == 9999;
}

static bool note_local_moment(text_facts *facts, span text, bool day_first) {
    local_moment local;
    if (!local_moment_parse(text, day_first, &local)) return false;
    if (local.order_matters) facts->seen |= local.dotted ? SEEN_DOTTED_ORDER : SEEN_ORDER;
    return (facts->typed || is_likely_year(local.moment.days)) && note_moment(facts, &local.moment);
}

static unsigned fitting_readings(text_facts *facts, const text_options *options, span text, unsigned open, bool local) {
    unsigned fitting = 0;
    parse_moment moment;
    if (open & READ_POINT && note_number(facts, text, '.', local)) fitting |= READ_POINT;
    if (open & READ_COMMA && note_number(facts, text, ',', local)) fitting |= READ_COMMA;
    if (open & READ_BOOL && (parse_is_word(text, "true") || parse_is_word(text, "false"))) fitting |= READ_BOOL;
    if (fitting || !(open & READ_MOMENTS)) return fitting;
    if (parse_iso_moment(text, &moment)) return note_moment(facts, &moment) ? READ_MOMENTS : 0;
    if (!local || options->date_order == TEXT_ISO_ONLY) return 0;
    if (open & READ_DAY_FIRST && note_local_moment(facts, text, true)) fitting |= READ_DAY_FIRST;
    if (open & READ_MONTH_FIRST && note_local_moment(facts, text, false)) fitting |= READ_MONTH_FIRST;
    return fitting;
}

static bool is_in_doubt(const text_facts *facts) {
    if (facts->readings == READ_MOMENTS) return facts->seen & (SEEN_ORDER | SEEN_DOTTED_ORDER);
    return facts->readings == READ_NUMBERS && (facts->point.traits | facts->comma.traits) & NUMBER_MARK;
}

static bool has_punctuation(span text) { return memchr(text.at, '.', text.size) || memchr(text.at, ',', text.size); }

static void note_value(text_facts *facts, const text_options *options, span text, unsigned allowed,
                       const uint8_t *place) {
    bool local = allowed == READ_ALL;
    unsigned open = facts->readings & allowed;
    if (local && options->decimal) open &= ~(unsigned)(options->decimal == '.' ? READ_COMMA : READ_POINT);
    unsigned fitting = open ? fitting_readings(facts, options, text, open, local) : 0;
    facts->seen |= SEEN_VALUE;
    if (local && fitting & READ_NUMBERS && !(facts->seen & SEEN_PUNCTUATION) && has_punctuation(text))
        facts->seen |= SEEN_PUNCTUATION;
    if (!fitting && facts->typed && local_find_nanos(text).size) facts->seen |= SEEN_NANOS; /* A time or a duration. */
    if (fitting || !facts->typed) facts->readings &= fitting;
    if (facts->doubt.size || !is_in_doubt(facts)) return;
    facts->doubt = (text_doubt){.size = MIN(text.size, sizeof facts->doubt.bytes), .place = place};
    memcpy(facts->doubt.bytes, text.at, facts->doubt.size);
}

void facts_note(text_facts *facts, const text_options *options, span text, unsigned allowed, const uint8_t *place) {
    note_value(facts, options, text, allowed, place);
    if (!options->is_excerpt) return;

    /* In an excerpt, a value is in doubt if it would be so in a file of its own. */
    text_facts alone = {facts->typed, facts->widens, facts->keeps_identifiers, .readings = facts->first_readings};
    note_value(&alone, options, text, allowed, place);
    alone.readings = READ_ALL;
    facts_merge(facts, &alone);
}
