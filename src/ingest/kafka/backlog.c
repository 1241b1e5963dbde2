#include "ingest/kafka/backlog.h"

#include "ingest/kafka/rehome.h"

#define MOST_BYTES ((uint64_t)256 << 20)
#define FEW_BYTES ((size_t)2 << 20)

typedef struct {
    int64_t offset;
    size_t line_start, kept_start;
    int32_t partition;
    int32_t key_bytes, value_bytes; /* In `kept`, or one of these. A reason follows them there. */
    uint8_t kind;
    bool unreadable; /* Found on arrival. */
    bool rejected;   /* By the text reader, in this pass. */
    bool refused;    /* By the write, in any pass. */
} held_message;

enum { WAS_NULL = -1, SEE_LINE = -2 };

typedef struct backlog_rows {
    col_source source;
    kafka_backlog *backlog;
    arena a;
    col_field known, schema;
    io_input *input;
    text_reader *reader;
    const text_file *file;
    col_source *text;
    rehomer *rehomer;
    bool rehearses; /* Bad records are left for the pass that follows. */
    size_t next_message;
    /* Of the latest batch: for each row of the text a uint32 message and a role, and for each row given its origin. */
    buf numbers, roles, origins;
} backlog_rows;

size_t backlog_count(const kafka_backlog *backlog) { return BUF_COUNT(&backlog->messages, held_message); }
static size_t most_bytes(const kafka_backlog *backlog) { return MIN(mem_limit(backlog->lines.mem) / 8, MOST_BYTES); }

bool backlog_is_full(const kafka_backlog *backlog) {
    return backlog->messages.size + backlog->lines.size + backlog->kept.size >= most_bytes(backlog);
}

static held_message *message_at(const kafka_backlog *backlog, size_t index) {
    return &BUF_ITEMS(&backlog->messages, held_message)[index];
}

static bool quarantines(const kafka_backlog *backlog) {
    return backlog->sink->options->on_error == PARKA_ON_ERROR_QUARANTINE;
}

static parka_status reject(const kafka_backlog *backlog, bad_record bad, parka_error *err) {
    char position[384];
    (void)snprintf(position, sizeof position, "topic %s, partition %d, offset %" PRId64, backlog->sink->options->topic,
                   bad.partition, bad.offset);
    bad.position = position;
    return sink_reject(backlog->sink, bad, err);
}

static int32_t keep(kafka_backlog *backlog, span bytes) {
    buf_put_span(&backlog->kept, bytes);
    return bytes.at ? (int32_t)bytes.size : WAS_NULL;
}

parka_status backlog_add(kafka_backlog *backlog, const kafka_event *event, parka_error *err) {
    held_message held = {event->offset, backlog->lines.size,    backlog->kept.size, event->partition,
                         WAS_NULL,      .value_bytes = SEE_LINE};
    /* Growing by doubling would copy the text again and again, and pages that are never touched cost nothing. */
    if (backlog->lines.size > FEW_BYTES && backlog->lines.capacity < most_bytes(backlog))
        buf_reserve(&backlog->lines, most_bytes(backlog));
    message_kind kind = MESSAGE_ROW;
    parka_error fault;
    parka_status rc = message_read(&backlog->reader, event->key, event->value, &backlog->lines, &kind, &fault);
    if (rc) backlog->lines.size = held.line_start;
    if (rc && rc != PARKA_BAD_INPUT) return err_set(err, rc, "%s", fault.message);
    if (rc && !quarantines(backlog))
        return reject(backlog,
                      (bad_record){.reason = fault.message, .partition = event->partition, .offset = event->offset},
                      err);
    held.kind = (uint8_t)kind;
    held.unreadable = rc != PARKA_OK;
    if (quarantines(backlog)) {
        span line = {backlog->lines.data + held.line_start, backlog->lines.size - held.line_start};
        held.key_bytes = keep(backlog, event->key);
        if (rc || !span_equal(line, event->value)) held.value_bytes = keep(backlog, event->value);
        if (rc) buf_put(&backlog->kept, fault.message, strlen(fault.message) + 1);
    }
    buf_put_byte(&backlog->lines, '\n');
    BUF_PUSH(&backlog->messages, held);
    backlog->rows += !rc && kind != MESSAGE_DELETE;
    return backlog->lines.failed || backlog->kept.failed || backlog->messages.failed ? err_memory(err) : PARKA_OK;
}

static span take_kept(const kafka_backlog *backlog, size_t *at, int32_t bytes) {
    if (bytes < 0) return (span){0};
    *at += (size_t)bytes;
    return (span){backlog->kept.data + *at - bytes, (size_t)bytes};
}

/* `reason` is NULL for a message that has its own. */
static parka_status reject_message(kafka_backlog *backlog, size_t index, const char *reason, parka_error *err) {
    const held_message *held = message_at(backlog, index);
    size_t at = held->kept_start,
           line_end = index + 1 < backlog_count(backlog) ? held[1].line_start : backlog->lines.size;
    bad_record bad = {.partition = held->partition, .offset = held->offset};
    bad.key = take_kept(backlog, &at, held->key_bytes);
    bad.record = take_kept(backlog, &at, held->value_bytes);
    if (held->value_bytes == SEE_LINE)
        bad.record = (span){backlog->lines.data + held->line_start, line_end - 1 - held->line_start};
    bad.reason = reason ? reason : (const char *)backlog->kept.data + at;
    if (!quarantines(backlog)) backlog->stopper = index;
    return reject(backlog, bad, err);
}

static parka_status reject_line(text_sieve *sieve, const char *name, uint64_t line, span record, const char *reason,
                                parka_error *err) {
    kafka_backlog *backlog = (kafka_backlog *)((char *)sieve - offsetof(kafka_backlog, sieve));
    (void)name, (void)record;
    message_at(backlog, line - 1)->rejected = true;
    return backlog->reading->rehearses ? PARKA_OK : reject_message(backlog, line - 1, reason, err);
}

static parka_status reject_row(col_rejecter *rejecter, const col_array *batch, size_t row, const char *reason,
                               parka_error *err) {
    kafka_backlog *backlog = (kafka_backlog *)rejecter;
    const backlog_rows *rows = backlog->reading;
    const uint32_t *origins = BUF_ITEMS(&rows->origins, uint32_t);
    /* A delete that was added for a key's other partition fails if the row that brought it there did. */
    if (backlog->is_stale && row + 1 < batch->length && origins[row + 1] == origins[row]) return PARKA_OK;
    size_t index = BUF_ITEMS(&rows->numbers, uint32_t)[rows->rehomer ? origins[row] : row];
    held_message *held = message_at(backlog, index);
    backlog->is_stale |= rows->rehomer && !held->refused;
    held->refused = true;
    return reject_message(backlog, index, reason, err);
}

static parka_status read_text(backlog_rows *rows, col_array *batch, parka_error *err) {
    static const uint8_t roles[] = {
        [MESSAGE_ROW] = REHOME_STAYS, [MESSAGE_MOVE] = REHOME_MOVES, [MESSAGE_DELETE] = REHOME_DELETES};
    TRY(rows->text->next(rows->text, batch, err));
    rows->numbers.size = rows->roles.size = rows->origins.size = 0;
    for (; rows->roles.size < batch->length && !rows->roles.failed; rows->next_message++) {
        const held_message *held = message_at(rows->backlog, rows->next_message);
        if (held->unreadable || held->rejected) continue;
        buf_put_le32(&rows->numbers, (uint32_t)rows->next_message);
        buf_put_byte(&rows->roles, held->refused ? REHOME_IGNORED : roles[held->kind]);
    }
    return rows->numbers.failed || rows->roles.failed ? err_memory(err) : PARKA_OK;
}

static parka_status rows_next(col_source *source, col_array *batch, parka_error *err) {
    backlog_rows *rows = (backlog_rows *)source;
    TRY(read_text(rows, batch, err));
    return rows->rehomer ? rehome_apply(rows->rehomer, batch, rows->roles.data, &rows->origins, err) : PARKA_OK;
}

static void rows_free(col_source *source) {
    backlog_rows *rows = (backlog_rows *)source;
    rehome_free(rows->rehomer);
    col_source_free(rows->text);
    text_reader_free(rows->reader);
    io_close(rows->input);
    buf_clear(&rows->numbers);
    buf_clear(&rows->roles);
    buf_clear(&rows->origins);
    arena_clear(&rows->a);
    mem_free(rows);
}

static size_t budget_bytes(const backlog_rows *rows) { return mem_limit(rows->a.mem) / 8; }

static parka_status start_text(backlog_rows *rows, parka_error *err) {
    col_source_free(rows->text);
    rows->text = NULL;
    rows->next_message = 0;
    return text_source_open(rows->reader, rows->file, rows->input, &rows->schema, budget_bytes(rows), &rows->text, err);
}

static parka_status find_homes(backlog_rows *rows, parka_error *err) {
    TRY(rehome_new(rows->backlog->sink, &rows->schema, &rows->rehomer, err));
    if (!rows->rehomer) return PARKA_OK;
    parka_status rc = start_text(rows, err);
    rows->rehearses = true;
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = read_text(rows, &batch, err);
        more = !rc && batch.length;
        if (more) rc = rehome_note(rows->rehomer, &batch, rows->roles.data, err);
        col_clear(&batch);
    }
    rows->rehearses = false;
    return rc ? rc : rehome_find(rows->rehomer, err);
}

/* The table's columns, then those that only the messages' schemas have told, and the delete flag, which also sees to
 * it that there is a column. */
static parka_status list_known(backlog_rows *rows, const col_field *table, bool flags, parka_error *err) {
    static const col_field flag = {.name = DELETED_FLAG, .kind = COL_BOOL, .nullable = true};
    const col_field none = {0}, *parts[] = {table ? table : &none, &rows->backlog->reader.declared,
                                            &(col_field){.num_children = flags, .children = (col_field *)&flag}};
    col_field *known = &rows->known;
    *known = (col_field){.name = "", .kind = COL_STRUCT};
    TRY(ARENA_NEW(&rows->a, known->children, parts[0]->num_children + parts[1]->num_children + 1, err));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        for (size_t j = 0; j < parts[i]->num_children; j++) {
            const col_field *column = &parts[i]->children[j];
            if (!i || col_field_find(known, column->name) == COL_ABSENT)
                known->children[known->num_children++] = *column;
        }
    }
    return PARKA_OK;
}

static parka_status start_rows(backlog_rows *rows, const col_field *table, parka_error *err) {
    kafka_backlog *backlog = rows->backlog;
    const tbl_env *env = &backlog->sink->table->env;
    bool seeks_homes = false;
    backlog->is_stale = false;
    backlog->stopper = COL_ABSENT;
    for (size_t i = 0; i < backlog_count(backlog); i++) {
        held_message *held = message_at(backlog, i);
        held->rejected = false;
        seeks_homes |= held->kind != MESSAGE_ROW;
        if (held->unreadable) TRY(reject_message(backlog, i, NULL, err));
    }
    if (seeks_homes) TRY(rehome_is_needed(backlog->sink, &seeks_homes, err));
    TRY(list_known(rows, table, seeks_homes || !table, err));
    TRY(io_open_span(env->mem, backlog->lines.size ? buf_span(&backlog->lines) : span_of_text("\n"), &rows->input,
                     err));
    TRY(text_reader_new(env->mem, env->pool, &backlog->text_options, &rows->known, &rows->reader, err));
    TRY(text_survey(rows->reader, rows->input, "the messages since the last commit", TEXT_JSON, budget_bytes(rows),
                    &rows->file, err));
    TRY(text_settle(rows->reader, true, &rows->schema, err));
    if (seeks_homes) TRY(find_homes(rows, err));
    return start_text(rows, err);
}

static parka_status open_rows(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    kafka_backlog *backlog = (kafka_backlog *)load;
    buf empty = {.mem = backlog->lines.mem};
    backlog_rows *rows;
    TRY(MEM_NEW(empty.mem, rows, 1, err));
    *rows =
        (backlog_rows){{.schema = &rows->schema, .next = rows_next, .free = rows_free}, backlog, .a.mem = empty.mem};
    rows->numbers = rows->roles = rows->origins = empty;
    backlog->reading = rows;
    *out = &rows->source;
    return start_rows(rows, known, err);
}

static parka_status seal_rows(ingest_load *load, draft_id draft, bool *again, parka_error *err) {
    (void)draft, (void)err;
    *again = ((kafka_backlog *)load)->is_stale;
    return PARKA_OK;
}

parka_status backlog_init(ingest_sink *sink, kafka_backlog *out, parka_error *err) {
    const parka_ingest_options *options = sink->options;
    const char *format = text_or(options->format, "json");
    text_options *text = &out->text_options;
    *out = (kafka_backlog){.load = {.rejecter.reject = reject_row, .open = open_rows, .seal = seal_rows},
                           .sieve.reject = reject_line,
                           .sink = sink};
    out->messages = out->lines = out->kept = (buf){.mem = sink->a.mem};
    message_reader_init(sink, !strcmp(format, "debezium"), &out->reader);
    if (!out->reader.debezium && strcmp(format, "json") != 0)
        return err_set(err, PARKA_UNSUPPORTED, "Kafka messages are read as json or debezium, not as '%s'", format);
    TRY(text_options_parse(&sink->a, options->file_options, options->num_file_options, text, err));
    if (text->format || text->delimiter || text->encoding || text->skip_lines)
        return err_set(err, PARKA_BAD_INPUT,
                       "of the file options, only date-order, decimal and column-types apply to Kafka messages");
    /* How a value is read must not depend on which others share its commit. */
    text->date_order = text->date_order ? text->date_order : TEXT_ISO_ONLY;
    text->decimal = text->decimal ? text->decimal : '.';
    text->format = TEXT_JSON;
    text->sieve = &out->sieve;
    return buf_reserve(&out->kept, 1) && buf_reserve(&out->lines, 1) ? PARKA_OK : err_memory(err);
}

void backlog_reset(kafka_backlog *backlog) {
    backlog->messages.size = backlog->lines.size = backlog->kept.size = backlog->rows = 0;
}

void backlog_clear(kafka_backlog *backlog) {
    message_reader_clear(&backlog->reader);
    buf_clear(&backlog->messages);
    buf_clear(&backlog->lines);
    buf_clear(&backlog->kept);
}

void backlog_cut_at_stopper(kafka_backlog *backlog, kafka_positions *positions) {
    for (size_t i = backlog_count(backlog); i-- > backlog->stopper;) {
        const held_message *held = message_at(backlog, i);
        positions_at(positions, (size_t)held->partition)->next = held->offset;
        backlog->rows -= held->kind != MESSAGE_DELETE;
        backlog->lines.size = held->line_start;
        backlog->messages.size -= sizeof *held;
    }
}
