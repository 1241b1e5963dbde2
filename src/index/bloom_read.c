#include "index/bloom_read.h"

#include "column/text/format.h"
#include "util/encoding/base64.h"

#define MOST_HASHES 255
#define MOST_SMALL_READS 64
#define DYNAMIC_HEAD_BYTES (BLOOM_HEAD_BYTES + 12)

typedef struct {
    const tbl_keys *keys;
    const pq_file *file;
    const io_input *input;
    buf least, greatest, scratch;
    io_extent text; /* Of the base64. */
    buf decoded;    /* All of it, once that is cheaper than reading bit by bit. */
    size_t small_reads;
    bool damaged;
    uint32_t hashes, bits, rows; /* No rows: there is no filter that we know how to ask. */
    uint64_t first_bits, row_bytes;
} footer_filter;

static parka_status decode_text(footer_filter *filter, uint64_t first, uint64_t size, buf *out, parka_error *err) {
    buf text = {.mem = out->mem};
    void *into = buf_extend(&text, size);
    parka_status rc =
        into ? pq_file_footer_bytes(filter->file, filter->text.offset + first, into, size, err) : err_memory(err);
    if (!rc) filter->damaged |= !base64_decode(out, buf_span(&text));
    buf_clear(&text);
    return rc ? rc : buf_status(out, err);
}

/* Gives the filter's bytes from `offset` on, or fewer than `size` at its end. Base64 has four characters for three
 * bytes, so a small read decodes only those that cover it. */
static parka_status read_bytes(footer_filter *filter, uint64_t offset, size_t size, span *out, parka_error *err) {
    span skipped;
    if (!filter->decoded.size && (filter->input->prefetch || ++filter->small_reads > MOST_SMALL_READS))
        TRY(decode_text(filter, 0, filter->text.size, &filter->decoded, err));
    *out = buf_span(&filter->decoded);
    if (!filter->decoded.size) {
        uint64_t first = MIN(offset / 3 * 4, filter->text.size),
                 end = MIN((offset + size + 2) / 3 * 4, filter->text.size);
        filter->scratch.size = 0;
        TRY(decode_text(filter, first, end - first, &filter->scratch, err));
        *out = buf_span(&filter->scratch);
        offset %= 3;
    }
    if (!cur_take(out, offset, &skipped)) out->size = 0;
    return PARKA_OK;
}

static parka_status read_head(footer_filter *filter, parka_error *err) {
    uint32_t version, rows = 1;
    uint8_t hash_kind;
    bool found;
    span in, counts;
    TRY(pq_file_metadata(filter->file, KEY_FILTER_TYPE_ENTRY, &filter->scratch, &found, err));
    bool dynamic = span_is(buf_span(&filter->scratch), "DYNAMIC_V0");
    if (found && !dynamic && !span_is(buf_span(&filter->scratch), "SIMPLE")) return PARKA_OK;
    if (!pq_file_metadata_extent(filter->file, KEY_FILTER_ENTRY, &filter->text)) return PARKA_OK;

    TRY(read_bytes(filter, 0, DYNAMIC_HEAD_BYTES, &in, err));
    bool has_head = cur_be32(&in, &version) && cur_be32(&in, &filter->hashes) && cur_read(&in, &hash_kind, 1) &&
                    cur_be32(&in, &filter->bits) && (!dynamic || (cur_take(&in, 8, &counts) && cur_be32(&in, &rows)));
    if (!has_head || version != BLOOM_VERSION || hash_kind != BLOOM_MURMUR_HASH || !filter->bits ||
        filter->hashes > MOST_HASHES)
        return PARKA_OK;
    uint64_t start = dynamic ? DYNAMIC_HEAD_BYTES : 0;
    filter->first_bits = start + BLOOM_HEAD_BYTES;
    filter->row_bytes = BLOOM_HEAD_BYTES + ((uint64_t)filter->bits + 7) / 8;
    if ((start + rows * filter->row_bytes + 2) / 3 * 4 == filter->text.size) filter->rows = rows;
    return PARKA_OK;
}

static uint32_t bit_of(uint32_t hash, uint32_t bits) { return ((int32_t)hash < 0 ? 0 - hash : hash) % bits; }

bool bloom_decoded_may_hold(span type, span filter, span key) {
    uint32_t version, hashes, bits;
    span passed, row;
    if (span_is(type, "DYNAMIC_V0") && !cur_take(&filter, DYNAMIC_HEAD_BYTES, &passed)) return false;

    while (cur_be32(&filter, &version) && cur_be32(&filter, &hashes) && cur_take(&filter, 1, &passed) &&
           cur_be32(&filter, &bits) && bits && hashes <= MOST_HASHES &&
           cur_take(&filter, ((uint64_t)bits + 7) / 8, &row)) {
        bool holds = true;
        for (uint32_t i = 0, hash = 0; holds && i < hashes; i++) {
            hash = bloom_hash(key, hash);
            holds = row.at[bit_of(hash, bits) / 8] >> bit_of(hash, bits) % 8 & 1;
        }
        if (holds) return true;
    }
    return false;
}

static parka_status row_may_hold(footer_filter *filter, uint32_t row, span key, bool *out, parka_error *err) {
    uint32_t hash = 0;
    *out = true;
    for (uint32_t i = 0; *out && i < filter->hashes; i++) {
        hash = bloom_hash(key, hash);
        uint32_t bit = bit_of(hash, filter->bits);
        span byte;
        TRY(read_bytes(filter, filter->first_bits + row * filter->row_bytes + bit / 8, 1, &byte, err));
        *out = filter->damaged || !byte.size || byte.at[0] >> bit % 8 & 1;
    }
    return PARKA_OK;
}

/* Writers order by UTF-8 or by UTF-16, which agree unless a key has a character from U+E000 on. */
static bool is_outside(const footer_filter *filter, span key) {
    if (span_compare(key, buf_span(&filter->least)) >= 0 && span_compare(key, buf_span(&filter->greatest)) <= 0)
        return false;
    for (size_t i = 0; i < key.size; i++) {
        if (key.at[i] >= 0xEE) return false;
    }
    return true;
}

static parka_status may_have_text(footer_filter *filter, span key, bool *out, parka_error *err) {
    if (is_outside(filter, key)) return PARKA_OK;
    *out = !filter->rows;
    for (uint32_t row = 0; !*out && row < filter->rows; row++) TRY(row_may_hold(filter, row, key, out, err));
    return PARKA_OK;
}

/* A key column's value may be stored with its name before it. The range soon rules out the format that is
 * not used. */
static parka_status may_have_any(footer_filter *filter, const col_array *keys, buf *text, bool *out, parka_error *err) {
    const tbl_keys *format = filter->keys;
    if (format->source == KEYS_FROM_COLUMN) buf_printf(text, "%s:", format->config->key_fields.at[0]);
    size_t name_size = text->size;
    *out = false;

    for (size_t i = 0; !*out && i < keys->length; i++) {
        char digits[20];
        text->size = name_size;
        if (keys->offsets.size) buf_put_span(text, col_bytes_at(keys, i));
        else buf_put(text, digits, format_integer(digits, COL_VALUES(keys, int64_t)[i]));
        if (!text->data || text->failed) return err_memory(err);
        TRY(may_have_text(filter, (span){text->data + name_size, text->size - name_size}, out, err));
        if (!*out && name_size) TRY(may_have_text(filter, buf_span(text), out, err));
    }
    return PARKA_OK;
}

parka_status bloom_may_hold(const read_context *context, const pq_file *file, const io_input *input,
                            const col_array *keys, bool *out, parka_error *err) {
    buf empty = {.mem = context->env->mem}, text = empty;
    footer_filter filter = {context->keys, file, input, empty, empty, empty, .decoded = empty};
    bool found[2];
    parka_status rc;
    *out = true;
    if (!context->state->config.has_meta_columns) return PARKA_OK;
    TRY_DONE(pq_file_metadata(file, KEY_FILTER_LEAST_ENTRY, &filter.least, &found[0], err));
    TRY_DONE(pq_file_metadata(file, KEY_FILTER_GREATEST_ENTRY, &filter.greatest, &found[1], err));
    if (!filter.least.size || !filter.greatest.size) goto done;
    TRY_DONE(read_head(&filter, err));

    /* A filter of few hashes would almost surely let one of so many keys through, so only the range is asked. */
    bool is_too_loose = filter.hashes < 32 && keys->length >> 2 * filter.hashes > 8;
    if (is_too_loose) filter.rows = 0;
    rc = may_have_any(&filter, keys, &text, out, err);
done:;
    buf *buffers[] = {&filter.least, &filter.greatest, &filter.scratch, &filter.decoded, &text};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buf_clear(buffers[i]);
    return rc;
}
