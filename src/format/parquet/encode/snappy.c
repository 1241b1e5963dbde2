#include "format/parquet/encode/snappy.h"

#include "format/parquet/encode/snappy_writer.h"

#define STRETCH ((size_t)4096) /* How much is searched before looking at whether the search pays. */

/* A literal's tag has its size less one, or from 60 on, how many bytes follow that have it. An empty one puts nothing.
 */
static inline uint8_t *put_literal(uint8_t *out, const uint8_t *from, size_t size) {
    if (__builtin_expect(size <= 16, 1)) {
        *out = (uint8_t)((size - 1) << 2);
        memcpy(out + 1, from, 16);
        return out + size + (size > 0);
    }
    uint32_t less_one = (uint32_t)size - 1;
    unsigned extra = less_one < 60 ? 0 : 4 - (unsigned)__builtin_clz(less_one) / 8;
    *out = (uint8_t)((extra ? 59 + extra : less_one) << 2);
    memcpy(out + 1, &less_one, sizeof less_one);
    memcpy(out + 1 + extra, from, size);
    return out + 1 + extra + size;
}

/* How many of 16 bytes agree, given how their two words differ, which at least one does. Which one cannot be predicted,
 * and the next search waits for the answer: so both are measured, and there is no branch. */
static inline size_t short_match(uint64_t first, uint64_t second) {
    size_t in_first = (unsigned)__builtin_ctzll(first | UINT64_C(1) << 63) / 8;
    size_t in_second = (unsigned)__builtin_ctzll(second | UINT64_C(1) << 63) / 8 + 8;
    __asm__("" : "+r"(in_first), "+r"(in_second));
    return first ? in_first : in_second;
}

/* How many bytes agree, up to `most`. */
static inline size_t long_match(const uint8_t *a, const uint8_t *b, size_t most) {
    for (size_t size = 0; size < most; size += 8) {
        uint64_t difference = pq_snappy_word(a + size) ^ pq_snappy_word(b + size);
        if (difference) return MIN(size + (size_t)__builtin_ctzll(difference) / 8, most);
    }
    return most;
}

/* Looks for matches that begin from `at` up to `stop`. Bytes after the last are left pending.
 * The time goes into the chain of loads from one match to the next, which is shorter where positions fit 16 bits. */
static inline __attribute__((always_inline)) void search(pq_snappy_writer *w, size_t at, size_t stop, bool wraps) {
    size_t end = w->size - MIN(w->size, 7); /* Of matches, so that no word that is looked at reaches into the slack. */
    const uint8_t *in = w->in;
    uint8_t *out = w->out;
    size_t done = w->done;
    stop = MIN(stop, end - MIN(end, 16));
    for (size_t misses = 0; at < stop;) {
        uint64_t word = pq_snappy_word(in + at);
        uint16_t *seen = &w->seen[pq_snappy_hash(word)];
        size_t distance = (uint16_t)(at - *seen);
        const uint8_t *earlier = wraps ? in + at - distance : in + *seen;
        *seen = (uint16_t)at;
        uint64_t first = word ^ pq_snappy_word(earlier);
        if (first << (64 - 8 * PQ_SNAPPY_LEAST_MATCH) || !distance) {
            at += 1 + misses++ / 32; /* The longer nothing matches, the more is passed over. */
            continue;
        }

        out = put_literal(out, in + done, at - done);
        uint64_t second = pq_snappy_word(in + at + 8) ^ pq_snappy_word(earlier + 8);
        size_t size = short_match(first, second);
        if (__builtin_expect(!(first | second), 0)) {
            size = 16 + long_match(in + at + 16, earlier + 16, end - at - 16);
            for (; size > 64; size -= 64, at += 64) out = pq_snappy_put_copy(out, distance, 64);
        }
        out = pq_snappy_put_copy(out, distance, size);
        done = at += size;
        misses = 0;
        w->seen[pq_snappy_hash(pq_snappy_word(in + at - 1))] = (uint16_t)(at - 1);
    }
    w->out = out;
    w->done = done;
}

bool pq_snappy_begin(pq_snappy_writer *w, span in, size_t room, buf *out) {
    buf_put_varint(out, in.size);
    if (out->failed || !buf_reserve(out, room)) return false;
    w->in = in.at;
    w->size = in.size;
    w->done = 0;
    w->out = out->data + out->size;
    memset(w->seen, 0, sizeof w->seen);
    return true;
}

/* After a stretch that saved next to nothing, more and more is passed over as it is. Packed numbers then cost no
 * search, and come out as one literal, which is read at the speed of memcpy. */
void pq_snappy_advance(pq_snappy_writer *w, size_t stop) {
    size_t skip = 0;
    for (size_t at = w->done; at < stop; at = MAX(at + STRETCH + skip, w->done)) {
        size_t done = w->done;
        const uint8_t *out = w->out;
        if (w->size > UINT16_MAX) search(w, at, MIN(at + STRETCH, stop), true);
        else search(w, at, MIN(at + STRETCH, stop), false);
        bool saved_little = w->done - done < (size_t)(w->out - out) + STRETCH / 16;
        skip = saved_little ? skip * 2 + STRETCH / 2 : 0;
    }
    stop = MAX(stop, w->done);
    w->out = put_literal(w->out, w->in + w->done, stop - w->done);
    w->done = stop;
}

void pq_snappy_compress(span in, buf *out) {
    pq_snappy_writer w;
    if (!pq_snappy_begin(&w, in, in.size + in.size / 60 + 1, out)) return;
    pq_snappy_advance(&w, in.size);
    out->size = (size_t)(w.out - out->data);
}

void pq_snappy_store(span in, buf *out) {
    buf_put_varint(out, in.size);
    if (out->failed || !buf_reserve(out, in.size + 5)) return;
    out->size = (size_t)(put_literal(out->data + out->size, in.at, in.size) - out->data);
}
