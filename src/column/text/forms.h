/* A column's form is the way in which text input has written its numbers or dates. The table stores the form, so that a
 * later file whose values can be read in two ways, as 1.234 and 01/02/2024 can, is read as the earlier files were.
 *
 * A field of the input has the form that this input showed. A decimal point is the default, and is not stored. */
#pragma once

#include "column/field.h"

#define FORM_POINT "decimal point"
#define FORM_COMMA "decimal comma"
#define FORM_DAY_FIRST "day first"
#define FORM_MONTH_FIRST "month first"
#define FORM_MIXED "mixed"

static inline bool col_has_form(const col_field *field, const char *form) {
    return field->text_form && !strcmp(field->text_form, form);
}

/* Merges an input's form into the table's. A column of numbers that has no form may have had decimal points. */
static inline void col_add_form(col_field *stored, const col_field *incoming) {
    if (!incoming->text_form || stored->kind == COL_STRING || incoming->kind == COL_STRING) return;
    if (stored->text_form) {
        if (!col_has_form(stored, incoming->text_form)) stored->text_form = FORM_MIXED;
    } else if (!col_has_form(incoming, FORM_POINT)) {
        stored->text_form = col_has_form(incoming, FORM_COMMA) ? FORM_MIXED : incoming->text_form;
    }
}
