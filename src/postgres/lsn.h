/* A log sequence number (LSN) is a place in PostgreSQL's write-ahead log (WAL). No record has the LSN 0. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef uint64_t pg_lsn;

typedef struct {
    char text[20];
} pg_lsn_text;

/* As PostgreSQL prints it: "16/B374D848". */
static inline pg_lsn_text pg_lsn_format(pg_lsn lsn) {
    pg_lsn_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIX32 "/%" PRIX32, (uint32_t)(lsn >> 32), (uint32_t)lsn);
    return out;
}

/* 0 for NULL, and for text that is no LSN. */
static inline pg_lsn pg_lsn_parse(const char *text) {
    if (!text) return 0;
    char *end;
    uint64_t high = strtoull(text, &end, 16);
    return *end == '/' ? high << 32 | (uint32_t)strtoull(end + 1, NULL, 16) : 0;
}
