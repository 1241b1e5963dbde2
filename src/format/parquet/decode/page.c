#include "format/parquet/decode/page.h"

#include <libdeflate.h>

#include "format/parquet/decode/thrift.h"
#include "util/digest/checksum.h"

#define READ_AHEAD_BYTES ((size_t)256 << 10)
#define FIRST_READ_BYTES ((size_t)4 << 10)
#define USUAL_HEADER_BYTES ((size_t)256)

static uint32_t parse_natural(thrift_in *t, thrift_wire_type type) {
    return (uint32_t)thrift_natural(t, type, INT32_MAX);
}

/* The three kinds of page each have a struct of their own, which opens with the number of values. */
static void parse_details(thrift_in *t, thrift_wire_type type, pq_page_type page, pq_page_header *out) {
    bool v1 = page == PQ_DATA_PAGE;
    bool v2 = page == PQ_DATA_PAGE_V2;
    for (thrift_member m = thrift_enter(t, type); thrift_next(t, &m);) {
        if (m.id == 1) out->num_values = parse_natural(t, m.type);
        else if (m.id == (v2 ? 4 : 2)) out->encoding = parse_natural(t, m.type);
        else if (v1 && m.id == 3) out->def_encoding = parse_natural(t, m.type);
        else if (v1 && m.id == 4) out->rep_encoding = parse_natural(t, m.type);
        else if (v2 && m.id == 5) out->def_bytes = parse_natural(t, m.type);
        else if (v2 && m.id == 6) out->rep_bytes = parse_natural(t, m.type);
        else if (v2 && m.id == 7) out->compressed = thrift_bool(t, m.type);
        else thrift_skip(t, m.type);
    }
}

bool pq_page_header_parse(span bytes, pq_page_header *out) {
    enum { TYPE = 1, UNCOMPRESSED = 2, STORED = 3, CRC = 4, FIRST_DETAILS = 5, LAST_DETAILS = 8 };
    thrift_in t = {.in = bytes};
    unsigned missing = 1U << TYPE | 1U << UNCOMPRESSED | 1U << STORED;
    *out = (pq_page_header){.compressed = true};
    for (thrift_member m = {0}; thrift_next(&t, &m);) {
        if (m.id > 0 && m.id <= LAST_DETAILS) missing &= ~(1U << m.id);
        if (m.id == TYPE) {
            out->type = (pq_page_type)thrift_natural(&t, m.type, PQ_DATA_PAGE_V2);
            if (out->type != PQ_INDEX_PAGE) missing |= 1U << (FIRST_DETAILS + out->type);
        } else if (m.id == UNCOMPRESSED) {
            out->uncompressed_bytes = parse_natural(&t, m.type);
        } else if (m.id == STORED) {
            out->stored_bytes = parse_natural(&t, m.type);
        } else if (m.id == CRC) {
            out->crc = (uint32_t)thrift_integer(&t, m.type);
            out->has_crc = true;
        } else if (m.id == FIRST_DETAILS + (int)out->type) {
            parse_details(&t, m.type, out->type, out);
        } else {
            thrift_skip(&t, m.type);
        }
    }
    out->header_bytes = (uint32_t)(bytes.size - t.in.size);
    return !t.failed && !missing;
}

pq_page_walk pq_walk_start(const pq_file *file, const pq_stored_chunk *chunk) {
    return (pq_page_walk){.input = file->input,
                          .page_offset = chunk->pages.offset,
                          .next_offset = chunk->pages.offset,
                          .end = chunk->pages.offset + chunk->pages.size,
                          .window.mem = file->mem,
                          .most_read_ahead = file->input->prefetch ? 0 : READ_AHEAD_BYTES};
}

void pq_walk_clear(pq_page_walk *walk) { buf_clear(&walk->window); }

void pq_walk_seek(pq_page_walk *walk, uint64_t offset) {
    walk->next_offset = offset;
    walk->pages_in_order = 0;
}

/* What the window holds from the current page on. */
static span held(const pq_page_walk *walk) {
    uint64_t start = walk->page_offset - walk->window_offset;
    if (start >= walk->window.size) return (span){0};
    return (span){walk->window.data + start, walk->window.size - start};
}

/* Makes the window hold the current page's first `size` bytes, which lie in the chunk. */
static parka_status prefetch(pq_page_walk *walk, size_t size, parka_error *err) {
    span kept = held(walk);
    if (kept.size >= size) return PARKA_OK;
    if (kept.size) memmove(walk->window.data, kept.at, kept.size);
    walk->window_offset = walk->page_offset;
    walk->window.size = kept.size;

    /* A lookup wants one page and perhaps a dictionary, so reading far ahead waits until more are passed. */
    size_t read_ahead = MIN(walk->most_read_ahead, walk->pages_in_order > 2 ? SIZE_MAX : FIRST_READ_BYTES);
    size_t more = MIN(MAX(size + USUAL_HEADER_BYTES, read_ahead), walk->end - walk->page_offset) - kept.size;
    if (!buf_reserve(&walk->window, more)) return err_memory(err);
    TRY(io_read(walk->input, walk->page_offset + kept.size, walk->window.data + kept.size, more, err));
    walk->window.size += more;
    return PARKA_OK;
}

parka_status pq_walk_next(pq_page_walk *walk, parka_error *err) {
    if (pq_walk_done(walk)) return err_set(err, PARKA_CORRUPT, "the pages end before the values do");
    walk->page_offset = walk->next_offset;
    walk->pages_in_order++;
    uint64_t left = walk->end - walk->page_offset;
    while (!pq_page_header_parse(held(walk), &walk->header)) {
        size_t tried = held(walk).size;
        if (tried >= left) return err_set(err, PARKA_CORRUPT, "the page header is damaged");
        if (tried >= LIMIT_PAGE_HEADER_BYTES) {
            return err_set(err, PARKA_CORRUPT, "the page header is damaged, or over the limit of %d MB",
                           (int)(LIMIT_PAGE_HEADER_BYTES >> 20));
        }
        TRY(prefetch(walk, MIN(tried * 4 + 1, MIN(left, LIMIT_PAGE_HEADER_BYTES)), err));
    }
    if (pq_struct_fails_check((span){held(walk).at, walk->header.header_bytes}))
        return checksum_refuse(err, "the page header");
    uint64_t size = (uint64_t)walk->header.header_bytes + walk->header.stored_bytes;
    if (size > left) return err_set(err, PARKA_CORRUPT, "the page runs past the end of its column");
    walk->next_offset += size;
    return PARKA_OK;
}

parka_status pq_walk_page(pq_page_walk *walk, span *page, parka_error *err) {
    const pq_page_header *header = &walk->header;
    size_t size = (size_t)header->header_bytes + header->stored_bytes;
    if (MIN(header->stored_bytes, header->uncompressed_bytes) > LIMIT_PAGE_BYTES)
        return limit_refuse_bytes(err, "a Parquet page", LIMIT_PAGE_BYTES);
    TRY(prefetch(walk, size, err));
    *page = (span){walk->window.data + (walk->page_offset - walk->window_offset), size};
    if (!header->has_crc || libdeflate_crc32(0, page->at + header->header_bytes, header->stored_bytes) == header->crc) {
        return PARKA_OK;
    }
    return checksum_refuse(err, "the page");
}

static bool read_legacy_levels(pq_levels *levels, size_t count, uint8_t *out) {
    unsigned width = levels->rle.width;
    if (levels->legacy_bit + count * width > levels->rle.in.size * 8) return false;
    for (size_t i = 0; i < count; i++, levels->legacy_bit += width) {
        const uint8_t *at = levels->rle.in.at + levels->legacy_bit / 8;
        unsigned pair = (unsigned)at[0] << 8 | at[1];
        out[i] = (uint8_t)(pair >> (16 - width - levels->legacy_bit % 8) & ((1U << width) - 1));
    }
    return true;
}

bool pq_levels_read(pq_levels *levels, size_t count, uint8_t *out) {
    if (!levels->max) {
        memset(out, 0, count);
        return true;
    }
    if (!(levels->legacy ? read_legacy_levels(levels, count, out) : pq_rle_read_bytes(&levels->rle, count, out))) {
        return false;
    }
    if (levels->max == (1U << levels->rle.width) - 1) return true;
    uint8_t most = 0;
    for (size_t i = 0; i < count; i++) most = MAX(most, out[i]);
    return most <= levels->max;
}

bool pq_levels_take_max(pq_levels *levels, size_t count) {
    if (!levels->max) return true;
    if (levels->legacy || !pq_rle_repeats(&levels->rle, count) || levels->rle.value != levels->max) return false;
    return pq_rle_skip(&levels->rle, count);
}

static pq_levels levels_start(span bytes, uint8_t max) {
    return (pq_levels){.rle = pq_rle_start(bytes, max ? 32U - (unsigned)__builtin_clz(max) : 0), .max = max};
}

static bool take_v1_levels(span *body, pq_encoding encoding, size_t count, uint8_t max, pq_levels *out) {
    uint32_t size;
    *out = levels_start((span){0}, max);
    if (!max) return true;
    out->legacy = encoding == PQ_BIT_PACKED;
    if (out->legacy) return cur_take(body, (count * out->rle.width + 7) / 8, &out->rle.in);
    return encoding == PQ_RLE && cur_read(body, &size, sizeof size) && cur_take(body, size, &out->rle.in);
}

parka_status pq_page_open(const pq_leaf *leaf, const pq_page_header *header, span page, pq_decompressor *decompressor,
                          buf *scratch, pq_page_parts *out, parka_error *err) {
    span body = {page.at + header->header_bytes, header->stored_bytes};
    size_t size = header->uncompressed_bytes;
    *out = (pq_page_parts){0};
    if (header->type == PQ_DATA_PAGE_V2) {
        span rep;
        span def;
        if (!cur_take(&body, header->rep_bytes, &rep) || !cur_take(&body, header->def_bytes, &def))
            return pq_levels_damaged(err);
        if (rep.size + def.size > size) return pq_levels_damaged(err);
        size -= rep.size + def.size;
        *out = (pq_page_parts){levels_start(rep, leaf->max_rep), levels_start(def, leaf->max_def), body};
        if (!header->compressed) return PARKA_OK;
    }
    TRY(pq_decompress(decompressor, body, size, scratch, &out->values, err));
    if (header->type != PQ_DATA_PAGE) return PARKA_OK;
    bool whole = take_v1_levels(&out->values, header->rep_encoding, header->num_values, leaf->max_rep, &out->rep) &&
                 take_v1_levels(&out->values, header->def_encoding, header->num_values, leaf->max_def, &out->def);
    return whole ? PARKA_OK : pq_levels_damaged(err);
}
