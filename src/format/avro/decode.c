/* Decodes Avro records into columns. Each record's length is known, so a run of records is cut into one cursor each,
 * and decoded one field at a time. The type is then looked at once for the whole run, and the CPU overlaps the varints
 * of different rows. The items of arrays and maps have no lengths, and go through the same code as runs of one. */
#include "column/decimal.h"
#include "format/avro/rows.h"
#include "format/avro/type.h"

#define RUN_ROWS 128 /* Few enough that each record's current cache line stays cached from one field to the next. */

typedef struct {
    span *cursors;
    const uint8_t *present; /* 0 where the value, or a record around it, is null. */
    size_t count;
    uint64_t
        *bytes_left; /* What the columns may still grow by. A null or a symbol takes more there than in the block. */
} run;

static parka_status decode(const avro_schema *schema, run rows, col_array *out, parka_error *err);

static parka_status damaged(const avro_schema *type, parka_error *err) {
    return err_set(err, PARKA_CORRUPT, "an Avro %s is cut short or out of range", avro_type_name(type->type));
}

static parka_status spend(run rows, size_t bytes, parka_error *err) {
    return limit_spend(rows.bytes_left, bytes) ? PARKA_OK : limit_refuse_ratio(err, "an Avro block");
}

static bool skip(const avro_schema *type, span *in, unsigned depth);

static bool skip_items(const avro_schema *type, span *in, unsigned depth) {
    span key;
    for (size_t count; avro_take_block(in, &count);) {
        if (!count) return true;
        while (count--)
            if ((type->type == AVRO_MAP && !avro_take_bytes(in, &key)) || !skip(type->members->type, in, depth))
                return false;
    }
    return false;
}

static inline bool skip_leaf(const avro_schema *type, span *in) {
    int64_t number;
    span bytes;
    switch (type->type) {
    case AVRO_NULL: return true;
    case AVRO_BOOLEAN: return cur_take(in, 1, &bytes);
    case AVRO_FLOAT: return cur_take(in, sizeof(float), &bytes);
    case AVRO_DOUBLE: return cur_take(in, sizeof(double), &bytes);
    case AVRO_FIXED: return cur_take(in, (uint64_t)type->column.width, &bytes);
    case AVRO_BYTES:
    case AVRO_STRING: return avro_take_bytes(in, &bytes);
    default: return avro_take_long(in, &number);
    }
}

static bool skip(const avro_schema *type, span *in, unsigned depth) {
    if (type->type == AVRO_UNION) {
        size_t branch;
        if (!avro_take_index(in, type->count, &branch)) return false;
        type = type->members[branch].type;
    }
    if (type->type < AVRO_ARRAY) return skip_leaf(type, in);
    if (depth > AVRO_MAX_DEPTH) return false;
    if (type->type != AVRO_RECORD) return skip_items(type, in, depth + 1);
    for (size_t i = 0; i < type->count; i++)
        if (!skip(type->members[i].type, in, depth + 1)) return false;
    return true;
}

static bool take_branches(avro_optional optional, run rows, uint8_t *present) {
    size_t branches = optional.null_branch < 0 ? 1 : 2;
    for (size_t i = 0; i < rows.count; i++) {
        size_t branch = SIZE_MAX;
        if (rows.present[i] && !avro_take_index(&rows.cursors[i], branches, &branch)) return false;
        present[i] = branch == (size_t)optional.value_branch;
    }
    return true;
}

static inline bool take_integers(run rows, uint8_t *into, size_t width) {
    for (size_t i = 0; i < rows.count; i++) {
        int64_t value = 0;
        if (rows.present[i] && !avro_take_long(&rows.cursors[i], &value)) return false;
        if (width == 4 && value != (int32_t)value) return false;
        memcpy(into + i * width, &value, width);
    }
    return true;
}

static inline bool take_copies(run rows, uint8_t *into, size_t width) {
    for (size_t i = 0; i < rows.count; i++, into += width) {
        if (!rows.present[i]) memset(into, 0, width);
        else if (!cur_read(&rows.cursors[i], into, width)) return false;
    }
    return true;
}

static bool take_booleans(run rows, uint8_t *into) {
    uint8_t all = 0;
    if (!take_copies(rows, into, 1)) return false;
    for (size_t i = 0; i < rows.count; i++) all |= into[i];
    return all <= 1;
}

static bool take_decimals(const avro_schema *type, run rows, col_decimal *into) {
    for (size_t i = 0; i < rows.count; i++) {
        span bytes = {0}, *in = &rows.cursors[i];
        if (rows.present[i] && !(type->type == AVRO_FIXED ? cur_take(in, (uint64_t)type->column.width, &bytes)
                                                          : avro_take_bytes(in, &bytes)))
            return false;
        if (!decimal_from_bytes(bytes, &into[i])) return false;
    }
    return true;
}

static bool take_fixed_widths(const avro_schema *type, run rows, void *into) {
    if (type->column.kind == COL_DECIMAL) return take_decimals(type, rows, into);
    switch (type->type) {
    case AVRO_BOOLEAN: return take_booleans(rows, into);
    case AVRO_INT: return take_integers(rows, into, 4);
    case AVRO_LONG: return take_integers(rows, into, 8);
    case AVRO_FLOAT: return take_copies(rows, into, 4);
    case AVRO_DOUBLE: return take_copies(rows, into, 8);
    default: return take_copies(rows, into, (size_t)type->column.width);
    }
}

static bool take_symbol(const avro_schema *type, span *in, span *out) {
    size_t index;
    if (!avro_take_index(in, type->column.num_symbols, &index)) return false;
    *out = span_of_text(type->column.symbols[index]);
    return true;
}

static parka_status decode_bytes(const avro_schema *type, run rows, col_array *out, parka_error *err) {
    uint32_t *ends = buf_extend(&out->offsets, rows.count * sizeof *ends);
    if (!ends) return err_memory(err);
    for (size_t i = 0; i < rows.count; i++) {
        span value, *in = &rows.cursors[i];
        if (rows.present[i]) {
            if (!(type->type == AVRO_ENUM ? take_symbol(type, in, &value) : avro_take_bytes(in, &value)))
                return damaged(type, err);
            if (type->type == AVRO_ENUM) TRY(spend(rows, value.size, err));
            uint8_t *into = buf_extend(&out->values, value.size);
            if (!into) return err_memory(err);
            /* Where the record is long enough, a constant size makes the copy two moves. The slack takes the excess. */
            if (value.size <= 32 && in->size >= 32 && type->type != AVRO_ENUM) memcpy(into, value.at, 32);
            else memcpy(into, value.at, value.size);
        }
        ends[i] = (uint32_t)out->values.size;
    }
    return PARKA_OK;
}

static parka_status decode_items(const avro_schema *type, span *in, uint64_t *bytes_left, col_array *items,
                                 parka_error *err) {
    run one = {in, (const uint8_t[]){1}, 1, bytes_left};
    for (size_t count; avro_take_block(in, &count);) {
        if (!count) return PARKA_OK;
        for (size_t i = 0; i < count; i++) {
            span key;
            if (type->type == AVRO_MAP) {
                if (!avro_take_bytes(in, &key)) return damaged(type, err);
                TRY(col_append_value(&items->children[0], key, err));
            }
            TRY(decode(type->members->type, one, type->type == AVRO_MAP ? &items->children[1] : items, err));
        }
        if (type->type == AVRO_MAP) TRY(col_commit_rows(items, count, NULL, err));
    }
    return damaged(type, err);
}

static parka_status decode(const avro_schema *schema, run rows, col_array *out, parka_error *err) {
    uint8_t present[RUN_ROWS];
    avro_optional optional = avro_unwrap(schema);
    const avro_schema *type = optional.value;
    if (schema->type == AVRO_UNION) {
        if (!take_branches(optional, rows, present)) return damaged(schema, err);
        rows.present = present;
    }
    size_t width = col_value_width(out->field);
    TRY(spend(rows, rows.count * MAX(width, sizeof(int32_t)), err));
    if (type->type == AVRO_NULL) return col_append_nulls(out, rows.count, err);
    if (type->type == AVRO_RECORD) {
        for (size_t i = 0; i < type->count; i++) TRY(decode(type->members[i].type, rows, &out->children[i], err));
    } else if (col_is_repeated(out->field)) {
        for (size_t i = 0; i < rows.count; i++) {
            if (rows.present[i]) TRY(decode_items(type, &rows.cursors[i], rows.bytes_left, out->children, err));
            buf_put_le32(&out->offsets, (uint32_t)out->children->length);
        }
    } else if (col_is_bytes(out->field)) {
        TRY(decode_bytes(type, rows, out, err));
    } else {
        void *into = buf_extend(&out->values, rows.count * width);
        if (!into) return err_memory(err);
        if (!take_fixed_widths(type, rows, into)) return damaged(type, err);
    }
    return col_commit_rows(out, rows.count, rows.present, err);
}

/* Gives each of the record's fields its column or NULL, and counts the fields up to the last that has one. */
static parka_status match_columns(const avro_schema *record, col_array *batch, col_array **targets, size_t *needed,
                                  parka_error *err) {
    for (size_t column = 0, untaken = 0; column < batch->num_children; column++) {
        const col_field *field = &batch->field->children[column];
        while (untaken < record->count && targets[untaken]) untaken++;
        size_t i = untaken;
        while (i < record->count && (targets[i] || strcmp(record->members[i].name, field->name) != 0)) i++;
        if (i == record->count)
            return err_set(err, PARKA_SCHEMA_MISMATCH, "column '%s' is not in the Avro schema", field->name);
        TRY(avro_check_column(record->members[i].type, field, err));
        targets[i] = &batch->children[column];
        *needed = MAX(*needed, i + 1);
    }
    return PARKA_OK;
}

static parka_status skip_run(const avro_schema *type, run rows, parka_error *err) {
    for (size_t i = 0; i < rows.count; i++)
        if (!skip(type, &rows.cursors[i], 0)) return err_set(err, PARKA_CORRUPT, "an Avro value is damaged");
    return PARKA_OK;
}

static parka_status decode_run(const avro_schema *schema, span *in, size_t count, col_array *const *targets,
                               size_t needed, uint64_t *bytes_left, parka_error *err) {
    avro_optional record = avro_unwrap(schema);
    span cursors[RUN_ROWS];
    uint8_t present[RUN_ROWS];
    run rows = {cursors, memset(present, 1, count), count, bytes_left};
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        if (!cur_be32(in, &size) || !cur_take(in, size, &cursors[i]))
            return err_set(err, PARKA_CORRUPT, "an Avro record is cut short");
    }
    if (schema->type == AVRO_UNION && (!take_branches(record, rows, present) || memchr(present, 0, count)))
        return damaged(schema, err);
    for (size_t i = 0; i < needed; i++) {
        const avro_member *field = &record.value->members[i];
        parka_status rc = targets[i] ? decode(field->type, rows, targets[i], err) : skip_run(field->type, rows, err);
        if (rc) return err_wrap(err, rc, "column '%s'", field->name);
    }
    for (size_t i = 0; needed == record.value->count && i < count; i++)
        if (cursors[i].size) return err_set(err, PARKA_CORRUPT, "an Avro record is longer than its fields");
    return PARKA_OK;
}

/* Makes room for about `runs` times what the array holds, so that its buffers are not copied as they grow. */
static void reserve_like(col_array *array, size_t runs) {
    if (array->values.size) buf_reserve(&array->values, array->values.size * (runs + runs / 8));
    if (array->offsets.size) buf_reserve(&array->offsets, array->offsets.size * runs);
    for (size_t i = 0; i < array->num_children; i++) reserve_like(&array->children[i], runs);
}

parka_status avro_rows_decode(const avro_schema *schema, span *in, size_t count, col_array *batch, parka_error *err) {
    const avro_schema *record = avro_unwrap(schema).value;
    if (record->type != AVRO_RECORD) return err_set(err, PARKA_CORRUPT, "the Avro schema is not a record");
    size_t needed = 0;
    col_array **targets = (col_array **)mem_zalloc(col_mem(batch), record->count, sizeof(col_array *));
    if (!targets) return err_memory(err);
    parka_status rc = match_columns(record, batch, targets, &needed, err);
    bool was_empty = !batch->length;
    size_t total_bytes = in->size;
    const uint64_t most_bytes = limit_expanded_bytes(total_bytes);
    uint64_t bytes_left = most_bytes;
    for (size_t first = 0; !rc && first < count; first += RUN_ROWS) {
        if (first == RUN_ROWS && was_empty) {
            size_t runs = MIN(count / RUN_ROWS, total_bytes / (total_bytes - in->size));
            if ((most_bytes - bytes_left) * runs < most_bytes) reserve_like(batch, runs);
        }
        rc = decode_run(schema, in, MIN(count - first, RUN_ROWS), targets, needed, &bytes_left, err);
    }
    mem_free((void *)targets);
    return rc ? rc : col_commit_rows(batch, count, NULL, err);
}
