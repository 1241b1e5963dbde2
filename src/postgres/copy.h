/* Reads a table under a snapshot, by binary COPY on several connections at once.
 *
 * The table is cut into ranges of pages. Each connection has a thread, which takes every nth range and decodes it into
 * batches. The batches are given out in the order of the ranges, so rows that lie in the order of their keys stay so.
 */
#pragma once

#include <stdatomic.h>

#include "column/source.h"
#include "postgres/snapshot.h"
#include "postgres/values.h"
#include "util/text.h"

enum { PG_MOST_READERS = 8 };

/* The connections, which serve one table after another. Set the first three members, and zero the rest. */
typedef struct {
    const pg_server *server;
    const pg_snapshot *snapshot;
    unsigned threads;
    pg_connection at[PG_MOST_READERS];
} pg_readers;

void pg_readers_close(pg_readers *readers);

typedef struct {
    text_list tables;        /* In SQL: a table, or each partition that has rows of one. */
    text_list columns;       /* As the source names them. */
    const pg_form *forms;    /* For each column. */
    const col_field *schema; /* Of the batches. */
    size_t batch_bytes;
    /* Called on the reading thread after the last row, while the tables are still locked against ALTER TABLE. */
    parka_status (*at_end)(void *context, parka_error *err);
    void *context;
} pg_copy_request;

/* Why a source failed. */
typedef struct {
    bool has_failed;
    bool met_a_lock;
    size_t misfit_column; /* It has a value that is PG_MISFIT; or COL_ABSENT. */
} pg_copy_failure;

/* All the arguments must outlive the source, and `readers` serve one source at a time. */
parka_status pg_copy_open(pg_readers *readers, const pg_copy_request *request, pg_copy_failure *failure,
                          col_source **out, parka_error *err);
