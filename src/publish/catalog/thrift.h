/* Calls in Thrift's binary protocol, without frames, as a Hive Metastore takes them. Integers are big-endian.
 *
 *   message: 0x8001 | 0 | kind u8 | method string | sequence i32 | struct
 *   struct:  (type u8 | id i16 | value)... | 0          string: size i32 | bytes
 *   list:    type u8 | count i32 | values               map:    key type u8 | value type u8 | count i32 | pairs
 *
 * Structs are converted to and from JSON objects, by a table that names their fields. Parquet's footers are in Thrift's
 * compact protocol, which shares no bytes with this one. */
#pragma once

#include "util/encoding/json.h"

typedef enum {
    THRIFT_STOP = 0,
    THRIFT_BOOL = 2,
    THRIFT_BYTE = 3,
    THRIFT_DOUBLE = 4,
    THRIFT_I16 = 6,
    THRIFT_I32 = 8,
    THRIFT_I64 = 10,
    THRIFT_STRING = 11,
    THRIFT_STRUCT = 12,
    THRIFT_MAP = 13,
    THRIFT_SET = 14,
    THRIFT_LIST = 15,
} thrift_type;

/* An array of these describes a struct, and ends with one that has no name. A map is from strings to strings. A list
 * is of structs if it has `members`, and otherwise of strings. */
typedef struct thrift_member {
    int16_t id;
    const char *name;
    thrift_type type;
    const struct thrift_member *members;
} thrift_member;

/* Appends a call. It has those of `members` that `arguments` has. */
void thrift_put_call(buf *out, const char *method, const thrift_member *members, const json_t *arguments);

/* A message does not state its length, so the reader asks for bytes as it needs them. */
typedef struct {
    buf bytes;
    size_t position;
    parka_status (*receive)(void *context, buf *bytes, parka_error *err); /* Appends at least one byte. */
    void *context;
} thrift_input;

/* Reads the reply to a call, and skips the fields that `members` lacks. Strings need not be UTF-8. A failure that the
 * method does not declare is PARKA_IO, and bytes that are no reply are PARKA_CORRUPT. */
parka_status thrift_read_reply(thrift_input *in, const char *method, const thrift_member *members, json_t **out,
                               parka_error *err);
