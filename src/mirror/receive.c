/* A server that was put back to a backup, with the slot in it, writes other transactions at LSNs that the lake has
 * passed. So the stream starts at the last transaction that the lake has, which must come again just as it was, unless
 * the slot has been confirmed past it. No other may come before the lake's position. */
#include "mirror/receive.h"

#include "mirror/server.h"
#include "postgres/replication.h"
#include "table/config/options.h"
#include "util/budget.h"

#define NO_LAYOUT UINT32_MAX
#define MESSAGES_BETWEEN_CLOCKS 256
#define MOST_RUN_BYTES ((uint64_t)4 << 20)
#define MOST_AWAITED 256

/* Where the changes of one part go. The server describes a part once, before its first change and after each ALTER. */
typedef struct {
    uint32_t oid;
    mirror_table *table;
    buf relation;    /* The body of the latest relation message. */
    uint32_t layout; /* Its number among the table's pending layouts, or NO_LAYOUT. */
} route;

struct receiver {
    pg_connection stream;
    stream_progress progress;
    VEC(route) routes; /* By oid. */

    pg_transaction transaction; /* That is being received. */
    bool has_changes;

    bool awaits_last;                    /* See the top of this file. */
    uint32_t described_in[MOST_AWAITED]; /* A ring of the latest transactions that had a relation message. */
    size_t num_described;
};

const stream_progress *receiver_progress(const mirror *m) { return &m->receiver->progress; }

static int route_order(const void *a, const void *b) { return ORDER(((const route *)a)->oid, ((const route *)b)->oid); }

static route *find_route(const receiver *r, uint32_t oid) {
    return r->routes.count ? bsearch(&(route){.oid = oid}, r->routes.at, r->routes.count, sizeof(route), route_order)
                           : NULL;
}

static void add_routes(mirror *m, mirror_table *table) {
    const table_definition *d = table->definition;
    for (size_t i = 0; i < d->num_parts; i++) {
        /* A partition may have left a table before that was dropped. */
        if (table->phase == TABLE_DROPPED && pg_catalog_table(&m->catalog, d->parts[i])) continue;
        VEC_PUSH(&m->receiver->routes, (route){d->parts[i], table, {.mem = mirror_mem(m)}, NO_LAYOUT});
    }
}

static void drop_pending(mirror *m) {
    mem_pool *mem = mirror_mem(m);
    for (size_t i = 0; i < m->state.tables.count; i++) pending_clear(&m->state.tables.at[i]->pending);
    for (size_t i = 0; i < m->receiver->routes.count; i++) m->receiver->routes.at[i].layout = NO_LAYOUT;

    spill_clear(&m->spill);
    spill_init(&m->spill, mem, m->home->env.spill_folder, (size_t)MIN(budget_mirror_changes(mem) / 8, MOST_RUN_BYTES));
    m->spill.budget_bytes = (int64_t)budget_mirror_changes(mem);
}

static parka_status start_stream(mirror *m, parka_error *err) {
    const mirror_state *state = &m->state;
    receiver *r = m->receiver;
    parka_status rc =
        pg_replication_open(&m->server, state->slot, state->slot, state->last.commit_lsn, &r->stream, err);
    if (rc && rc != PARKA_BAD_INPUT) return rc;

    /* Now that the slot is ours nobody can move it. It may also explain why the server refused. */
    slot_facts slot;
    TRY(server_examine_slot(m, &slot, err));
    TRY(server_check_slot(m, state->source, &slot, err));
    r->awaits_last = state->last.commit_lsn >= slot.confirmed;
    r->progress = (stream_progress){.position = slot.confirmed, .last = state->last};
    return rc;
}

parka_status receiver_open(mirror *m, parka_error *err) {
    if (m->receiver) return PARKA_OK;
    TRY(MEM_NEW(mirror_mem(m), m->receiver, 1, err));
    receiver *r = m->receiver;
    r->routes.mem = mirror_mem(m);

    for (size_t i = 0; i < m->state.tables.count; i++) {
        mirror_table *table = m->state.tables.at[i];
        if (table_takes_changes(table) || (table->phase == TABLE_COPYING && table->definition)) add_routes(m, table);
    }
    TRY(VEC_STATUS(&r->routes, err));
    sort_items(r->routes.at, r->routes.count, sizeof(route), route_order);
    drop_pending(m);
    return start_stream(m, err);
}

void receiver_close(mirror *m) {
    receiver *r = m->receiver;
    if (!r) return;
    pg_replication_close(&r->stream);
    for (size_t i = 0; i < r->routes.count; i++) buf_clear(&r->routes.at[i].relation);
    VEC_CLEAR(&r->routes);
    mem_free(r);
    m->receiver = NULL;
}

/* ---- Messages ---- */

static parka_status refuse_other_history(const mirror *m, parka_error *err) {
    return server_refuse_stream(
        m, "the server has other transactions than those that the lake has taken: it was restored", err);
}

static parka_status advance(mirror *m, pg_lsn position, parka_error *err) {
    receiver *r = m->receiver;
    if (r->awaits_last && position > m->state.last.commit_lsn) return refuse_other_history(m, err);
    r->progress.position = MAX(r->progress.position, position);
    return PARKA_OK;
}

static parka_status take_commit(mirror *m, pg_lsn end, parka_error *err) {
    receiver *r = m->receiver;
    const pg_transaction *known = &m->state.last, *came = &r->transaction;
    r->progress.is_in_transaction = false;
    if (r->has_changes && came->commit_lsn < m->state.position) {
        if (came->commit_lsn != known->commit_lsn || came->xid != known->xid || came->time_us != known->time_us)
            return refuse_other_history(m, err);
        r->awaits_last = false;
    }

    if (r->has_changes) r->progress.last = *came;
    return advance(m, end, err);
}

/* A table that spills only its own few changes would free next to nothing. */
static parka_status spill_all(mirror *m, parka_error *err) {
    for (size_t i = 0; i < m->state.tables.count; i++) {
        pending_changes *pending = &m->state.tables.at[i]->pending;
        if (!pending_is_empty(pending)) TRY(spool_spill(&pending->changes, err));
    }
    return PARKA_OK;
}

static bool is_wanted(const mirror *m, const mirror_table *table) {
    pg_lsn lsn = m->receiver->transaction.commit_lsn;
    if (lsn < m->state.position) return false;
    return m->state.keeps_changelog || (table_takes_changes(table) && lsn >= table->copy.position);
}

static parka_status add_change(mirror *m, mirror_table *table, pending_change *change, parka_error *err) {
    uint64_t spilled = m->spill.end;
    change->transaction = m->receiver->transaction;
    TRY(pending_add(&table->pending, &m->spill, change, err));
    return m->spill.end == spilled ? PARKA_OK : spill_all(m, err);
}

static parka_status take_row(mirror *m, const pg_message *message, parka_error *err) {
    route *to = find_route(m->receiver, message->relation);
    if (!to || !is_wanted(m, to->table)) return PARKA_OK;
    if (to->layout == NO_LAYOUT)
        TRY(pending_add_layout(&to->table->pending, mirror_mem(m), buf_span(&to->relation), &to->layout, err));
    pending_change change = {.lsn = message->lsn, .kind = message->kind, .layout = to->layout, .body = message->body};
    return add_change(m, to->table, &change, err);
}

static size_t count_parts(const receiver *r, span oids, const mirror_table *table) {
    size_t count = 0;
    for (uint32_t oid; cur_be32(&oids, &oid);) {
        const route *to = find_route(r, oid);
        count += to && to->table == table;
    }
    return count;
}

/* One message names all the parts that a statement truncated. A table gets one change, at the last of its parts. */
static parka_status take_truncate(mirror *m, const pg_message *message, parka_error *err) {
    const receiver *r = m->receiver;
    span rest = message->body;
    for (uint32_t oid; cur_be32(&rest, &oid);) {
        const route *to = find_route(r, oid);
        if (!to || !is_wanted(m, to->table) || count_parts(r, rest, to->table)) continue;

        pending_change change = {.lsn = message->lsn, .kind = PG_TRUNCATE};
        change.spares_a_part = count_parts(r, message->body, to->table) < to->table->definition->num_parts;
        TRY(add_change(m, to->table, &change, err));
    }
    return PARKA_OK;
}

static parka_status take_relation(receiver *r, const pg_message *message, parka_error *err) {
    route *to = find_route(r, message->relation);
    if (!to) return PARKA_OK;
    if (!r->num_described || r->described_in[(r->num_described - 1) % MOST_AWAITED] != r->transaction.xid)
        r->described_in[r->num_described++ % MOST_AWAITED] = r->transaction.xid;
    if (span_equal(buf_span(&to->relation), message->body)) return PARKA_OK;

    to->layout = NO_LAYOUT;
    to->relation.size = 0;
    buf_put_span(&to->relation, message->body);
    return buf_status(&to->relation, err);
}

static parka_status take_frame(mirror *m, span frame, pg_lsn goal, parka_error *err) {
    receiver *r = m->receiver;
    pg_message message;
    TRY(pg_parse_message(frame, &message, err));
    switch (message.kind) {
    case PG_KEEPALIVE:
        r->progress.wants_reply |= message.wants_reply;
        return r->progress.is_in_transaction ? PARKA_OK : advance(m, message.lsn, err);
    case PG_BEGIN:
        if (goal && message.transaction.commit_lsn >= goal) return advance(m, goal, err);
        r->transaction = message.transaction;
        r->has_changes = false;
        r->progress.is_in_transaction = true;
        return PARKA_OK;
    case PG_COMMIT: return take_commit(m, message.lsn, err);
    case PG_RELATION: return take_relation(r, &message, err);
    case PG_REMARK: return PARKA_OK;
    case PG_TRUNCATE: r->has_changes = true; return take_truncate(m, &message, err);
    default: r->has_changes = true; return take_row(m, &message, err);
    }
}

parka_status receiver_read(mirror *m, pg_lsn goal, bool stops_early, parka_error *err) {
    receiver *r = m->receiver;
    int64_t until_ms = clock_steady_ms() + PG_NAP_MS;
    int wait_ms = (int)MIN(m->options.commit_every_ms, PG_NAP_MS);

    for (size_t count = 1; !goal || r->progress.position < goal; count++) {
        span frame;
        parka_status rc = pg_copy_next(&r->stream, wait_ms, &frame, err);
        if (rc) return rc == PARKA_BAD_INPUT ? server_refuse_stream(m, err->message, err) : rc;
        if (!r->stream.is_at_work) {
            err_describe(err, PARKA_IO, "PostgreSQL ended the replication stream");
            err_mark_temporary(err);
            return PARKA_IO;
        }
        if (!frame.at) break;

        rc = take_frame(m, frame, goal, err);
        libpq.freemem((void *)frame.at);
        if (rc) return rc;

        bool is_between = !r->progress.is_in_transaction;
        if (is_between && (stops_early || r->progress.wants_reply)) break;
        if ((is_between || count % MESSAGES_BETWEEN_CLOCKS == 0) && clock_steady_ms() >= until_ms) break;
    }
    return PARKA_OK;
}

parka_status receiver_await_catalog(mirror *m, parka_error *err) {
    receiver *r = m->receiver;
    char xids[MOST_AWAITED * 11 + 1];
    size_t size = 0;
    for (size_t i = 0; i < MIN(r->num_described, MOST_AWAITED); i++)
        size += (size_t)snprintf(xids + size, sizeof xids - size, "%s%" PRIu32, i ? "," : "", r->described_in[i]);

    /* A transaction holds the lock on its own id until it has become visible. */
    while (r->num_described) {
        PGresult *result;
        TRY(pg_run(&m->control, &result, err,
                   "SELECT FROM pg_locks WHERE locktype = 'transactionid' AND transactionid = ANY ('{%s}'::xid[])",
                   xids));
        if (!pg_count_rows(result)) r->num_described = 0;
        pg_result_free(result);
        if (r->num_described) TRY(mirror_nap(m, err));
    }
    return PARKA_OK;
}

parka_status receiver_confirm(mirror *m, parka_error *err) {
    receiver *r = m->receiver;
    drop_pending(m);
    r->progress.wants_reply = false;
    return pg_replication_confirm(&r->stream, MIN(r->progress.position, m->state.position), err);
}
