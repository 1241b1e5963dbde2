#include "ingest/decode/message.h"

#include "column/cast/cast.h"
#include "column/names.h"
#include "ingest/decode/avro_message.h"
#include "ingest/decode/json_message.h"

static parka_status take_format(const parka_ingest_options *options, message_format *out, parka_error *err) {
    const char *name = text_or(options->format, options->schema_registry ? "avro" : "json");
    if (!strcmp(name, "json")) *out = FORMAT_JSON;
    else if (!strcmp(name, "avro")) *out = FORMAT_AVRO;
    else if (!strcmp(name, "debezium")) *out = FORMAT_DEBEZIUM;
    else return err_set(err, PARKA_UNSUPPORTED, "Kafka messages are read as json, avro or debezium, not as '%s'", name);

    if (*out == FORMAT_AVRO && !options->schema_registry)
        return err_set(err, PARKA_BAD_INPUT,
                       "Avro messages need their registry: give --schema-registry (schema_registry)");
    if (*out == FORMAT_JSON && (options->schema_registry || options->unavailable_value))
        return err_set(err, PARKA_BAD_INPUT, "the format json has no schema registry or unavailable value");
    return PARKA_OK;
}

parka_status message_reader_init(ingest_sink *sink, const col_field *given_types, message_reader *out,
                                 parka_error *err) {
    mem_pool *mem = sink->a.mem;
    *out = (message_reader){sink, .given_types = given_types, .a.mem = mem, .decoder = connect_decoder_new(mem),
                            .declared = {.name = "", .kind = COL_STRUCT}};
    out->text = out->key_text = out->scratch = out->name = out->gaps = (buf){.mem = mem};
    out->layouts.mem = mem;
    out->key_schema.a.mem = out->row_schema.a.mem = mem;
    TRY(take_format(sink->options, &out->format, err));
    if (out->format == FORMAT_JSON) return PARKA_OK;

    out->events = event_columns_of(sink);
    TRY(unavailable_forms_of(&out->a, sink->options->unavailable_value, &out->unavailable, err));
    return sink->options->schema_registry ? registry_open(sink, &out->registry, err) : PARKA_OK;
}

void message_reader_clear(message_reader *reader) {
    buf *buffers[] = {&reader->text, &reader->key_text, &reader->scratch, &reader->name, &reader->gaps};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    VEC_CLEAR(&reader->layouts);
    connect_decoder_clear(&reader->decoder);
    registry_close(&reader->registry);
    arena_clear(&reader->key_schema.a);
    arena_clear(&reader->row_schema.a);
    arena_clear(&reader->a);
}

/* ---- Types ---- */

static bool is_among(text_list paths, const char *member) {
    for (size_t i = 0; i < paths.count; i++) {
        if (member_is_column(member, paths.at[i])) return true;
    }
    return false;
}

void message_fit_types(const message_reader *reader, connect_type *row) {
    const ingest_sink *sink = reader->sink;
    for (connect_type *member = row->children; member < row->children + row->count; member++) {
        const char *name = member->column->name;
        const col_field *columns = reader->given_types;
        size_t at = col_field_named(columns, name);
        if (at == COL_ABSENT && sink->state) {
            columns = &sink->schema.user;
            at = col_field_named(columns, name);
        }
        if (at != COL_ABSENT) connect_type_fit(member, &columns->children[at]);
        member->must_be_exact = is_among(sink->key_fields, name) || is_among(sink->ordering_fields, name);
    }
}

parka_status columns_widen(arena *a, const col_field *stored, const col_field *incoming, col_field *out,
                           parka_error *err) {
    static const col_field none = {.name = "", .kind = COL_STRUCT};
    col_field named;
    TRY(col_field_copy(a, incoming, &named, err));
    TRY(col_bind_names(a, stored, &named, err));
    return col_field_widen(a, stored ? stored : &none, &named, out, err);
}

parka_status message_declare(message_reader *reader, const col_field *row, parka_error *err) {
    arena scratch = {.mem = reader->a.mem};
    col_field grown;
    parka_status rc = columns_widen(&scratch, &reader->declared, row, &grown, err);
    if (!rc && !col_same_type(&grown, &reader->declared)) {
        col_field kept;
        rc = col_field_copy(&reader->a, &grown, &kept, err);
        if (!rc) reader->declared = kept;
    }
    arena_clear(&scratch);
    return rc == PARKA_UNSUPPORTED ? PARKA_BAD_INPUT : rc;
}

parka_status message_note_cut(message_reader *reader, parka_error *err) {
    if (!reader->decoder.has_cut) return PARKA_OK;
    reader->decoder.has_cut = false;
    return notice_add(&reader->sink->notices, err, "column '%s': digits below a microsecond were cut",
                      reader->decoder.column);
}

/* ---- Messages ---- */

void message_add_gap(message_reader *reader, gap_kind kind, const char *member) {
    buf_put_byte(&reader->gaps, (uint8_t)kind);
    buf_put(&reader->gaps, member, strlen(member) + 1);
}

parka_status message_adopt_key(message_reader *reader, span key, parka_error *err) {
    if (!sink_wants_key(reader->sink) || !key.size) return PARKA_OK;
    return message_is_avro(reader, key) ? avro_adopt_key(reader, key, err) : json_message_adopt_key(reader, key, err);
}

static parka_status read_tombstone(message_reader *reader, const message_request *request, message_facts *out,
                                   parka_error *err) {
    out->kind = MESSAGE_DELETE;
    if (!reader->sink->key_fields.count)
        return err_set(err, PARKA_BAD_INPUT, "it deletes a row, but the table has no record key");
    if (message_is_avro(reader, request->key)) return avro_read_key(reader, request, out, err);
    return json_message_read_key(reader, request, err);
}

/* Valid JSON has line ends only between its tokens, where a space does as well. */
static void join_lines(uint8_t *text, size_t size, uint8_t line_end) {
    for (uint8_t *at = text; (at = memchr(at, line_end, size - (size_t)(at - text)));) *at = ' ';
}

parka_status message_read(message_reader *reader, const message_request *request, message_facts *out,
                          parka_error *err) {
    buf *line = request->line;
    span value = request->value;
    size_t start = line->size;
    *out = (message_facts){.kind = value.at ? MESSAGE_ROW : MESSAGE_DELETE};
    reader->gaps.size = 0;

    if (value.at && !value.size) return err_set(err, PARKA_BAD_INPUT, "it is empty");
    if (message_is_avro(reader, value)) TRY(avro_read_value(reader, request, out, err));
    else if (value.at && reader->format == FORMAT_AVRO)
        return err_set(err, PARKA_BAD_INPUT,
                       "it does not start with a zero byte and a schema's id, as Avro with a registry does");
    else if (value.at) TRY(json_message_read_value(reader, request, out, err));

    bool deletes_by_key = out->kind == MESSAGE_DELETE && !out->layout && line->size == start;
    if (deletes_by_key && reader->format == FORMAT_DEBEZIUM) TRY(message_adopt_key(reader, request->key, err));
    if (deletes_by_key) TRY(read_tombstone(reader, request, out, err));
    if (line->failed || request->datum->failed || reader->gaps.failed || reader->name.failed) return err_memory(err);

    if (line->size > start) {
        join_lines(line->data + start, line->size - start, '\n');
        join_lines(line->data + start, line->size - start, '\r');
    }
    return PARKA_OK;
}
