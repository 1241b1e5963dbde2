/* Delete blocks from before table version 6: a HoodieKey[] (version 1) or a DeleteRecord[] (2), serialized by Kryo 4.
 *
 * An object is its class, unless the field's type is final; a reference mark, unless it is a boxed primitive; then its
 * fields in alphabetical order. A class is 0 for null, 2 + a registered number, or 1 and a name's number, followed the
 * first time by the name. A mark is 0 for null, 1 for a new object, or 2 + the number of an earlier one. */
#include "column/decimal.h"
#include "column/text/format.h"
#include "format/log/ordering.h"
#include "util/encoding/utf8.h"
#include "util/vec.h"

#define MODEL "org.apache.hudi.common.model."
#define MILLIS_PER_HOUR INT64_C(3600000)

typedef enum {
    CLASS_NULL,
    CLASS_NAMED,
    CLASS_INT,
    CLASS_STRING,
    CLASS_FLOAT,
    CLASS_BOOLEAN,
    CLASS_BYTE,
    CLASS_CHAR,
    CLASS_SHORT,
    CLASS_LONG,
    CLASS_DOUBLE,
    CLASS_VOID,
    CLASS_UTF8, /* Its number varies by release, but Hudi registered no other class that can order rows. */
    CLASS_KEYS,
    CLASS_RECORDS,
    CLASS_KEY,
    CLASS_RECORD,
    CLASS_DECIMAL,
    CLASS_SQL_DATE,
    CLASS_SQL_TIMESTAMP,
    CLASS_LOCAL_DATE,
    CLASS_INSTANT,
    CLASS_COUNT,
} java_class;

static const char *const NAMES[CLASS_COUNT] = {
    [CLASS_KEYS] = ("[L" MODEL "HoodieKey;"),
    [CLASS_RECORDS] = ("[L" MODEL "DeleteRecord;"),
    [CLASS_KEY] = (MODEL "HoodieKey"),
    [CLASS_RECORD] = (MODEL "DeleteRecord"),
    [CLASS_DECIMAL] = "java.math.BigDecimal",
    [CLASS_SQL_DATE] = "java.sql.Date",
    [CLASS_SQL_TIMESTAMP] = "java.sql.Timestamp",
    [CLASS_LOCAL_DATE] = "java.time.LocalDate",
    [CLASS_INSTANT] = "java.time.Instant",
};

typedef struct {
    log_value value; /* Of a record, its ordering value. */
    span key;        /* Of a key or record; `at` is NULL for a null. */
    java_class which;
} object;

typedef struct {
    span in;
    arena texts;
    VEC(object) objects; /* Those that a later mark may refer to. */
    buf scratch;
    java_class named[CLASS_COUNT];
    size_t num_named;
} reader;

static parka_status damaged(parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "the delete block's Kryo content is damaged");
}

/* Unlike Avro's, a ninth byte gives all its bits. */
static bool take_unsigned(span *in, uint64_t *out) {
    uint8_t byte = 0x80;
    *out = 0;
    for (unsigned shift = 0; byte >= 0x80 && shift <= 56; shift += 7) {
        if (!cur_read(in, &byte, 1)) return false;
        *out |= (uint64_t)(shift == 56 ? byte : byte & 0x7F) << shift;
    }
    return true;
}

static bool take_signed(span *in, col_decimal *out) {
    uint64_t raw;
    if (!take_unsigned(in, &raw)) return false;
    *out = (int64_t)((raw >> 1) ^ (0 - (raw & 1)));
    return true;
}

static bool take_byte_array(span *in, span *out) {
    uint64_t size;
    return take_unsigned(in, &size) && cur_take(in, size - 1, out);
}

/* One UTF-16 unit, in one to three bytes. */
static bool take_unit(span *in, uint32_t *out) {
    uint8_t first;
    span rest;
    if (!cur_read(in, &first, 1) || !cur_take(in, (first >= 0xC0) + (first >= 0xE0), &rest)) return false;
    *out = rest.size ? first & (0x3FU >> rest.size) : first;
    for (size_t i = 0; i < rest.size; i++) *out = *out << 6 | (rest.at[i] & 0x3F);
    return first < 0xF0 && !utf8_is_continuation(first);
}

/* ASCII with the top bit set on its last byte, or a count of units plus one and then the units. */
static bool take_characters(span *in, buf *out) {
    uint8_t byte;
    if (!cur_read(in, &byte, 1)) return false;
    if (byte < 0x80) {
        do buf_put_byte(out, byte);
        while (cur_read(in, &byte, 1) && byte < 0x80);
        buf_put_byte(out, byte & 0x7F);
        return byte >= 0x80;
    }
    uint64_t high = 0;
    if ((byte & 0x40) && !take_unsigned(in, &high)) return false;
    for (uint64_t left = (high << 6 | (byte & 0x3F)) - 1; left; left--) {
        uint32_t unit, low;
        if (!take_unit(in, &unit)) return false;
        span after = *in;
        if (unit >> 10 == 0x36 && left > 1 && take_unit(&after, &low) && low >> 10 == 0x37) {
            unit = 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
            *in = after;
            left--;
        }
        utf8_put(out, unit >> 11 == 0x1B ? '?' : unit); /* As Java encodes half a pair. */
    }
    return true;
}

static parka_status read_text(reader *self, span *out, parka_error *err) {
    self->scratch.size = 0;
    if (!take_characters(&self->in, &self->scratch)) return damaged(err);
    TRY(buf_status(&self->scratch, err));
    *out = (span){(const uint8_t *)arena_strndup(&self->texts, self->scratch.data, self->scratch.size),
                  self->scratch.size};
    return out->at ? PARKA_OK : err_memory(err);
}

static parka_status read_class(reader *self, java_class *out, parka_error *err) {
    uint64_t number;
    if (!take_unsigned(&self->in, &number)) return damaged(err);
    *out = (java_class)MIN(number, CLASS_UTF8);
    if (*out != CLASS_NAMED) return PARKA_OK;
    if (!take_unsigned(&self->in, &number) || number > self->num_named || number >= CLASS_COUNT) return damaged(err);
    if (number == self->num_named) {
        span name;
        TRY(read_text(self, &name, err));
        java_class which = CLASS_KEYS;
        while (which < CLASS_COUNT && !span_is(name, NAMES[which])) which++;
        if (which == CLASS_COUNT)
            return err_set(err, PARKA_UNSUPPORTED,
                           "the delete block holds the Java class %.200s, which parka cannot read",
                           (const char *)name.at);
        self->named[self->num_named++] = which;
    }
    *out = self->named[number];
    return PARKA_OK;
}

static bool take_boxed(span *in, java_class which, log_value *out) {
    uint32_t narrow = 0;
    uint64_t wide = 0;
    float single;
    span bytes = {0};
    bool whole;
    switch (which) {
    case CLASS_INT:
    case CLASS_LONG: out->kind = which == CLASS_INT ? COL_INT32 : COL_INT64; return take_signed(in, &out->number);
    case CLASS_FLOAT:
        whole = cur_be32(in, &narrow);
        memcpy(&single, &narrow, sizeof single);
        *out = (log_value){COL_FLOAT, .real = single};
        return whole;
    case CLASS_DOUBLE:
        whole = cur_be64(in, &wide);
        out->kind = COL_DOUBLE;
        memcpy(&out->real, &wide, sizeof wide);
        return whole;
    case CLASS_BOOLEAN:
        whole = cur_read(in, &narrow, 1);
        *out = (log_value){COL_BOOL, .number = narrow == 1};
        return whole;
    case CLASS_BYTE:
    case CLASS_SHORT:
        out->kind = COL_INT64; /* Only an Integer's 0 stands for no value. */
        return cur_take(in, which == CLASS_BYTE ? 1 : 2, &bytes) && decimal_from_bytes(bytes, &out->number);
    default: return false;
    }
}

static bool take_date(span *in, java_class which, log_value *out) {
    uint64_t number;
    uint8_t month_day[2];
    out->kind = COL_DATE;
    if (!take_unsigned(in, &number)) return false;
    if (which == CLASS_SQL_DATE) {
        /* Midnight in the writer's zone, which is not stored. This is right from UTC-10:59 to UTC+13. */
        col_decimal millis = (col_decimal)(int64_t)number + 13 * MILLIS_PER_HOUR, day = 24 * MILLIS_PER_HOUR;
        out->number = millis / day - (millis % day < 0);
        return true;
    }
    if (!cur_read(in, month_day, 2) || month_day[0] < 1 || month_day[0] > 12) return false;
    out->number = civil_to_days((civil_date){(int32_t)number, month_day[0], month_day[1]});
    return true;
}

static bool take_value(span *in, java_class which, log_value *out) {
    uint64_t whole = 0, nanos = 0;
    col_decimal scale = 0;
    bool taken;
    switch (which) {
    case CLASS_UTF8: out->kind = COL_STRING; return take_byte_array(in, &out->bytes);
    case CLASS_DECIMAL:
        taken = take_byte_array(in, &out->bytes) && take_signed(in, &scale);
        out->kind = decimal_from_bytes(out->bytes, &out->number) ? COL_DECIMAL : COL_NULL;
        out->scale = (int32_t)scale;
        return taken;
    case CLASS_SQL_DATE:
    case CLASS_LOCAL_DATE: return take_date(in, which, out);
    case CLASS_SQL_TIMESTAMP:
    case CLASS_INSTANT:
        taken = take_unsigned(in, &whole) && (which != CLASS_INSTANT || take_unsigned(in, &nanos));
        out->kind = COL_TIMESTAMP;
        out->number = (col_decimal)(int64_t)whole * (which == CLASS_INSTANT ? 1000000 : 1000) + nanos / 1000;
        return taken;
    default: return false;
    }
}

static parka_status read_object(reader *self, java_class which, object *out, parka_error *err);

/* A key or a record. */
static parka_status read_model(reader *self, java_class wanted, object *out, parka_error *err) {
    java_class which;
    TRY(read_class(self, &which, err));
    if (which != wanted) return damaged(err);
    TRY(read_object(self, which, out, err));
    return out->key.at ? PARKA_OK : err_set(err, PARKA_CORRUPT, "the delete block has an entry with no key");
}

static parka_status read_fields(reader *self, object *out, parka_error *err) {
    object part;
    java_class which;
    switch (out->which) {
    case CLASS_STRING: out->value.kind = COL_STRING; return read_text(self, &out->value.bytes, err);
    case CLASS_KEY:
        TRY(read_object(self, CLASS_STRING, &part, err)); /* The partition. */
        TRY(read_object(self, CLASS_STRING, &part, err));
        out->key = part.value.bytes;
        return PARKA_OK;
    case CLASS_RECORD:
        TRY(read_model(self, CLASS_KEY, &part, err));
        out->key = part.key;
        TRY(read_class(self, &which, err));
        if (which >= CLASS_KEYS && which <= CLASS_RECORD) return damaged(err);
        TRY(read_object(self, which, &part, err));
        out->value = part.value;
        return PARKA_OK;
    default: return take_value(&self->in, out->which, &out->value) ? PARKA_OK : damaged(err);
    }
}

static parka_status read_object(reader *self, java_class which, object *out, parka_error *err) {
    *out = (object){.which = which};
    if (which == CLASS_NULL) return PARKA_OK;
    if (which != CLASS_STRING && which < CLASS_UTF8)
        return take_boxed(&self->in, which, &out->value) ? PARKA_OK : damaged(err);
    size_t count = self->objects.count;
    uint64_t mark;
    if (!take_unsigned(&self->in, &mark) || mark >= count + 2) return damaged(err);
    if (mark >= 2) *out = self->objects.at[mark - 2];
    if (mark != 1) return out->which == which ? PARKA_OK : damaged(err);
    VEC_PUSH(&self->objects, *out);
    TRY(VEC_STATUS(&self->objects, err));
    TRY(read_fields(self, out, err));
    self->objects.at[count] = *out;
    return PARKA_OK;
}

static parka_status read_entries(reader *self, uint32_t version, col_array *keys, col_array *ordering,
                                 parka_error *err) {
    object entry = {0};
    uint64_t mark, size;
    TRY(read_class(self, &entry.which, err));
    if (entry.which != (version == 1 ? CLASS_KEYS : CLASS_RECORDS) || !take_unsigned(&self->in, &mark) || mark != 1 ||
        !take_unsigned(&self->in, &size) || !size)
        return damaged(err);
    VEC_PUSH(&self->objects, entry);
    uint64_t bytes_left = limit_expanded_bytes(self->in.size); /* An entry may name earlier texts. */
    while (--size) {
        TRY(read_model(self, version == 1 ? CLASS_KEY : CLASS_RECORD, &entry, err));
        if (!limit_spend(&bytes_left, entry.key.size + entry.value.bytes.size))
            return limit_refuse_ratio(err, "the delete block");
        TRY(col_append_value(keys, entry.key, err));
        TRY(log_ordering_append(ordering, &entry.value, 1, err));
    }
    return self->in.size ? damaged(err) : VEC_STATUS(&self->objects, err);
}

parka_status log_kryo_deletes_read(span in, uint32_t version, col_array *keys, col_array *ordering, parka_error *err) {
    mem_pool *mem = col_mem(keys);
    reader self = {.in = in, .texts.mem = mem, .objects.mem = mem, .scratch.mem = mem};
    parka_status rc = read_entries(&self, version, keys, ordering, err);
    arena_clear(&self.texts);
    VEC_CLEAR(&self.objects);
    buf_clear(&self.scratch);
    return rc;
}
