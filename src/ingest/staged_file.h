/* What an ingest stores beside a commit, it writes first, as a staged file that the commit's checkpoint then names. A
 * staged file that no commit names is never used, so the commit alone decides, whoever crashes or races. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "util/text.h"

typedef struct {
    uint64_t number; /* Counts the source's commits, from 1. */
    uint64_t token;  /* Tells the staged files of one number apart. */
} staged_file_id;

enum { STAGED_FILE_NUMBER_DIGITS = 12, STAGED_FILE_TEXT_LENGTH = STAGED_FILE_NUMBER_DIGITS + 1 + 16 };

typedef struct {
    char text[STAGED_FILE_TEXT_LENGTH + 16];
} staged_file_name;

static inline staged_file_name staged_file_format(staged_file_id id) {
    staged_file_name name;
    (void)snprintf(name.text, sizeof name.text, "%012" PRIu64 "-%016" PRIx64, id.number, id.token);
    return name;
}

/* Reads the front of `text`. */
static inline bool staged_file_parse(const char *text, staged_file_id *out) {
    if (text_digits(text) != STAGED_FILE_NUMBER_DIGITS || text[STAGED_FILE_NUMBER_DIGITS] != '-') return false;
    *out = (staged_file_id){strtoull(text, NULL, 10), strtoull(text + STAGED_FILE_NUMBER_DIGITS + 1, NULL, 16)};
    return text_starts(text, staged_file_format(*out).text);
}
