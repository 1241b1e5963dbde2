/* Streams rows straight to new files, which saves spooling a large load. It applies where no row can displace another,
 * as in an append. A partition's rows are written as soon as they fill a row group. Only their keys are spooled, to be
 * checked before the commit. Start as {.staged = staged}. */
#pragma once

#include "write/staged_input.h"

#define BULK_INSERT_MOST_IN_FLIGHT 32

typedef struct {
    staged_input *staged;
    size_t open_streams;
    write_input *in_flight[BULK_INSERT_MOST_IN_FLIGHT]; /* A ring. */
    size_t started;
} bulk_inserter;

/* Takes the input's tail if it is full and the write allows. */
parka_status bulk_insert_offer(bulk_inserter *inserter, write_input *input, parka_error *err);
/* If anything was streamed, writes all the rest, and leaves each input holding its keys. */
parka_status bulk_insert_finish(bulk_inserter *inserter, parka_error *err);
