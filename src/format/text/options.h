/* The options for reading input files, as text_options_parse gives them. "File options" in docs/options.md describes
 * them. */
#pragma once

#include "column/field.h"
#include "util/cursor.h"
#include "util/message/notice.h"
#include "util/text.h"

typedef enum { TEXT_ANY_FORMAT, TEXT_CSV, TEXT_TSV, TEXT_JSON, TEXT_PARQUET } text_format;
typedef enum { TEXT_ANY_ORDER, TEXT_DAY_FIRST, TEXT_MONTH_FIRST, TEXT_ISO_ONLY } text_date_order;

typedef enum { TEXT_HEADER_UNSTATED, TEXT_HEADER_PRESENT, TEXT_HEADER_ABSENT } text_header;

/* A marker is a word that may stand for null. Sets of them are masks, with a bit for each. */
enum { TEXT_MAX_MARKERS = 16 };

typedef struct text_bad_records text_bad_records;

typedef struct {
    text_format format;
    uint8_t delimiter, decimal; /* 0 to find them out from the files. */
    text_date_order date_order;
    const char *encoding;
    uint64_t skip_lines;
    text_header header;
    text_list column_names; /* In place of a header's. */
    /* Of the table that the rows are for. No user sets them. */
    text_list key_fields, partition_fields, ordering_fields;
    /* A key that a JSON record leaves out must not pass for a null, unless it is `delete_flag` or that is true. */
    bool needs_every_key;
    const char *delete_flag;
    bool is_excerpt;    /* The lines were taken out of their files, so one says nothing of how to read another. */
    col_field declared; /* Its children are the columns whose types were given. They outrank a known schema's. */
    span markers[TEXT_MAX_MARKERS];
    uint16_t markers_by_first_byte[256];
    unsigned sure_markers;       /* The markers that are null even in a string column, whatever else the input shows. */
    text_bad_records *bad_lines; /* Takes bad records, which otherwise fail the file. No user sets it. */
    notice_list *notices;        /* May be NULL. */
} text_options;

parka_status text_options_parse(arena *a, const parka_option *given, size_t count, text_options *out, parka_error *err);

/* The bit of the marker that `text`, which is not empty, stands for; or 0. */
static inline unsigned text_marker(const text_options *options, span text) {
    for (unsigned left = options->markers_by_first_byte[text.at[0]]; left; left &= left - 1)
        if (span_equal(text, options->markers[__builtin_ctz(left)])) return left & -left;
    return 0;
}
