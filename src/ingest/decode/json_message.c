#include "ingest/decode/json_message.h"

#include <xxhash.h>

#include "column/names.h"
#include "format/text/encoding.h"
#include "format/text/types/local.h"
#include "ingest/decode/avro_message.h"
#include "ingest/decode/json_members.h"
#include "util/encoding/utf8.h"

/* ---- Schemas ---- */

static parka_status declare_event_columns(message_reader *reader, parka_error *err) {
    col_field columns[NUM_EVENT_COLUMNS];
    for (size_t i = 0; i < reader->events.count; i++)
        columns[i] = (col_field){reader->events.at[i]->name, reader->events.at[i]->kind, .nullable = true};
    return message_declare(
        reader, &(col_field){"", COL_STRUCT, .num_children = reader->events.count, .children = columns}, err);
}

/* Makes `text` the current schema. This costs one comparison while the schema stays the same. An empty schema has no
 * types. */
static parka_status use_schema(message_reader *reader, json_schema *schema, span text, const char *member,
                               parka_error *err) {
    if (schema->type.column && span_equal(text, schema->text)) return PARKA_OK;
    connect_type type;
    arena_clear(&schema->a);
    *schema = (json_schema){.a = schema->a};
    TRY(connect_type_of_json(&schema->a, text, member, &type, err));
    message_fit_types(reader, &type);

    const char *copy = arena_strndup(&schema->a, text.size ? (const char *)text.at : "", text.size);
    if (!copy) return err_memory(err);
    schema->text = (span){(const uint8_t *)copy, text.size};
    schema->type = type;
    return PARKA_OK;
}

/* ---- Rows and keys ---- */

/* Copies `bytes` to the end of `into`, where the scanner may read past them, and gives the one value that they are. */
static parka_status take_json(message_reader *reader, span bytes, buf *into, span *out, parka_error *err) {
    if (avro_is_framed(bytes))
        return err_set(err, PARKA_BAD_INPUT,
                       "it starts with a zero byte, as with a schema registry; for Avro, give --schema-registry "
                       "(schema_registry)");
    if (utf8_valid_bytes(bytes) != bytes.size) return err_set(err, PARKA_BAD_INPUT, "it is not UTF-8");
    local_take(&bytes, TEXT_BOM);

    uint8_t *copy = buf_extend(into, bytes.size);
    if (!copy) return err_memory(err);
    memcpy(copy, bytes.at, bytes.size);

    json_cursor c = {copy, copy + bytes.size, true, &reader->scratch, err};
    json_peek(&c);
    out->at = c.at;
    TRY(json_skip_value(&c, 0));
    out->size = (size_t)(c.at - out->at);
    return json_peek(&c) == JSON_END ? PARKA_OK : json_expected(&c, "the end");
}

/* Takes off the wrapping of Kafka Connect's JSON converter, if it is there. */
static parka_status unwrap(message_reader *reader, span *json, json_schema *schema, const char *member,
                           parka_error *err) {
    span found[2];
    TRY(json_members_pick(*json, &reader->scratch, (const char *const[]){"schema", "payload"}, found, COUNT_OF(found),
                          err));
    bool wrapped = found[1].size && (json_is_object_text(found[0]) || span_is(found[0], "null"));
    if (wrapped) *json = found[1];
    return use_schema(reader, schema, wrapped ? found[0] : (span){0}, member, err);
}

static bool take_prefix(span *text, span prefix) {
    span front;
    return cur_take(text, prefix.size, &front) && span_equal(front, prefix);
}

/* Gives the value without its schema. The schema is most of a message, so it is compared with the last one, and scanned
 * only if it differs. */
static parka_status take_payload(message_reader *reader, span value, span *out, parka_error *err) {
    json_schema *schema = &reader->row_schema;
    span rest = value;
    bool repeats_schema = schema->text.size && take_prefix(&rest, span_of_text("{\"schema\":")) &&
                          take_prefix(&rest, schema->text) && take_prefix(&rest, span_of_text(",\"payload\":")) &&
                          rest.size && rest.at[rest.size - 1] == '}';
    reader->text.size = 0;
    if (repeats_schema) {
        parka_status rc = take_json(reader, (span){rest.at, rest.size - 1}, &reader->text, out, err);
        if (rc != PARKA_BAD_INPUT) return rc;
    }

    TRY(take_json(reader, value, &reader->text, out, err));
    return unwrap(reader, out, schema, "after", err);
}

static const char *name_text(message_reader *reader, span name) {
    reader->name.size = 0;
    buf_put_span(&reader->name, name);
    return buf_text(&reader->name);
}

/* Finds the member that becomes the column at the start of `path`. Without one, `out->value` is empty. */
static parka_status find_column(message_reader *reader, span object, const char *path, json_members *out,
                                parka_error *err) {
    /* Look for the exact name first, and only then for a name that becomes it when it is made a valid column name. */
    for (int mends = 0; mends < 2; mends++) {
        *out = json_members_of(object, &reader->scratch, err);
        for (bool more = json_is_object_text(object); more;) {
            TRY(json_members_next(out, &more));
            if (more && (mends ? member_is_column(name_text(reader, out->name), path) : span_is(out->name, path)))
                return PARKA_OK;
        }
    }
    out->value = (span){0};
    return buf_status(&reader->name, err);
}

/* Copies a member, with its value decoded. `position` is its position in its object. */
static parka_status put_member(message_reader *reader, const connect_type *row, const json_members *member,
                               size_t position, buf *out, parka_error *err) {
    const connect_type *type = connect_member(row, member->name, position);
    buf_put(out, member->formatted.at, member->formatted.size - member->value.size);
    if (type) reader->decoder.column = type->column->name;
    TRY(connect_put_json(&reader->decoder, type, member->value, out, err));
    return message_note_cut(reader, err);
}

/* Whether an earlier path starts in the same top-level column as the path at `index`. */
static bool shares_column(text_list paths, size_t index) {
    for (size_t i = 0; i < index; i++) {
        if (!strncmp(paths.at[i], paths.at[index], strcspn(paths.at[index], ".") + 1)) return true;
    }
    return false;
}

/* Writes a delete, which has only the key fields. With an ordering value it could lose against the stored row, and the
 * other members may be placeholders. Leaves the object open. */
static parka_status put_delete(message_reader *reader, const connect_type *type, span object, buf *out,
                               parka_error *err) {
    text_list fields = reader->sink->key_fields;
    buf_put_byte(out, '{');
    for (size_t i = 0; i < fields.count; i++) {
        json_members member;
        if (shares_column(fields, i)) continue;
        TRY(find_column(reader, object, fields.at[i], &member, err));
        if (!member.value.size)
            return err_set(err, PARKA_BAD_INPUT, "it deletes a row, but lacks the key field '%s'", fields.at[i]);
        TRY(put_member(reader, type, &member, i, out, err));
        buf_put_byte(out, ',');
    }
    buf_put_text(out, "\"" DELETED_FLAG "\":true");
    return PARKA_OK;
}

static bool is_plain_text(span text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.at[i] < ' ') return false;
    }
    return utf8_valid_bytes(text) == text.size;
}

static bool is_plain_integer(span text) {
    parse_take_byte(&text, '-');
    size_t digits = 0;
    while (digits < text.size && (uint8_t)(text.at[digits] - '0') < 10) digits++;
    return digits && digits == text.size && (digits == 1 || text.at[0] != '0');
}

/* Gives the message's key as JSON, or an empty span if it is not JSON. */
static parka_status take_key(message_reader *reader, span key, span *out, bool *out_wrapped, parka_error *err) {
    reader->key_text.size = 0;
    parka_status rc = take_json(reader, key, &reader->key_text, out, err);
    if (rc) *out = (span){0};
    *out_wrapped = json_is_object_text(*out);
    if (*out_wrapped) return unwrap(reader, out, &reader->key_schema, NULL, err);
    return rc == PARKA_BAD_INPUT ? PARKA_OK : rc;
}

/* A key that is no JSON object is the value of the table's one key field, with or without JSON's quotes. Leaves the
 * object open. */
static parka_status put_key_delete(message_reader *reader, span key, buf *out, parka_error *err) {
    text_list fields = reader->sink->key_fields;
    span json;
    bool wrapped;
    if (!key.size) return err_set(err, PARKA_BAD_INPUT, "it is a tombstone, but has no key");

    TRY(take_key(reader, key, &json, &wrapped, err));
    if (json_is_object_text(json)) return put_delete(reader, &reader->key_schema.type, json, out, err);
    if (fields.count > 1 || strchr(fields.at[0], '.'))
        return err_set(err, PARKA_BAD_INPUT, "it is a tombstone, and its key is not a JSON object of the key fields");
    if (!json.size && !is_plain_text(key))
        return err_set(err, PARKA_BAD_INPUT, "it is a tombstone, and its key is neither text nor JSON");

    buf_put_byte(out, '{');
    format_json_string(out, span_of_text(fields.at[0]));
    buf_put_byte(out, ':');
    if (json.size && (json.at[0] == '"' || is_plain_integer(json) || wrapped)) buf_put_span(out, json);
    else format_json_string(out, key);
    buf_put_text(out, ",\"" DELETED_FLAG "\":true");
    return PARKA_OK;
}

parka_status json_message_read_key(message_reader *reader, const message_request *request, parka_error *err) {
    TRY(put_key_delete(reader, request->key, request->line, err));
    buf_put_byte(request->line, '}');
    return PARKA_OK;
}

parka_status json_message_adopt_key(message_reader *reader, span key, parka_error *err) {
    span json;
    bool wrapped;
    TRY(take_key(reader, key, &json, &wrapped, err));

    json_members members = json_members_of(json, &reader->scratch, err);
    reader->name.size = 0;
    for (bool more = json_is_object_text(json); more;) {
        TRY(json_members_next(&members, &more));
        if (!more) break;
        buf_put_span(&reader->name, members.name);
        buf_put_byte(&reader->name, 0);
    }
    TRY(buf_status(&reader->name, err));
    return envelope_adopt_key(reader->sink, buf_span(&reader->name), err);
}

/* ---- Debezium's envelopes ---- */

enum { OP, BEFORE, AFTER, SOURCE, NUM_PARTS };

static span unquoted(span value) {
    return value.size >= 2 && value.at[0] == '"' ? (span){value.at + 1, value.size - 2} : (span){0};
}

static bool is_array_without_placeholder(message_reader *reader, span member, size_t position) {
    const connect_type *type = connect_member(&reader->row_schema.type, member, position);
    if (type) return type->column->kind == COL_LIST && type->children->has_no_placeholder;

    const col_field *table = &reader->sink->schema.user;
    size_t column = reader->sink->state ? col_field_named(table, name_text(reader, member)) : COL_ABSENT;
    return column != COL_ABSENT && table->children[column].kind == COL_LIST &&
           connect_has_no_placeholder(table->children[column].children);
}

/* Notes a null that may stand for an unchanged array. If `before` has the array, Debezium would have copied an
 * unchanged one from there, so the null is real. */
static parka_status note_null(message_reader *reader, span before, span member, size_t position, char op,
                              parka_error *err) {
    if (!is_array_without_placeholder(reader, member, position)) return PARKA_OK;

    const char *name = name_text(reader, member);
    span old = {0};
    if (json_is_object_text(before)) TRY(json_members_pick(before, &reader->decoder.scratch, &name, &old, 1, err));
    if (json_is_null_text(old)) message_add_gap(reader, gap_of_null(op), name);
    return PARKA_OK;
}

/* Writes the row in `after`, with a null for each placeholder. A snapshot reads every value itself, so what looks like
 * a placeholder there is the user's own text. Leaves the object open. */
static parka_status put_row(message_reader *reader, const span *parts, char op, buf *out, parka_error *err) {
    json_members members = json_members_of(parts[AFTER], &reader->scratch, err);
    bool may_have_gaps = op != 'r';
    buf_put_byte(out, '{');
    for (size_t position = 0;; position++) {
        bool more, is_gap = false;
        TRY(json_members_next(&members, &more));
        if (!more) return PARKA_OK;

        if (may_have_gaps)
            TRY(unavailable_in_json(&reader->unavailable, members.value, &reader->decoder.scratch, &is_gap, err));
        if (may_have_gaps && json_is_null_text(members.value))
            TRY(note_null(reader, parts[BEFORE], members.name, position, op, err));
        if (position) buf_put_byte(out, ',');
        if (!is_gap) {
            TRY(put_member(reader, &reader->row_schema.type, &members, position, out, err));
            continue;
        }
        message_add_gap(reader, GAP_PLACEHOLDER, name_text(reader, members.name));
        buf_put(out, members.formatted.at, members.formatted.size - members.value.size);
        buf_put_text(out, "null");
    }
}

static parka_status put_event_value(message_reader *reader, const event_column *column, span envelope, span source,
                                    buf *out, parka_error *err) {
    span found[2];
    int64_t position;
    if (column->from != FROM_FILE_AND_POSITION) {
        TRY(json_members_pick(column->from == FROM_SOURCE ? source : envelope, &reader->scratch, &column->member, found,
                              1, err));
        buf_put_span(out, found[0].size ? found[0] : span_of_text("null"));
        return PARKA_OK;
    }

    TRY(json_members_pick(source, &reader->scratch, (const char *const[]){"file", "pos"}, found, COUNT_OF(found), err));
    if (unquoted(found[0]).size && parse_short_integer(found[1], &position)) {
        buf_put_byte(out, '"');
        event_put_sequence(unquoted(found[0]), position, out);
        buf_put_byte(out, '"');
    } else {
        buf_put_text(out, "null");
    }
    return PARKA_OK;
}

static parka_status put_event_columns(message_reader *reader, span envelope, span source, buf *out, parka_error *err) {
    for (size_t i = 0; i < reader->events.count && !out->failed; i++) {
        buf_printf(out, "%s\"%s\":", out->data[out->size - 1] == '{' ? "" : ",", reader->events.at[i]->name);
        TRY(put_event_value(reader, reader->events.at[i], envelope, source, out, err));
    }
    return PARKA_OK;
}

/* Compares some fields of an update's two images. `out_known` is false if `before` lacks one of them. */
static parka_status compare_images(message_reader *reader, const span *parts, text_list fields, bool *out_known,
                                   bool *out_differ, parka_error *err) {
    *out_known = true;
    *out_differ = false;
    for (size_t i = 0; *out_known && i < fields.count; i++) {
        json_members old, now;
        TRY(find_column(reader, parts[BEFORE], fields.at[i], &old, err));
        *out_known = !json_is_null_text(old.value);
        if (!*out_known) break;
        TRY(find_column(reader, parts[AFTER], fields.at[i], &now, err));
        *out_differ |= !span_equal(old.value, now.value);
    }
    return PARKA_OK;
}

static parka_status classify_update(message_reader *reader, const span *parts, message_facts *out, parka_error *err) {
    bool known, differ;
    TRY(compare_images(reader, parts, reader->sink->partition_fields, &known, &differ, err));
    if (!known || differ) out->kind = MESSAGE_MOVE;
    TRY(compare_images(reader, parts, reader->sink->key_fields, &known, &differ, err));
    out->has_old_key = known && differ;
    return PARKA_OK;
}

static parka_status note_change(message_reader *reader, span source, message_facts *out, parka_error *err) {
    span lsn;
    TRY(json_members_pick(source, &reader->scratch, (const char *const[]){"lsn"}, &lsn, 1, err));
    out->has_position = !json_is_null_text(lsn);
    span identifying = out->has_position ? lsn : source;
    out->change = XXH3_64bits(identifying.at, identifying.size);
    return PARKA_OK;
}

static parka_status read_envelope(message_reader *reader, const message_request *request, span json, message_facts *out,
                                  parka_error *err) {
    buf *line = request->line;
    span parts[NUM_PARTS];
    TRY(json_members_pick(json, &reader->scratch, (const char *const[]){"op", "before", "after", "source"}, parts,
                          NUM_PARTS, err));
    if (parts[OP].size) TRY(message_adopt_key(reader, request->key, err));
    TRY(envelope_take_op(reader->sink, unquoted(parts[OP]), &out->op, err));
    if (request->wants_old_key) out->op = 'd';

    if (out->op == 'd') {
        out->kind = MESSAGE_DELETE;
        TRY(note_change(reader, parts[SOURCE], out, err));
        if (json_is_object_text(parts[BEFORE]))
            TRY(put_delete(reader, &reader->row_schema.type, parts[BEFORE], line, err));
        else if (message_is_avro(reader, request->key)) return avro_read_key(reader, request, out, err);
        else TRY(put_key_delete(reader, request->key, line, err));
    } else {
        if (!json_is_object_text(parts[AFTER]))
            return err_set(err, PARKA_BAD_INPUT, "the change event has no row in 'after'");
        /* A snapshot may be taken again, of rows that have moved since. */
        if (out->op != 'c') TRY(classify_update(reader, parts, out, err));
        else TRY(note_change(reader, parts[SOURCE], out, err));
        TRY(put_row(reader, parts, out->op, line, err));
    }

    if (out->op != 'd' || reader->events.order_deletes) TRY(put_event_columns(reader, json, parts[SOURCE], line, err));
    buf_put_byte(line, '}');

    /* The schema's columns are declared only now, since a bad message must not add a column. */
    if (reader->row_schema.is_declared) return PARKA_OK;
    TRY(message_declare(reader, reader->row_schema.type.column, err));
    reader->row_schema.is_declared = true;
    return declare_event_columns(reader, err);
}

parka_status json_message_read_value(message_reader *reader, const message_request *request, message_facts *out,
                                     parka_error *err) {
    size_t start = request->line->size;
    span json;
    if (reader->format == FORMAT_DEBEZIUM) TRY(take_payload(reader, request->value, &json, err));
    else TRY(take_json(reader, request->value, request->line, &json, err));

    if (json_is_object_text(json))
        return reader->format == FORMAT_DEBEZIUM ? read_envelope(reader, request, json, out, err) : PARKA_OK;
    if (!span_is(json, "null")) return err_set(err, PARKA_BAD_INPUT, "it is JSON, but not an object");
    request->line->size = start;
    out->kind = MESSAGE_DELETE;
    return PARKA_OK;
}
