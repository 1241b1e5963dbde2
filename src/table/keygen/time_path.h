/* The partition paths of Hudi's timestamp key generator: a number or a text becomes a time, which is printed in a
 * pattern of Joda-Time's. */
#pragma once

#include "column/array.h"
#include "table/config/properties.h"
#include "util/zone.h"

#define TIME_PATH_PREFIX "hoodie.keygen.timebased."
#define TIME_PATH_OLD_PREFIX "hoodie.deltastreamer.keygen.timebased."

typedef struct {
    bool takes_text;
    int64_t unit_ns; /* Of a number; 0 if the generator takes none. */
    text_list input_patterns;
    const char *output_pattern;
    const time_zone *input_zone, *output_zone; /* NULL where none is set. */
} time_path;

/* PARKA_UNSUPPORTED if a setting is missing, or asks for what we cannot format. */
parka_status time_path_load(const properties *props, time_path *out, parka_error *err);

/* PARKA_BAD_INPUT if the value is no time in these settings. */
parka_status time_path_format(const time_path *format, const col_array *column, size_t row, buf *out, parka_error *err);
