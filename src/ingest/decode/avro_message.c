#include "ingest/decode/avro_message.h"

#include <xxhash.h>

#include "column/cast/cast.h"
#include "column/names.h"
#include "column/text/format.h"
#include "format/avro/rows.h"

/* ---- Layouts ---- */

static const avro_schema null_type = {AVRO_NULL, .column = {.kind = COL_NULL}},
                         int_type = {AVRO_INT, .column = {.kind = COL_INT32}},
                         long_type = {AVRO_LONG, .column = {.kind = COL_INT64}},
                         string_type = {AVRO_STRING, .column = {.kind = COL_STRING}};

static parka_status add_event_members(message_reader *reader, avro_schema *record, parka_error *err) {
    for (size_t i = 0; i < reader->events.count; i++) {
        const event_column *column = reader->events.at[i];
        avro_schema *optional;
        TRY(ARENA_NEW(&reader->a, optional, 1, err));
        *optional = (avro_schema){AVRO_UNION, .count = 2};
        TRY(ARENA_NEW(&reader->a, optional->members, 2, err));
        optional->members[0].type = &null_type;
        optional->members[1].type = column->kind == COL_STRING  ? &string_type
                                    : column->kind == COL_INT32 ? &int_type
                                                                : &long_type;
        record->members[record->count++] = (avro_member){optional, .name = column->name};
    }
    return PARKA_OK;
}

static bool has_event_columns(const message_reader *reader, layout_use use) {
    return use == LAYOUT_EVENT || (use == LAYOUT_DELETE_EVENT && reader->events.order_deletes);
}

static bool deletes(const avro_layout *layout) {
    return layout->use == LAYOUT_DELETE_EVENT || layout->use == LAYOUT_KEY;
}

/* The record's member that becomes the column at the start of `path`, or COL_ABSENT. */
static size_t find_column(const avro_schema *record, const char *path) {
    size_t found = COL_ABSENT;
    for (size_t i = 0; i < record->count; i++) {
        if (!strcmp(record->members[i].name, path)) return i;
        if (found == COL_ABSENT && member_is_column(record->members[i].name, path)) found = i;
    }
    return found;
}

static parka_status make_record(message_reader *reader, avro_layout *layout, parka_error *err) {
    const avro_schema *given = layout->given;
    text_list key = reader->sink->key_fields;
    avro_schema *record = &layout->record;
    *record = (avro_schema){AVRO_RECORD, .column = {.kind = COL_STRUCT}, .leaves = given->leaves};
    TRY(ARENA_NEW(&reader->a, record->members, given->count + NUM_EVENT_COLUMNS + 1, err));

    if (given->type == AVRO_RECORD) {
        for (; record->count < given->count; record->count++)
            record->members[record->count] = given->members[record->count];
    } else if (layout->use != LAYOUT_KEY) {
        return err_set(err, PARKA_BAD_INPUT, "it is an Avro %s, not a record", avro_type_name(given->type));
    } else if (key.count > 1 || strchr(key.at[0], '.')) {
        return err_set(err, PARKA_BAD_INPUT, "it is a tombstone, and its key is not a record of the key fields");
    } else {
        record->members[record->count++] = (avro_member){given, .name = arena_strdup(&reader->a, key.at[0])};
        if (!record->members->name) return err_memory(err);
    }
    return has_event_columns(reader, layout->use) ? add_event_members(reader, record, err) : PARKA_OK;
}

/* Chooses the members that become columns. A delete uses only the key fields and the event columns. */
static parka_status choose_members(message_reader *reader, const avro_layout *layout, avro_schema *out,
                                   parka_error *err) {
    const avro_schema *record = &layout->record;
    text_list key = reader->sink->key_fields;
    size_t first_event = record->count - (has_event_columns(reader, layout->use) ? reader->events.count : 0);
    bool *is_key;
    TRY(ARENA_NEW(&reader->a, is_key, record->count + 1, err));
    for (size_t i = 0; deletes(layout) && i < key.count; i++) {
        size_t member = find_column(record, key.at[i]);
        if (member == COL_ABSENT)
            return err_set(err, PARKA_BAD_INPUT, "it deletes a row, but lacks the key field '%s'", key.at[i]);
        is_key[member] = true;
    }

    *out = *record;
    out->count = 0;
    TRY(ARENA_NEW(&reader->a, out->members, record->count + 1, err));
    for (size_t i = 0; i < record->count; i++) {
        bool is_used = !deletes(layout) || is_key[i] || i >= first_event;
        if (is_used && avro_unwrap(record->members[i].type).value->type != AVRO_NULL)
            out->members[out->count++] = record->members[i];
    }
    return out->count ? PARKA_OK : err_set(err, PARKA_BAD_INPUT, "its record has no fields that can hold a value");
}

static size_t null_bytes_of(const col_field *field) {
    size_t bytes = 1 + MAX(col_value_width(field), sizeof(int32_t));
    for (size_t i = 0; i < field->num_children; i++) bytes += null_bytes_of(&field->children[i]);
    return bytes;
}

static parka_status make_layout(message_reader *reader, avro_layout *layout, parka_error *err) {
    avro_schema used;
    TRY(make_record(reader, layout, err));
    TRY(choose_members(reader, layout, &used, err));
    TRY(avro_schema_to_field(&reader->a, &used, &layout->decoded, err));
    TRY(connect_type_of_avro(&reader->a, &layout->decoded, &layout->type, err));
    message_fit_types(reader, &layout->type);
    layout->null_bytes = null_bytes_of(&layout->decoded);
    return message_declare(reader, layout->type.column, err);
}

/* Finds or makes the layout. One that cannot be made is remembered too, or each of its messages would take more
 * memory. */
static parka_status find_layout(message_reader *reader, const avro_schema *given, layout_use use, uint32_t *out,
                                parka_error *err) {
    uint32_t number = (uint32_t)reader->layouts.count;
    while (number && (avro_layout_at(reader, number)->given != given || avro_layout_at(reader, number)->use != use))
        number--;

    if (!number) {
        avro_layout *layout;
        parka_error fault;
        TRY(ARENA_NEW(&reader->a, layout, 1, err));
        *layout = (avro_layout){given, .use = use};
        parka_status rc = make_layout(reader, layout, &fault);
        if (rc == PARKA_NO_MEMORY || (rc && !(layout->fault = arena_strdup(&reader->a, fault.message))))
            return err_memory(err);
        VEC_PUSH(&reader->layouts, layout);
        TRY(VEC_STATUS(&reader->layouts, err));
        number = (uint32_t)reader->layouts.count;
    }

    const char *fault = avro_layout_at(reader, number)->fault;
    *out = number;
    return fault ? err_set(err, PARKA_BAD_INPUT, "%s", fault) : PARKA_OK;
}

/* ---- On arrival ---- */

static parka_status damaged(parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "it does not match its Avro schema");
}

/* Gives the message's datum and its type. A topic with several kinds of record has a union of them, which this
 * unwraps. */
static parka_status take_frame(message_reader *reader, span message, const avro_schema **out_type, span *out_datum,
                               parka_error *err) {
    uint32_t id = 0;
    size_t branch;
    *out_datum = (span){message.at + 1, message.size - 1};
    cur_be32(out_datum, &id);
    TRY(registry_find(&reader->registry, id, out_type, err));
    if ((*out_type)->type != AVRO_UNION) return PARKA_OK;

    if (!avro_take_index(out_datum, (*out_type)->count, &branch)) return damaged(err);
    *out_type = (*out_type)->members[branch].type;
    return PARKA_OK;
}

static void put_datum(span datum, buf *out) {
    buf_put_be32(out, (uint32_t)datum.size);
    buf_put_span(out, datum);
}

parka_status avro_read_key(message_reader *reader, const message_request *request, message_facts *out,
                           parka_error *err) {
    const avro_schema *type;
    span datum;
    TRY(take_frame(reader, request->key, &type, &datum, err));
    TRY(find_layout(reader, type, LAYOUT_KEY, &out->layout, err));
    put_datum(datum, request->datum);
    return PARKA_OK;
}

parka_status avro_adopt_key(message_reader *reader, span key, parka_error *err) {
    const avro_schema *type;
    span datum;
    TRY(take_frame(reader, key, &type, &datum, err));

    reader->name.size = 0;
    for (size_t i = 0; type->type == AVRO_RECORD && i < type->count; i++)
        buf_put(&reader->name, type->members[i].name, strlen(type->members[i].name) + 1);
    TRY(buf_status(&reader->name, err));
    return envelope_adopt_key(reader->sink, buf_span(&reader->name), err);
}

static bool is_of_type(const avro_value *value, avro_type type) { return value->type && value->type->type == type; }
static bool is_integer(const avro_value *value) { return is_of_type(value, AVRO_LONG) || is_of_type(value, AVRO_INT); }

static size_t find_member(const avro_schema *record, const char *name) {
    for (size_t i = 0; i < record->count; i++) {
        if (!strcmp(record->members[i].name, name)) return i;
    }
    return COL_ABSENT;
}

/* The record must have been read once already, so that it is known to be sound. A member that is not there is null. */
static avro_value member_at(const avro_value *record, size_t position) {
    avro_value value = {0};
    span in = record->bytes;
    for (size_t i = 0; position != COL_ABSENT && i <= position; i++)
        avro_take_value(record->type->members[i].type, &in, 0, &value);
    return value;
}

static avro_value member_named(const avro_value *record, const char *name) {
    return member_at(record, is_of_type(record, AVRO_RECORD) ? find_member(record->type, name) : COL_ABSENT);
}

typedef struct {
    avro_value whole, op, before, after, source;
} envelope;

static parka_status take_envelope(const avro_schema *type, span datum, envelope *out, parka_error *err) {
    *out = (envelope){.whole = {type, .bytes = datum}};
    for (size_t i = 0; type->type == AVRO_RECORD && i < type->count; i++) {
        const char *name = type->members[i].name;
        avro_value value;
        if (!avro_take_value(type->members[i].type, &datum, 0, &value)) return damaged(err);
        if (!strcmp(name, "op")) out->op = value;
        else if (!strcmp(name, "before")) out->before = value;
        else if (!strcmp(name, "after")) out->after = value;
        else if (!strcmp(name, "source")) out->source = value;
    }
    return type->type == AVRO_RECORD && datum.size ? damaged(err) : PARKA_OK;
}

/* Appends one event column's value, as an Avro union of null and its type. */
static void put_event_value(message_reader *reader, const event_column *column, const envelope *event, buf *out) {
    avro_value value = {0};
    if (column->from == FROM_FILE_AND_POSITION) {
        avro_value file = member_named(&event->source, "file"), position = member_named(&event->source, "pos");
        reader->name.size = 0;
        if (is_of_type(&file, AVRO_STRING) && is_integer(&position)) {
            event_put_sequence(file.bytes, position.integer, &reader->name);
            value = (avro_value){&string_type, .bytes = buf_span(&reader->name)};
        }
    } else {
        value = member_named(column->from == FROM_SOURCE ? &event->source : &event->whole, column->member);
    }

    bool is_text = column->kind == COL_STRING,
         is_there = is_text ? is_of_type(&value, AVRO_STRING) : is_integer(&value);
    buf_put_zigzag(out, is_there);
    if (is_there && is_text) avro_put_bytes(out, value.bytes);
    else if (is_there) buf_put_zigzag(out, value.integer);
}

static parka_status put_image(message_reader *reader, const envelope *event, const avro_value *image, layout_use use,
                              buf *out, uint32_t *out_layout, parka_error *err) {
    size_t start = out->size;
    TRY(find_layout(reader, image->type, use, out_layout, err));
    put_datum(image->bytes, out);
    for (size_t i = 0; has_event_columns(reader, use) && i < reader->events.count; i++)
        put_event_value(reader, reader->events.at[i], event, out);
    TRY(buf_status(out, err));

    /* The event columns have made the datum longer than put_datum said. */
    uint32_t size = __builtin_bswap32((uint32_t)(out->size - start - sizeof size));
    memcpy(out->data + start, &size, sizeof size);
    return PARKA_OK;
}

/* Whether a null in this member may stand for an unchanged array (see gap_kind). */
static bool may_hide_array(const avro_layout *layout, const envelope *event, const char *member) {
    size_t column = col_field_find(&layout->decoded, member);
    const connect_type *type = column == COL_ABSENT ? NULL : &layout->type.children[column];
    if (!type || type->column->kind != COL_LIST || !type->children->has_no_placeholder) return false;

    avro_value old = member_named(&event->before, member);
    return !is_of_type(&old, AVRO_ARRAY);
}

static void list_gaps(message_reader *reader, const envelope *event, const message_facts *facts) {
    const avro_schema *row = event->after.type;
    span in = event->after.bytes;
    for (const avro_member *member = row->members; member < row->members + row->count; member++) {
        avro_value value;
        if (!avro_take_value(member->type, &in, 0, &value)) return;

        bool is_null = !value.type || value.type->type == AVRO_NULL;
        if (unavailable_in_avro(&reader->unavailable, &value)) message_add_gap(reader, GAP_PLACEHOLDER, member->name);
        else if (is_null && may_hide_array(avro_layout_at(reader, facts->layout), event, member->name))
            message_add_gap(reader, gap_of_null(facts->op), member->name);
    }
}

/* Compares the fields of an update's two images. Gives false if the old one does not have them all. */
static bool compare_images(const envelope *event, text_list fields, bool *out_differ) {
    *out_differ = false;
    for (size_t i = 0; i < fields.count; i++) {
        if (!is_of_type(&event->before, AVRO_RECORD)) return false;
        avro_value old = member_at(&event->before, find_column(event->before.type, fields.at[i]));
        avro_value now = member_at(&event->after, find_column(event->after.type, fields.at[i]));
        if (!old.type) return false;
        *out_differ |=
            !now.type || old.integer != now.integer || ORDER(old.real, now.real) || !span_equal(old.bytes, now.bytes);
    }
    return true;
}

static void note_change(const envelope *event, message_facts *out) {
    avro_value lsn = member_named(&event->source, "lsn");
    out->has_position = is_integer(&lsn);
    out->change =
        out->has_position ? (uint64_t)lsn.integer + 1 : XXH3_64bits(event->source.bytes.at, event->source.bytes.size);
}

static parka_status read_envelope(message_reader *reader, const message_request *request, const envelope *event,
                                  message_facts *out, parka_error *err) {
    span op = is_of_type(&event->op, AVRO_STRING) ? event->op.bytes : (span){0};
    if (op.size) TRY(message_adopt_key(reader, request->key, err));
    TRY(envelope_take_op(reader->sink, op, &out->op, err));
    if (request->wants_old_key) out->op = 'd';
    if (out->op == 'c' || out->op == 'd') note_change(event, out);

    if (out->op == 'd') {
        out->kind = MESSAGE_DELETE;
        if (!is_of_type(&event->before, AVRO_RECORD)) return PARKA_OK;
        return put_image(reader, event, &event->before, LAYOUT_DELETE_EVENT, request->datum, &out->layout, err);
    }

    if (!is_of_type(&event->after, AVRO_RECORD))
        return err_set(err, PARKA_BAD_INPUT, "the change event has no row in 'after'");
    if (out->op != 'c') {
        bool differ;
        if (!compare_images(event, reader->sink->partition_fields, &differ) || differ) out->kind = MESSAGE_MOVE;
        out->has_old_key = compare_images(event, reader->sink->key_fields, &differ) && differ;
    }
    TRY(put_image(reader, event, &event->after, LAYOUT_EVENT, request->datum, &out->layout, err));
    if (out->op != 'r') list_gaps(reader, event, out);
    return PARKA_OK;
}

/* Recognises a change event where the user did not say that the format is debezium. Debezium gives each table's
 * envelope this name, and nobody wants an envelope as a row. */
static bool is_envelope(const avro_schema *type) {
    return type->type == AVRO_RECORD && text_ends(type->column.avro_name, "Envelope") &&
           find_member(type, "op") != COL_ABSENT && find_member(type, "before") != COL_ABSENT &&
           find_member(type, "after") != COL_ABSENT;
}

parka_status avro_read_value(message_reader *reader, const message_request *request, message_facts *out,
                             parka_error *err) {
    const avro_schema *type;
    span datum;
    TRY(take_frame(reader, request->value, &type, &datum, err));
    if (type->type == AVRO_NULL) {
        out->kind = MESSAGE_DELETE;
        return PARKA_OK;
    }

    if (reader->format == FORMAT_DEBEZIUM || is_envelope(type)) {
        envelope event;
        TRY(take_envelope(type, datum, &event, err));
        return read_envelope(reader, request, &event, out, err);
    }
    TRY(find_layout(reader, type, LAYOUT_ROW, &out->layout, err));
    put_datum(datum, request->datum);
    return PARKA_OK;
}

/* ---- At the commit ---- */

/* Where no cast applies, a value is read from its text, as it would be from JSON. */
static parka_status cast_by_text(buf *text, col_array *array, const col_field *to, parka_error *err) {
    col_array from = col_move(array);
    parka_status rc = col_init(col_mem(&from), to, array, err);
    for (size_t row = 0; !rc && row < from.length; row++) {
        text->size = 0;
        format_plain(text, &from, row);
        if (!buf_reserve(text, 1) || text->failed) rc = err_memory(err);
        else
            rc =
                col_is_null(&from, row) ? col_append_nulls(array, 1, err) : col_parse_value(array, buf_span(text), err);
    }
    col_clear(&from);
    return rc == PARKA_BAD_INPUT ? err_wrap(err, rc, "column '%s'", to->name) : rc;
}

static parka_status convert_column(message_reader *reader, const connect_type *type, col_array *array,
                                   const col_field *to, parka_error *err) {
    reader->decoder.column = type->column->name;
    TRY(connect_decode_array(&reader->decoder, type, array, err));
    TRY(message_note_cut(reader, err));

    /* Nothing has checked yet that the text is a UUID, or in the one format that a key must have. */
    bool is_uuid_text = to->uuid && array->field->kind == COL_STRING;
    bool has_cast = !is_uuid_text && !col_cast_check(array->field, to, COL_CAST_PADDED, NULL);
    if (has_cast || col_is_nested(to)) return col_cast(array, to, COL_CAST_PADDED, NULL, err);
    return cast_by_text(&reader->decoder.text, array, to, err);
}

/* Converts the decoded columns to the batch's types. For each column of the batch, `sources` gets the one that fills
 * it, or NULL. */
static parka_status convert_columns(message_reader *reader, const avro_layout *layout, col_array *decoded,
                                    const col_field *schema, const col_array **sources, parka_error *err) {
    for (size_t i = 0; i < layout->type.count; i++) {
        const char *name = layout->decoded.children[i].name;
        size_t column = col_field_named(schema, name);
        if (column == COL_ABSENT || sources[column])
            return err_set(err, PARKA_BAD_INPUT, "its field '%s' has no column of its own", name);
        TRY(convert_column(reader, &layout->type.children[i], &decoded->children[i], &schema->children[column], err));
        sources[column] = &decoded->children[i];
    }
    return PARKA_OK;
}

parka_status avro_append_rows(message_reader *reader, const avro_layout *layout, span datums, size_t count,
                              col_array *batch, parka_error *err) {
    mem_pool *mem = reader->a.mem;
    const col_array **sources = (const col_array **)mem_zalloc(mem, batch->num_children, sizeof(col_array *));
    size_t flag = deletes(layout) ? col_field_find(batch->field, DELETED_FLAG) : COL_ABSENT;
    col_array decoded = {0};

    parka_status rc = sources ? col_init(mem, &layout->decoded, &decoded, err) : err_memory(err);
    if (!rc) rc = avro_rows_decode(&layout->record, &datums, count, &decoded, err);
    if (rc == PARKA_CORRUPT) err_prefix(err, rc, "it does not match its Avro schema");
    if (!rc) rc = convert_columns(reader, layout, &decoded, batch->field, sources, err);
    if (rc && rc != PARKA_NO_MEMORY) rc = PARKA_BAD_INPUT;

    bool is_sound = !rc;
    for (size_t i = 0; !rc && i < batch->num_children; i++) {
        col_array *column = &batch->children[i];
        if (i == flag) rc = col_append_repeated(column, (span){&(uint8_t){true}, 1}, count, err);
        else if (sources[i]) rc = col_append_range(column, sources[i], 0, count, err);
        else rc = col_append_nulls(column, count, err);
    }
    if (!rc) rc = col_commit_rows(batch, count, NULL, err);
    col_clear(&decoded);
    mem_free((void *)sources);

    /* The rows were sound, so it is the batch that is too full. That must not make them bad records. */
    return is_sound && rc == PARKA_BAD_INPUT ? PARKA_UNSUPPORTED : rc;
}
