/* Checks an HFile whose rows are numbered, as those are that Hudi's own tests read. */
#pragma once

#include "util/cursor.h"

#define TEN_AS "aaaaaaaaaa"
#define LONG_START "hudi-key-" TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS TEN_AS "-"

/* Row n has the key <start><n, in nine digits><end>. */
typedef struct {
    const char *name, *start, *end;
    unsigned keys, copies;
} numbered_file;

span numbered(char text[160], const char *start, unsigned number, const char *end);
/* Reads every row in order, and then finds keys at random. */
void check_numbered(span bytes, const numbered_file *shape);
