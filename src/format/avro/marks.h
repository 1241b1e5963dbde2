/* A mark is something that parka notes of a column. It is stored as an attribute of the column's Avro field, which
 * other readers ignore:
 *
 *   "parka.name"      The name that the input had, if it was mended (see column/names.h).
 *   "parka.inferred"  "true" if nobody declared the type. It holds for the items of a list or map too.
 *   "parka.untyped"   "1" if the column has no values so far, "2" if its items have none, "3" for theirs, and so on.
 *   "parka.form"      How text has formatted its values, or its items; see column/text/forms.h and
 *                     write/stage/ordering_text.h. */
#pragma once

#include <jansson.h>

#include "column/field.h"

#define AVRO_MARK_KEYS "parka.name", "parka.inferred", "parka.untyped", "parka.form"

typedef struct {
    const char *original_name, *text_form;
    bool inferred;
    unsigned untyped_depth;
} avro_marks;

parka_status avro_marks_parse(arena *a, const json_t *field, avro_marks *out, parka_error *err);
/* The column has its children already. It borrows nothing from `marks`. */
parka_status avro_marks_apply(arena *a, const avro_marks *marks, col_field *column, parka_error *err);
/* Appends the column's marks to the JSON object of its field, which is still open and has members already. */
void avro_marks_put(const col_field *column, buf *out);
