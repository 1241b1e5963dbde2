/* Column types. A field is a name with a type, and a schema is a field of the kind struct. The kinds are those that
 * Hudi's Avro can hold, and a few more that only input brings. Fields live in an arena, and do not change once they are
 * built. */
#pragma once

#include "util/arena.h"
#include "util/buf.h"
#include "util/limits.h"

#define COL_MAX_DEPTH (LIMIT_NESTING + 1) /* With the schema itself. */

typedef enum {
    COL_NULL,
    COL_BOOL,
    COL_INT32,
    COL_INT64,
    COL_FLOAT,
    COL_DOUBLE,
    COL_DECIMAL,   /* 128 bits, of `precision` and `scale`. */
    COL_DATE,      /* 32-bit days since 1970. */
    COL_TIME,      /* Since midnight, in `unit`: 32 bits for milliseconds, else 64. */
    COL_TIMESTAMP, /* 64 bits since 1970, in `unit`; an instant if `utc`, else a wall clock. */
    COL_FIXED,     /* `width` bytes. */
    COL_STRING,
    COL_BINARY,
    COL_LIST,   /* One child, the element. */
    COL_MAP,    /* One child, a struct of the key and the value. */
    COL_STRUCT, /* A child for each member. */
} col_kind;

typedef enum { COL_MILLIS, COL_MICROS, COL_NANOS } col_unit;

typedef enum { COL_WANTS_NOTHING, COL_WANTS_ANY, COL_WANTS_DIGITS } col_wanted;

/* What is known of a field's values; see measure.h. It is never stored. */
typedef struct {
    col_wanted wanted;
    bool measured; /* Every value has been seen, so the members below are final. */
    bool from_text;
    bool any; /* Some value is not null. */
    bool not_finite, past_double, past_int64;
    int32_t whole_digits, scale;
} col_values;

typedef struct col_field {
    const char *name;
    col_kind kind;
    bool nullable;
    bool utc;
    col_unit unit;
    int32_t precision, scale;
    int32_t width; /* Of COL_FIXED. For a decimal, the bytes that its Avro `fixed` has; 0 means the fewest that fit. */
    bool uuid;     /* A COL_STRING of UUIDs, or their 16 bytes as a COL_FIXED, which only input has. */
    bool duration; /* A COL_INT64 that is a length of time, in `unit`. */
    int32_t id;    /* The field id to write to Parquet, or 0 for none. Readers leave it 0. */
    size_t num_children;
    struct col_field *children;
    const char *original_name; /* What the input called it, if that was no valid name; else NULL. See names.h. */
    const char *text_form;     /* See forms.h, and for strings write/stage/ordering_text.h. */
    bool inferred;             /* Nobody declared the type, so it widens for values that it cannot hold. */
    bool untyped;              /* The table has only nulls here so far, and the type is a stand-in. */
    bool in_key;
    bool fills_open_name; /* Of input that is bound to a column with an open name (names.h). It is never stored. */
    col_values values;
    /* What an Avro schema says beyond the type, kept so that it can be written back. NULL when absent. */
    const char *avro_name;    /* The full name of a record, fixed or enum. */
    const char *avro_default; /* As JSON. */
    const char **symbols;     /* Of an enum, which is a COL_STRING. */
    size_t num_symbols;
    /* JSON objects of the attributes that mean nothing to us, such as doc and aliases: the type's, and the field's. */
    const char *avro_type_attributes, *avro_field_attributes;
    const char *avro_logical_type; /* One that we do not know, such as vector. It is among the type's attributes. */
    bool from_avro;                /* It was a record's field, so its name is allowed, and its default was chosen. */
    bool null_last;                /* In its union. */
} col_field;

#define COL_ABSENT ((size_t)-1)

static inline bool col_is_bytes(const col_field *f) { return f->kind == COL_STRING || f->kind == COL_BINARY; }
static inline bool col_is_repeated(const col_field *f) { return f->kind == COL_LIST || f->kind == COL_MAP; }
static inline bool col_is_nested(const col_field *f) { return f->kind >= COL_LIST; }
/* The element of a list, or the value of a map. */
static inline col_field *col_item(const col_field *f) {
    return f->kind == COL_MAP ? &f->children->children[1] : f->children;
}

/* Bytes per value in memory; 0 for null, string, binary and nested kinds. */
size_t col_value_width(const col_field *field);
/* Whether values are signed integers of 4 or 8 bytes: ints, dates, times and timestamps. */
bool col_is_integer(const col_field *field);
/* The bytes that a decimal takes in Avro and Parquet. */
int32_t col_decimal_bytes(const col_field *field);

/* The child called `name`; failing that, the only one that differs from it in case alone; else COL_ABSENT. */
size_t col_field_find(const col_field *parent, const char *name);
/* The same type at every depth, struct members' names included. Nullability does not count. */
bool col_same_type(const col_field *a, const col_field *b);
/* How many of the fields, and of those under them, are not nested. */
size_t col_count_leaves(const col_field *fields, size_t count);
parka_status col_field_copy(arena *a, const col_field *from, col_field *to, parka_error *err);

/* For people: "decimal(9,2)", "list<string>". Cut short to fit; returns `text`. */
#define COL_TYPE_TEXT_SIZE 160
const char *col_type_text(const col_field *field, char text[COL_TYPE_TEXT_SIZE]);
