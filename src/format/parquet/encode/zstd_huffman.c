/* The layout is from RFC 8878, section 3.1.1. Integers are little-endian.
 *
 *   frame             magic u32 | flags u8 | window u8 | size u32 | blocks
 *   block             is last: 1 bit, kind: 2, stored size: 21 | its bytes, raw or compressed
 *   compressed bytes  kind: 2 bits, format: 2, size: 18, stored size: 18 | tree | the sizes of three streams, u16 each
 * | four streams, each of a quarter of the bytes | the number of matches, 0 */
#include "format/parquet/encode/zstd_huffman.h"

#define FRAME_MAGIC 0xFD2FB528
#define FRAME_HAS_SIZE_U32 0x80
#define WINDOW_128_KB (7 << 3)
#define MOST_BLOCK_BYTES ((size_t)128 << 10)
#define LEAST_CODED_BYTES 256
#define MOST_DRIFT 1.02

enum { BLOCK_RAW = 0, BLOCK_COMPRESSED = 2 };
enum { BLOCK_HEADER_BYTES = 3, LITERALS_HEADER_BYTES = 5, STREAMS = 4 };
enum { LITERALS_CODED_WITH_18_BIT_SIZES = 2 | 3 << 2 };

/* Gives the size of a compressed block's bytes, or 0 if the code lacks one that is needed. */
static size_t put_coded(const pq_huffman *code, span in, uint8_t *out) {
    uint8_t *tree = out + LITERALS_HEADER_BYTES, *sizes = tree + code->tree_bytes;
    uint8_t *end = sizes + (STREAMS - 1) * sizeof(uint16_t);
    size_t quarter = (in.size + STREAMS - 1) / STREAMS;
    memcpy(tree, code->tree, code->tree_bytes);

    for (size_t i = 0; i < STREAMS; i++) {
        const uint8_t *start = end;
        end = pq_huffman_put_stream(code, (span){in.at + i * quarter, MIN(quarter, in.size - i * quarter)}, end);
        if (!end) return 0;
        uint16_t size = (uint16_t)(end - start);
        if (i + 1 < STREAMS) memcpy(sizes + i * sizeof size, &size, sizeof size);
    }

    uint64_t header = LITERALS_CODED_WITH_18_BIT_SIZES | in.size << 4 | (uint64_t)(end - tree) << 22;
    memcpy(out, &header, LITERALS_HEADER_BYTES);
    *end++ = 0;
    return (size_t)(end - out);
}

static size_t put_with_fitting_code(pq_zstd_huffman *state, span in, uint8_t *out) {
    size_t size = state->first_ratio > 0 ? put_coded(&state->code, in, out) : 0;
    if (size && (double)size <= (double)in.size * state->first_ratio * MOST_DRIFT) return size;

    pq_huffman_build(in, &state->code);
    size = put_coded(&state->code, in, out);
    state->first_ratio = (double)size / (double)in.size;
    return size;
}

static void put_block(pq_zstd_huffman *state, span in, bool is_raw, bool is_last, buf *out) {
    size_t overhead = BLOCK_HEADER_BYTES + LITERALS_HEADER_BYTES + PQ_HUFFMAN_MOST_TREE_BYTES + STREAMS * 4;
    if (!buf_reserve(out, overhead + pq_huffman_stream_bound(in.size))) return;
    uint8_t *block = out->data + out->size, *bytes = block + BLOCK_HEADER_BYTES;

    size_t size = is_raw || in.size < LEAST_CODED_BYTES ? in.size : put_with_fitting_code(state, in, bytes);
    uint32_t kind = size < in.size ? BLOCK_COMPRESSED : BLOCK_RAW;
    if (kind == BLOCK_RAW) memcpy(bytes, in.at, size = in.size);

    uint32_t header = is_last | kind << 1 | (uint32_t)size << 3;
    memcpy(block, &header, BLOCK_HEADER_BYTES);
    out->size += BLOCK_HEADER_BYTES + size;
}

void pq_zstd_huffman_compress(pq_zstd_huffman *state, span in, size_t head_bytes, buf *out) {
    buf_put_le32(out, FRAME_MAGIC);
    buf_put_byte(out, FRAME_HAS_SIZE_U32);
    buf_put_byte(out, WINDOW_128_KB);
    buf_put_le32(out, (uint32_t)in.size);

    for (size_t at = 0; at < in.size;) {
        bool is_head = at < head_bytes;
        size_t size = MIN((is_head ? head_bytes : in.size) - at, MOST_BLOCK_BYTES);
        put_block(state, (span){in.at + at, size}, is_head, at + size == in.size, out);
        at += size;
    }
}
