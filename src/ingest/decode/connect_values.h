/* Decodes values by their Connect types. A JSON value is rewritten as the text that the JSON reader expects for its
 * column. Avro values are converted a whole column at a time. Both ways give the same values. */
#pragma once

#include "ingest/decode/connect_types.h"

/* Start as connect_decoder_new gives it. A value that is not of its type is PARKA_BAD_INPUT. */
typedef struct {
    buf scratch, bytes, text;
    const char *column; /* For messages. The caller sets it. */
    bool has_cut;       /* It has dropped digits below a microsecond. The caller resets it. */
} connect_decoder;

static inline connect_decoder connect_decoder_new(mem_pool *mem) {
    return (connect_decoder){{.mem = mem}, {.mem = mem}, {.mem = mem}, .column = ""};
}
void connect_decoder_clear(connect_decoder *decoder);

/* The member of a struct that has this name, or NULL. `guess` is the position to try first. */
const connect_type *connect_member(const connect_type *type, span name, size_t guess);

/* Appends the decoded value to `out`, as JSON. `value` is valid JSON, with MEM_SLACK after it. With a NULL `type` it is
 * copied as it is. */
parka_status connect_put_json(connect_decoder *decoder, const connect_type *type, span value, buf *out,
                              parka_error *err);
/* Replaces what avro_rows_decode gave by an array of the type's column. */
parka_status connect_decode_array(connect_decoder *decoder, const connect_type *type, col_array *array,
                                  parka_error *err);
