#include <stdio.h>

#include "column/decimal.h"
#include "column/text/parse.h"
#include "format/avro/type.h"
#include "metadata/records/records.h"
#include "table/schema/schema.h"

/* clang-format off */
#define STRING "{\"type\":\"string\",\"avro.java.string\":\"String\"}"
#define Q(name) "\"" name "\""
#define AND ","
#define FIELD(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define OPTIONAL(name, type) "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null}"
#define RECORD(name, fields) "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[" fields "]}"
#define WRAPPER(name, type) RECORD(name "Wrapper", FIELD("value", type))
#define WRAPPERS \
    Q("BooleanWrapper") AND Q("IntWrapper") AND Q("LongWrapper") AND Q("FloatWrapper") AND Q("DoubleWrapper") AND \
    Q("BytesWrapper") AND Q("StringWrapper") AND Q("DateWrapper") AND Q("DecimalWrapper") AND \
    Q("TimeMicrosWrapper") AND Q("TimestampMicrosWrapper") AND Q("LocalDateWrapper")

const char mdt_schema_json[] =
    "{\"type\":\"record\",\"name\":\"HoodieMetadataRecord\",\"namespace\":\"org.apache.hudi.avro.model\",\"fields\":["
    OPTIONAL("_hoodie_commit_time", Q("string")) AND OPTIONAL("_hoodie_commit_seqno", Q("string")) AND
    OPTIONAL("_hoodie_record_key", Q("string")) AND OPTIONAL("_hoodie_partition_path", Q("string")) AND
    OPTIONAL("_hoodie_file_name", Q("string")) AND FIELD("key", STRING) AND FIELD("type", Q("int")) AND
    FIELD("filesystemMetadata", "[\"null\",{\"type\":\"map\",\"avro.java.string\":\"String\",\"values\":"
        RECORD("HoodieMetadataFileInfo", FIELD("size", Q("long")) AND FIELD("isDeleted", Q("boolean"))) "}]") AND
    OPTIONAL("BloomFilterMetadata", RECORD("HoodieMetadataBloomFilter",
        FIELD("type", STRING) AND FIELD("timestamp", STRING) AND FIELD("bloomFilter", Q("bytes")) AND
        FIELD("isDeleted", Q("boolean")))) AND
    OPTIONAL("ColumnStatsMetadata", RECORD("HoodieMetadataColumnStats",
        OPTIONAL("fileName", STRING) AND OPTIONAL("columnName", STRING) AND
        OPTIONAL("minValue",
            WRAPPER("Boolean", Q("boolean")) AND WRAPPER("Int", Q("int")) AND WRAPPER("Long", Q("long")) AND
            WRAPPER("Float", Q("float")) AND WRAPPER("Double", Q("double")) AND WRAPPER("Bytes", Q("bytes")) AND
            WRAPPER("String", STRING) AND WRAPPER("Date", Q("int")) AND
            WRAPPER("Decimal", "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":30,\"scale\":15}") AND
            WRAPPER("TimeMicros", "{\"type\":\"long\",\"logicalType\":\"time-micros\"}") AND
            WRAPPER("TimestampMicros", Q("long")) AND WRAPPER("LocalDate", Q("int")) AND
            RECORD("ArrayWrapper", OPTIONAL("wrappedValues", "{\"type\":\"array\",\"items\":[\"null\"," WRAPPERS "]}"))) AND
        OPTIONAL("maxValue", WRAPPERS AND Q("ArrayWrapper")) AND
        OPTIONAL("valueCount", Q("long")) AND OPTIONAL("nullCount", Q("long")) AND OPTIONAL("totalSize", Q("long")) AND
        OPTIONAL("totalUncompressedSize", Q("long")) AND FIELD("isDeleted", Q("boolean")) AND
        "{\"name\":\"isTightBound\",\"type\":\"boolean\",\"default\":false}" AND
        OPTIONAL("valueType", RECORD("HoodieValueTypeInfo",
            FIELD("typeOrdinal", Q("int")) AND OPTIONAL("additionalInfo", STRING))))) AND
    OPTIONAL("recordIndexMetadata", RECORD("HoodieRecordIndexInfo",
        OPTIONAL("partitionName", STRING) AND OPTIONAL("fileIdHighBits", Q("long")) AND
        OPTIONAL("fileIdLowBits", Q("long")) AND OPTIONAL("fileIndex", Q("int")) AND OPTIONAL("fileId", STRING) AND
        OPTIONAL("instantTime", Q("long")) AND "{\"name\":\"fileIdEncoding\",\"type\":\"int\",\"default\":0}" AND
        OPTIONAL("position", Q("long")))) AND
    OPTIONAL("SecondaryIndexMetadata", RECORD("HoodieSecondaryIndexInfo", FIELD("isDeleted", Q("boolean"))))
    "]}";
/* clang-format on */

/* A record fills one of its last five fields. */
enum { BODY_FILES, BODY_BLOOM, BODY_STATS, BODY_LOCATION, BODY_SECONDARY, BODIES };
enum {
    TYPE_PARTITIONS = 1,
    TYPE_FILES,
    TYPE_COLUMN_STATS,
    TYPE_BLOOM,
    TYPE_LOCATION,
    TYPE_PARTITION_STATS,
    TYPE_SECONDARY
};

/* Writes a record's fields up to its body. The meta columns are null, and the key is left empty since the HFile's
 * row has it. */
static void begin_record(buf *out, int type, size_t body) {
    buf_fill(out, 0, META_COUNT + 1);
    buf_put_zigzag(out, type);
    buf_fill(out, 0, body);
    buf_put_zigzag(out, 1);
}

static void end_record(buf *out, size_t body) { buf_fill(out, 0, BODIES - body - 1); }

static void put_some_long(buf *out, int64_t value) {
    buf_put_zigzag(out, 1);
    buf_put_zigzag(out, value);
}

static void put_some_text(buf *out, span text) {
    buf_put_zigzag(out, 1);
    avro_put_bytes(out, text);
}

void mdt_entries_write(bool of_partitions, const mdt_entry *entries, size_t count, buf *out) {
    begin_record(out, of_partitions ? TYPE_PARTITIONS : TYPE_FILES, BODY_FILES);
    if (count) buf_put_zigzag(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        avro_put_bytes(out, entries[i].name);
        buf_put_zigzag(out, (int64_t)entries[i].size);
        buf_put_byte(out, entries[i].deleted);
    }
    buf_put_byte(out, 0);
    end_record(out, BODY_FILES);
}

static void put_bound(buf *out, const mdt_stats *stats, const mdt_bound *bound) {
    bool decimal = stats->wrapper == MDT_DECIMAL || stats->ordinal == MDT_DECIMAL_ORDINAL;
    buf_put_zigzag(out, stats->wrapper);
    if (stats->wrapper && decimal) {
        buf_put_zigzag(out, (int64_t)decimal_least_bytes(bound->integer));
        decimal_put_bytes(out, bound->integer, decimal_least_bytes(bound->integer));
        return;
    }

    switch (stats->wrapper) {
    case MDT_NO_BOUND: break;
    case MDT_BOOLEAN: buf_put_byte(out, bound->integer != 0); break;
    case MDT_FLOAT: buf_put(out, &(float){(float)bound->real}, sizeof(float)); break;
    case MDT_DOUBLE: buf_put(out, &bound->real, sizeof bound->real); break;
    case MDT_BYTES:
    case MDT_STRING: avro_put_bytes(out, bound->bytes); break;
    default: buf_put_zigzag(out, (int64_t)bound->integer);
    }
}

void mdt_stats_write(mdt_index index, const mdt_stats *stats, buf *out) {
    char digits[32];
    begin_record(out, index == MDT_COLUMN_STATS ? TYPE_COLUMN_STATS : TYPE_PARTITION_STATS, BODY_STATS);
    put_some_text(out, stats->file);
    put_some_text(out, stats->column);
    put_bound(out, stats, &stats->min);
    put_bound(out, stats, &stats->max);
    put_some_long(out, stats->num_values);
    put_some_long(out, stats->num_nulls);
    put_some_long(out, stats->stored_bytes);
    put_some_long(out, stats->decoded_bytes);
    buf_put_byte(out, stats->deleted);
    buf_put_byte(out, stats->tight);
    if (stats->ordinal) put_some_long(out, stats->ordinal);
    if (stats->ordinal == MDT_DECIMAL_ORDINAL) {
        (void)snprintf(digits, sizeof digits, "%d,%d", stats->precision, stats->scale);
        put_some_text(out, span_of_text(digits));
    } else {
        buf_put_byte(out, 0); /* No type, or no more to say of it. */
    }
    end_record(out, BODY_STATS);
}

void mdt_secondary_write(buf *out) {
    begin_record(out, TYPE_SECONDARY, BODY_SECONDARY);
    buf_put_byte(out, false);
    end_record(out, BODY_SECONDARY);
}

void mdt_bloom_write(const mdt_bloom *bloom, buf *out) {
    begin_record(out, TYPE_BLOOM, BODY_BLOOM);
    avro_put_bytes(out, bloom->type);
    avro_put_bytes(out, bloom->instant);
    avro_put_bytes(out, bloom->text);
    buf_put_byte(out, bloom->deleted);
    end_record(out, BODY_BLOOM);
}

/* Splits a file id into the numbers that the record index stores. Returns false unless they give the same id again:
 * a UUID in lower case, and perhaps "-<number>". */
static bool split_id(span id, uint64_t halves[2], int64_t *number) {
    enum { UUID_SIZE = 36, MOST_DIGITS = 9 };
    if (id.size < UUID_SIZE || id.size == UUID_SIZE + 1 || id.size > UUID_SIZE + 1 + MOST_DIGITS) return false;
    *number = id.size == UUID_SIZE ? -1 : 0;
    for (size_t i = 0, digits = 0; i < id.size; i++) {
        int digit = id.at[i] >= 'A' && id.at[i] <= 'F' ? -1 : parse_hex_digit(id.at[i]);
        if (i == 8 || i == 13 || i == 18 || i == 23 || i == UUID_SIZE) {
            if (id.at[i] != '-') return false;
        } else if (i < UUID_SIZE && digit >= 0) {
            halves[digits / 16] = halves[digits / 16] << 4 | (uint64_t)digit;
            digits++;
        } else if (digit >= 0 && digit <= 9 && (*number || i == UUID_SIZE + 1)) {
            *number = *number * 10 + digit;
        } else {
            return false;
        }
    }
    return true;
}

void mdt_location_write(span partition, span file_id, int64_t instant_ms, buf *out) {
    uint64_t halves[2] = {0};
    int64_t number;
    bool split = split_id(file_id, halves, &number);

    begin_record(out, TYPE_LOCATION, BODY_LOCATION);
    put_some_text(out, partition);
    put_some_long(out, split ? (int64_t)halves[0] : -1);
    put_some_long(out, split ? (int64_t)halves[1] : -1);
    put_some_long(out, split ? number : -1);
    put_some_text(out, split ? (span){0} : file_id);
    put_some_long(out, instant_ms);
    buf_put_zigzag(out, !split);
    buf_put_byte(out, 0);
    end_record(out, BODY_LOCATION);
}
