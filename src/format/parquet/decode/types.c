/* Parses a node of the schema, and decides which kind of column holds a leaf's values. */
#include "column/decimal.h"
#include "column/text/uuid.h"
#include "format/parquet/decode/schema.h"
#include "util/text.h"

static pq_annotation from_converted_type(uint64_t converted) {
    enum { FIRST_UNSIGNED = 11, FIRST_SIGNED = 15, LAST_SIGNED = 18 };
    static const pq_annotation others[] = {
        [0] = {.meaning = PQ_MEANS_STRING},
        [1] = {.meaning = PQ_MEANS_MAP},
        [2] = {.meaning = PQ_MEANS_MAP}, /* MAP_KEY_VALUE, which some writers put on the map itself. */
        [3] = {.meaning = PQ_MEANS_LIST},
        [4] = {.meaning = PQ_MEANS_STRING}, /* ENUM */
        [5] = {.meaning = PQ_MEANS_DECIMAL},
        [6] = {.meaning = PQ_MEANS_DATE},
        [7] = {.meaning = PQ_MEANS_TIME, .unit = COL_MILLIS},
        [8] = {.meaning = PQ_MEANS_TIME, .unit = COL_MICROS},
        [9] = {.meaning = PQ_MEANS_TIMESTAMP, .unit = COL_MILLIS, .utc = true},
        [10] = {.meaning = PQ_MEANS_TIMESTAMP, .unit = COL_MICROS, .utc = true},
        [19] = {.meaning = PQ_MEANS_STRING}, /* JSON */
        [20] = {.meaning = PQ_MEANS_BYTES},  /* BSON */
        [21] = {.meaning = PQ_MEANS_INTERVAL},
    };
    if (converted >= FIRST_UNSIGNED && converted <= LAST_SIGNED) {
        return (pq_annotation){.meaning = PQ_MEANS_INTEGER,
                               .is_unsigned = converted < FIRST_SIGNED,
                               .bits = 8 << (converted - FIRST_UNSIGNED) % 4};
    }
    return converted < COUNT_OF(others) ? others[converted] : (pq_annotation){.meaning = PQ_MEANS_UNKNOWN};
}

static int32_t parse_size(thrift_in *t, thrift_wire_type type) { return (int32_t)thrift_natural(t, type, INT32_MAX); }

static void parse_unit(thrift_in *t, thrift_wire_type type, pq_annotation *out) {
    int id = thrift_union_id(t, type);
    if (id >= 1 && id <= 3) out->unit = (col_unit)(id - 1);
    else out->meaning = PQ_MEANS_UNKNOWN;
}

static void parse_parameters(thrift_in *t, thrift_wire_type type, pq_annotation *out) {
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        bool decimal = out->meaning == PQ_MEANS_DECIMAL;
        bool integer = out->meaning == PQ_MEANS_INTEGER;
        bool clock = out->meaning == PQ_MEANS_TIME || out->meaning == PQ_MEANS_TIMESTAMP;
        if (decimal && m.id == 1) out->scale = parse_size(t, m.type);
        else if (decimal && m.id == 2) out->precision = parse_size(t, m.type);
        else if (integer && m.id == 1) out->bits = parse_size(t, m.type);
        else if (integer && m.id == 2) out->is_unsigned = !thrift_bool(t, m.type);
        else if (clock && m.id == 1) out->utc = thrift_bool(t, m.type);
        else if (clock && m.id == 2) parse_unit(t, m.type, out);
        else thrift_skip(t, m.type);
    }
}

/* Copies the parameters of a logical type in Thrift's long form. Fails if one is not a scalar, which none is so far. */
static bool copy_parameters(thrift_in *t, thrift_wire_type type, buf *out) {
    bool whole = true;
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        buf_put_byte(out, (uint8_t)m.type);
        buf_put_zigzag(out, m.id);
        if (m.type == THRIFT_BYTE) {
            buf_put_byte(out, thrift_byte(t));
        } else if (m.type >= THRIFT_I16 && m.type <= THRIFT_I64) {
            buf_put_zigzag(out, thrift_integer(t, m.type));
        } else if (m.type == THRIFT_BINARY) {
            span text = thrift_binary(t, m.type);
            buf_put_varint(out, text.size);
            buf_put_span(out, text);
        } else {
            whole &= m.type == THRIFT_TRUE || m.type == THRIFT_FALSE;
            thrift_skip(t, m.type);
        }
    }
    buf_put_byte(out, THRIFT_STOP);
    return whole;
}

/* Appends to `kept` the LogicalType of which `member` is the choice. */
static void keep_logical_type(thrift_in *t, thrift_member member, buf *kept) {
    kept->size = 0;
    buf_put_byte(kept, THRIFT_STRUCT);
    buf_put_zigzag(kept, member.id);
    if (copy_parameters(t, member.type, kept)) buf_put_byte(kept, THRIFT_STOP);
    else kept->size = 0;
}

/* Fills `kept` if the column that we make of the node will not tell this type. */
static pq_annotation parse_logical_type(thrift_in *t, thrift_wire_type type, buf *kept) {
    enum { ENUM = 4, JSON = 12, BSON = 13, UUID = 14 };
    static const pq_meaning meanings[] = {
        [1] = PQ_MEANS_STRING,   [2] = PQ_MEANS_MAP,      [3] = PQ_MEANS_LIST,     [4] = PQ_MEANS_STRING,
        [5] = PQ_MEANS_DECIMAL,  [6] = PQ_MEANS_DATE,     [7] = PQ_MEANS_TIME,     [8] = PQ_MEANS_TIMESTAMP,
        [9] = PQ_MEANS_INTERVAL, [10] = PQ_MEANS_INTEGER, [11] = PQ_MEANS_NULL,    [12] = PQ_MEANS_STRING,
        [13] = PQ_MEANS_BYTES,   [14] = PQ_MEANS_UUID,    [15] = PQ_MEANS_FLOAT16,
    };
    pq_annotation found = {0};
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        found.meaning = m.id > 0 && m.id < (int)COUNT_OF(meanings) ? meanings[m.id] : PQ_MEANS_UNKNOWN;
        bool is_untold =
            m.id == ENUM || m.id == JSON || m.id == BSON || m.id == UUID || found.meaning == PQ_MEANS_UNKNOWN;
        if (is_untold) keep_logical_type(t, m, kept);
        else parse_parameters(t, m.type, &found);
    }
    return found;
}

void pq_schema_node_parse(thrift_in *t, thrift_wire_type type, arena *a, pq_schema_node *out) {
    enum { CONVERTED_ENUM = 4, CONVERTED_JSON = 19, CONVERTED_BSON = 20 };
    pq_annotation logical = {0};
    buf kept = {.mem = a->mem};
    int64_t converted = -1;
    int32_t precision = 0;
    int32_t scale = 0;
    bool named = false;
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        switch (m.id) {
        case 1:
            out->type = (pq_type)thrift_natural(t, m.type, PQ_FIXED_LEN_BYTE_ARRAY);
            out->has_type = true;
            break;
        case 2: out->type_length = (size_t)thrift_integer(t, m.type); break;
        case 3: out->repetition = (pq_repetition)thrift_natural(t, m.type, PQ_REPEATED); break;
        case 4: {
            span name = thrift_binary(t, m.type);
            out->name = arena_strndup(a, name.at, name.size);
            named = true;
            break;
        }
        case 5: out->num_children = thrift_natural(t, m.type, INT32_MAX); break;
        case 6:
            converted = thrift_integer(t, m.type);
            out->annotation = from_converted_type((uint64_t)converted);
            break;
        case 7: scale = (int32_t)thrift_integer(t, m.type); break;
        case 8: precision = (int32_t)thrift_integer(t, m.type); break;
        case 9: out->field_id = (int32_t)thrift_integer(t, m.type); break;
        case 10: logical = parse_logical_type(t, m.type, &kept); break;
        default: thrift_skip(t, m.type);
        }
    }
    if (!named) thrift_fail(t);
    out->annotation.precision = precision;
    out->annotation.scale = scale;
    bool converted_says_more = logical.meaning == PQ_MEANS_UNKNOWN && out->annotation.meaning;
    if (logical.meaning && !converted_says_more) out->annotation = logical;

    bool converted_is_untold =
        converted == CONVERTED_ENUM || converted == CONVERTED_JSON || converted == CONVERTED_BSON;
    out->keeps_annotation = !converted_says_more && (kept.size || (converted_is_untold && !logical.meaning));
    out->kept = (pq_kept_annotation){.converted_type = converted_is_untold ? (int32_t)converted : -1,
                                     .logical_type.size = kept.size};
    if (kept.size || kept.failed) {
        out->kept.logical_type.at = arena_adopt(a, &kept);
        if (!out->kept.logical_type.at) out->name = NULL;
    }
    buf_clear(&kept);
}

static void set_physical_type(const pq_schema_node *node, col_field *field, pq_leaf *leaf) {
    static const struct {
        col_kind kind;
        uint8_t width;
        bool signed_order;
    } types[] = {
        [PQ_BOOLEAN] = {COL_BOOL, 0, true},       [PQ_INT32] = {COL_INT32, 4, true},
        [PQ_INT64] = {COL_INT64, 8, true},        [PQ_INT96] = {COL_TIMESTAMP, 12, false},
        [PQ_FLOAT] = {COL_FLOAT, 4, true},        [PQ_DOUBLE] = {COL_DOUBLE, 8, true},
        [PQ_BYTE_ARRAY] = {COL_BINARY, 0, false}, [PQ_FIXED_LEN_BYTE_ARRAY] = {COL_FIXED, 0, false},
    };
    field->kind = types[node->type].kind;
    leaf->type = node->type;
    leaf->width = field->kind == COL_FIXED ? node->type_length : types[node->type].width;
    leaf->signed_order = types[node->type].signed_order;
    leaf->known_order = node->type != PQ_INT96;
    if (node->type != PQ_INT96) return;
    field->unit = COL_MICROS;
    field->utc = true;
    leaf->conversion = PQ_INT96_TO_MICROS;
}

static bool set_decimal(const pq_annotation *a, col_field *field, pq_leaf *leaf) {
    field->kind = COL_DECIMAL;
    field->precision = a->precision;
    field->scale = a->scale;
    if (leaf->type == PQ_INT32) leaf->conversion = PQ_INT32_TO_DECIMAL;
    else if (leaf->type == PQ_INT64) leaf->conversion = PQ_INT64_TO_DECIMAL;
    else if (leaf->type >= PQ_BYTE_ARRAY) leaf->conversion = PQ_BYTES_TO_DECIMAL;
    else return false;
    return a->precision > 0 && a->scale >= 0 && a->scale <= a->precision;
}

static bool set_integer(const pq_annotation *a, col_field *field, pq_leaf *leaf) {
    if (leaf->type != PQ_INT32 && leaf->type != PQ_INT64) return false;
    if (!a->is_unsigned || a->bits < 32) return true;
    leaf->signed_order = false;
    if (leaf->type == PQ_INT32) {
        field->kind = COL_INT64;
        leaf->conversion = PQ_UINT32_TO_INT64;
    } else {
        field->kind = COL_DECIMAL;
        field->precision = 20;
        leaf->conversion = PQ_UINT64_TO_DECIMAL;
    }
    return true;
}

/* False if the annotation cannot stand on the physical type. */
static bool apply_annotation(const pq_annotation *a, col_field *field, pq_leaf *leaf) {
    switch (a->meaning) {
    case PQ_MEANS_NOTHING: return true;
    case PQ_MEANS_STRING:
        if (leaf->type == PQ_BYTE_ARRAY) field->kind = COL_STRING;
        return leaf->type >= PQ_BYTE_ARRAY;
    case PQ_MEANS_BYTES: return leaf->type >= PQ_BYTE_ARRAY;
    case PQ_MEANS_UUID:
        field->uuid = field->kind == COL_FIXED && leaf->width == UUID_BYTES;
        return leaf->type >= PQ_BYTE_ARRAY;
    case PQ_MEANS_INTERVAL:
        field->kind = COL_INT64;
        field->duration = true;
        field->unit = COL_MICROS;
        leaf->conversion = PQ_INTERVAL_TO_MICROS;
        leaf->signed_order = leaf->known_order = false;
        return leaf->type == PQ_FIXED_LEN_BYTE_ARRAY && leaf->width == 3 * sizeof(uint32_t);
    case PQ_MEANS_FLOAT16:
        field->kind = COL_FLOAT;
        leaf->conversion = PQ_HALF_TO_FLOAT;
        leaf->signed_order = leaf->known_order = false;
        return leaf->type == PQ_FIXED_LEN_BYTE_ARRAY && leaf->width == sizeof(uint16_t);
    case PQ_MEANS_DECIMAL: return set_decimal(a, field, leaf);
    case PQ_MEANS_INTEGER: return set_integer(a, field, leaf);
    case PQ_MEANS_DATE: field->kind = COL_DATE; return leaf->type == PQ_INT32;
    case PQ_MEANS_TIME:
        field->kind = COL_TIME;
        field->unit = a->unit;
        return leaf->type == (a->unit == COL_MILLIS ? PQ_INT32 : PQ_INT64);
    case PQ_MEANS_TIMESTAMP:
        if (leaf->type == PQ_INT96) return true;
        field->kind = COL_TIMESTAMP;
        field->unit = a->unit;
        field->utc = a->utc;
        return leaf->type == PQ_INT64;
    case PQ_MEANS_NULL:
    case PQ_MEANS_UNKNOWN:
        if (a->meaning == PQ_MEANS_NULL) field->kind = COL_NULL;
        leaf->signed_order = leaf->known_order = false;
        return true;
    default: return false;
    }
}

parka_status pq_leaf_set_type(const pq_schema_node *node, col_field *field, pq_leaf *leaf, parka_error *err) {
    if (node->annotation.meaning == PQ_MEANS_DECIMAL && node->annotation.precision > DECIMAL_MAX_DIGITS) {
        return err_set(
            err, PARKA_UNSUPPORTED,
            "column '%s' has the unsupported type decimal of over 38 digits; write it with fewer, or as a string",
            leaf->path);
    }
    set_physical_type(node, field, leaf);
    if ((field->kind == COL_FIXED && !leaf->width) || !apply_annotation(&node->annotation, field, leaf)) {
        return err_set(err, PARKA_CORRUPT, "column '%s' has an impossible type", leaf->path);
    }
    if (field->kind == COL_FIXED) field->width = (int32_t)leaf->width;
    return PARKA_OK;
}
