/* Reads a batch of messages as the rows of a commit. The JSON text is surveyed and streamed through the text reader.
 * Avro is decoded a slice at a time. If the batch has both, or gaps, all rows are first assembled in memory
 * (assembly.h). If keys may lie in other partitions, the rows are read twice, and deletes are added
 * (partition_moves.h). */
#include "ingest/kafka/assembly.h"
#include "ingest/kafka/batch.h"
#include "ingest/partition_moves.h"
#include "util/budget.h"

#define SLICE_ROWS ((size_t)16384)
#define TEXT_NAME "the messages since the last commit"

/* One pass over the batch. */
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
    bool is_first_of_two; /* The rows will be read again, so bad records are left for that reading. */
    bool streams_avro;
    size_t next_message;
    assembly whole; /* If it was assembled, its rows take the place of the text. */
    size_t next_row;

    /* Of the latest array of rows. */
    vec_u32 numbers; /* For each row as it was read, its message. */
    buf roles;       /* For each of those rows, a move_role. */
    vec_u32 origins; /* For each row after partition_moves_apply, one of those rows. */
} kafka_batch_rows;

static parka_status reject_line(text_bad_records *bad_lines, const char *name, uint64_t line, span record,
                                const char *reason, parka_error *err) {
    kafka_batch *batch = (kafka_batch *)((char *)bad_lines - offsetof(kafka_batch, bad_lines));
    (void)name, (void)record;
    kafka_batch_message(batch, line - 1)->rejected = true;
    return batch->reading->is_first_of_two ? PARKA_OK : kafka_batch_reject(batch, line - 1, reason, err);
}

static parka_status reject_row(bad_record_sink *bad_records, const col_array *array, size_t row, const char *reason,
                               parka_error *err) {
    kafka_batch *batch = (kafka_batch *)bad_records;
    const kafka_batch_rows *rows = batch->reading;
    const uint32_t *origins = rows->origins.at;
    /* A delete that was added for a key's other partition fails if the row that caused it did, and is not reported
     * again. */
    if (rows->moves && batch->is_stale && row + 1 < array->length && origins[row + 1] == origins[row]) return PARKA_OK;

    size_t index = rows->numbers.at[rows->moves ? origins[row] : row];
    batch_message *entry = kafka_batch_message(batch, index);
    batch->is_stale |= (rows->moves || batch->num_gaps) && !entry->refused;
    entry->refused = true;
    return kafka_batch_reject(batch, index, reason, err);
}

/* Reads the next rows of the JSON text, and appends to `numbers` the message of each. */
static parka_status read_text(kafka_batch_rows *rows, col_array *array, vec_u32 *numbers, parka_error *err) {
    TRY(rows->text->next(rows->text, array, err));
    for (size_t row = 0; row < array->length; rows->next_message++) {
        const batch_message *entry = kafka_batch_message(rows->batch, rows->next_message);
        if (entry->layout || !batch_message_has_row(entry)) continue;
        VEC_PUSH(numbers, (uint32_t)rows->next_message);
        row++;
    }
    return VEC_STATUS(numbers, err);
}

static parka_status read_slice(kafka_batch_rows *rows, col_array *array, parka_error *err) {
    const assembly *whole = &rows->whole;
    size_t first = rows->next_row, count = MIN(whole->rows.length - first, SLICE_ROWS);
    TRY(col_init(rows->a.mem, &rows->schema, array, err));
    if (!count) return PARKA_OK;

    rows->next_row += count;
    VEC_APPEND(&rows->numbers, whole->numbers.at + first, count);
    TRY(VEC_STATUS(&rows->numbers, err));
    return col_append_range(array, &whole->rows, first, count, err);
}

/* Decodes the next slice of messages that has any good row. */
static parka_status read_avro(kafka_batch_rows *rows, col_array *array, parka_error *err) {
    assembly slice = {rows->batch, .numbers = rows->numbers};
    size_t count = kafka_batch_count(rows->batch);
    parka_status rc = col_init(rows->a.mem, &rows->schema, &slice.rows, err);
    while (!rc && !slice.rows.length && rows->next_message < count) {
        slice.first_message = (uint32_t)rows->next_message;
        rows->next_message = MIN(rows->next_message + SLICE_ROWS, count);
        slice.end_message = (uint32_t)rows->next_message;
        rc = assembly_complete(&slice, err);
    }

    rows->numbers = slice.numbers;
    *array = col_move(&slice.rows);
    return rc;
}

static parka_status read_rows(kafka_batch_rows *rows, col_array *array, parka_error *err) {
    static const uint8_t roles[] = {
        [MESSAGE_ROW] = ROLE_STAYS, [MESSAGE_MOVE] = ROLE_MOVES, [MESSAGE_DELETE] = ROLE_DELETES};
    VEC_RESET(&rows->numbers);
    VEC_RESET(&rows->origins);
    rows->roles.size = 0;
    if (rows->streams_avro) TRY(read_avro(rows, array, err));
    else if (rows->whole.rows.field) TRY(read_slice(rows, array, err));
    else TRY(read_text(rows, array, &rows->numbers, err));

    for (size_t row = 0; rows->moves && row < array->length; row++) {
        const batch_message *entry = kafka_batch_message(rows->batch, rows->numbers.at[row]);
        buf_put_byte(&rows->roles, entry->refused ? ROLE_IGNORED : roles[entry->kind]);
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
    VEC_CLEAR(&rows->whole.numbers);
    col_source_free(rows->text);
    text_reader_free(rows->reader);
    io_close(rows->input);
    VEC_CLEAR(&rows->numbers);
    buf_clear(&rows->roles);
    VEC_CLEAR(&rows->origins);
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
    return rows->whole.rows.field || rows->streams_avro ? PARKA_OK : start_text(rows, err);
}

/* The survey saw only the JSON, so what it measured does not hold for a column that Avro fills too. */
static void forget_values(col_field *field) {
    field->values = (col_values){0};
    for (size_t i = 0; i < field->num_children; i++) forget_values(&field->children[i]);
}

static void forget_avro_values(kafka_batch_rows *rows) {
    const col_field *declared = &rows->batch->reader.declared;
    for (size_t i = 0; rows->batch->datums.size && i < declared->num_children; i++) {
        size_t column =
            col_field_named(&rows->schema, text_or(declared->children[i].original_name, declared->children[i].name));
        if (column != COL_ABSENT) forget_values(&rows->schema.children[column]);
    }
}

static parka_status assemble(kafka_batch_rows *rows, parka_error *err) {
    assembly *whole = &rows->whole;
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

/* The first of the two passes that partition_moves.h describes. */
static parka_status find_locations(kafka_batch_rows *rows, parka_error *err) {
    TRY(partition_moves_new(rows->batch->sink, &rows->schema, &rows->moves, err));
    if (!rows->moves) return PARKA_OK;
    parka_status rc = start_over(rows, err);
    rows->is_first_of_two = true;
    for (bool more = true; !rc && more;) {
        col_array array = {0};
        rc = read_rows(rows, &array, err);
        more = !rc && array.length;
        if (more) rc = partition_moves_note(rows->moves, &array, rows->roles.data, err);
        col_clear(&array);
    }
    rows->is_first_of_two = false;
    return rc ? rc : partition_moves_find(rows->moves, err);
}

/* Lists the columns whose types are known: the table's, widened to hold those that the messages' schemas declared. With
 * `flags` it adds the delete flag, which also ensures that there is at least one column. */
static parka_status list_known(const kafka_batch *batch, arena *a, const col_field *table, bool flags, col_field *out,
                               parka_error *err) {
    static const col_field flag = {.name = DELETED_FLAG, .kind = COL_BOOL, .nullable = true};
    col_field told;
    TRY(columns_widen(a, table, &batch->reader.declared, &told, err));
    return columns_widen(a, &told, &(col_field){"", COL_STRUCT, .num_children = flags, .children = (col_field *)&flag},
                         out, err);
}

/* It goes by the columns that the sink saw last. */
parka_status kafka_batch_start_survey(kafka_batch *batch, parka_error *err) {
    const ingest_sink *sink = batch->sink;
    const col_field *table = sink->state && sink->schema.user.num_children ? &sink->schema.user : NULL;
    arena a = {.mem = sink->a.mem};
    col_field known;
    parka_status rc = list_known(batch, &a, table, !table, &known, err);
    if (!rc)
        rc = early_survey_start(&batch->survey, a.mem, sink->table->env.pool, &batch->text_options, &known, TEXT_NAME,
                                err);
    arena_clear(&a);
    return rc;
}

static parka_status settle_schema(kafka_batch_rows *rows, parka_error *err) {
    kafka_batch *batch = rows->batch;
    const tbl_env *env = &batch->sink->table->env;
    TRY(io_open_span(env->mem, batch->lines.size ? buf_span(&batch->lines) : span_of_text("\n"), &rows->input, err));
    batch->text_options.key_fields = batch->sink->key_fields;
    batch->text_options.partition_fields = batch->sink->partition_fields;
    batch->text_options.ordering_fields = batch->sink->ordering_fields;
    batch->text_options.notices = &batch->sink->notices;

    TRY(early_survey_finish(&batch->survey, &rows->known, rows->input->size, &rows->reader, &rows->file, err));
    if (!rows->reader) {
        TRY(text_reader_new(env->mem, env->pool, &batch->text_options, &rows->known, &rows->reader, err));
        TRY(text_survey(rows->reader, rows->input, TEXT_NAME, TEXT_JSON, budget_bytes(rows), &rows->file, err));
    }

    TRY(text_settle(rows->reader, true, &rows->schema, err));
    forget_avro_values(rows);
    return PARKA_OK;
}

static parka_status start_rows(kafka_batch_rows *rows, const col_field *table, parka_error *err) {
    kafka_batch *batch = rows->batch;
    bool needs_locations = false;
    batch->is_stale = false;
    batch->failed_message = COL_ABSENT;

    for (size_t i = 0; i < kafka_batch_count(batch); i++) {
        batch_message *entry = kafka_batch_message(batch, i);
        entry->rejected = false;
        if (entry->deferred) continue;
        needs_locations |= entry->kind == MESSAGE_MOVE || entry->kind == MESSAGE_DELETE;
        if (entry->unreadable) TRY(kafka_batch_reject(batch, i, NULL, err));
    }

    if (needs_locations) TRY(partition_moves_are_needed(batch->sink, &needs_locations, err));
    TRY(list_known(batch, &rows->a, table, needs_locations || !table || batch->datums.size, &rows->known, err));
    TRY(settle_schema(rows, err));

    rows->streams_avro = batch->datums.size && !text_has_records(rows->file) && !batch->num_gaps && !needs_locations;
    if (!rows->streams_avro && (batch->datums.size || batch->num_gaps)) TRY(assemble(rows, err));
    if (needs_locations) TRY(find_locations(rows, err));
    return start_over(rows, err);
}

static parka_status open_rows(ingest_load *load, const col_field *known, col_source **out, parka_error *err) {
    kafka_batch *batch = (kafka_batch *)load;
    mem_pool *mem = batch->lines.mem;
    kafka_batch_rows *rows;
    TRY(MEM_NEW(mem, rows, 1, err));
    *rows = (kafka_batch_rows){{.schema = &rows->schema, .next = rows_next, .free = rows_free}, batch, .a.mem = mem};
    rows->numbers.mem = rows->roles.mem = rows->origins.mem = mem;
    rows->whole = (assembly){batch, .end_message = (uint32_t)kafka_batch_count(batch), .numbers.mem = mem};
    batch->reading = rows;
    *out = &rows->source;
    return start_rows(rows, known, err);
}

static parka_status seal_rows(ingest_load *load, staged_file_id staged, bool *again, parka_error *err) {
    (void)staged, (void)err;
    *again = ((kafka_batch *)load)->is_stale;
    return PARKA_OK;
}

void kafka_batch_init_load(kafka_batch *batch) {
    batch->load = (ingest_load){.bad_records.reject = reject_row, .open = open_rows, .seal = seal_rows};
    batch->bad_lines.reject = reject_line;
}
