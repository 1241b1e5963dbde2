/* A parsed footer: the leaves of the schema, and where each one's pages lie in each row group. A leaf is a field that
 * is not nested, and a chunk is one leaf in one row group. */
#pragma once

#include <stdatomic.h>

#include "format/parquet/checksums.h"
#include "format/parquet/reader.h"
#include "format/parquet/spec.h"

/* Our `created_by` is PQ_CREATOR, the release and PQ_BUILD. Files of build 0 may still hold values of rows that were
 * deleted from them: in dictionaries, in bounds that were cut, and in the footer's entries. */
#define PQ_CREATOR "parka version "
#define PQ_BUILD " (build 1)"
#define PQ_BUILD_WITH_RESIDUE " (build 0)"

/* How a stored value becomes one of its column's kind. */
typedef enum {
    PQ_AS_STORED,
    PQ_UINT32_TO_INT64,
    PQ_INT32_TO_DECIMAL,
    PQ_INT64_TO_DECIMAL,
    PQ_UINT64_TO_DECIMAL,
    PQ_BYTES_TO_DECIMAL, /* Big-endian, of either byte array type. */
    PQ_INT96_TO_MICROS,
    PQ_INT96_TO_NANOS,
    PQ_HALF_TO_FLOAT,
    PQ_SECONDS_TO_MICROS,
    PQ_MILLIS_TO_MICROS,
    PQ_INTERVAL_TO_MICROS,
    PQ_REBASE_ONLY, /* It has the column's form, but is in the legacy calendar. */
} pq_conversion;

typedef struct pq_legacy_calendar pq_legacy_calendar;

/* A node's annotation that its column's type does not tell, such as ENUM, JSON or VARIANT. */
typedef struct {
    const col_field *field;
    int32_t converted_type; /* -1 if absent. */
    span logical_type;      /* A Thrift LogicalType, or empty. */
} pq_kept_annotation;

/* One field on the way from a top-level column down to a leaf. A value's levels start a new row in that field's array
 * if the repetition level is at most `rep` and the definition level at least `row_def`. That row is null if the
 * definition level is below `valid_def`. */
typedef struct {
    const col_field *field;
    size_t child; /* Its place among its parent's children. */
    uint8_t rep, row_def, valid_def;
} pq_step;

typedef struct {
    const col_field *field;
    const char *path; /* For messages: the file's names, joined by dots. */
    int32_t field_id; /* 0 if absent. */
    pq_type type;
    size_t width; /* Of a PLAIN value; 0 for booleans and BYTE_ARRAY. */
    pq_conversion conversion;
    const pq_legacy_calendar *legacy_calendar; /* NULL unless its values have to be rebased. */
    uint8_t max_def, max_rep;
    const pq_step *steps; /* The last is the leaf's own. */
    size_t num_steps;
    bool signed_order; /* Its order is that of signed numbers, which even the oldest writers followed. */
    bool known_order;  /* The writer is known to have ordered bounds by the column's type. */
} pq_leaf;

/* The least that each element of a list takes once decoded. */
static inline size_t pq_level_bytes(const pq_leaf *leaf) {
    return col_is_bytes(leaf->field) ? sizeof(int32_t) : MAX(col_value_width(leaf->field), 1);
}

typedef struct {
    span min, max;      /* As PLAIN values without a length; `at` is NULL when absent. */
    bool deprecated;    /* They come from the old fields, which compare everything as signed. */
    int64_t null_count; /* -1 if absent. */
} pq_raw_statistics;

/* One leaf in one row group. */
typedef struct {
    pq_codec codec;
    uint32_t encodings; /* A bit for each pq_encoding listed. */
    uint64_t num_values;
    io_extent pages; /* From the first page, be it a dictionary, to the end of the last. */
    uint64_t uncompressed_bytes;
    int64_t string_bytes;                 /* Of all BYTE_ARRAY values once decoded; -1 if absent. */
    io_extent offset_index, column_index; /* Of size 0 if absent. */
    pq_raw_statistics statistics;
} pq_stored_chunk;

typedef struct {
    uint64_t rows;
    pq_stored_chunk *chunks; /* One for each leaf. */
    size_t num_chunks;
} pq_stored_row_group;

typedef struct {
    span key;
    span value; /* `at` is NULL for a large one, which stays in the file at `offset`. */
    uint64_t offset;
} pq_footer_entry;

struct pq_file {
    mem_pool *mem;
    io_input *input;
    arena arena;
    atomic_size_t *sharers; /* In the arena: how many files have it, and `sums`, in common. */
    col_field schema;
    pq_leaf *leaves;
    size_t num_leaves;
    size_t *first_leaves; /* Column c has the leaves from first_leaves[c] up to first_leaves[c + 1]. */
    pq_stored_row_group *groups;
    size_t num_groups;
    uint64_t rows;
    pq_footer_entry *entries;
    size_t num_entries;
    pq_kept_annotation *kept_annotations;
    size_t num_kept_annotations;
    const char *created_by; /* "" if absent. */
    pq_footer_sums sums;
};

/* Whether the chunk's `min` and `max` are there and were made in the order of the leaf's type. */
static inline bool pq_bounds_trusted(const pq_leaf *leaf, const pq_raw_statistics *s) {
    return s->min.at && s->max.at && (leaf->signed_order || (leaf->known_order && !s->deprecated));
}
