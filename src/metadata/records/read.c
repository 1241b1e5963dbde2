/* Decodes records. It finds the fields of a value by name, without building any structure. */
#include "column/decimal.h"
#include "column/text/format.h"
#include "column/text/parse.h"
#include "format/avro/value.h"
#include "metadata/records/records.h"

static parka_status damaged(parka_error *err) { return err_set(err, PARKA_CORRUPT, "a record is damaged"); }

/* Reads a record, and gives the fields with these names. `names` must be in the schema's order, with any that the
 * schema may lack at the end. */
static bool take_fields(const avro_schema *record, span *in, const char *const *names, size_t count, avro_value *out) {
    memset(out, 0, count * sizeof *out);
    if (!record || record->type != AVRO_RECORD) return false;
    for (size_t i = 0, found = 0; i < record->count; i++) {
        avro_value field;
        if (!avro_take_value(record->members[i].type, in, 0, &field)) return false;
        if (found < count && !strcmp(record->members[i].name, names[found])) out[found++] = field;
    }
    return true;
}

static bool fields_of(avro_value record, const char *const *names, size_t count, avro_value *out) {
    return take_fields(record.type, &record.bytes, names, count, out);
}

static bool body_of(const mdt_value *value, const char *name, avro_value *out) {
    return fields_of((avro_value){value->schema, .bytes = value->bytes}, &name, 1, out);
}

static parka_status add_entries(const mdt_value *value, mdt_entries *out, parka_error *err) {
    avro_value map;
    if (!body_of(value, "filesystemMetadata", &map) || (map.type && map.type->type != AVRO_MAP)) return damaged(err);
    const avro_schema *info = map.type ? map.type->members->type : NULL;

    if (info && (info->type != AVRO_RECORD || info->count != 2 || info->members[0].type->type != AVRO_LONG ||
                 info->members[1].type->type != AVRO_BOOLEAN))
        return err_set(err, PARKA_UNSUPPORTED, "its entries are not a size and a flag");
    for (size_t count; info && avro_take_block(&map.bytes, &count) && count;) {
        while (count--) {
            mdt_entry entry = {.order = (uint32_t)out->count};
            int64_t size;
            uint8_t deleted;
            if (!avro_take_bytes(&map.bytes, &entry.name) || !avro_take_long(&map.bytes, &size) ||
                !cur_read(&map.bytes, &deleted, 1))
                return damaged(err);
            entry.size = (uint64_t)size;
            entry.deleted = deleted;
            VEC_PUSH(out, entry);
        }
    }
    return VEC_STATUS(out, err);
}

static int order_entries(const void *left, const void *right) {
    const mdt_entry *a = left, *b = right;
    int order = span_compare(a->name, b->name);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

parka_status mdt_entries_read(mdt_values values, mdt_entries *out, parka_error *err) {
    VEC_RESET(out);
    for (size_t i = 0; i < values.count; i++) TRY(add_entries(&values.at[i], out, err));
    mdt_entry *entries = out->at;
    size_t count = out->count, kept = 0;
    sort_runs(entries, count, sizeof *entries, order_entries);

    /* Fold the entries of each name, oldest first. */
    for (size_t i = 0; i < count;) {
        mdt_entry entry = entries[i++];
        for (; i < count && span_equal(entry.name, entries[i].name); i++) {
            entry.size = entries[i].deleted ? 0 : MAX(entry.size, entries[i].size); /* An old log grows. */
            entry.deleted = entries[i].deleted;
        }
        if (!entry.deleted) entries[kept++] = entry;
    }
    out->count = kept;
    return PARKA_OK;
}

static bool read_bound(avro_value wrapped, const mdt_stats *stats, mdt_bound *out) {
    const char *name = "value";
    avro_value value;
    if (!fields_of(wrapped, &name, 1, &value) || !value.type) return false;
    *out = (mdt_bound){value.integer, value.real, value.bytes};
    bool decimal = stats->wrapper == MDT_DECIMAL || stats->ordinal == MDT_DECIMAL_ORDINAL;
    return !decimal || decimal_from_bytes(value.bytes, &out->integer);
}

static bool read_type(avro_value type, mdt_stats *out) {
    static const char *const names[] = {"typeOrdinal", "additionalInfo"};
    avro_value fields[COUNT_OF(names)];
    if (!fields_of(type, names, COUNT_OF(names), fields)) return false;
    span digits = fields[1].bytes;
    out->ordinal = (int32_t)fields[0].integer;
    return out->ordinal != MDT_DECIMAL_ORDINAL ||
           (parse_take_digits(&digits, 1, 3, &out->precision) && parse_take_byte(&digits, ',') &&
            parse_take_digits(&digits, 1, 3, &out->scale));
}

parka_status mdt_stats_read(const mdt_value *value, mdt_stats *out, parka_error *err) {
    enum { NAME, COLUMN, LEAST, GREATEST, VALUES, NULLS, STORED, DECODED, DELETED, TIGHT, TYPE, FIELDS };
    static const char *const names[FIELDS] = {"fileName",   "columnName",   "minValue",  "maxValue",
                                              "valueCount", "nullCount",    "totalSize", "totalUncompressedSize",
                                              "isDeleted",  "isTightBound", "valueType"};
    avro_value body, field_values[FIELDS];
    if (!body_of(value, "ColumnStatsMetadata", &body) || !fields_of(body, names, FIELDS, field_values))
        return damaged(err);
    *out = (mdt_stats){.file = field_values[NAME].bytes,
                       .column = field_values[COLUMN].bytes,
                       .wrapper = (mdt_wrapper)MIN(field_values[LEAST].branch, MDT_LOCAL_DATE),
                       .num_values = field_values[VALUES].integer,
                       .num_nulls = field_values[NULLS].integer,
                       .stored_bytes = field_values[STORED].integer,
                       .decoded_bytes = field_values[DECODED].integer,
                       .deleted = field_values[DELETED].integer,
                       .tight = field_values[TIGHT].integer};
    bool is_sound = field_values[LEAST].branch == out->wrapper && field_values[GREATEST].branch == out->wrapper &&
                    (!field_values[TYPE].type || read_type(field_values[TYPE], out)) &&
                    (!out->wrapper || (read_bound(field_values[LEAST], out, &out->min) &&
                                       read_bound(field_values[GREATEST], out, &out->max)));
    return is_sound ? PARKA_OK : damaged(err);
}

parka_status mdt_secondary_read(const mdt_value *value, bool *out_is_live, parka_error *err) {
    const char *name = "isDeleted";
    avro_value body, deleted;
    if (!body_of(value, "SecondaryIndexMetadata", &body) || !fields_of(body, &name, 1, &deleted)) return damaged(err);
    *out_is_live = !deleted.integer;
    return PARKA_OK;
}

parka_status mdt_bloom_read(const mdt_value *value, mdt_bloom *out, parka_error *err) {
    enum { TYPE, TIME, TEXT, DELETED, FIELDS };
    static const char *const names[FIELDS] = {"type", "timestamp", "bloomFilter", "isDeleted"};
    avro_value body, fields[FIELDS];
    if (!body_of(value, "BloomFilterMetadata", &body) || !fields_of(body, names, FIELDS, fields)) return damaged(err);
    *out = (mdt_bloom){fields[TYPE].bytes, fields[TIME].bytes, fields[TEXT].bytes, fields[DELETED].integer};
    return PARKA_OK;
}

static span format_id(uint64_t high, uint64_t low, int64_t number, char *text) {
    size_t size = 0;
    for (unsigned digit = 0; digit < 32; digit++) {
        if (digit == 8 || digit == 12 || digit == 16 || digit == 20) text[size++] = '-';
        text[size++] = "0123456789abcdef"[(digit < 16 ? high : low) >> (60 - digit % 16 * 4) & 15];
    }
    if (number != -1) {
        text[size++] = '-';
        size += format_integer(text + size, (int32_t)number);
    }
    return (span){(const uint8_t *)text, size};
}

parka_status mdt_location_read(const mdt_value *value, mdt_location *out, parka_error *err) {
    enum { PARTITION, HIGH, LOW, NUMBER, ID, TIME, AS_TEXT, FIELDS };
    static const char *const names[FIELDS] = {"partitionName", "fileIdHighBits", "fileIdLowBits", "fileIndex",
                                              "fileId",        "instantTime",    "fileIdEncoding"};
    avro_value body, field_values[FIELDS];
    if (!body_of(value, "recordIndexMetadata", &body) || !fields_of(body, names, FIELDS, field_values))
        return damaged(err);
    out->partition = field_values[PARTITION].bytes;
    out->instant_ms = field_values[TIME].integer;
    out->file_id = field_values[AS_TEXT].integer
                       ? field_values[ID].bytes
                       : format_id((uint64_t)field_values[HIGH].integer, (uint64_t)field_values[LOW].integer,
                                   field_values[NUMBER].integer, out->uuid);
    return PARKA_OK;
}
