/* A stream of batches: an input file, an Arrow stream or a scan. One thread at a time calls it. */
#pragma once

#include "column/array.h"
#include "util/message/notice.h"

typedef struct col_source {
    const col_field *schema; /* Lives until `free`. */
    /* Fills the zeroed `batch`, which the caller clears before freeing the source. A batch with no rows means the
     * end. */
    parka_status (*next)(struct col_source *self, col_array *batch, parka_error *err);
    /* Optional. Says where a row of the latest batch came from: "a.csv, line 7", "b.parquet, row 12". */
    void (*locate)(struct col_source *self, size_t row, char *text, size_t size);
    /* Optional. How much has been read, from 0 to 1. */
    double (*fraction)(struct col_source *self);
    void (*free)(struct col_source *self);
    notice_list *notices; /* Optional. Takes what the user should know of these rows. */
} col_source;

/* Takes the rows that a source's consumer cannot use, so that they need not fail it. `row` is in the latest batch. */
typedef struct bad_record_sink {
    parka_status (*reject)(struct bad_record_sink *self, const col_array *batch, size_t row, const char *reason,
                           parka_error *err);
} bad_record_sink;

static inline void col_source_free(col_source *source) {
    if (source) source->free(source);
}
