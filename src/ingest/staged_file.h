/* What an ingest stores beside a commit, it writes first, as a draft that the commit's checkpoint then names. A draft
 * that no commit names is never used, so the commit alone decides, whoever crashes or races. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "util/text.h"

typedef struct {
    uint64_t number; /* Counts the source's commits, from 1. */
    uint64_t token;  /* Tells the drafts of one number apart. */
} draft_id;

enum { DRAFT_NUMBER_DIGITS = 12, DRAFT_TEXT_LENGTH = DRAFT_NUMBER_DIGITS + 1 + 16 };

typedef struct {
    char text[DRAFT_TEXT_LENGTH + 16];
} draft_name;

static inline draft_name draft_format(draft_id id) {
    draft_name name;
    (void)snprintf(name.text, sizeof name.text, "%012" PRIu64 "-%016" PRIx64, id.number, id.token);
    return name;
}

/* Reads the front of `text`. */
static inline bool draft_parse(const char *text, draft_id *out) {
    if (text_digits(text) != DRAFT_NUMBER_DIGITS || text[DRAFT_NUMBER_DIGITS] != '-') return false;
    *out = (draft_id){strtoull(text, NULL, 10), strtoull(text + DRAFT_NUMBER_DIGITS + 1, NULL, 16)};
    return text_starts(text, draft_format(*out).text);
}
