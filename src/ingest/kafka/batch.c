#include "ingest/kafka/batch.h"

#include <xxhash.h>

#include "ingest/decode/avro_message.h"
#include "ingest/kafka/assembly.h"
#include "ingest/partition_moves.h"
#include "util/budget.h"

#define MOST_BYTES ((uint64_t)256 << 20)
#define FEW_BYTES ((size_t)2 << 20)
#define SLICE_ROWS ((size_t)16384)

enum { WAS_NULL = -1, SEE_LINE = -2 };

typedef struct kafka_batch_rows {
    col_source source;
    kafka_batch *batch;
    arena a;
    col_field known, schema;
    io_input *input;
    text_reader *reader;
    const text_file *file;
    col_source *text;
    partition_moves *moves;
    bool rehearses; /* Bad records are left for the pass that follows. */
    size_t next_message;
    assembly whole; /* Where it has rows, they take the place of the text. */
    size_t next_row;
    /* Of the latest batch: for each row of the text a uint32 message and a role, and for each row given its origin. */
    buf numbers, roles, origins;
} kafka_batch_rows;

static size_t most_bytes(const kafka_batch *batch) { return MIN(budget_kafka_messages(batch->lines.mem), MOST_BYTES); }

bool kafka_batch_is_full(const kafka_batch *batch) {
    size_t bytes = batch->messages.size + batch->lines.size + batch->datums.size + batch->kept.size +
                   batch->changes.size + batch->gaps.size + batch->null_bytes;
    return bytes >= most_bytes(batch) || batch->num_gaps >= batch->most_gaps;
}

static bool quarantines(const kafka_batch *batch) {
    return batch->sink->options->on_error == PARKA_ON_ERROR_QUARANTINE;
}

static parka_status reject(const kafka_batch *batch, bad_record bad, parka_error *err) {
    char position[384];
    (void)snprintf(position, sizeof position, "topic %s, partition %d, offset %" PRId64, batch->sink->options->topic,
                   bad.partition, bad.offset);
    bad.position = position;
    return sink_reject(batch->sink, bad, err);
}

static int32_t keep(kafka_batch *batch, span bytes) {
    buf_put_span(&batch->kept, bytes);
    return bytes.at ? (int32_t)bytes.size : WAS_NULL;
}

static uint64_t digest_of(span bytes) { return XXH3_64bits(bytes.at, bytes.size) | 1; }

/* Debezium follows each delete with a tombstone, which has no place in the order of events, and perhaps another key
 * than the table. */
static uint64_t *last_delete_in(kafka_batch *batch, int32_t partition) {
    buf *all = &batch->last_deletes;
    size_t bytes = ((size_t)MAX(partition, 0) + 1) * sizeof(uint64_t);
    if (all->size < bytes) buf_fill(all, 0, bytes - all->size);
    return all->failed ? NULL : &BUF_ITEMS(all, uint64_t)[MAX(partition, 0)];
}

static void note_gaps(kafka_batch *batch, uint32_t message) {
    const buf *names = &batch->reader.gaps;
    for (size_t at = 0, size; at < names->size; at += size, batch->num_gaps++) {
        size = strlen((const char *)names->data + at) + 1;
        buf_put_le32(&batch->gaps, message);
        buf_put(&batch->gaps, names->data + at, size);
    }
}

/* Without the database's own position, only events that Debezium has marked are taken for halves of one change. */
static void note_change(kafka_batch *batch, const kafka_event *event, const message_facts *facts, bool is_old_key) {
    bool is_split = is_old_key || facts->has_old_key, deletes = facts->op == 'd', has_gaps = batch->reader.gaps.size;
    bool may_be_half =
        (deletes || facts->op == 'c') && (event->changes_key || (facts->has_position && (deletes || has_gaps)));
    if (!is_split && !may_be_half) return;

    held_change change = {facts->change,      digest_of(event->key),
                          event->time_ms,     (uint32_t)kafka_batch_count(batch),
                          NO_MESSAGE,         deletes,
                          event->changes_key, deletes ? event->changes_key : has_gaps};
    if (is_split) change.id = XXH3_64bits_withSeed(&event->offset, sizeof event->offset, (uint64_t)event->partition);
    BUF_PUSH(&batch->changes, change);
}

static parka_status hold(kafka_batch *batch, const kafka_event *event, bool is_old_key, message_facts *facts,
                         parka_error *err) {
    held_message held = {event->offset,
                         batch->lines.size,
                         batch->kept.size,
                         event->partition,
                         WAS_NULL,
                         SEE_LINE,
                         event->digest,
                         .datum_start = (uint32_t)batch->datums.size,
                         .is_old_key = is_old_key};
    message_request request = {event->key, event->value, is_old_key, &batch->lines, &batch->datums};
    parka_error fault;
    parka_status rc = facts->kind == MESSAGE_NOTHING ? PARKA_OK : message_read(&batch->reader, &request, facts, &fault);
    if (rc) {
        batch->lines.size = held.line_start;
        batch->datums.size = held.datum_start;
        *facts = (message_facts){0};
    }
    if (rc && rc != PARKA_BAD_INPUT) return err_set(err, rc, "%s", fault.message);
    if (rc && !quarantines(batch))
        return reject(
            batch, (bad_record){.reason = fault.message, .partition = event->partition, .offset = event->offset}, err);

    held.kind = (uint8_t)facts->kind;
    held.layout = facts->layout;
    held.unreadable = rc != PARKA_OK;
    if (quarantines(batch)) {
        span line = {batch->lines.data + held.line_start, batch->lines.size - held.line_start};
        held.key_bytes = keep(batch, event->key);
        if (rc || !line.size || !span_equal(line, event->value)) held.value_bytes = keep(batch, event->value);
        if (rc) buf_put(&batch->kept, fault.message, strlen(fault.message) + 1);
    }
    if (facts->op) {
        note_gaps(batch, (uint32_t)kafka_batch_count(batch));
        note_change(batch, event, facts, is_old_key);
    }
    if (held.layout) batch->null_bytes += avro_layout_at(&batch->reader, held.layout)->null_bytes;

    buf_put_byte(&batch->lines, '\n');
    BUF_PUSH(&batch->messages, held);
    batch->records += !is_old_key;
    batch->rows += !rc && held.kind <= MESSAGE_MOVE;
    bool failed = batch->lines.failed || batch->kept.failed || batch->messages.failed || batch->gaps.failed ||
                  batch->changes.failed;
    return failed ? err_memory(err) : PARKA_OK;
}

parka_status kafka_batch_add(kafka_batch *batch, const kafka_event *event, parka_error *err) {
    /* Growing by doubling would copy the text again and again, and pages that are never touched cost nothing. */
    buf *growing = batch->datums.size ? &batch->datums : &batch->lines;
    if (growing->size > FEW_BYTES && growing->capacity < most_bytes(batch)) buf_reserve(growing, most_bytes(batch));

    message_facts facts = {0};
    if (batch->reader.format == FORMAT_JSON) return hold(batch, event, false, &facts, err);

    uint64_t *last_delete = last_delete_in(batch, event->partition);
    if (!last_delete) return err_memory(err);
    if (!event->value.at && *last_delete == digest_of(event->key)) facts.kind = MESSAGE_NOTHING;
    TRY(hold(batch, event, false, &facts, err));
    *last_delete = facts.op == 'd' ? digest_of(event->key) : 0;
    return facts.has_old_key ? hold(batch, event, true, &facts, err) : PARKA_OK;
}

static size_t line_end(const kafka_batch *batch, size_t index) {
    return (index + 1 < kafka_batch_count(batch) ? kafka_batch_message(batch, index + 1)->line_start
                                                 : batch->lines.size) -
           1;
}

void kafka_batch_defer(kafka_batch *batch, size_t index) {
    held_message *held = kafka_batch_message(batch, index);
    held->deferred = true;
    memset(batch->lines.data + held->line_start, ' ', line_end(batch, index) - held->line_start);
    batch->records -= !held->is_old_key;
    batch->rows -= !held->unreadable && held->kind <= MESSAGE_MOVE;
}

static span take_kept(const kafka_batch *batch, size_t *at, int32_t bytes) {
    if (bytes < 0) return (span){0};
    *at += (size_t)bytes;
    return (span){batch->kept.data + *at - bytes, (size_t)bytes};
}

parka_status kafka_batch_reject(kafka_batch *batch, size_t index, const char *reason, parka_error *err) {
    const held_message *held = kafka_batch_message(batch, index);
    size_t at = held->kept_start;
    bad_record bad = {.partition = held->partition, .offset = held->offset};
    bad.key = take_kept(batch, &at, held->key_bytes);
    bad.record = take_kept(batch, &at, held->value_bytes);
    if (held->value_bytes == SEE_LINE)
        bad.record = (span){batch->lines.data + held->line_start, line_end(batch, index) - held->line_start};
    bad.reason = reason ? reason : (const char *)batch->kept.data + at;
    if (!quarantines(batch)) batch->stopper = index;
    return reject(batch, bad, err);
}

static parka_status reject_line(text_bad_records *bad_lines, const char *name, uint64_t line, span record,
                                const char *reason, parka_error *err) {
    kafka_batch *batch = (kafka_batch *)((char *)bad_lines - offsetof(kafka_batch, bad_lines));
    (void)name, (void)record;
    kafka_batch_message(batch, line - 1)->rejected = true;
    return batch->reading->rehearses ? PARKA_OK : kafka_batch_reject(batch, line - 1, reason, err);
}

static parka_status reject_row(bad_record_sink *bad_records, const col_array *array, size_t row, const char *reason,
                               parka_error *err) {
    kafka_batch *batch = (kafka_batch *)bad_records;
    const kafka_batch_rows *rows = batch->reading;
    const uint32_t *origins = BUF_ITEMS(&rows->origins, uint32_t);
    /* A delete that was added for a key's other partition fails if the row that brought it there did. */
    if (rows->moves && batch->is_stale && row + 1 < array->length && origins[row + 1] == origins[row]) return PARKA_OK;
    size_t index = BUF_ITEMS(&rows->numbers, uint32_t)[rows->moves ? origins[row] : row];
    held_message *held = kafka_batch_message(batch, index);
    batch->is_stale |= (rows->moves || batch->num_gaps) && !held->refused;
    held->refused = true;
    return kafka_batch_reject(batch, index, reason, err);
}

/* Appends to `numbers` the message of each row. */
static parka_status read_text(kafka_batch_rows *rows, col_array *array, buf *numbers, parka_error *err) {
    TRY(rows->text->next(rows->text, array, err));
    for (size_t row = 0; row < array->length; rows->next_message++) {
        const held_message *held = kafka_batch_message(rows->batch, rows->next_message);
        if (held->layout || !held_has_row(held)) continue;
        buf_put_le32(numbers, (uint32_t)rows->next_message);
        row++;
    }
    return buf_status(numbers, err);
}

static parka_status read_slice(kafka_batch_rows *rows, col_array *array, parka_error *err) {
    const assembly *whole = &rows->whole;
    size_t first = rows->next_row, count = MIN(whole->rows.length - first, SLICE_ROWS);
    TRY(col_init(rows->a.mem, &rows->schema, array, err));
    if (!count) return PARKA_OK;

    rows->next_row += count;
    buf_put(&rows->numbers, BUF_ITEMS(&whole->numbers, uint32_t) + first, count * sizeof(uint32_t));
    TRY(buf_status(&rows->numbers, err));
    return col_append_range(array, &whole->rows, first, count, err);
}

static parka_status read_rows(kafka_batch_rows *rows, col_array *array, parka_error *err) {
    static const uint8_t roles[] = {
        [MESSAGE_ROW] = ROLE_STAYS, [MESSAGE_MOVE] = ROLE_MOVES, [MESSAGE_DELETE] = ROLE_DELETES};
    rows->numbers.size = rows->roles.size = rows->origins.size = 0;
    TRY(rows->whole.rows.field ? read_slice(rows, array, err) : read_text(rows, array, &rows->numbers, err));
    for (size_t row = 0; rows->moves && row < array->length; row++) {
        const held_message *held = kafka_batch_message(rows->batch, BUF_ITEMS(&rows->numbers, uint32_t)[row]);
        buf_put_byte(&rows->roles, held->refused ? ROLE_IGNORED : roles[held->kind]);
    }
    return buf_status(&rows->roles, err);
}

static parka_status rows_next(col_source *source, col_array *array, parka_error *err) {
    kafka_batch_rows *rows = (kafka_batch_rows *)source;
    TRY(read_rows(rows, array, err));
    return rows->moves ? partition_moves_apply(rows->moves, array, rows->roles.data, &rows->origins, err) : PARKA_OK;
}

static void rows_free(col_source *source) {
    kafka_batch_rows *rows = (kafka_batch_rows *)source;
    partition_moves_free(rows->moves);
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

static size_t budget_bytes(const kafka_batch_rows *rows) { return budget_kafka_messages(rows->a.mem); }

static parka_status start_text(kafka_batch_rows *rows, parka_error *err) {
    col_source_free(rows->text);
    rows->text = NULL;
    rows->next_message = 0;
    return text_source_open(rows->reader, rows->file, rows->input, &rows->schema, budget_bytes(rows), &rows->text, err);
}

static parka_status start_over(kafka_batch_rows *rows, parka_error *err) {
    rows->next_row = 0;
    return rows->whole.rows.field ? PARKA_OK : start_text(rows, err);
}

/* The survey saw only the JSON. */
static void forget_values(col_field *field) {
    field->values = (col_values){0};
    for (size_t i = 0; i < field->num_children; i++) forget_values(&field->children[i]);
}

static parka_status assemble(kafka_batch_rows *rows, parka_error *err) {
    assembly *whole = &rows->whole;
    const col_field *declared = &rows->batch->reader.declared;
    for (size_t i = 0; rows->batch->datums.size && i < declared->num_children; i++) {
        size_t column =
            col_field_named(&rows->schema, text_or(declared->children[i].original_name, declared->children[i].name));
        if (column != COL_ABSENT) forget_values(&rows->schema.children[column]);
    }

    TRY(start_text(rows, err));
    TRY(col_init(rows->a.mem, &rows->schema, &whole->rows, err));
    parka_status rc = PARKA_OK;
    for (bool more = true; !rc && more;) {
        col_array array = {0};
        rc = read_text(rows, &array, &whole->numbers, err);
        more = !rc && array.length;
        if (more) rc = col_append_range(&whole->rows, &array, 0, array.length, err);
        col_clear(&array);
    }
    return rc ? rc : assembly_complete(whole, err);
}

static parka_status find_homes(kafka_batch_rows *rows, parka_error *err) {
    TRY(partition_moves_new(rows->batch->sink, &rows->schema, &rows->moves, err));
    if (!rows->moves) return PARKA_OK;
    parka_status rc = start_over(rows, err);
    rows->rehearses = true;
    for (bool more = true; !rc && more;) {
        col_array array = {0};
        rc = read_rows(rows, &array, err);
        more = !rc && array.length;
        if (more) rc = partition_moves_note(rows->moves, &array, rows->roles.data, err);
        col_clear(&array);
    }
    rows->rehearses = false;
    return rc ? rc : partition_moves_find(rows->moves, err);
}

/* The table's columns, grown to hold those that the messages' schemas have told, and the delete flag, which also sees
 * to it that there is a column. */
static parka_status list_known(kafka_batch_rows *rows, const col_field *table, bool flags, parka_error *err) {
    static const col_field flag = {.name = DELETED_FLAG, .kind = COL_BOOL, .nullable = true};
    const col_field *declared = &rows->batch->reader.declared;
    col_field told;
    TRY(columns_widen(&rows->a, table, declared, &told, err));
    return columns_widen(&rows->a, &told,
                         &(col_field){"", COL_STRUCT, .num_children = flags, .children = (col_field *)&flag},
                         &rows->known, err);
}

static parka_status start_rows(kafka_batch_rows *rows, const col_field *table, parka_error *err) {
    kafka_batch *batch = rows->batch;
    const tbl_env *env = &batch->sink->table->env;
    bool seeks_homes = false;
    batch->is_stale = false;
    batch->stopper = COL_ABSENT;
    for (size_t i = 0; i < kafka_batch_count(batch); i++) {
        held_message *held = kafka_batch_message(batch, i);
        held->rejected = false;
        if (held->deferred) continue;
        seeks_homes |= held->kind == MESSAGE_MOVE || held->kind == MESSAGE_DELETE;
        if (held->unreadable) TRY(kafka_batch_reject(batch, i, NULL, err));
    }
    if (seeks_homes) TRY(partition_moves_are_needed(batch->sink, &seeks_homes, err));
    TRY(list_known(rows, table, seeks_homes || !table || batch->datums.size, err));
    TRY(io_open_span(env->mem, batch->lines.size ? buf_span(&batch->lines) : span_of_text("\n"), &rows->input, err));
    batch->text_options.key_fields = batch->sink->key_fields;
    batch->text_options.partition_fields = batch->sink->partition_fields;
    batch->text_options.ordering_fields = batch->sink->ordering_fields;
    batch->text_options.notices = &batch->sink->notices;
    TRY(text_reader_new(env->mem, env->pool, &batch->text_options, &rows->known, &rows->reader, err));
    TRY(text_survey(rows->reader, rows->input, "the messages since the last commit", TEXT_JSON, budget_bytes(rows),
                    &rows->file, err));
    TRY(text_settle(rows->reader, true, &rows->schema, err));
    if (batch->datums.size || batch->num_gaps) TRY(assemble(rows, err));
    if (seeks_homes) TRY(find_homes(rows, err));
    return start_over(rows, err);
}

static parka_status open_rows(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    kafka_batch *batch = (kafka_batch *)load;
    buf empty = {.mem = batch->lines.mem};
    kafka_batch_rows *rows;
    TRY(MEM_NEW(empty.mem, rows, 1, err));
    *rows =
        (kafka_batch_rows){{.schema = &rows->schema, .next = rows_next, .free = rows_free}, batch, .a.mem = empty.mem};
    rows->numbers = rows->roles = rows->origins = empty;
    rows->whole = (assembly){batch, .numbers = empty};
    batch->reading = rows;
    *out = &rows->source;
    return start_rows(rows, known, err);
}

static parka_status seal_rows(ingest_load *load, staged_file_id staged, bool *again, parka_error *err) {
    (void)staged, (void)err;
    *again = ((kafka_batch *)load)->is_stale;
    return PARKA_OK;
}

parka_status kafka_batch_init(ingest_sink *sink, kafka_batch *out, parka_error *err) {
    const parka_ingest_options *options = sink->options;
    text_options *text = &out->text_options;
    *out = (kafka_batch){.load = {.bad_records.reject = reject_row, .open = open_rows, .seal = seal_rows},
                         .bad_lines.reject = reject_line,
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
    text->bad_lines = &out->bad_lines;
    kafka_batch_reset(out);
    return buf_reserve(&out->kept, 1) && buf_reserve(&out->lines, 1) ? PARKA_OK : err_memory(err);
}

void kafka_batch_reset(kafka_batch *batch) {
    batch->messages.size = batch->lines.size = batch->datums.size = batch->kept.size = 0;
    batch->changes.size = batch->gaps.size = 0;
    batch->records = batch->rows = batch->num_gaps = batch->null_bytes = 0;
    batch->most_stored_bytes = SIZE_MAX;
}

void kafka_batch_clear(kafka_batch *batch) {
    buf *buffers[] = {&batch->messages, &batch->lines, &batch->datums,      &batch->kept,
                      &batch->changes,  &batch->gaps,  &batch->last_deletes};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    message_reader_clear(&batch->reader);
}
