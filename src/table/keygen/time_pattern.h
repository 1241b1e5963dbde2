/* Prints and parses times in the numeric subset of Joda-Time's patterns: y Y M d H h m s S Z, and text in quotes. */
#pragma once

#include "util/buf.h"

/* PARKA_UNSUPPORTED, naming the letters that we cannot print, or with `parses` cannot read. */
parka_status time_pattern_check(const char *pattern, bool parses, parka_error *err);

void time_pattern_print(const char *pattern, int64_t epoch_ms, int32_t offset_s, buf *out);

typedef struct {
    int64_t ms; /* Since 1970 on that wall clock. */
    int32_t offset_s;
    bool has_offset;
} wall_time;

bool time_pattern_parse(const char *pattern, span text, wall_time *out);
