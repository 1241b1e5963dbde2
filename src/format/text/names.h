#pragma once

#include "util/buf.h"

/* Appends the nearest name that Avro, and so Hudi, can hold. A name that is valid already stays as it is. */
void text_column_name(buf *out, span spelled);
