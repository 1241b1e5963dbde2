/* Parses the messages of logical replication, in version 1 of pgoutput's protocol with values as text. Integers are
 * big-endian, and names end in a zero.
 *
 *   frame     'k' end of WAL u64 | clock u64 | reply wanted u8
 *             'w' LSN u64 | end of WAL u64 | clock u64 | message
 *   message   'B' commit's LSN u64 | time u64 | xid u32
 *             'C' flags u8 | commit's LSN u64 | end LSN u64 | time u64
 *             'R' oid u32 | schema | name | identity u8 | count u16 | each: flags u8 | name | type u32 | modifier u32
 *             'I' oid u32 | 'N' tuple
 *             'U' oid u32 | perhaps 'K' or 'O' tuple | 'N' tuple
 *             'D' oid u32 | 'K' or 'O' tuple
 *             'T' count u32 | options u8 | each: oid u32
 *   tuple     count u16 | each: 'n', 'u', or 't' size u32 | text
 *
 * Follows "Logical Replication Message Formats" in PostgreSQL's manual. What is parsed borrows from the message. Bad
 * bytes are PARKA_CORRUPT. */
#pragma once

#include "postgres/lsn.h"
#include "util/arena.h"
#include "util/cursor.h"

/* PostgreSQL counts time from the year 2000. */
#define PG_EPOCH_DAYS 10957
#define PG_EPOCH_US (INT64_C(86400000000) * PG_EPOCH_DAYS)

typedef enum {
    PG_KEEPALIVE = 'k',
    PG_BEGIN = 'B',
    PG_COMMIT = 'C',
    PG_RELATION = 'R',
    PG_INSERT = 'I',
    PG_UPDATE = 'U',
    PG_DELETE = 'D',
    PG_TRUNCATE = 'T',
    PG_REMARK = 'Y', /* A type's name or a transaction's origin, neither of which changes a row. */
} pg_message_kind;

/* Names a source transaction. */
typedef struct {
    pg_lsn commit_lsn; /* Where its commit record starts. */
    int64_t time_us;   /* Since 1970. */
    uint32_t xid;
} pg_transaction;

typedef struct {
    pg_message_kind kind;
    pg_lsn lsn;                 /* A change's own; the end of a commit's record; or how far a keepalive has come. */
    bool wants_reply;           /* Of a keepalive. */
    pg_transaction transaction; /* Of a begin. */
    uint32_t relation;          /* Of a relation or a change of a row. */
    span body;                  /* What follows `relation`. Of a truncate, its oids. */
} pg_message;

parka_status pg_parse_message(span frame, pg_message *out, parka_error *err);

typedef struct {
    const char *name;
    uint32_t type;
    bool is_identity; /* An update or a delete tells its old value. */
} pg_sent_column;

/* The columns of a relation's tuples. */
typedef struct {
    size_t count;
    pg_sent_column *at;
} pg_layout;

/* Parses the body of a relation message, and copies the names into `a`. */
parka_status pg_parse_layout(span body, arena *a, pg_layout *out, parka_error *err);

typedef enum {
    PG_NULL = 'n',
    PG_UNCHANGED = 'u', /* A large (TOASTed) value that an update left alone, and that is not sent. */
    PG_PRESENT = 't',
} pg_presence;

typedef struct {
    pg_presence presence;
    span text;
} pg_value;

typedef enum {
    PG_NO_OLD_ROW = 0, /* An insert, or an update that kept the replica identity's values. */
    PG_OLD_KEY = 'K',  /* The columns outside the replica identity read as null. */
    PG_OLD_ROW = 'O',
} pg_old_kind;

/* Parses the body of an insert, an update or a delete, whose tuples must have `count` values. Fills `old_row` unless
 * the result is PG_NO_OLD_ROW, and `new_row` unless it is a delete. */
parka_status pg_parse_change(pg_message_kind kind, span body, size_t count, pg_old_kind *out_old_kind,
                             pg_value *old_row, pg_value *new_row, parka_error *err);

static inline bool pg_take_be16(span *in, uint16_t *out) {
    if (!cur_read(in, out, sizeof *out)) return false;
    *out = __builtin_bswap16(*out);
    return true;
}
