#include "postgres/copy.h"

#include <time.h>

#include "column/spool.h"
#include "os/os.h"
#include "postgres/pgoutput.h"

#define RANGE_BYTES ((uint64_t)4 << 20)
#define QUEUE_SIZE 4
#define ROWS_BETWEEN_SIZINGS 1024

/* "PGCOPY\n\377\r\n\0", flags, and the length of an extension. It comes with the first row. */
#define HEADER_BYTES 19
#define TRAILER "\xFF\xFF"

typedef struct {
    const char *table;
    uint64_t first_page, end_page; /* `end_page` is 0 in a table's last range. */
} page_range;

typedef struct {
    col_array rows;
    bool ends_range;
} decoded_batch;

typedef struct copy_source copy_source;

typedef struct {
    copy_source *copy;
    size_t number;
    pthread_t thread;
    buf scratch;
    VEC(size_t) room_bytes;          /* For each column, room for the values of a batch. */
    decoded_batch queue[QUEUE_SIZE]; /* A ring, under the source's lock. */
    size_t taken, given;
} reader;

struct copy_source {
    col_source source;
    pg_readers *readers;
    const pg_copy_request *request;
    pg_copy_failure *failure;
    buf select_list;
    VEC(page_range) ranges;
    size_t next_range; /* That the caller takes batches of. */

    reader at[PG_MOST_READERS];
    size_t num_readers, num_started;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool is_stopping;
    parka_error error; /* The first of any reader, under the lock. */
};

void pg_readers_close(pg_readers *readers) {
    for (size_t i = 0; i < PG_MOST_READERS; i++) pg_close(&readers->at[i]);
}

/* ---- The readers' threads ---- */

static bool reader_proceeds(void *copy) { return !((copy_source *)copy)->is_stopping; }

/* A buffer that grows by doubling is copied, and takes fresh pages each time. */
static parka_status begin_batch(reader *r, col_array *out, parka_error *err) {
    TRY(col_init(r->scratch.mem, r->copy->request->schema, out, err));
    for (size_t i = 0; i < r->room_bytes.count; i++) buf_reserve(&out->children[i].values, r->room_bytes.at[i]);
    return PARKA_OK;
}

/* A short batch, such as the end of a range, says little of the next. */
static void note_sizes(reader *r, const col_array *rows) {
    if (rows->length < ROWS_BETWEEN_SIZINGS) return;
    VEC_RESET(&r->room_bytes);
    for (size_t i = 0; i < rows->num_children; i++) VEC_PUSH(&r->room_bytes, rows->children[i].values.size / 8 * 9);
}

static parka_status hand_over(reader *r, col_array *rows, bool ends_range, parka_error *err) {
    copy_source *copy = r->copy;
    note_sizes(r, rows);
    pthread_mutex_lock(&copy->lock);
    while (r->given - r->taken == QUEUE_SIZE && !copy->is_stopping) pthread_cond_wait(&copy->changed, &copy->lock);
    bool is_wanted = !copy->is_stopping;
    if (is_wanted) r->queue[r->given++ % QUEUE_SIZE] = (decoded_batch){col_move(rows), ends_range};
    pthread_cond_broadcast(&copy->changed);
    pthread_mutex_unlock(&copy->lock);
    return is_wanted ? PARKA_OK : err_set(err, PARKA_CANCELLED, "the copy was given up");
}

static parka_status decode_row(reader *r, span row, col_array *rows, size_t *out_misfit, parka_error *err) {
    const pg_copy_request *request = r->copy->request;
    size_t column;
    if (span_is(row, TRAILER)) return PARKA_OK;
    pg_outcome outcome = pg_append_copied_row(request->forms, row, &r->scratch, rows, &column);
    if (outcome == PG_MISFIT) *out_misfit = column;
    return outcome ? pg_refuse_value(outcome, request->columns.at[column], err) : PARKA_OK;
}

static parka_status start_range(copy_source *copy, pg_connection *c, const page_range *range, parka_error *err) {
    char pages[96] = "";
    if (range->end_page) {
        (void)snprintf(pages, sizeof pages, " WHERE ctid >= '(%" PRIu64 ",0)' AND ctid < '(%" PRIu64 ",0)'",
                       range->first_page, range->end_page);
    } else if (range->first_page) {
        (void)snprintf(pages, sizeof pages, " WHERE ctid >= '(%" PRIu64 ",0)'", range->first_page);
    }
    return pg_run(c, NULL, err, "COPY (SELECT %s FROM ONLY %s%s) TO STDOUT (FORMAT binary)",
                  (const char *)copy->select_list.data, range->table, pages);
}

static parka_status read_range(reader *r, const page_range *range, size_t *out_misfit, parka_error *err) {
    copy_source *copy = r->copy;
    const pg_copy_request *request = copy->request;
    pg_connection *c = &copy->readers->at[r->number];
    col_array rows = {0};
    size_t header_bytes = HEADER_BYTES, sent_bytes = 0;
    parka_status rc;
    TRY(start_range(copy, c, range, err));
    TRY(begin_batch(r, &rows, err));

    while (c->is_at_work) {
        span message, row, header;
        TRY_DONE(pg_copy_next(c, PG_NAP_MS, &message, err));
        if (!message.at) {
            TRY_DONE(pg_check_proceeds(&c->server, err));
            continue;
        }

        row = message;
        rc = cur_take(&row, header_bytes, &header) ? decode_row(r, row, &rows, out_misfit, err)
                                                   : pg_refuse_value(PG_MALFORMED, request->columns.at[0], err);
        libpq.freemem((void *)message.at);
        if (rc) goto done;
        header_bytes = 0;

        /* A null takes four bytes on the wire, and up to seventeen here. */
        sent_bytes += message.size;
        bool is_full = sent_bytes >= request->batch_bytes || rows.length >= SPOOL_RUN_ROWS ||
                       (rows.length % ROWS_BETWEEN_SIZINGS == 0 && col_size_bytes(&rows) >= request->batch_bytes);
        if (!is_full) continue;
        TRY_DONE(hand_over(r, &rows, false, err));
        TRY_DONE(begin_batch(r, &rows, err));
        sent_bytes = 0;
    }
    rc = hand_over(r, &rows, true, err);
done:
    col_clear(&rows);
    return rc;
}

static bool met_a_lock(const pg_connection *c) {
    return pg_failed_with(c, PG_LOCK_NOT_AVAILABLE) || pg_failed_with(c, PG_DEADLOCK);
}

static void *run_reader(void *self) {
    reader *r = self;
    copy_source *copy = r->copy;
    size_t misfit = COL_ABSENT;
    parka_error error;
    parka_status rc = PARKA_OK;
    for (size_t i = r->number; !rc && i < copy->ranges.count; i += copy->num_readers)
        rc = read_range(r, &copy->ranges.at[i], &misfit, &error);

    pthread_mutex_lock(&copy->lock);
    if (rc && !copy->error.code && !copy->is_stopping) {
        copy->error = error;
        copy->failure->misfit_column = misfit;
        copy->failure->met_a_lock = met_a_lock(&copy->readers->at[r->number]);
    }
    pthread_cond_broadcast(&copy->changed);
    pthread_mutex_unlock(&copy->lock);
    return NULL;
}

/* ---- The caller's side ---- */

/* Waits a moment for the next batch of the current range. `out` stays zeroed if none came. */
static parka_status take_batch(copy_source *copy, decoded_batch *out, parka_error *err) {
    reader *r = &copy->at[copy->next_range % copy->num_readers];
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    long nanoseconds = deadline.tv_nsec + PG_NAP_MS * 1000000L;
    deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};

    pthread_mutex_lock(&copy->lock);
    if (r->taken == r->given && !copy->error.code) pthread_cond_timedwait(&copy->changed, &copy->lock, &deadline);
    parka_status rc = copy->error.code;
    if (rc && err) *err = copy->error;
    if (!rc && r->taken < r->given) {
        *out = r->queue[r->taken++ % QUEUE_SIZE];
        pthread_cond_broadcast(&copy->changed);
    }
    pthread_mutex_unlock(&copy->lock);
    return rc;
}

/* Ends the transactions, and with them the locks. A connection that is in the middle of a COPY is closed. */
static void end_readers(copy_source *copy) {
    pthread_mutex_lock(&copy->lock);
    copy->is_stopping = true;
    pthread_cond_broadcast(&copy->changed);
    pthread_mutex_unlock(&copy->lock);
    for (size_t i = 0; i < copy->num_started; i++) pthread_join(copy->at[i].thread, NULL);

    for (size_t i = 0; i < copy->num_readers; i++) {
        reader *r = &copy->at[i];
        pg_connection *c = &copy->readers->at[i];
        while (r->taken < r->given) col_clear(&r->queue[r->taken++ % QUEUE_SIZE].rows);
        buf_clear(&r->scratch);
        VEC_CLEAR(&r->room_bytes);
        c->server = *copy->readers->server;
        if (c->conn && (c->is_at_work || pg_run(c, NULL, NULL, "ROLLBACK"))) pg_close(c);
    }
    copy->num_started = copy->num_readers = 0;
}

static parka_status next_rows(copy_source *copy, col_array *batch, parka_error *err) {
    while (copy->next_range < copy->ranges.count) {
        decoded_batch taken = {0};
        TRY(pg_check_proceeds(copy->readers->server, err));
        TRY(take_batch(copy, &taken, err));
        copy->next_range += taken.ends_range;
        if (taken.rows.length) {
            *batch = taken.rows;
            return PARKA_OK;
        }
        col_clear(&taken.rows);
    }

    /* The application's ALTER TABLE need not wait for what the caller does with the rows. */
    if (!copy->num_readers) return PARKA_OK;
    TRY(copy->request->at_end(copy->request->context, err));
    end_readers(copy);
    return PARKA_OK;
}

static parka_status copy_next(col_source *source, col_array *batch, parka_error *err) {
    copy_source *copy = (copy_source *)source;
    parka_status rc = next_rows(copy, batch, err);
    copy->failure->has_failed |= rc != PARKA_OK;
    return rc;
}

static void copy_free(col_source *source) {
    copy_source *copy = (copy_source *)source;
    end_readers(copy);
    pthread_cond_destroy(&copy->changed);
    pthread_mutex_destroy(&copy->lock);
    VEC_CLEAR(&copy->ranges);
    buf_clear(&copy->select_list);
    mem_free(copy);
}

/* concat calls the type's output function, as the replication stream does. A cast to text may print otherwise, and
 * IS NULL holds for a composite value whose members are all null. */
static parka_status list_columns(const pg_copy_request *request, buf *out, parka_error *err) {
    for (size_t i = 0; i < request->columns.count; i++) {
        if (i) buf_put_text(out, ", ");
        if (request->forms[i].is_printed) {
            buf_put_text(out, "CASE WHEN num_nulls(");
            pg_put_name(out, request->columns.at[i]);
            buf_put_text(out, ") = 0 THEN concat(");
        }
        pg_put_name(out, request->columns.at[i]);
        if (request->forms[i].is_printed) buf_put_text(out, ") END");
    }
    buf_put_byte(out, 0);
    return buf_status(out, err);
}

static parka_status cut_into_ranges(copy_source *copy, pg_connection *c, const char *table, parka_error *err) {
    buf literal = {.mem = c->server.mem};
    for (const char *at = table; *at; at++) buf_fill(&literal, (uint8_t)*at, *at == '\'' ? 2 : 1);
    PGresult *result;
    parka_status rc =
        pg_run(c, &result, err, "SELECT pg_relation_size('%s'), current_setting('block_size')", buf_text(&literal));
    buf_clear(&literal);
    if (rc) return rc;

    uint64_t page_bytes = MAX((uint64_t)pg_integer(result, 0, 1), 1);
    uint64_t pages = (uint64_t)pg_integer(result, 0, 0) / page_bytes, step = MAX(RANGE_BYTES / page_bytes, 1);
    pg_result_free(result);

    /* Before release 14 the server would scan the whole table for each range. */
    uint64_t first = 0;
    for (; c->version >= 140000 && first + step < pages; first += step)
        VEC_PUSH(&copy->ranges, (page_range){table, first, first + step});
    VEC_PUSH(&copy->ranges, (page_range){table, first, 0});
    return VEC_STATUS(&copy->ranges, err);
}

static parka_status add_reader(copy_source *copy, parka_error *err) {
    pg_readers *readers = copy->readers;
    size_t number = copy->num_readers;
    pg_connection *c = &readers->at[number];
    parka_status rc = c->conn ? PARKA_OK : pg_connect(readers->server, PG_FOR_QUERIES, c, err);
    if (!rc) rc = pg_snapshot_enter(c, readers->snapshot->name, err);
    if (rc) {
        pg_close(c);
        return rc;
    }

    copy->at[copy->num_readers++] = (reader){
        .copy = copy, .number = number, .scratch.mem = readers->server->mem, .room_bytes.mem = readers->server->mem};
    return PARKA_OK;
}

/* The threads leave signals to the program's own. */
static parka_status start_threads(copy_source *copy, parka_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; copy->num_started < copy->num_readers; copy->num_started++) {
        reader *r = &copy->at[copy->num_started];
        pg_server *server = &copy->readers->at[r->number].server;
        server->proceed = reader_proceeds;
        server->user_data = copy;
        if (pthread_create(&r->thread, NULL, run_reader, r)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return copy->num_started == copy->num_readers ? PARKA_OK : err_set(err, PARKA_NO_MEMORY, "cannot start a thread");
}

static parka_status start(copy_source *copy, parka_error *err) {
    const pg_copy_request *request = copy->request;
    pg_connection *first = copy->readers->at;
    TRY(list_columns(request, &copy->select_list, err));
    TRY(add_reader(copy, err));
    for (size_t i = 0; i < request->tables.count; i++) {
        parka_status rc = cut_into_ranges(copy, first, request->tables.at[i], err);
        copy->failure->met_a_lock = met_a_lock(first);
        if (rc) return rc;
    }

    /* A server that has no more connections to spare is read with those that it gave. */
    size_t wanted = MIN(MIN(copy->ranges.count, copy->readers->threads), PG_MOST_READERS);
    while (copy->num_readers < wanted && !add_reader(copy, NULL)) {
    }
    return start_threads(copy, err);
}

parka_status pg_copy_open(pg_readers *readers, const pg_copy_request *request, pg_copy_failure *failure,
                          col_source **out, parka_error *err) {
    mem_pool *mem = readers->server->mem;
    copy_source *copy;
    *out = NULL;
    *failure = (pg_copy_failure){.misfit_column = COL_ABSENT};
    TRY(MEM_NEW(mem, copy, 1, err));
    copy->source = (col_source){.schema = request->schema, .next = copy_next, .free = copy_free};
    copy->readers = readers;
    copy->request = request;
    copy->failure = failure;
    copy->select_list.mem = copy->ranges.mem = mem;
    pthread_mutex_init(&copy->lock, NULL);
    os_cond_init_steady(&copy->changed);

    parka_status rc = start(copy, err);
    if (rc) {
        copy_free(&copy->source);
        failure->has_failed = true;
    } else {
        *out = &copy->source;
    }
    return rc;
}
