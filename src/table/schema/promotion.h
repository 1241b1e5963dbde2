/* The changes of type that Hudi allows, after SchemaChangeUtils.isTypeUpdateAllow. No file is rewritten for one: a
 * reader converts each file's values straight from the type that the file has to the table's. */
#pragma once

#include "column/field.h"

/* Both take types that are not nested, and that differ. */
bool promotion_is_allowed(const col_field *from, const col_field *to);
/* Whether a write could have made the change too, so that every engine follows it without a schema history. */
bool promotion_is_widening(const col_field *from, const col_field *to);

/* Whether some values of `from` cannot be converted. */
bool promotion_may_fail(const col_field *from, const col_field *to);
/* Whether converting a value from `first` straight to `last` gives what converting it by way of `middle` would. */
bool promotion_may_skip(const col_field *first, const col_field *middle, const col_field *last);

/* For a message: the types that `from` can become, or NULL if there are none. */
const char *promotion_choices(const col_field *from);
