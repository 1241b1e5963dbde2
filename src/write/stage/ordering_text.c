#include "write/stage/ordering_text.h"

#include <stdio.h>
#include <stdlib.h>

#include "column/text/numeral.h"
#include "format/text/types/local.h"

typedef enum { ORDINARY_TEXT, HAS_FORM, NEVER_SORTS } text_sort;

typedef struct {
    text_sort sort;
    size_t width;           /* Of a number, before its point; 0 for a time. */
    uint8_t separator;      /* Between a date and its time. */
    int32_t offset_seconds; /* Of a time. */
} text_form;

/* As 9/30/24 does, which is too doubtful to be read as a date. */
static bool starts_like_short_date(span text) {
    int part;
    if (!parse_take_digits(&text, 1, 2, &part) || !text.size) return false;
    uint8_t separator = text.at[0];
    bool has_parts = (separator == '/' || separator == '-' || separator == '.') && parse_take_byte(&text, separator) &&
                     parse_take_digits(&text, 1, 2, &part) && parse_take_byte(&text, separator) &&
                     parse_take_digits(&text, 2, 4, &part);
    return has_parts && (!text.size || text.at[0] == ' ' || text.at[0] == ',');
}

static text_form form_of_moment(span text) {
    enum { DATE_SIZE = 10 };
    local_moment local;
    if (!parse_iso_moment(text, &local.moment) && !local_moment_parse(text, true, &local) &&
        !local_moment_parse(text, false, &local))
        return (text_form){.sort = starts_like_short_date(text) ? NEVER_SORTS : ORDINARY_TEXT};

    int part;
    span rest = text, separator;
    bool year_first = parse_take_digits(&rest, 4, 4, &part) && cur_take(&rest, 1, &separator) &&
                      parse_take_digits(&rest, 2, 2, &part) && cur_take(&rest, 1, &separator) &&
                      parse_take_digits(&rest, 2, 2, &part);
    if (!year_first) return (text_form){.sort = NEVER_SORTS};
    if (!local.moment.has_time) return (text_form){.sort = ORDINARY_TEXT};

    /* Only an hour of two digits, on the clock of 24, sorts. */
    bool padded = cur_take(&rest, 1, &separator) && parse_take_digits(&rest, 2, 2, &part);
    bool has_am_or_pm = (text.at[text.size - 1] | 0x20) == 'm';
    if (!padded || has_am_or_pm || part != local.moment.nanos / NANOS_PER_SECOND / 3600)
        return (text_form){.sort = NEVER_SORTS};
    return (text_form){HAS_FORM, 0, text.at[DATE_SIZE], local.moment.has_zone ? local.moment.offset_seconds : 0};
}

static text_form form_of(span text) {
    numeral number;
    if (!text.size) return (text_form){.sort = ORDINARY_TEXT};
    if (!numeral_scan(text, &number)) return form_of_moment(text);
    if (number.has_exponent || !number.whole.size) return (text_form){.sort = ORDINARY_TEXT}; /* Or hexadecimal. */
    return (text_form){.sort = number.negative ? NEVER_SORTS : HAS_FORM, .width = number.whole.size};
}

static void describe(const text_form *form, char *text, size_t size) {
    int minutes = abs(form->offset_seconds) / 60;
    if (form->width) (void)snprintf(text, size, "numbers of width %zu", form->width);
    else
        (void)snprintf(text, size, "times like 2024-01-31%c12:00%c%02d:%02d", form->separator,
                       form->offset_seconds < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

static parka_status refuse(const col_field *field, span text, const char *others, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT,
                   "the ordering column '%s' is text, and as text %s sorts wrongly%s%s; make it a number or a "
                   "timestamp (for a file, with column-types), or declare it a string when the table is created",
                   field->name, parse_show(text, shown), others ? " among " : "", others ? others : "");
}

parka_status ordering_text_check(arena *a, col_field *field, const col_array *values, size_t *bad_row,
                                 parka_error *err) {
    text_form accepted = {0};
    for (size_t row = 0; row < values->length; row++) {
        span text = col_bytes_at(values, row);
        text_form form = form_of(text);
        bool as_before = accepted.sort && form.sort == HAS_FORM && form.width == accepted.width &&
                         form.separator == accepted.separator && form.offset_seconds == accepted.offset_seconds;
        if (form.sort == ORDINARY_TEXT || as_before) continue;

        *bad_row = row;
        if (form.sort == NEVER_SORTS) return refuse(field, text, NULL, err);
        char words[64];
        describe(&form, words, sizeof words);
        if (!field->text_form && !(field->text_form = arena_strdup(a, words))) return err_memory(err);
        if (strcmp(words, field->text_form) != 0) return refuse(field, text, field->text_form, err);
        accepted = form;
    }
    return PARKA_OK;
}
