/* Limits on what parka reads, so that a small file cannot take unbounded memory or time. docs/limits.md states each.
 * Writers obey the same limits, or they could store what cannot be read. */
#pragma once

#include "util/error.h"

#define LIMIT_MB(count) ((uint64_t)(count) << 20)

#define LIMIT_NESTING 63
#define LIMIT_JSON_NESTING 40 /* Of input. */
#define LIMIT_FILTER_NESTING 200
#define LIMIT_COLUMNS 100000 /* Those that are not nested themselves, at any depth. */
#define LIMIT_TEXT_COLUMNS 20000
#define LIMIT_AVRO_TYPES 1000000 /* Names can double a schema at each level. */
#define LIMIT_AVRO_VALUES_PER_BYTE 256
#define LIMIT_FOOTER_ITEMS 1000000 /* Row groups, or nodes of the schema. */
#define LIMIT_FILE_ROWS (INT32_MAX - 1)
#define LIMIT_PROPERTIES 10000

#define LIMIT_FIXED_BYTES 65536 /* A null takes as much memory as a value, however few bytes it took in the file. */
#define LIMIT_ROW_BYTES LIMIT_MB(512)
#define LIMIT_LEAST_ROW_BYTES LIMIT_MB(16)   /* What a line of text may have under any memory limit. */
#define LIMIT_PAGE_BYTES LIMIT_MB(1600)      /* Compressed at worst, it still fits 31 bits. */
#define LIMIT_PAGE_HEADER_BYTES LIMIT_MB(16) /* Old writers put whole values in a header's statistics. */
#define LIMIT_FOOTER_BYTES LIMIT_MB(512)

/* The most that data may expand when it is decompressed. A page of equal values shrinks far more than this, so the
 * ratio applies only above a size. */
#define LIMIT_RATIO 2048
#define LIMIT_RATIO_FROM_BYTES LIMIT_MB(256)

/* The most that so many stored bytes may become. */
static inline uint64_t limit_expanded_bytes(uint64_t stored_bytes) {
    return MAX(LIMIT_RATIO_FROM_BYTES, stored_bytes * LIMIT_RATIO);
}

/* Takes `bytes` from what limit_expanded_bytes allowed. False if too few are left. */
static inline bool limit_spend(uint64_t *bytes_left, uint64_t bytes) {
    if (bytes > *bytes_left) return false;
    *bytes_left -= bytes;
    return true;
}

/* These are PARKA_UNSUPPORTED, and read "<what> is over the limit of ...". */
#define limit_refuse(err, what, limit, unit)                                                                           \
    err_set((err), PARKA_UNSUPPORTED, "%s is over the limit of %d %s", (what), (int)(limit), (unit))
#define limit_refuse_bytes(err, what, limit) limit_refuse((err), (what), (limit) >> 20, "MB")
#define limit_refuse_nesting(err) limit_refuse((err), "the nesting of the schema", LIMIT_NESTING, "levels")
#define limit_refuse_columns(err) limit_refuse((err), "the schema", LIMIT_COLUMNS, "columns")
#define limit_refuse_fixed(err) limit_refuse((err), "a fixed binary", LIMIT_FIXED_BYTES, "bytes")
#define limit_refuse_ratio(err, what) limit_refuse((err), (what), LIMIT_RATIO, "to 1 on expansion")

/* For a page or block that is decompressed whole. */
static inline parka_status limit_check_page(const char *what, uint64_t stored_bytes, uint64_t bytes, parka_error *err) {
    if (bytes > LIMIT_PAGE_BYTES) return limit_refuse_bytes(err, what, LIMIT_PAGE_BYTES);
    return bytes > limit_expanded_bytes(stored_bytes) ? limit_refuse_ratio(err, what) : PARKA_OK;
}
