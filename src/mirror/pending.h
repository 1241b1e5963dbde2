/* The changes of one table that wait for the next commit, as the server sent them. They are decoded only then, once the
 * catalog has shown that the table's definition still holds. What does not fit in memory waits in a scratch file. */
#pragma once

#include "column/spool.h"
#include "postgres/pgoutput.h"

typedef struct {
    pg_transaction transaction;
    pg_lsn lsn;
    pg_message_kind kind;
    uint32_t layout;    /* Of a change of a row, its number in `layouts`. */
    bool spares_a_part; /* Of a truncate: some partition of the table keeps its rows. */
    span body;
} pending_change;

/* Starts zeroed. */
typedef struct {
    spool changes;
    arena a;
    VEC(pg_layout) layouts;
} pending_changes;

static inline bool pending_is_empty(const pending_changes *pending) { return !pending->changes.area; }

/* `relation` is the body of a relation message. */
parka_status pending_add_layout(pending_changes *pending, mem_pool *mem, span relation, uint32_t *out_number,
                                parka_error *err);
parka_status pending_add(pending_changes *pending, spill_area *area, const pending_change *change, parka_error *err);
void pending_clear(pending_changes *pending);

/* Reads the changes of the transactions whose commits start in [from, to). */
typedef struct {
    pg_lsn from, to;
    spool_reader reader;
    const col_array *run;
    size_t row;
} pending_reader;

parka_status pending_open(pending_changes *pending, pg_lsn from, pg_lsn to, pending_reader *out, parka_error *err);
/* `*out_found` is false at the end. The change's body is lent until the next call. */
parka_status pending_next(pending_reader *reader, pending_change *out, bool *out_found, parka_error *err);
void pending_close(pending_reader *reader); /* Accepts a zeroed one. */
