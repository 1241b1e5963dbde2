#include "format/avro/value.h"

static bool skip_members(const avro_schema *type, span *in, unsigned depth) {
    avro_value member;
    span key;
    for (size_t i = 0; type->type == AVRO_RECORD; i++) {
        if (i == type->count) return true;
        if (!avro_take_value(type->members[i].type, in, depth, &member)) return false;
    }
    for (size_t count; avro_take_block(in, &count);) {
        if (!count) return true;
        while (count--) {
            if ((type->type == AVRO_MAP && !avro_take_bytes(in, &key)) ||
                !avro_take_value(type->members->type, in, depth, &member))
                return false;
        }
    }
    return false;
}

bool avro_take_value(const avro_schema *type, span *in, unsigned depth, avro_value *out) {
    float single;
    *out = (avro_value){0};
    if (type->type == AVRO_UNION) {
        if (!avro_take_index(in, type->count, &out->branch)) return false;
        type = type->members[out->branch].type;
    }
    if (type->type == AVRO_NULL) return true;
    out->type = type;
    switch (type->type) {
    case AVRO_BOOLEAN: return cur_read(in, &out->integer, 1);
    case AVRO_INT:
    case AVRO_LONG:
    case AVRO_ENUM: return avro_take_long(in, &out->integer);
    case AVRO_FLOAT:
        if (!cur_read(in, &single, sizeof single)) return false;
        out->real = single;
        return true;
    case AVRO_DOUBLE: return cur_read(in, &out->real, sizeof out->real);
    case AVRO_BYTES:
    case AVRO_STRING: return avro_take_bytes(in, &out->bytes);
    case AVRO_FIXED: return cur_take(in, (uint64_t)type->column.width, &out->bytes);
    default:
        out->bytes = *in;
        if (depth > AVRO_MAX_DEPTH || type->type == AVRO_UNION || !skip_members(type, in, depth + 1)) return false;
        out->bytes.size -= in->size;
        return true;
    }
}
