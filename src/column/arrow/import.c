/* Copies rows out of a foreign Arrow array. Nothing under a null is read, as Arrow lets it be anything. */
#include <inttypes.h>

#include "column/arrow/layout.h"
#include "column/bits.h"
#include "column/decimal.h"
#include "column/half.h"

#define VIEW_INLINE_BYTES 12
#define MICROS_PER_DAY INT64_C(86400000000)

typedef struct {
    const arrow_layout *layout;
    const struct ArrowArray *array;
    size_t first, count;  /* `first` does not include the array's own offset. */
    const uint8_t *valid; /* A byte for each row, or NULL when none is null. */
} slice;

static parka_status append_slice(slice in, col_array *out, parka_error *err);

static bool is_null(const slice *in, size_t row) { return in->valid && !in->valid[row]; }
static size_t start_of(const slice *in) { return (size_t)in->array->offset + in->first; }

static const uint8_t *values_of(const slice *in) {
    return (const uint8_t *)in->array->buffers[1] + start_of(in) * in->layout->width;
}

static parka_status out_of_range(const slice *in, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "the Arrow array of column '%s' has an offset or index out of range",
                   in->layout->path);
}

static parka_status too_large(const slice *in, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT, "column '%s' has a value of more than 2 GB", in->layout->path);
}

static void zero_nulls(const slice *in, uint8_t *values, size_t width) {
    const uint8_t *valid = in->valid;
    size_t count = valid ? in->count : 0;
    if (width == 8) {
        for (size_t i = 0; i < count; i++) ((uint64_t *)(void *)values)[i] &= 0 - (uint64_t)valid[i];
    } else if (width == 4) {
        for (size_t i = 0; i < count; i++) ((uint32_t *)(void *)values)[i] &= 0 - (uint32_t)valid[i];
    } else {
        for (size_t i = 0; i < count; i++)
            if (!valid[i]) memset(values + i * width, 0, width);
    }
}

static parka_status widen_integers(const slice *in, void *into, size_t width, parka_error *err) {
    const arrow_layout *layout = in->layout;
    const uint8_t *values = values_of(in);
    for (size_t i = 0; i < in->count; i++) {
        int64_t raw = is_null(in, i) ? 0 : arrow_integer(values, layout->width, layout->shape == ARROW_UNSIGNED, i);
        int64_t value = layout->divisor ? raw / layout->divisor : raw;
        if (layout->divisor && raw % layout->divisor)
            return err_set(err, PARKA_BAD_INPUT, "column '%s': the date64 %" PRId64 " is not a whole day", layout->path,
                           raw);
        if ((layout->multiplier && __builtin_mul_overflow(raw, layout->multiplier, &value)) ||
            (width == 4 && value != (int32_t)value))
            return err_set(err, PARKA_BAD_INPUT, "column '%s': %" PRId64 " is out of range", layout->path, raw);
        if (width == 4) ((int32_t *)into)[i] = (int32_t)value;
        else if (width == 8) ((int64_t *)into)[i] = value;
        else ((col_decimal *)into)[i] = (uint64_t)value;
    }
    return PARKA_OK;
}

static parka_status copy_decimals(const slice *in, col_decimal *into, parka_error *err) {
    size_t width = in->layout->width;
    const uint8_t *values = values_of(in);
    col_decimal limit = decimal_power(in->layout->field->precision);
    for (size_t i = 0; i < in->count; i++) {
        col_decimal value, high;
        if (width < sizeof value) value = arrow_integer(values, width, false, i);
        else memcpy(&value, values + i * width, sizeof value);
        bool fits = decimal_fits(value, limit) && !(in->layout->unsigned_index && value < 0);
        if (width > sizeof value) {
            memcpy(&high, values + i * width + sizeof value, sizeof high);
            fits = fits && high == (value < 0 ? -1 : 0);
        }
        if (!fits && !is_null(in, i))
            return err_set(
                err, PARKA_BAD_INPUT,
                "column '%s' has a decimal of more than its %d digits; to keep it, cast the column to a string",
                in->layout->path, in->layout->field->precision);
        into[i] = value;
    }
    return PARKA_OK;
}

/* DuckDB gives every length of time as an interval. A day counts as 24 hours. */
static parka_status copy_intervals(const slice *in, int64_t *into, parka_error *err) {
    const uint8_t *values = values_of(in);
    for (size_t i = 0; i < in->count; i++) {
        if (is_null(in, i)) continue;
        int64_t months = arrow_integer(values, 4, false, 4 * i), days = arrow_integer(values, 4, false, 4 * i + 1);
        int64_t nanos = arrow_integer(values, 8, false, 2 * i + 1);
        if (months || nanos % 1000 || __builtin_mul_overflow(days, MICROS_PER_DAY, &into[i]) ||
            __builtin_add_overflow(into[i], nanos / 1000, &into[i])) {
            return err_set(
                err, PARKA_BAD_INPUT, "column '%s' has an interval %s; cast the column to a string, or to a number",
                in->layout->path, months ? "of months, which have no fixed length" : "that is too long or too precise");
        }
    }
    return PARKA_OK;
}

static parka_status append_fixed(const slice *in, col_array *out, parka_error *err) {
    size_t width = col_value_width(out->field);
    void *into = buf_extend(&out->values, in->count * width);
    if (!into) return err_memory(err);
    switch (in->layout->shape) {
    case ARROW_BITS: col_bits_unpack(in->array->buffers[1], start_of(in), in->count, into); break;
    case ARROW_SAME: memcpy(into, values_of(in), in->count * width); break;
    case ARROW_DECIMAL: TRY(copy_decimals(in, into, err)); break;
    case ARROW_INTERVAL: TRY(copy_intervals(in, into, err)); break;
    case ARROW_HALF:
        for (size_t i = 0; i < in->count; i++)
            ((float *)into)[i] = half_to_float((uint16_t)arrow_integer(values_of(in), 2, true, i));
        break;
    default: return widen_integers(in, into, width, err);
    }
    zero_nulls(in, into, width);
    return PARKA_OK;
}

/* Writes the offsets of all rows as if their bytes were copied in one piece. False if that would be wrong. */
static inline bool shift_offsets(const slice *in, size_t width, uint64_t shift, int32_t *restrict ends) {
    const uint8_t *offsets = values_of(in), *valid = in->valid;
    size_t count = in->count;
    unsigned wrong = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t end = arrow_integer(offsets, width, false, i + 1);
        wrong |= end < arrow_integer(offsets, width, false, i);
        ends[i] = (int32_t)((uint64_t)end + shift);
    }
    for (size_t i = 0; valid && i < count; i++)
        wrong |= !valid[i] & (arrow_integer(offsets, width, false, i + 1) != arrow_integer(offsets, width, false, i));
    return !wrong;
}

static bool bytes_at(const slice *in, size_t row, span *out) {
    const struct ArrowArray *array = in->array;
    if (in->layout->shape == ARROW_BYTES) {
        int64_t start = arrow_entry(in->layout, array, in->first + row);
        int64_t end = arrow_entry(in->layout, array, in->first + row + 1);
        if (start < 0 || end < start || (end > start && !array->buffers[2])) return false;
        *out = (span){end > start ? (const uint8_t *)array->buffers[2] + start : NULL, (size_t)(end - start)};
        return true;
    }
    /* size | the bytes, or: size | prefix | buffer | offset. The last buffer holds the sizes of the others. */
    const uint8_t *view = values_of(in) + row * 16;
    int64_t size = arrow_integer(view, 4, true, 0);
    *out = (span){view + 4, (size_t)size};
    if (size <= VIEW_INLINE_BYTES) return true;
    int64_t index = arrow_integer(view, 4, true, 2), offset = arrow_integer(view, 4, true, 3);
    if (index >= array->n_buffers - 3) return false;
    if (offset + size > arrow_integer(array->buffers[array->n_buffers - 1], 8, false, (size_t)index)) return false;
    out->at = (const uint8_t *)array->buffers[2 + index] + offset;
    return true;
}

static parka_status append_bytes(const slice *in, col_array *out, parka_error *err) {
    int32_t *ends = buf_extend(&out->offsets, in->count * sizeof *ends);
    if (!ends) return err_memory(err);
    if (in->layout->shape == ARROW_BYTES && in->array->buffers[2]) {
        int64_t start = arrow_entry(in->layout, in->array, in->first);
        uint64_t size = (uint64_t)arrow_entry(in->layout, in->array, in->first + in->count) - (uint64_t)start;
        uint64_t shift = out->values.size - (uint64_t)start;
        if (start >= 0 && size <= INT32_MAX - out->values.size &&
            (in->layout->width == 4 ? shift_offsets(in, 4, shift, ends) : shift_offsets(in, 8, shift, ends))) {
            buf_put(&out->values, (const uint8_t *)in->array->buffers[2] + start, size);
            return PARKA_OK;
        }
    }
    for (size_t i = 0; i < in->count; i++) {
        span value = {0};
        if (!is_null(in, i) && !bytes_at(in, i, &value)) return out_of_range(in, err);
        if (value.size > INT32_MAX - out->values.size) return too_large(in, err);
        if (value.at) buf_put_span(&out->values, value);
        ends[i] = (int32_t)out->values.size;
    }
    return PARKA_OK;
}

static parka_status append_elements(const slice *in, arrow_range range, col_array *out, parka_error *err) {
    return arrow_append(in->layout->children, in->array->children[0], range.first, range.count, out->children, err);
}

static parka_status append_lists(const slice *in, col_array *out, parka_error *err) {
    int32_t *ends = buf_extend(&out->offsets, in->count * sizeof *ends);
    if (!ends) return err_memory(err);
    arrow_range pending = {0}; /* Neighbouring lists are copied together. */
    size_t total = out->children->length;
    for (size_t i = 0; i < in->count; i++) {
        arrow_range range = {0};
        if (!is_null(in, i) && !arrow_list_range(in->layout, in->array, in->first + i, &range))
            return out_of_range(in, err);
        if (range.count > INT32_MAX - total) return too_large(in, err);
        if (range.count && range.first != pending.first + pending.count) {
            TRY(append_elements(in, pending, out, err));
            pending = (arrow_range){range.first, 0};
        }
        pending.count += range.count;
        total += range.count;
        ends[i] = (int32_t)total;
    }
    return append_elements(in, pending, out, err);
}

static parka_status append_members(const slice *in, col_array *out, parka_error *err) {
    for (size_t i = 0; i < out->num_children; i++) {
        slice member = {&in->layout->children[i], in->array->children[i], start_of(in), in->count, in->valid};
        TRY(append_slice(member, &out->children[i], err));
    }
    return PARKA_OK;
}

static parka_status append_values(slice in, col_array *out, parka_error *err);

/* Gives each row its index among the dictionary's or the runs' values. */
static bool find_indices(const slice *in, uint32_t *rows, size_t held) {
    arrow_range run = {0};
    for (size_t i = 0; i < in->count; i++) {
        uint64_t index;
        if (in->layout->shape == ARROW_RUNS) {
            if (!run.count && !arrow_run_at(in->layout, in->array, in->first + i, &run)) return false;
            run.count--;
            index = run.first;
        } else {
            index = (uint64_t)arrow_entry(in->layout, in->array, in->first + i);
        }
        if (!is_null(in, i) && index >= held) return false;
        rows[i] = (uint32_t)(is_null(in, i) ? held : index);
    }
    return true;
}

static parka_status append_encoded(const slice *in, col_array *out, parka_error *err) {
    const struct ArrowArray *values = in->layout->shape == ARROW_RUNS ? in->array->children[1] : in->array->dictionary;
    size_t held = (size_t)values->length;
    col_array plain = {0};
    parka_status rc = PARKA_OK;
    if (held >= UINT32_MAX) return too_large(in, err);
    uint32_t *rows = mem_alloc(col_mem(out), in->count * sizeof *rows);
    if (!rows) return err_memory(err);
    if (!find_indices(in, rows, held)) TRY_DONE(out_of_range(in, err));
    /* If there are few values, import them once and gather them. That can fail on a value that no row uses, and the
     * general way below then takes over. */
    if (held <= in->count) {
        TRY_DONE(col_init(col_mem(out), out->field, &plain, err));
        rc = append_values((slice){in->layout->children, values, 0, held, NULL}, &plain, err);
        if (!rc) rc = col_append_nulls(&plain, 1, err);
        if (!rc) rc = col_append_taken(out, &plain, rows, in->count, err);
        if (rc != PARKA_BAD_INPUT || plain.length > held) goto done;
    }
    for (size_t i = 0; i < in->count; i++) {
        if (rows[i] == held) TRY_DONE(col_append_nulls(out, 1, err));
        else TRY_DONE(append_values((slice){in->layout->children, values, rows[i], 1, NULL}, out, err));
    }
done:
    col_clear(&plain);
    mem_free(rows);
    return rc;
}

static parka_status append_by_shape(const slice *in, col_array *out, parka_error *err) {
    switch (in->layout->shape) {
    case ARROW_DICTIONARY:
    case ARROW_RUNS: return append_encoded(in, out, err);
    case ARROW_BYTES:
    case ARROW_BYTE_VIEW: TRY(append_bytes(in, out, err)); break;
    case ARROW_LIST:
    case ARROW_LIST_VIEW:
    case ARROW_FIXED_LIST: TRY(append_lists(in, out, err)); break;
    case ARROW_STRUCT: TRY(append_members(in, out, err)); break;
    default: TRY(append_fixed(in, out, err)); break;
    }
    return col_commit_rows(out, in->count, in->valid, err);
}

/* `in.valid` comes with the parent's nulls, and gains the array's own. */
static parka_status append_values(slice in, col_array *out, parka_error *err) {
    if (!in.count) return PARKA_OK;
    if (in.layout->shape == ARROW_NULL) return col_append_nulls(out, in.count, err);
    if (in.layout->shape == ARROW_RUNS || !in.array->null_count || !in.array->buffers[0])
        return append_by_shape(&in, out, err);
    uint8_t few[64];
    uint8_t *valid = in.count <= sizeof few ? few : mem_alloc(col_mem(out), in.count);
    if (!valid) return err_memory(err);
    col_bits_unpack(in.array->buffers[0], start_of(&in), in.count, valid);
    for (size_t i = 0; in.valid && i < in.count; i++) valid[i] &= in.valid[i];
    in.valid = memchr(valid, 0, in.count) ? valid : NULL;
    parka_status rc = append_by_shape(&in, out, err);
    if (valid != few) mem_free(valid);
    return rc;
}

static parka_status append_slice(slice in, col_array *out, parka_error *err) {
    size_t allowed = out->null_count;
    TRY(append_values(in, out, err));
    if (out->field->nullable) return PARKA_OK;
    for (size_t i = 0; in.valid && i < in.count; i++) allowed += !in.valid[i];
    if (out->null_count == allowed) return PARKA_OK;
    if (!*in.layout->path) return err_set(err, PARKA_BAD_INPUT, "a whole row of the Arrow data is null");
    return err_set(err, PARKA_BAD_INPUT, "column '%s' has a null, but its Arrow field is not nullable",
                   in.layout->path);
}

parka_status arrow_append(const arrow_layout *layout, const struct ArrowArray *array, size_t first, size_t count,
                          col_array *out, parka_error *err) {
    return append_slice((slice){layout, array, first, count, NULL}, out, err);
}
