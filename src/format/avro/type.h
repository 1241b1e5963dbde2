/* A parsed Avro schema, and the pieces of Avro's binary encoding that every decoder here needs. */
#pragma once

#include "column/path.h"
#include "format/avro/marks.h"
#include "format/avro/schema.h"

/* Values and unions alternate, so a schema may be twice as deep as the columns that it describes. */
#define AVRO_MAX_DEPTH (2 * COL_MAX_DEPTH)

typedef enum {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_FIXED,
    AVRO_ENUM,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_RECORD,
    AVRO_UNION,
} avro_type;

typedef struct {
    const avro_schema *type;
    const char *name, *default_json, *attributes; /* Of a record's field. */
    avro_marks marks;
} avro_member;

struct avro_schema {
    avro_type type;
    col_field column; /* The type as a column, with its full name, size and symbols, but without children. */
    size_t count;
    avro_member *members; /* A record's fields, a union's branches, or the one item of an array or map. */
    bool recursive;       /* A record that holds itself. */
    /* With every name expanded, `weight` counts its types, of which one with long texts counts as several, and `leaves`
     * the columns that it makes. */
    size_t weight, leaves;
    /* The values that are in every datum, and how many of those take a byte or more. */
    size_t values, stored_values;
};

const char *avro_type_name(avro_type type);
/* The logical type of a date, time or timestamp column, or NULL. */
const char *avro_logical_name(const col_field *field);

/* A type without its union with null, as a column sees it. */
typedef struct {
    const avro_schema *value;
    int value_branch, null_branch; /* -1 where there is none. */
} avro_optional;

/* For a union that no column can hold, `value` is the union itself. */
static inline avro_optional avro_unwrap(const avro_schema *schema) {
    if (schema->type == AVRO_UNION && schema->count == 1) return (avro_optional){schema->members[0].type, 0, -1};
    for (int null = 0; schema->type == AVRO_UNION && schema->count == 2 && null < 2; null++)
        if (schema->members[null].type->type == AVRO_NULL)
            return (avro_optional){schema->members[!null].type, !null, null};
    return (avro_optional){schema, -1, -1};
}

/* PARKA_SCHEMA_MISMATCH unless `field` has the type, at every depth, that avro_schema_to_field gives `schema`. */
parka_status avro_check_column(const avro_schema *schema, const col_field *field, parka_error *err);

static inline bool avro_take_long(span *in, int64_t *out) {
    if (!in->size || in->at[0] >= 0x80) return cur_zigzag(in, out);
    *out = (in->at[0] >> 1) ^ -(int64_t)(in->at[0] & 1);
    *in = (span){in->at + 1, in->size - 1};
    return true;
}

static inline bool avro_take_bytes(span *in, span *out) {
    int64_t size;
    return avro_take_long(in, &size) && cur_take(in, (uint64_t)size, out);
}

/* A union's branch or an enum's symbol, of which there are `count`. */
static inline bool avro_take_index(span *in, size_t count, size_t *out) {
    int64_t index;
    if (!avro_take_long(in, &index) || (uint64_t)index >= count) return false;
    *out = (size_t)index;
    return true;
}

/* Reads how many items the next block of an array or map has; 0 ends it. A count above the bytes that are left is
 * damage. */
static inline bool avro_take_block(span *in, size_t *out) {
    int64_t count, size_bytes;
    if (!avro_take_long(in, &count) || (count < 0 && !avro_take_long(in, &size_bytes))) return false;
    *out = count < 0 ? 0 - (size_t)count : (size_t)count;
    return *out <= in->size;
}

static inline void avro_put_bytes(buf *out, span bytes) {
    buf_put_zigzag(out, (int64_t)bytes.size);
    buf_put_span(out, bytes);
}
