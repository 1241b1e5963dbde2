#include "ingest/kafka/batch.h"

#include <xxhash.h>

#include "ingest/kafka/assembly.h"
#include "ingest/decode/avro_message.h"
#include "ingest/partition_moves.h"

#define MOST_BYTES ((uint64_t)256 << 20)
#define FEW_BYTES ((size_t)2 << 20)
#define SLICE_ROWS ((size_t)16384)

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
    assembly whole; /* Where it has rows, they take the place of the text. */
    size_t next_row;
    /* Of the latest batch: for each row of the text a uint32 message and a role, and for each row given its origin. */
    buf numbers, roles, origins;
} backlog_rows;

static size_t most_bytes(const kafka_backlog *backlog) { return MIN(mem_limit(backlog->lines.mem) / 8, MOST_BYTES); }

bool backlog_is_full(const kafka_backlog *backlog) {
    size_t bytes = backlog->messages.size + backlog->lines.size + backlog->datums.size + backlog->kept.size +
                   backlog->changes.size + backlog->gaps.size + backlog->null_bytes;
    return bytes >= most_bytes(backlog) || backlog->num_gaps >= backlog->most_gaps;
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

static uint64_t digest_of(span bytes) { return XXH3_64bits(bytes.at, bytes.size) | 1; }

/* Debezium follows each delete with a tombstone, which has no place in the order of events, and perhaps another key
 * than the table. */
static uint64_t *last_delete_in(kafka_backlog *backlog, int32_t partition) {
    buf *all = &backlog->last_deletes;
    size_t bytes = ((size_t)MAX(partition, 0) + 1) * sizeof(uint64_t);
    if (all->size < bytes) buf_fill(all, 0, bytes - all->size);
    return all->failed ? NULL : &BUF_ITEMS(all, uint64_t)[MAX(partition, 0)];
}

static void note_gaps(kafka_backlog *backlog, uint32_t message) {
    const buf *names = &backlog->reader.gaps;
    for (size_t at = 0, size; at < names->size; at += size, backlog->num_gaps++) {
        size = strlen((const char *)names->data + at) + 1;
        buf_put_le32(&backlog->gaps, message);
        buf_put(&backlog->gaps, names->data + at, size);
    }
}

/* Without the database's own position, only events that Debezium has marked are taken for halves of one change. */
static void note_change(kafka_backlog *backlog, const kafka_event *event, const message_facts *facts, bool is_old_key) {
    bool is_split = is_old_key || facts->has_old_key, deletes = facts->op == 'd', has_gaps = backlog->reader.gaps.size;
    bool may_be_half =
        (deletes || facts->op == 'c') && (event->changes_key || (facts->has_position && (deletes || has_gaps)));
    if (!is_split && !may_be_half) return;

    held_change change = {facts->change,      digest_of(event->key),
                          event->time_ms,     (uint32_t)backlog_count(backlog),
                          NO_MESSAGE,         deletes,
                          event->changes_key, deletes ? event->changes_key : has_gaps};
    if (is_split) change.id = XXH3_64bits_withSeed(&event->offset, sizeof event->offset, (uint64_t)event->partition);
    BUF_PUSH(&backlog->changes, change);
}

static parka_status hold(kafka_backlog *backlog, const kafka_event *event, bool is_old_key, message_facts *facts,
                         parka_error *err) {
    held_message held = {event->offset,
                         backlog->lines.size,
                         backlog->kept.size,
                         event->partition,
                         WAS_NULL,
                         SEE_LINE,
                         event->digest,
                         .datum_start = (uint32_t)backlog->datums.size,
                         .is_old_key = is_old_key};
    message_request request = {event->key, event->value, is_old_key, &backlog->lines, &backlog->datums};
    parka_error fault;
    parka_status rc =
        facts->kind == MESSAGE_NOTHING ? PARKA_OK : message_read(&backlog->reader, &request, facts, &fault);
    if (rc) {
        backlog->lines.size = held.line_start;
        backlog->datums.size = held.datum_start;
        *facts = (message_facts){0};
    }
    if (rc && rc != PARKA_BAD_INPUT) return err_set(err, rc, "%s", fault.message);
    if (rc && !quarantines(backlog))
        return reject(backlog,
                      (bad_record){.reason = fault.message, .partition = event->partition, .offset = event->offset},
                      err);

    held.kind = (uint8_t)facts->kind;
    held.layout = facts->layout;
    held.unreadable = rc != PARKA_OK;
    if (quarantines(backlog)) {
        span line = {backlog->lines.data + held.line_start, backlog->lines.size - held.line_start};
        held.key_bytes = keep(backlog, event->key);
        if (rc || !line.size || !span_equal(line, event->value)) held.value_bytes = keep(backlog, event->value);
        if (rc) buf_put(&backlog->kept, fault.message, strlen(fault.message) + 1);
    }
    if (facts->op) {
        note_gaps(backlog, (uint32_t)backlog_count(backlog));
        note_change(backlog, event, facts, is_old_key);
    }
    if (held.layout) backlog->null_bytes += avro_layout_at(&backlog->reader, held.layout)->null_bytes;

    buf_put_byte(&backlog->lines, '\n');
    BUF_PUSH(&backlog->messages, held);
    backlog->records += !is_old_key;
    backlog->rows += !rc && held.kind <= MESSAGE_MOVE;
    bool failed = backlog->lines.failed || backlog->kept.failed || backlog->messages.failed || backlog->gaps.failed ||
                  backlog->changes.failed;
    return failed ? err_memory(err) : PARKA_OK;
}

parka_status backlog_add(kafka_backlog *backlog, const kafka_event *event, parka_error *err) {
    /* Growing by doubling would copy the text again and again, and pages that are never touched cost nothing. */
    buf *growing = backlog->datums.size ? &backlog->datums : &backlog->lines;
    if (growing->size > FEW_BYTES && growing->capacity < most_bytes(backlog)) buf_reserve(growing, most_bytes(backlog));

    message_facts facts = {0};
    if (backlog->reader.format == FORMAT_JSON) return hold(backlog, event, false, &facts, err);

    uint64_t *last_delete = last_delete_in(backlog, event->partition);
    if (!last_delete) return err_memory(err);
    if (!event->value.at && *last_delete == digest_of(event->key)) facts.kind = MESSAGE_NOTHING;
    TRY(hold(backlog, event, false, &facts, err));
    *last_delete = facts.op == 'd' ? digest_of(event->key) : 0;
    return facts.has_old_key ? hold(backlog, event, true, &facts, err) : PARKA_OK;
}

static size_t line_end(const kafka_backlog *backlog, size_t index) {
    return (index + 1 < backlog_count(backlog) ? backlog_message(backlog, index + 1)->line_start
                                               : backlog->lines.size) -
           1;
}

void backlog_defer(kafka_backlog *backlog, size_t index) {
    held_message *held = backlog_message(backlog, index);
    held->deferred = true;
    memset(backlog->lines.data + held->line_start, ' ', line_end(backlog, index) - held->line_start);
    backlog->records -= !held->is_old_key;
    backlog->rows -= !held->unreadable && held->kind <= MESSAGE_MOVE;
}

static span take_kept(const kafka_backlog *backlog, size_t *at, int32_t bytes) {
    if (bytes < 0) return (span){0};
    *at += (size_t)bytes;
    return (span){backlog->kept.data + *at - bytes, (size_t)bytes};
}

parka_status backlog_reject(kafka_backlog *backlog, size_t index, const char *reason, parka_error *err) {
    const held_message *held = backlog_message(backlog, index);
    size_t at = held->kept_start;
    bad_record bad = {.partition = held->partition, .offset = held->offset};
    bad.key = take_kept(backlog, &at, held->key_bytes);
    bad.record = take_kept(backlog, &at, held->value_bytes);
    if (held->value_bytes == SEE_LINE)
        bad.record = (span){backlog->lines.data + held->line_start, line_end(backlog, index) - held->line_start};
    bad.reason = reason ? reason : (const char *)backlog->kept.data + at;
    if (!quarantines(backlog)) backlog->stopper = index;
    return reject(backlog, bad, err);
}

static parka_status reject_line(text_sieve *sieve, const char *name, uint64_t line, span record, const char *reason,
                                parka_error *err) {
    kafka_backlog *backlog = (kafka_backlog *)((char *)sieve - offsetof(kafka_backlog, sieve));
    (void)name, (void)record;
    backlog_message(backlog, line - 1)->rejected = true;
    return backlog->reading->rehearses ? PARKA_OK : backlog_reject(backlog, line - 1, reason, err);
}

static parka_status reject_row(col_rejecter *rejecter, const col_array *batch, size_t row, const char *reason,
                               parka_error *err) {
    kafka_backlog *backlog = (kafka_backlog *)rejecter;
    const backlog_rows *rows = backlog->reading;
    const uint32_t *origins = BUF_ITEMS(&rows->origins, uint32_t);
    /* A delete that was added for a key's other partition fails if the row that brought it there did. */
    if (rows->rehomer && backlog->is_stale && row + 1 < batch->length && origins[row + 1] == origins[row])
        return PARKA_OK;
    size_t index = BUF_ITEMS(&rows->numbers, uint32_t)[rows->rehomer ? origins[row] : row];
    held_message *held = backlog_message(backlog, index);
    backlog->is_stale |= (rows->rehomer || backlog->num_gaps) && !held->refused;
    held->refused = true;
    return backlog_reject(backlog, index, reason, err);
}

/* Appends to `numbers` the message of each row. */
static parka_status read_text(backlog_rows *rows, col_array *batch, buf *numbers, parka_error *err) {
    TRY(rows->text->next(rows->text, batch, err));
    for (size_t row = 0; row < batch->length; rows->next_message++) {
        const held_message *held = backlog_message(rows->backlog, rows->next_message);
        if (held->layout || !held_has_row(held)) continue;
        buf_put_le32(numbers, (uint32_t)rows->next_message);
        row++;
    }
    return buf_status(numbers, err);
}

static parka_status read_slice(backlog_rows *rows, col_array *batch, parka_error *err) {
    const assembly *whole = &rows->whole;
    size_t first = rows->next_row, count = MIN(whole->rows.length - first, SLICE_ROWS);
    TRY(col_init(rows->a.mem, &rows->schema, batch, err));
    if (!count) return PARKA_OK;

    rows->next_row += count;
    buf_put(&rows->numbers, BUF_ITEMS(&whole->numbers, uint32_t) + first, count * sizeof(uint32_t));
    TRY(buf_status(&rows->numbers, err));
    return col_append_range(batch, &whole->rows, first, count, err);
}

static parka_status read_rows(backlog_rows *rows, col_array *batch, parka_error *err) {
    static const uint8_t roles[] = {
        [MESSAGE_ROW] = REHOME_STAYS, [MESSAGE_MOVE] = REHOME_MOVES, [MESSAGE_DELETE] = REHOME_DELETES};
    rows->numbers.size = rows->roles.size = rows->origins.size = 0;
    TRY(rows->whole.rows.field ? read_slice(rows, batch, err) : read_text(rows, batch, &rows->numbers, err));
    for (size_t row = 0; rows->rehomer && row < batch->length; row++) {
        const held_message *held = backlog_message(rows->backlog, BUF_ITEMS(&rows->numbers, uint32_t)[row]);
        buf_put_byte(&rows->roles, held->refused ? REHOME_IGNORED : roles[held->kind]);
    }
    return buf_status(&rows->roles, err);
}

static parka_status rows_next(col_source *source, col_array *batch, parka_error *err) {
    backlog_rows *rows = (backlog_rows *)source;
    TRY(read_rows(rows, batch, err));
    return rows->rehomer ? rehome_apply(rows->rehomer, batch, rows->roles.data, &rows->origins, err) : PARKA_OK;
}

static void rows_free(col_source *source) {
    backlog_rows *rows = (backlog_rows *)source;
    rehome_free(rows->rehomer);
    col_clear(&rows->whole.rows);
    buf_clear(&rows->whole.numbers);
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

static parka_status start_over(backlog_rows *rows, parka_error *err) {
    rows->next_row = 0;
    return rows->whole.rows.field ? PARKA_OK : start_text(rows, err);
}

/* The survey saw only the JSON. */
static void forget_values(col_field *field) {
    field->values = (col_values){0};
    for (size_t i = 0; i < field->num_children; i++) forget_values(&field->children[i]);
}

static parka_status assemble(backlog_rows *rows, parka_error *err) {
    assembly *whole = &rows->whole;
    const col_field *declared = &rows->backlog->reader.declared;
    for (size_t i = 0; rows->backlog->datums.size && i < declared->num_children; i++) {
        size_t column =
            col_field_named(&rows->schema, text_or(declared->children[i].original_name, declared->children[i].name));
        if (column != COL_ABSENT) forget_values(&rows->schema.children[column]);
    }

    TRY(start_text(rows, err));
    TRY(col_init(rows->a.mem, &rows->schema, &whole->rows, err));
    parka_status rc = PARKA_OK;
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = read_text(rows, &batch, &whole->numbers, err);
        more = !rc && batch.length;
        if (more) rc = col_append_range(&whole->rows, &batch, 0, batch.length, err);
        col_clear(&batch);
    }
    return rc ? rc : assembly_complete(whole, err);
}

static parka_status find_homes(backlog_rows *rows, parka_error *err) {
    TRY(rehome_new(rows->backlog->sink, &rows->schema, &rows->rehomer, err));
    if (!rows->rehomer) return PARKA_OK;
    parka_status rc = start_over(rows, err);
    rows->rehearses = true;
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = read_rows(rows, &batch, err);
        more = !rc && batch.length;
        if (more) rc = rehome_note(rows->rehomer, &batch, rows->roles.data, err);
        col_clear(&batch);
    }
    rows->rehearses = false;
    return rc ? rc : rehome_find(rows->rehomer, err);
}

/* The table's columns, grown to hold those that the messages' schemas have told, and the delete flag, which also sees
 * to it that there is a column. */
static parka_status list_known(backlog_rows *rows, const col_field *table, bool flags, parka_error *err) {
    static const col_field flag = {.name = DELETED_FLAG, .kind = COL_BOOL, .nullable = true};
    const col_field *declared = &rows->backlog->reader.declared;
    col_field told;
    TRY(columns_widen(&rows->a, table, declared, &told, err));
    return columns_widen(&rows->a, &told,
                         &(col_field){"", COL_STRUCT, .num_children = flags, .children = (col_field *)&flag},
                         &rows->known, err);
}

static parka_status start_rows(backlog_rows *rows, const col_field *table, parka_error *err) {
    kafka_backlog *backlog = rows->backlog;
    const tbl_env *env = &backlog->sink->table->env;
    bool seeks_homes = false;
    backlog->is_stale = false;
    backlog->stopper = COL_ABSENT;
    for (size_t i = 0; i < backlog_count(backlog); i++) {
        held_message *held = backlog_message(backlog, i);
        held->rejected = false;
        if (held->deferred) continue;
        seeks_homes |= held->kind == MESSAGE_MOVE || held->kind == MESSAGE_DELETE;
        if (held->unreadable) TRY(backlog_reject(backlog, i, NULL, err));
    }
    if (seeks_homes) TRY(rehome_is_needed(backlog->sink, &seeks_homes, err));
    TRY(list_known(rows, table, seeks_homes || !table || backlog->datums.size, err));
    TRY(io_open_span(env->mem, backlog->lines.size ? buf_span(&backlog->lines) : span_of_text("\n"), &rows->input,
                     err));
    backlog->text_options.key_fields = backlog->sink->key_fields;
    backlog->text_options.partition_fields = backlog->sink->partition_fields;
    backlog->text_options.ordering_fields = backlog->sink->ordering_fields;
    backlog->text_options.notices = &backlog->sink->notices;
    TRY(text_reader_new(env->mem, env->pool, &backlog->text_options, &rows->known, &rows->reader, err));
    TRY(text_survey(rows->reader, rows->input, "the messages since the last commit", TEXT_JSON, budget_bytes(rows),
                    &rows->file, err));
    TRY(text_settle(rows->reader, true, &rows->schema, err));
    if (backlog->datums.size || backlog->num_gaps) TRY(assemble(rows, err));
    if (seeks_homes) TRY(find_homes(rows, err));
    return start_over(rows, err);
}

static parka_status open_rows(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    kafka_backlog *backlog = (kafka_backlog *)load;
    buf empty = {.mem = backlog->lines.mem};
    backlog_rows *rows;
    TRY(MEM_NEW(empty.mem, rows, 1, err));
    *rows =
        (backlog_rows){{.schema = &rows->schema, .next = rows_next, .free = rows_free}, backlog, .a.mem = empty.mem};
    rows->numbers = rows->roles = rows->origins = empty;
    rows->whole = (assembly){backlog, .numbers = empty};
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
    text_options *text = &out->text_options;
    *out = (kafka_backlog){.load = {.rejecter.reject = reject_row, .open = open_rows, .seal = seal_rows},
                           .sieve.reject = reject_line,
                           .sink = sink,
                           .most_gaps = SIZE_MAX};
    out->messages = out->lines = out->datums = out->kept = out->changes = out->gaps = out->last_deletes =
        (buf){.mem = sink->a.mem};
    TRY(message_reader_init(sink, &text->declared, &out->reader, err));
    TRY(text_options_parse(&sink->a, options->file_options, options->num_file_options, text, err));
    if (text->format || text->delimiter || text->encoding || text->skip_lines)
        return err_set(err, PARKA_BAD_INPUT,
                       "of the file options, only date-order, decimal and column-types apply to Kafka messages");
    /* How a value is read must not depend on which others share its commit. */
    text->date_order = text->date_order ? text->date_order : TEXT_ISO_ONLY;
    text->decimal = text->decimal ? text->decimal : '.';
    text->format = TEXT_JSON;
    text->sieve = &out->sieve;
    backlog_reset(out);
    return buf_reserve(&out->kept, 1) && buf_reserve(&out->lines, 1) ? PARKA_OK : err_memory(err);
}

void backlog_reset(kafka_backlog *backlog) {
    backlog->messages.size = backlog->lines.size = backlog->datums.size = backlog->kept.size = 0;
    backlog->changes.size = backlog->gaps.size = 0;
    backlog->records = backlog->rows = backlog->num_gaps = backlog->null_bytes = 0;
    backlog->most_stored_bytes = SIZE_MAX;
}

void backlog_clear(kafka_backlog *backlog) {
    buf *buffers[] = {&backlog->messages, &backlog->lines, &backlog->datums,      &backlog->kept,
                      &backlog->changes,  &backlog->gaps,  &backlog->last_deletes};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    message_reader_clear(&backlog->reader);
}
