#include "ingest/kafka/message.h"

#include <strings.h>

#include "column/cast.h"
#include "format/text/encoding.h"
#include "format/text/local.h"
#include "format/text/names.h"
#include "ingest/kafka/members.h"
#include "util/utf8.h"

#define UNAVAILABLE "__debezium_unavailable_value"

void message_reader_init(const ingest_sink *sink, bool debezium, message_reader *out) {
    buf empty = {.mem = sink->a.mem};
    *out = (message_reader){
        sink, debezium, empty, empty, empty, .a.mem = empty.mem, .declared = {.name = "", .kind = COL_STRUCT}};
    out->key_types.a.mem = out->row_types.a.mem = empty.mem;
}

void message_reader_clear(message_reader *reader) {
    buf_clear(&reader->text);
    buf_clear(&reader->scratch);
    buf_clear(&reader->name);
    arena_clear(&reader->key_types.a);
    arena_clear(&reader->row_types.a);
    arena_clear(&reader->a);
}

/* Copies `bytes` to the end of `into`, where the scanner may read past them, and gives the one value that they are. */
static parka_status take_json(message_reader *reader, span bytes, buf *into, span *out, parka_error *err) {
    if (bytes.size >= 5 && !bytes.at[0])
        return err_set(err, PARKA_BAD_INPUT,
                       "it starts with a zero byte, as with a schema registry, and only plain JSON is read");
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

/* Gives the values of the members that have these names, and empty spans for the others. */
static parka_status pick(message_reader *reader, span object, const char *const *names, span *out, size_t count,
                         parka_error *err) {
    json_members members = members_of(object, &reader->scratch, err);
    memset(out, 0, count * sizeof *out);
    for (bool more = json_is_object_text(object); more;) {
        TRY(members_next(&members, &more));
        for (size_t i = 0; more && i < count; i++) {
            if (span_is(members.name, names[i])) out[i] = members.value;
        }
    }
    return PARKA_OK;
}

/* Takes off the wrapping of Kafka Connect's JSON converter, if it is there. */
static parka_status unwrap(message_reader *reader, span *json, connect_types *types, const char *member,
                           parka_error *err) {
    span found[2];
    TRY(pick(reader, *json, (const char *const[]){"schema", "payload"}, found, COUNT_OF(found), err));
    bool wrapped = found[1].size && (json_is_object_text(found[0]) || span_is(found[0], "null"));
    if (wrapped) *json = found[1];
    return connect_types_use(types, wrapped ? found[0] : (span){0}, member, err);
}

static const char *column_name(message_reader *reader, span name) {
    reader->name.size = 0;
    text_column_name(&reader->name, name);
    return buf_text(&reader->name);
}

/* Finds the member that becomes the column at the start of `path`. Without one, `out->value` is empty. */
static parka_status find_column(message_reader *reader, span object, const char *path, json_members *out,
                                parka_error *err) {
    size_t length = strcspn(path, ".");
    *out = members_of(object, &reader->scratch, err);
    for (bool more = json_is_object_text(object); more;) {
        TRY(members_next(out, &more));
        const char *name = more ? column_name(reader, out->name) : "";
        /* Another engine's table may have a name that we would have changed. */
        bool is_as_written = more && span_equal(out->name, (span){(const uint8_t *)path, length});
        if (is_as_written || (!strncasecmp(name, path, length) && !name[length])) return PARKA_OK;
    }
    out->value = (span){0};
    return buf_status(&reader->name, err);
}

static parka_status put_member(const connect_types *types, const json_members *member, buf *out, parka_error *err) {
    buf_put(out, member->spelt.at, member->spelt.size - member->value.size);
    return connect_types_put(types, member->name, member->value, out, err);
}

static bool shares_column(text_list paths, size_t index) {
    for (size_t i = 0; i < index; i++) {
        if (!strncmp(paths.at[i], paths.at[index], strcspn(paths.at[index], ".") + 1)) return true;
    }
    return false;
}

/* A delete has the key alone. With an ordering value it could lose, and what else it brings may be placeholders. */
static parka_status put_delete(message_reader *reader, const connect_types *types, span object, buf *out,
                               parka_error *err) {
    text_list fields = reader->sink->key_fields;
    buf_put_byte(out, '{');
    for (size_t i = 0; i < fields.count; i++) {
        json_members member;
        if (shares_column(fields, i)) continue;
        TRY(find_column(reader, object, fields.at[i], &member, err));
        if (!member.value.size)
            return err_set(err, PARKA_BAD_INPUT, "it deletes a row, but lacks the key field '%s'", fields.at[i]);
        TRY(put_member(types, &member, out, err));
        buf_put_byte(out, ',');
    }
    buf_put_text(out, "\"" DELETED_FLAG "\":true}");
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

/* A key that is no JSON object is the value of the table's one key field, with or without JSON's quotes. */
static parka_status read_tombstone(message_reader *reader, span key, buf *out, parka_error *err) {
    text_list fields = reader->sink->key_fields;
    span json = {0};
    if (!key.size) return err_set(err, PARKA_BAD_INPUT, "it is a tombstone, but has no key");
    reader->text.size = 0;
    parka_status rc = take_json(reader, key, &reader->text, &json, err);
    if (rc && rc != PARKA_BAD_INPUT) return rc;
    bool wrapped = !rc && json_is_object_text(json);
    if (wrapped) TRY(unwrap(reader, &json, &reader->key_types, NULL, err));
    if (!rc && json_is_object_text(json)) return put_delete(reader, &reader->key_types, json, out, err);
    if (fields.count > 1 || strchr(fields.at[0], '.'))
        return err_set(err, PARKA_BAD_INPUT, "it is a tombstone, and its key is not a JSON object of the key fields");
    if (rc && !is_plain_text(key))
        return err_set(err, PARKA_BAD_INPUT, "it is a tombstone, and its key is neither text nor JSON");
    buf_put_byte(out, '{');
    spell_json_string(out, span_of_text(fields.at[0]));
    buf_put_byte(out, ':');
    if (!rc && (json.at[0] == '"' || is_plain_integer(json) || wrapped)) buf_put_span(out, json);
    else spell_json_string(out, key);
    buf_put_text(out, ",\"" DELETED_FLAG "\":true}");
    return PARKA_OK;
}

static parka_status declare_columns(message_reader *reader, parka_error *err) {
    const col_field *told = &reader->row_types.fields;
    col_field *declared = &reader->declared;
    for (size_t i = 0; i < told->num_children; i++) {
        col_field field = told->children[i], *grown;
        size_t count = declared->num_children;
        field.name = column_name(reader, span_of_text(field.name));
        if (col_field_find(declared, field.name) != COL_ABSENT) continue;
        if (!(count & (count - 1))) {
            TRY(ARENA_NEW(&reader->a, grown, 2 * count + 1, err));
            declared->children = count ? memcpy(grown, declared->children, count * sizeof *grown) : grown;
        }
        TRY(col_field_for_table(&reader->a, &field, &declared->children[count], err));
        declared->num_children++;
    }
    return buf_status(&reader->name, err);
}

static parka_status put_row(message_reader *reader, span row, buf *out, parka_error *err) {
    const tbl_state *state = reader->sink->state;
    json_members members = members_of(row, &reader->scratch, err);
    if (memmem(row.at, row.size, UNAVAILABLE, strlen(UNAVAILABLE)) &&
        !(state && state->config.partial == PARTIAL_FILL_UNAVAILABLE)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "it has " UNAVAILABLE " in place of a large value that did not change; "
                       "set REPLICA IDENTITY FULL on the source's table");
    }
    if (!reader->row_types.fields.num_children) {
        buf_put_span(out, row);
        return PARKA_OK;
    }
    buf_put_byte(out, '{');
    for (bool first = true, more;; first = false) {
        TRY(members_next(&members, &more));
        if (!more) break;
        if (!first) buf_put_byte(out, ',');
        TRY(put_member(&reader->row_types, &members, out, err));
    }
    buf_put_byte(out, '}');
    return PARKA_OK;
}

static parka_status judge_update(message_reader *reader, span before, span after, message_kind *out, parka_error *err) {
    text_list fields = reader->sink->partition_fields;
    for (size_t i = 0; i < fields.count; i++) {
        json_members old, now;
        TRY(find_column(reader, before, fields.at[i], &old, err));
        TRY(find_column(reader, after, fields.at[i], &now, err));
        if (json_is_null_text(old.value) || !span_equal(old.value, now.value)) *out = MESSAGE_MOVE;
    }
    return PARKA_OK;
}

static parka_status read_envelope(message_reader *reader, span json, buf *out, message_kind *kind, bool *by_key,
                                  parka_error *err) {
    enum { OP, BEFORE, AFTER, NUM_PARTS };
    span parts[NUM_PARTS];
    TRY(pick(reader, json, (const char *const[]){"op", "before", "after"}, parts, NUM_PARTS, err));
    int op = parts[OP].size == 3 && parts[OP].at[0] == '"' ? parts[OP].at[1] : '?';
    if (op == 't') return err_set(err, PARKA_BAD_INPUT, "it truncates the source's table, which parka does not repeat");
    if (!strchr("crud", op))
        return err_set(err, PARKA_BAD_INPUT, "it is not a Debezium change event, whose op is c, r, u or d");
    if (op == 'd') {
        *kind = MESSAGE_DELETE;
        *by_key = !json_is_object_text(parts[BEFORE]);
        return *by_key ? PARKA_OK : put_delete(reader, &reader->row_types, parts[BEFORE], out, err);
    }
    if (!json_is_object_text(parts[AFTER]))
        return err_set(err, PARKA_BAD_INPUT, "the change event has no row in 'after'");
    /* A snapshot may be taken again, of rows that have moved since. */
    if (op != 'c') TRY(judge_update(reader, parts[BEFORE], parts[AFTER], kind, err));
    return put_row(reader, parts[AFTER], out, err);
}

static parka_status read_value(message_reader *reader, span value, buf *out, message_kind *kind, bool *by_key,
                               parka_error *err) {
    size_t start = out->size;
    span json;
    reader->text.size = 0;
    TRY(take_json(reader, value, reader->debezium ? &reader->text : out, &json, err));
    if (reader->debezium) {
        TRY(unwrap(reader, &json, &reader->row_types, "after", err));
        if (reader->row_types.is_fresh) TRY(declare_columns(reader, err));
    }
    if (span_is(json, "null")) {
        out->size = start;
        *by_key = true;
        return PARKA_OK;
    }
    if (!json_is_object_text(json)) return err_set(err, PARKA_BAD_INPUT, "it is JSON, but not an object");
    return reader->debezium ? read_envelope(reader, json, out, kind, by_key, err) : PARKA_OK;
}

static void join_lines(uint8_t *text, size_t size, uint8_t line_end) {
    for (uint8_t *at = text; (at = memchr(at, line_end, size - (size_t)(at - text)));) *at = ' ';
}

parka_status message_read(message_reader *reader, span key, span value, buf *out, message_kind *out_kind,
                          parka_error *err) {
    size_t start = out->size;
    bool by_key = !value.at;
    *out_kind = MESSAGE_ROW;
    if (value.at && !value.size) return err_set(err, PARKA_BAD_INPUT, "it is empty");
    if (value.at) TRY(read_value(reader, value, out, out_kind, &by_key, err));
    if (by_key) *out_kind = MESSAGE_DELETE;
    if (*out_kind == MESSAGE_DELETE && !reader->sink->key_fields.count)
        return err_set(err, PARKA_BAD_INPUT, "it deletes a row, but the table has no record key");
    if (by_key) TRY(read_tombstone(reader, key, out, err));
    TRY(buf_status(out, err));
    join_lines(out->data + start, out->size - start, '\n');
    join_lines(out->data + start, out->size - start, '\r');
    return PARKA_OK;
}
