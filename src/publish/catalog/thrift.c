#include "publish/catalog/thrift.h"

#include <assert.h>

#define VERSION_ONE 0x80010000U
#define MOST_REPLY_BYTES ((size_t)256 << 20)
#define MOST_DEPTH 32

enum { MESSAGE_CALL = 1, MESSAGE_REPLY = 2, MESSAGE_EXCEPTION = 3 };

/* The bytes of a value, or 0 if they vary. */
static size_t width_of(uint64_t type) {
    switch (type) {
    case THRIFT_BOOL:
    case THRIFT_BYTE: return 1;
    case THRIFT_I16: return 2;
    case THRIFT_I32: return 4;
    case THRIFT_DOUBLE:
    case THRIFT_I64: return 8;
    default: return 0;
    }
}

static thrift_member item_of(const thrift_member *list) {
    return (thrift_member){.type = list->members ? THRIFT_STRUCT : THRIFT_STRING, .members = list->members};
}

/* ---- Writing ---- */

static void put_integer(buf *out, uint64_t value, size_t width) {
    while (width--) buf_put_byte(out, (uint8_t)(value >> (8 * width)));
}

static void put_string(buf *out, const char *text, size_t size) {
    buf_put_be32(out, (uint32_t)size);
    buf_put(out, text, size);
}

static void put_value(buf *out, const thrift_member *member, const json_t *value);

static void put_struct(buf *out, const thrift_member *members, const json_t *object) {
    for (const thrift_member *member = members; member->name; member++) {
        const json_t *value = json_object_get(object, member->name);
        if (!value) continue;
        buf_put_byte(out, (uint8_t)member->type);
        put_integer(out, (uint16_t)member->id, 2);
        put_value(out, member, value);
    }
    buf_put_byte(out, THRIFT_STOP);
}

static void put_map(buf *out, const json_t *object) {
    const char *key;
    json_t *value;
    buf_put_byte(out, THRIFT_STRING);
    buf_put_byte(out, THRIFT_STRING);
    buf_put_be32(out, (uint32_t)json_object_size(object));
    json_object_foreach((json_t *)object, key, value) {
        put_string(out, key, strlen(key));
        put_string(out, json_string_value(value), json_string_length(value));
    }
}

static void put_list(buf *out, thrift_member item, const json_t *array) {
    buf_put_byte(out, (uint8_t)item.type);
    buf_put_be32(out, (uint32_t)json_array_size(array));
    for (size_t i = 0; i < json_array_size(array); i++) put_value(out, &item, json_array_get(array, i));
}

static void put_value(buf *out, const thrift_member *member, const json_t *value) {
    switch (member->type) {
    case THRIFT_BOOL: buf_put_byte(out, json_is_true(value)); break;
    case THRIFT_STRING: put_string(out, json_string_value(value), json_string_length(value)); break;
    case THRIFT_STRUCT: put_struct(out, member->members, value); break;
    case THRIFT_MAP: put_map(out, value); break;
    case THRIFT_LIST: put_list(out, item_of(member), value); break;
    default:
        assert(width_of(member->type));
        put_integer(out, (uint64_t)json_integer_value(value), width_of(member->type));
    }
}

void thrift_put_call(buf *out, const char *method, const thrift_member *members, const json_t *arguments) {
    buf_put_be32(out, VERSION_ONE | MESSAGE_CALL);
    put_string(out, method, strlen(method));
    buf_put_be32(out, 0); /* One call is under way at a time, so none needs a sequence number. */
    put_struct(out, members, arguments);
}

/* ---- Reading ---- */

static parka_status refuse(const char *what, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the reply is not that of a Hive Metastore: %s", what);
}

/* `out` is valid until the next read. */
static parka_status take(thrift_input *in, uint64_t size, span *out, parka_error *err) {
    if (size > MOST_REPLY_BYTES - in->position) return refuse("it is longer than 256 MiB", err);
    while (in->bytes.size - in->position < size) TRY(in->receive(in->context, &in->bytes, err));
    *out = (span){in->bytes.data + in->position, (size_t)size};
    in->position += (size_t)size;
    return PARKA_OK;
}

static parka_status take_integer(thrift_input *in, size_t width, uint64_t *out, parka_error *err) {
    span bytes;
    TRY(take(in, width, &bytes, err));
    *out = 0;
    for (size_t i = 0; i < width; i++) *out = *out << 8 | bytes.at[i];
    return PARKA_OK;
}

static parka_status take_string(thrift_input *in, span *out, parka_error *err) {
    uint64_t size;
    TRY(take_integer(in, 4, &size, err));
    return take(in, size, out, err);
}

/* Every value takes at least a byte, so a false count ends with the input. */
static parka_status skip(thrift_input *in, uint64_t type, unsigned depth, parka_error *err) {
    span unused;
    uint64_t first, second = 0, count;
    if (width_of(type)) return take(in, width_of(type), &unused, err);
    if (type == THRIFT_STRING) return take_string(in, &unused, err);
    if (depth > MOST_DEPTH) return refuse("it is nested too deeply", err);
    if (type < THRIFT_STRUCT || type > THRIFT_LIST) return refuse("a value has an unknown type", err);

    TRY(take_integer(in, 1, &first, err));
    if (type == THRIFT_STRUCT) {
        while (first != THRIFT_STOP) {
            TRY(take(in, 2, &unused, err));
            TRY(skip(in, first, depth + 1, err));
            TRY(take_integer(in, 1, &first, err));
        }
        return PARKA_OK;
    }

    if (type == THRIFT_MAP) TRY(take_integer(in, 1, &second, err));
    TRY(take_integer(in, 4, &count, err));
    while (count--) {
        TRY(skip(in, first, depth + 1, err));
        if (type == THRIFT_MAP) TRY(skip(in, second, depth + 1, err));
    }
    return PARKA_OK;
}

/* `*out` is the caller's to free, also after a failure. The tables of members have no cycle, which bounds the depth. */
static parka_status read_value(thrift_input *in, const thrift_member *member, json_t **out, parka_error *err);

/* Reads a value into an object under `name`, or onto an array if that is NULL. */
static parka_status read_into(thrift_input *in, const thrift_member *member, json_t *parent, const char *name,
                              parka_error *err) {
    json_t *value = NULL;
    parka_status rc = read_value(in, member, &value, err);
    if (!rc && (name ? json_object_set_nocheck(parent, name, value) : json_array_append(parent, value)))
        rc = err_memory(err);
    json_decref(value);
    return rc;
}

static parka_status read_struct(thrift_input *in, const thrift_member *members, json_t *object, parka_error *err) {
    for (;;) {
        uint64_t type, id;
        TRY(take_integer(in, 1, &type, err));
        if (type == THRIFT_STOP) return PARKA_OK;
        TRY(take_integer(in, 2, &id, err));

        const thrift_member *member = members;
        while (member->name && ((uint16_t)member->id != id || member->type != type)) member++;
        TRY(member->name ? read_into(in, member, object, member->name, err) : skip(in, type, 0, err));
    }
}

static parka_status read_map(thrift_input *in, json_t *object, parka_error *err) {
    static const thrift_member text = {.type = THRIFT_STRING};
    uint64_t types, count;
    TRY(take_integer(in, 2, &types, err));
    TRY(take_integer(in, 4, &count, err));
    if (count && types != (THRIFT_STRING << 8 | THRIFT_STRING)) return refuse("a map is not of strings", err);

    parka_status rc = PARKA_OK;
    while (!rc && count--) {
        json_t *key = NULL;
        rc = read_value(in, &text, &key, err);
        if (!rc) rc = read_into(in, &text, object, json_string_value(key), err);
        json_decref(key);
    }
    return rc;
}

static parka_status read_list(thrift_input *in, thrift_member item, json_t *array, parka_error *err) {
    uint64_t type, count;
    TRY(take_integer(in, 1, &type, err));
    TRY(take_integer(in, 4, &count, err));
    if (count && type != item.type) return refuse("a list has items of the wrong type", err);
    while (count--) TRY(read_into(in, &item, array, NULL, err));
    return PARKA_OK;
}

static parka_status read_value(thrift_input *in, const thrift_member *member, json_t **out, parka_error *err) {
    span text;
    uint64_t number;
    switch (member->type) {
    case THRIFT_STRUCT: return (*out = json_object()) ? read_struct(in, member->members, *out, err) : err_memory(err);
    case THRIFT_MAP: return (*out = json_object()) ? read_map(in, *out, err) : err_memory(err);
    case THRIFT_LIST: return (*out = json_array()) ? read_list(in, item_of(member), *out, err) : err_memory(err);
    case THRIFT_STRING:
        TRY(take_string(in, &text, err));
        *out = json_stringn_nocheck((const char *)text.at, text.size);
        break;
    default:
        assert(member->type == THRIFT_BOOL || member->type == THRIFT_I32);
        TRY(take_integer(in, width_of(member->type), &number, err));
        *out = member->type == THRIFT_BOOL ? json_boolean(number) : json_integer((int32_t)(uint32_t)number);
    }
    return *out ? PARKA_OK : err_memory(err);
}

parka_status thrift_read_reply(thrift_input *in, const char *method, const thrift_member *members, json_t **out,
                               parka_error *err) {
    static const thrift_member exception[] = {{1, "message", THRIFT_STRING, NULL}, {0}};
    uint64_t start;
    span part;
    *out = NULL;
    in->bytes.size = in->position = 0;
    TRY(take_integer(in, 4, &start, err));
    bool has_failed = start == (VERSION_ONE | MESSAGE_EXCEPTION);
    if (!has_failed && start != (VERSION_ONE | MESSAGE_REPLY)) return refuse("it does not start as one", err);
    TRY(take_string(in, &part, err));
    if (!span_is(part, method)) return refuse("it answers another call", err);
    TRY(take(in, 4, &part, err));

    json_t *reply = json_object();
    parka_status rc = reply ? read_struct(in, has_failed ? exception : members, reply, err) : err_memory(err);
    if (!rc && has_failed)
        rc = err_set(err, PARKA_IO, "%s", text_or(json_string_value(json_object_get(reply, "message")), "it failed"));
    if (rc) json_decref(reply);
    else *out = reply;
    return rc;
}
