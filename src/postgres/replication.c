#include "postgres/replication.h"

#include "postgres/pgoutput.h"
#include "util/clock.h"

/* The process that served a client which has just gone keeps the slot until it notices. */
#define SLOT_WAIT_MS 10000
#define SLOT_PAUSE_US 20000
#define CLOSE_WAIT_MS 1000

parka_status pg_replication_open(const pg_server *server, const char *slot, const char *publication, pg_lsn start,
                                 pg_connection *out, parka_error *err) {
    util_clock *clock = clock_system();
    TRY(pg_connect(server, PG_FOR_REPLICATION, out, err));
    for (int64_t began_ms = clock_steady_ms();; clock->sleep_us(clock, SLOT_PAUSE_US)) {
        parka_status rc =
            pg_run(out, NULL, err, "START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names '%s')",
                   slot, pg_lsn_format(start).text, publication);
        if (!pg_failed_with(out, PG_OBJECT_IN_USE) || clock_steady_ms() - began_ms > SLOT_WAIT_MS) return rc;
        TRY(pg_check_proceeds(server, err));
    }
}

/* 'r' | written u64 | flushed u64 | applied u64 | clock u64 | reply wanted u8 */
parka_status pg_replication_confirm(pg_connection *c, pg_lsn lsn, parka_error *err) {
    util_clock *clock = clock_system();
    uint64_t place = __builtin_bswap64(lsn);
    uint64_t fields[] = {place, place, place, __builtin_bswap64((uint64_t)(clock->now_ms(clock) * 1000 - PG_EPOCH_US))};
    uint8_t message[sizeof fields + 2] = {'r', [sizeof fields + 1] = 1};
    memcpy(message + 1, fields, sizeof fields);
    return pg_copy_send(c, (span){message, sizeof message}, err);
}

void pg_replication_close(pg_connection *c) {
    if (c->is_at_work && libpq.putCopyEnd(c->conn, NULL) == 1 && !libpq.flush(c->conn)) {
        for (int64_t began_ms = clock_steady_ms(); c->is_at_work && clock_steady_ms() - began_ms < CLOSE_WAIT_MS;) {
            span frame;
            if (pg_copy_next(c, PG_NAP_MS, &frame, NULL)) break;
            libpq.freemem((void *)frame.at);
        }
    }
    pg_close(c);
}
