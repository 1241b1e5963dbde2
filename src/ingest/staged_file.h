/* The names of staged files. Whatever an ingest must store beside a commit, such as its bad records or the names of the
 * files that it took, is first written as a staged file. The commit's checkpoint then names that file. A staged file
 * that no commit names is never used, so the commit remains the one atomic step, whoever crashes or races. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "util/text.h"

typedef struct {
    uint64_t number; /* Counts the source's commits, from 1. */
    uint64_t token;  /* Random. Tells apart the attempts at one commit. */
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

/* Parses the id at the start of `text`, which may go on with a suffix. */
static inline bool staged_file_parse(const char *text, staged_file_id *out) {
    if (text_digits(text) != STAGED_FILE_NUMBER_DIGITS || text[STAGED_FILE_NUMBER_DIGITS] != '-') return false;
    *out = (staged_file_id){strtoull(text, NULL, 10), strtoull(text + STAGED_FILE_NUMBER_DIGITS + 1, NULL, 16)};
    return text_starts(text, staged_file_format(*out).text);
}
